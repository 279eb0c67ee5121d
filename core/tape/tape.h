/* A tape: commands over symbolic buffers. It knows no addresses but those of the outside tensors that it
 * keeps. */
#ifndef GTREE_TAPE_TAPE_H
#define GTREE_TAPE_TAPE_H

#include "op/request.h"

#define NONE UINT32_MAX

typedef enum buffer_kind {
    BUFFER_INPUT,   /* The span of an input. These come first, in order. */
    BUFFER_OUTSIDE, /* A whole storage that the body captured. */
    BUFFER_LOCAL,   /* Made by the tape: a temporary, or a result. */
} buffer_kind;

/* The commands that use a buffer or a parameter, in order, as a part of tape->users. */
typedef struct user_list {
    uint32_t start, count;
} user_list;

typedef struct buffer {
    buffer_kind kind;
    uint64_t size;
    storage *outside; /* Held and pinned. */
    uint32_t writes;
    uint32_t result; /* Its index among the results, or NONE. */
    bool returned;   /* An output is a view of it. */
    /* Set by tape_finish. */
    bool used_by_native;
    bool overlaps;        /* It shares bytes with another input or outside tensor. */
    uint32_t first, last; /* Commands; NONE if it is unused. */
    user_list users;
} buffer;

/* One of a command's buffers. */
typedef struct use {
    uint32_t buffer;
    uint32_t embedded; /* Where its address goes in the bound command, or 0. */
    uint64_t offset;
    bool replaceable; /* The command's `gives` may take its place. */
} use;

typedef struct parameter_use {
    uint32_t parameter;
    uint32_t value; /* Which of the command's values it sets. */
    gtree_dtype dtype;
} parameter_use;

/* What a command owns. Copies of it on other tapes of the same stream share this. */
typedef struct payload {
    size_t references;
    gtree_kernel *kernel;
    void (*destroy)(void *block);
    size_t block_size, attribute_bytes;
    bool passed_trial;   /* See tree/trial.c. */
    max_align_t bytes[]; /* The block, the attributes, the name. */
} payload;

typedef struct tape_command {
    gtree_command *form; /* Bound to nothing. It, `uses` and `parameters` are in this allocation. */
    size_t form_size;
    use *uses;
    parameter_use *parameters;
    uint32_t parameter_count;
    payload *payload;
    bool uncapturable;
    uint32_t gives; /* The buffer that may take a dying one's place, or NONE. */
    uint32_t takes; /* Set by tape_finish: the dying buffer, or NONE. */
} tape_command;

typedef struct tape_input {
    gtree_layout layout;
    uint32_t alignment;
} tape_input;

/* A local buffer that outlives the call. */
typedef struct result {
    uint32_t buffer;
    uint32_t output; /* The first that is a view of it. */
    uint32_t writes;
    bool is_output; /* Its base tensor is an output itself. */
    gtree_layout layout;
} result;

/* A row of the alias table. */
typedef struct output {
    uint32_t buffer; /* NONE if absent. */
    bool is_base;
    uint64_t offset;
    gtree_layout layout;
} output;

/* An input or outside buffer, and how it overlaps the others. */
typedef struct span {
    uint32_t buffer;
    uint32_t
        group; /* The lowest buffer of those that it overlaps, directly or not; NONE if there are none. */
    uint64_t delta; /* From the start of its group. */
    uint64_t address, size;
} span;

typedef struct tape {
    tape_input *inputs;
    uint32_t input_count, parameter_count;
    ARRAY(buffer) buffers;
    ARRAY(tape_command *) commands;
    ARRAY(result) results;
    ARRAY(output) outputs;
    uint32_t view_count;      /* Outputs that need a handle of their own. */
    bool outputs_are_results; /* One for one, in order. */
    ARRAY(uint32_t) outsides;
    ARRAY(uint32_t) written; /* Inputs and outside buffers. */
    ARRAY(span) spans;       /* Sorted by where they last were. */
    bool was_compared;       /* The trace asked how an input overlaps another tensor. */
    bool exact_overlaps;     /* The deltas are in the signature too. */
    uint32_t *users;
    user_list *parameter_users;
} tape;

gtree_status tape_create(gtree_tensor *const *inputs, size_t input_count, size_t parameter_count,
                         tape **made);

/* The device has finished with any graph that was built from it. The signature suits stream_retire. */
void tape_free(gtree_stream *stream, void *object);

gtree_status tape_add_local(tape *self, uint64_t size, uint32_t *index);
/* `seen` maps the storages that the tape has already to their buffers. */
gtree_status tape_add_outside(tape *self, table *seen, storage *outside, uint32_t *index);
gtree_status tape_add_result(tape *self, uint32_t local, uint32_t first_output, const gtree_layout *layout);

/* Takes the command, even if it fails. */
gtree_status tape_add_command(gtree_stream *stream, tape *self, tape_command *command);

/* Finds lifetimes and users, and how `inputs` overlap. After this the tape can run, and does not grow. */
gtree_status tape_finish(tape *self, gtree_tensor *const *inputs);

/* Copies a request, and takes its block even if it fails. The caller sets each use's buffer and offset. */
gtree_status command_create(gtree_stream *stream, const request *from, tape_command **made);
gtree_status command_copy(const tape_command *from, tape_command **made);
void command_free(gtree_stream *stream, tape_command *command);

/* Sets the address of one buffer in a clone of the command's form. */
static inline void command_point(const tape_command *command, gtree_command *bound, uint32_t index,
                                 location at, bool pointers) {
    gtree_buffer *target = (gtree_buffer *)&bound->buffers[index];
    const uint32_t embedded = command->uses[index].embedded;
    buffer_point(target, at, pointers);
    if (embedded) memcpy((char *)bound + embedded, &target->address, sizeof(void *));
}

/* Sets the addresses and parameters of a clone of the command's form. `where` has an entry for each buffer.
 */
void command_bind(const tape_command *command, gtree_command *bound, const location *where,
                  const gtree_scalar *parameters, bool pointers);

gtree_status overlaps_record(tape *self, gtree_tensor *const *inputs);
/* Whether the inputs are aligned, and overlap each other and the outside tensors, as when they were traced.
 */
bool tape_placement_matches(tape *self, gtree_tensor *const *inputs);

static inline storage *tape_external(const tape *self, gtree_tensor *const *inputs, uint32_t index) {
    return index < self->input_count ? inputs[index]->storage : self->buffers.items[index].outside;
}

/* Counts the tape's writes in the versions of its inputs and outside tensors. */
static inline void tape_count_writes(const tape *self, gtree_tensor *const *inputs) {
    for (size_t i = 0; i < self->written.count; i++)
        storage_count_writes(tape_external(self, inputs, self->written.items[i]),
                             self->buffers.items[self->written.items[i]].writes);
}

typedef struct tape_operands {
    gtree_tensor *const *inputs;
    const gtree_scalar *parameters;
    storage *const *results; /* Those that have no memory yet are given it. */
    /* `spend` frees an input that the tape has finished with, if the caller can spare it. It is used only if
     * the results do not fit beside the inputs, and that many bytes would make up the lack. */
    uint64_t spendable_bytes;
    void (*spend)(gtree_stream *stream, const void *user, uint32_t input);
    const void *user;
} tape_operands;

/* Runs a finished tape command by command, with an allocation for each buffer. `*started` says whether any
 * command was submitted. */
gtree_status tape_run(gtree_stream *stream, const tape *self, const tape_operands *given, bool *started);

/* Builds each output from the alias table, out of `view_count` reserved handles, and takes the references to
 * `results`. */
void tape_build_outputs(gtree_stream *stream, const tape *self, gtree_tensor *const *inputs,
                        storage *const *results, gtree_tensor **outputs);

/* Fails with GTREE_MISMATCH, and says where, if a second trace differs from the tape. */
gtree_status tape_compare(const tape *recorded, const tape *again);

#endif
