/* The hot path: whether a recording may run, and what a call leaves behind. */
#ifndef GTREE_TREE_MATCH_H
#define GTREE_TREE_MATCH_H

#include "tensor/handles.h"
#include "tree/tree.h"

#define HOT static inline __attribute__((always_inline))

/* All of the signature that does not depend on addresses. */
HOT bool variant_matches(const variant *self, const call *now) {
    const tape *traced = self->tape;
    if (self->identity != now->identity || self->key != now->key || traced->input_count != now->input_count)
        return false;
    for (uint32_t i = 0; i < now->input_count; i++)
        if (!layout_equal(&traced->inputs[i].layout, &now->inputs[i]->layout)) return false;
    return !now->extra ||
           (self->extra_size == now->extra_size && memcmp(self->extra, now->extra, now->extra_size) == 0);
}

static inline uint64_t signature_hash_start(const void *identity, uint64_t key) {
    return hash_word((uintptr_t)identity, key);
}

uint64_t call_hash(const call *self);

/* Whether the call's reference is the only way to an input's memory, and the call may reuse it. */
static inline bool call_owns(const gtree_stream *stream, const call *now, uint32_t index) {
    const gtree_tensor *input = now->inputs[index];
    storage *given = input->storage;
    return (call_input_flags(now, index) & GTREE_INPUT_DONATED) && given->base.home == stream &&
           input->references == 1 && given->base.references == 1 && !given->special;
}

static inline bool call_may_consume(const gtree_stream *stream, const call *now, uint32_t index) {
    return call_owns(stream, now, index) && now->inputs[index]->storage->place == PLACE_POOL;
}

/* The first input that is not where the node needs it, or not the node's to copy or to consume; or NONE. */
uint32_t node_uncopyable_input(const node *self, const call *now);
uint32_t node_misplaced_input(const node *self, const call *now);
uint32_t node_unconsumable_input(const gtree_stream *stream, const node *self, const call *now);

HOT bool node_inputs_fit(const gtree_stream *stream, const node *self, call *now) {
    bool moved = false;
    for (uint32_t i = 0; i < now->input_count; i++) {
        if (LIKELY(tensor_address(now->inputs[i]) == self->addresses[i])) continue;
        if (self->bindings[i] == BIND_FIXED) return false;
        moved = true;
    }
    now->inputs_moved = moved;
    if (self->has_copies && node_uncopyable_input(self, now) != NONE) return false;
    /* Where no address has changed, neither has any alignment or overlap. */
    if (moved && !tape_placement_matches(self->variant->tape, now->inputs)) return false;
    return !self->consumed.count || node_unconsumable_input(stream, self, now) == NONE;
}

bool node_is_blocked_by(const node *self, const slot *live);

/* Looks at live slots that the node's mask does not know, and adds them to it if none is in the way. */
bool node_learn(node *self, const slot_page *page, uint64_t unknown);

/* Whether nothing live lies in a range that the node writes. */
HOT bool node_is_clear(slots *all, node *self) {
    for (size_t i = all->active.count; i-- > 0;) {
        slot_page *page = all->active.items[i];
        uint64_t unknown = atomic_load_explicit(&page->live, memory_order_acquire);
        if (!unknown) {
            if (i == 0) break; /* Not worth unlisting: the next result would list it again. */
            page->is_active = false;
            ARRAY_REMOVE(all->active, i);
            continue;
        }
        if (page->index < self->safe.capacity) unknown &= ~self->safe.items[page->index];
        if (UNLIKELY(unknown) && !node_learn(self, page, unknown)) return false;
    }
    return true;
}

HOT bool node_fits(gtree_stream *stream, node *self, call *now) {
    return node_inputs_fit(stream, self, now) && node_is_clear(&stream->tree->slots, self);
}

/* The node that followed the cursor last time, if it may run now. */
HOT node *tree_predict(gtree_stream *stream, call *now) {
    node *next = stream->tree->cursor->next;
    return next && variant_matches(next->variant, now) && node_fits(stream, next, now) ? next : NULL;
}

node *variant_find_node(gtree_stream *stream, const variant *self, call *now);

/* The variant with the call's signature, or NULL; and a node of it that may run, or NULL. */
variant *tree_find(gtree_stream *stream, call *now, node **fitting);

void node_consume(const node *self, const call *now);

HOT void slot_note_maker(slot *home, const node *maker, const result *row) {
    home->housed_by = maker->id;
    home->producer = maker->variant->routine;
    home->output = row->output;
}

/* Moves a result into its slot. */
HOT void node_house(gtree_stream *stream, const node *self, size_t index, storage *made) {
    slot *home = self->slots[index];
    if (UNLIKELY(!home)) {
        if (!made->size) storage_ready(made, PLACE_NONE); /* Any other has its block already. */
        return;
    }
    slot_recycle_handle(stream, home);
    home->tenant = made;
    slot_note_maker(home, self, &self->variant->tape->results.items[index]);
    made->at = home->at;
    made->pool.live = &home->page->live;
    made->pool.bit = home->bit;
    made->pool.slot = home;
    made->pool.step = stream->step;
    storage_ready(made, PLACE_POOL);
    slot_occupy(&stream->tree->slots, home);
}

HOT void tree_advance(tree *whole, node *to) {
    whole->cursor->next = to;
    whole->cursor = to;
    to->used = to->variant->used = ++whole->clock;
}

HOT void node_complete(gtree_stream *stream, node *self, const call *now) {
    if (self->consumed.count) node_consume(self, now);
    for (size_t i = 0; i < self->variant->tape->results.count; i++)
        node_house(stream, self, i, now->results[i]);
    tree_advance(stream->tree, self);
}

HOT void node_count_replay(tree *whole, node *self) {
    self->replays++;
    self->variant->was_replayed = true;
    self->variant->routine->counts.replays++;
    whole->replayed_since_restore = true;
}

/* The node has a sole graph, and the device is not lost. */
HOT gtree_status node_launch(gtree_stream *stream, node *self) {
    gtree_device *device = stream->device;
    const gtree_status status =
        device->backend.launch_graph(device->handle, stream->queue.handle, self->sole_graph);
    if (UNLIKELY(status != GTREE_OK)) {
        error_context(device_failed(device, status), "%s", self->variant->routine->name);
        return status;
    }
    node_count_replay(stream->tree, self);
    return GTREE_OK;
}

/* Runs a call on a node that fits. When it has settled, that is one graph launch. */
HOT gtree_status node_run(gtree_stream *stream, node *self, call *now) {
    if (UNLIKELY(!self->sole_graph || now->inputs_moved || stream->device->lost))
        return tree_run(stream, self->variant, self, now);
    now->started = true;
    GTREE_TRY(node_launch(stream, self));
    node_complete(stream, self, now);
    return GTREE_OK;
}

#endif
