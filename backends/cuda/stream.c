/* Streams and events. The host may be capturing any stream, since it can ask for the native one. */
#include "backend.h"

static gtree_status check_adoptable(const struct device *device, CUstream native) {
    /* Memory is released from any thread, and there this handle would name another stream. */
    if (native == CU_STREAM_PER_THREAD)
        return host->fail(GTREE_UNSUPPORTED, "cuda: the per-thread default stream cannot be adopted; "
                                             "create a stream, or adopt the legacy default stream");
    if (!native || native == CU_STREAM_LEGACY) return GTREE_OK;
    CUcontext owner = NULL;
    const CUresult result = IN_CONTEXT(device, cu.StreamGetCtx(native, &owner));
    if (result != CUDA_SUCCESS) return cuda_fail(result, "adopt stream %p", (void *)native);
    if (owner == device->context) return GTREE_OK;
    return host->fail(GTREE_INVALID_ARGUMENT,
                      "cuda: stream %p is not in the primary context of device %d; create it there",
                      (void *)native, device->properties.device);
}

gtree_status cuda_create_stream(void *device, void *const *adopted, void **created) {
    if (adopted) GTREE_TRY(check_adoptable(device, *adopted));
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream) return out_of_host_memory("a stream");
    CUresult result = CUDA_SUCCESS;
    stream->adopted = adopted != NULL;
    if (adopted)
        stream->native = *adopted;
    else
        result = RELAXED(device, cu.StreamCreate(&stream->native, CU_STREAM_NON_BLOCKING));
    if (result == CUDA_SUCCESS)
        *created = stream;
    else
        free(stream);
    return cuda_check(result, "create a stream");
}

/* It does not touch an adopted stream, which the host may have destroyed by now. */
void cuda_destroy_stream(void *device, void *handle) {
    struct stream *stream = handle;
    cuda_release_staging(device, &stream->staging);
    if (stream->capture) RELEASE(device, cu.StreamDestroy(stream->capture));
    if (!stream->adopted) RELEASE(device, cu.StreamDestroy(stream->native));
    free(stream);
}

void *cuda_native_stream(void *device, void *stream) {
    (void)device;
    return native_of(stream);
}

bool cuda_is_capturing(void *device, void *stream) {
    CUstream native = native_of(stream);
    /* The legacy stream is never captured. Any other knows its context, so the first try makes none current.
     */
    if (!native || native == CU_STREAM_LEGACY) return false;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = cu.StreamIsCapturing(native, &status);
    if (worth_repeating(result)) result = IN_CONTEXT(device, cu.StreamIsCapturing(native, &status));
    return result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

gtree_status cuda_require_no_capture(void *device, void *stream, const char *action) {
    if (!cuda_is_capturing(device, stream)) return GTREE_OK;
    return host->fail(GTREE_INVALID_STATE,
                      "cuda: cannot %s while the host is capturing the stream; end the capture first",
                      action);
}

gtree_status cuda_synchronize(void *device, void *stream) {
    GTREE_TRY(cuda_require_no_capture(device, stream, "synchronize"));
    return cuda_check(RELAXED(device, cu.StreamSynchronize(native_of(stream))), "synchronize");
}

gtree_status cuda_create_event(void *device, void **event) {
    CUevent created = NULL;
    GTREE_TRY(
        cuda_check(RELAXED(device, cu.EventCreate(&created, CU_EVENT_DISABLE_TIMING)), "create an event"));
    *event = created;
    return GTREE_OK;
}

void cuda_destroy_event(void *device, void *event) {
    RELEASE(device, cu.EventDestroy(event));
}

gtree_status cuda_record_event(void *device, void *stream, void *event) {
    GTREE_TRY(cuda_require_no_capture(device, stream, "record an event"));
    return cuda_check(IN_CONTEXT(device, cu.EventRecord(event, native_of(stream))), "record an event");
}

gtree_status cuda_wait_event(void *device, void *stream, void *event) {
    GTREE_TRY(cuda_require_no_capture(device, stream, "wait for an event"));
    return cuda_check(IN_CONTEXT(device, cu.StreamWaitEvent(native_of(stream), event, 0)),
                      "wait for an event");
}

gtree_status cuda_query_event(void *device, void *event, bool *done) {
    const CUresult result = RELAXED(device, cu.EventQuery(event));
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? GTREE_OK : cuda_check(result, "query an event");
}

gtree_status cuda_synchronize_event(void *device, void *event) {
    return cuda_check(RELAXED(device, cu.EventSynchronize(event)), "synchronize with an event");
}
