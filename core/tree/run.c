#include "tree/run.h"

#include "base/timeline.h"
#include "tape/run.h"
#include "tensor/cache.h"
#include "tensor/sharing.h"
#include "tree/build.h"
#include "tree/find.h"
#include "tree/members.h"
#include "tree/miss.h"
#include "tree/reason.h"
#include "tree/verify.h"

SLOW_PATH static gtree_status admit_outsides(tree *self, variant *of) {
    const tape *traced = of->tape;
    const uint64_t flushes = self->device->shared_flushes;
    for (size_t i = 0; i < traced->outsides.count; i++)
        GTREE_TRY(
            store_use(self->store, traced->buffers.items[traced->outsides.items[i]].outside, GTREE_READ));
    of->shared_flushes = flushes;
    return GTREE_OK;
}

/* The inputs were admitted for reading, and only the tape knows what else the call touches. Reading an
 * outside tensor needs a look only if a lazy stream has work on it, or has submitted some since the last
 * look. */
HOT gtree_status admit_rest(tree *self, const call *now, const tape *traced) {
    if (traced->written.count) GTREE_TRY(tape_admit_writes(self->store, traced, now->inputs));
    if (traced->outsides.count && UNLIKELY(self->device->deferring_streams ||
                                           self->device->shared_flushes != now->variant->shared_flushes))
        return admit_outsides(self, now->variant);
    return GTREE_OK;
}

static gtree_status provide_outside_pool(const call *now) {
    for (size_t i = 0; i < now->variant->tape->results.count; i++) GTREE_TRY(cache_provide(now->results[i]));
    return GTREE_OK;
}

/* If the results do not fit beside the recording, the call goes on without it. */
OUT_OF_LINE static gtree_status provide_for_general_node(tree *self, call *now) {
    self->busy_node = now->node;
    const gtree_status status = provide_outside_pool(now);
    self->busy_node = NULL;
    if (status != GTREE_OUT_OF_MEMORY || now->prepare_only || now->variant->holds_collectives) return status;
    tree_explain(self, now->variant->owner, REASON_DEVICE_FULL,
                 "its results do not fit on the device beside its recording");
    now->node = NULL;
    return GTREE_OK;
}

/* Takes everything that the results will need, so that nothing can fail once the work is submitted. */
HOT gtree_status reserve_results(tree *self, call *now, const tape *traced, size_t count,
                                 bool makes_results) {
    store *home = self->store;
    GTREE_TRY(live_reserve(&home->live, count));
    if (makes_results) {
        GTREE_TRY(handles_reserve(home, count, traced->view_count));
        storage **results = self->room.results.items;
        now->results = results;
        const result *rows = traced->results.items;
        for (size_t i = 0; i < count; i++)
            results[i] = storage_take(&home->handles, &rows[i].layout, rows[i].writes);
    }
    return UNLIKELY(now->node && now->node->match.is_general) ? provide_for_general_node(self, now)
                                                              : GTREE_OK;
}

SLOW_PATH static gtree_status run_without_node(tree *self, call *now) {
    if (now->prepare_only) return provide_outside_pool(now);
    now->is_declined = now->needs_node;
    if (now->is_declined) return FAIL(GTREE_INVALID_STATE, "the call is declined (%s)", self->reasons.latest);
    const uint64_t start = timeline_now();
    function_state *owner = now->variant->owner;
    now->variant->usage.last_used = ++self->clock;
    const tape_operands given = {now->inputs, now->parameters, now->results};
    GTREE_TRY(tape_run(self->store, now->variant->tape, &given, &now->started));
    owner->counts.unreplayed++;
    timeline_span(start, self->track, "unreplayed", owner->name, self->reasons.latest);
    return GTREE_OK;
}

/* Where one of a node's movers lies in this call. */
static location real_location(const call *now, uint32_t index) {
    return index < now->input_count ? operand_location(&now->inputs[index])
                                    : now->results[now->variant->tape->buffers.items[index].result]->at;
}

OUT_OF_LINE static gtree_status apply_changes(tree *self, const call *now) {
    node *chosen = now->node;
    bool has_changed = executable_set_parameters(&chosen->executable, now->parameters);
    for (size_t i = 0; i < chosen->plan.movers.count; i++) {
        const uint32_t index = chosen->plan.movers.items[i];
        const location at = real_location(now, index);
        if (index < now->input_count) chosen->match.addresses[index] = at.address;
        if (chosen->match.bindings[index] == BIND_PATCHED)
            has_changed |= executable_move(&chosen->executable, index, at);
    }
    if (!has_changed) return GTREE_OK;
    uint64_t patches = 0;
    const gtree_status status = executable_patch(&self->store->queue, &chosen->executable, &patches);
    tally_count(&now->variant->owner->counts.patches, patches);
    return status;
}

/* Brings the node up to date with the call's addresses and parameters, and builds its graphs if they are due.
 * This cannot fail, because a node without graphs still runs. */
HOT void patch(tree *self, const call *now, const node *chosen) {
    const gtree_status patched = chosen->plan.may_change ? apply_changes(self, now) : GTREE_OK;
    if (UNLIKELY(patched != GTREE_OK))
        node_recover_from_patch(self, now, patched);
    else if (UNLIKELY(chosen->executable.state == EXECUTABLE_WARM))
        node_try_to_build(self, now);
    else if (UNLIKELY(chosen->history.replays >= chosen->history.retry_at))
        node_retry_refused(self, now);
}

/* Inward it copies the inputs, and outward the written inputs and the results. */
static gtree_status copy_movers(tree *self, const call *now, bool inward) {
    const node *chosen = now->node;
    for (size_t i = 0; i < chosen->plan.movers.count; i++) {
        const uint32_t index = chosen->plan.movers.items[i];
        const buffer *each = &now->variant->tape->buffers.items[index];
        if (chosen->match.bindings[index] != BIND_COPIED ||
            (inward ? each->kind != BUFFER_INPUT : !each->writes))
            continue;
        const location real = real_location(now, index), copy = chosen->executable.where[index];
        GTREE_TRY(device_copy(&self->store->queue, inward ? copy : real, inward ? real : copy, each->size));
        tally_count(&now->variant->owner->counts.bytes_copied, each->size);
    }
    return GTREE_OK;
}

OUT_OF_LINE static gtree_status before_work(tree *self, const call *now, uint64_t *start) {
    if (self->verifies) GTREE_TRY(tree_verify(self, now->node));
    *start = self->is_watched ? timeline_now() : 0;
    GTREE_TRY(copy_movers(self, now, true));
    node *chosen = now->node;
    if (chosen->executable.spare_forms)
        timing_before_replay(&self->store->queue, &chosen->executable, &chosen->timing);
    return GTREE_OK;
}

OUT_OF_LINE static gtree_status after_work(tree *self, const call *now, uint64_t start) {
    static const char *const phases[] = {
        [EXECUTABLE_NEW] = "warm-up", [EXECUTABLE_WARM] = "unreplayed", [EXECUTABLE_BUILT] = "replay"};
    node *chosen = now->node;
    const executable_state state = chosen->executable.state;
    if (chosen->executable.spare_forms)
        timing_after_replay(&self->store->queue, &chosen->executable, &chosen->timing);
    GTREE_TRY(copy_movers(self, now, false));
    timeline_span(start, self->track, phases[state], now->variant->owner->name,
                  state == EXECUTABLE_BUILT ? "" : self->reasons.latest);
    return GTREE_OK;
}

HOT void count_run(tree *self, node *chosen) {
    tally *counts = &chosen->variant->owner->counts;
    if (LIKELY(chosen->executable.state == EXECUTABLE_BUILT)) {
        chosen->history.replays++;
        tally_count(&counts->replays, 1);
        self->has_replayed = true;
    } else if (chosen->executable.state == EXECUTABLE_NEW) {
        chosen->executable.state = EXECUTABLE_WARM;
        counts->warmups++;
    } else {
        counts->unreplayed++;
    }
}

HOT gtree_status submit(tree *self, call *now, node *chosen) {
    const bool has_extras = chosen->match.has_copies | self->is_watched | chosen->executable.spare_forms;
    uint64_t start;
    if (UNLIKELY(has_extras)) GTREE_TRY(before_work(self, now, &start));
    now->started = true;
    GTREE_TRY(executable_submit(&self->store->queue, &chosen->executable));
    if (UNLIKELY(has_extras)) GTREE_TRY(after_work(self, now, start));
    count_run(self, chosen);
    return GTREE_OK;
}

/* It takes the place of patching and submitting, for a call that only prepares. */
OUT_OF_LINE static gtree_status prepare(tree *self, const call *now) {
    apply_changes(self, now); /* If this fails the graphs are dropped, and so are built again. */
    if (now->node->executable.state != EXECUTABLE_BUILT) GTREE_TRY(node_build(self, now));
    now->node->history.is_prepared = true;
    return GTREE_OK;
}

/* The consumed inputs lose their ranges of the pool, and the results get theirs. */
HOT void publish(tree *self, const call *now, node *chosen, size_t result_count) {
    live_results *live = &self->store->live;
    for (size_t i = 0; i < chosen->match.consumed.count; i++)
        live_remove(live, now->inputs[chosen->match.consumed.items[i].input].tensor->storage);
    const placed_result *place = chosen->plan.results;
    for (storage *const *next = now->results, *const *end = next + result_count; next != end;
         next++, place++) {
        storage *made = *next;
        if (UNLIKELY(!place->offsets.end)) {
            if (!made->size) storage_ready(made, PLACE_NONE); /* Any other has its block already. */
            continue;
        }
        made->at = place->at;
        made->pool.offsets = place->offsets;
        made->pool.origin = place->origin;
        made->pool.step = self->step;
        live_add(live, made);
        storage_ready(made, PLACE_POOL);
    }
    tree_advance(self, chosen);
}

HOT gtree_status run(tree *self, call *now) {
    const bool prepare_only = now->prepare_only, is_admitted = now->is_admitted,
               makes_results = !now->results;
    store_collect(self->store);
    tree_find(self, now);
    if (UNLIKELY(!now->node || self->verifies)) {
        GTREE_TRY(now->trace(now));
        if (!now->variant) return GTREE_OK;
    }
    const tape *traced = now->variant->tape;
    const size_t result_count = traced->results.count;
    if (UNLIKELY(RELAXED(self->device->lost))) return device_report_loss(self->device);
    if (!is_admitted) GTREE_TRY(admit_rest(self, now, traced));
    if (UNLIKELY(!now->node || prepare_only)) GTREE_TRY(tree_resolve_miss(self, now));
    GTREE_TRY(reserve_results(self, now, traced, result_count, makes_results));
    node *chosen = now->node;
    if (UNLIKELY(!chosen)) return run_without_node(self, now);
    if (!prepare_only) patch(self, now, chosen);
    GTREE_TRY(prepare_only ? prepare(self, now) : submit(self, now, chosen));
    publish(self, now, chosen, result_count);
    return GTREE_OK;
}

/* A call that fails to prepare leaves no recording behind. */
SLOW_PATH static gtree_status fail(tree *self, const call *now, gtree_status status) {
    if (now->prepare_only && now->is_new_node) {
        tree_evict_node(self, now->node);
        pool_undo_attempt(&self->pool);
    }
    return now->variant ? error_context(status, "%s", now->variant->owner->name) : status;
}

HOT_ACROSS_FILES gtree_status tree_run(tree *self, call *now) {
    const gtree_status status = run(self, now);
    self->reasons.novelty[0] = '\0';
    return LIKELY(status == GTREE_OK) ? status : fail(self, now, status);
}
