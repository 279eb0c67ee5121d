/* Streams, including the legacy and per-thread default streams, which are made on first use. */
#include "work.h"

struct stream *streams;
_Thread_local bool per_thread_call;
static struct stream *latest_default; /* It spares most calls a walk past PyTorch's many streams. */

static void clean_up(void *object) {
    struct stream *stream = object, **link = &streams;
    while (*link != stream) link = &(*link)->next;
    *link = stream->next;
    if (stream == latest_default) latest_default = NULL;
    free(stream->frontier.items);
    free(stream->reported.items);
    free(stream->reported_data.items);
}

static struct stream *stream_create(unsigned flags) {
    struct stream *stream = object_create(STREAM, sizeof *stream, current_context(), clean_up);
    stream->flags = flags;
    stream->next = streams;
    streams = stream;
    return stream;
}

static bool is_default(const struct stream *stream, bool legacy, uint64_t thread) {
    return stream->object.context == current_context() && stream->legacy == legacy &&
           stream->thread == thread;
}

static struct stream *default_stream(bool legacy) {
    uint64_t thread = legacy ? 0 : this_thread();
    if (latest_default && is_default(latest_default, legacy, thread)) return latest_default;
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (is_default(stream, legacy, thread)) return latest_default = stream;
    struct stream *stream = stream_create(CU_STREAM_DEFAULT);
    stream->object.internal = true;
    stream->legacy = legacy;
    stream->thread = thread;
    return stream;
}

CUresult find_stream(CUstream handle, struct stream **result) {
    if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
        TRY(check_context(current_context()));
        *result = default_stream(handle ? handle == CU_STREAM_LEGACY : !per_thread_call);
        return CUDA_SUCCESS;
    }
    FIND(stream, stream, STREAM, handle);
    REQUIRE(!stream->destroyed, INVALID_HANDLE, "the stream was destroyed");
    *result = stream;
    return CUDA_SUCCESS;
}

CUresult use_stream(CUstream handle, struct stream **stream) {
    TRY(find_stream(handle, stream));
    REQUIRE(!(*stream)->capture || !(*stream)->capture->invalidated, STREAM_CAPTURE_INVALIDATED,
            "an earlier call invalidated the capture");
    return check_legacy_use(*stream, true);
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    VALID(handle && flags <= CU_STREAM_NON_BLOCKING);
    *handle = stream_create(flags)->object.handle;
    return CUDA_SUCCESS;
}

int clamp_priority(int priority) {
    return priority > 0 ? 0 : priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
}

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority) {
    ENTER(NEEDS_CONTEXT);
    VALID(handle && flags <= CU_STREAM_NON_BLOCKING);
    struct stream *stream = stream_create(flags);
    stream->priority = clamp_priority(priority);
    *handle = stream->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    ENTER(NEEDS_CONTEXT);
    if (least) *least = 0;
    if (greatest) *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream handle) {
    ENTER(NEEDS_INIT);
    FIND(stream, stream, STREAM, handle);
    REQUIRE(!stream->destroyed, INVALID_HANDLE, "the stream was destroyed");
    if (stream->capture && stream->capture->origin == stream) capture_discard(stream->capture);
    stream->capture = NULL;
    stream->destroyed = stream->object.internal = true;
    if (!stream->head) object_destroy(stream);
    return CUDA_SUCCESS;
}

static CUresult await_stream(CUstream handle, bool poll) {
    struct stream *stream;
    TRY(use_stream(handle, &stream));
    TRY(check_not_capturing(stream));
    TRY(check_unsafe_call());
    if (poll)
        TRY(poll_mark(end_of(stream), &stream->polls));
    else
        reach(stream->legacy ? enqueue(stream, NULL, (struct mark){0}) : end_of(stream));
    return stream->object.context->lost;
}

CUresult cuStreamSynchronize(CUstream handle) {
    ENTER(NEEDS_INIT);
    return await_stream(handle, false);
}

CUresult cuStreamQuery(CUstream handle) {
    ENTER(NEEDS_INIT);
    return await_stream(handle, true);
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags) {
    ENTER(NEEDS_INIT);
    VALID(flags);
    struct stream *stream;
    TRY(find_stream(handle, &stream));
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream handle, int *priority) {
    ENTER(NEEDS_INIT);
    VALID(priority);
    struct stream *stream;
    TRY(find_stream(handle, &stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream handle, unsigned long long *id) {
    ENTER(NEEDS_INIT);
    VALID(id);
    struct stream *stream;
    TRY(find_stream(handle, &stream));
    *id = (uintptr_t)stream->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data) {
    ENTER(NEEDS_INIT);
    struct stream *stream;
    struct command *command;
    TRY(use_stream(handle, &stream));
    TRY(make_host_call(&(CUDA_HOST_NODE_PARAMS){function, data}, &command));
    submit(stream, command);
    return CUDA_SUCCESS;
}

static CUresult get_context(CUstream handle, CUcontext *context) {
    VALID(context);
    struct stream *stream;
    TRY(find_stream(handle, &stream));
    *context = stream->object.context;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context) {
    ENTER(NEEDS_INIT);
    return get_context(handle, context);
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext *context, CUgreenCtx *green) {
    ENTER(NEEDS_INIT);
    SINCE(12050);
    if (green) *green = NULL;
    return get_context(handle, context);
}
