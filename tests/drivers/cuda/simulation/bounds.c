/* Memory starts as garbage, and a use of what is not there is caught. */
#include "harness.h"
#include "simulated_cuda.h"

#include <errno.h>
#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>

static void expect_fault(CUresult fault) {
    assert_int_equal(cuCtxSynchronize(), fault);
    simcuda_clear_lost_contexts();
}

TEST(fresh_memory_is_not_a_number) {
    enum { SIZE = 64 << 20 };
    CUdeviceptr address;
    union {
        float singles[2];
        double whole;
    } garbage;
    OK(cuMemAlloc(&address, SIZE));
    OK(cuMemcpyDtoH(&garbage, address + SIZE - sizeof garbage, sizeof garbage));
    assert_true(isnan(garbage.singles[0]) && isnan(garbage.whole));
}

TEST(the_host_cannot_read_device_memory) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    /* A system call reports a bad address where a load would crash. */
    assert_int_equal(syscall(SYS_write, ends[1], device.words, 4), -1);
    assert_int_equal(errno, EFAULT);
    close(ends[0]);
    close(ends[1]);
}

TEST(a_large_copy_keeps_every_byte) {
    enum { SIZE = 300000 };
    static uint8_t sent[SIZE], received[SIZE];
    CUdeviceptr first, second;
    for (int i = 0; i < SIZE; i++) sent[i] = (uint8_t)(i % 251);
    OK(cuMemAlloc(&first, SIZE + 3));
    OK(cuMemAlloc(&second, SIZE + 1000));
    OK(cuMemcpyHtoD(first + 3, sent, SIZE));
    OK(cuMemcpyDtoDAsync(second + 1000, first + 3, SIZE, NULL));
    OK(cuMemcpyDtoH(received, second + 1000, SIZE));
    assert_memory_equal(sent, received, SIZE);
}

TEST(one_element_outside_faults) {
    OK(step_at(device.words + BYTES - 4, 1, device.stream));
    OK(cuCtxSynchronize());
    uint32_t pageable = 0;
    const CUdeviceptr outside[] = {device.words + BYTES, device.words - 4, (uintptr_t)(device.pinned + WORDS),
                                   (uintptr_t)&pageable};
    for (size_t i = 0; i < sizeof outside / sizeof *outside; i++) {
        OK(step_at(outside[i], 1, device.stream));
        expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
    }
}

TEST(freeing_does_not_wait_for_queued_work) {
    OK(step(1, device.stream));
    OK(cuMemFree(device.words));
    OK(cuMemAlloc(&device.words, BYTES));
    expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
    OK(cuMemcpyDtoHAsync(device.pinned, device.words, 4, device.stream));
    OK(cuMemFreeHost(device.pinned));
    expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST(a_graph_does_not_keep_its_module) {
    begin_capture();
    OK(step(1, device.stream));
    CUgraph graph = end_capture();
    OK(cuModuleUnload(device.module));
    run_once(graph);
    expect_fault(CUDA_ERROR_INVALID_PC);
}

TEST(a_stale_handle_is_refused) {
    CUstream stale = device.other;
    OK(cuStreamDestroy(stale));
    OK(cuStreamCreate(&device.other, CU_STREAM_NON_BLOCKING));
    REFUSED(cuStreamSynchronize(stale), INVALID_HANDLE);
    REFUSED(cuEventQuery((CUevent)device.other), INVALID_HANDLE);
}

TEST(the_second_device_is_apart_from_the_first) {
    CUcontext second;
    CUdeviceptr remote;
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    OK(cuCtxPushCurrent(second));
    OK(cuMemAlloc(&remote, 4));
    OK(cuMemsetD32Async(remote, 6, 1, NULL));
    REFUSED(step(1, NULL), INVALID_HANDLE);
    REFUSED(cuEventRecord(device.event, NULL), INVALID_HANDLE);
    OK(cuCtxSynchronize());
    OK(cuCtxPopCurrent(NULL));
    assert_int_equal(word_at(remote), 6);
    OK(step_at(remote, 1, device.stream));
    expect_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
    OK(cuDevicePrimaryCtxRelease(1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_DEVICE(fresh_memory_is_not_a_number),
        ON_DEVICE(the_host_cannot_read_device_memory),
        ON_DEVICE(a_large_copy_keeps_every_byte),
        ON_DEVICE(one_element_outside_faults),
        ON_DEVICE(freeing_does_not_wait_for_queued_work),
        ON_DEVICE(a_graph_does_not_keep_its_module),
        ON_DEVICE(a_stale_handle_is_refused),
        ON_DEVICE(the_second_device_is_apart_from_the_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
