/* Keeps the tree within its budgets, and gives memory back. */
#include "tensor/handles.h"
#include "tree/statistics.h"

static void destroy_graph(gtree_stream *stream, void *graph) {
    stream->device->backend.destroy_graph(stream->device->handle, graph);
}

void node_drop_graphs(gtree_stream *stream, node *self) {
    for (size_t i = 0; i < self->pieces.count; i++) {
        if (self->pieces.items[i].graph) stream_retire(stream, destroy_graph, self->pieces.items[i].graph);
        self->pieces.items[i].graph = NULL;
    }
    self->sole_graph = NULL;
    self->is_simple = false;
    self->state = NODE_WARM;
}

void node_free(gtree_stream *stream, node *self) {
    node_drop_graphs(stream, self);
    for (size_t i = 0; i < self->variant->tape->results.count; i++) slot_release(self->slots[i]);
    for (size_t i = 0; i < self->consumed.count; i++) slot_release(self->consumed.items[i].slot);
    ARRAY_FREE(self->safe);
    ARRAY_FREE(self->consumed);
    ARRAY_FREE(self->written);
    ARRAY_FREE(self->movers);
    ARRAY_FREE(self->pieces);
    host_free(self->command_room);
    host_free(self->reason);
    host_free(self);
}

/* Its children pass to its parent. */
static void remove_node(gtree_stream *stream, node *victim) {
    tree *self = stream->tree;
    variant *owner = victim->variant;
    size_t kept = 0;
    for (size_t i = 0; i < self->nodes.count; i++) {
        node *each = self->nodes.items[i];
        if (each->parent == victim) each->parent = victim->parent;
        if (each->next == victim) each->next = NULL;
        if (each != victim) self->nodes.items[kept++] = each;
    }
    self->nodes.count = kept;
    if (self->root.next == victim) self->root.next = NULL;
    if (self->cursor == victim) self->cursor = &self->root;
    for (size_t i = owner->nodes.count; i-- > 0;)
        if (owner->nodes.items[i] == victim) ARRAY_REMOVE(owner->nodes, i);
    owner->routine->counts.nodes--;
    node_free(stream, victim);
}

void tree_evict_node(gtree_stream *stream, node *victim) {
    victim->variant->routine->counts.evictions++;
    remove_node(stream, victim);
}

static void remove_variant(gtree_stream *stream, variant *victim) {
    while (victim->nodes.count) remove_node(stream, victim->nodes.items[0]);
    table_remove(&stream->tree->variants, victim->hash, victim);
    if (victim->routine->latest == victim) victim->routine->latest = NULL;
    victim->routine->counts.tapes--;
    stream_retire(stream, tape_free, victim->tape);
    ARRAY_FREE(victim->nodes);
    host_free(victim->failure);
    host_free(victim);
}

/* Lower goes first: what was never replayed, then the least recently used. But whatever has long been idle
 * ranks with the former, or a full tree of old favourites would evict each newcomer before its second run. */
static uint64_t worth(const tree *self, uint64_t used, bool was_replayed, uint64_t budget) {
    const bool is_idle = self->clock - used > MAX(8 * budget, 256);
    return (uint64_t)(was_replayed && !is_idle) << 63 | used;
}

static void evict_least(gtree_stream *stream, node *const *nodes, size_t count) {
    node *victim = NULL;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const uint64_t value =
            worth(stream->tree, nodes[i]->used, nodes[i]->replays, stream->settings.max_recordings);
        if (value >= least) continue;
        least = value;
        victim = nodes[i];
    }
    if (victim) tree_evict_node(stream, victim);
}

void tree_make_room_for_node(gtree_stream *stream, variant *owner) {
    const tree *self = stream->tree;
    if (owner->nodes.count >= owner->routine->max_recordings)
        evict_least(stream, owner->nodes.items, owner->nodes.count);
    if (self->nodes.count >= stream->settings.max_recordings)
        evict_least(stream, self->nodes.items, self->nodes.count);
}

/* A frozen stream keeps every tape that has a recording. */
void tree_make_room_for_variant(gtree_stream *stream) {
    const tree *self = stream->tree;
    while (self->variants.count >= stream->settings.max_tapes) {
        variant *victim = NULL;
        uint64_t least = UINT64_MAX;
        for (size_t i = 0; i < self->variants.capacity; i++) {
            variant *each = self->variants.entries[i].value;
            if (!each || (self->is_frozen && each->nodes.count)) continue;
            const uint64_t value = worth(self, each->used, each->was_replayed, stream->settings.max_tapes);
            if (value >= least) continue;
            least = value;
            victim = each;
        }
        if (!victim) return;
        if (!self->is_frozen) victim->routine->counts.evictions += MAX(victim->nodes.count, 1);
        remove_variant(stream, victim);
    }
}

/* Another thread may release a function at any moment, so each routine's fate is read once. */
static void mark_leavers(tree *self, bool everything) {
    self->lazy.is_leaving = everything;
    for (size_t i = 0; i < self->routines.capacity; i++) {
        routine *each = self->routines.entries[i].value;
        if (each) each->is_leaving = everything || each->function->is_released;
    }
}

/* Removing an entry may pull a later one into its place, so each loop looks at that place again. */
void tree_purge(gtree_stream *stream, bool everything) {
    tree *self = stream->tree;
    const uint64_t releases = stream->device->runtime->released_functions;
    if (!everything && (releases == self->releases_seen || stream->frame)) return;
    self->releases_seen = releases;
    mark_leavers(self, everything);
    for (size_t i = 0; i < self->variants.capacity; i++)
        for (variant *each; (each = self->variants.entries[i].value) && each->routine->is_leaving;)
            remove_variant(stream, each);
    live_cursor cursor = {0};
    for (slot *live; (live = slots_next_live(&self->slots, &cursor));)
        if (live->producer && live->producer->is_leaving) live->producer = NULL;
    for (size_t i = 0; i < self->routines.capacity; i++) {
        for (routine *each; (each = self->routines.entries[i].value) && each->is_leaving;) {
            table_remove(&self->routines, (uintptr_t)each->function, each);
            statistics_add(&self->departed, &each->counts);
            function_drop(each->function);
            host_free(each);
        }
    }
}

static gtree_status list_needed(const tree *self, ranges *needed) {
    GTREE_TRY(slots_list_live(&self->slots, needed));
    for (size_t i = 0; i < self->nodes.count; i++) {
        const node *each = self->nodes.items[i];
        for (size_t k = 0; (self->is_frozen || each == self->busy_node) && k < each->written.count; k++)
            GTREE_TRY(ARRAY_PUSH(*needed, each->written.items[k]));
    }
    ranges_coalesce(needed);
    return GTREE_OK;
}

gtree_status tree_needed_bytes(const tree *self, uint64_t *bytes) {
    ranges needed = {0};
    const gtree_status status = list_needed(self, &needed);
    *bytes = 0;
    for (size_t i = 0; i < self->pool.chunks.count; i++) {
        const chunk *each = &self->pool.chunks.items[i];
        if (each->is_backed && ranges_meet(&needed, each->place))
            *bytes += each->place.end - each->place.start;
    }
    ARRAY_FREE(needed);
    return status;
}

static bool writes_outside(const pool *memory, const node *each, const ranges *needed) {
    for (size_t i = 0; i < memory->chunks.count; i++)
        if (ranges_meet(&each->written, memory->chunks.items[i].place) &&
            !ranges_meet(needed, memory->chunks.items[i].place))
            return true;
    return false;
}

gtree_status tree_shrink_pool(gtree_stream *stream) {
    tree *self = stream->tree;
    ranges needed = {0};
    /* Listed first, so that any work on what has died by now is queued before the wait. */
    gtree_status status = list_needed(self, &needed);
    if (status == GTREE_OK && stream->queue.is_open) status = queue_synchronize(&stream->queue);
    if (status == GTREE_OK) {
        for (size_t i = self->nodes.count; i-- > 0;)
            if (writes_outside(&self->pool, self->nodes.items[i], &needed))
                tree_evict_node(stream, self->nodes.items[i]);
        pool_release(stream, &self->pool, &needed);
    }
    ARRAY_FREE(needed);
    return status;
}

bool tree_relieve(gtree_stream *stream) {
    const uint64_t before = stream->tree->pool.bytes;
    const saved_error saved = error_save();
    tree_shrink_pool(stream);
    if (stream->tree->pool.bytes == before) {
        tree_move_stragglers(stream, 0);
        tree_shrink_pool(stream);
    }
    error_restore(&saved);
    return stream->tree->pool.bytes < before;
}
