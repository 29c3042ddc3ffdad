// The module's initializer and its exports, which pass an event or a batch to its handler.
#include <stdio.h>

#include "rita_internal.h"

typedef struct route {
    struct route *next;
    rita_str type;
    rita_handler *handler;
} route;

static route *routes;
static rita_handler *fallback;
static size_t handlers; // of single events
static rita_batch_handler *batch_handler;
static bool started;

// Weak, so that only a handler that prints has stdout and its imports.
#undef stdout
#pragma weak stdout

static bool prints(void) {
    FILE *const *volatile linked = &stdout;
    return linked != NULL;
}

static rita_handler *find(rita_str type) {
    for (const route *r = routes; r; r = r->next) {
        if (r->type.len == type.len && rita_eq(type, r->type.ptr)) return r->handler;
    }
    return NULL;
}

static void admit(bool is_function) {
    if (started) rita_panic("a handler was registered after the start; do that in rita_init");
    if (!is_function) rita_panic("a handler is NULL; register a function");
}

void rita_on(const char *type, rita_handler *handler) {
    admit(handler != NULL);
    if (rita_s(type).len == 0) rita_panic("the event type is empty; name one, or use rita_on_other for all types");
    if (find(rita_s(type))) rita_panic("two handlers for event type %s; register one", type);
    route *added = rita_alloc(sizeof *added);
    *added = (route){routes, rita__copy(rita_s(type)), handler};
    routes = added;
    handlers++;
}

void rita_on_other(rita_handler *handler) {
    admit(handler != NULL);
    if (fallback) rita_panic("rita_on_other was called twice; register one handler with it");
    fallback = handler;
    handlers++;
}

void rita_on_batch(rita_batch_handler *handler) {
    admit(handler != NULL);
    if (batch_handler) rita_panic("rita_on_batch was called twice; register one handler with it");
    batch_handler = handler;
    rita__host_ready_batch();
}

// _initialize runs this.
__attribute__((constructor)) static void start(void) {
    // libc would buffer lines until an exit that never comes.
    if (prints()) setvbuf(stdout, NULL, _IOLBF, 0);
    rita_init();
    started = true;
    rita__keep();
    rita__host_ready(handlers);
}

static rita_event parse_event(rita_str buffer) {
    frame f;
    rita__parse(buffer, EVENT_META, &f);
    return (rita_event){
        .id = f.field[EVENT_ID],
        .entity = f.field[EVENT_ENTITY],
        .type = f.field[EVENT_TYPE],
        .tenant = f.field[EVENT_TENANT],
        .subject = f.field[EVENT_SUBJECT],
        .codec = f.field[EVENT_CODEC],
        .data = f.field[EVENT_DATA],
        .meta = f.pairs,
        .idempotency_key = f.field[EVENT_IDEMPOTENCY_KEY],
        .seconds = (int64_t)rita__number(f.field[EVENT_SECONDS]),
        .nanoseconds = (int32_t)rita__number(f.field[EVENT_NANOSECONDS]),
        .sequence = rita__number(f.field[EVENT_SEQUENCE]),
        .attempt = rita__number(f.field[EVENT_ATTEMPT]),
        .redelivered = rita__number(f.field[EVENT_REDELIVERED]) != 0,
        .redriven = rita__number(f.field[EVENT_REDRIVEN]) != 0,
        .replayed = rita__number(f.field[EVENT_REPLAYED]) != 0,
        .timer = rita__number(f.field[EVENT_TIMER]) != 0,
    };
}

rita_batch rita__parse_batch(rita_str buffer) {
    size_t count;
    const rita_str *frames = rita__split(buffer, BATCH_EVENT, &count);
    rita_event *events = rita_alloc(count * sizeof *events);
    for (size_t i = 0; i < count; i++) events[i] = parse_event(frames[i]);
    return (rita_batch){events, count};
}

rita_str rita_meta(const rita_event *ev, const char *key) {
    for (size_t i = 0; i < ev->meta.len; i++) {
        if (rita_eq(ev->meta.items[i].key, key)) return ev->meta.items[i].value;
    }
    return EMPTY;
}

static int32_t finish(const rita_error *err) {
    if (prints()) fflush(stdout);
    int32_t status = rita__status(err);
    if (err) rita__explain(err->reason, status == NAK ? err->delay_ms : 0);
    rita__release();
    return status;
}

EXPORT("handle") int32_t rita__handle(size_t event_size) {
    rita_event ev = parse_event(rita__pending(event_size));
    rita_handler *handler = find(ev.type);
    if (!handler) handler = fallback;
    return finish(handler ? handler(&ev) : rita_term("no handler for event type %s", ev.type.ptr));
}

EXPORT("handle_batch") int32_t rita__handle_batch(size_t batch_size) {
    if (!batch_handler) rita_panic("there is no batch handler; register one with rita_on_batch");
    rita_batch batch = rita__parse_batch(rita__pending(batch_size));
    return finish(batch_handler(&batch));
}
