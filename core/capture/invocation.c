#include "capture/invocation.h"

#include "capture/handles.h"
#include "capture/order.h"

#include <stdlib.h>

static gtree_status refuse(void) {
    return FAIL(GTREE_INVALID_STATE,
                "a captured body may only enqueue its own work, on the native stream; make "
                "tensors outside it, and pass them as inputs");
}

static gtree_status refuse_create(gtree_stream *stream, const gtree_layout *layout, gtree_tensor **tensor) {
    (void)stream, (void)layout, (void)tensor;
    return refuse();
}

static gtree_status refuse_submit(gtree_stream *stream, const request *from) {
    (void)stream;
    request_discard(from);
    return refuse();
}

static gtree_status refuse_apply(gtree_stream *stream, const struct op_binding *op,
                                 const gtree_apply_desc *desc, gtree_tensor **outputs) {
    (void)stream, (void)op, (void)desc, (void)outputs;
    return refuse();
}

static gtree_status refuse_flush(gtree_stream *stream) {
    (void)stream;
    return refuse();
}

static const sink refusing_sink = {refuse_create, refuse_submit, refuse_apply, refuse_flush};

invocation *invocation_on_this_thread(gtree_stream *stream) {
    return stream && thread_traced_stream() == stream ? stream->capture->running : NULL;
}

gtree_status invocation_of_body(gtree_stream *stream, const char *caller, invocation **found) {
    *found = invocation_on_this_thread(stream);
    if (!*found)
        return FAIL(GTREE_INVALID_STATE, "%s: this thread is running no captured body on the stream", caller);
    return (*found)->is_in_callback
               ? FAIL(GTREE_INVALID_STATE, "%s is refused inside a section's function", caller)
               : GTREE_OK;
}

uint64_t invocation_address_of(const invocation *self, const void *pointer) {
    return device_has_pointers(self->stream->device) ? (uintptr_t)pointer
                                                     : handles_find_address(self->seen, pointer);
}

void invocation_mark(invocation *self) {
    gtree_device *device = self->stream->device;
    self->mark++;
    if (self->captures && self->marking == GTREE_OK)
        self->marking = DEVICE_CALL(device, mark_capture, self->seen->capture);
}

uint64_t invocation_planned_address(const invocation *self, size_t index, memory_kind kind, uint64_t size) {
    if (!self->model || index >= self->model->buffers.count) return 0;
    const seen_buffer *planned = &self->model->buffers.items[index];
    return planned->kind == kind && planned->size == size ? self->addresses[index] : 0;
}

typedef struct input_span {
    uint64_t address, size;
    uint32_t input;
} input_span;

static int by_address(const void *a, const void *b) {
    const input_span *first = a, *second = b;
    if (first->address != second->address) return first->address < second->address ? -1 : 1;
    return (first->input > second->input) - (first->input < second->input);
}

/* Inputs that overlap become one buffer, so that they move together. `groups` gets each input's lowest
 * partner, and `extents` the size of the buffer that each such input starts. */
static gtree_status group_inputs(const call *now, uint32_t *groups, uint64_t *extents) {
    input_span *spans;
    TRY_ALLOCATE(spans, now->input_count);
    size_t count = 0;
    for (uint32_t i = 0; i < now->input_count; i++) {
        groups[i] = NONE;
        if (now->inputs[i].layout->bytes)
            spans[count++] = (input_span){operand_address(&now->inputs[i]), now->inputs[i].layout->bytes, i};
    }
    qsort(spans, count, sizeof *spans, by_address);
    for (size_t i = 0, first = 0; i < count; i++) {
        if (spans[i].address >= spans[first].address + extents[spans[first].input]) first = i;
        uint64_t *extent = &extents[spans[first].input];
        *extent = MAX(*extent, spans[i].address + spans[i].size - spans[first].address);
        groups[spans[i].input] = spans[first].input;
    }
    host_free(spans);
    return GTREE_OK;
}

/* Where the body is to find the buffer that starts with this input. */
static gtree_status place_input(invocation *self, const operand *input, uint32_t buffer, uint64_t size,
                                uint64_t *address) {
    *address = invocation_planned_address(self, buffer, MEMORY_INPUT, size);
    if (*address) return GTREE_OK;
    *address = operand_address(input);
    if (!self->captures || !(input->flags & GTREE_INPUT_DESTINATION)) return GTREE_OK;
    const uint64_t skew = *address % BLOCK_ALIGNMENT;
    GTREE_TRY(heap_allocate(&self->stream->store, &self->stream->capture->heap, skew + size, false, address));
    *address += skew;
    return GTREE_OK;
}

static gtree_status list_inputs(invocation *self, uint32_t *groups, uint64_t *extents, uint32_t *buffers) {
    const call *now = self->call;
    observation *seen = self->seen;
    GTREE_TRY(ARRAY_RESERVE(self->live, now->input_count));
    if (self->model) GTREE_TRY(ARRAY_RESERVE(seen->buffers, self->model->buffers.count));
    if (self->model) GTREE_TRY(ARRAY_RESERVE(seen->events, 2 * self->model->buffers.count));
    GTREE_TRY(group_inputs(now, groups, extents));
    for (uint32_t i = 0; i < now->input_count; i++) {
        if (groups[i] != i) continue;
        buffers[i] = (uint32_t)seen->buffers.count;
        seen_buffer added = {MEMORY_INPUT, 0, extents[i], 0, NONE, i};
        GTREE_TRY(place_input(self, &now->inputs[i], buffers[i], extents[i], &added.address));
        GTREE_TRY(ARRAY_PUSH(seen->buffers, added));
        address_map_add(&self->live, added.address, added.size, buffers[i]);
    }
    for (uint32_t i = 0; i < now->input_count; i++) {
        if (groups[i] == NONE) continue;
        seen_buffer *whole = &seen->buffers.items[buffers[groups[i]]];
        seen->inputs[i] =
            whole->address + (operand_address(&now->inputs[i]) - operand_address(&now->inputs[groups[i]]));
        whole->is_static |= (now->inputs[i].flags & GTREE_INPUT_STATIC) != 0;
    }
    return GTREE_OK;
}

static gtree_status add_inputs(invocation *self) {
    const size_t count = self->call->input_count;
    uint64_t *room;
    TRY_ALLOCATE(room, 2 * count);
    uint32_t *indices = (uint32_t *)(room + count);
    const gtree_status status = list_inputs(self, indices, room, indices + count);
    host_free(room);
    return status;
}

static gtree_status point_at_input(const invocation *self, uint32_t index, void **pointer) {
    const uint64_t address = self->seen->inputs[index];
    *pointer = (void *)(uintptr_t)address;
    if (!address || device_has_pointers(self->stream->device)) return GTREE_OK;
    const seen_buffer *whole = &self->seen->buffers.items[address_map_find(&self->live, address)];
    *pointer = whole->handle;
    if (address == whole->address) return GTREE_OK;
    return FAIL(GTREE_UNSUPPORTED,
                "input %u starts inside another, which a memory handle of %s cannot express", index,
                self->stream->device->name);
}

static gtree_status call_body(invocation *self, void *native) {
    const gtree_captured_desc *desc = &self->function->captured;
    const observation *seen = self->seen;
    void **room;
    TRY_ALLOCATE(room, 2 * (size_t)seen->input_count);
    const gtree_layout **layouts = (const gtree_layout **)room + seen->input_count;
    gtree_status status = GTREE_OK;
    for (uint32_t i = 0; i < seen->input_count && status == GTREE_OK; i++) {
        status = point_at_input(self, i, &room[i]);
        layouts[i] = self->call->inputs[i].layout;
    }
    self->native = native;
    self->has_begun = status == GTREE_OK;
    if (self->has_begun) gtree_fail(GTREE_OK, "the body failed");
    const gtree_captured_call given = {
        sizeof given,    self->stream, native, room, layouts, seen->parameters, self->call->signature.key,
        self->is_repeat, desc->user};
    self->given = &given;
    self->stream->capture->body_runs += self->has_begun;
    if (self->has_begun) status = desc->body(&given);
    self->given = NULL;
    host_free(room);
    if (status == GTREE_OK && self->has_broken_region)
        return FAIL(GTREE_INVALID_STATE, "the body went on after a region had failed");
    if (status != GTREE_OK || !self->is_in_section) return status;
    return FAIL(GTREE_INVALID_STATE, "the body did not end its section %s",
                seen->sections.items[seen->sections.count - 1].name);
}

typedef struct native_body {
    invocation *self;
    gtree_status *status;
} native_body;

/* The body's status goes around the backend, which must not take it for the device's. */
static gtree_status run_as_native(const gtree_native_call *given) {
    const native_body *body = given->block;
    *body->status = call_body(body->self, given->stream);
    return GTREE_OK;
}

/* As a native command, the body has the device's context current. */
static gtree_status call_on_native_stream(invocation *self) {
    gtree_device *device = self->stream->device;
    void *handle = self->stream->store.queue.handle;
    if (!device->backend.run_native)
        return call_body(self, device->backend.native_stream
                                   ? device->backend.native_stream(device->handle, handle)
                                   : NULL);
    gtree_status status = GTREE_OK;
    const gtree_command command = {GTREE_SIZED(gtree_command), GTREE_COMMAND_NATIVE,
                                   .name = self->function->desc.name, .native = run_as_native,
                                   .block = &(native_body){self, &status}};
    const gtree_status ran = DEVICE_CALL(device, run_native, handle, &command);
    return status != GTREE_OK ? status : ran;
}

/* While the body runs, the stream takes no other work, and the host can neither step nor destroy it. */
static gtree_status call_guarded(invocation *self) {
    gtree_stream *stream = self->stream;
    scope_mark scope;
    GTREE_TRY(scope_enter(&stream->scopes, &scope));
    const sink *outer_sink = stream->sink;
    gtree_stream *outer_stream = thread_begin_trace(stream);
    stream->sink = &refusing_sink;
    stream->nesting.is_captured = true;
    stream->capture->running = self;
    const gtree_status status = call_on_native_stream(self);
    stream->capture->running = NULL;
    stream->nesting.is_captured = false;
    stream->sink = outer_sink;
    thread_end_trace(outer_stream);
    scope_leave(&stream->scopes, scope);
    return status;
}

static gtree_status call_captured(invocation *self) {
    gtree_device *device = self->stream->device;
    const uint32_t flags = has_only_sections(self->function) ? GTREE_CAPTURE_PRIVATE_STREAM
                           : self->function->captured.flags & GTREE_CAPTURED_SPARE_DEFAULT_STREAM
                               ? 0
                               : GTREE_CAPTURE_GUARD_DEFAULT_STREAM;
    void *capture, *native;
    gtree_status status =
        DEVICE_CALL(device, begin_capture, self->stream->store.queue.handle, flags, &capture, &native);
    if (status == GTREE_UNSUPPORTED) return error_context(status, "cannot be captured");
    GTREE_TRY(status);
    self->seen->capture = capture;
    const capture_heap *heap = &self->stream->capture->heap;
    const size_t segments = heap->segments.count;
    status = call_guarded(self);
    const saved_error failure = error_save();
    const gtree_captured_node *const *nodes = NULL;
    size_t count = 0;
    /* The slot is called directly, since a capture must be ended even on a device that is lost. */
    const gtree_status ended =
        SLOT_CALL(end_capture, device->backend.end_capture(device->handle, capture, &nodes, &count));
    if (ended != GTREE_OK) return ended == GTREE_UNSUPPORTED ? ended : device_failed(device, ended);
    error_restore(&failure);
    if (status != GTREE_OK) return error_context(GTREE_UNSUPPORTED, "fails while it is being captured");
    GTREE_TRY(self->marking);
    for (size_t i = 0; i < count && heap->segments.count != segments; i++)
        self->seen->is_disturbed |= nodes[i]->kind == GTREE_NODE_ALLOCATE;
    return observation_set_nodes(self->seen, nodes, count);
}

/* What a failing body has written to its inputs stays written, as it would without the copies. */
static gtree_status call_with_handles(invocation *self) {
    store *home = &self->stream->store;
    GTREE_TRY(handles_stage_inputs(home, self->seen, self->call));
    const gtree_status status = call_guarded(self);
    GTREE_TRY(handles_restore_inputs(home, self->seen, self->call));
    return status;
}

gtree_status invoke(invocation *self) {
    store *home = &self->stream->store;
    self->broken_section = NONE;
    GTREE_TRY(observation_create(&self->function->captured, &self->seen));
    for (uint32_t i = 0; i < self->seen->parameter_count; i++)
        self->seen->parameters[i] = (self->parameters ? self->parameters : self->call->parameters)[i];
    heap_reset(&self->stream->capture->heap);
    home->queue.host_visible = true;
    gtree_status status = add_inputs(self);
    if (status == GTREE_OK)
        status = self->captures                            ? call_captured(self)
                 : device_has_pointers(home->queue.device) ? call_guarded(self)
                                                           : call_with_handles(self);
    ARRAY_FREE(self->live);
    ARRAY_FREE(self->noted);
    table_free(&self->originals);
    if (status == GTREE_OK) return GTREE_OK;
    observation_free(&home->queue, self->seen);
    self->seen = NULL;
    return status;
}
