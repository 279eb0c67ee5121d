/* A node's bound commands, the backend's graphs of them, and their patching. */
#include "op/scalar.h"
#include "tree/tree.h"

static bool is_patchable(const node *self, const tape_command *command) {
    for (uint32_t i = 0; i < command->form->buffer_count; i++)
        if (self->bindings[command->uses[i].buffer] == BIND_PATCHED && command->form->buffers[i].size)
            return true;
    return command->parameter_count != 0;
}

gtree_status node_bind_commands(gtree_stream *stream, node *self, const gtree_scalar *parameters) {
    const tape *traced = self->variant->tape;
    size_t size = 0;
    for (size_t i = 0; i < traced->commands.count; i++) size += traced->commands.items[i]->form_size;
    char *room;
    TRY_ALLOCATE(room, size);
    self->command_room = room;
    for (uint32_t i = 0; i < traced->parameter_count; i++) self->parameters[i] = parameters[i];
    for (size_t i = 0; i < traced->commands.count; i++) {
        const tape_command *command = traced->commands.items[i];
        self->commands[i] = bound_clone(command->form, command->form_size, room);
        self->commands[i]->patchable = is_patchable(self, command);
        command_bind(command, self->commands[i], self->where, self->parameters,
                     device_has_pointers(stream->device));
        room += command->form_size;
    }
    return GTREE_OK;
}

/* Commands that a graph cannot hold run between graphs. */
static gtree_status split(const gtree_backend *backend, node *self) {
    const tape *traced = self->variant->tape;
    self->pieces.count = 0;
    for (uint32_t i = 0; i < traced->commands.count; i++) {
        const bool is_graph = backend->build_graph && !traced->commands.items[i]->uncapturable &&
                              (backend->patch_graph || !self->commands[i]->patchable);
        if (!i || self->pieces.items[self->pieces.count - 1].is_graph != is_graph)
            GTREE_TRY(ARRAY_PUSH(self->pieces, (piece){i, 0, is_graph}));
        self->pieces.items[self->pieces.count - 1].count++;
    }
    return GTREE_OK;
}

static gtree_status build_piece(gtree_stream *stream, node *self, piece *part) {
    size_t culprit = SIZE_MAX;
    void *graph = NULL;
    const gtree_status status = DEVICE_CALL(stream->device, build_graph, stream->queue.handle,
                                            (const gtree_command *const *)self->commands + part->first,
                                            part->count, &culprit, &graph);
    if (status == GTREE_OK) part->graph = graph;
    if (status == GTREE_OK || culprit >= part->count) return status;
    tape_command *guilty = self->variant->tape->commands.items[part->first + culprit];
    /* The next attempt goes around it. */
    guilty->uncapturable |= guilty->form->kind == GTREE_COMMAND_NATIVE && status != GTREE_OUT_OF_MEMORY;
    return error_context(status, "command %zu, %s", part->first + culprit, guilty->form->name);
}

gtree_status node_build(gtree_stream *stream, node *self, const call *now) {
    GTREE_TRY(node_try_native_commands(stream, self, now));
    gtree_status status = split(&stream->device->backend, self);
    for (size_t i = 0; i < self->pieces.count && status == GTREE_OK; i++)
        if (self->pieces.items[i].is_graph) status = build_piece(stream, self, &self->pieces.items[i]);
    if (status != GTREE_OK) {
        node_drop_graphs(stream, self);
        return status;
    }
    self->state = NODE_BUILT;
    const tape *traced = self->variant->tape;
    bool is_plain = self->pieces.count == 1 && !traced->parameter_count && !stream->tree->is_watched;
    for (size_t i = 0; i < self->movers.count; i++)
        is_plain &= self->movers.items[i] < traced->input_count &&
                    self->bindings[self->movers.items[i]] == BIND_PATCHED;
    self->sole_graph = is_plain ? self->pieces.items[0].graph : NULL;
    const gtree_function *function = self->variant->routine->function;
    self->is_simple = self->sole_graph && self->variant->identity == function && function &&
                      !function->donates && traced->outputs_are_results;
    return GTREE_OK;
}

static size_t mark_users(node *self, user_list users, size_t count) {
    const uint32_t *indices = self->variant->tape->users + users.start;
    for (uint32_t i = 0; i < users.count; i++) {
        if (self->is_changed[indices[i]] || !self->commands[indices[i]]->patchable) continue;
        self->is_changed[indices[i]] = true;
        self->changed[count++] = indices[i];
    }
    return count;
}

static size_t find_changes(node *self, const call *now) {
    const tape *traced = self->variant->tape;
    size_t count = 0;
    for (size_t i = 0; i < self->movers.count; i++) {
        const uint32_t index = self->movers.items[i];
        const buffer *each = &traced->buffers.items[index];
        const location at =
            each->kind == BUFFER_INPUT ? tensor_location(now->inputs[index]) : now->results[each->result]->at;
        if (each->kind == BUFFER_INPUT) self->addresses[index] = at.address;
        if (self->bindings[index] != BIND_PATCHED || at.address == self->where[index].address) continue;
        self->where[index] = at;
        count = mark_users(self, each->users, count);
    }
    for (uint32_t i = 0; i < traced->parameter_count; i++) {
        if (scalar_same(&self->parameters[i], &now->parameters[i])) continue;
        self->parameters[i] = now->parameters[i];
        count = mark_users(self, traced->parameter_users[i], count);
    }
    return count;
}

/* Each piece gathers its own changes at the front of the list, counted from its start. */
static gtree_status patch_pieces(gtree_stream *stream, node *self, size_t count) {
    uint32_t *changed = self->changed;
    for (const piece *part = self->pieces.items; count; part++) {
        size_t own = 0;
        for (size_t i = 0; i < count; i++) {
            const uint32_t index = changed[i] - part->first;
            if (index >= part->count) continue;
            changed[i] = changed[own];
            changed[own++] = index;
        }
        if (own && part->graph)
            GTREE_TRY(DEVICE_CALL(stream->device, patch_graph, stream->queue.handle, part->graph,
                                  (const gtree_command *const *)self->commands + part->first, part->count,
                                  changed, own));
        changed += own;
        count -= own;
    }
    return GTREE_OK;
}

void node_rebind(gtree_stream *stream, node *self, const call *now) {
    const size_t count = find_changes(self, now);
    for (size_t i = 0; i < count; i++) {
        const uint32_t index = self->changed[i];
        self->is_changed[index] = false;
        command_bind(self->variant->tape->commands.items[index], self->commands[index], self->where,
                     self->parameters, device_has_pointers(stream->device));
    }
    if (!count || self->state != NODE_BUILT) return;
    self->variant->routine->counts.patches += count;
    if (!stream->device->backend.patch_graph || patch_pieces(stream, self, count) == GTREE_OK) return;
    variant_back_off(stream, self->variant);
    node_drop_graphs(stream, self);
}

static gtree_status run_commands(gtree_stream *stream, const node *self, size_t first, size_t count) {
    for (size_t i = first; i < first + count; i++) GTREE_TRY(bound_run(stream, self->commands[i]));
    return GTREE_OK;
}

gtree_status node_submit(gtree_stream *stream, node *self) {
    if (self->state != NODE_BUILT) return run_commands(stream, self, 0, self->variant->tape->commands.count);
    for (size_t i = 0; i < self->pieces.count; i++) {
        const piece *part = &self->pieces.items[i];
        GTREE_TRY(part->graph ? DEVICE_CALL(stream->device, launch_graph, stream->queue.handle, part->graph)
                              : run_commands(stream, self, part->first, part->count));
    }
    return GTREE_OK;
}
