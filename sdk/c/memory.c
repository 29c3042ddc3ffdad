// Memory that lasts until the handler returns, and the strings made in it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rita_internal.h"

// Small allocations share a block, and a large one has its own.
enum { SHARED_BLOCK = 32 << 10, LARGE = 4 << 10 };

typedef struct block {
    struct block *next;
    max_align_t bytes[];
} block;

struct rita__arena {
    rita__arena *next;
    block *blocks; // newest first
    char *shared;
    size_t shared_used;
};

// The handler's arena heads the list of all arenas. Its blocks from kept on are those of rita_init.
static rita__arena handler, *current = &handler;
static block *kept;

static void *checked_malloc(size_t head, size_t size) {
    void *bytes = size <= SIZE_MAX - head ? malloc(head + size) : NULL;
    if (!bytes) rita_panic("out of memory for %zu more bytes; use less, or raise the reactor's memory", size);
    return bytes;
}

static char *add_block(size_t size) {
    block *added = checked_malloc(sizeof(block), size);
    added->next = current->blocks;
    current->blocks = added;
    return (char *)added->bytes;
}

static char *allocate(size_t size, size_t alignment) {
    if (size > LARGE) return add_block(size);
    size_t start = (current->shared_used + alignment - 1) & ~(alignment - 1);
    if (!current->shared || start + size > SHARED_BLOCK) {
        current->shared = add_block(SHARED_BLOCK);
        start = 0;
    }
    current->shared_used = start + size;
    return current->shared + start;
}

static void free_newest_block(rita__arena *arena) {
    block *newest = arena->blocks;
    arena->blocks = newest->next;
    free(newest);
}

rita__arena *rita__arena_new(void) {
    rita__arena *added = checked_malloc(0, sizeof *added);
    *added = (rita__arena){.next = handler.next};
    return handler.next = added;
}

void rita__arena_use(rita__arena *arena) { current = arena ? arena : &handler; }

void rita__arena_free(rita__arena *arena) {
    if (!arena) return;
    rita__arena *before = &handler;
    while (before && before->next != arena) before = before->next;
    if (!before) rita_panic("a history was used after it was freed; open it in the handler, and do not copy it");
    before->next = arena->next;
    while (arena->blocks) free_newest_block(arena);
    free(arena);
}

rita_mark rita_memory_mark(void) { return (rita_mark){handler.blocks, handler.shared, handler.shared_used}; }

void rita_memory_release(rita_mark mark) {
    while (handler.blocks != mark.block_) {
        if (handler.blocks == kept) rita_panic("the mark's memory is freed already; take a new one with rita_memory_mark");
        free_newest_block(&handler);
    }
    handler.shared = mark.shared_;
    handler.shared_used = mark.used_;
}

void rita__release(void) {
    while (handler.next) rita__arena_free(handler.next);
    rita_memory_release((rita_mark){.block_ = kept});
}

void rita__keep(void) {
    kept = handler.blocks;
    handler.shared = NULL;
}

void *rita_alloc(size_t size) { return memset(allocate(size, _Alignof(max_align_t)), 0, size); }

char *rita__buffer(size_t size) {
    char *buffer = allocate(size < SIZE_MAX ? size + 1 : size, 1);
    buffer[size] = 0;
    return buffer;
}

rita_str rita__copy(rita_str s) {
    if (s.len == 0) return EMPTY;
    return (rita_str){memcpy(rita__buffer(s.len), s.ptr, s.len), s.len};
}

rita_str rita_s(const char *text) { return text ? (rita_str){text, strlen(text)} : EMPTY; }

bool rita_eq(rita_str s, const char *text) {
    rita_str other = rita_s(text);
    return s.len == other.len && (s.len == 0 || memcmp(s.ptr, other.ptr, s.len) == 0);
}

rita_str rita__vformat(const char *format, va_list args) {
    char first_try[256];
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(first_try, sizeof first_try, format, args);
    if (length < 0) rita_panic("printf cannot format \"%s\" with these arguments", format);
    size_t size = (size_t)length;
    char *text = rita__buffer(size);
    if (size < sizeof first_try) {
        memcpy(text, first_try, size);
    } else {
        vsnprintf(text, size + 1, format, again);
    }
    va_end(again);
    return (rita_str){text, size};
}

rita_str rita_format(const char *format, ...) {
    va_list args;
    va_start(args, format);
    rita_str text = rita__vformat(format, args);
    va_end(args);
    return text;
}

rita_str rita_concat(const rita_str *parts, size_t count) {
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++) size += parts[i].len;
    char *text = rita__buffer(size < SIZE_MAX ? (size_t)size : SIZE_MAX), *end = text;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].len > 0) memcpy(end, parts[i].ptr, parts[i].len);
        end += parts[i].len;
    }
    return (rita_str){text, (size_t)size};
}

rita_str rita__int(long long number) { return rita_format("%lld", number); }

rita_str rita__uint(unsigned long long number) { return rita_format("%llu", number); }

rita_str rita__bool(bool flag) { return rita_s(flag ? "true" : "false"); }

rita_str rita__same(rita_str s) { return s; }
