/* Events. One recorded during capture stands for graph nodes, and forks or joins the capture. */
#include "work.h"

struct event {
    struct object object;
    struct mark mark;
    unsigned polls;
    uint64_t capture; /* the id of the capture it was last recorded in, or 0 */
    index_list frontier;
};

static void clean_up(void *object) {
    free(((struct event *)object)->frontier.items);
}

CUresult cuEventCreate(CUevent *handle, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    VALID(handle && flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
    struct event *event = object_create(EVENT, sizeof *event, current_context(), clean_up);
    *handle = event->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent handle) {
    ENTER(NEEDS_INIT);
    FIND(event, event, EVENT, handle);
    object_destroy(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
    ENTER(NEEDS_INIT);
    FIND(event, event, EVENT, handle);
    struct stream *stream;
    TRY(use_stream(stream_handle, &stream));
    REQUIRE(event->object.context == stream->object.context, INVALID_HANDLE,
            "the event and the stream belong to different contexts");
    event->polls = 0;
    event->frontier.count = 0;
    event->capture = stream->capture ? stream->capture->id : 0;
    if (stream->capture)
        add_indices(&event->frontier, &stream->frontier);
    else
        event->mark = enqueue(stream, NULL, (struct mark){0});
    return CUDA_SUCCESS;
}

static CUresult await_event(CUevent handle, bool poll) {
    FIND(event, event, EVENT, handle);
    if (event->capture) {
        struct capture *capture = find_capture(event->capture);
        if (capture) capture->invalidated = true;
        return REFUSE(CAPTURED_EVENT, "the event was last recorded during capture");
    }
    TRY(check_unsafe_call());
    if (poll) TRY(poll_mark(event->mark, &event->polls));
    reach(event->mark);
    return event->object.context->lost;
}

CUresult cuEventQuery(CUevent handle) {
    ENTER(NEEDS_INIT);
    return await_event(handle, true);
}

CUresult cuEventSynchronize(CUevent handle) {
    ENTER(NEEDS_INIT);
    return await_event(handle, false);
}

static CUresult wait_in_capture(struct stream *stream, const struct event *event) {
    struct capture *capture = find_capture(event->capture);
    REQUIRE(capture, INVALID_VALUE, "the event was last recorded in a capture that has ended");
    REQUIRE(!capture->invalidated, STREAM_CAPTURE_INVALIDATED, "the event's capture is invalidated");
    if (stream->legacy) {
        capture->invalidated = true;
        return REFUSE(STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot join a capture");
    }
    if (stream->capture && stream->capture != capture) {
        capture->invalidated = stream->capture->invalidated = true;
        return REFUSE(STREAM_CAPTURE_MERGE, "the event belongs to another capture");
    }
    stream->capture = capture;
    add_indices(&stream->frontier, &event->frontier);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
    ENTER(NEEDS_INIT);
    VALID(flags == 0);
    FIND(event, event, EVENT, handle);
    struct stream *stream;
    TRY(use_stream(stream_handle, &stream));
    if (event->capture) return wait_in_capture(stream, event);
    if (!event->mark.stream) return CUDA_SUCCESS;
    if (stream->capture) {
        stream->capture->invalidated = true;
        return REFUSE(STREAM_CAPTURE_ISOLATION, "the event was recorded outside the capture");
    }
    enqueue(stream, NULL, event->mark);
    return CUDA_SUCCESS;
}
