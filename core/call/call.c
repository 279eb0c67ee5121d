/* A call of a function, from the host's arguments to its outputs. Every call takes this one path. */
#include "call/borrowed.h"
#include "call/provide.h"
#include "call/validate.h"
#include "capture/provide.h"
#include "capture/signature.h"
#include "tape/outputs.h"
#include "tensor/release.h"
#include "tensor/sharing.h"
#include "tree/run.h"

#include <graphtree/serving.h>

/* Orders the stream after other streams' work on the inputs, and describes each as an operand. */
HOT gtree_status admit_inputs(gtree_stream *stream, const gtree_call_desc *desc) {
    GTREE_TRY(stream_enter(stream));
    if (queue_is_captured(&stream->store.queue))
        GTREE_TRY(queue_refuse_capture(&stream->store.queue, "calling a function"));
    if (UNLIKELY(stream->deferral.is_pending)) GTREE_TRY(stream->deferral.sink->flush(stream));
    call_room *room = &stream->tree->room;
    GTREE_TRY(ARRAY_RESERVE(room->inputs, desc->input_count));
    const gtree_function_desc *function = &desc->function->desc;
    gtree_tensor *const *tensors = desc->inputs;
    const uint32_t *flags = function->input_flags;
    operand *next = room->inputs.items;
    for (size_t i = 0, count = desc->input_count; i < count; i++) {
        gtree_tensor *input = tensors[i];
        if (UNLIKELY(!input)) {
            if (!may_borrow(stream, desc)) return call_validate_inputs(stream, desc);
            GTREE_TRY(borrow_input(stream, desc, i, next++));
            continue;
        }
        const gtree_status status = store_use(&stream->store, input->storage, GTREE_READ);
        if (UNLIKELY(status != GTREE_OK)) return error_context(status, "%s: input %zu", function->name, i);
        *next++ = operand_of(input, flags[i]);
    }
    return GTREE_OK;
}

/* The body has done the call's work. Its outputs are written last, since they may share an array with the
 * inputs. */
SLOW_PATH static gtree_status finish_without_tape(const function_call *self, gtree_status status) {
    const gtree_call_desc *desc = self->desc;
    const gtree_function *function = desc->function;
    for (uint32_t i = 0; i < function->donated_count; i++)
        gtree_tensor_release(desc->inputs[function->donated[i]]);
    if (status != GTREE_OK && desc->was_accepted) *desc->was_accepted = true;
    for (size_t i = 0; status == GTREE_OK && i < desc->output_count; i++)
        desc->outputs[i] = scope_publish(&self->stream->scopes, self->body_outputs[i]);
    host_free(self->body_outputs);
    return status;
}

/* An input that is missing, on another device or of a sleeping stream is not accepted, so nothing is donated.
 */
SLOW_PATH static gtree_status refuse_inputs(const function_call *self, gtree_status status) {
    GTREE_TRY(call_validate_inputs(self->stream, self->desc));
    for (size_t i = 0; i < self->desc->input_count; i++) {
        const gtree_tensor *input = self->desc->inputs[i];
        if (input && sharing_is_out_of_reach(&self->stream->store, input->storage)) return status;
    }
    return finish_without_tape(self, status);
}

SLOW_PATH static gtree_status fail(const function_call *self, gtree_status status) {
    const call *now = &self->call;
    for (size_t i = 0; now->results && i < now->variant->tape->results.count; i++)
        tensor_drop(&now->results[i]->base);
    if (!now->is_declined) return finish_without_tape(self, status);
    *self->desc->was_declined = true;
    return status;
}

/* The outputs may overwrite the host's array of inputs, so the donated ones are found through the operands.
 */
HOT void deliver(gtree_stream *stream, const gtree_call_desc *desc, const call *now, bool prepare_only) {
    const tape *traced = now->variant->tape;
    const gtree_function *function = desc->function;
    if (!prepare_only) tape_count_writes(traced, now->inputs);
    tape_build_outputs(&stream->store.handles, traced, now->inputs, now->results, desc->outputs);
    for (size_t i = 0; UNLIKELY(stream->scopes.depth) && i < desc->output_count; i++)
        scope_publish(&stream->scopes, desc->outputs[i]);
    for (uint32_t i = 0; i < function->donated_count; i++)
        gtree_tensor_release(now->inputs[function->donated[i]].tensor);
}

HOT gtree_status call_function(gtree_stream *stream, const gtree_call_desc *desc, bool prepare_only) {
    GTREE_TRY(call_validate(stream, desc));
    function_call self;
    self.stream = stream;
    self.desc = desc;
    self.body_outputs = NULL;
    /* Inside a body or an op, the function's commands simply join the caller's. */
    if (UNLIKELY(stream_is_nested(stream)))
        return prepare_only ? FAIL(GTREE_INVALID_STATE, "gtree_prepare is refused inside a body or an op")
                            : finish_without_tape(&self, provide_nested(&self));
    gtree_status status = admit_inputs(stream, desc);
    if (UNLIKELY(desc->function->captured.body) && status == GTREE_OK)
        status =
            signature_fill_room(stream, desc->function, stream->tree->room.inputs.items, desc->parameters);
    if (UNLIKELY(status != GTREE_OK)) return refuse_inputs(&self, status);
    self.call = (call){.signature = {desc->function, desc->key},
                       .inputs = stream->tree->room.inputs.items,
                       .parameters = desc->parameters,
                       .trace = provide_tape,
                       .input_count = (uint32_t)desc->input_count,
                       .prepare_only = prepare_only,
                       .needs_node = desc->was_declined != NULL};
    if (UNLIKELY(desc->function->captured.body)) signature_use_room(stream->capture, &self.call);
    status = tree_run(stream->tree, &self.call);
    if (UNLIKELY(status != GTREE_OK)) return fail(&self, status);
    if (UNLIKELY(!self.call.variant)) return finish_without_tape(&self, status);
    deliver(stream, desc, &self.call, prepare_only);
    return GTREE_OK;
}

/* Any call may come this way. Only a prepare has to, and a call on a stream that is profiled or asleep. */
OUT_OF_LINE static gtree_status call_with_extras(gtree_stream *stream, const gtree_call_desc *desc,
                                                 bool prepare_only) {
    if (stream->is_asleep) return stream_refuse_asleep(stream);
    if (!desc->function) return call_validate(stream, desc);
    stream_begin_range(stream, desc->function->desc.name);
    const gtree_status status = call_function(stream, desc, prepare_only);
    stream_end_range(stream);
    return status;
}

HOT gtree_status call_now(gtree_stream *stream, const gtree_call_desc *desc) {
    return UNLIKELY(stream->calls_have_extras) ? call_with_extras(stream, desc, false)
                                               : call_function(stream, desc, false);
}

gtree_status gtree_call(gtree_stream *stream, gtree_function *function, gtree_tensor *const *inputs,
                        size_t input_count, gtree_tensor **outputs, size_t output_count) {
    REQUIRE(stream);
    const gtree_call_desc desc = {sizeof desc, function, inputs, input_count, outputs, output_count};
    return call_now(stream, &desc);
}

gtree_status gtree_call_with(gtree_stream *stream, const gtree_call_desc *desc) {
    REQUIRE(stream);
    REQUIRE(desc);
    gtree_call_desc resized;
    GTREE_TRY(SIZED_BORROW(gtree_call_desc, desc, resized));
    return call_now(stream, desc);
}

gtree_status gtree_prepare(gtree_stream *stream, const gtree_call_desc *desc) {
    REQUIRE(stream);
    REQUIRE(desc);
    gtree_call_desc given;
    GTREE_TRY(SIZED_READ(gtree_call_desc, given, desc));
    return call_with_extras(stream, &given, true);
}

gtree_status gtree_prepare_collective(gtree_stream *stream, const gtree_call_desc *desc) {
    REQUIRE(stream);
    REQUIRE(desc);
    if (stream_is_nested(stream))
        return FAIL(GTREE_INVALID_STATE, "gtree_prepare_collective is refused inside a body or an op");
    GTREE_TRY(stream_flush(stream)); /* Deferred work is no part of the call. */
    stream->tree->prepares_collectives = true;
    const gtree_status status = gtree_prepare(stream, desc);
    stream->tree->prepares_collectives = false;
    return status;
}

gtree_status gtree_lift(gtree_stream *stream, const gtree_call_desc *desc) {
    REQUIRE(stream);
    REQUIRE(desc);
    gtree_call_desc given;
    GTREE_TRY(SIZED_READ(gtree_call_desc, given, desc));
    GTREE_TRY(call_validate(stream, &given));
    if (!given.function->captured.body || stream_is_nested(stream))
        return FAIL(GTREE_INVALID_STATE, "gtree_lift is for a captured function, outside any body");
    if (stream->is_asleep) return stream_refuse_asleep(stream);
    GTREE_TRY(admit_inputs(stream, &given));
    call now = {{given.function, given.key},
                stream->tree->room.inputs.items,
                given.parameters,
                .input_count = (uint32_t)given.input_count,
                .prepare_only = true};
    const gtree_status status = capture_lift(stream, given.function, &now);
    return status == GTREE_OK ? status : error_context(status, "%s", given.function->desc.name);
}
