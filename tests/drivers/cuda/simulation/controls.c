/* The counters, limits and injected failures of simulated_cuda.h. */
#include "harness.h"
#include "simulated_cuda.h"

TEST(calls_are_counted_by_their_plain_name) {
    simcuda_reset_calls();
    OK(cuCtxSynchronize());
    OK(cuCtxSynchronize_v2(NULL));
    REFUSED(cuMemFree(1), INVALID_VALUE);
    assert_int_equal(simcuda_calls("cuCtxSynchronize"), 2);
    assert_int_equal(simcuda_calls("cuMemFree"), 1);
    assert_int_equal(simcuda_calls(NULL), 3);
}

TEST(a_named_call_fails_on_request) {
    uint64_t before = simcuda_failures();
    simcuda_fail("cuLaunchKernel", 1, 2, CUDA_ERROR_OUT_OF_MEMORY);
    OK(step(1, device.stream));
    REFUSED(step(2, device.stream), OUT_OF_MEMORY);
    OK(cuCtxSynchronize());
    REFUSED(step(3, device.stream), OUT_OF_MEMORY);
    OK(step(4, device.stream));
    assert_int_equal(word_at(device.words), 14);
    assert_int_equal(simcuda_failures() - before, 2);
}

TEST(any_call_fails_until_cleared) {
    simcuda_fail("cuLaunchKernel", 0, 1, CUDA_ERROR_UNKNOWN);
    simcuda_fail(NULL, 0, UINT64_MAX, CUDA_ERROR_UNKNOWN);
    REFUSED(cuCtxSynchronize(), UNKNOWN);
    OK(cuGetErrorName(CUDA_ERROR_UNKNOWN, &(const char *){0}));
    simcuda_fail(NULL, 0, 0, 0);
    OK(step(1, device.stream));
}

TEST(a_failed_end_still_ends_the_capture) {
    begin_capture();
    simcuda_fail("cuStreamEndCapture", 0, 1, CUDA_ERROR_OUT_OF_MEMORY);
    REFUSED(cuStreamEndCapture(device.stream, &(CUgraph){0}), OUT_OF_MEMORY);
    OK(cuStreamSynchronize(device.stream));
}

TEST(a_sticky_code_loses_the_context_and_its_queue) {
    OK(step(1, device.stream));
    simcuda_fail("cuLaunchKernel", 0, 1, CUDA_ERROR_LAUNCH_FAILED);
    REFUSED(step(2, device.stream), LAUNCH_FAILED);
    REFUSED(cuMemFree(device.words), LAUNCH_FAILED);
    simcuda_clear_lost_contexts();
    assert_int_equal(word_at(device.words), 0);
}

TEST(memory_is_counted_and_limited) {
    CUdeviceptr address;
    simcuda_set_memory_limit(0, BYTES + 100);
    REFUSED(cuMemAlloc(&address, 101), OUT_OF_MEMORY);
    OK(cuMemAlloc(&address, 100));
    assert_int_equal(simcuda_device_bytes(0), BYTES + 100);
    assert_int_equal(simcuda_device_bytes(1), 0);
    simcuda_set_memory_limit(0, 0);
    OK(cuMemAlloc(&address, 101));
}

TEST(the_last_release_destroys_what_is_left) {
    OK(step(1, CU_STREAM_LEGACY));
    /* Two streams, an event, a module and two allocations. */
    assert_int_equal(simcuda_live_objects(), 6);
    assert_true(simcuda_context_active(0) && !simcuda_context_active(1));
    OK(cuDevicePrimaryCtxRelease(0));
    assert_false(simcuda_context_active(0));
    assert_int_equal(simcuda_live_objects(), 0);
    assert_int_equal(simcuda_device_bytes(0), 0);
    REFUSED(cuCtxSynchronize(), CONTEXT_IS_DESTROYED);
    OK(cuDevicePrimaryCtxRetain(&device.context, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_DEVICE(calls_are_counted_by_their_plain_name),
        ON_DEVICE(a_named_call_fails_on_request),
        ON_DEVICE(any_call_fails_until_cleared),
        ON_DEVICE(a_failed_end_still_ends_the_capture),
        ON_DEVICE(a_sticky_code_loses_the_context_and_its_queue),
        ON_DEVICE(memory_is_counted_and_limited),
        ON_DEVICE(the_last_release_destroys_what_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
