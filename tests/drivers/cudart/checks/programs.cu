// What an ordinary program asks of the runtime. It is also built with --default-stream per-thread.
#include "check.h"

#include <thread>

__constant__ int factor = 10;
__device__ int launches;

template <typename Digit> __global__ void append(int *word, Digit digit) {
    *word = *word * factor + (int)digit;
    launches++;
}

__global__ void use_last_shared_word(int *word, int count) {
    extern __shared__ int shared[];
    ((volatile int *)shared)[count - 1] = count;
    *word = ((volatile int *)shared)[count - 1];
}

TEST(launches_copies_and_variables_work_together) {
    int *word, value = 1, count = 0;
    OK(cudaMalloc(&word, sizeof value));
    OK(cudaMemcpy(word, &value, sizeof value, cudaMemcpyHostToDevice));
    OK(cudaMemcpyToSymbol(launches, &count, sizeof count));
    append<<<1, 1>>>(word, (char)2);
    OK(cudaMemcpyToSymbol(factor, &(value = 100), sizeof value));
    append<<<1, 1>>>(word, 3.0);
    OK(cudaMemcpyToSymbol(factor, &(value = 10), sizeof value));
    OK(cudaMemcpy(&value, word, sizeof value, cudaMemcpyDefault));
    OK(cudaMemcpyFromSymbol(&count, launches, sizeof count));
    assert_int_equal(value, 1203);
    assert_int_equal(count, 2);
    REFUSED(cudaMemcpyFromSymbol(&count, launches, sizeof count, 1), InvalidValue);
    REFUSED(cudaGetLastError(), InvalidValue);
    OK(cudaFree(word));
}

TEST(a_refused_launch_leaves_an_error_for_its_own_thread) {
    Words words(1);
    append<<<1, 1025>>>(words.at, 1);
    cudaError_t elsewhere;
    std::thread([&] { elsewhere = cudaPeekAtLastError(); }).join();
    OK(elsewhere);
    assert_string_equal(cudaGetErrorName(cudaPeekAtLastError()), "cudaErrorInvalidConfiguration");
    REFUSED(cudaGetLastError(), InvalidConfiguration);
    REFUSED(cudaLaunchKernel((void *)cudaFree, 1, 1, nullptr, 0, nullptr), InvalidDeviceFunction);
    REFUSED(cudaGetLastError(), InvalidDeviceFunction);
    assert_int_equal(words[0], 0);
}

TEST(large_shared_memory_needs_the_attribute) {
    Words words(1);
    use_last_shared_word<<<1, 1, 60000>>>(words.at, 15000);
    REFUSED(cudaGetLastError(), InvalidValue);
    OK(cudaFuncSetAttribute(use_last_shared_word, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    use_last_shared_word<<<1, 1, 60000>>>(words.at, 15000);
    assert_int_equal(words[0], 15000);
}

TEST(a_capture_with_a_fork_and_an_allocation_replays) {
    Words words(2);
    cudaStream_t stream, side;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int *scratch;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamCreateWithPriority(&side, cudaStreamNonBlocking, -1));
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, 4, stream));
    OK(cudaEventRecord(event, stream));
    OK(cudaStreamWaitEvent(side, event));
    append<<<1, 1, 0, stream>>>(words.at, 4L);
    OK(cudaMemset2DAsync(scratch, 4, 1, 2, 1, side));
    OK(cudaMemcpy2DAsync(words.at + 1, 4, scratch, 4, 2, 1, cudaMemcpyDeviceToHost, side));
    OK(cudaEventRecord(event, side));
    OK(cudaStreamWaitEvent(stream, event));
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    assert_int_equal(words[0], 0);
    for (int i = 0; i < 2; i++) OK(cudaGraphLaunch(executable, stream));
    assert_int_equal(words[0], 44);
    assert_int_equal(words[1], 0x101);
    uint64_t bytes, zero = 0;
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &bytes));
    assert_int_equal(bytes, 4);
    OK(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &zero));
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &bytes));
    assert_int_equal(bytes, 0);
    OK(cudaGraphExecDestroy(executable));
    OK(cudaGraphDestroy(graph));
}

TEST(a_trim_leaves_what_a_queued_free_has_not_returned) {
    cudaMemPool_t pool;
    void *scratch;
    uint64_t bytes = UINT64_MAX;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes));
    OK(cudaMallocAsync(&scratch, 400, nullptr));
    OK(cudaFreeAsync(scratch, nullptr));
    for (uint64_t left : {400, 0}) {
        OK(cudaMemPoolTrimTo(pool, 0));
        OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &bytes));
        assert_int_equal(bytes, left);
        OK(cudaDeviceSynchronize());
    }
}

TEST(a_kernel_node_is_named_by_its_host_function) {
    Words words(1);
    int digit = 5;
    void *arguments[] = {&words.at, &digit};
    cudaKernelNodeParams given = {(void *)append<int>, 1, 1, 0, arguments, nullptr}, read;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &given));
    OK(cudaGraphKernelNodeGetParams(node, &read));
    assert_ptr_equal(read.func, given.func);
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, nullptr));
    digit = 6;
    OK(cudaGraphExecKernelNodeSetParams(executable, node, &given));
    OK(cudaGraphLaunch(executable, nullptr));
    assert_int_equal(words[0], 56);
}

TEST(the_null_stream_follows_the_compiler_s_setting) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    const cudaStream_t same = cudaStreamPerThread;
#else
    const cudaStream_t same = cudaStreamLegacy;
#endif
    unsigned long long null_id, same_id;
    OK(cudaStreamGetId(nullptr, &null_id));
    OK(cudaStreamGetId(same, &same_id));
    assert_int_equal(null_id, same_id);
    Words words(1);
    append<<<1, 1>>>(words.at, 7);
    OK(cudaStreamSynchronize(same));
    assert_int_equal(*words.at, 7);
}

TEST(devices_and_pointers_describe_themselves) {
    cudaDeviceProp properties;
    cudaPointerAttributes attributes;
    int *word;
    OK(cudaGetDeviceProperties(&properties, 1));
    assert_true(properties.major == 9 && properties.warpSize == 32 &&
                properties.totalGlobalMem == 8ULL << 30);
    OK(cudaSetDevice(1));
    OK(cudaMalloc(&word, 4));
    append<<<1, 1>>>(word, 1);
    OK(cudaPointerGetAttributes(&attributes, word));
    assert_true(attributes.type == cudaMemoryTypeDevice && attributes.device == 1);
    /* The free waits for the launch, which would otherwise fault. */
    OK(cudaFree(word));
    OK(cudaDeviceSynchronize());
    OK(cudaSetDevice(0));
    OK(cudaHostRegister(&properties, sizeof properties, 0));
    OK(cudaPointerGetAttributes(&attributes, &properties));
    assert_int_equal(attributes.type, cudaMemoryTypeHost);
    OK(cudaHostUnregister(&properties));
    OK(cudaPointerGetAttributes(&attributes, &properties));
    assert_int_equal(attributes.type, cudaMemoryTypeUnregistered);
    REFUSED(cudaMallocManaged(&word, 4), NotSupported);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launches_copies_and_variables_work_together),
        cmocka_unit_test(a_refused_launch_leaves_an_error_for_its_own_thread),
        cmocka_unit_test(large_shared_memory_needs_the_attribute),
        cmocka_unit_test(a_capture_with_a_fork_and_an_allocation_replays),
        cmocka_unit_test(a_trim_leaves_what_a_queued_free_has_not_returned),
        cmocka_unit_test(a_kernel_node_is_named_by_its_host_function),
        cmocka_unit_test(the_null_stream_follows_the_compiler_s_setting),
        cmocka_unit_test(devices_and_pointers_describe_themselves),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
