// Frames to and from the host. Wasm is little-endian, as their integers are.
#include <stdlib.h>
#include <string.h>

#include "rita_internal.h"

enum { LENGTH_SIZE = 4, KEPT_CAPACITY = 64 << 10 };

// The request under construction. It is not in the handler's memory, so a loop of logs or
// emits does not accumulate frames.
static char *request;
static size_t request_size, request_capacity;

static void put(const void *bytes, size_t size) {
    if (size == 0) return;
    if (size > request_capacity - request_size) {
        // Doubling keeps many small fields cheap, and a large one takes just its own size.
        uint64_t wanted = (uint64_t)request_size * 2 + size + 256;
        char *grown = size < INT32_MAX && wanted < INT32_MAX ? realloc(request, (size_t)wanted) : NULL;
        if (!grown) rita_panic("out of memory for a call with %zu bytes; send less, or raise the reactor's memory", size);
        request = grown;
        request_capacity = (size_t)wanted;
    }
    memcpy(request + request_size, bytes, size);
    request_size += size;
}

static void put_length(size_t size) { put(&(uint32_t){(uint32_t)size}, LENGTH_SIZE); }

void rita__put_text(uint8_t tag, rita_str text) {
    if (text.len == 0) return;
    put(&tag, 1);
    put_length(text.len);
    put(text.ptr, text.len);
}

void rita__put_number(uint8_t tag, uint64_t number) {
    if (number != 0) rita__put_text(tag, (rita_str){(const char *)&number, sizeof number});
}

void rita__put_pairs(uint8_t tag, rita_pairs pairs) {
    for (size_t i = 0; i < pairs.len; i++) {
        rita_pair pair = pairs.items[i];
        put(&tag, 1);
        put_length(LENGTH_SIZE + pair.key.len + pair.value.len);
        put_length(pair.key.len);
        put(pair.key.ptr, pair.key.len);
        put(pair.value.ptr, pair.value.len);
    }
}

rita_str rita__pending(size_t size) {
    if (size == 0) return EMPTY;
    char *buffer = rita__buffer(size);
    rita__host_read(buffer, size);
    return (rita_str){buffer, size};
}

rita_error *rita__call(host_import *import, rita_str *reply) {
    int32_t result = import(request, request_size);
    request_size = 0;
    if (request_capacity > KEPT_CAPACITY) {
        free(request);
        request = NULL;
        request_capacity = 0;
    }
    if (reply) *reply = result < 0 ? EMPTY : rita__pending((size_t)result);
    if (result >= 0) return NULL;
    return rita__error((rita_error_kind)result, rita__pending(rita__host_read(NULL, 0)));
}

// Splits off a length-prefixed run of bytes.
static rita_str take(rita_str *rest) {
    uint32_t size = 0;
    if (rest->len >= LENGTH_SIZE) memcpy(&size, rest->ptr, LENGTH_SIZE);
    if (rest->len < LENGTH_SIZE || size > rest->len - LENGTH_SIZE) rita_panic("the host sent a malformed frame");
    rita_str taken = {rest->ptr + LENGTH_SIZE, size};
    *rest = (rita_str){taken.ptr + size, rest->len - LENGTH_SIZE - size};
    return taken;
}

static uint8_t take_field(rita_str *rest, rita_str *value) {
    uint8_t tag = (uint8_t)rest->ptr[0];
    *rest = (rita_str){rest->ptr + 1, rest->len - 1};
    *value = take(rest);
    return tag;
}

static size_t count_fields(rita_str rest, uint8_t tag) {
    rita_str value;
    size_t count = 0;
    while (rest.len > 0) count += take_field(&rest, &value) == tag;
    return count;
}

rita_str rita__find(rita_str buffer, uint8_t tag) {
    for (rita_str value; buffer.len > 0;) {
        if (take_field(&buffer, &value) == tag) return value;
    }
    return EMPTY;
}

rita_str *rita__split(rita_str buffer, uint8_t tag, size_t *count) {
    *count = count_fields(buffer, tag);
    rita_str *values = rita_alloc(*count * sizeof *values), *next = values;
    for (rita_str rest = buffer, value; rest.len > 0;) {
        char *head = (char *)rest.ptr;
        if (take_field(&rest, &value) == tag) *next++ = value;
        *head = 0;
    }
    return values;
}

void rita__parse(rita_str buffer, uint8_t pair_tag, frame *parsed) {
    rita_str value;
    size_t count = pair_tag ? count_fields(buffer, pair_tag) : 0;
    rita_pair *pair = rita_alloc(count * sizeof *pair);
    parsed->pairs = (rita_pairs){pair, count};
    for (size_t tag = 0; tag < KNOWN_TAGS; tag++) parsed->field[tag] = EMPTY;

    for (rita_str rest = buffer; rest.len > 0;) {
        char *head = (char *)rest.ptr;
        uint8_t tag = take_field(&rest, &value);
        *head = 0; // ends the field before; the buffer's own terminator ends the last
        if (pair_tag && tag == pair_tag) {
            pair->key = rita__copy(take(&value));
            pair->value = value;
            pair++;
        } else if (tag < KNOWN_TAGS) {
            parsed->field[tag] = value;
        }
    }
}

uint64_t rita__number(rita_str field) {
    uint64_t number = 0;
    if (field.len == sizeof number) memcpy(&number, field.ptr, sizeof number);
    return number;
}
