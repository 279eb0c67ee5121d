/* The general path of a function call. */
#include "base/timeline.h"
#include "tensor/sharing.h"
#include "tree/body.h"
#include "tree/call.h"

void call_drop_results(const tape *traced, const call *now) {
    for (size_t i = 0; i < traced->results.count; i++) tensor_drop(&now->results[i]->base);
}

void call_release_donated(const gtree_call_desc *desc) {
    for (size_t i = 0; i < desc->input_count; i++)
        if (desc->function->desc.input_flags[i] & GTREE_INPUT_DONATED) gtree_tensor_release(desc->inputs[i]);
}

gtree_status call_admit_operands(gtree_stream *stream, const tape *traced, gtree_tensor *const *inputs) {
    for (size_t i = 0; i < traced->written.count; i++)
        GTREE_TRY(stream_use(stream, tape_external(traced, inputs, traced->written.items[i]), GTREE_WRITE));
    for (size_t i = 0; others_may_defer(stream, traced) && i < traced->outsides.count; i++)
        GTREE_TRY(stream_use(stream, traced->buffers.items[traced->outsides.items[i]].outside, GTREE_READ));
    return GTREE_OK;
}

static gtree_status fail_in(const gtree_call_desc *desc, gtree_status status) {
    return status == GTREE_OK ? status : error_context(status, "%s", desc->function->desc.name);
}

static void deliver_from_body(gtree_stream *stream, const gtree_call_desc *desc,
                              gtree_tensor *const *outputs) {
    call_release_donated(desc);
    for (size_t i = 0; i < desc->output_count; i++) desc->outputs[i] = scope_publish(stream, outputs[i]);
}

/* For the calls whose outputs come from running the body, and not from a tape. */
static gtree_status run_body(gtree_stream *stream, const gtree_call_desc *desc,
                             gtree_status (*run)(gtree_stream *, const gtree_call_desc *, gtree_tensor **)) {
    gtree_tensor **outputs;
    TRY_ALLOCATE(outputs, desc->output_count);
    const gtree_status status = fail_in(desc, run(stream, desc, outputs));
    if (status == GTREE_OK) deliver_from_body(stream, desc, outputs);
    host_free(outputs);
    return status;
}

static gtree_status verify_tape(gtree_stream *stream, const gtree_call_desc *desc, const tape *recorded) {
    gtree_tensor **unused;
    TRY_ALLOCATE(unused, desc->output_count);
    trace again = {.why_not_run = "which it did not do when it was traced"};
    gtree_status status = body_trace(stream, desc, &again, unused);
    if (status == GTREE_OK) status = tape_compare(recorded, again.tape);
    const saved_error saved = error_save();
    tape_free(stream, again.tape);
    host_free(unused);
    error_restore(&saved);
    return fail_in(desc, status);
}

/* The signature of a body that reads values is worth keeping, but not its commands. If there is no memory for
 * it, the body is merely traced again. */
static void remember_reader(gtree_stream *stream, routine *owner, const call *now) {
    tape *signature;
    variant *added;
    tree_explain(stream, owner,
                 "its body reads a value or synchronizes, so it runs on every call and replays in pieces");
    owner->counts.unreplayed++;
    if (tape_create(now->inputs, now->input_count, 0, &signature) != GTREE_OK ||
        tree_add_variant(stream, owner, now, signature, &added) != GTREE_OK)
        return;
    added->reads_values = true;
}

/* `*added` stays NULL if the body read a value, in which case the call is complete. */
static gtree_status trace_variant(gtree_stream *stream, const gtree_call_desc *desc, const call *now,
                                  variant **added) {
    routine *owner;
    gtree_tensor **outputs;
    tree_purge(stream, false);
    GTREE_TRY(tree_routine(stream, desc->function, &owner));
    TRY_ALLOCATE(outputs, desc->output_count);
    tree_describe_novelty(stream, owner, now);
    const uint64_t start = timeline_now();
    trace first = {.why_not_run = now->prepare_only ? "so it cannot be prepared without running" : NULL};
    gtree_status status = fail_in(desc, body_trace(stream, desc, &first, outputs));
    timeline_span(start, stream->id, "trace", owner->name, stream->tree->novelty);
    owner->counts.traces += status == GTREE_OK;
    if (status == GTREE_OK && !first.has_run) {
        status = tree_add_variant(stream, owner, now, first.tape, added);
    } else {
        tape_free(stream, first.tape);
        stream->tree->novelty[0] = '\0';
        if (status == GTREE_OK) remember_reader(stream, owner, now);
        if (status == GTREE_OK) deliver_from_body(stream, desc, outputs);
    }
    host_free(outputs);
    return status;
}

static gtree_status run_variant(gtree_stream *stream, const gtree_call_desc *desc, variant *wanted,
                                node *fitting, call *now) {
    const tape *traced = wanted->tape;
    GTREE_TRY(fail_in(desc, call_admit_operands(stream, traced, desc->inputs)));
    GTREE_TRY(call_take_results(stream, traced, now));
    const gtree_status status = fitting && !now->prepare_only ? node_run(stream, fitting, now)
                                                              : tree_run(stream, wanted, fitting, now);
    if (status != GTREE_OK) {
        call_drop_results(traced, now);
        return status;
    }
    if (!now->prepare_only) tape_count_writes(traced, desc->inputs);
    call_deliver(stream, desc, traced, now);
    return GTREE_OK;
}

static gtree_status call_through_tree(gtree_stream *stream, const gtree_call_desc *desc, bool prepare_only) {
    GTREE_TRY(queue_refuse_capture(&stream->queue, "calling a function"));
    if (stream->has_deferred) GTREE_TRY(stream->deferring_sink->flush(stream));
    for (size_t i = 0; i < desc->input_count; i++) {
        const gtree_status status = stream_use(stream, desc->inputs[i]->storage, GTREE_READ);
        if (status != GTREE_OK) return error_context(status, "%s: input %zu", desc->function->desc.name, i);
    }
    call now = call_of(desc);
    now.prepare_only = prepare_only;
    node *fitting = tree_predict(stream, &now);
    variant *wanted = fitting ? fitting->variant : tree_find(stream, &now, &fitting);
    if (!wanted) {
        GTREE_TRY(trace_variant(stream, desc, &now, &wanted));
        if (!wanted) return GTREE_OK;
    } else if (wanted->reads_values) {
        if (prepare_only)
            return fail_in(desc, FAIL(GTREE_INVALID_STATE,
                                      "the body reads a value, so it cannot be prepared without running"));
        wanted->used = stream->tree->clock;
        wanted->was_replayed = true;
        return run_body(stream, desc, body_run_deferred);
    } else if (stream->device->runtime->verify) {
        GTREE_TRY(verify_tape(stream, desc, wanted->tape));
        wanted =
            tree_find(stream, &now, &fitting); /* Making room for its uploads may have evicted the node. */
        if (!wanted) return fail_in(desc, FAIL(GTREE_MISMATCH, "the body changed its own inputs' flags"));
    }
    return run_variant(stream, desc, wanted, fitting, &now);
}

gtree_status call_slowly(gtree_stream *stream, const gtree_call_desc *desc, bool prepare_only) {
    GTREE_TRY(body_check_call(stream, desc));
    const bool is_nested = stream->frame || stream->op_depth;
    if (is_nested && prepare_only)
        return FAIL(GTREE_INVALID_STATE, "gtree_prepare is refused inside a body or an op");
    const gtree_status status =
        is_nested ? run_body(stream, desc, body_run) : call_through_tree(stream, desc, prepare_only);
    if (status != GTREE_OK) call_release_donated(desc);
    return status;
}

gtree_status gtree_prepare(gtree_stream *stream, const gtree_call_desc *desc) {
    REQUIRE(stream);
    REQUIRE(desc);
    gtree_call_desc given;
    GTREE_TRY(SIZED_READ(gtree_call_desc, given, desc));
    return call_slowly(stream, &given, true);
}
