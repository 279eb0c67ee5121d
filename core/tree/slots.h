/* What is live in the pool, as one bit for each range in which some recording leaves a result.
 *
 * A replay sets its results' bits, and a dying storage clears its own from any thread; neither touches an
 * allocator. The bits are thus a checkpoint of the pool that is always current, and a new recording restores
 * the list of taken ranges from them. */
#ifndef GTREE_TREE_SLOTS_H
#define GTREE_TREE_SLOTS_H

#include "plan/place.h"
#include "tensor/handles.h"

enum { PAGE_SLOTS = 63 }; /* The last bit of a word is POOL_CLOSED. */

typedef struct slot {
    struct slot_page *page;
    uint64_t bit;
    location at;
    storage *tenant;    /* Who is there; or while it is dead, the last one's handle for reuse, or NULL. */
    uint64_t housed_by; /* The id of the node that made the tenant. */
    /* While it is live: which output of which function that was. */
    const struct routine *producer;
    uint32_t output;
    uint32_t references; /* From nodes. */
    range place;
    bool is_offered; /* Only while a recording is planned: its tenant is donated. */
} slot;

typedef struct slot_page {
    _Atomic uint64_t live;
    uint32_t index;
    bool is_active;
    uint64_t in_use;
    uint64_t orphans; /* In use, but by no node: to be swept once dead. */
    slot slots[PAGE_SLOTS];
} slot_page;

typedef struct slots {
    ARRAY(slot_page *) pages;
    ARRAY(slot_page *) active; /* Includes each page with a live bit, and has room for all. */
    table by_place;
} slots;

/* A word for each page. */
typedef ARRAY(uint64_t) slot_mask;

gtree_status slots_acquire(slots *self, range place, location at, slot **acquired);
void slot_release(slot *released);

/* Frees the slots that are dead and that no node uses. `freed` gets their bits, which must leave every node's
 * mask. */
gtree_status slots_sweep(gtree_stream *stream, slots *self, slot_mask *freed);

/* Takes back the dead slots' handles. From now on a tenant that dies frees its own. */
void slots_close(gtree_stream *stream, slots *self);

void slots_free(slots *self);

/* The slot is dead. */
static inline void slot_recycle_handle(gtree_stream *stream, slot *home) {
    if (home->tenant) spares_push(&stream->spare_storages, &home->tenant->base);
    home->tenant = NULL;
}

static inline void slot_occupy(slots *self, slot *home) {
    slot_page *page = home->page;
    atomic_fetch_or_explicit(&page->live, home->bit, memory_order_relaxed);
    if (LIKELY(page->is_active)) return;
    page->is_active = true;
    self->active.items[self->active.count++] = page;
}

/* Frees the range under a storage that lives on elsewhere, or is about to die. */
static inline void slot_vacate(slot *home) {
    atomic_fetch_and_explicit(&home->page->live, ~home->bit, memory_order_relaxed);
    home->tenant = NULL;
    home->housed_by = 0;
}

/* Steps through the live slots, and then gives NULL. A cursor starts zeroed. */
typedef struct live_cursor {
    size_t next_page;
    uint64_t bits;
} live_cursor;

slot *slots_next_live(const slots *self, live_cursor *cursor);

/* Appends the live ranges. */
gtree_status slots_list_live(const slots *self, ranges *live);

#endif
