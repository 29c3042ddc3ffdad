// Errors, panics and their reasons.
#include <stdio.h>
#include <string.h>

#include "rita_internal.h"

int32_t rita__status(const rita_error *err) { return !err ? ACK : err->kind == RITA_UNPROCESSABLE ? TERM : NAK; }

rita_error *rita__error(rita_error_kind kind, rita_str reason) {
    rita_error *err = rita_alloc(sizeof *err);
    err->kind = kind;
    err->reason = reason;
    return err;
}

rita_error *rita_nak(const char *format, ...) {
    va_list args;
    va_start(args, format);
    rita_error *err = rita__error(RITA_RETRY, rita__vformat(format, args));
    va_end(args);
    return err;
}

rita_error *rita_nak_after(int64_t delay_ms, const char *format, ...) {
    va_list args;
    va_start(args, format);
    rita_error *err = rita__error(RITA_RETRY, rita__vformat(format, args));
    va_end(args);
    err->delay_ms = delay_ms;
    return err;
}

rita_error *rita_term(const char *format, ...) {
    va_list args;
    va_start(args, format);
    rita_error *err = rita__error(RITA_UNPROCESSABLE, rita__vformat(format, args));
    va_end(args);
    return err;
}

rita_error *rita__check_timeout(int64_t timeout_ms) {
    if (timeout_ms >= 0) return NULL;
    return rita__error(RITA_INVALID,
                       rita_format("timeout_ms is %lld; give a positive one, or 0 for none", (long long)timeout_ms));
}

bool rita_is(const rita_error *err, rita_error_kind kind) { return err && err->kind == kind; }

// The explanation has a frame of its own, since a panic may come when memory has
// run out, or in the middle of another frame.
static struct __attribute__((packed)) {
    uint8_t delay_tag;
    uint32_t delay_size;
    int64_t delay;
    uint8_t reason_tag;
    uint32_t reason_size;
    char reason[MAX_REASON];
} explanation;

void rita__explain(rita_str reason, int64_t delay_ms) {
    size_t size = reason.len < MAX_REASON ? reason.len : MAX_REASON;
    explanation.delay_tag = EXPLAIN_DELAY;
    explanation.delay_size = sizeof explanation.delay;
    explanation.delay = delay_ms > 0 ? delay_ms : 0;
    explanation.reason_tag = EXPLAIN_REASON;
    explanation.reason_size = (uint32_t)size;
    if (size > 0) memmove(explanation.reason, reason.ptr, size);
    // The status applies even if the explanation fails.
    rita__host_explain(&explanation, sizeof explanation - MAX_REASON + size);
}

void rita_panic(const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(explanation.reason, MAX_REASON, format, args);
    va_end(args);
    rita__explain(rita_s(length < 0 ? format : explanation.reason), 0);
    __builtin_trap();
}

#ifdef __wasm__
// Replaces libc's, which writes to stderr and leaves the fault without a reason.
_Noreturn void __assert_fail(const char *condition, const char *file, int line, const char *function) {
    rita_panic("%s:%d: %s: assertion failed: %s", file, line, function, condition);
}
#endif
