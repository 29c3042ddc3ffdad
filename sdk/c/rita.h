// The rita-host SDK for event handlers in C11.
//
// Ownership has one rule: never free what the SDK returns, and do not keep it past the
// handler's return, when all of it is freed. The SDK keeps no pointer that you pass to
// it. What you get during rita_init lasts as long as the instance. Only the events of a
// history are freed sooner, and what you give up with rita_memory_release.
//
// Names that start with rita__ or RITA__, and fields that end in _, are private.
#ifndef RITA_H
#define RITA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RITA__CHECK __attribute__((warn_unused_result))
#define RITA__PRINTF(at) __attribute__((format(printf, at, at + 1)))
// Marks an enumerator that a switch written for an earlier SDK may leave out, despite -Wswitch.
#define RITA__ADDED __attribute__((unused))

// ---- Strings and memory

// Text or bytes. In one that the SDK made, ptr is never NULL and ptr[len] is 0,
// so ptr is also a C string, which ends early if the bytes hold a 0. One that you
// make needs no terminator, and may be all zero for empty.
typedef struct {
    const char *ptr;
    size_t len;
} rita_str;

// Wraps a C string without copying it. NULL is empty.
rita_str rita_s(const char *text);

// Reports whether s is exactly text.
bool rita_eq(rita_str s, const char *text);

// Formats like printf, into a new string of any length.
rita_str rita_format(const char *format, ...) RITA__PRINTF(1);

// Joins count parts into a new string. To append with rita_format in a loop would keep
// a copy of the string at every length.
rita_str rita_concat(const rita_str *parts, size_t count);

// Returns zeroed memory, aligned for any type, until the handler returns. It panics
// rather than return NULL. For memory that lasts longer, use malloc.
void *rita_alloc(size_t size);

typedef struct {
    const void *block_;
    char *shared_;
    size_t used_;
} rita_mark;

// rita_memory_release frees all that the SDK has returned since the mark, apart from
// histories, so that a long loop does not accumulate it. The mark can be used again until
// the handler returns or an earlier mark is released.
rita_mark rita_memory_mark(void);
void rita_memory_release(rita_mark mark);

// A log attribute, a header or a metadata entry.
typedef struct {
    rita_str key, value;
} rita_pair;

typedef struct {
    const rita_pair *items;
    size_t len;
} rita_pairs;

// Makes a pair of a C string and a rita_str, C string, integer or bool.
#define RITA_PAIR(key, value)                                                            \
    ((rita_pair){rita_s(key),                                                            \
                 _Generic((value), rita_str: rita__same, char *: rita_s,                 \
                     const char *: rita_s, bool: rita__bool, signed char: rita__int,     \
                     short: rita__int, int: rita__int, long: rita__int,                  \
                     long long: rita__int, unsigned char: rita__uint,                    \
                     unsigned short: rita__uint, unsigned: rita__uint,                   \
                     unsigned long: rita__uint, unsigned long long: rita__uint)(value)})

// Makes a list of one or more pairs, which lasts to the end of the enclosing block.
#define RITA_PAIRS(...)                                                                  \
    ((rita_pairs){(const rita_pair[]){__VA_ARGS__},                                      \
                  sizeof((const rita_pair[]){__VA_ARGS__}) / sizeof(rita_pair)})

// ---- Results

typedef enum {
    RITA_RETRY = 1,         // from rita_nak and the like
    RITA_UNPROCESSABLE = 2, // no retry would help; the only kind that is a Term
    RITA_INVALID = -1,      // the call is malformed, such as by a line break in a header
    RITA_LIMIT = -2,        // the call or its reply is over a limit or quota
    RITA_DENIED = -3,       // host.toml does not grant the call
    RITA_NOT_FOUND = -4,    // no such config value, secret or state key
    RITA_CONFLICT = -5,     // a conditional write found another revision
    RITA_UNAVAILABLE = -6,  // the network or a server failed; the call may have taken effect

    RITA_NO_RESPONDERS RITA__ADDED = -7, // nothing listens on the subject of a rita_call
    RITA_SERVICE RITA__ADDED = 3,        // a NATS micro service replied with an error
} rita_error_kind;

// Handlers, and calls that can fail, return a pointer to one, or NULL for success.
// A call that fails leaves its outputs empty.
typedef struct {
    rita_error_kind kind;
    rita_str reason;
    int64_t delay_ms; // until the next attempt; 0 leaves that to the reactor's backoff
} rita_error;

// What a handler returns for an event that is done.
#define RITA_ACK ((rita_error *)NULL)

// Returns from the calling function if the call fails.
#define RITA_TRY(...)                                                                    \
    do {                                                                                 \
        rita_error *rita__failed = (__VA_ARGS__);                                        \
        if (rita__failed) return rita__failed;                                           \
    } while (0)

// Naks the event, to be redelivered after the reactor's backoff.
RITA__CHECK rita_error *rita_nak(const char *format, ...) RITA__PRINTF(1);

// Naks the event, to be redelivered after delay_ms. The host waits at most 24 hours.
RITA__CHECK rita_error *rita_nak_after(int64_t delay_ms, const char *format, ...) RITA__PRINTF(2);

// Terms the event: it is not retried.
RITA__CHECK rita_error *rita_term(const char *format, ...) RITA__PRINTF(1);

// Reports whether err, which may be NULL, is of this kind.
bool rita_is(const rita_error *err, rita_error_kind kind);

// Ends the instance with a fault, which is a Nak with this reason. So does a
// failed assert.
_Noreturn void rita_panic(const char *format, ...) RITA__PRINTF(1);

// ---- Events

// One delivery of an event. To make one, set fields by name, as more may be added.
typedef struct {
    rita_str id, entity, type, tenant, subject;
    rita_str codec; // json, msgpack, protobuf, binary, or empty
    rita_str data;
    rita_pairs meta;
    rita_str idempotency_key; // 32 hex digits, the same each time this reactor gets this event
    int64_t seconds;          // the event's time, since 1970 UTC
    int32_t nanoseconds;
    uint64_t sequence, attempt; // both from 1
    bool redelivered;           // its side effects may already have happened
    bool redriven;              // redriven from the dead letters, so out of stream order
    bool replayed;              // this reactor had moved past it before an operator replayed it
    bool timer;                 // a timer or a tick: its sequence is 0, and its time is when it fell due
} rita_event;

// Returns a metadata value, or an empty one. Keys are case-sensitive.
rita_str rita_meta(const rita_event *ev, const char *key);

typedef rita_error *rita_handler(const rita_event *ev);

// You define this, in place of main. It runs once in each instance, and must
// register at least one handler.
void rita_init(void);

// Registers the handler of one event type, at most once for each.
void rita_on(const char *type, rita_handler *handler);

// Registers the handler of all other types. Without one, such events are Termed.
void rita_on_other(rita_handler *handler);

// ---- Logs

typedef enum { RITA_DEBUG = -4, RITA_INFO = 0, RITA_WARN = 4, RITA_ERROR = 8 } rita_level;

void rita_log(rita_level level, const char *message, rita_pairs attributes);

// Each takes a message and any number of pairs:
//
//     rita_log_info("charged", RITA_PAIR("cents", cents));
#define rita_log_debug(...) RITA__LOG(RITA_DEBUG, __VA_ARGS__, RITA_PAIR("", ""))
#define rita_log_info(...) RITA__LOG(RITA_INFO, __VA_ARGS__, RITA_PAIR("", ""))
#define rita_log_warn(...) RITA__LOG(RITA_WARN, __VA_ARGS__, RITA_PAIR("", ""))
#define rita_log_error(...) RITA__LOG(RITA_ERROR, __VA_ARGS__, RITA_PAIR("", ""))

// ---- Config and secrets. Both also work in rita_init.

RITA__CHECK rita_error *rita_config(const char *key, rita_str *value);
RITA__CHECK rita_error *rita_secret(const char *name, rita_str *value);

// ---- HTTP, which needs allow_http

typedef struct {
    rita_str method; // GET if empty
    rita_str url;
    rita_pairs headers; // one pair for each value
    rita_str body;
} rita_request;

typedef struct {
    int status;
    rita_pairs headers;
    rita_str body;
} rita_response;

// Succeeds for any final status: see rita_response_error.
RITA__CHECK rita_error *rita_fetch(const rita_request *request, rita_response *response);

// All zero is what rita_fetch does. Set fields by name, as more may be added.
typedef struct {
    // Makes a 3xx the response, for a server that does the work and then redirects.
    // rita_response_error retries a 3xx, so check for the expected status first.
    bool no_redirect;
    // Leaves the response's body out, so that one that is too large, slow or cut short
    // does not fail a request that succeeded.
    bool discard_body;
    // Limits the request, with its redirects and the response's body. The error is then
    // RITA_UNAVAILABLE. With 0, only the event's time limit applies.
    int64_t timeout_ms;
} rita_fetch_options;

RITA__CHECK rita_error *rita_fetch_with(const rita_request *request, rita_fetch_options options,
                                        rita_response *response);

// Returns the first value of a header, or an empty one. The name is case-insensitive.
rita_str rita_header(const rita_response *response, const char *name);

// Returns all values of a header, in order. The name is case-insensitive.
rita_pairs rita_header_values(const rita_response *response, const char *name);

// Returns the usual result for a handler that got this response. 2xx is NULL. 4xx is
// a Term, except for 401, 403, 407, 408, 409, 421, 425, 429 and a 413 with Retry-After.
// Anything else is a Nak, which waits for Retry-After if there is one.
RITA__CHECK rita_error *rita_response_error(const rita_response *response);

// ---- State, which needs kv = true
//
// A write takes effect at once, and is not rolled back if the handler fails. Its key
// expires after ttl_ms, rounded up to whole seconds, or never if that is 0. A key that
// does not exist is at revision 0. Pass NULL for an output that you do not need.

RITA__CHECK rita_error *rita_state_get(rita_str key, rita_str *value, uint64_t *revision);
RITA__CHECK rita_error *rita_state_put(rita_str key, rita_str value, int64_t ttl_ms, uint64_t *revision);

// Fails with RITA_CONFLICT if the key exists.
RITA__CHECK rita_error *rita_state_create(rita_str key, rita_str value, int64_t ttl_ms, uint64_t *revision);

// Fails with RITA_CONFLICT unless the key is at the expected revision.
RITA__CHECK rita_error *rita_state_compare_and_set(rita_str key, uint64_t expected, rita_str value,
                                                   int64_t ttl_ms, uint64_t *revision);

// The key need not exist.
RITA__CHECK rita_error *rita_state_delete(rita_str key);

// ---- Follow-up events, which need allow_emit

typedef struct {
    rita_str entity, type;
    rita_str codec; // if empty, json for JSON or no data, and otherwise binary
    rita_str data;
    rita_pairs meta;
} rita_follow_up;

// Queues an event, to be published only if the handler returns RITA_ACK. A batch
// handler uses rita_batch_emit instead.
RITA__CHECK rita_error *rita_emit(const rita_follow_up *event);

// ---- Timers, which need timers = true
//
// A change takes effect only if the handler returns RITA_ACK. A key is up to 1 KiB, and is
// private to the reactor and the event's tenant.

// Has the event delivered to this reactor alone, with timer set, at a time since 1970 UTC. A
// time in the past falls due at once. An empty entity means that of the event being handled.
// The timer replaces any other of the same key.
RITA__CHECK rita_error *rita_timer_set(rita_str key, int64_t seconds, int32_t nanoseconds, const rita_follow_up *event);

// The key need not have a timer.
RITA__CHECK rita_error *rita_timer_cancel(rita_str key);

// ---- NATS messages

typedef struct {
    rita_str subject;
    rita_pairs headers; // one pair for each value; no name may start with Nats-
    rita_str data;
} rita_message;

// Queues a message for the stream that takes its subject, which allow_publish must match. It
// is stored only if the handler returns RITA_ACK.
RITA__CHECK rita_error *rita_publish(const rita_message *message);

typedef struct {
    rita_str subject;
    rita_pairs headers;
    rita_str data;
    rita_str error_code, error_description; // with RITA_SERVICE, the service's own, such as 404
} rita_reply;

// Sends a request, whose subject allow_call must match. After timeout_ms the error is
// RITA_UNAVAILABLE; with 0, only the event's time limit applies. If nothing listens, it is
// RITA_NO_RESPONDERS. If the reply has the error headers of a NATS micro service, it is
// RITA_SERVICE, and reply is set all the same.
RITA__CHECK rita_error *rita_call(const rita_message *request, int64_t timeout_ms, rita_reply *reply);

// These are rita_header and rita_header_values for a reply.
rita_str rita_reply_header(const rita_reply *reply, const char *name);
rita_pairs rita_reply_header_values(const rita_reply *reply, const char *name);

// ---- Batches, for a reactor that has the batch setting

typedef struct {
    const rita_event *events; // of any type
    size_t len;               // at least 1
} rita_batch;

// Its result settles every event that it has not passed to rita_batch_fail.
typedef rita_error *rita_batch_handler(const rita_batch *batch);

// Registers the batch handler, in rita_init. A module may also have handlers of single events.
void rita_on_batch(rita_batch_handler *handler);

// Settles events[index] with err, whatever the handler returns. The last call for an event
// counts, and a NULL err does nothing. It panics if there is no such event.
void rita_batch_fail(const rita_batch *batch, size_t index, const rita_error *err);

// Queues an event whose cause is events[cause], to be published only if that event is Acked.
RITA__CHECK rita_error *rita_batch_emit(const rita_batch *batch, size_t cause, const rita_follow_up *event);

// These too take events[cause] as the cause. The forms without one fail in a batch handler.
RITA__CHECK rita_error *rita_batch_publish(const rita_batch *batch, size_t cause, const rita_message *message);
RITA__CHECK rita_error *rita_batch_timer_set(const rita_batch *batch, size_t cause, rita_str key, int64_t seconds,
                                             int32_t nanoseconds, const rita_follow_up *event);
RITA__CHECK rita_error *rita_batch_timer_cancel(const rita_batch *batch, size_t cause, rita_str key);

// ---- History, which needs allow_read

// An iterator over the events of an entity, oldest first. They are those of this tenant that
// were stored before the event being handled, or before a timer fell due. It reads a page when
// it needs one, and holds only that page. Do not copy it.
//
//     rita_history history = rita_history_open(ev->entity);
//     for (const rita_event *past;;) {
//         RITA_TRY(rita_history_next(&history, &past));
//         if (!past) break;
//     }
typedef struct {
    struct rita__arena *arena_;
    rita_str entity_;
    rita_batch unread_;
    uint64_t cause_, after_;
    bool more_;
} rita_history;

rita_history rita_history_open(rita_str entity);

// The form for a batch handler, which reads up to events[cause].
rita_history rita_batch_history_open(const rita_batch *batch, size_t cause, rita_str entity);

// Sets event to the next one, or to NULL at the end. An error also ends the history.
//
// The event, its fields and a rita_json of its data last only until this is called again or the
// history is closed. To keep a field, copy it with rita_concat(&field, 1). What rita_json_text
// and rita_json_raw return is a copy already.
RITA__CHECK rita_error *rita_history_next(rita_history *history, const rita_event **event);

// Frees the page of a history that you stop reading early. The handler's return does so too.
void rita_history_close(rita_history *history);

// ---- JSON
//
// A document is checked whole, once, to a depth of 10,000. A value is a view of its
// text. Null and missing values read as zero or empty; one of another type is an error.

typedef struct {
    rita_str text_, key_;
    const char *source_;
    rita_error_kind blame_;
    rita_error *error_;
} rita_json;

// Opens the event's data. Errors, here and in reading its values, are a Term.
RITA__CHECK rita_error *rita_json_event(const rita_event *ev, rita_json *root);

// Opens other text, which must outlive root. Errors are a Nak, since a bad response is
// not the event's fault.
RITA__CHECK rita_error *rita_json_parse(rita_str text, rita_json *root);

// Returns the last member with this key; keys are case-sensitive. Calls may be nested: if
// object is of another type, reading the result reports that. Each call scans the object.
rita_json rita_json_get(rita_json object, const char *key);

// Invalid UTF-8 and halves of surrogate pairs become U+FFFD.
RITA__CHECK rita_error *rita_json_text(rita_json value, rita_str *text);

// Takes a whole number exactly, in any notation: 1950, 1950.0 or 1.95e3.
RITA__CHECK rita_error *rita_json_int(rita_json value, int64_t *number);
RITA__CHECK rita_error *rita_json_double(rita_json value, double *number);
RITA__CHECK rita_error *rita_json_bool(rita_json value, bool *flag);

// Returns the JSON text of a value of any type, null included.
RITA__CHECK rita_error *rita_json_raw(rita_json value, rita_str *json);

typedef enum {
    RITA_JSON_MISSING,
    RITA_JSON_NULL,
    RITA_JSON_BOOL,
    RITA_JSON_NUMBER,
    RITA_JSON_TEXT,
    RITA_JSON_ARRAY,
    RITA_JSON_OBJECT,
} rita_json_type;

rita_json_type rita_json_type_of(rita_json value);

// An iterator over an array or an object:
//
//     rita_json_items line;
//     RITA_TRY(rita_json_array(rita_json_get(order, "lines"), &line));
//     while (rita_json_next(&line)) { /* read line.value */ }
typedef struct {
    rita_str key; // empty in an array
    rita_json value;
    const char *at_, *end_;
} rita_json_items;

RITA__CHECK rita_error *rita_json_array(rita_json value, rita_json_items *items);
RITA__CHECK rita_error *rita_json_object(rita_json value, rita_json_items *items);

// Moves to the next item, or on the first call to the first, and reports whether there is one.
bool rita_json_next(rita_json_items *items);

// Returns text as a JSON string, with its quotes. The result is valid UTF-8 and contains no
// 0, so it is safe for %s:
//
//     rita_format("{\"to\":%s}", rita_json_quote(email).ptr)
rita_str rita_json_quote(rita_str text);

// ---- Private to the macros above

rita_str rita__int(long long number);
rita_str rita__uint(unsigned long long number);
rita_str rita__bool(bool flag);
rita_str rita__same(rita_str s);

// C11 has no empty variadic argument, so the callers add a pair that this drops.
#define RITA__LOG(level, message, ...)                                                   \
    rita_log(level, message,                                                             \
             (rita_pairs){(const rita_pair[]){__VA_ARGS__},                              \
                          sizeof((const rita_pair[]){__VA_ARGS__}) / sizeof(rita_pair) - 1})

#endif
