/* Streams and events. One thread uses a stream at a time. */
#ifndef GRAPHTREE_STREAM_H
#define GRAPHTREE_STREAM_H

#include <graphtree/types.h>

/* The flags of gtree_stream_desc. */
enum {
    /* Defers commands until a step mark, a read or a synchronize, and replays them. */
    GTREE_STREAM_LAZY = 1,
    /* Also defers commands on memory that the host can reach by itself. The host then flushes before it
     * touches that memory. */
    GTREE_STREAM_DEFER_HOST_MEMORY = 2,
    /* Runs on `native`, which may be the driver's default stream, and never destroys it. */
    GTREE_STREAM_ADOPT = 4,
    /* Lets a replay run independent commands at the same time. The host promises that each command declares
     * all the memory that it reads and writes. GRAPHTREE_PARALLEL=1 or 0 overrides it for every stream. */
    GTREE_STREAM_PARALLEL = 8,
    /* Lets a replay start a kernel before its predecessors end, where the backend can make the kernel wait
     * for them by itself. GRAPHTREE_EARLY_LAUNCH=1 or 0 overrides it for every stream. */
    GTREE_STREAM_EARLY_LAUNCH = 16,
};

/* The host's own device allocator. Memory is the driver's handle (an address on cpu and cuda), aligned to
 * 256 bytes and ready for use on this stream. It is released once the device has finished with it, on any
 * thread, possibly after the stream is destroyed. Neither function may call the library. */
typedef struct gtree_device_allocator {
    size_t struct_size;
    gtree_status (*allocate)(void *user, uint64_t size, void **memory);
    void (*release)(void *user, void *memory, uint64_t size);
    void *user;
} gtree_device_allocator;

/* The settings of a stream. All are optional. */
typedef struct gtree_stream_desc {
    size_t struct_size;
    uint32_t flags;
    void *native; /* With GTREE_STREAM_ADOPT: a CUstream, for example. */
    const gtree_device_allocator *allocator;
    /* Budgets. What was never replayed is evicted first, then the least recently used. */
    uint64_t max_pool_bytes; /* Default: no limit. */
    uint32_t max_recordings; /* Default 1,024. */
    uint32_t max_tapes;      /* Default 1,024. */
    uint32_t max_trie_nodes; /* Default 65,536. */
    /* Calls after which a lazy stream flushes by itself; default 16,384. It also does at about 131,072
     * commands. */
    uint32_t max_deferred;
    /* NULL, or a function that frees device memory which the host has cached, and says whether there was any.
     * It is called when the device is full, before anything is evicted, on the thread that is using the
     * stream, and never inside a captured body. It must not call the library. */
    bool (*release_memory)(void *user);
    void *user;
} gtree_stream_desc;

/* Makes a stream on a device such as "cuda:0", which it opens if this is its first use. `desc` may be NULL.
 * */
GTREE_API gtree_status gtree_stream_create(gtree_runtime *runtime, const char *device,
                                           const gtree_stream_desc *desc, gtree_stream **stream);

/* Flushes, waits for the device, and drops the tree. The stream's tensors stay valid. Not for use inside a
 * body. */
GTREE_API void gtree_stream_destroy(gtree_stream *stream);

/* The stream's device, which the runtime owns. */
GTREE_API gtree_device *gtree_stream_device(const gtree_stream *stream);

/* Submits what a lazy stream has deferred. If that fails before anything ran, the work is kept for one
 * more try. Otherwise it is dropped, and using one of its results is an error. */
GTREE_API gtree_status gtree_stream_flush(gtree_stream *stream);

/* Flushes, and waits until the device has finished the stream's work. After this or a read, another stream
 * that runs out of memory may free this one's cached blocks of 64 KiB or more. */
GTREE_API gtree_status gtree_stream_synchronize(gtree_stream *stream);

/* Marks the end of an iteration: flushes and returns to the root of the tree. Results that are held past
 * it may be moved out of the pool. */
GTREE_API gtree_status gtree_stream_step(gtree_stream *stream);

/* Flushes, and gives the driver's own stream, for the host to enqueue work on. While the host captures
 * that stream itself, launches, copies and fills join its capture, and calls that need memory are refused. A
 * lazy stream goes on deferring, and refuses to flush. */
GTREE_API gtree_status gtree_stream_native(gtree_stream *stream, void **native);

/* Synchronizes, and gives cached blocks and unused pool memory back to the device. Recordings that need that
 * memory are evicted. They keep it on a frozen stream, and on a sleeping one unless a wake has found no room.
 */
GTREE_API gtree_status gtree_stream_trim(gtree_stream *stream);

/* A frozen stream records and evicts nothing. A miss runs command by command, and is counted and logged. */
GTREE_API gtree_status gtree_stream_freeze(gtree_stream *stream, bool frozen);

/* Keeps `value` under `key`, usually the address of a static variable, until the stream is destroyed and
 * idle; then calls `destroy`, if given. For state such as a BLAS handle. A key is attached once. */
GTREE_API gtree_status gtree_stream_attach(gtree_stream *stream, const void *key, void *value,
                                           void (*destroy)(void *value));

/* The value that was attached under `key`, or NULL. */
GTREE_API void *gtree_stream_attachment(const gtree_stream *stream, const void *key);

/* Events order work between streams. A stream's first use of another's tensor waits for
 * that stream's work so far; anything later is the host's to order. One thread records an event at a time. */
GTREE_API gtree_status gtree_event_create(gtree_device *device, gtree_event **event);

/* Destroys an event. Downloads that it still carries are given up. */
GTREE_API void gtree_event_destroy(gtree_event *event);

/* Flushes, and makes the event stand for the stream's work so far. It must be an event of the stream's
 * device. */
GTREE_API gtree_status gtree_stream_record(gtree_stream *stream, gtree_event *event);

/* Flushes, and makes the stream's later work wait for an event of any real device. Where the backend cannot
 * make one device wait for the other, the host waits instead. */
GTREE_API gtree_status gtree_stream_wait(gtree_stream *stream, gtree_event *event);

/* Says whether the event's work is done, and does not block. An event that was never recorded is done. */
GTREE_API gtree_status gtree_event_query(gtree_event *event, bool *done);

/* Waits until the event's work is done. */
GTREE_API gtree_status gtree_event_synchronize(gtree_event *event);

#endif
