/* Runs a call when that takes more than one graph launch: a first or second run, rebinding, copies, or no
 * node at all. */
#include "base/timeline.h"
#include "tensor/cache.h"
#include "tree/match.h"

static gtree_status provide_results_outside(gtree_stream *stream, const node *self, const call *now) {
    gtree_status status = GTREE_OK;
    stream->tree->busy_node = self;
    for (size_t i = 0; i < self->variant->tape->results.count && status == GTREE_OK; i++)
        status = cache_provide(stream, now->results[i]);
    stream->tree->busy_node = NULL;
    return status;
}

/* Inward, the inputs; outward, the written inputs and the results. */
static gtree_status copy_movers(gtree_stream *stream, const node *self, const call *now, bool inward) {
    for (size_t i = 0; i < self->movers.count; i++) {
        const uint32_t index = self->movers.items[i];
        const buffer *each = &self->variant->tape->buffers.items[index];
        const bool is_input = each->kind == BUFFER_INPUT;
        if (self->bindings[index] != BIND_COPIED || (inward ? !is_input : !each->writes)) continue;
        const location real = is_input ? tensor_location(now->inputs[index]) : now->results[each->result]->at,
                       staged = self->where[index];
        GTREE_TRY(device_copy(stream, inward ? staged : real, inward ? real : staged, each->size));
        self->variant->routine->counts.bytes_copied += each->size;
    }
    return GTREE_OK;
}

/* A node's second run builds its graphs. If it cannot, the reason is given. */
static void try_to_build(gtree_stream *stream, node *self, const call *now) {
    variant *owner = self->variant;
    if (stream->tree->is_frozen) {
        tree_explain(stream, owner->routine, "the stream was frozen before its second run; prepare it first");
    } else if (!variant_is_waiting(stream, owner)) {
        const uint64_t start = timeline_now();
        if (node_build(stream, self, now) != GTREE_OK) variant_back_off(stream, owner);
        timeline_span(start, stream->id, "record", owner->routine->name, self->reason);
    }
}

static gtree_status run_node(gtree_stream *stream, node *self, call *now) {
    tree *whole = stream->tree;
    gtree_statistics *counts = &self->variant->routine->counts;
    const bool was_built = self->state == NODE_BUILT;
    node_rebind(stream, self, now);
    if (self->state == NODE_WARM && !was_built) try_to_build(stream, self, now);
    if (stream->device->runtime->verify) GTREE_TRY(tree_verify(stream, self));
    const uint64_t start = whole->is_watched ? timeline_now() : 0;
    if (self->has_copies) GTREE_TRY(copy_movers(stream, self, now, true));
    now->started = true;
    GTREE_TRY(node_submit(stream, self));
    if (self->has_copies) GTREE_TRY(copy_movers(stream, self, now, false));
    if (self->state == NODE_BUILT) node_count_replay(whole, self);
    counts->warmups += self->state == NODE_NEW;
    counts->unreplayed += self->state == NODE_WARM;
    if (start) {
        static const char *const phases[] = {
            [NODE_NEW] = "warm-up", [NODE_WARM] = "unreplayed", [NODE_BUILT] = "replay"};
        timeline_span(start, stream->id, phases[self->state], self->variant->routine->name,
                      self->state == NODE_BUILT ? "" : whole->reason);
    }
    if (self->state == NODE_NEW) self->state = NODE_WARM;
    node_complete(stream, self, now);
    return GTREE_OK;
}

static void spend_input(gtree_stream *stream, const void *user, uint32_t index) {
    const call *now = user;
    storage *given = now->inputs[index]->storage, *heir;
    if (!call_owns(stream, now, index)) return;
    if (given->place == PLACE_POOL) {
        slot_vacate(given->pool.slot);
        given->place = PLACE_NONE;
    } else if (given->place == PLACE_CACHE &&
               storage_create(stream, &given->base.layout, &heir) == GTREE_OK) {
        cache_hand_over(heir, given);
        tensor_drop(&heir->base);
    }
}

static gtree_status run_unrecorded(gtree_stream *stream, variant *wanted, call *now) {
    const uint64_t start = timeline_now();
    wanted->used = ++stream->tree->clock;
    tape_operands given = {now->inputs, now->parameters, now->results, 0, spend_input, now};
    for (uint32_t i = 0; i < now->input_count; i++)
        if (call_owns(stream, now, i)) given.spendable_bytes += now->inputs[i]->storage->size;
    GTREE_TRY(tape_run(stream, wanted->tape, &given, &now->started));
    wanted->routine->counts.unreplayed++;
    timeline_span(start, stream->id, "unreplayed", wanted->routine->name, stream->tree->reason);
    return GTREE_OK;
}

/* A prepared node must take its inputs anywhere, except those that are static or in the pool. */
static bool is_prepared(const node *self, const call *now) {
    for (uint32_t i = 0; i < now->input_count; i++)
        if (self->bindings[i] == BIND_FIXED && !(call_input_flags(now, i) & GTREE_INPUT_STATIC) &&
            now->inputs[i]->storage->place != PLACE_POOL)
            return false;
    return true;
}

static gtree_status prepare(gtree_stream *stream, variant *wanted, node *self, call *now) {
    if (!stream->device->runtime->replay) {
        for (size_t i = 0; i < wanted->tape->results.count; i++)
            GTREE_TRY(cache_provide(stream, now->results[i]));
        return GTREE_OK;
    }
    const bool is_new = !self || !is_prepared(self, now);
    if (is_new) GTREE_TRY(tree_resolve(stream, wanted, now, &self));
    gtree_status status = self->is_general ? provide_results_outside(stream, self, now) : GTREE_OK;
    if (status == GTREE_OK) node_rebind(stream, self, now);
    if (status == GTREE_OK && self->state != NODE_BUILT) status = node_build(stream, self, now);
    if (status == GTREE_OK) node_complete(stream, self, now);
    if (status == GTREE_OK || !is_new) return status;
    tree_evict_node(stream, self);
    pool_undo_attempt(stream, &stream->tree->pool);
    return status;
}

static gtree_status run_by_any_means(gtree_stream *stream, variant *wanted, node *fitting, call *now) {
    if (stream->device->lost) return device_report_loss(stream->device);
    if (now->prepare_only) return prepare(stream, wanted, fitting, now);
    if (!stream->device->runtime->replay)
        tree_explain(stream, wanted->routine, "replay is off");
    else if (!fitting)
        GTREE_TRY(tree_resolve(stream, wanted, now, &fitting));
    if (fitting && fitting->is_general) {
        const gtree_status status = provide_results_outside(stream, fitting, now);
        if (status != GTREE_OUT_OF_MEMORY)
            return status == GTREE_OK ? run_node(stream, fitting, now) : status;
        tree_explain(stream, wanted->routine, "its results do not fit on the device beside its recording");
        fitting = NULL;
    }
    return fitting ? run_node(stream, fitting, now) : run_unrecorded(stream, wanted, now);
}

gtree_status tree_run(gtree_stream *stream, variant *wanted, node *fitting, call *now) {
    const gtree_status status = run_by_any_means(stream, wanted, fitting, now);
    stream->tree->novelty[0] = '\0';
    return status == GTREE_OK ? status : error_context(status, "%s", wanted->routine->name);
}
