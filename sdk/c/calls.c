// Logs, config, secrets, state, follow-up events and the results of single events in a batch.
#include "rita_internal.h"

// The host logs at most 4 KiB and 32 attributes of a line, but drops a frame over 1 MiB.
// These limits keep the frame under that without truncating anything that is logged.
enum { MAX_LOG_TEXT = 64 << 10, MAX_LOG_FRAME = 512 << 10, MAX_LOG_ATTRIBUTES = 64 };

static rita_str cut_for_log(rita_str text, size_t *room) {
    if (text.len > MAX_LOG_TEXT) text.len = MAX_LOG_TEXT;
    if (text.len > *room) text.len = *room;
    *room -= text.len;
    return text;
}

void rita_log(rita_level level, const char *message, rita_pairs attributes) {
    size_t room = MAX_LOG_FRAME;
    rita__put_number(LOG_LEVEL, (uint64_t)(int64_t)level);
    rita__put_text(LOG_MESSAGE, cut_for_log(rita_s(message), &room));
    for (size_t i = 0; i < attributes.len && i < MAX_LOG_ATTRIBUTES; i++) {
        rita_pair pair = attributes.items[i];
        pair.key = cut_for_log(pair.key, &room);
        pair.value = cut_for_log(pair.value, &room);
        rita__put_pairs(LOG_ATTRIBUTE, (rita_pairs){&pair, 1});
    }
    rita__call(rita__host_log, NULL);
}

rita_error *rita_config(const char *key, rita_str *value) {
    rita__put_text(ENTRY_KEY, rita_s(key));
    return rita__call(rita__host_config, value);
}

rita_error *rita_secret(const char *name, rita_str *value) {
    rita__put_text(ENTRY_KEY, rita_s(name));
    return rita__call(rita__host_secret, value);
}

static rita_error *call_for_entry(host_import *import, rita_str *value, uint64_t *revision) {
    rita_str reply;
    rita_error *err = rita__call(import, &reply);
    frame entry;
    rita__parse(reply, 0, &entry);
    if (value) *value = entry.field[ENTRY_VALUE];
    if (revision) *revision = rita__number(entry.field[ENTRY_REVISION]);
    return err;
}

rita_error *rita_state_get(rita_str key, rita_str *value, uint64_t *revision) {
    rita__put_text(ENTRY_KEY, key);
    return call_for_entry(rita__host_state_get, value, revision);
}

// expected is NULL for a write at any revision.
static rita_error *write_state(rita_str key, const uint64_t *expected, rita_str value, int64_t ttl_ms,
                               uint64_t *revision) {
    if (ttl_ms < 0) {
        if (revision) *revision = 0;
        return rita__error(RITA_INVALID,
                           rita_format("ttl_ms is %lld; give a positive one, or 0 for no expiry", (long long)ttl_ms));
    }
    if (expected) {
        rita__put_number(ENTRY_CONDITIONAL, 1);
        rita__put_number(ENTRY_REVISION, *expected);
    }
    rita__put_number(ENTRY_TTL, (uint64_t)ttl_ms);
    rita__put_text(ENTRY_KEY, key);
    rita__put_text(ENTRY_VALUE, value);
    return call_for_entry(rita__host_state_put, NULL, revision);
}

rita_error *rita_state_put(rita_str key, rita_str value, int64_t ttl_ms, uint64_t *revision) {
    return write_state(key, NULL, value, ttl_ms, revision);
}

rita_error *rita_state_create(rita_str key, rita_str value, int64_t ttl_ms, uint64_t *revision) {
    return rita_state_compare_and_set(key, 0, value, ttl_ms, revision);
}

rita_error *rita_state_compare_and_set(rita_str key, uint64_t expected, rita_str value, int64_t ttl_ms,
                                       uint64_t *revision) {
    return write_state(key, &expected, value, ttl_ms, revision);
}

rita_error *rita_state_delete(rita_str key) {
    rita__put_text(ENTRY_KEY, key);
    return rita__call(rita__host_state_delete, NULL);
}

void rita__put_follow_up(const rita_follow_up *event) {
    rita__put_text(EVENT_ENTITY, event->entity);
    rita__put_text(EVENT_TYPE, event->type);
    rita__put_text(EVENT_CODEC, event->codec);
    rita__put_pairs(EVENT_META, event->meta);
    rita__put_text(EVENT_DATA, event->data);
}

rita_error *rita_emit(const rita_follow_up *event) {
    rita__put_follow_up(event);
    return rita__call(rita__host_emit, NULL);
}

rita_error *rita_batch_emit(const rita_batch *batch, size_t cause, const rita_follow_up *event) {
    (void)batch;
    rita__put_number(EVENT_CAUSE, (uint64_t)cause + 1);
    return rita_emit(event);
}

void rita_batch_fail(const rita_batch *batch, size_t index, const rita_error *err) {
    if (!err) return;
    rita_str reason = {err->reason.ptr, err->reason.len < MAX_REASON ? err->reason.len : MAX_REASON};
    rita__put_number(EXPLAIN_INDEX, index);
    rita__put_number(EXPLAIN_STATUS, (uint64_t)rita__status(err));
    rita__put_number(EXPLAIN_DELAY, err->delay_ms > 0 ? (uint64_t)err->delay_ms : 0);
    rita__put_text(EXPLAIN_REASON, reason);
    rita_error *refusal = rita__call(rita__host_fail, NULL);
    // To go on would Ack an event that has failed.
    if (refusal) rita_panic("cannot fail event %zu of a batch of %zu: %s", index, batch->len, refusal->reason.ptr);
}
