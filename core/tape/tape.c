#include "tape/tape.h"

#include "tensor/handles.h"

gtree_status tape_create(gtree_tensor *const *inputs, size_t input_count, size_t parameter_count,
                         tape **made) {
    tape *self = host_allocate(1, sizeof *self + input_count * sizeof(tape_input));
    if (!self || ARRAY_RESERVE(self->buffers, input_count) != GTREE_OK) {
        host_free(self);
        return GTREE_OUT_OF_MEMORY;
    }
    self->inputs = (tape_input *)(self + 1);
    self->input_count = (uint32_t)input_count;
    self->parameter_count = (uint32_t)parameter_count;
    for (size_t i = 0; i < input_count; i++) {
        self->inputs[i] = (tape_input){inputs[i]->layout, tensor_alignment(inputs[i])};
        self->buffers.items[self->buffers.count++] =
            (buffer){BUFFER_INPUT, inputs[i]->layout.bytes, .result = NONE};
    }
    *made = self;
    return GTREE_OK;
}

void tape_free(gtree_stream *stream, void *object) {
    tape *self = object;
    if (!self) return;
    for (size_t i = 0; i < self->commands.count; i++) command_free(stream, self->commands.items[i]);
    for (size_t i = 0; i < self->outsides.count; i++) {
        storage *outside = self->buffers.items[self->outsides.items[i]].outside;
        outside->pins--;
        tensor_drop(&outside->base);
    }
    ARRAY_FREE(self->buffers);
    ARRAY_FREE(self->commands);
    ARRAY_FREE(self->results);
    ARRAY_FREE(self->outputs);
    ARRAY_FREE(self->outsides);
    ARRAY_FREE(self->written);
    ARRAY_FREE(self->spans);
    host_free(self->users);
    host_free(self->parameter_users);
    host_free(self);
}

static gtree_status add_buffer(tape *self, buffer added, uint32_t *index) {
    if (self->buffers.count >= (size_t)4 * GTREE_MAX_COMMANDS)
        return FAIL(GTREE_LIMIT_EXCEEDED, "a tape has at most %d tensors", 4 * GTREE_MAX_COMMANDS);
    *index = (uint32_t)self->buffers.count;
    return ARRAY_PUSH(self->buffers, added);
}

gtree_status tape_add_local(tape *self, uint64_t size, uint32_t *index) {
    return add_buffer(self, (buffer){BUFFER_LOCAL, size, .result = NONE}, index);
}

gtree_status tape_add_outside(tape *self, table *seen, storage *outside, uint32_t *index) {
    const uintptr_t known = (uintptr_t)table_find(seen, (uintptr_t)outside);
    *index = (uint32_t)known - 1;
    if (known) return GTREE_OK;
    GTREE_TRY(table_reserve(seen, seen->count + 1));
    GTREE_TRY(ARRAY_RESERVE(self->outsides, self->outsides.count + 1));
    GTREE_TRY(add_buffer(self, (buffer){BUFFER_OUTSIDE, outside->size, outside, .result = NONE}, index));
    self->outsides.items[self->outsides.count++] = *index;
    tensor_hold(&outside->base);
    outside->pins++;
    return table_insert(seen, (uintptr_t)outside, (void *)((uintptr_t)*index + 1));
}

gtree_status tape_add_result(tape *self, uint32_t local, uint32_t first_output, const gtree_layout *layout) {
    buffer *kept = &self->buffers.items[local];
    GTREE_TRY(ARRAY_PUSH(self->results, (result){local, first_output, kept->writes, false, *layout}));
    kept->result = (uint32_t)self->results.count - 1;
    return GTREE_OK;
}

static gtree_status make_room(tape *self, const tape_command *command) {
    if (self->commands.count >= GTREE_MAX_COMMANDS)
        return FAIL(GTREE_LIMIT_EXCEEDED, "a tape has at most %d commands; split the function",
                    GTREE_MAX_COMMANDS);
    for (uint32_t i = 0; i < command->parameter_count; i++)
        if (command->parameters[i].parameter >= self->parameter_count)
            return FAIL(GTREE_INVALID_ARGUMENT, "%s: a parameter was kept and used outside its body",
                        command->form->name);
    GTREE_TRY(ARRAY_RESERVE(self->commands, self->commands.count + 1));
    return ARRAY_RESERVE(self->written, self->written.count + command->form->buffer_count);
}

gtree_status tape_add_command(gtree_stream *stream, tape *self, tape_command *command) {
    const gtree_status status = make_room(self, command);
    if (status != GTREE_OK) {
        command_free(stream, command);
        return status;
    }
    self->commands.items[self->commands.count++] = command;
    for (uint32_t i = 0; i < command->form->buffer_count; i++) {
        if (!(command->form->buffers[i].access & GTREE_WRITE)) continue;
        buffer *target = &self->buffers.items[command->uses[i].buffer];
        if (!target->writes++ && target->kind != BUFFER_LOCAL)
            self->written.items[self->written.count++] = command->uses[i].buffer;
    }
    return GTREE_OK;
}

/* With no `users` yet it counts, and with them it fills the lists in. A command may be listed twice. */
static void list_users(tape *self) {
    for (uint32_t index = 0; index < self->commands.count; index++) {
        const tape_command *command = self->commands.items[index];
        const uint32_t buffers = command->form->buffer_count;
        for (uint32_t i = 0; i < buffers + command->parameter_count; i++) {
            user_list *list = i < buffers
                                  ? &self->buffers.items[command->uses[i].buffer].users
                                  : &self->parameter_users[command->parameters[i - buffers].parameter];
            if (self->users) self->users[list->start + list->count] = index;
            list->count++;
        }
    }
}

static gtree_status find_users(tape *self) {
    TRY_ALLOCATE(self->parameter_users, self->parameter_count);
    list_users(self);
    uint32_t total = 0;
    for (size_t i = 0; i < self->buffers.count + self->parameter_count; i++) {
        user_list *list = i < self->buffers.count ? &self->buffers.items[i].users
                                                  : &self->parameter_users[i - self->buffers.count];
        const uint32_t count = list->count;
        *list = (user_list){total, 0};
        total += count;
    }
    TRY_ALLOCATE(self->users, total);
    list_users(self);
    for (buffer *each = self->buffers.items; each != self->buffers.items + self->buffers.count; each++) {
        const uint32_t *users = self->users + each->users.start;
        each->first = each->users.count ? users[0] : NONE;
        each->last = each->users.count ? users[each->users.count - 1] : NONE;
        for (uint32_t i = 0; i < each->users.count; i++)
            each->used_by_native |= self->commands.items[users[i]]->form->kind == GTREE_COMMAND_NATIVE;
    }
    return GTREE_OK;
}

/* A temporary of the right size that dies here, and that the command reads only element for element. */
static uint32_t find_replaced(const tape *self, uint32_t index) {
    const tape_command *command = self->commands.items[index];
    if (command->gives == NONE || self->buffers.items[command->gives].first != index) return NONE;
    for (uint32_t i = 0; i < command->form->buffer_count; i++) {
        const uint32_t candidate = command->uses[i].buffer;
        const buffer *dying = &self->buffers.items[candidate];
        bool fits = dying->kind == BUFFER_LOCAL && dying->result == NONE && dying->last == index &&
                    dying->size == self->buffers.items[command->gives].size;
        for (uint32_t k = 0; fits && k < command->form->buffer_count; k++)
            fits = command->uses[k].buffer != candidate || command->uses[k].replaceable;
        if (fits) return candidate;
    }
    return NONE;
}

gtree_status tape_finish(tape *self, gtree_tensor *const *inputs) {
    GTREE_TRY(find_users(self));
    for (uint32_t i = 0; i < self->commands.count; i++)
        self->commands.items[i]->takes = find_replaced(self, i);
    return overlaps_record(self, inputs);
}

void tape_build_outputs(gtree_stream *stream, const tape *self, gtree_tensor *const *inputs,
                        storage *const *results, gtree_tensor **outputs) {
    for (size_t i = 0; i < self->outputs.count; i++) {
        const output *row = &self->outputs.items[i];
        const buffer *source = row->buffer == NONE ? NULL : &self->buffers.items[row->buffer];
        if (!source)
            outputs[i] = NULL;
        else if (row->is_base)
            outputs[i] = &results[source->result]->base;
        else if (source->kind == BUFFER_INPUT)
            outputs[i] = view_take(stream, inputs[row->buffer]->storage, &row->layout,
                                   inputs[row->buffer]->offset + row->offset);
        else
            outputs[i] = view_take(stream, source->outside ? source->outside : results[source->result],
                                   &row->layout, row->offset);
    }
    for (size_t i = 0; i < self->results.count; i++)
        if (!self->results.items[i].is_output) tensor_drop(&results[i]->base);
}
