// The conformance guest in C, a port of ../go/main.go.
#include <string.h>

#include "rita.h"

static rita_error *ack(const rita_event *ev) {
    (void)ev;
    return RITA_ACK;
}

static rita_error *nak(const rita_event *ev) {
    (void)ev;
    return rita_nak("try again");
}

static rita_error *term(const rita_event *ev) {
    (void)ev;
    return rita_term("bad order");
}

static rita_error *later(const rita_event *ev) {
    (void)ev;
    return rita_nak_after(1500, "busy");
}

static rita_error *panic(const rita_event *ev) {
    (void)ev;
    rita_panic("boom");
}

static rita_error *fallback(const rita_event *ev) {
    rita_log_info("fallback", RITA_PAIR("type", ev->type));
    return RITA_ACK;
}

// Logs the event, and emits its codec, data and metadata again.
static rita_error *fields(const rita_event *ev) {
    rita_log_info("fields", RITA_PAIR("id", ev->id), RITA_PAIR("entity", ev->entity), RITA_PAIR("type", ev->type),
                  RITA_PAIR("tenant", ev->tenant), RITA_PAIR("subject", ev->subject), RITA_PAIR("codec", ev->codec),
                  RITA_PAIR("key", ev->idempotency_key), RITA_PAIR("seconds", ev->seconds),
                  RITA_PAIR("nanos", ev->nanoseconds), RITA_PAIR("sequence", ev->sequence),
                  RITA_PAIR("attempt", ev->attempt), RITA_PAIR("redelivered", ev->redelivered),
                  RITA_PAIR("redriven", ev->redriven), RITA_PAIR("replayed", ev->replayed), RITA_PAIR("timer", ev->timer),
                  RITA_PAIR("source", rita_meta(ev, "source")), RITA_PAIR("bytes", ev->data.len));
    return rita_emit(&(rita_follow_up){
        .entity = ev->entity, .type = rita_s("seen"), .codec = ev->codec, .data = ev->data, .meta = ev->meta});
}

static rita_error *logs(const rita_event *ev) {
    (void)ev;
    rita_log_debug("quiet");
    rita_log_info("grüße", RITA_PAIR("to", "Zoë"));
    rita_log_warn("low", RITA_PAIR("stock", -3));
    rita_log_error("empty", RITA_PAIR("note", ""));
    return RITA_ACK;
}

// Reads every kind of JSON value, and writes the email as JSON again.
static rita_error *order(const rita_event *ev) {
    rita_json data;
    rita_str email, extra;
    bool gift;
    double kilos;
    int64_t id, cents = 0;
    rita_json_items line;
    RITA_TRY(rita_json_event(ev, &data));
    RITA_TRY(rita_json_int(rita_json_get(data, "id"), &id));
    RITA_TRY(rita_json_text(rita_json_get(data, "email"), &email));
    RITA_TRY(rita_json_bool(rita_json_get(data, "gift"), &gift));
    RITA_TRY(rita_json_double(rita_json_get(data, "kilos"), &kilos));
    RITA_TRY(rita_json_raw(rita_json_get(data, "extra"), &extra));
    RITA_TRY(rita_json_array(rita_json_get(data, "cents"), &line));
    while (rita_json_next(&line)) {
        int64_t price;
        RITA_TRY(rita_json_int(line.value, &price));
        cents += price;
    }
    bool no_note = rita_json_type_of(rita_json_get(data, "note")) == RITA_JSON_NULL;
    rita_log_info("order", RITA_PAIR("id", id), RITA_PAIR("cents", cents), RITA_PAIR("grams", (int64_t)(kilos * 1000)),
                  RITA_PAIR("gift", gift), RITA_PAIR("no_note", no_note), RITA_PAIR("extra", extra));
    return rita_emit(&(rita_follow_up){.entity = ev->entity, .type = rita_s("seen"), .data = rita_json_quote(email)});
}

// The data of an event that asks for a side effect.
typedef struct {
    rita_str op, key, value, entity;
    rita_str then; // "nak" or "term" to fail after a timer's change or a publish
    int64_t ttl_ms, after_s, stop;
    rita_fetch_options options;
} task;

static rita_error *read_task(const rita_event *ev, task *t) {
    *t = (task){.op = rita_s(""), .key = rita_s(""), .value = rita_s("")};
    int64_t times = 0; // repeats the value, if it is above 0
    rita_json data;
    rita_json_items member;
    RITA_TRY(rita_json_event(ev, &data));
    RITA_TRY(rita_json_object(data, &member));
    while (rita_json_next(&member)) {
        if (rita_eq(member.key, "op")) RITA_TRY(rita_json_text(member.value, &t->op));
        if (rita_eq(member.key, "key")) RITA_TRY(rita_json_text(member.value, &t->key));
        if (rita_eq(member.key, "value")) RITA_TRY(rita_json_text(member.value, &t->value));
        if (rita_eq(member.key, "entity")) RITA_TRY(rita_json_text(member.value, &t->entity));
        if (rita_eq(member.key, "then")) RITA_TRY(rita_json_text(member.value, &t->then));
        if (rita_eq(member.key, "after_s")) RITA_TRY(rita_json_int(member.value, &t->after_s));
        if (rita_eq(member.key, "stop")) RITA_TRY(rita_json_int(member.value, &t->stop));
        if (rita_eq(member.key, "times")) RITA_TRY(rita_json_int(member.value, &times));
        if (rita_eq(member.key, "ttl_ms")) RITA_TRY(rita_json_int(member.value, &t->ttl_ms));
        if (rita_eq(member.key, "timeout_ms")) RITA_TRY(rita_json_int(member.value, &t->options.timeout_ms));
        if (rita_eq(member.key, "no_redirect")) RITA_TRY(rita_json_bool(member.value, &t->options.no_redirect));
        if (rita_eq(member.key, "discard_body")) RITA_TRY(rita_json_bool(member.value, &t->options.discard_body));
    }
    if (times > 1) {
        size_t size = t->value.len * (size_t)times;
        char *repeated = rita_alloc(size);
        for (size_t at = 0; at < size; at += t->value.len) memcpy(repeated + at, t->value.ptr, t->value.len);
        t->value = (rita_str){repeated, size};
    }
    return NULL;
}

// Logs the kind of a call's error, and passes the error on.
static rita_error *failed(rita_error *err) {
    static const struct {
        rita_error_kind kind;
        const char *name;
    } kinds[] = {
        {RITA_INVALID, "invalid"},     {RITA_LIMIT, "limit"},       {RITA_DENIED, "denied"},
        {RITA_NOT_FOUND, "not_found"}, {RITA_CONFLICT, "conflict"}, {RITA_UNAVAILABLE, "unavailable"},
        {RITA_NO_RESPONDERS, "no_responders"},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (rita_is(err, kinds[i].kind)) rita_log_warn("failed", RITA_PAIR("kind", kinds[i].name));
    }
    return err;
}

static rita_error *config(const rita_event *ev) {
    task t;
    rita_str value;
    RITA_TRY(read_task(ev, &t));
    RITA_TRY(failed(rita_config(t.key.ptr, &value)));
    // The event must be intact after a call has replaced the host's buffer.
    rita_log_info("config", RITA_PAIR("value", value), RITA_PAIR("entity", ev->entity));
    return RITA_ACK;
}

static rita_error *secret(const rita_event *ev) {
    task t;
    rita_str value;
    RITA_TRY(read_task(ev, &t));
    RITA_TRY(failed(rita_secret(t.key.ptr, &value)));
    rita_log_info("secret", RITA_PAIR("value", value), RITA_PAIR("bytes", value.len));
    return RITA_ACK;
}

static rita_str join_values(rita_pairs headers) {
    rita_str all = rita_s("");
    for (size_t i = 0; i < headers.len; i++) all = rita_format("%s%s%s", all.ptr, i ? "|" : "", headers.items[i].value.ptr);
    return all;
}

// Sends the value to the URL in key, with the method in op.
static rita_error *fetch(const rita_event *ev) {
    task t;
    RITA_TRY(read_task(ev, &t));
    rita_request request = {
        .method = t.op,
        .url = t.key,
        .headers = RITA_PAIRS(RITA_PAIR("X-Tag", "a"), RITA_PAIR("X-Tag", "b")),
        .body = t.value,
    };
    rita_response response;
    bool plain = !t.options.no_redirect && !t.options.discard_body && t.options.timeout_ms == 0;
    RITA_TRY(failed(plain ? rita_fetch(&request, &response) : rita_fetch_with(&request, t.options, &response)));
    rita_str all = join_values(rita_header_values(&response, "X-REPLY"));
    rita_log_info("response", RITA_PAIR("status", response.status), RITA_PAIR("first", rita_header(&response, "x-reply")),
                  RITA_PAIR("all", all), RITA_PAIR("body", response.body));
    return rita_response_error(&response);
}

// The ops "swap" and "stale" write at the revision that they read, and at the next.
static rita_error *state(const rita_event *ev) {
    task t;
    RITA_TRY(read_task(ev, &t));
    uint64_t before = 0, after = 0;
    if (rita_eq(t.op, "get")) RITA_TRY(failed(rita_state_get(t.key, &t.value, &after)));
    if (rita_eq(t.op, "put")) RITA_TRY(failed(rita_state_put(t.key, t.value, t.ttl_ms, &after)));
    if (rita_eq(t.op, "create")) RITA_TRY(failed(rita_state_create(t.key, t.value, t.ttl_ms, &after)));
    if (rita_eq(t.op, "delete")) RITA_TRY(failed(rita_state_delete(t.key)));
    if (rita_eq(t.op, "swap") || rita_eq(t.op, "stale")) {
        RITA_TRY(failed(rita_state_get(t.key, NULL, &before)));
        if (rita_eq(t.op, "stale")) before++;
        RITA_TRY(failed(rita_state_compare_and_set(t.key, before, t.value, t.ttl_ms, &after)));
    }
    bool newer = after > before;
    rita_log_info("state", RITA_PAIR("value", t.value), RITA_PAIR("newer", newer));
    return RITA_ACK;
}

// Emits two events of the type in key, and then fails if op is "fail".
static rita_error *emit(const rita_event *ev) {
    task t;
    RITA_TRY(read_task(ev, &t));
    for (int n = 1; n <= 2; n++) {
        RITA_TRY(failed(rita_emit(&(rita_follow_up){.entity = ev->entity, .type = t.key, .data = rita_format("%d", n)})));
    }
    return rita_eq(t.op, "fail") ? rita_nak("changed its mind") : RITA_ACK;
}

// Returns the error of a call, or else the failure that then asks for.
static rita_error *finish(const task *t, rita_error *err) {
    RITA_TRY(failed(err));
    if (rita_eq(t->then, "nak")) return rita_nak("changed its mind");
    return rita_eq(t->then, "term") ? rita_term("changed its mind") : RITA_ACK;
}

// The functions that end in _in take event i of b as the cause, or name none if b is NULL.

// Cancels the timer of key if op is "cancel". Otherwise it sets it to after_s from the event's
// time, with entity, with the type in value, and with this event's codec, data and metadata.
static rita_error *timer_in(const rita_batch *b, size_t i, const rita_event *ev) {
    task t;
    RITA_TRY(read_task(ev, &t));
    if (rita_eq(t.op, "cancel")) return finish(&t, b ? rita_batch_timer_cancel(b, i, t.key) : rita_timer_cancel(t.key));
    rita_follow_up due = {.entity = t.entity, .type = t.value, .codec = ev->codec, .data = ev->data, .meta = ev->meta};
    int64_t seconds = ev->seconds + t.after_s;
    return finish(&t, b ? rita_batch_timer_set(b, i, t.key, seconds, ev->nanoseconds, &due)
                        : rita_timer_set(t.key, seconds, ev->nanoseconds, &due));
}

// Reads the events of entity, or only the first stop of them. It logs the first three, and then
// a summary.
static rita_error *history_in(const rita_batch *b, size_t i, const rita_event *ev) {
    task t;
    RITA_TRY(read_task(ev, &t));
    int64_t count = 0;
    rita_str last = rita_s("");
    rita_history events = b ? rita_batch_history_open(b, i, t.entity) : rita_history_open(t.entity);
    for (const rita_event *past;;) {
        RITA_TRY(failed(rita_history_next(&events, &past)));
        if (!past) break;
        if (++count <= 3) {
            rita_log_info("past", RITA_PAIR("id", past->id), RITA_PAIR("entity", past->entity), RITA_PAIR("type", past->type),
                          RITA_PAIR("tenant", past->tenant), RITA_PAIR("seconds", past->seconds),
                          RITA_PAIR("sequence", past->sequence), RITA_PAIR("attempt", past->attempt),
                          RITA_PAIR("key", past->idempotency_key), RITA_PAIR("source", rita_meta(past, "source")),
                          RITA_PAIR("data", past->data));
        }
        last = rita_concat(&past->id, 1);
        if (count == t.stop) break;
    }
    rita_history_close(&events);
    rita_log_info("history", RITA_PAIR("count", count), RITA_PAIR("last", last), RITA_PAIR("current", ev->id));
    return RITA_ACK;
}

// Has the subject in key and the data in value. op names one more header, if it is set.
static rita_message message_of(const task *t) {
    rita_pair *headers = rita_alloc(3 * sizeof *headers);
    headers[0] = RITA_PAIR("X-Tag", "a");
    headers[1] = RITA_PAIR("X-Tag", "b");
    headers[2] = RITA_PAIR(t->op.ptr, "1");
    return (rita_message){.subject = t->key, .headers = {headers, t->op.len > 0 ? 3 : 2}, .data = t->value};
}

static rita_error *publish_in(const rita_batch *b, size_t i, const rita_event *ev) {
    task t;
    RITA_TRY(read_task(ev, &t));
    rita_message message = message_of(&t);
    return finish(&t, b ? rita_batch_publish(b, i, &message) : rita_publish(&message));
}

static rita_error *timer(const rita_event *ev) { return timer_in(NULL, 0, ev); }

static rita_error *history(const rita_event *ev) { return history_in(NULL, 0, ev); }

static rita_error *publish(const rita_event *ev) { return publish_in(NULL, 0, ev); }

// Logs the reply, and a service's error after it.
static rita_error *call(const rita_event *ev) {
    task t;
    RITA_TRY(read_task(ev, &t));
    rita_message request = message_of(&t);
    rita_reply reply;
    rita_error *err = rita_call(&request, t.options.timeout_ms, &reply);
    if (err && !rita_is(err, RITA_SERVICE)) return failed(err);
    rita_log_info("reply", RITA_PAIR("first", rita_reply_header(&reply, "x-reply")),
                  RITA_PAIR("all", join_values(rita_reply_header_values(&reply, "X-REPLY"))), RITA_PAIR("data", reply.data));
    if (err) rita_log_warn("service error", RITA_PAIR("code", reply.error_code), RITA_PAIR("description", reply.error_description));
    return err;
}

// Does for each event what its type says.
static rita_error *batch(const rita_batch *b) {
    rita_log_info("batch", RITA_PAIR("events", b->len));
    rita_error *result = RITA_ACK;
    for (size_t i = 0; i < b->len; i++) {
        const rita_event *ev = &b->events[i];
        if (rita_eq(ev->type, "term") || rita_eq(ev->type, "twice")) rita_batch_fail(b, i, term(ev));
        if (rita_eq(ev->type, "nak") || rita_eq(ev->type, "twice")) rita_batch_fail(b, i, nak(ev));
        if (rita_eq(ev->type, "later")) rita_batch_fail(b, i, later(ev));
        if (rita_eq(ev->type, "panic")) rita_panic("boom");
        if (rita_eq(ev->type, "return-later")) result = rita_nak_after(2000, "all busy");
        if (rita_eq(ev->type, "return-term")) result = rita_term("all bad");
        // Its emit names no cause, so it fails.
        if (rita_eq(ev->type, "fields")) rita_batch_fail(b, i, failed(fields(ev)));
        if (rita_eq(ev->type, "emit") || rita_eq(ev->type, "emit-nak")) {
            rita_follow_up seen = {.entity = ev->entity, .type = rita_s("seen"), .data = ev->data};
            rita_batch_fail(b, i, rita_batch_emit(b, i, &seen));
        }
        if (rita_eq(ev->type, "emit-nak")) rita_batch_fail(b, i, rita_nak("changed its mind"));
        if (rita_eq(ev->type, "timer")) rita_batch_fail(b, i, timer_in(b, i, ev));
        if (rita_eq(ev->type, "history")) rita_batch_fail(b, i, history_in(b, i, ev));
        if (rita_eq(ev->type, "publish")) rita_batch_fail(b, i, publish_in(b, i, ev));
        if (rita_eq(ev->type, "call")) rita_batch_fail(b, i, call(ev));
        // These name no cause, so they fail.
        if (rita_eq(ev->type, "timer-alone")) rita_batch_fail(b, i, timer(ev));
        if (rita_eq(ev->type, "history-alone")) rita_batch_fail(b, i, history(ev));
        if (rita_eq(ev->type, "publish-alone")) rita_batch_fail(b, i, publish(ev));
    }
    return result;
}

void rita_init(void) {
    rita_on("ack", ack);
    rita_on("nak", nak);
    rita_on("term", term);
    rita_on("later", later);
    rita_on("panic", panic);
    rita_on("fields", fields);
    rita_on("logs", logs);
    rita_on("order", order);
    rita_on("config", config);
    rita_on("secret", secret);
    rita_on("fetch", fetch);
    rita_on("state", state);
    rita_on("emit", emit);
    rita_on("timer", timer);
    rita_on("history", history);
    rita_on("publish", publish);
    rita_on("call", call);
    rita_on_other(fallback);
    rita_on_batch(batch);
}
