/* cuMemAllocAsync and cuMemFreeAsync, on a stream and as nodes, and the pool behind them. */
#include "rules.h"

/* Adds the digit to the first word by way of memory that it allocates. */
static CUdeviceptr step_through_new_memory(uint32_t digit) {
    CUdeviceptr scratch;
    OK(cuMemAllocAsync(&scratch, 4, device.stream));
    OK(cuMemcpyDtoDAsync(scratch, device.words, 4, device.stream));
    OK(step_at(scratch, digit, device.stream));
    OK(cuMemcpyDtoDAsync(device.words, scratch, 4, device.stream));
    return scratch;
}

TEST(a_free_on_a_stream_waits_its_turn_and_happens_once) {
    CUdeviceptr scratch = step_through_new_memory(7);
    OK(cuMemFreeAsync(scratch, device.stream));
    assert_int_equal(word_at(device.words), 7);
    REFUSED(cuMemFreeAsync(scratch, device.stream), INVALID_VALUE);
}

TEST(a_graph_allocates_and_frees_on_each_launch) {
    CUdeviceptr scratch, freed;
    CUDA_MEM_ALLOC_NODE_PARAMS allocation;
    begin_capture();
    OK(cuMemAllocAsync(&scratch, 100, device.stream));
    OK(cuGraphMemAllocNodeGetParams(last_node(), &allocation));
    assert_true(allocation.dptr == scratch && allocation.bytesize == 100);
    OK(cuMemFreeAsync(step_through_new_memory(3), device.stream));
    OK(cuMemFreeAsync(scratch, device.stream));
    OK(cuGraphMemFreeNodeGetParams(last_node(), &freed));
    assert_int_equal(freed, scratch);
    CUgraph graph = end_capture();
    CUgraphExec executable = instantiate(graph);
    assert_int_not_equal(cuGraphInstantiateWithFlags(&(CUgraphExec){0}, graph, 0), CUDA_SUCCESS);
    assert_int_not_equal(cuGraphClone(&(CUgraph){0}, graph), CUDA_SUCCESS);
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(executable, device.stream));
    OK(cuGraphLaunch(executable, device.stream));
    assert_int_equal(word_at(device.words), 33);
}

TEST(what_a_graph_leaves_allocated_must_be_freed_before_its_next_launch) {
    begin_capture();
    CUdeviceptr scratch = step_through_new_memory(1);
    CUgraph graph = end_capture();
    CUgraphExec executable = instantiate(graph);
    OK(cuGraphLaunch(executable, device.stream));
    assert_int_equal(word_at(scratch), 1);
    REFUSED(cuGraphLaunch(executable, device.stream), INVALID_VALUE);
    OK(cuMemFreeAsync(scratch, device.stream));
    OK(cuGraphLaunch(executable, device.stream));
    assert_int_equal(word_at(scratch), 11);
    OK(cuMemFree(scratch));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphInstantiateWithFlags(&executable, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    OK(cuGraphLaunch(executable, device.stream));
    OK(cuGraphLaunch(executable, device.stream));
    assert_int_equal(word_at(scratch), 1111);
    OK(cuMemFree(scratch));
    OK(cuGraphDestroy(graph));
}

TEST(a_capture_can_free_only_what_a_graph_allocated) {
    CUdeviceptr outside;
    OK(cuMemAllocAsync(&outside, 4, device.stream));
    begin_capture();
    REFUSED(cuMemFreeAsync(outside, device.stream), INVALID_VALUE);
    CUgraph graph;
    if (cuStreamEndCapture(device.stream, &graph) == CUDA_SUCCESS) OK(cuGraphDestroy(graph));
    OK(cuMemFreeAsync(outside, device.stream));
}

static cuuint64_t pool_bytes(CUmemoryPool pool, CUmemPool_attribute attribute) {
    cuuint64_t bytes;
    OK(cuMemPoolGetAttribute(pool, attribute, &bytes));
    return bytes;
}

TEST(a_pool_reuses_freed_memory_and_keeps_it_until_it_is_trimmed) {
    const size_t size = 64 << 20;
    CUmemoryPool pool;
    CUdeviceptr address;
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    for (int i = 0; i < 3; i++) {
        OK(cuMemAllocAsync(&address, size, device.stream));
        OK(cuMemFreeAsync(address, device.stream));
    }
    OK(cuStreamSynchronize(device.stream));
    assert_int_equal(pool_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
    assert_int_equal(pool_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), size);
    assert_in_range(pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), size, 2 * size - 1);
    OK(cuMemPoolTrimTo(pool, 0));
    assert_int_equal(pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 0);
    REFUSED(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &(cuuint64_t){1}), INVALID_VALUE);
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &(cuuint64_t){0}));
    assert_int_equal(pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH), 0);
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){0}));
}

TEST(a_full_device_takes_back_only_what_its_pool_does_not_use) {
    size_t available, total;
    CUmemoryPool pool;
    CUdeviceptr pooled, other;
    OK(cuMemGetInfo(&available, &total));
    const size_t size = available / 3 * 2;
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    OK(cuMemAllocAsync(&pooled, size, device.stream));
    REFUSED(cuMemAllocAsync(&other, size, device.stream), OUT_OF_MEMORY);
    REFUSED(cuMemAlloc(&other, size), OUT_OF_MEMORY);
    OK(cuMemFreeAsync(pooled, device.stream));
    OK(cuStreamSynchronize(device.stream));
    OK(cuMemAlloc(&other, size));
    OK(cuMemFree(other));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){0}));
}

int check_ordered_memory(void) {
    const struct CMUnitTest ordered_memory[] = {
        ON_DEVICE(a_free_on_a_stream_waits_its_turn_and_happens_once),
        ON_DEVICE(a_graph_allocates_and_frees_on_each_launch),
        ON_DEVICE(what_a_graph_leaves_allocated_must_be_freed_before_its_next_launch),
        ON_DEVICE(a_capture_can_free_only_what_a_graph_allocated),
        ON_DEVICE(a_pool_reuses_freed_memory_and_keeps_it_until_it_is_trimmed),
        ON_DEVICE(a_full_device_takes_back_only_what_its_pool_does_not_use),
    };
    return cmocka_run_group_tests(ordered_memory, NULL, NULL);
}
