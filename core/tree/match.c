#include "tree/match.h"

uint64_t call_hash(const call *self) {
    uint64_t hash = signature_hash_start(self->identity, self->key);
    for (uint32_t i = 0; i < self->input_count; i++) hash = layout_hash(hash, &self->inputs[i]->layout);
    return self->extra ? hash_bytes(hash, self->extra, self->extra_size) : hash;
}

uint32_t node_misplaced_input(const node *self, const call *now) {
    for (uint32_t i = 0; i < now->input_count; i++)
        if (self->bindings[i] == BIND_FIXED && tensor_address(now->inputs[i]) != self->addresses[i]) return i;
    return NONE;
}

uint32_t node_uncopyable_input(const node *self, const call *now) {
    for (uint32_t i = 0; i < now->input_count; i++)
        if (self->bindings[i] == BIND_COPIED && now->inputs[i]->storage->exposed) return i;
    return NONE;
}

uint32_t node_unconsumable_input(const gtree_stream *stream, const node *self, const call *now) {
    for (size_t i = 0; i < self->consumed.count; i++) {
        const consumption *each = &self->consumed.items[i];
        if (!call_may_consume(stream, now, each->input) ||
            now->inputs[each->input]->storage->pool.slot != each->slot)
            return each->input;
    }
    return NONE;
}

/* A consumed slot is safe, because node_inputs_fit has checked that its tenant is the donated input. */
bool node_is_blocked_by(const node *self, const slot *live) {
    if (!ranges_meet(&self->written, live->place)) return false;
    for (size_t i = 0; i < self->consumed.count; i++)
        if (self->consumed.items[i].slot == live) return false;
    return true;
}

bool node_learn(node *self, const slot_page *page, uint64_t unknown) {
    for (uint64_t bits = unknown; bits; bits &= bits - 1)
        if (node_is_blocked_by(self, &page->slots[__builtin_ctzll(bits)])) return false;
    /* Without the memory to remember it, the answer is only found again. */
    if (ARRAY_RESERVE(self->safe, page->index + 1) == GTREE_OK) self->safe.items[page->index] |= unknown;
    return true;
}

void node_consume(const node *self, const call *now) {
    for (size_t i = 0; i < self->consumed.count; i++) {
        now->inputs[self->consumed.items[i].input]->storage->place = PLACE_NONE;
        slot_vacate(self->consumed.items[i].slot);
    }
}

/* Prefers a node that needs no rebinding, and takes a general one last. */
node *variant_find_node(gtree_stream *stream, const variant *self, call *now) {
    node *best = NULL;
    bool best_moved = false;
    for (size_t i = self->nodes.count; i-- > 0;) {
        node *each = self->nodes.items[i];
        if ((best && each->is_general) || !node_fits(stream, each, now)) continue;
        if (!each->is_general && !now->inputs_moved) return each;
        if (best && !best->is_general) continue;
        best = each;
        best_moved = now->inputs_moved;
    }
    now->inputs_moved = best_moved;
    return best;
}

__attribute__((flatten)) variant *tree_find(gtree_stream *stream, call *now, node **fitting) {
    const uint64_t hash = call_hash(now);
    variant *each;
    for (size_t cursor = 0; (each = table_next(&stream->tree->variants, hash, &cursor));) {
        if (!variant_matches(each, now)) continue;
        if ((*fitting = variant_find_node(stream, each, now)) || each->reads_values ||
            tape_placement_matches(each->tape, now->inputs))
            return each;
    }
    *fitting = NULL;
    return NULL;
}
