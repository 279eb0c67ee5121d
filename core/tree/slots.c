#include "tree/slots.h"

static uint64_t place_hash(range place) {
    return hash_word(place.start, place.end);
}

static gtree_status find_room(slots *self, slot_page **page) {
    for (size_t i = self->pages.count; i-- > 0;)
        if ((*page = self->pages.items[i])->in_use != ~POOL_CLOSED) return GTREE_OK;
    GTREE_TRY(ARRAY_RESERVE(self->pages, self->pages.count + 1));
    GTREE_TRY(ARRAY_RESERVE(self->active, self->pages.count + 1));
    TRY_ALLOCATE(*page, 1);
    (*page)->index = (uint32_t)self->pages.count;
    self->pages.items[self->pages.count++] = *page;
    return GTREE_OK;
}

static gtree_status add_slot(slots *self, range place, slot **added) {
    slot_page *page;
    GTREE_TRY(table_reserve(&self->by_place, self->by_place.count + 1));
    GTREE_TRY(find_room(self, &page));
    const int index = __builtin_ctzll(~page->in_use);
    *added = &page->slots[index];
    **added = (slot){.page = page, .bit = UINT64_C(1) << index, .place = place};
    page->in_use |= (*added)->bit;
    return table_insert(&self->by_place, place_hash(place), *added);
}

gtree_status slots_acquire(slots *self, range place, location at, slot **acquired) {
    slot *found;
    size_t cursor = 0;
    while ((found = table_next(&self->by_place, place_hash(place), &cursor)) &&
           memcmp(&found->place, &place, sizeof place) != 0) {
    }
    if (!found) GTREE_TRY(add_slot(self, place, &found));
    found->at = at;
    found->references++;
    found->page->orphans &= ~found->bit;
    *acquired = found;
    return GTREE_OK;
}

void slot_release(slot *released) {
    if (released && !--released->references) released->page->orphans |= released->bit;
}

gtree_status slots_sweep(gtree_stream *stream, slots *self, slot_mask *freed) {
    for (size_t i = self->pages.count; i-- > 0;) {
        slot_page *page = self->pages.items[i];
        const uint64_t dead = page->orphans & ~page->live;
        if (!dead) continue;
        GTREE_TRY(ARRAY_RESERVE(*freed, i + 1)); /* Only the first can fail, before anything has changed. */
        freed->count = MAX(freed->count, i + 1);
        freed->items[i] = dead;
        page->orphans &= ~dead;
        page->in_use &= ~dead;
        for (uint64_t bits = dead; bits; bits &= bits - 1) {
            slot *gone = &page->slots[__builtin_ctzll(bits)];
            slot_recycle_handle(stream, gone);
            table_remove(&self->by_place, place_hash(gone->place), gone);
        }
    }
    return GTREE_OK;
}

void slots_close(gtree_stream *stream, slots *self) {
    for (size_t i = 0; i < self->pages.count; i++) {
        slot_page *page = self->pages.items[i];
        for (uint64_t dead = page->in_use & ~atomic_fetch_or(&page->live, POOL_CLOSED); dead;
             dead &= dead - 1)
            slot_recycle_handle(stream, &page->slots[__builtin_ctzll(dead)]);
    }
}

void slots_free(slots *self) {
    for (size_t i = 0; i < self->pages.count; i++) host_free(self->pages.items[i]);
    ARRAY_FREE(self->pages);
    ARRAY_FREE(self->active);
    table_free(&self->by_place);
}

slot *slots_next_live(const slots *self, live_cursor *cursor) {
    while (!cursor->bits) {
        if (cursor->next_page == self->active.count) return NULL;
        cursor->bits = self->active.items[cursor->next_page++]->live & ~POOL_CLOSED;
    }
    slot *found = &self->active.items[cursor->next_page - 1]->slots[__builtin_ctzll(cursor->bits)];
    cursor->bits &= cursor->bits - 1;
    return found;
}

gtree_status slots_list_live(const slots *self, ranges *live) {
    live_cursor cursor = {0};
    for (const slot *each; (each = slots_next_live(self, &cursor));)
        GTREE_TRY(ARRAY_PUSH(*live, each->place));
    return GTREE_OK;
}
