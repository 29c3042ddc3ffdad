// The headers of an HTTP response or a NATS reply.
#include "rita_internal.h"

static int lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

static bool is_named(rita_pair header, rita_str name) {
    if (header.key.len != name.len) return false;
    for (size_t i = 0; i < name.len; i++) {
        if (lower(header.key.ptr[i]) != lower(name.ptr[i])) return false;
    }
    return true;
}

rita_pairs rita__header_values(rita_pairs all, const char *name) {
    rita_str wanted = rita_s(name);
    size_t count = 0;
    for (size_t i = 0; i < all.len; i++) count += is_named(all.items[i], wanted);
    rita_pair *found = rita_alloc(count * sizeof *found);
    for (size_t i = 0, next = 0; i < all.len; i++) {
        if (is_named(all.items[i], wanted)) found[next++] = all.items[i];
    }
    return (rita_pairs){found, count};
}

rita_str rita__header(rita_pairs all, const char *name) {
    rita_pairs found = rita__header_values(all, name);
    return found.len > 0 ? found.items[0].value : EMPTY;
}
