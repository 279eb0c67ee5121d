/* A stream as every layer sees it. Higher layers keep their state behind the pointers here, and are reached
 * only through the sink and the hooks. */
#ifndef GTREE_TENSOR_STREAM_H
#define GTREE_TENSOR_STREAM_H

#include "device/queue.h"
#include "tensor/storage.h"

#include <graphtree/stream.h>
#include <graphtree/tree.h>

struct request;
struct op_binding;

/* Where a stream's work goes: it runs now, is traced, or follows the trie. Tensors that a sink makes are in
 * no scope yet. */
typedef struct sink {
    gtree_status (*create)(gtree_stream *stream, const gtree_layout *layout, gtree_tensor **tensor);
    /* Owns the request's block, even if it fails. */
    gtree_status (*submit)(gtree_stream *stream, const struct request *request);
    gtree_status (*apply)(gtree_stream *stream, const struct op_binding *op, const gtree_apply_desc *call,
                          gtree_tensor **outputs);
    gtree_status (*flush)(gtree_stream *stream);
    /* Only a trace has this: someone asked how one of its inputs overlaps another tensor. */
    void (*compare)(gtree_stream *stream, const gtree_tensor *input, const gtree_tensor *other);
    /* Only a lazy stream has these: each completes a call that repeats the last step's, before any check, or
     * returns false. */
    bool (*repeat_op)(gtree_stream *stream, const gtree_apply_desc *desc);
    bool (*repeat_launch)(gtree_stream *stream, const gtree_launch_desc *desc);
} sink;

/* Supplies the memory of tensors that are made eagerly, in the caching allocator's stead. */
typedef struct lender {
    gtree_status (*lend)(struct lender *self, const gtree_layout *layout, gtree_tensor **tensor);
} lender;

enum { SIZE_CLASSES = 400, RECENT_OPS = 64 };

typedef struct cache {
    gtree_tensor *blocks[SIZE_CLASSES]; /* Dead storages that still have their memory. */
    uint64_t cached_bytes;
    uint64_t used_bytes;
    uint64_t peak_bytes;
    uint64_t allocations;
    /* Blocks that the device has finished with, which any stream may free. They change under the device's
     * lock. */
    gtree_tensor *parked;
    _Atomic uint64_t parked_bytes;
} cache;

typedef struct spares {
    gtree_tensor *first;
    size_t count;
} spares;

typedef struct retiree {
    void *event;
    bool has_event;
    void (*finish)(gtree_stream *stream, void *object);
    void *object;
} retiree;

typedef struct attachment {
    const void *key;
    void *value;
    void (*destroy)(void *value);
} attachment;

struct gtree_stream {
    const sink *sink;
    gtree_device *device;
    queue queue;
    gtree_stream_desc settings; /* With the defaults filled in. */
    gtree_device_allocator allocator;
    uint64_t id;
    uint64_t step;

    /* One for the host, one for each handle that it made, and one for each guest entry. */
    atomic_size_t references;
    _Atomic(gtree_tensor *) returned; /* Dead handles, from any thread. */
    spares spare_storages, spare_views;
    gtree_tensor *quarantine; /* Dead storages whose memory the device may still use elsewhere. */
    uint64_t next_id, last_id;
    cache cache;
    lender *lender;
    ARRAY(retiree) retirees; /* Oldest first. */
    bool is_retiring;
    ARRAY(attachment) attachments;

    gtree_tensor *scoped; /* Newest first. */
    uint32_t scope_depth;
    uint32_t locked_depth; /* Scopes up to here belong to bodies and ops, and are not the host's to end. */
    uint32_t op_depth;

    ARRAY(max_align_t) scratch; /* One bound command. */
    table kernels;              /* In front of the device's cached kernels. */
    table ops;
    const struct op_binding *recent_ops[RECENT_OPS];
    const backend_entry *dry_run_target;

    struct trace *trace;
    gtree_tensor *const *traced_inputs;
    uint64_t first_origin, origin_count;

    struct frame *frame; /* The innermost body. */

    struct tree *tree;
    struct lazy *lazy;
    const sink *deferring_sink;
    bool has_deferred;
    uint64_t deferred_uploads; /* Bytes uploaded since that work began. */
    /* Frees device memory that higher layers can do without, and says whether there was any. It may move any
     * storage that is not pinned. */
    bool (*relieve)(gtree_stream *stream);
    /* Sets live_blocks, live_bytes and pool_bytes. */
    void (*measure_pool)(const gtree_stream *stream, gtree_statistics *statistics);
    /* Once the stream is destroyed: frees the pool if nothing lives in it. Called under the device's lock. */
    void (*vacate)(gtree_stream *stream);
};

void stream_retain(gtree_stream *stream);
void stream_release(gtree_stream *stream);

/* The index of the traced input that `tensor` is a view of, or at least `origin_count` if there is none. */
static inline uint64_t stream_origin(const gtree_stream *stream, const gtree_tensor *tensor) {
    return tensor->home == stream ? tensor->origin - stream->first_origin : UINT64_MAX;
}

/* Two storages share bytes only if the host wrapped the same memory twice, or wrapped an address that it
 * took. */
static inline bool storages_may_meet(storage *a, storage *b) {
    return a == b || (a->exposed && b->exposed && a->base.home->device == b->base.home->device);
}

/* Fails inside an op, which may not wait for a value. */
gtree_status stream_flush(gtree_stream *stream);

/* Waits for the device, and finishes all that was waiting for it. */
gtree_status stream_settle(gtree_stream *stream);

/* Calls `finish` once the device has done the stream's work so far: later if it can, and otherwise after
 * waiting. */
void stream_retire(gtree_stream *stream, void (*finish)(gtree_stream *stream, void *object), void *object);

/* Finishes the retirees that the device is done with. It never waits. */
void stream_poll(gtree_stream *stream);

/* Finishes every retiree. The device is idle or lost. */
void stream_finish_retirees(gtree_stream *stream);

#endif
