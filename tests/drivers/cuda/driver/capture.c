/* Stream capture, and the calls that it forbids. */
#include "older_calls.h"
#include "work.h"

static struct capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

struct capture *find_capture(uint64_t id) {
    struct capture *capture = captures;
    while (capture && capture->id != id) capture = capture->next;
    return capture;
}

/* Destroys the graph too, unless the caller has taken it. */
void capture_discard(struct capture *capture) {
    for (struct stream *stream = streams; stream; stream = stream->next) {
        if (stream->capture != capture) continue;
        stream->capture = NULL;
        stream->frontier.count = 0;
    }
    struct capture **link = &captures;
    while (*link != capture) link = &(*link)->next;
    *link = capture->next;
    if (capture->graph) object_destroy(capture->graph);
    free(capture);
}

void abandon_captures(CUcontext context) {
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->capture && stream->object.context == context) capture_discard(stream->capture);
}

CUresult check_unsafe_call(void) {
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
    bool forbidden = false;
    for (struct capture *capture = captures; capture; capture = capture->next) {
        bool own = capture->thread == this_thread() && capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
        bool global = capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == capture->mode;
        if (own || global) forbidden = capture->invalidated = true;
    }
    REQUIRE(!forbidden, STREAM_CAPTURE_UNSUPPORTED, "this call is unsafe while a stream is being captured");
    return CUDA_SUCCESS;
}

CUresult check_not_capturing(struct stream *stream) {
    if (!stream->capture) return CUDA_SUCCESS;
    stream->capture->invalidated = true;
    return REFUSE(STREAM_CAPTURE_UNSUPPORTED, "this call is illegal on a stream that is being captured");
}

CUresult check_no_capture_in(CUcontext context) {
    CUresult result = CUDA_SUCCESS;
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->capture && stream->object.context == context) result = check_not_capturing(stream);
    return result;
}

CUresult check_legacy_use(const struct stream *stream, bool invalidate) {
    if (!stream->legacy) return CUDA_SUCCESS;
    bool forbidden = false;
    for (struct stream *other = streams; other; other = other->next) {
        if (!other->capture || other->flags || other->object.context != stream->object.context) continue;
        forbidden = true;
        if (invalidate) other->capture->invalidated = true;
    }
    REQUIRE(!forbidden, STREAM_CAPTURE_IMPLICIT,
            "the legacy stream is used while a blocking stream captures");
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    ENTER(NEEDS_INIT);
    VALID(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
    static uint64_t last_id;
    ENTER(NEEDS_INIT);
    VALID(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    struct stream *stream;
    TRY(find_stream(handle, &stream));
    REQUIRE(!stream->legacy, STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    REQUIRE(!stream->capture, ILLEGAL_STATE, "the stream is being captured already");
    struct capture capture = {captures, ++last_id, this_thread(), mode, false, stream, graph_create()};
    capture.graph->object.internal = true;
    captures = stream->capture = duplicate(&capture, sizeof capture);
    return CUDA_SUCCESS;
}

/* Whether the origin stream waits for every captured node. */
static bool joined(const struct capture *capture) {
    const struct graph *graph = capture->graph;
    bool *awaited = zeroed(graph->nodes.count, sizeof *awaited), all = true;
    const index_list *last = &capture->origin->frontier;
    for (size_t i = 0; i < last->count; i++) awaited[last->items[i]] = true;
    for (size_t index = graph->nodes.count; all && index-- > 0;) {
        const index_list *before = &graph->nodes.items[index]->dependencies;
        for (size_t i = 0; i < before->count; i++) awaited[before->items[i]] = true;
        all = awaited[index];
    }
    free(awaited);
    return all;
}

static CUresult end_capture(CUstream handle, CUgraph *graph) {
    struct stream *stream;
    TRY(find_stream(handle, &stream));
    struct capture *capture = stream->capture;
    REQUIRE(capture, ILLEGAL_STATE, "the stream is not being captured");
    if (capture->origin != stream) {
        capture->invalidated = true;
        return REFUSE(STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
    }
    REQUIRE(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == this_thread(),
            STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
    REQUIRE(!capture->invalidated, STREAM_CAPTURE_INVALIDATED, "an earlier call invalidated the capture");
    REQUIRE(joined(capture), STREAM_CAPTURE_UNJOINED, "a forked stream was not joined");
    VALID(graph);
    *graph = capture->graph->object.handle;
    capture->graph->object.internal = false;
    capture->graph = NULL;
    return CUDA_SUCCESS;
}

/* On its origin stream a capture ends whatever the result, even an injected one. */
CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
    static struct tally *tally;
    LOCK();
    if (graph) *graph = NULL;
    CUresult result = begin_call(&tally, __func__, NEEDS_INIT);
    if (result == CUDA_SUCCESS) result = end_capture(handle, graph);
    for (struct capture *capture = captures; capture; capture = capture->next) {
        const struct stream *origin = capture->origin;
        bool own_default = origin->thread == this_thread() && origin->object.context == current_context();
        if (handle == CU_STREAM_PER_THREAD ? !own_default : origin->object.handle != handle) continue;
        capture_discard(capture);
        break;
    }
    return result;
}

static CUresult describe(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                         const CUgraphNode **dependencies, size_t *count) {
    VALID(status);
    struct stream *stream;
    TRY(find_stream(handle, &stream));
    TRY(check_legacy_use(stream, false));
    struct capture *capture = stream->capture;
    if (!capture || capture->invalidated) {
        *status = capture ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_NONE;
        return CUDA_SUCCESS;
    }
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id) *id = capture->id;
    if (graph) *graph = capture->graph->object.handle;
    if (count) *count = stream->frontier.count;
    if (!dependencies) return CUDA_SUCCESS;
    stream->reported.count = 0;
    for (size_t i = 0; i < stream->frontier.count; i++)
        APPEND(stream->reported, capture->graph->nodes.items[stream->frontier.items[i]]->object.handle);
    *dependencies = stream->reported.items;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
    ENTER(NEEDS_INIT);
    return describe(handle, status, NULL, NULL, NULL, NULL);
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id) {
    ENTER(NEEDS_INIT);
    return describe(handle, status, id, NULL, NULL, NULL);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies, size_t *count) {
    ENTER(NEEDS_INIT);
    return describe(handle, status, id, graph, dependencies, count);
}

CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies,
                                   const CUgraphEdgeData **edges, size_t *count) {
    ENTER(NEEDS_INIT);
    SINCE(12030);
    REQUIRE(!edges, NOT_SUPPORTED, "edge data is not simulated");
    return describe(handle, status, id, graph, dependencies, count);
}
