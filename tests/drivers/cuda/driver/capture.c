/* Stream capture, and the calls that it forbids. */
#include "graph.h"

static struct capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

struct capture *find_capture(uint64_t id) {
    struct capture *capture = captures;
    while (capture && capture->id != id) capture = capture->next;
    return capture;
}

/* Destroys the graph too, unless it is the caller's. */
void capture_discard(struct capture *capture) {
    for (struct stream *stream = streams; stream; stream = stream->next) {
        if (stream->capture != capture) continue;
        stream->capture = NULL;
        stream->frontier.count = 0;
    }
    struct capture **link = &captures;
    while (*link != capture) link = &(*link)->next;
    *link = capture->next;
    capture->graph->capturing = false;
    if (capture->borrowed)
        capture->graph->object.internal = capture->graph->embedded;
    else
        object_destroy(capture->graph);
    free(capture);
}

void abandon_capture_into(const struct graph *graph) {
    struct capture *capture = captures;
    while (capture && capture->graph != graph) capture = capture->next;
    if (capture) capture_discard(capture);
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
    if (!stream->legacy || !captures) return CUDA_SUCCESS;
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

static CUresult begin_capture(CUstream handle, CUstreamCaptureMode mode, struct graph *graph,
                              const edge_list *frontier) {
    static uint64_t last_id;
    VALID(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    struct stream *stream;
    TRY(find_stream(handle, &stream));
    REQUIRE(!stream->legacy, STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    REQUIRE(!stream->capture, ILLEGAL_STATE, "the stream is being captured already");
    struct capture capture = {
        captures,     ++last_id, this_thread(), mode, false, stream, graph ? graph : graph_create(),
        graph != NULL};
    capture.graph->capturing = capture.graph->object.internal = true;
    captures = stream->capture = duplicate(&capture, sizeof capture);
    merge_edges(capture.graph, &stream->frontier, frontier);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
    ENTER(NEEDS_INIT);
    return begin_capture(handle, mode, NULL, &(edge_list){0});
}

CUresult cuStreamBeginCaptureToGraph(CUstream handle, CUgraph graph_handle, const CUgraphNode *dependencies,
                                     const CUgraphEdgeData *data, size_t count, CUstreamCaptureMode mode) {
    ENTER(NEEDS_INIT);
    SINCE(12030);
    struct graph *graph = object_find(GRAPH, graph_handle);
    VALID(graph && !graph->capturing && (!graph->embedded || graph->owner));
    edge_list frontier;
    TRY(find_edges(graph, dependencies, data, count, &frontier));
    CUresult result = begin_capture(handle, mode, graph, &frontier);
    free(frontier.items);
    return result;
}

/* Whether the origin stream waits for every node that must be joined. */
static bool joined(const struct capture *capture) {
    const struct graph *graph = capture->graph;
    bool *awaited = zeroed(graph->nodes.count, sizeof *awaited);
    LIST(size_t) pending = {0};
    const edge_list *last = &capture->origin->frontier;
    for (size_t i = 0; i < last->count; i++) APPEND(pending, last->items[i].node);
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!graph->nodes.items[i]->must_join) APPEND(pending, i);
    size_t reached = 0;
    while (pending.count) {
        size_t index = pending.items[--pending.count];
        if (awaited[index]) continue;
        awaited[index] = true;
        reached++;
        const edge_list *before = &graph->nodes.items[index]->dependencies;
        for (size_t i = 0; i < before->count; i++) APPEND(pending, before->items[i].node);
    }
    free(pending.items);
    free(awaited);
    return reached == graph->nodes.count;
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
    VALID(graph || capture->borrowed);
    if (graph) *graph = capture->graph->object.handle;
    for (size_t i = 0; i < capture->graph->nodes.count; i++)
        capture->graph->nodes.items[i]->must_join = false;
    capture->borrowed = true;
    return CUDA_SUCCESS;
}

/* On its origin stream a capture ends whatever the result, even an injected one. */
CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
    static struct tally *tally;
    LOCK();
    if (graph) *graph = NULL;
    if (!handle && per_thread_call) handle = CU_STREAM_PER_THREAD;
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
