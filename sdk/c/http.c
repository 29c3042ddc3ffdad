// HTTP requests, and the mapping from a response to a result.
#include "rita_internal.h"

rita_error *rita_fetch(const rita_request *request, rita_response *response) {
    return rita_fetch_with(request, (rita_fetch_options){0}, response);
}

rita_error *rita_fetch_with(const rita_request *request, rita_fetch_options options, rita_response *response) {
    rita_error *invalid = rita__check_timeout(options.timeout_ms);
    if (invalid) {
        *response = (rita_response){.body = EMPTY};
        return invalid;
    }
    rita__put_number(HTTP_NO_REDIRECT, options.no_redirect);
    rita__put_number(HTTP_DISCARD_BODY, options.discard_body);
    rita__put_number(HTTP_TIMEOUT, (uint64_t)options.timeout_ms);
    rita__put_text(HTTP_METHOD, request->method);
    rita__put_text(HTTP_URL, request->url);
    rita__put_pairs(HTTP_HEADER, request->headers);
    rita__put_text(HTTP_BODY, request->body); // last, so that the frame does not double after it
    rita_str reply;
    rita_error *err = rita__call(rita__host_http, &reply);
    frame f;
    rita__parse(reply, HTTP_HEADER, &f);
    *response = (rita_response){(int)rita__number(f.field[HTTP_STATUS]), f.pairs, f.field[HTTP_BODY]};
    return err;
}

rita_str rita_header(const rita_response *response, const char *name) { return rita__header(response->headers, name); }

rita_pairs rita_header_values(const rita_response *response, const char *name) {
    return rita__header_values(response->headers, name);
}

static bool blames_request(const rita_response *response) {
    switch (response->status) {
    case 401: case 403: case 407: case 408: case 409: case 421: case 425: case 429:
        return false;
    case 413:
        return rita_header(response, "Retry-After").len == 0;
    default:
        return response->status / 100 == 4;
    }
}

rita_error *rita_response_error(const rita_response *response) {
    if (response->status / 100 == 2) return NULL;
    rita_str reason = rita_format("the server answered with HTTP status %d", response->status);
    if (blames_request(response)) return rita__error(RITA_UNPROCESSABLE, reason);
    rita_error *err = rita__error(RITA_RETRY, reason);
    err->delay_ms = rita__retry_after_ms(rita_header(response, "Retry-After"), rita_header(response, "Date"));
    return err;
}
