// NATS messages: publishes into streams, and calls.
#include "rita_internal.h"

static void put_message(const rita_message *message) {
    rita__put_text(MESSAGE_SUBJECT, message->subject);
    rita__put_pairs(MESSAGE_HEADER, message->headers);
    rita__put_text(MESSAGE_DATA, message->data);
}

rita_error *rita_publish(const rita_message *message) {
    put_message(message);
    return rita__call(rita__host_publish, NULL);
}

rita_error *rita_batch_publish(const rita_batch *batch, size_t cause, const rita_message *message) {
    (void)batch;
    rita__put_number(MESSAGE_CAUSE, (uint64_t)cause + 1);
    return rita_publish(message);
}

rita_error *rita_call(const rita_message *request, int64_t timeout_ms, rita_reply *reply) {
    rita_str buffer = EMPTY;
    rita_error *err = rita__check_timeout(timeout_ms);
    if (!err) {
        rita__put_number(MESSAGE_TIMEOUT, (uint64_t)timeout_ms);
        put_message(request);
        err = rita__call(rita__host_call, &buffer);
    }
    frame f;
    rita__parse(buffer, MESSAGE_HEADER, &f);
    *reply = (rita_reply){
        .subject = f.field[MESSAGE_SUBJECT],
        .headers = f.pairs,
        .data = f.field[MESSAGE_DATA],
        .error_code = rita__header(f.pairs, "Nats-Service-Error-Code"),
        .error_description = rita__header(f.pairs, "Nats-Service-Error"),
    };
    if (reply->error_code.len == 0 && reply->error_description.len == 0) return err;
    return rita__error(RITA_SERVICE, rita_format("the service replied with the error %s: %s", reply->error_code.ptr,
                                                 reply->error_description.ptr));
}

rita_str rita_reply_header(const rita_reply *reply, const char *name) { return rita__header(reply->headers, name); }

rita_pairs rita_reply_header_values(const rita_reply *reply, const char *name) {
    return rita__header_values(reply->headers, name);
}
