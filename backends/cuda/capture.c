/* Turns commands into a graph by capturing a private stream, and finds the command to blame if that fails. */
#include "backend.h"

/* Captures share it. Synchronizing a context would break them, so that takes it alone. */
static pthread_rwlock_t captures = PTHREAD_RWLOCK_INITIALIZER;

struct capture {
    struct device *device;
    CUstream stream;
    CUresult ended; /* What ending it returned. */
    bool strayed;   /* A native command may have started work outside it. */
};

/* The nodes that the next one will follow. Adding a node changes the first of them, or their count. */
struct frontier {
    bool active;
    size_t count;
    CUgraphNode first;
};

static gtree_status read_frontier(CUstream stream, struct frontier *frontier) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode *nodes = NULL;
    *frontier = (struct frontier){0};
    const CUresult result = cu.StreamGetCaptureInfo(stream, &status, NULL, NULL, &nodes, &frontier->count);
    frontier->active = result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (frontier->active && frontier->count > 0) frontier->first = nodes[0];
    return cuda_check(result, "inspect a capture");
}

static gtree_status blame(const gtree_command *command, const char *fault) {
    return host->fail(GTREE_UNSUPPORTED, "cuda: native command %s %s, or mark it GTREE_NATIVE_UNCAPTURABLE",
                      command->name, fault);
}

static gtree_status capture_native(struct capture *capture, const gtree_command *command) {
    struct frontier before, after;
    GTREE_TRY(read_frontier(capture->stream, &before));
    const gtree_status status = cuda_enqueue(capture->device, capture->stream, command);
    capture->strayed = true;
    GTREE_TRY(read_frontier(capture->stream, &after));
    if (!after.active && status != GTREE_DEVICE_LOST)
        return blame(command,
                     "broke the capture; do not synchronize, allocate or use the default stream in it");
    GTREE_TRY(status);
    if (after.count == before.count && after.first == before.first)
        return blame(command, "added nothing to the capture; enqueue on the stream that it is given");
    capture->strayed = false;
    return GTREE_OK;
}

static gtree_status capture_command(struct capture *capture, const gtree_command *command,
                                    CUgraphNode *node) {
    if (node) *node = NULL;
    if (command->kind == GTREE_COMMAND_NATIVE) return capture_native(capture, command);
    GTREE_TRY(cuda_enqueue(capture->device, capture->stream, command));
    const bool is_empty = command->kind == GTREE_COMMAND_FILL && command->buffers[0].size == 0;
    if (!node || !command->patchable || is_empty) return GTREE_OK;
    struct frontier frontier;
    GTREE_TRY(read_frontier(capture->stream, &frontier));
    if (frontier.count == 1) *node = frontier.first;
    return GTREE_OK;
}

/* Leaves no capture open, whatever the result. */
static CUresult end_capture(CUstream stream, CUgraph *graph) {
    const CUresult result = cu.StreamEndCapture(stream, graph);
    if (result == CUDA_SUCCESS) return result;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    *graph = NULL;
    if (cu.StreamIsCapturing(stream, &status) == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE)
        cu.StreamEndCapture(stream, graph);
    return result;
}

static gtree_status capture_all(struct capture *capture, const gtree_command *const *commands, size_t count,
                                size_t *culprit, CUgraphNode *nodes, CUgraph *graph) {
    *graph = NULL;
    capture->ended = CUDA_SUCCESS;
    /* In this mode other threads may allocate, free and synchronize meanwhile. */
    GTREE_TRY(cuda_check(cu.StreamBeginCapture(capture->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
                         "begin a capture"));
    gtree_status status = GTREE_OK;
    for (size_t i = 0; i < count && status == GTREE_OK; i++) {
        status = capture_command(capture, commands[i], nodes ? &nodes[i] : NULL);
        if (status != GTREE_OK) *culprit = i;
    }
    const CUresult ended = end_capture(capture->stream, graph);
    if (status == GTREE_OK || cuda_is_sticky(ended)) {
        capture->ended = ended;
        status = cuda_check(ended, "end a capture");
    }
    if (status != GTREE_OK && *graph) (void)INSIST(cu.GraphDestroy(*graph));
    if (status != GTREE_OK) *graph = NULL;
    return status;
}

/* A stream left forked shows only when the capture ends, so each native command is captured alone. */
static gtree_status find_unjoined(struct capture *capture, const gtree_command *const *commands, size_t count,
                                  size_t *culprit) {
    for (size_t i = 0; i < count; i++) {
        if (commands[i]->kind != GTREE_COMMAND_NATIVE) continue;
        size_t ignored;
        CUgraph graph;
        if (capture_all(capture, &commands[i], 1, &ignored, NULL, &graph) == GTREE_OK)
            (void)INSIST(cu.GraphDestroy(graph));
        if (capture->ended != CUDA_ERROR_STREAM_CAPTURE_UNJOINED) continue;
        *culprit = i;
        return blame(commands[i], "left work on another stream; make its own stream wait for that work");
    }
    return cuda_fail(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "end a capture");
}

/* Work that escaped a capture is running on memory that the core is about to use. */
static gtree_status wait_for_stray_work(const struct device *device, gtree_status status) {
    pthread_rwlock_wrlock(&captures);
    CUresult result = RELAXED(device, cu.CtxSynchronize());
    if (worth_repeating(result)) result = RELAXED(device, cu.CtxSynchronize());
    pthread_rwlock_unlock(&captures);
    return cuda_is_sticky(result) ? cuda_fail(result, "wait for a native command's work") : status;
}

/* Does all that a capture forbids. */
static gtree_status prepare(struct device *device, struct stream *stream,
                            const gtree_command *const *commands, size_t count, size_t *culprit) {
    for (size_t i = 0; i < count; i++) {
        if (commands[i]->kind != GTREE_COMMAND_FILL) continue;
        const gtree_status status = cuda_prepare_fill(device, commands[i]);
        if (status != GTREE_OK) *culprit = i;
        GTREE_TRY(status);
    }
    if (stream->capture) return GTREE_OK;
    /* While a blocking stream is captured, the driver refuses work on the default stream. */
    const unsigned flags = device->verify ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    CUstream created = NULL;
    GTREE_TRY(cuda_check(RELAXED(device, cu.StreamCreate(&created, flags)), "create a stream to capture"));
    stream->capture = created;
    return GTREE_OK;
}

gtree_status cuda_capture(struct device *device, struct stream *stream, const gtree_command *const *commands,
                          size_t count, size_t *culprit, CUgraphNode *nodes, CUgraph *graph) {
    GTREE_TRY(prepare(device, stream, commands, count, culprit));
    struct scope scope;
    GTREE_TRY(cuda_check(cuda_enter(device, &scope), "begin a capture"));
    struct capture capture = {device, stream->capture};
    pthread_rwlock_rdlock(&captures);
    gtree_status status = capture_all(&capture, commands, count, culprit, nodes, graph);
    if (capture.ended == CUDA_ERROR_STREAM_CAPTURE_UNJOINED)
        status = find_unjoined(&capture, commands, count, culprit);
    pthread_rwlock_unlock(&captures);
    cuda_leave(&scope);
    return capture.strayed ? wait_for_stray_work(device, status) : status;
}
