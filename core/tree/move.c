/* Moves live results out of the pool. */
#include "tensor/cache.h"
#include "tree/tree.h"

/* Its handles stay valid, since they all reach their memory through the storage. */
gtree_status tree_move_out(gtree_stream *stream, slot *home, gtree_statistics *payer) {
    storage *held = home->tenant;
    if (!storage_try_hold(held)) return GTREE_OK; /* It has just died. */
    gtree_tensor *spare = NULL;
    stream->tree->is_moving = true;
    gtree_status status = cache_create(stream, &(gtree_layout){.bytes = held->size}, &spare);
    stream->tree->is_moving = false;
    pthread_mutex_lock(&stream->device->lock);
    if (status == GTREE_OK && !storage_is_pinned(held) &&
        (status = device_copy(stream, spare->storage->at, held->at, held->size)) == GTREE_OK) {
        cache_hand_over(held, spare->storage);
        slot_vacate(home);
        payer->moved_out++;
        payer->bytes_copied += held->size;
    }
    pthread_mutex_unlock(&stream->device->lock);
    if (spare) tensor_drop(spare);
    tensor_drop(&held->base);
    return status;
}

static slot *next_tenant(const tree *self, range place, live_cursor *cursor) {
    slot *live;
    while ((live = slots_next_live(&self->slots, cursor)) &&
           (live->place.end <= place.start || live->place.start >= place.end)) {
    }
    return live;
}

/* Whether all that lives there may move, and takes up little of it. */
static bool is_worth_emptying(const tree *self, range place, uint64_t least_gain) {
    uint64_t bytes = 0;
    live_cursor cursor = {0};
    for (const slot *live; (live = next_tenant(self, place, &cursor));) {
        if (storage_is_pinned(live->tenant)) return false;
        bytes += live->place.end - live->place.start;
    }
    return bytes && bytes + MAX(bytes, least_gain) <= place.end - place.start;
}

void tree_move_stragglers(gtree_stream *stream, uint64_t least_gain) {
    tree *self = stream->tree;
    if (self->is_frozen || self->busy_node || self->is_moving) return;
    const saved_error saved = error_save();
    for (size_t i = 0; i < self->pool.chunks.count; i++) {
        const range place =
            self->pool.chunks.items[i].place; /* A copy, since a move may free other chunks. */
        if (!is_worth_emptying(self, place, least_gain)) continue;
        live_cursor cursor = {0};
        for (slot *live; (live = next_tenant(self, place, &cursor));)
            if (tree_move_out(stream, live, &self->departed) != GTREE_OK) break;
    }
    error_restore(&saved);
}
