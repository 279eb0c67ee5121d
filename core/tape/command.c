/* A tape's own copy of a command. */
#include "op/scalar.h"
#include "tape/tape.h"

static tape_command *allocate(size_t form_size, uint32_t buffer_count, uint32_t parameter_count) {
    const size_t head = round_up(sizeof(tape_command), ARGUMENT_ALIGNMENT);
    tape_command *command = host_allocate(1, head + form_size + buffer_count * sizeof(use) +
                                                 parameter_count * sizeof(parameter_use));
    if (!command) return NULL;
    command->form = (gtree_command *)((char *)command + head);
    command->form_size = form_size;
    command->uses = (use *)((char *)command->form + form_size);
    command->parameters = (parameter_use *)(command->uses + buffer_count);
    command->parameter_count = parameter_count;
    command->gives = command->takes = NONE;
    return command;
}

/* Copies what the form points at, and points it at the copies. */
static payload *make_payload(const gtree_stream *stream, const request *from, gtree_command *form) {
    char caller[CALLER_SIZE];
    runtime_describe_caller(stream->device->runtime, caller);
    const size_t block_size = from->native ? from->native->block_size : 0, name_length = strlen(from->name),
                 caller_size = strlen(caller) + 1;
    size_t attribute_bytes = 0;
    for (const gtree_attribute *each = from->attributes; each; each = each->next)
        attribute_bytes += round_up(each->struct_size, ARGUMENT_ALIGNMENT);
    payload *made = host_allocate(1, sizeof *made + round_up(block_size, ARGUMENT_ALIGNMENT) +
                                         attribute_bytes + name_length + caller_size);
    if (!made) return NULL;
    *made =
        (payload){1, from->kernel, from->native ? from->native->destroy : NULL, block_size, attribute_bytes};
    kernel_retain(from->kernel);
    char *next = (char *)made->bytes;
    if (block_size) form->block = memcpy(next, from->native->block, block_size);
    next += round_up(block_size, ARGUMENT_ALIGNMENT);
    for (const gtree_attribute **link = &form->attributes; *link;) {
        gtree_attribute *copy = memcpy(next, *link, (*link)->struct_size);
        next += round_up(copy->struct_size, ARGUMENT_ALIGNMENT);
        *link = copy;
        link = &copy->next;
    }
    form->name = memcpy(next, from->name, name_length + 1);
    memcpy(next + name_length, caller, caller_size);
    return made;
}

static void find_parameters(const request *from, parameter_use *found) {
    uint32_t value = 0;
    for (size_t i = 0; i < from->argument_count; i++) {
        const gtree_argument *argument = &from->arguments[i];
        if (argument->kind == GTREE_ARGUMENT_SCALAR && argument->as.scalar.parameter)
            *found++ =
                (parameter_use){argument->as.scalar.parameter - 1, value, (gtree_dtype)argument->detail};
        value += argument->kind != GTREE_ARGUMENT_EMBEDDED;
    }
}

gtree_status command_create(gtree_stream *stream, const request *from, tape_command **made) {
    uint32_t embedded[GTREE_MAX_ARGUMENTS];
    tape_command *command = allocate(bound_size(from), from->buffer_count, from->parameter_count);
    if (command)
        command->payload =
            make_payload(stream, from, bound_build(stream->device, from, command->form, embedded));
    if (!command || !command->payload) {
        host_free(command);
        request_discard(from);
        return GTREE_OUT_OF_MEMORY;
    }
    for (uint32_t i = 0; i < from->buffer_count; i++) command->uses[i].embedded = embedded[i];
    find_parameters(from, command->parameters);
    command->uncapturable = (from->native && (from->native->flags & GTREE_NATIVE_UNCAPTURABLE)) ||
                            (from->kind == GTREE_COMMAND_FILL && !stream->device->backend.fill);
    *made = command;
    return GTREE_OK;
}

gtree_status command_copy(const tape_command *from, tape_command **made) {
    tape_command *command = allocate(from->form_size, from->form->buffer_count, from->parameter_count);
    if (!command) return GTREE_OUT_OF_MEMORY;
    bound_clone(from->form, from->form_size, command->form);
    memcpy(command->uses, from->uses,
           from->form->buffer_count * sizeof(use) + from->parameter_count * sizeof(parameter_use));
    command->uncapturable = from->uncapturable;
    command->gives = from->gives;
    command->payload = from->payload;
    command->payload->references++;
    *made = command;
    return GTREE_OK;
}

static void free_payload(gtree_stream *stream, void *object) {
    (void)stream;
    payload *owned = object;
    if (owned->destroy) owned->destroy(owned->bytes);
    gtree_kernel_release(owned->kernel);
    host_free(owned);
}

void command_free(gtree_stream *stream, tape_command *command) {
    payload *owned = command->payload;
    host_free(command);
    if (--owned->references) return;
    if (owned->destroy)
        stream_retire(stream, free_payload, owned);
    else
        free_payload(stream, owned);
}

void command_bind(const tape_command *command, gtree_command *bound, const location *where,
                  const gtree_scalar *parameters, bool pointers) {
    for (uint32_t i = 0; i < bound->buffer_count; i++) {
        const use *each = &command->uses[i];
        command_point(command, bound, i, location_plus(where[each->buffer], each->offset), pointers);
    }
    for (uint32_t i = 0; i < command->parameter_count; i++) {
        const parameter_use *each = &command->parameters[i];
        scalar_store(parameters[each->parameter], each->dtype, bound->values[each->value]);
    }
}
