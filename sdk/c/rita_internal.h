// What the SDK's own files share. Handlers include only rita.h.
#ifndef RITA_INTERNAL_H
#define RITA_INTERNAL_H

#include <stdarg.h>

#include "rita.h"

#define EMPTY ((rita_str){"", 0})

// The linker drops the imports that a handler cannot reach.
#ifdef __wasm__
#define IMPORT(name) __attribute__((import_module("rita_v1"), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))
#else
#define IMPORT(name)
#define EXPORT(name)
#endif

typedef int32_t host_import(const void *frame, size_t size);

IMPORT("read") size_t rita__host_read(void *buffer, size_t capacity);
IMPORT("ready") void rita__host_ready(size_t handlers);
IMPORT("ready_batch") void rita__host_ready_batch(void);
IMPORT("log") host_import rita__host_log;
IMPORT("explain") host_import rita__host_explain;
IMPORT("fail") host_import rita__host_fail;
IMPORT("config") host_import rita__host_config;
IMPORT("secret") host_import rita__host_secret;
IMPORT("http") host_import rita__host_http;
IMPORT("state_get") host_import rita__host_state_get;
IMPORT("state_put") host_import rita__host_state_put;
IMPORT("state_delete") host_import rita__host_state_delete;
IMPORT("emit") host_import rita__host_emit;
IMPORT("timer_set") host_import rita__host_timer_set;
IMPORT("timer_cancel") host_import rita__host_timer_cancel;
IMPORT("history") host_import rita__host_history;
IMPORT("publish") host_import rita__host_publish;
IMPORT("call") host_import rita__host_call;

// The tags of each kind of frame.
enum {
    EVENT_ID = 1, EVENT_ENTITY, EVENT_TYPE, EVENT_TENANT, EVENT_SUBJECT, EVENT_CODEC,
    EVENT_SECONDS, EVENT_NANOSECONDS, EVENT_DATA, EVENT_META, EVENT_SEQUENCE,
    EVENT_ATTEMPT, EVENT_REDELIVERED, EVENT_IDEMPOTENCY_KEY, EVENT_REDRIVEN, EVENT_REPLAYED,
    EVENT_CAUSE, EVENT_TIMER, EVENT_TIMER_KEY,
};
enum { BATCH_EVENT = 1 };
enum { LOG_LEVEL = 1, LOG_MESSAGE, LOG_ATTRIBUTE };
enum { EXPLAIN_REASON = 1, EXPLAIN_DELAY, EXPLAIN_INDEX, EXPLAIN_STATUS };
enum { HTTP_METHOD = 1, HTTP_URL, HTTP_HEADER, HTTP_BODY, HTTP_STATUS, HTTP_NO_REDIRECT, HTTP_DISCARD_BODY, HTTP_TIMEOUT };
enum { ENTRY_KEY = 1, ENTRY_VALUE, ENTRY_REVISION, ENTRY_TTL, ENTRY_CONDITIONAL };
enum { HISTORY_ENTITY = 1, HISTORY_AFTER, HISTORY_CAUSE };
enum { PAGE_NEXT = 2 }; // a page is a batch frame with this tag added
enum { MESSAGE_SUBJECT = 1, MESSAGE_HEADER, MESSAGE_DATA, MESSAGE_CAUSE, MESSAGE_TIMEOUT };

// memory.c

// Returns size bytes that are not zeroed, and a terminator after them.
char *rita__buffer(size_t size);
rita_str rita__copy(rita_str s);
// Frees everything allocated since the last rita__keep.
void rita__release(void);
void rita__keep(void);
rita_str rita__vformat(const char *format, va_list args);

// Memory that can be freed apart from the handler's. rita__release frees it at the latest.
typedef struct rita__arena rita__arena;
rita__arena *rita__arena_new(void);
// Directs all allocations to an arena, or with NULL back to the handler's memory.
void rita__arena_use(rita__arena *arena);
// arena may be NULL.
void rita__arena_free(rita__arena *arena);

// result.c

enum { ACK, NAK, TERM };
// Well above the host's own limit, so that the host masks a secret before truncating it.
enum { MAX_REASON = 64 << 10 };

int32_t rita__status(const rita_error *err);
rita_error *rita__error(rita_error_kind kind, rita_str reason);
rita_error *rita__check_timeout(int64_t timeout_ms);
// Tells the host the reason, without allocating.
void rita__explain(rita_str reason, int64_t delay_ms);

// frame.c

// These add to the one request under construction, which rita__call sends.
void rita__put_text(uint8_t tag, rita_str text);
void rita__put_number(uint8_t tag, uint64_t number);
void rita__put_pairs(uint8_t tag, rita_pairs pairs);
// reply may be NULL.
rita_error *rita__call(host_import *import, rita_str *reply);
rita_str rita__pending(size_t size);

// A frame that was read: the last value of each tag, and all pairs of one tag.
enum { KNOWN_TAGS = EVENT_TIMER + 1 };
typedef struct {
    rita_str field[KNOWN_TAGS];
    rita_pairs pairs;
} frame;

// Takes a buffer from rita__pending, and overwrites its tags with terminators.
// pair_tag is 0 for a frame without pairs.
void rita__parse(rita_str buffer, uint8_t pair_tag, frame *parsed);
// Returns the value of each field with this tag, as a buffer for rita__parse. It too
// overwrites the tags.
rita_str *rita__split(rita_str buffer, uint8_t tag, size_t *count);
// Returns the first value with this tag, or an empty one, and leaves the buffer as it is.
rita_str rita__find(rita_str buffer, uint8_t tag);
uint64_t rita__number(rita_str field);

// calls.c

void rita__put_follow_up(const rita_follow_up *event);

// dispatch.c

// Takes a buffer from rita__pending, as rita__parse does.
rita_batch rita__parse_batch(rita_str buffer);

// headers.c

// Names are case-insensitive.
rita_str rita__header(rita_pairs all, const char *name);
rita_pairs rita__header_values(rita_pairs all, const char *name);

// json_scan.c

// Returns NULL and sets the value, without surrounding space. On error, returns what was
// expected at *offset.
const char *rita__json_check(rita_str text, rita_str *value, size_t *offset);
const char *rita__json_skip_space(const char *at, const char *end);
// Skips one value of a checked document.
const char *rita__json_skip_value(const char *at, const char *end);

// json_text.c

// Returns the text of a checked string.
rita_str rita__json_unquote(rita_str quoted);
// Returns the UTF-16 code unit of a \u escape, or -1 if none starts here.
int32_t rita__json_code_unit(const char *at, const char *end);
// Returns what a backslash and this letter stand for, or 0.
char rita__json_escape(char letter);

// retry_after.c

// Returns 0 for a header that is missing, malformed or in the past.
int64_t rita__retry_after_ms(rita_str retry_after, rita_str date);

#endif
