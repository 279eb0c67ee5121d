/* What stream capture allows, and how it fails. */
#include "rules.h"

static CUstreamCaptureStatus status_of(CUstream stream) {
    CUstreamCaptureStatus status;
    OK(cuStreamIsCapturing(stream, &status));
    return status;
}

/* An invalidated capture refuses work, ends without a graph, and leaves the stream usable. */
static void end_invalidated(CUstream stream) {
    CUgraph graph = (CUgraph)&graph;
    assert_int_equal(status_of(stream), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    REFUSED(step(1, stream), STREAM_CAPTURE_INVALIDATED);
    REFUSED(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);
    assert_null(graph);
    assert_int_equal(status_of(stream), CU_STREAM_CAPTURE_STATUS_NONE);
    OK(cuStreamSynchronize(stream));
}

#define INVALIDATES(call, code)         \
    do {                                \
        begin_capture();                \
        REFUSED(call, code);            \
        end_invalidated(device.stream); \
    } while (0)

static CUresult allocate(void) {
    CUresult result = cuCtxSetCurrent(device.context);
    return result ? result : cuMemAlloc(&(CUdeviceptr){0}, 4);
}

static CUresult end_and_discard(void) {
    CUgraph graph;
    CUresult result = cuStreamEndCapture(device.stream, &graph);
    return result ? result : cuGraphDestroy(graph);
}

TEST(captured_work_runs_only_when_launched) {
    begin_capture();
    assert_int_equal(status_of(device.stream), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(step(1, device.stream));
    CUgraph graph = end_capture();
    assert_int_equal(word_at(device.words), 0);
    run_once(graph);
    assert_int_equal(word_at(device.words), 1);
}

TEST(allocating_and_freeing_are_unsafe) {
    INVALIDATES(allocate(), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuMemHostAlloc(&(void *){0}, 4, 0), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuMemFree(device.words), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuMemFreeHost(device.pinned), STREAM_CAPTURE_UNSUPPORTED);
}

TEST(waiting_for_a_capture_is_illegal) {
    INVALIDATES(cuStreamSynchronize(device.stream), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuStreamQuery(device.stream), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED);
}

TEST(waiting_for_other_work_is_unsafe) {
    OK(cuEventRecord(device.event, device.other));
    INVALIDATES(cuStreamSynchronize(device.other), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuEventQuery(device.event), STREAM_CAPTURE_UNSUPPORTED);
}

TEST(only_global_mode_binds_other_threads) {
    begin_capture();
    OK(on_another_thread(allocate));
    OK(end_and_discard());
    OK(cuStreamBeginCapture(device.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    REFUSED(on_another_thread(allocate), STREAM_CAPTURE_UNSUPPORTED);
    end_invalidated(device.stream);
}

TEST(a_relaxed_thread_may_allocate) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    begin_capture();
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    assert_int_equal(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    CUresult result = allocate();
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(result);
    OK(end_and_discard());
}

TEST(a_captured_event_cannot_be_queried) {
    begin_capture();
    OK(cuEventRecord(device.event, device.stream));
    REFUSED(cuEventQuery(device.event), CAPTURED_EVENT);
    end_invalidated(device.stream);
}

TEST(capture_begins_once_and_not_on_the_legacy_stream) {
    REFUSED(cuStreamBeginCapture(CU_STREAM_LEGACY, CU_STREAM_CAPTURE_MODE_GLOBAL),
            STREAM_CAPTURE_UNSUPPORTED);
    REFUSED(end_and_discard(), ILLEGAL_STATE);
    begin_capture();
    REFUSED(cuStreamBeginCapture(device.stream, CU_STREAM_CAPTURE_MODE_GLOBAL), ILLEGAL_STATE);
}

TEST(the_legacy_stream_conflicts_only_with_a_blocking_capture) {
    CUstream blocking;
    OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    OK(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    REFUSED(step(1, CU_STREAM_LEGACY), STREAM_CAPTURE_IMPLICIT);
    end_invalidated(blocking);
    begin_capture();
    OK(step(2, CU_STREAM_LEGACY));
    OK(end_and_discard());
    OK(cuCtxSynchronize());
    assert_int_equal(word_at(device.words), 2);
}

TEST(a_capture_cannot_wait_for_uncaptured_work) {
    OK(step(1, device.other));
    OK(cuEventRecord(device.event, device.other));
    INVALIDATES(cuStreamWaitEvent(device.stream, device.event, 0), STREAM_CAPTURE_ISOLATION);
}

TEST(two_captures_cannot_merge) {
    OK(cuStreamBeginCapture(device.other, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(step(1, device.other));
    OK(cuEventRecord(device.event, device.other));
    INVALIDATES(cuStreamWaitEvent(device.stream, device.event, 0), STREAM_CAPTURE_MERGE);
    end_invalidated(device.other);
}

static void capture_a_fork(void) {
    begin_capture();
    OK(step(1, device.stream));
    order(device.stream, device.other);
    assert_int_equal(status_of(device.other), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(step(2, device.other));
}

TEST(events_fork_and_join) {
    capture_a_fork();
    order(device.other, device.stream);
    OK(step(3, device.stream));
    run_once(end_capture());
    assert_int_equal(status_of(device.other), CU_STREAM_CAPTURE_STATUS_NONE);
    assert_int_equal(word_at(device.words), 123);
}

TEST(a_fork_must_be_joined) {
    capture_a_fork();
    REFUSED(end_and_discard(), STREAM_CAPTURE_UNJOINED);
}

TEST(capture_ends_on_its_own_stream) {
    capture_a_fork();
    REFUSED(cuStreamEndCapture(device.other, &(CUgraph){0}), STREAM_CAPTURE_UNMATCHED);
}

TEST(capture_ends_on_its_own_thread) {
    begin_capture();
    REFUSED(on_another_thread(end_and_discard), STREAM_CAPTURE_WRONG_THREAD);
}

int check_capture(void) {
    const struct CMUnitTest capture[] = {
        ON_DEVICE(captured_work_runs_only_when_launched),
        ON_DEVICE(allocating_and_freeing_are_unsafe),
        ON_DEVICE(waiting_for_a_capture_is_illegal),
        ON_DEVICE(waiting_for_other_work_is_unsafe),
        ON_DEVICE(only_global_mode_binds_other_threads),
        ON_DEVICE(a_relaxed_thread_may_allocate),
        ON_DEVICE(a_captured_event_cannot_be_queried),
        ON_DEVICE(capture_begins_once_and_not_on_the_legacy_stream),
        ON_DEVICE(the_legacy_stream_conflicts_only_with_a_blocking_capture),
        ON_DEVICE(a_capture_cannot_wait_for_uncaptured_work),
        ON_DEVICE(two_captures_cannot_merge),
        ON_DEVICE(events_fork_and_join),
        ON_DEVICE(a_fork_must_be_joined),
        ON_DEVICE(capture_ends_on_its_own_stream),
        ON_DEVICE(capture_ends_on_its_own_thread),
    };
    return cmocka_run_group_tests(capture, NULL, NULL);
}
