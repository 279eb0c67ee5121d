/* What the two paths of a function call share. */
#ifndef GTREE_TREE_CALL_H
#define GTREE_TREE_CALL_H

#include "tensor/scope.h"
#include "tree/match.h"

/* Every call but the settled one: it checks, traces and records as need be. */
gtree_status call_slowly(gtree_stream *stream, const gtree_call_desc *desc, bool prepare_only);

/* Whether inputs that other streams use, or outside tensors, need a look before the tape runs. */
static inline bool others_may_defer(const gtree_stream *stream, const tape *traced) {
    return traced->outsides.count && RELAXED(stream->device->deferring_streams);
}

/* stream_use for each operand that needs more than the read access that every input has been given. */
gtree_status call_admit_operands(gtree_stream *stream, const tape *traced, gtree_tensor *const *inputs);

HOT call call_of(const gtree_call_desc *desc) {
    return (call){desc->function,
                  desc->key,
                  desc->inputs,
                  (uint32_t)desc->input_count,
                  desc->function->desc.input_flags,
                  .parameters = desc->parameters};
}

HOT storage *call_take_result(gtree_stream *stream, const result *row) {
    storage *made = storage_take(stream, &row->layout);
    SET_RELAXED(made->version, row->writes);
    return made;
}

/* Takes every handle that the call will need, so that nothing can fail once it has run. */
HOT gtree_status call_take_results(gtree_stream *stream, const tape *traced, call *now) {
    GTREE_TRY(handles_reserve(stream, traced->results.count, traced->view_count));
    storage **results = stream->tree->results.items;
    for (size_t i = 0; i < traced->results.count; i++)
        results[i] = call_take_result(stream, &traced->results.items[i]);
    now->results = results;
    return GTREE_OK;
}

void call_drop_results(const tape *traced, const call *now);
void call_release_donated(const gtree_call_desc *desc);

/* Gives the outputs to the host. They are written last, since they may share an array with the inputs. */
HOT void call_deliver(gtree_stream *stream, const gtree_call_desc *desc, const tape *traced,
                      const call *now) {
    gtree_tensor **built = traced->outputs_are_results ? NULL : stream->tree->outputs.items;
    if (built) tape_build_outputs(stream, traced, now->inputs, now->results, built);
    if (desc->function->donates) call_release_donated(desc);
    for (size_t i = 0; i < desc->output_count; i++)
        desc->outputs[i] = scope_publish(stream, built ? built[i] : &now->results[i]->base);
}

#endif
