/* A stream, as the parts that its layers keep. The functions of a layer take that layer's part, and only the
 * public functions and the sinks take the whole stream. */
#ifndef GTREE_STREAM_STREAM_H
#define GTREE_STREAM_STREAM_H

#include "stream/scope.h"
#include "tensor/store.h"

struct request;
struct op_binding;

/* Where a stream's work goes. Apart from the one that refuses all work in a captured body, there are three
 * sinks: one runs the work now (op/eager.c), one writes it to a tape (tape/trace.c), and one defers it
 * (lazy/sink.c). Tensors that a sink makes are in no scope yet. */
typedef struct sink {
    gtree_status (*create)(gtree_stream *stream, const gtree_layout *layout, gtree_tensor **tensor);
    /* Owns the request's block, even if it fails. */
    gtree_status (*submit)(gtree_stream *stream, const struct request *request);
    gtree_status (*apply)(gtree_stream *stream, const struct op_binding *op, const gtree_apply_desc *call,
                          gtree_tensor **outputs);
    gtree_status (*flush)(gtree_stream *stream);
    /* Only a trace has this. It is told when someone asks how one of its inputs overlaps another tensor. */
    void (*compare)(gtree_stream *stream, const gtree_tensor *input, const gtree_tensor *other);
    /* Only the deferring sink has these. Each completes a call that repeats one of the last step, before any
     * check is made, or returns false. */
    bool (*repeat_op)(gtree_stream *stream, const gtree_apply_desc *desc);
    bool (*repeat_launch)(gtree_stream *stream, const gtree_launch_desc *desc);
} sink;

/* What all layers may know of the trace in progress. */
typedef struct tracing {
    struct trace *trace; /* NULL if there is none. */
    gtree_tensor *const *inputs;
    /* The views of input i have the origin first_origin + i. No origin is used by two traces. */
    uint64_t first_origin, input_count;
    bool uses_other_stream; /* That is why the latest trace was flushed. */
} tracing;

/* What all layers may know of deferred work. Every stream can defer, since a body that reads values does. */
typedef struct deferral {
    const sink *sink;
    bool is_pending;
    uint64_t uploaded_bytes; /* Since the pending work began. */
} deferral;

/* Which of the host's callbacks the stream is inside. */
typedef struct nesting {
    struct frame *body; /* The innermost. */
    uint32_t op_depth;
    union {
        struct {
            bool is_captured; /* A captured body is running, in which the stream takes no work. */
            /* The regions whose first marker is traced or deferred, and whose last is not yet. */
            uint8_t open_regions;
        };
        uint16_t is_either; /* Both of those at once, which saves every call an instruction. */
    };
    bool region_needs_host; /* See stream_interrupt_region. */
} nesting;

typedef struct attachment {
    const void *key;
    void *value;
    void (*destroy)(void *value);
} attachment;

struct gtree_stream {
    store store; /* It comes first, so that a tensor's home leads to its stream. */
    const sink *sink;
    gtree_device *device;
    bool is_profiled;
    atomic_bool is_asleep;      /* Other threads read it for the statistics. */
    bool lacks_room_to_wake;    /* The latest wake ran out of memory. */
    bool calls_have_extras;     /* It is profiled or asleep. */
    bool is_retired;            /* Its counts have passed to its device, whose lock guards this. */
    gtree_stream_desc settings; /* With the defaults filled in. */
    scopes scopes;
    nesting nesting;
    tracing tracing;
    deferral deferral;
    ARRAY(attachment) attachments;
    /* The parts of the layers above, each of which is known only to its own folder and those above it. */
    struct op_state *ops;
    struct tree *tree;
    struct capture_state *capture;
    struct lazy *lazy;
};

static inline gtree_stream *stream_of(const store *home) {
    return (gtree_stream *)home;
}

static inline bool stream_is_nested(const gtree_stream *stream) {
    return (uintptr_t)stream->nesting.body | stream->nesting.op_depth | stream->nesting.is_either;
}

gtree_status stream_refuse_asleep(const gtree_stream *stream);

/* These bracket some of the host's time, for a profiler. */
static inline void stream_begin_range(const gtree_stream *stream, const char *name) {
    if (UNLIKELY(stream->is_profiled)) stream->device->backend.begin_range(stream->device->handle, name);
}

static inline void stream_end_range(const gtree_stream *stream) {
    if (UNLIKELY(stream->is_profiled)) stream->device->backend.end_range(stream->device->handle);
}

/* The index of the traced input that `tensor` is a view of, or at least `input_count` if there is none. */
static inline uint64_t stream_origin(const gtree_stream *stream, const gtree_tensor *tensor) {
    return tensor->home == &stream->store ? tensor->origin - stream->tracing.first_origin : UINT64_MAX;
}

/* These bracket a trace on the thread that makes it. The first returns the stream that the thread was tracing
 * before, if any, to be passed to the second. */
gtree_stream *thread_begin_trace(gtree_stream *stream);
void thread_end_trace(gtree_stream *outer);
/* The stream whose body this thread is tracing or capturing, or NULL. */
gtree_stream *thread_traced_stream(void);

extern atomic_uint traces_in_process;
gtree_status stream_interrupt_other_trace(gtree_stream *stream);

/* Every public function that gives a stream work, or waits for it, calls this first. A tape holds the work of
 * one stream only, so a replay would leave out what a body does on any other. If this thread is tracing such
 * a body, it is treated like one that reads a value: its work so far runs, and it runs again on every call.
 */
static inline gtree_status stream_enter(gtree_stream *stream) {
    return LIKELY(!RELAXED(traces_in_process)) ? GTREE_OK : stream_interrupt_other_trace(stream);
}

/* Half a region cannot be submitted. So while one is open, a sink's flush fails with this, which has the
 * outermost region start again with its condition read by the host. */
gtree_status stream_interrupt_region(gtree_stream *stream);

/* Submits the stream's traced or deferred work. It fails inside an op, which may not wait for a value. */
gtree_status stream_submit_pending(gtree_stream *stream);

/* stream_enter and stream_submit_pending, for a public function that needs the stream's values. */
gtree_status stream_flush(gtree_stream *stream);

#endif
