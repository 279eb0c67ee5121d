/* Building, launching and updating graphs. */
#include "rules.h"

static CUgraph graph_of_steps(uint32_t first, uint32_t last) {
    begin_capture();
    for (uint32_t digit = first; digit <= last; digit++) OK(step(digit, device.stream));
    return end_capture();
}

static CUgraphNode only_node(CUgraph graph, CUgraphNodeType expected) {
    CUgraphNode nodes[2];
    CUgraphNodeType type;
    size_t count = 2;
    OK(cuGraphGetNodes(graph, nodes, &count));
    assert_int_equal(count, 1);
    OK(cuGraphNodeGetType(nodes[0], &type));
    assert_int_equal(type, expected);
    return nodes[0];
}

static void destroy_both(CUgraph graph, CUgraphExec executable) {
    OK(cuGraphDestroy(graph));
    OK(cuGraphExecDestroy(executable));
}

TEST(nodes_copy_their_arguments_and_follow_their_edges) {
    uint32_t digit = 1;
    CUDA_KERNEL_NODE_PARAMS kernel = {device.step, 1, 1, 1, 1, 1, 1, 0, (void *[]){&device.words, &digit}};
    CUgraph graph;
    CUgraphNode first, second;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddKernelNode(&first, graph, NULL, 0, &kernel));
    digit = 2;
    OK(cuGraphAddKernelNode(&second, graph, &first, 1, &kernel));
    run_once(graph);
    assert_int_equal(word_at(device.words), 12);
}

TEST(an_empty_graph_launches) {
    run_once(graph_of_steps(1, 0));
    assert_int_equal(word_at(device.words), 0);
}

TEST(launches_of_one_executable_are_serialised) {
    CUgraph graph = graph_of_steps(1, 2);
    CUgraphExec executable = instantiate(graph);
    OK(cuGraphUpload(executable, device.other));
    OK(cuGraphLaunch(executable, device.other));
    OK(cuGraphLaunch(executable, device.stream));
    destroy_both(graph, executable);
    assert_int_equal(word_at(device.words), 1212);
}

TEST(a_kernel_update_affects_only_later_launches) {
    CUgraph graph = graph_of_steps(1, 1), stranger = graph_of_steps(1, 1);
    CUgraphExec executable = instantiate(graph);
    CUDA_KERNEL_NODE_PARAMS kernel = {device.step, 1, 1, 1, 1, 1, 1, 0, (void *[]){&device.words, &(int){2}}};
    OK(cuGraphLaunch(executable, device.stream));
    OK(cuGraphExecKernelNodeSetParams(executable, only_node(graph, CU_GRAPH_NODE_TYPE_KERNEL), &kernel));
    OK(cuGraphLaunch(executable, device.stream));
    assert_int_equal(word_at(device.words), 12);
    REFUSED(
        cuGraphExecKernelNodeSetParams(executable, only_node(stranger, CU_GRAPH_NODE_TYPE_KERNEL), &kernel),
        INVALID_VALUE);
    OK(cuGraphDestroy(stranger));
    destroy_both(graph, executable);
}

TEST(a_copy_node_reads_the_host_at_each_launch) {
    begin_capture();
    OK(cuMemcpyHtoDAsync(device.words, device.pinned, 4, device.stream));
    CUgraph graph = end_capture();
    device.pinned[0] = 9;
    run_once(graph);
    assert_int_equal(word_at(device.words), 9);
}

TEST(a_copy_node_takes_only_a_non_empty_line) {
    begin_capture();
    OK(cuMemcpyDtoDAsync(device.words + 4, device.words, 4, device.stream));
    CUgraph graph = end_capture();
    CUgraphExec executable = instantiate(graph);
    CUgraphNode node = only_node(graph, CU_GRAPH_NODE_TYPE_MEMCPY);
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = device.words,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = device.words + 64,
                          .Height = 1,
                          .Depth = 1};
    REFUSED(cuGraphExecMemcpyNodeSetParams(executable, node, &copy, device.context), INVALID_VALUE);
    copy.WidthInBytes = 4;
    OK(cuGraphExecMemcpyNodeSetParams(executable, node, &copy, device.context));
    copy.Height = 2;
    copy.srcPitch = copy.dstPitch = 16;
    REFUSED(cuGraphExecMemcpyNodeSetParams(executable, node, &copy, device.context), INVALID_VALUE);
    OK(step(6, device.stream));
    OK(cuGraphLaunch(executable, device.stream));
    assert_int_equal(word_at(device.words + 4), 0);
    assert_int_equal(word_at(device.words + 64), 6);
    destroy_both(graph, executable);
}

TEST(a_fill_node_can_move) {
    begin_capture();
    OK(cuMemsetD32Async(device.words, 1, 1, device.stream));
    CUgraph graph = end_capture();
    CUgraphExec executable = instantiate(graph);
    CUDA_MEMSET_NODE_PARAMS fill = {
        .dst = device.words + 8, .value = 5, .elementSize = 4, .width = 1, .height = 1};
    OK(cuGraphExecMemsetNodeSetParams(executable, only_node(graph, CU_GRAPH_NODE_TYPE_MEMSET), &fill,
                                      device.context));
    OK(cuGraphLaunch(executable, device.stream));
    assert_int_equal(word_at(device.words), 0);
    assert_int_equal(word_at(device.words + 8), 5);
    destroy_both(graph, executable);
}

TEST(a_whole_update_needs_the_same_topology) {
    CUgraph graph = graph_of_steps(1, 2), same = graph_of_steps(3, 4), longer = graph_of_steps(5, 7);
    CUgraphExec executable = instantiate(graph);
    CUgraphExecUpdateResultInfo info;
    REFUSED(cuGraphExecUpdate(executable, longer, &info), GRAPH_EXEC_UPDATE_FAILURE);
    assert_int_equal(info.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    OK(cuGraphLaunch(executable, device.stream));
    OK(cuGraphExecUpdate(executable, same, &info));
    OK(cuGraphLaunch(executable, device.stream));
    assert_int_equal(word_at(device.words), 1234);
    OK(cuGraphDestroy(same));
    OK(cuGraphDestroy(longer));
    destroy_both(graph, executable);
}

int check_graphs(void) {
    const struct CMUnitTest graphs[] = {
        ON_DEVICE(nodes_copy_their_arguments_and_follow_their_edges),
        ON_DEVICE(an_empty_graph_launches),
        ON_DEVICE(launches_of_one_executable_are_serialised),
        ON_DEVICE(a_kernel_update_affects_only_later_launches),
        ON_DEVICE(a_copy_node_reads_the_host_at_each_launch),
        ON_DEVICE(a_copy_node_takes_only_a_non_empty_line),
        ON_DEVICE(a_fill_node_can_move),
        ON_DEVICE(a_whole_update_needs_the_same_topology),
    };
    return cmocka_run_group_tests(graphs, NULL, NULL);
}
