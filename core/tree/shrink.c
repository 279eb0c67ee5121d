#include "tree/shrink.h"

#include "tensor/release.h"
#include "tree/members.h"
#include "tree/move.h"

static gtree_status append_all(ranges *to, const ranges *from) {
    for (size_t i = 0; i < from->count; i++) GTREE_TRY(ARRAY_PUSH(*to, from->items[i]));
    return GTREE_OK;
}

static gtree_status list_needed(const tree *self, kept_nodes kept, ranges *needed) {
    GTREE_TRY(append_all(needed, &self->store->live.offsets));
    FOR_EACH(&self->members.nodes, node, history.in_tree, each)
    if (self->is_frozen || kept == KEEP_ALL || each == self->busy_node ||
        (kept == KEEP_PREPARED && each->history.is_prepared))
        GTREE_TRY(append_all(needed, &each->plan.written));
    ranges_coalesce(needed);
    return GTREE_OK;
}

gtree_status tree_needed_bytes(const tree *self, kept_nodes kept, uint64_t *bytes) {
    ranges needed = {0};
    const gtree_status status = list_needed(self, kept, &needed);
    *bytes = 0;
    for (size_t i = 0; i < self->pool.chunks.count; i++) {
        const chunk *each = &self->pool.chunks.items[i];
        if (each->is_backed && ranges_meet(&needed, each->place))
            *bytes += each->place.end - each->place.start;
    }
    ARRAY_FREE(needed);
    return status;
}

static bool loses_memory(const pool *memory, const node *each, const ranges *needed) {
    for (size_t i = 0; i < memory->chunks.count; i++)
        if (ranges_meet(&each->plan.written, memory->chunks.items[i].place) &&
            !ranges_meet(needed, memory->chunks.items[i].place))
            return true;
    return false;
}

gtree_status tree_shrink_pool(tree *self, kept_nodes kept) {
    ranges needed = {0};
    /* The list is made first, so that any work on what has died by now is queued before the wait. */
    gtree_status status = list_needed(self, kept, &needed);
    if (status == GTREE_OK && self->store->queue.is_open) status = queue_synchronize(&self->store->queue);
    if (status == GTREE_OK) {
        list *nodes = &self->members.nodes;
        for (list *link = nodes->previous; link != nodes;) {
            node *each = LIST_ITEM(link, node, history.in_tree);
            link = link->previous;
            if (loses_memory(&self->pool, each, &needed)) tree_evict_node(self, each);
        }
        pool_release(&self->pool, &needed);
    }
    ARRAY_FREE(needed);
    return status;
}

bool tree_give_back_memory(tree *self) {
    const uint64_t before = self->pool.bytes;
    const saved_error saved = error_save();
    store_collect(self->store);
    tree_shrink_pool(self, KEEP_NO_OTHERS);
    if (self->pool.bytes == before) {
        tree_empty_sparse_chunks(self, 0);
        tree_shrink_pool(self, KEEP_NO_OTHERS);
    }
    error_restore(&saved);
    return self->pool.bytes < before;
}
