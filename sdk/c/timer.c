// Timers.
#include "rita_internal.h"

rita_error *rita_timer_set(rita_str key, int64_t seconds, int32_t nanoseconds, const rita_follow_up *event) {
    rita__put_text(EVENT_TIMER_KEY, key);
    rita__put_number(EVENT_SECONDS, (uint64_t)seconds);
    rita__put_number(EVENT_NANOSECONDS, (uint64_t)(int64_t)nanoseconds);
    rita__put_follow_up(event);
    return rita__call(rita__host_timer_set, NULL);
}

rita_error *rita_timer_cancel(rita_str key) {
    rita__put_text(EVENT_TIMER_KEY, key);
    return rita__call(rita__host_timer_cancel, NULL);
}

rita_error *rita_batch_timer_set(const rita_batch *batch, size_t cause, rita_str key, int64_t seconds,
                                 int32_t nanoseconds, const rita_follow_up *event) {
    (void)batch;
    rita__put_number(EVENT_CAUSE, (uint64_t)cause + 1);
    return rita_timer_set(key, seconds, nanoseconds, event);
}

rita_error *rita_batch_timer_cancel(const rita_batch *batch, size_t cause, rita_str key) {
    (void)batch;
    rita__put_number(EVENT_CAUSE, (uint64_t)cause + 1);
    return rita_timer_cancel(key);
}
