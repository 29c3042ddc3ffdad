// JSON strings, from text and back.
#include <string.h>

#include "rita_internal.h"

enum { REPLACEMENT = 0xFFFD };

static const char escape_letters[] = "\"\\/bfnrt", escape_meanings[] = "\"\\/\b\f\n\r\t";

// Each conversion runs twice: first without a buffer, to learn the size.
typedef struct {
    char *buffer;
    size_t size;
} output;

static void put(output *out, int byte) {
    if (out->buffer) out->buffer[out->size] = (char)byte;
    out->size++;
}

static rita_str convert(void (*conversion)(output *, const char *, const char *), const char *at, const char *end) {
    output out = {0};
    conversion(&out, at, end);
    out = (output){rita__buffer(out.size), 0};
    conversion(&out, at, end);
    return (rita_str){out.buffer, out.size};
}

static void put_rune(output *out, int32_t rune) {
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (rune >= 0x80) + (rune >= 0x800) + (rune >= 0x10000);
    put(out, leads[more] | rune >> 6 * more);
    while (more-- > 0) put(out, 0x80 | (rune >> 6 * more & 0x3F));
}

static bool is_surrogate(int32_t rune) { return rune >= 0xD800 && rune < 0xE000; }

// Takes one character of UTF-8, or else one byte, as U+FFFD.
static int32_t take_rune(const char **at, const char *end) {
    static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)*(*at)++;
    if (lead < 0x80) return lead;
    int more = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    if (more == 0 || lead > 0xF4 || end - *at < more) return REPLACEMENT;
    int32_t rune = lead & 0x3F >> more;
    for (int i = 0; i < more; i++) {
        if (((*at)[i] & 0xC0) != 0x80) return REPLACEMENT;
        rune = rune << 6 | ((*at)[i] & 0x3F);
    }
    if (rune < least[more] || rune > 0x10FFFF || is_surrogate(rune)) return REPLACEMENT;
    *at += more;
    return rune;
}

char rita__json_escape(char letter) {
    const char *found = strchr(escape_letters, letter);
    return found ? escape_meanings[found - escape_letters] : 0;
}

int32_t rita__json_code_unit(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int c = at[i], small = c | 0x20;
        int digit = c >= '0' && c <= '9' ? c - '0' : small >= 'a' && small <= 'f' ? small - 'a' + 10 : -1;
        if (digit < 0) return -1;
        unit = unit << 4 | digit;
    }
    return unit;
}

static int32_t take_escape(const char **at, const char *end) {
    int32_t first = rita__json_code_unit(*at, end);
    if (first < 0) {
        *at += 2;
        return rita__json_escape((*at)[-1]);
    }
    *at += 6;
    if (!is_surrogate(first)) return first;
    int32_t second = rita__json_code_unit(*at, end);
    if (first >= 0xDC00 || second < 0xDC00 || second >= 0xE000) return REPLACEMENT;
    *at += 6;
    return 0x10000 + ((first - 0xD800) << 10 | (second - 0xDC00));
}

static void unquote(output *out, const char *at, const char *end) {
    while (at < end) put_rune(out, *at == '\\' ? take_escape(&at, end) : take_rune(&at, end));
}

rita_str rita__json_unquote(rita_str quoted) { return convert(unquote, quoted.ptr + 1, quoted.ptr + quoted.len - 1); }

static void quote(output *out, const char *at, const char *end) {
    put(out, '"');
    while (at < end) {
        int32_t rune = take_rune(&at, end);
        if (rune >= ' ' && rune != '"' && rune != '\\') {
            put_rune(out, rune);
            continue;
        }
        put(out, '\\');
        const char *meaning = rune ? strchr(escape_meanings, rune) : NULL;
        if (meaning) {
            put(out, escape_letters[meaning - escape_meanings]);
            continue;
        }
        put(out, 'u');
        for (int shift = 12; shift >= 0; shift -= 4) put(out, "0123456789abcdef"[rune >> shift & 0xF]);
    }
    put(out, '"');
}

rita_str rita_json_quote(rita_str text) {
    if (text.len == 0) text = EMPTY;
    return convert(quote, text.ptr, text.ptr + text.len);
}
