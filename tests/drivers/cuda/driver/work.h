/* Device work: commands, the streams that queue them, and the captures and graphs that collect them. */
#ifndef SIMCUDA_WORK_H
#define SIMCUDA_WORK_H

#include "driver.h"
#include "ptx/ptx.h"

/* Commands never change once made, so queues, graphs and executables share them. */

struct copy {
    uint64_t to, from, size;
    bool to_pageable, from_pageable;
};

struct command {
    unsigned references;
    CUgraphNodeType type; /* a kernel, a copy, a fill, or a GRAPH of other commands */
    CUcontext context;
    union {
        struct {
            CUfunction function;
            struct ptx_shape shape;
        } kernel;
        struct copy copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        size_t child_count;
    };
    struct command *payload[]; /* the children, a kernel's arguments, or a copy's staged bytes */
};

struct command *command_create(CUgraphNodeType type, CUcontext context, size_t payload_bytes);
struct command *command_retain(struct command *command);
void command_release(struct command *command);
void command_run(const struct command *command);

/* Each checks its arguments as the driver does when work is submitted. */
CUresult make_kernel(const CUDA_KERNEL_NODE_PARAMS *parameters, struct command **command);
CUresult make_copy(CUcontext context, struct copy copy, bool stage, struct command **command);
CUresult make_fill(CUcontext context, const CUDA_MEMSET_NODE_PARAMS *fill, struct command **command);
CUresult run_kernel(const struct command *command);

struct function {
    struct object object;
    struct ptx_kernel *kernel;
    uint32_t dynamic_shared_limit;
};

/* Streams */

/* All the work that a stream was given up to a moment. The zero mark is always reached. */
struct mark {
    CUstream stream;
    uint64_t moment;
};

typedef LIST(size_t) index_list;

struct stream {
    struct object object;
    struct stream *next;
    unsigned flags, polls;
    bool legacy, destroyed; /* a destroyed stream lingers until its queue is empty */
    uint64_t thread;        /* whose per-thread default stream it is, or 0 */
    struct entry *head, *tail;
    struct capture *capture;
    index_list frontier;        /* the nodes that the next captured one follows */
    LIST(CUgraphNode) reported; /* the frontier, as cuStreamGetCaptureInfo last gave it */
};
extern struct stream *streams;

CUresult find_stream(CUstream handle, struct stream **stream);
/* As find_stream, for a call that adds or awaits work: applies the rules of capture too. */
CUresult use_stream(CUstream handle, struct stream **stream);

/* Queues `command` (or nothing, for NULL) behind `after`, and takes the caller's reference. */
struct mark enqueue(struct stream *stream, struct command *command, struct mark after);
/* Queues or captures `command`, and takes the caller's reference. */
void submit(struct stream *stream, struct command *command);
struct mark end_of(const struct stream *stream);
void reach(struct mark mark);
/* NOT_READY for the first few polls of an unreached mark; then runs the work. */
CUresult poll_mark(struct mark mark, unsigned *polls);
void finish_context(CUcontext context);

/* Graphs. A node depends only on earlier ones. */

struct node {
    struct object object;
    struct graph *graph;
    size_t index;
    struct command *command;
    index_list dependencies;
};

struct graph {
    struct object object;
    LIST(struct node *) nodes;
};

struct graph *graph_create(void);
struct node *graph_add(struct graph *graph, struct command *command, const index_list *dependencies);
void add_indices(index_list *list, const index_list *more);

/* Capture */

struct capture {
    struct capture *next;
    uint64_t id, thread;
    CUstreamCaptureMode mode;
    bool invalidated;
    struct stream *origin;
    struct graph *graph;
};

struct capture *find_capture(uint64_t id);
void capture_discard(struct capture *capture);
void abandon_captures(CUcontext context);

/* Each invalidates the captures that forbid the call. */
CUresult check_unsafe_call(void);
CUresult check_no_capture_in(CUcontext context);
CUresult check_not_capturing(struct stream *stream);
CUresult check_legacy_use(const struct stream *stream, bool invalidate);

#endif
