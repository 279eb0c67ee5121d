#include "tape/trace.h"

#include "op/op.h"
#include "tensor/cache.h"
#include "tensor/sharing.h"

static gtree_status find_buffer(gtree_stream *stream, const gtree_tensor *tensor, gtree_access access,
                                uint32_t *index, uint64_t *offset) {
    trace *self = stream->trace;
    storage *used = tensor->storage;
    const uint64_t input = stream_origin(stream, tensor);
    *offset = tensor->offset;
    if (input < stream->origin_count) {
        *index = (uint32_t)input;
        *offset -= self->inputs[input]->offset;
        return GTREE_OK;
    }
    if (used->base.home == stream && used->place == PLACE_TRACED) {
        *index = used->index;
        return GTREE_OK;
    }
    if (used->base.home == stream && used->place == PLACE_DEFERRED) {
        self->needs_flush = true;
        return FAIL(GTREE_INVALID_STATE, "it has not been computed yet");
    }
    GTREE_TRY(stream_use(stream, used, access));
    return tape_add_outside(self->tape, &self->outsides, used, index);
}

static gtree_status create(gtree_stream *stream, const gtree_layout *layout, gtree_tensor **tensor) {
    trace *self = stream->trace;
    uint32_t index;
    storage *made;
    GTREE_TRY(ARRAY_RESERVE(self->locals, self->locals.count + 1));
    GTREE_TRY(tape_add_local(self->tape, layout->bytes, &index));
    GTREE_TRY(storage_create(stream, layout, &made));
    made->place = PLACE_TRACED;
    made->index = index;
    SET_RELAXED(made->deferred, GTREE_WRITE);
    self->locals.items[self->locals.count++] = made;
    *tensor = tensor_hold(&made->base);
    return GTREE_OK;
}

static gtree_status submit(gtree_stream *stream, const request *from) {
    tape_command *command;
    GTREE_TRY(command_create(stream, from, &command));
    use *next = command->uses;
    for (size_t i = 0; i < from->argument_count; i++) {
        const gtree_argument *argument = &from->arguments[i];
        if (!argument_is_tensor(argument)) continue;
        const gtree_status status = find_buffer(stream, argument_tensor(argument),
                                                (gtree_access)argument->detail, &next->buffer, &next->offset);
        next++;
        if (status == GTREE_OK) continue;
        error_context(status, "%s: argument %zu", from->name, i);
        command_free(stream, command);
        return status;
    }
    return tape_add_command(stream, stream->trace->tape, command);
}

/* Marks the uses that output 0 could take over: those of a buffer whose every appearance among the inputs
 * qualifies. */
static void offer_replacement(gtree_stream *stream, const gtree_op_desc *op, const gtree_apply_desc *call,
                              const gtree_tensor *made, tape_command *command) {
    command->gives = made->storage->index;
    for (use *each = command->uses; each != command->uses + command->form->buffer_count; each++) {
        size_t appearances = 0, qualified = 0;
        for (size_t i = 0; i < call->input_count; i++) {
            const gtree_tensor *input = call->inputs[i];
            const uint64_t origin = stream_origin(stream, input);
            const bool is_local =
                input->storage->base.home == stream && input->storage->place == PLACE_TRACED;
            if ((origin < stream->origin_count ? origin
                 : is_local                    ? input->storage->index
                                               : NONE) != each->buffer)
                continue;
            appearances++;
            qualified +=
                (op->replaceable_inputs >> i & 1) && layout_same_elements(&input->layout, &made->layout);
        }
        each->replaceable = appearances && appearances == qualified;
    }
}

static gtree_status apply(gtree_stream *stream, const op_binding *binding, const gtree_apply_desc *call,
                          gtree_tensor **outputs) {
    const tape *growing = stream->trace->tape;
    const size_t before = growing->commands.count;
    GTREE_TRY(op_expand(stream, binding, call, outputs));
    if (binding->op.replaceable_inputs && call->output_count && growing->commands.count == before + 1)
        offer_replacement(stream, &binding->op, call, outputs[0], growing->commands.items[before]);
    return GTREE_OK;
}

/* Those that have no memory by now never will. */
static void let_go_of_locals(trace *self, residence fate) {
    for (size_t i = 0; i < self->locals.count; i++) {
        storage *local = self->locals.items[i];
        if (local->place == PLACE_TRACED) local->place = fate;
        SET_RELAXED(local->deferred, 0);
        tensor_drop(&local->base);
    }
    ARRAY_FREE(self->locals);
}

static gtree_status run_so_far(gtree_stream *stream, trace *self) {
    tape *so_far = self->tape;
    /* The held ones go to the front, where they serve as the list of results. */
    for (size_t i = 0; i < self->locals.count; i++) {
        storage *local = self->locals.items[i];
        if (!storage_is_held(local)) continue;
        GTREE_TRY(tape_add_result(so_far, local->index, 0, &local->base.layout));
        self->locals.items[i] = self->locals.items[so_far->results.count - 1];
        self->locals.items[so_far->results.count - 1] = local;
        storage_count_writes(local, so_far->buffers.items[local->index].writes);
    }
    GTREE_TRY(tape_finish(so_far, self->inputs));
    for (size_t i = 0; i < so_far->written.count; i++)
        GTREE_TRY(
            stream_use(stream, tape_external(so_far, self->inputs, so_far->written.items[i]), GTREE_WRITE));
    bool started = false;
    tape_count_writes(so_far, self->inputs);
    return tape_run(stream, so_far, &(tape_operands){self->inputs, self->parameters, self->locals.items},
                    &started);
}

/* The body needs a value. It is never restarted: what it has issued runs, and it carries on lazily. */
static gtree_status flush(gtree_stream *stream) {
    trace *self = stream->trace;
    if (self->why_not_run)
        return FAIL(GTREE_INVALID_STATE, "the body reads a value, takes an address or synchronizes, %s",
                    self->why_not_run);
    self->has_run = true;
    stream->trace = NULL;
    stream->first_origin += self->input_count; /* A later trace must not take our inputs for its own. */
    stream->origin_count = 0;
    stream->sink = stream->deferring_sink;
    const gtree_status status = run_so_far(stream, self);
    for (size_t i = 0; status != GTREE_OK && i < self->locals.count; i++)
        cache_revoke(stream, self->locals.items[i], PLACE_FAILED);
    let_go_of_locals(self, PLACE_FAILED);
    return status;
}

/* The other tensor joins the tape even if no command uses it, so that later calls are compared with it too.
 */
static void compare(gtree_stream *stream, const gtree_tensor *input, const gtree_tensor *other) {
    trace *self = stream->trace;
    uint32_t index;
    uint64_t offset;
    if (other->storage->base.home->device != input->storage->base.home->device) return;
    self->tape->was_compared = true;
    self->tape->exact_overlaps |= storages_may_meet(input->storage, other->storage);
    if (self->failure != GTREE_OK) return;
    self->failure = find_buffer(stream, other, GTREE_READ, &index, &offset);
    if (self->failure != GTREE_OK) self->why_failed = error_save();
}

static const sink tracing_sink = {create, submit, apply, flush, compare};

gtree_status trace_begin(gtree_stream *stream, trace *self) {
    GTREE_TRY(tape_create(self->inputs, self->input_count, self->parameter_count, &self->tape));
    self->outer_sink = stream->sink;
    stream->sink = &tracing_sink;
    stream->trace = self;
    stream->traced_inputs = self->inputs;
    stream->origin_count = self->input_count;

    return GTREE_OK;
}

gtree_status trace_proxy(gtree_stream *stream, size_t index, gtree_tensor **proxy) {
    gtree_tensor *input = stream->traced_inputs[index];
    GTREE_TRY(view_create(stream, input, &input->layout, 0, proxy));
    (*proxy)->origin = stream->first_origin + index;
    return GTREE_OK;
}

static gtree_status add_output(gtree_stream *stream, tape *to, const gtree_tensor *tensor, output *row) {
    row->layout = tensor->layout;
    GTREE_TRY(find_buffer(stream, tensor, GTREE_READ, &row->buffer, &row->offset));
    buffer *source = &to->buffers.items[row->buffer];
    source->returned = true;
    if (source->kind == BUFFER_LOCAL) {
        if (source->result == NONE)
            GTREE_TRY(
                tape_add_result(to, row->buffer, (uint32_t)to->outputs.count, &tensor->storage->base.layout));
        result *kept = &to->results.items[source->result];
        row->is_base = tensor_is_base(tensor) && !kept->is_output;
        kept->is_output |= row->is_base;
    }
    to->view_count += !row->is_base;
    return GTREE_OK;
}

gtree_status trace_set_outputs(gtree_stream *stream, trace *self, gtree_tensor *const *outputs,
                               size_t count) {
    tape *to = self->tape;
    if (self->failure != GTREE_OK)
        return FAIL(self->failure, "a tensor that was compared with an input could not join the tape: %s",
                    self->why_failed.text);
    if (count && !(to->outputs.items = host_allocate(count, sizeof(output)))) return GTREE_OUT_OF_MEMORY;
    to->outputs.capacity = count;
    for (; to->outputs.count < count; to->outputs.count++) {
        output *row = &to->outputs.items[to->outputs.count];
        row->buffer = NONE;
        const gtree_status status =
            outputs[to->outputs.count] ? add_output(stream, to, outputs[to->outputs.count], row) : GTREE_OK;
        if (status != GTREE_OK) return error_context(status, "output %zu", to->outputs.count);
    }
    to->outputs_are_results = !to->view_count && to->results.count == count;

    return GTREE_OK;
}

void trace_end(gtree_stream *stream, trace *self) {
    let_go_of_locals(self, PLACE_ESCAPED);
    table_free(&self->outsides);
    stream->sink = self->outer_sink;
    stream->trace = NULL;
    stream->first_origin += self->input_count;
    stream->origin_count = 0;
}
