/* The order that streams and events promise. */
#include "rules.h"

TEST(a_stream_knows_its_context_and_flags) {
    CUcontext context;
    unsigned flags;
    OK(cuStreamGetCtx(device.stream, &context));
    assert_ptr_equal(context, device.context);
    OK(cuStreamGetFlags(device.stream, &flags));
    assert_int_equal(flags, CU_STREAM_NON_BLOCKING);
}

TEST(events_order_streams) {
    OK(step(1, device.stream));
    order(device.stream, device.other);
    OK(step(2, device.other));
    order(device.other, device.stream);
    OK(step(3, device.stream));
    assert_int_equal(word_at(device.words), 123);
}

TEST(the_legacy_stream_orders_blocking_streams) {
    CUstream blocking;
    uint32_t word;
    OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    OK(step(1, blocking));
    OK(step(2, NULL));
    OK(step(3, CU_STREAM_PER_THREAD));
    OK(cuMemcpyDtoH(&word, device.words, sizeof word));
    assert_int_equal(word, 123);
}

TEST(an_event_never_recorded_is_complete) {
    OK(cuEventQuery(device.event));
    OK(cuEventSynchronize(device.event));
    OK(cuStreamWaitEvent(device.stream, device.event, 0));
}

TEST(polling_ends_with_the_work_done) {
    CUresult result;
    OK(step(1, device.other));
    OK(cuEventRecord(device.event, device.other));
    while ((result = cuEventQuery(device.event)) == CUDA_ERROR_NOT_READY) {
    }
    OK(result);
    assert_int_equal(word_at(device.words), 1);
    OK(step(2, device.other));
    while ((result = cuStreamQuery(device.other)) == CUDA_ERROR_NOT_READY) {
    }
    OK(result);
    assert_int_equal(word_at(device.words), 12);
}

TEST(work_outlives_its_stream_and_event) {
    OK(step(1, device.other));
    order(device.other, device.stream);
    OK(cuStreamDestroy(device.other));
    OK(cuEventDestroy(device.event));
    assert_int_equal(word_at(device.words), 1);
}

int check_streams(void) {
    const struct CMUnitTest streams[] = {
        ON_DEVICE(a_stream_knows_its_context_and_flags),      ON_DEVICE(events_order_streams),
        ON_DEVICE(the_legacy_stream_orders_blocking_streams), ON_DEVICE(an_event_never_recorded_is_complete),
        ON_DEVICE(polling_ends_with_the_work_done),           ON_DEVICE(work_outlives_its_stream_and_event),
    };
    return cmocka_run_group_tests(streams, NULL, NULL);
}
