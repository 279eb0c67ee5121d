/* The backend's objects, and the slots that each file provides. plugin.h has their contracts. */
#ifndef GRAPHTREE_CUDA_BACKEND_H
#define GRAPHTREE_CUDA_BACKEND_H

#include "driver.h"

#include <graphtree/cuda.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct device {
    CUcontext context;
    gtree_cuda_properties properties;
    bool verify;
    pthread_mutex_t lock; /* For loading the fill kernel. */
    _Atomic(void *) fill_kernel;
};

enum { STAGING_CHUNKS = 6 };

/* A ring of pinned chunks that uploads pass through. */
struct staging {
    struct chunk {
        char *bytes;
        CUevent drained; /* Recorded when the ring moves on. */
    } chunks[STAGING_CHUNKS];
    size_t current;
    size_t used; /* Of the current chunk. */
};

struct stream {
    CUstream native;
    bool adopted;
    CUstream capture; /* Private, made for the first graph. Nothing ever runs on it. */
    struct staging staging;
};

static inline gtree_status out_of_host_memory(const char *purpose) {
    return host->fail(GTREE_OUT_OF_MEMORY, "cuda: no host memory for %s", purpose);
}

/* context.c */

/* What a slot changed on its thread. */
struct scope {
    bool pushed;
    bool relaxed;
    CUstreamCaptureMode mode;
};

/* Both make the context current, and change nothing if they fail. Allocating, freeing, loading and waiting
 * need the relaxed form: otherwise they would break a capture in progress, even on another thread. */
CUresult cuda_enter(const struct device *device, struct scope *scope);
CUresult cuda_enter_relaxed(const struct device *device, struct scope *scope);
void cuda_leave(struct scope *scope);

/* Evaluates `call`, which gives a CUresult, between `enter` and cuda_leave. */
#define WITHIN(enter, device, call)                        \
    __extension__({                                        \
        struct scope call_scope;                           \
        CUresult call_result = enter(device, &call_scope); \
        if (call_result == CUDA_SUCCESS) {                 \
            call_result = (call);                          \
            cuda_leave(&call_scope);                       \
        }                                                  \
        call_result;                                       \
    })
#define IN_CONTEXT(device, call) WITHIN(cuda_enter, device, call)
#define RELAXED(device, call) WITHIN(cuda_enter_relaxed, device, call)

/* Makes a releasing call. One that fails twice leaves the object to the context's own release. */
#define RELEASE(device, call)                                              \
    do {                                                                   \
        if (worth_repeating(RELAXED(device, call))) RELAXED(device, call); \
    } while (0)

const void *cuda_find_extension(void *device, const char *name, uint32_t version);

/* device.c */
gtree_status cuda_list(uint32_t *count);
gtree_status cuda_describe(uint32_t index, gtree_device_info *info);
gtree_status cuda_open(uint32_t index, uint32_t flags, void **opened);
void cuda_close(void *handle);

/* memory.c */
gtree_status cuda_allocate(void *device, uint64_t size, void **memory);
void cuda_free(void *device, void *memory, uint64_t size);
gtree_status cuda_allocate_host(void *device, uint64_t size, void **memory);
void cuda_free_host(void *device, void *memory, uint64_t size);
gtree_status cuda_reserve(void *handle, uint64_t size, void **memory, uint64_t *granularity);
void cuda_unreserve(void *device, void *memory, uint64_t size);
gtree_status cuda_map(void *device, void *memory, uint64_t offset, uint64_t size);
void cuda_unmap(void *device, void *memory, uint64_t offset, uint64_t size);

/* stream.c */
gtree_status cuda_create_stream(void *device, void *const *adopted, void **created);
void cuda_destroy_stream(void *device, void *handle);
void *cuda_native_stream(void *device, void *stream);
gtree_status cuda_synchronize(void *device, void *stream);
bool cuda_is_capturing(void *device, void *stream);
/* Refuses an action that would break the host's capture of the stream. */
gtree_status cuda_require_no_capture(void *device, void *stream, const char *action);
gtree_status cuda_create_event(void *device, void **event);
void cuda_destroy_event(void *device, void *event);
gtree_status cuda_record_event(void *device, void *stream, void *event);
gtree_status cuda_wait_event(void *device, void *stream, void *event);
gtree_status cuda_query_event(void *device, void *event, bool *done);
gtree_status cuda_synchronize_event(void *device, void *event);

static inline CUstream native_of(const void *stream) {
    return ((const struct stream *)stream)->native;
}

/* copy.c */
gtree_status cuda_copy(void *device, void *stream, const gtree_buffer *to, const gtree_buffer *from);
void cuda_release_staging(struct device *device, struct staging *staging);

/* kernel.c */
gtree_status cuda_load_kernel(void *device, const gtree_kernel_desc *desc, void *sibling, void **loaded);
void cuda_unload_kernel(void *device, void *handle);
CUfunction cuda_function_of(const void *kernel);
/* Checks a launch's arguments and grants its shared memory. The context is current. */
gtree_status cuda_admit_launch(const gtree_command *command);

/* fill.c. The context is current in all of these. */
gtree_status cuda_prepare_fill(struct device *device, const gtree_command *command);
gtree_status cuda_enqueue_fill(struct device *device, CUstream stream, const gtree_command *command);
CUresult cuda_patch_fill(struct device *device, CUgraphExec executable, CUgraphNode node,
                         const gtree_command *command);

/* command.c */
/* The launch, fill and run_native slots. */
gtree_status cuda_submit(void *device, void *stream, const gtree_command *command);
/* The context is current. */
gtree_status cuda_enqueue(struct device *device, CUstream stream, const gtree_command *command);

/* capture.c */
/* Captures the commands into a new graph. `nodes`, unless NULL, gets the node of each patchable launch, copy
 * and fill, and NULL for the rest. */
gtree_status cuda_capture(struct device *device, struct stream *stream, const gtree_command *const *commands,
                          size_t count, size_t *culprit, CUgraphNode *nodes, CUgraph *graph);

/* graph.c */
gtree_status cuda_build_graph(void *device, void *stream, const gtree_command *const *commands, size_t count,
                              size_t *culprit, void **built);
gtree_status cuda_launch_graph(void *device, void *stream, void *handle);
void cuda_destroy_graph(void *device, void *handle);
gtree_status cuda_patch_graph(void *device, void *stream, void *handle, const gtree_command *const *commands,
                              size_t count, const uint32_t *changed, size_t changed_count);

#endif
