/* A call that a recording fits. Anything unusual leaves for call_slowly before it has had any effect. */
#include "tree/call.h"

#include "tensor/sharing.h"

__attribute__((noinline)) static storage *make_result(gtree_stream *stream, const node *maker, size_t index,
                                                      const result *row) {
    storage *made = call_take_result(stream, row);
    node_house(stream, maker, index, made);
    return made;
}

__attribute__((noinline)) static void refit_tenant(slot *home, const node *maker, const result *row) {
    home->tenant->base.layout = row->layout;
    home->tenant->size = row->layout.bytes;
    slot_note_maker(home, maker, row);
}

/* The slot's last tenant has left its handle there, which needs little more than a new id. */
HOT storage *renew_result(gtree_stream *stream, const node *maker, size_t index, const result *row) {
    slot *home = maker->slots[index];
    if (UNLIKELY(!home || home->housed_by != maker->id)) {
        if (!home || !home->tenant) return make_result(stream, maker, index, row);
        refit_tenant(home, maker, row);
    }
    storage *made = home->tenant;
    handle_revive(stream, &made->base);
    made->base.layout.flags = row->layout.flags;
    made->pool.step = stream->step;
    SET_RELAXED(made->version, row->writes);
    storage_ready(made, PLACE_POOL);
    slot_occupy(&stream->tree->slots, home);
    return made;
}

/* The node is simple and fits, and a handle is reserved for each output. */
HOT gtree_status replay_simply(gtree_stream *stream, node *fitting, const gtree_call_desc *desc) {
    GTREE_TRY(node_launch(stream, fitting));
    const tape *traced = fitting->variant->tape;
    tape_count_writes(traced, desc->inputs);
    for (size_t i = 0; i < desc->output_count; i++)
        desc->outputs[i] =
            scope_publish(stream, &renew_result(stream, fitting, i, &traced->results.items[i])->base);
    tree_advance(stream->tree, fitting);
    return GTREE_OK;
}

HOT bool is_routine(const gtree_stream *stream, const gtree_call_desc *desc) {
    const gtree_function *function = desc->function;
    if (!function || stream->sink != &eager_sink || stream->locked_depth || stream->tree->is_watched)
        return false;
    if (desc->input_count != function->desc.input_count ||
        desc->output_count != function->desc.output_count ||
        desc->parameter_count != function->desc.parameter_count)
        return false;
    if ((!desc->inputs && desc->input_count) || (!desc->outputs && desc->output_count)) return false;
    for (size_t i = 0; i < desc->parameter_count; i++)
        if (!desc->parameters || desc->parameters[i].parameter) return false;
    for (size_t i = 0; i < desc->input_count; i++)
        if (!desc->inputs[i] || !storage_is_admitted(desc->inputs[i]->storage, stream)) return false;
    return !queue_is_captured(&stream->queue);
}

__attribute__((noinline)) static gtree_status call_quickly(gtree_stream *stream,
                                                           const gtree_call_desc *desc) {
    if (UNLIKELY(!is_routine(stream, desc))) return call_slowly(stream, desc, false);
    call now = call_of(desc);
    node *fitting = tree_predict(stream, &now);
    if (!fitting) tree_find(stream, &now, &fitting);
    if (UNLIKELY(!fitting || others_may_defer(stream, fitting->variant->tape)))
        return call_slowly(stream, desc, false);
    if (fitting->is_simple && !now.inputs_moved && !stream->device->lost &&
        handles_reserve(stream, desc->output_count, 0) == GTREE_OK)
        return replay_simply(stream, fitting, desc);
    const tape *traced = fitting->variant->tape;
    if (UNLIKELY(call_take_results(stream, traced, &now) != GTREE_OK))
        return call_slowly(stream, desc, false);
    const gtree_status status = node_run(stream, fitting, &now);
    if (UNLIKELY(status != GTREE_OK)) {
        call_drop_results(traced, &now);
        call_release_donated(desc);
        return status;
    }
    tape_count_writes(traced, desc->inputs);
    call_deliver(stream, desc, traced, &now);
    return GTREE_OK;
}

/* Whether the node that followed the cursor last time needs nothing but its graph launched. */
HOT bool is_settled(gtree_stream *stream, node *next, const gtree_call_desc *desc) {
    if (!next || !next->is_simple || stream->sink != &eager_sink || stream->locked_depth) return false;
    const variant *kind = next->variant;
    const tape *traced = kind->tape;
    if (kind->identity != desc->function || kind->key != desc->key ||
        desc->input_count != traced->input_count || desc->output_count != traced->results.count)
        return false;
    if (!desc->inputs || !desc->outputs || desc->parameter_count) return false;
    for (size_t i = 0; i < desc->input_count; i++) {
        const gtree_tensor *input = desc->inputs[i];
        if (!input || !storage_is_admitted(input->storage, stream) ||
            tensor_address(input) != next->addresses[i] ||
            !layout_equal(&traced->inputs[i].layout, &input->layout))
            return false;
    }
    return node_is_clear(&stream->tree->slots, next) && !others_may_defer(stream, traced) &&
           !stream->device->lost && !queue_is_captured(&stream->queue) &&
           handles_reserve(stream, desc->output_count, 0) == GTREE_OK;
}

/* A quick sign that the prediction had the wrong signature, and not merely a moved input or a held result. */
static inline bool is_plainly_other(const variant *predicted, const gtree_call_desc *desc) {
    const tape *traced = predicted->tape;
    if (predicted->identity != desc->function || predicted->key != desc->key ||
        traced->input_count != desc->input_count)
        return true;
    for (size_t i = 0; desc->inputs && i < desc->input_count; i++)
        if (desc->inputs[i] && desc->inputs[i]->layout.bytes != traced->inputs[i].layout.bytes) return true;
    return false;
}

/* The host took another branch than last time, which is often settled too. */
__attribute__((noinline)) static gtree_status call_elsewhere(gtree_stream *stream,
                                                             const gtree_call_desc *desc) {
    if (!desc->function || desc->input_count != desc->function->desc.input_count || !desc->inputs)
        return call_quickly(stream, desc);
    uint64_t hash = signature_hash_start(desc->function, desc->key);
    for (size_t i = 0; i < desc->input_count; i++) {
        if (!desc->inputs[i]) return call_quickly(stream, desc);
        hash = layout_hash(hash, &desc->inputs[i]->layout);
    }
    const variant *kind = table_find(&stream->tree->variants, hash);
    node *newest = kind && kind->nodes.count ? kind->nodes.items[kind->nodes.count - 1] : NULL;
    return is_settled(stream, newest, desc) ? replay_simply(stream, newest, desc)
                                            : call_quickly(stream, desc);
}

HOT gtree_status call_function(gtree_stream *stream, const gtree_call_desc *desc) {
    node *next = stream->tree->cursor->next;
    if (LIKELY(is_settled(stream, next, desc))) return replay_simply(stream, next, desc);
    const gtree_call_desc copy = *desc; /* So that on the way here it need not be in memory. */
    return next && is_plainly_other(next->variant, &copy) ? call_elsewhere(stream, &copy)
                                                          : call_quickly(stream, &copy);
}

gtree_status gtree_call(gtree_stream *stream, gtree_function *function, gtree_tensor *const *inputs,
                        size_t input_count, gtree_tensor **outputs, size_t output_count) {
    REQUIRE(stream);
    return call_function(stream, &(gtree_call_desc){sizeof(gtree_call_desc), function, inputs, input_count,
                                                    outputs, output_count});
}

gtree_status gtree_call_with(gtree_stream *stream, const gtree_call_desc *desc) {
    REQUIRE(stream);
    REQUIRE(desc);
    gtree_call_desc resized;
    GTREE_TRY(SIZED_BORROW(gtree_call_desc, desc, resized));
    return call_function(stream, desc);
}
