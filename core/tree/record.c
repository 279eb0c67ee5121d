/* Makes a node: binds a tape to its inputs and to free ranges of the pool. If that fails, the tree is as it
 * was. */
#include "tree/match.h"

enum {
    /* An input in the pool, or one that can be neither copied nor cheaply patched, is bound by address this
       many times. */
    PATIENT_MOVES = 4,
    /* What a copy costs before its first byte, and what capturing again costs before its first command, in
       patches. */
    COPY_COST = 3,
    RECAPTURE_COST = 16,
};
#define LARGEST_COPY (UINT64_C(16) << 20)

typedef struct draft {
    gtree_stream *stream;
    const call *now;
    const tape *tape;
    node *node;
    uint8_t *roles;
    uint64_t *offsets;
    obstacles around;
} draft;

static bool is_copyable(const draft *self, uint32_t index) {
    const buffer *each = &self->tape->buffers.items[index];
    if (each->size > LARGEST_COPY) return false;
    if (each->kind != BUFFER_INPUT) return true;
    /* Commands could reach it by the address that the host has, keep that address, or rely on where it lies.
     */
    if (self->now->inputs[index]->storage->exposed) return false;
    /* Copying a gapped input back would write bytes that are not its own. */
    return !(call_input_flags(self->now, index) & GTREE_INPUT_STATIC) && !each->overlaps &&
           (!each->writes || layout_is_gapless(&self->tape->inputs[index].layout));
}

static bool patching_recaptures(const draft *self, uint32_t index) {
    return self->tape->buffers.items[index].used_by_native && !device_is_synchronous(self->stream->device);
}

/* The cheaper way to follow a buffer that moves. */
static binding follow(const draft *self, uint32_t index) {
    const gtree_backend *backend = &self->stream->device->backend;
    const buffer *each = &self->tape->buffers.items[index];
    if (!backend->build_graph || !each->size || each->first == NONE || !is_copyable(self, index))
        return BIND_PATCHED;
    if (!backend->patch_graph) return BIND_COPIED;
    const uint64_t patching =
        patching_recaptures(self, index) ? RECAPTURE_COST + self->tape->commands.count : each->users.count;
    const uint64_t copying = (COPY_COST + each->size / backend->bytes_per_patch) *
                             (each->kind == BUFFER_INPUT && each->writes ? 2 : 1);
    return copying < patching ? BIND_COPIED : BIND_PATCHED;
}

static binding bind_input(const draft *self, uint32_t index) {
    const gtree_backend *backend = &self->stream->device->backend;
    const buffer *each = &self->tape->buffers.items[index];
    const binding moving = follow(self, index);
    if (self->node->is_general || !each->size || each->first == NONE) return moving;
    if (call_input_flags(self->now, index) & GTREE_INPUT_STATIC) return BIND_FIXED;
    const bool in_pool = self->now->inputs[index]->storage->place == PLACE_POOL;
    const bool splits_the_graph = moving == BIND_PATCHED && backend->build_graph && !backend->patch_graph;
    /* A host's allocator tends to go round a few addresses. */
    const bool is_costly =
        splits_the_graph || (self->now->inputs[index]->storage->exposed && patching_recaptures(self, index));
    if (self->now->prepare_only && !in_pool) return moving;
    return self->node->variant->moves[index] >= (in_pool || is_costly ? PATIENT_MOVES : 1) ? moving
                                                                                           : BIND_FIXED;
}

static gtree_status choose_bindings(draft *self) {
    node *made = self->node;
    for (uint32_t i = 0; i < self->tape->buffers.count; i++) {
        const buffer *each = &self->tape->buffers.items[i];
        binding chosen = BIND_FIXED;
        if (each->kind == BUFFER_INPUT) chosen = bind_input(self, i);
        if (each->result != NONE && each->size && made->is_general) chosen = follow(self, i);
        made->bindings[i] = (uint8_t)chosen;
        self->roles[i] = (uint8_t)(chosen == BIND_FIXED    ? place_usual_role(each)
                                   : chosen == BIND_COPIED ? ROLE_COPIED
                                                           : ROLE_ELSEWHERE);
        made->has_copies |= chosen == BIND_COPIED;
        if (chosen != BIND_FIXED) GTREE_TRY(ARRAY_PUSH(made->movers, i));
        if (each->kind == BUFFER_INPUT && chosen == BIND_FIXED && !each->returned && !each->overlaps &&
            call_may_consume(self->stream, self->now, i))
            GTREE_TRY(ARRAY_PUSH(self->around.donations,
                                 (donation){i, self->now->inputs[i]->storage->pool.slot->place}));
    }
    return GTREE_OK;
}

/* A swept slot's bit will stand for another range, so no mask may still call it safe. */
static gtree_status sweep(gtree_stream *stream) {
    tree *whole = stream->tree;
    slot_mask freed = {0};
    const gtree_status status = slots_sweep(stream, &whole->slots, &freed);
    for (size_t i = 0; freed.count && i < whole->nodes.count; i++) {
        slot_mask *safe = &whole->nodes.items[i]->safe;
        for (size_t word = 0; word < MIN(freed.count, safe->capacity); word++)
            safe->items[word] &= ~freed.items[word];
    }
    ARRAY_FREE(freed);
    return status;
}

/* Restores the checkpoint: rebuilds the taken ranges, which replays do not keep up, from the live bits. */
static gtree_status restore_taken_ranges(draft *self) {
    tree *whole = self->stream->tree;
    ranges *taken = &self->around.taken;
    taken->count = 0;
    GTREE_TRY(sweep(self->stream));
    for (size_t i = 0; i < self->around.donations.count; i++)
        self->now->inputs[self->around.donations.items[i].input]->storage->pool.slot->is_offered = true;
    gtree_status status = GTREE_OK;
    live_cursor cursor = {0};
    for (slot *live; (live = slots_next_live(&whole->slots, &cursor)); live->is_offered = false)
        if (status == GTREE_OK && !live->is_offered) status = ARRAY_PUSH(*taken, live->place);
    GTREE_TRY(status);
    GTREE_TRY(pool_add_barriers(&whole->pool, taken));
    ranges_coalesce(taken);
    return GTREE_OK;
}

static gtree_status plan(draft *self) {
    GTREE_TRY(restore_taken_ranges(self));
    return place_tape(self->tape, self->roles, &self->around, self->offsets, &self->node->written);
}

static gtree_status find_memory(draft *self) {
    gtree_stream *stream = self->stream;
    pool *memory = &stream->tree->pool;
    pool_start(stream, memory);
    GTREE_TRY(plan(self));
    /* A pool of segments trades its idle ones for one that is larger than them all, so it too needs the
     * largest path and not the sum. */
    uint64_t needed = memory->bytes;
    if (pool_shortfall(memory, &self->node->written)) GTREE_TRY(tree_needed_bytes(stream->tree, &needed));
    const uint64_t idle = memory->bytes - needed;
    if (idle) {
        GTREE_TRY(pool_check_budget(stream, MAX(ranges_bytes(&self->node->written),
                                                needed + pool_shortfall(memory, &self->node->written))));
        GTREE_TRY(tree_shrink_pool(stream));
        GTREE_TRY(plan(self));
    }
    return pool_cover(stream, memory, &self->node->written, idle + idle / 8);
}

static gtree_status locate_buffers(draft *self) {
    tree *whole = self->stream->tree;
    node *made = self->node;
    for (uint32_t i = 0; i < self->tape->buffers.count; i++) {
        const buffer *each = &self->tape->buffers.items[i];
        if (each->kind == BUFFER_INPUT)
            made->addresses[i] = (made->where[i] = tensor_location(self->now->inputs[i])).address;
        if (each->kind == BUFFER_OUTSIDE) made->where[i] = each->outside->at;
        if (self->roles[i] == ROLE_ELSEWHERE) continue;
        const uint64_t start = self->offsets[i];
        made->where[i] = location_plus(
            pool_locate(&whole->pool, start),
            each->kind == BUFFER_INPUT ? self->tape->inputs[i].alignment % SIGNATURE_ALIGNMENT : 0);
        if (self->roles[i] == ROLE_OUTPUT)
            GTREE_TRY(slots_acquire(&whole->slots,
                                    (range){start, start + round_up(each->size, BLOCK_ALIGNMENT)},
                                    made->where[i], &made->slots[each->result]));
    }
    /* A donation that the plan did not use binds no later call. */
    GTREE_TRY(ARRAY_RESERVE(made->consumed, self->around.donations.count));
    for (size_t i = 0; i < self->around.donations.count; i++) {
        const donation *given = &self->around.donations.items[i];
        if (!ranges_meet(&made->written, given->place)) continue;
        consumption *taken = &made->consumed.items[made->consumed.count];
        taken->input = given->input;
        GTREE_TRY(slots_acquire(&whole->slots, given->place, pool_locate(&whole->pool, given->place.start),
                                &taken->slot));
        made->consumed.count++;
    }
    return GTREE_OK;
}

static void *carve(char **room, size_t count, size_t item_size) {
    void *part = *room;
    *room += count * item_size;
    return part;
}

/* One allocation holds the node and its arrays of fixed length, widest items first. */
static node *allocate_node(variant *owner) {
    const tape *traced = owner->tape;
    const size_t buffers = traced->buffers.count, commands = traced->commands.count;
    char *room = host_allocate(
        1, sizeof(node) + traced->input_count * sizeof(uint64_t) + traced->results.count * sizeof(slot *) +
               traced->parameter_count * sizeof(gtree_scalar) + buffers * (sizeof(location) + 1) +
               commands * (sizeof(gtree_command *) + sizeof(uint32_t) + sizeof(bool)));
    if (!room) return NULL;
    node *made = carve(&room, 1, sizeof *made);
    made->variant = owner;
    made->addresses = carve(&room, traced->input_count, sizeof *made->addresses);
    made->slots = carve(&room, traced->results.count, sizeof *made->slots);
    made->parameters = carve(&room, traced->parameter_count, sizeof *made->parameters);
    made->where = carve(&room, buffers, sizeof *made->where);
    made->commands = carve(&room, commands, sizeof *made->commands);
    made->changed = carve(&room, commands, sizeof *made->changed);
    made->is_changed = carve(&room, commands, sizeof *made->is_changed);
    made->bindings = carve(&room, buffers, sizeof *made->bindings);
    return made;
}

static gtree_status fill_in(draft *self) {
    tree *whole = self->stream->tree;
    variant *owner = self->node->variant;
    TRY_ALLOCATE(self->roles, self->tape->buffers.count);
    TRY_ALLOCATE(self->offsets, self->tape->buffers.count);
    GTREE_TRY(ARRAY_RESERVE(whole->nodes, whole->nodes.count + 1));
    GTREE_TRY(ARRAY_RESERVE(owner->nodes, owner->nodes.count + 1));
    if (!(self->node->reason = host_duplicate_text(whole->reason))) return GTREE_OUT_OF_MEMORY;
    GTREE_TRY(choose_bindings(self));
    GTREE_TRY(find_memory(self));
    GTREE_TRY(locate_buffers(self));
    return node_bind_commands(self->stream, self->node, self->now->parameters);
}

static void attach(gtree_stream *stream, node *made) {
    tree *whole = stream->tree;
    variant *owner = made->variant;
    tree_make_room_for_node(stream, owner);
    /* With nothing live, nothing ties it to what ran before. */
    if (whole->cursor != &whole->root && slots_next_live(&whole->slots, &(live_cursor){0}))
        made->parent = whole->cursor;
    made->id = ++whole->last_id;
    made->used = whole->clock;
    whole->nodes.items[whole->nodes.count++] = made;
    owner->nodes.items[owner->nodes.count++] = made;
    gtree_statistics *counts = &owner->routine->counts;
    counts->nodes++;
    counts->recordings++;
    counts->checkpoint_restores += whole->replayed_since_restore;
    whole->replayed_since_restore = false;
    tree_warn_if_restless(stream, owner->routine);
}

gtree_status tree_record(gtree_stream *stream, variant *wanted, const call *now, bool general, node **made) {
    draft self = {stream, now, wanted->tape, allocate_node(wanted)};
    if (!self.node) return GTREE_OUT_OF_MEMORY;
    self.node->is_general = general;
    stream->tree->pool.attempt++;
    const gtree_status status = fill_in(&self);
    host_free(self.roles);
    host_free(self.offsets);
    ARRAY_FREE(self.around.taken);
    ARRAY_FREE(self.around.donations);
    if (status != GTREE_OK) {
        node_free(stream, self.node);
        pool_undo_attempt(stream, &stream->tree->pool);
        return status;
    }
    attach(stream, self.node);
    *made = self.node;
    return GTREE_OK;
}
