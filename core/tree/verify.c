/* GRAPHTREE_VERIFY's checks of the tree itself. They work from the ranges, and trust no mask. */
#include "tree/match.h"

/* Read as a float of any width it is NaN. */
enum { POISON = 0xff };

static gtree_status broken(const char *invariant) {
    return FAIL(GTREE_MISMATCH, "the tree is broken: %s; please report this", invariant);
}

static gtree_status check_invariants(const gtree_stream *stream, const node *next, ranges *live) {
    const tree *self = stream->tree;
    live_cursor cursor = {0};
    for (const slot *each; (each = slots_next_live(&self->slots, &cursor));) {
        const storage *tenant = each->tenant;
        if (tenant->place != PLACE_POOL || tenant->pool.slot != each ||
            tenant->at.address != pool_locate(&self->pool, each->place.start).address)
            return broken("a live slot's tenant is elsewhere");
        if (node_is_blocked_by(next, each)) return broken("a recording is about to overwrite a live result");
        GTREE_TRY(ARRAY_PUSH(*live, each->place));
    }
    const uint64_t bytes = ranges_bytes(live);
    ranges_coalesce(live);
    if (ranges_bytes(live) != bytes) return broken("two live results overlap");
    for (size_t i = 0; i < self->nodes.count; i++) {
        const node *each = self->nodes.items[i];
        if (each->parent && each->parent->id >= each->id) return broken("a node is older than its parent");
    }
    for (size_t i = 0; i < self->pool.chunks.count; i++) {
        const chunk *each = &self->pool.chunks.items[i];
        if (!each->is_backed && (ranges_meet(&next->written, each->place) || ranges_meet(live, each->place)))
            return broken("memory in use has been given back");
    }
    return GTREE_OK;
}

static gtree_status poison_dead_ranges(gtree_stream *stream, const ranges *live) {
    const pool *memory = &stream->tree->pool;
    size_t passed = 0;
    for (size_t i = 0; i < memory->chunks.count; i++) {
        const chunk *each = &memory->chunks.items[i];
        for (uint64_t at = each->place.start; each->is_backed && at < each->place.end;) {
            while (passed < live->count && live->items[passed].end <= at) passed++;
            const range next = passed < live->count ? live->items[passed] : (range){UINT64_MAX, UINT64_MAX};
            if (at < next.start)
                GTREE_TRY(device_fill(stream, pool_locate(memory, at), MIN(next.start, each->place.end) - at,
                                      POISON));
            at = next.end;
        }
    }
    return GTREE_OK;
}

gtree_status tree_verify(gtree_stream *stream, const node *next) {
    ranges live = {0};
    gtree_status status = check_invariants(stream, next, &live);
    if (status == GTREE_OK) status = poison_dead_ranges(stream, &live);
    ARRAY_FREE(live);
    return status;
}
