/* No recording may run as things are: make way for one, make a new one, or give up for this call. */
#include "base/timeline.h"
#include "tensor/cache.h"
#include "tree/match.h"

/* A tape goes around held results this many times before it starts to move them. */
enum { RECORDINGS_BEFORE_MOVING = 2, LONGEST_WAIT = 4096 };

void variant_back_off(gtree_stream *stream, variant *self) {
    tree_explain(stream, self->routine, "recording failed: %s", gtree_error_message());
    char *failure = host_duplicate_text(gtree_error_message());
    host_free(self->failure);
    self->failure = failure;
    self->routine->counts.failed_recordings++;
    self->wait = self->backoff = MIN(MAX(2 * self->backoff, 2), LONGEST_WAIT);
}

bool variant_is_waiting(gtree_stream *stream, variant *self) {
    if (!self->wait) return false;
    tree_explain(stream, self->routine, "recording failed, and is tried again in %u calls: %s", self->wait--,
                 self->failure ? self->failure : "out of host memory");
    return true;
}

/* Whether the tenant has outlived its step, and nothing depends on its address. A frozen stream has no other
 * way to replay, so it does not wait for the step to end. */
static bool may_move(const gtree_stream *stream, const slot *home, const call *now) {
    storage *held = home->tenant;
    if (storage_is_pinned(held) || (held->pool.step == stream->step && !stream->tree->is_frozen))
        return false;
    for (uint32_t i = 0; i < now->input_count; i++)
        if (now->inputs[i]->storage == held) return false;
    return true;
}

/* Moves all that is in the node's way, if there is something and all of it may move. */
static bool make_way(gtree_stream *stream, const node *blocked, const call *now) {
    tree *self = stream->tree;
    size_t count = 0;
    live_cursor cursor = {0};
    for (const slot *live; (live = slots_next_live(&self->slots, &cursor));) {
        if (!node_is_blocked_by(blocked, live)) continue;
        if (!may_move(stream, live, now)) return false;
        count++;
    }
    self->busy_node = blocked;
    cursor = (live_cursor){0};
    for (slot *live; (live = slots_next_live(&self->slots, &cursor));)
        if (node_is_blocked_by(blocked, live) &&
            tree_move_out(stream, live, &blocked->variant->routine->counts) != GTREE_OK)
            break;
    self->busy_node = NULL;
    return count != 0;
}

/* Clears the way for a node whose inputs fit. Failing that, it clears any node's way, so that the next
 * recording reuses that node's ranges and the loop closes. Moving may evict nodes, so each loop ends at its
 * first success. */
static void move_held_results(gtree_stream *stream, const variant *wanted, call *now) {
    /* On a deep path nothing may move, and asking that of each node would take the square of its depth. */
    live_cursor cursor = {0};
    const slot *live;
    while ((live = slots_next_live(&stream->tree->slots, &cursor)) && !may_move(stream, live, now)) {
    }
    if (!live) return;
    for (size_t i = wanted->nodes.count; i-- > 0;)
        if (node_inputs_fit(stream, wanted->nodes.items[i], now) &&
            make_way(stream, wanted->nodes.items[i], now))
            return;
    for (size_t i = 0; !stream->tree->is_frozen && i < wanted->nodes.count; i++)
        if (make_way(stream, wanted->nodes.items[i], now)) return;
}

/* Counts the inputs that are somewhere new. One in the pool moves whenever the recording that made it
 * changes, so it counts only if some node is otherwise free to run. */
static void note_moves(gtree_stream *stream, variant *wanted, const call *now) {
    bool some_node_is_clear = false;
    for (size_t k = 0; k < wanted->nodes.count; k++)
        some_node_is_clear |= node_is_clear(&stream->tree->slots, wanted->nodes.items[k]);
    for (uint32_t i = 0; i < now->input_count && wanted->nodes.count; i++) {
        bool is_new = some_node_is_clear || now->inputs[i]->storage->place != PLACE_POOL;
        for (size_t k = 0; k < wanted->nodes.count && is_new; k++)
            is_new = wanted->nodes.items[k]->addresses[i] != tensor_address(now->inputs[i]);
        if (is_new && wanted->moves[i] < UINT8_MAX) wanted->moves[i]++;
    }
}

static gtree_status record(gtree_stream *stream, variant *wanted, const call *now, node **made) {
    bool general = wanted->nodes.count + 1 >= wanted->routine->max_recordings;
    tree_explain_miss(stream, wanted, now,
                      general ? "; at its limit of recordings, it delivers results outside the pool" : "");
    note_moves(stream, wanted, now);
    gtree_status status = tree_record(stream, wanted, now, general, made);
    if (status == GTREE_LIMIT_EXCEEDED && !general) {
        tree_explain(stream, wanted->routine, "%s, so it delivers results outside the pool",
                     gtree_error_message());
        status = tree_record(stream, wanted, now, true, made);
    }
    return status;
}

gtree_status tree_resolve(gtree_stream *stream, variant *wanted, call *now, node **found) {
    const tree *self = stream->tree;
    *found = NULL;
    if (!now->prepare_only) {
        handles_collect(stream); /* A result that another stream has used dies only now. */
        if ((*found = variant_find_node(stream, wanted, now))) return GTREE_OK;
        if (wanted->nodes.count >= RECORDINGS_BEFORE_MOVING || self->is_frozen)
            move_held_results(stream, wanted, now);
        if ((*found = variant_find_node(stream, wanted, now)) ||
            (!self->is_frozen && variant_is_waiting(stream, wanted)))
            return GTREE_OK;
    }
    if (self->is_frozen) {
        tree_explain_miss(stream, wanted, now, ", and the stream is frozen");
        return now->prepare_only ? FAIL(GTREE_INVALID_STATE, "the stream is frozen") : GTREE_OK;
    }
    const uint64_t start = timeline_now();
    const gtree_status status = record(stream, wanted, now, found);
    timeline_span(start, stream->id, "plan", wanted->routine->name, self->reason);
    now->inputs_moved = false;
    if (status == GTREE_OK || now->prepare_only) return status;
    variant_back_off(stream, wanted);
    return GTREE_OK;
}
