/* A graph is a sequence of steps: a command buffer for each run of commands that the driver can record, and a
 * loose step for each other command. Without the extension every step is loose. */
#include "backend.h"

#include <stdlib.h>
#include <string.h>

/* One for each command. */
typedef struct step {
    /* A launch has its own kernel, since PoCL 3.1 reads the arguments when a command buffer runs. */
    cl_kernel instance;
    bool is_recorded;
    command_buffer buffer; /* On the first step of a recorded run. */
    cl_event running;      /* The buffer's latest run, where the driver allows one at a time. */
    gtree_command loose;   /* Its arrays are in `storage`. A launch keeps only its shape. */
    void *storage;
} step;

typedef struct opencl_graph {
    size_t count;
    step steps[];
} opencl_graph;

/* The command buffer that is being recorded. */
typedef struct recorder {
    const command_buffer_calls *calls;
    cl_command_queue queue;
    command_buffer buffer;
    cl_uint recorded; /* Commands in it. */
    cl_uint last;     /* The sync point of the latest. */
} recorder;

static size_t padded(size_t size) {
    return (size + _Alignof(max_align_t) - 1) / _Alignof(max_align_t) * _Alignof(max_align_t);
}

static void *append(char **end, const void *bytes, size_t size) {
    void *copy = *end;
    if (size) memcpy(copy, bytes, size);
    *end += padded(size);
    return copy;
}

static size_t value_size(const gtree_command *command, uint32_t index) {
    return command->sizes[index] ? command->sizes[index] : sizeof(gtree_buffer);
}

/* The core's limits on arguments keep these sums small. */
static gtree_status keep_loose(step *self, const gtree_command *command) {
    self->loose = (gtree_command){GTREE_SIZED(gtree_command), command->kind, .shape = command->shape,
                                  .native = command->native, .block = command->block};
    if (command->kind == GTREE_COMMAND_LAUNCH) return GTREE_OK;
    const size_t count = command->argument_count, buffer_bytes = command->buffer_count * sizeof(gtree_buffer);
    size_t total = padded(buffer_bytes) + padded(count * sizeof(uint32_t)) + padded(count * sizeof(void *));
    for (uint32_t i = 0; i < count; i++) total += padded(value_size(command, i));
    char *end = self->storage = malloc(total + 1);
    if (!end) return out_of_host_memory();
    self->loose.buffers = append(&end, command->buffers, buffer_bytes);
    self->loose.sizes = append(&end, command->sizes, count * sizeof(uint32_t));
    void **values = append(&end, command->values, count * sizeof(void *));
    for (uint32_t i = 0; i < count; i++) values[i] = append(&end, command->values[i], value_size(command, i));
    self->loose.values = values;
    return GTREE_OK;
}

static bool can_record(const command_buffer_calls *calls, gtree_command_kind kind) {
    return (kind == GTREE_COMMAND_LAUNCH && calls->launch) || (kind == GTREE_COMMAND_COPY && calls->copy) ||
           (kind == GTREE_COMMAND_FILL && calls->fill);
}

/* Each command waits for the one before: early revisions do not promise that the queue's order applies. */
static gtree_status record(recorder *self, cl_kernel instance, const gtree_command *command) {
    const cl_uint previous = self->last, wait_count = self->recorded++ ? 1 : 0;
    const cl_uint *waits = wait_count ? &previous : NULL;
    const gtree_buffer *to = command->buffers;
    cl_int result;
    if (command->kind == GTREE_COMMAND_COPY) {
        result = self->calls->copy(self->buffer, NULL, NULL, to->address, command->buffers[1].address,
                                   to->size, wait_count, waits, &self->last, NULL);
    } else if (command->kind == GTREE_COMMAND_FILL) {
        result = self->calls->fill(self->buffer, NULL, NULL, to->address, command->values[1],
                                   command->sizes[1], to->size, wait_count, waits, &self->last, NULL);
    } else {
        const launch_range range = launch_range_of(&command->shape);
        result = self->calls->launch(self->buffer, NULL, NULL, instance, 3, NULL, range.global, range.local,
                                     wait_count, waits, &self->last, NULL);
    }
    return check(result, "to record a command");
}

static gtree_status end_run(recorder *self) {
    command_buffer buffer = self->buffer;
    self->buffer = NULL;
    self->recorded = 0;
    return buffer ? check(self->calls->finalize(buffer), "to finish a command buffer") : GTREE_OK;
}

static gtree_status add_step(recorder *self, step *added, const gtree_command *command) {
    if (command->kind == GTREE_COMMAND_LAUNCH) GTREE_TRY(kernel_instantiate(command, &added->instance));
    added->is_recorded = can_record(self->calls, command->kind);
    if (!added->is_recorded) {
        GTREE_TRY(end_run(self));
        return keep_loose(added, command);
    }
    if (!self->buffer) {
        GTREE_TRY(command_buffer_create(self->calls, self->queue, &added->buffer));
        self->buffer = added->buffer;
    }
    return record(self, added->instance, command);
}

gtree_status opencl_build_graph(void *device, void *stream, const gtree_command *const *commands,
                                size_t count, size_t *culprit, void **graph) {
    opencl_graph *self = calloc(1, sizeof *self + count * sizeof(step));
    if (!self) return out_of_host_memory();
    self->count = count;
    recorder run = {&((opencl_device *)device)->command_buffers, stream};
    gtree_status status = GTREE_OK;
    for (size_t i = 0; i < count && status == GTREE_OK; i++) {
        status = add_step(&run, &self->steps[i], commands[i]);
        if (status != GTREE_OK && status != GTREE_OUT_OF_MEMORY) *culprit = i;
    }
    if (status == GTREE_OK) status = end_run(&run);
    if (status == GTREE_OK)
        *graph = self;
    else
        opencl_destroy_graph(device, self);
    return status;
}

static gtree_status run_buffer(const command_buffer_calls *calls, step *self) {
    if (self->running) {
        GTREE_TRY(check(cl.WaitForEvents(1, &self->running), "the work of a command buffer"));
        cl.ReleaseEvent(self->running);
        self->running = NULL;
    }
    cl_event *done = calls->simultaneous_use ? NULL : &self->running;
    return check(calls->enqueue(0, NULL, self->buffer, 0, NULL, done), "to run a command buffer");
}

static gtree_status run_loose(void *device, void *stream, const step *self) {
    const gtree_command *command = &self->loose;
    switch (command->kind) {
    case GTREE_COMMAND_LAUNCH: return kernel_enqueue(stream, self->instance, &command->shape);
    case GTREE_COMMAND_COPY: return opencl_copy(device, stream, &command->buffers[0], &command->buffers[1]);
    case GTREE_COMMAND_FILL: return opencl_fill(device, stream, command);
    default: return opencl_run_native(device, stream, command);
    }
}

gtree_status opencl_launch_graph(void *device, void *stream, void *graph) {
    opencl_graph *self = graph;
    for (step *each = self->steps; each < self->steps + self->count; each++) {
        if (each->buffer) GTREE_TRY(run_buffer(&((opencl_device *)device)->command_buffers, each));
        if (!each->is_recorded) GTREE_TRY(run_loose(device, stream, each));
    }
    return check(cl.Flush(stream), "to flush a queue");
}

void opencl_destroy_graph(void *device, void *graph) {
    opencl_graph *self = graph;
    for (step *each = self->steps; each < self->steps + self->count; each++) {
        if (each->running) cl.ReleaseEvent(each->running);
        if (each->buffer) ((opencl_device *)device)->command_buffers.release(each->buffer);
        if (each->instance) cl.ReleaseKernel(each->instance);
        free(each->storage);
    }
    free(self);
}
