/* A graph on the cpu is an array of calls, with their arguments packed behind it in the order of use. */
#include "base/memory.h"
#include "cpu/cpu.h"

#include <string.h>

typedef struct step {
    gtree_c_kernel
        function; /* NULL ends a run of kernels: this is a native command, or the end of the graph. */
    void **values;
    const gtree_launch_shape *shape;
} step;

/* What a command that is no launch has in place of a shape. */
typedef struct other {
    gtree_launch_shape unused;
    uint32_t pattern_size;
    uint64_t size;
    gtree_native_function native;
    const void *block;
} other;

static void copy_kernel(void *const *arguments, const gtree_launch_shape *shape) {
    memcpy(GTREE_ARGUMENT(void *, arguments, 0), GTREE_ARGUMENT(void *, arguments, 1),
           ((const other *)shape)->size);
}

static void fill_kernel(void *const *arguments, const gtree_launch_shape *shape) {
    const other *fill = (const other *)shape;
    cpu_fill(&(gtree_buffer){GTREE_ARGUMENT(void *, arguments, 0), .size = fill->size}, arguments[1],
             fill->pattern_size);
}

/* Of a buffer, a kernel sees only the address. */
static size_t value_size(const gtree_command *command, uint32_t index) {
    return command->sizes[index] ? command->sizes[index] : sizeof(void *);
}

static size_t take(size_t *used, size_t size) {
    const size_t start = round_up(*used, size > sizeof(void *) ? 16 : sizeof(void *));
    *used = start + size;
    return start;
}

static void copy_values(const step *to, const gtree_command *command) {
    for (uint32_t i = 0; i < command->argument_count; i++) {
        if (command->sizes[i])
            memcpy(to->values[i], command->values[i], command->sizes[i]);
        else
            memcpy(to->values[i], command->values[i], sizeof(void *));
    }
}

/* Lays one command out from `*used` on. With no `room` it only measures. */
static void lay_out(const gtree_command *command, char *room, size_t *used, step *to) {
    const size_t values = take(used, command->argument_count * sizeof(void *));
    for (uint32_t i = 0; i < command->argument_count; i++) {
        const size_t at = take(used, value_size(command, i));
        if (room) ((void **)(room + values))[i] = room + at;
    }
    const bool is_launch = command->kind == GTREE_COMMAND_LAUNCH;
    const size_t shape = take(used, is_launch ? sizeof command->shape : sizeof(other));
    if (!room) return;
    *to = (step){cpu_kernel(command->kernel), (void **)(room + values), (gtree_launch_shape *)(room + shape)};
    copy_values(to, command);
    if (is_launch) {
        memcpy(room + shape, &command->shape, sizeof command->shape);
    } else if (command->kind == GTREE_COMMAND_NATIVE) {
        *(other *)(room + shape) = (other){.native = command->native, .block = command->block};
    } else {
        *(other *)(room + shape) =
            (other){.pattern_size = command->sizes[1], .size = command->buffers[0].size};
        to->function = command->kind == GTREE_COMMAND_COPY ? copy_kernel : fill_kernel;
    }
}

gtree_status cpu_build_graph(void *device, void *stream, const gtree_command *const *commands, size_t count,
                             size_t *culprit, void **graph) {
    (void)device, (void)stream;
    size_t size = (count + 1) * sizeof(step), used = size;
    for (size_t i = 0; i < count; i++) {
        if (commands[i]->attributes) *culprit = i;
        GTREE_TRY(cpu_check_launch(commands[i]));
        lay_out(commands[i], NULL, &size, NULL);
    }
    step *steps = host_allocate(1, size);
    if (!steps) return GTREE_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++) lay_out(commands[i], (char *)steps, &used, &steps[i]);
    *graph = steps;
    return GTREE_OK;
}

gtree_status cpu_launch_graph(void *device, void *stream, void *graph) {
    (void)device, (void)stream;
    for (const step *next = graph;; next++) {
        for (; next->function; next++) next->function(next->values, next->shape);
        const other *native = (const other *)next->shape;
        if (!native) return GTREE_OK;
        GTREE_TRY(native->native(
            &(gtree_native_call){sizeof(gtree_native_call), NULL, next->values, native->block}));
    }
}

gtree_status cpu_patch_graph(void *device, void *stream, void *graph, const gtree_command *const *commands,
                             size_t count, const uint32_t *changed, size_t changed_count) {
    (void)device, (void)stream, (void)count;
    for (size_t i = 0; i < changed_count; i++)
        copy_values((const step *)graph + changed[i], commands[changed[i]]);
    return GTREE_OK;
}

void cpu_destroy_graph(void *device, void *graph) {
    (void)device;
    host_free(graph);
}
