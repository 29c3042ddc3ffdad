// The past events of an entity. A history keeps its page in an arena of its own, and frees
// that before it reads the next.
#include "rita_internal.h"

// Replaces the history's arena with one that holds only a copy of entity.
static void renew_arena(rita_history *history, rita_str entity) {
    rita__arena *fresh = rita__arena_new();
    rita__arena_use(fresh);
    history->entity_ = rita__copy(entity);
    rita__arena_use(NULL);
    rita__arena_free(history->arena_);
    history->arena_ = fresh;
}

rita_history rita_history_open(rita_str entity) {
    rita_history history = {.more_ = true};
    renew_arena(&history, entity);
    return history;
}

rita_history rita_batch_history_open(const rita_batch *batch, size_t cause, rita_str entity) {
    (void)batch;
    rita_history history = rita_history_open(entity);
    history.cause_ = (uint64_t)cause + 1;
    return history;
}

static rita_error *read_page(rita_history *history) {
    rita__put_text(HISTORY_ENTITY, history->entity_);
    rita__put_number(HISTORY_AFTER, history->after_);
    rita__put_number(HISTORY_CAUSE, history->cause_);
    // An error must outlive the history, so only the reply is read into its arena.
    RITA_TRY(rita__call(rita__host_history, NULL));
    renew_arena(history, history->entity_);
    rita__arena_use(history->arena_);
    rita_str page = rita__pending(rita__host_read(NULL, 0));
    history->after_ = rita__number(rita__find(page, PAGE_NEXT));
    history->more_ = history->after_ != 0;
    history->unread_ = rita__parse_batch(page);
    rita__arena_use(NULL);
    return NULL;
}

rita_error *rita_history_next(rita_history *history, const rita_event **event) {
    rita_error *err = NULL;
    // A page may be empty.
    while (!err && history->unread_.len == 0 && history->more_) err = read_page(history);
    if (history->unread_.len == 0) {
        *event = NULL;
        rita_history_close(history);
        return err;
    }
    history->unread_.len--;
    *event = history->unread_.events++;
    return NULL;
}

void rita_history_close(rita_history *history) {
    rita__arena_free(history->arena_);
    *history = (rita_history){0};
}
