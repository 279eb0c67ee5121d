/* What a patch costs against a copy, measured on the backend's slots, since the core would choose for itself.
 *
 * Every command adds one input to a total. The input has two places, which hold 1 and 2: a patch points the
 * commands at the other one, and a copy moves unrelated bytes. Each call waits, so that the time includes
 * whatever the device does to apply a patch. */
#include "cpu/loops.h"
#include "direct.h"
#include "kernel_list.h"
#include "results.h"

#include <graphtree/plugin.h>

#include <stdlib.h>
#include <string.h>

enum {
    TOTAL_AT = 0,
    INPUT_AT = 256,
    SOURCE_AT = 1024,
    TARGET_AT = SOURCE_AT + LARGE_COPY,
    BYTES = TARGET_AT + LARGE_COPY
};

typedef struct rig {
    const gtree_backend *slots;
    bool is_open; /* The device's handle may be NULL. */
    void *device, *stream, *memory, *kernel, *graph;
    nn_walk walk;
    gtree_buffer buffers[3]; /* The total as written, the total as read, and the input. */
    void *values[4];
    uint32_t sizes[4], changed[PATCHED_COMMANDS];
    gtree_command command;
    const gtree_command *commands[PATCHED_COMMANDS];
    uint64_t place;
} rig;

typedef struct trial {
    rig *on;
    int kind;
} trial;

static gtree_buffer range_at(const rig *self, uint64_t offset, uint64_t size, gtree_access access) {
    return (gtree_buffer){(char *)self->memory + offset, self->memory, offset, size, access};
}

static gtree_status copy(const rig *self, gtree_buffer to, gtree_buffer from) {
    return self->slots->copy(self->device, self->stream, &to, &from);
}

static gtree_status upload(const rig *self, uint64_t offset, float value) {
    return copy(self, range_at(self, offset, sizeof value, GTREE_WRITE),
                (gtree_buffer){&value, .size = sizeof value, .access = GTREE_READ});
}

static void point_at_input(rig *self, uint64_t place) {
    self->place = place;
    self->buffers[2] = range_at(self, INPUT_AT * (1 + place), sizeof(float), GTREE_READ);
}

static gtree_status build_graph(rig *self) {
    size_t culprit;
    self->walk = dense_walk(1);
    self->buffers[0] = range_at(self, TOTAL_AT, sizeof(float), GTREE_WRITE);
    self->buffers[1] = range_at(self, TOTAL_AT, sizeof(float), GTREE_READ);
    point_at_input(self, 0);
    self->values[0] = &self->walk;
    self->sizes[0] = sizeof self->walk;
    for (size_t i = 0; i < LENGTH(self->buffers); i++) self->values[1 + i] = &self->buffers[i];
    self->command = (gtree_command){GTREE_SIZED(gtree_command),
                                    GTREE_COMMAND_LAUNCH,
                                    .patchable = true,
                                    .name = "nn_add",
                                    .values = self->values,
                                    .sizes = self->sizes,
                                    .argument_count = LENGTH(self->values),
                                    .buffers = self->buffers,
                                    .buffer_count = LENGTH(self->buffers),
                                    .kernel = self->kernel,
                                    .shape = {{1, 1, 1}, {1, 1, 1}}};
    for (uint32_t i = 0; i < PATCHED_COMMANDS; i++) {
        self->commands[i] = &self->command;
        self->changed[i] = i;
    }
    return self->slots->build_graph(self->device, self->stream, self->commands, PATCHED_COMMANDS, &culprit,
                                    &self->graph);
}

static gtree_status rig_create(const bench *on, const gtree_kernel_desc *add, rig *self) {
    const char *index = strchr(gtree_device_name(on->device), ':');
    GTREE_TRY(self->slots->open(index ? (uint32_t)strtoul(index + 1, NULL, 10) : 0, 0, &self->device));
    self->is_open = true;
    if (self->slots->create_stream) GTREE_TRY(self->slots->create_stream(self->device, NULL, &self->stream));
    GTREE_TRY(self->slots->allocate(self->device, BYTES, &self->memory));
    GTREE_TRY(self->slots->load_kernel(self->device, add, NULL, &self->kernel));
    /* Pages that were never written may all be one page of zeros, which is quicker to read. */
    for (uint64_t at = TOTAL_AT; at < TARGET_AT; at += 4096) GTREE_TRY(upload(self, at, 0));
    for (uint64_t place = 1; place <= 2; place++) GTREE_TRY(upload(self, INPUT_AT * place, (float)place));
    return build_graph(self);
}

static void rig_destroy(const rig *self) {
    if (!self->is_open) return;
    self->slots->synchronize(self->device, self->stream);
    if (self->graph) self->slots->destroy_graph(self->device, self->graph);
    if (self->kernel && self->slots->unload_kernel) self->slots->unload_kernel(self->device, self->kernel);
    if (self->memory) self->slots->free(self->device, self->memory, BYTES);
    if (self->stream) self->slots->destroy_stream(self->device, self->stream);
    self->slots->close(self->device);
}

static gtree_status prepare_launch(rig *self, int kind) {
    if (kind == ALONE) return GTREE_OK;
    if (kind == AFTER_PATCHES) {
        point_at_input(self, 1 - self->place);
        return self->slots->patch_graph(self->device, self->stream, self->graph, self->commands,
                                        PATCHED_COMMANDS, self->changed, PATCHED_COMMANDS);
    }
    const uint64_t size = kind == AFTER_SMALL_COPY ? SMALL_COPY : LARGE_COPY;
    return copy(self, range_at(self, TARGET_AT, size, GTREE_WRITE),
                range_at(self, SOURCE_AT, size, GTREE_READ));
}

static gtree_status wait_for(void *state) {
    const rig *self = ((trial *)state)->on;
    return self->slots->synchronize(self->device, self->stream);
}

static gtree_status run(void *state, int64_t calls) {
    const trial *self = state;
    while (calls--) {
        GTREE_TRY(prepare_launch(self->on, self->kind));
        GTREE_TRY(self->on->slots->launch_graph(self->on->device, self->on->stream, self->on->graph));
        GTREE_TRY(wait_for(state));
    }
    return GTREE_OK;
}

/* Two patched launches visit both places. */
static gtree_status check_patches(trial *patching) {
    const rig *self = patching->on;
    float total = 0;
    GTREE_TRY(upload(self, TOTAL_AT, 0));
    GTREE_TRY(run(patching, 2));
    GTREE_TRY(
        copy(self, (gtree_buffer){&total, .size = sizeof total, .access = GTREE_WRITE}, self->buffers[1]));
    GTREE_TRY(wait_for(patching));
    if (total == 3 * PATCHED_COMMANDS) return GTREE_OK;
    return gtree_fail(GTREE_MISMATCH, "the patched graph summed to %g, not %d", total, 3 * PATCHED_COMMANDS);
}

static gtree_status run_trials(const bench *on, rig *self, patching_result *found) {
    trial trials[PATCHING_CASES];
    subject subjects[PATCHING_CASES];
    for (int kind = 0; kind < PATCHING_CASES; kind++) {
        trials[kind] = (trial){self, kind};
        subjects[kind] = (subject){run, wait_for, &trials[kind], &found->launches[kind]};
    }
    GTREE_TRY(settle(subjects, PATCHING_CASES));
    GTREE_TRY(measure(on, subjects, PATCHING_CASES));
    return check_patches(&trials[AFTER_PATCHES]);
}

static bool find_add_kernel(const bench *on, gtree_kernel_desc *add) {
#ifdef BENCH_HAS_CUDA
    if (bench_is_on(on, "cuda")) {
        *add = (gtree_kernel_desc){GTREE_SIZED(gtree_kernel_desc), "ptx", "nn_add", nn_ptx, nn_ptx_size};
        return true;
    }
#endif
    *add = nn_loops_choose()->kernels[NN_KERNEL_add];
    return bench_is_on(on, "cpu");
}

gtree_status measure_patching(const bench *on, patching_result *found) {
    rig self = {0};
    gtree_kernel_desc add;
    GTREE_TRY(gtree_runtime_find_backend(on->runtime, on->backend, &self.slots));
    found->possible = self.slots->patch_graph && find_add_kernel(on, &add);
    found->assumed_bytes_per_patch = self.slots->bytes_per_patch;
    if (!found->possible) return GTREE_OK;
    gtree_status status = rig_create(on, &add, &self);
    if (status == GTREE_OK) status = run_trials(on, &self, found);
    rig_destroy(&self);
    return status;
}
