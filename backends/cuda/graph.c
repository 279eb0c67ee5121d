/* Executable graphs: building, launching and patching. */
#include "backend.h"

struct graph {
    CUgraphExec executable;
    /* What it was instantiated from. The setters name its nodes, even after an update from another graph.
     * Both are NULL if no command has a node to patch. */
    CUgraph source;
    CUgraphNode *nodes;
};

static void release(void *device, struct graph *graph) {
    if (graph->executable) RELEASE(device, cu.GraphExecDestroy(graph->executable));
    if (graph->source) RELEASE(device, cu.GraphDestroy(graph->source));
    free(graph->nodes);
    *graph = (struct graph){0};
}

static gtree_status capture(void *device, void *stream, const gtree_command *const *commands, size_t count,
                            size_t *culprit, struct graph *graph) {
    bool has_nodes = false;
    for (size_t i = 0; i < count; i++)
        has_nodes |= commands[i]->patchable && commands[i]->kind != GTREE_COMMAND_NATIVE;
    if (has_nodes) graph->nodes = calloc(count, sizeof *graph->nodes);
    if (has_nodes && !graph->nodes) return out_of_host_memory("a graph");
    return cuda_capture(device, stream, commands, count, culprit, graph->nodes, &graph->source);
}

static gtree_status instantiate(void *device, void *stream, const gtree_command *const *commands,
                                size_t count, struct graph *graph) {
    /* Without this flag every node takes the priority of the stream that launches the graph. */
    unsigned long long flags = 0;
    for (size_t i = 0; i < count; i++)
        if (commands[i]->attributes) flags = CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
    CUgraphExec executable = NULL;
    GTREE_TRY(cuda_check(RELAXED(device, cu.GraphInstantiateWithFlags(&executable, graph->source, flags)),
                         "instantiate a graph"));
    graph->executable = executable;
    if (!graph->nodes) {
        RELEASE(device, cu.GraphDestroy(graph->source));
        graph->source = NULL;
    }
    /* Uploading only spares the first launch some work, and would break the host's capture. */
    if (cuda_is_capturing(device, stream)) return GTREE_OK;
    return cuda_check(RELAXED(device, cu.GraphUpload(executable, native_of(stream))), "upload a graph");
}

gtree_status cuda_build_graph(void *device, void *stream, const gtree_command *const *commands, size_t count,
                              size_t *culprit, void **built) {
    struct graph *graph = calloc(1, sizeof *graph);
    if (!graph) return out_of_host_memory("a graph");
    gtree_status status = capture(device, stream, commands, count, culprit, graph);
    if (status == GTREE_OK) status = instantiate(device, stream, commands, count, graph);
    if (status == GTREE_OK)
        *built = graph;
    else
        cuda_destroy_graph(device, graph);
    return status;
}

gtree_status cuda_launch_graph(void *device, void *stream, void *handle) {
    const struct graph *graph = handle;
    return cuda_check(IN_CONTEXT(device, cu.GraphLaunch(graph->executable, native_of(stream))),
                      "launch a graph");
}

void cuda_destroy_graph(void *device, void *handle) {
    release(device, handle);
    free(handle);
}

static CUresult set_node(struct device *device, CUgraphExec executable, CUgraphNode node,
                         const gtree_command *command) {
    if (command->kind == GTREE_COMMAND_FILL) return cuda_patch_fill(device, executable, node, command);
    if (command->kind == GTREE_COMMAND_COPY) {
        const CUDA_MEMCPY3D copy = {.dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                    .dstDevice = device_pointer(command->buffers[0].address),
                                    .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                    .srcDevice = device_pointer(command->buffers[1].address),
                                    .WidthInBytes = command->buffers[0].size,
                                    .Height = 1,
                                    .Depth = 1};
        return cu.GraphExecMemcpyNodeSetParams(executable, node, &copy, device->context);
    }
    const uint32_t *grid = command->shape.grid, *block = command->shape.block;
    const CUDA_KERNEL_NODE_PARAMS launch = {cuda_function_of(command->kernel),
                                            grid[0],
                                            grid[1],
                                            grid[2],
                                            block[0],
                                            block[1],
                                            block[2],
                                            command->shape.shared_bytes,
                                            (void **)command->values};
    return cu.GraphExecKernelNodeSetParams(executable, node, &launch);
}

static CUresult set_nodes(struct device *device, const struct graph *graph,
                          const gtree_command *const *commands, const uint32_t *changed,
                          size_t changed_count) {
    for (size_t i = 0; i < changed_count; i++)
        if (!graph->nodes || !graph->nodes[changed[i]]) return CUDA_ERROR_NOT_SUPPORTED;
    for (size_t i = 0; i < changed_count; i++)
        DRIVER_TRY(set_node(device, graph->executable, graph->nodes[changed[i]], commands[changed[i]]));
    return CUDA_SUCCESS;
}

/* Updates the executable from a new capture, or replaces it if the topology has changed. The driver keeps a
 * destroyed executable until its launches have finished. */
static gtree_status capture_again(void *device, void *stream, struct graph *graph,
                                  const gtree_command *const *commands, size_t count) {
    struct graph fresh = {0};
    size_t culprit;
    CUgraphExecUpdateResultInfo info;
    gtree_status status = capture(device, stream, commands, count, &culprit, &fresh);
    if (status == GTREE_OK &&
        RELAXED(device, cu.GraphExecUpdate(graph->executable, fresh.source, &info)) != CUDA_SUCCESS) {
        status = instantiate(device, stream, commands, count, &fresh);
        if (status == GTREE_OK) {
            const struct graph stale = *graph;
            *graph = fresh;
            fresh = stale;
        }
    }
    release(device, &fresh);
    return status;
}

gtree_status cuda_patch_graph(void *device, void *stream, void *handle, const gtree_command *const *commands,
                              size_t count, const uint32_t *changed, size_t changed_count) {
    const CUresult result = IN_CONTEXT(device, set_nodes(device, handle, commands, changed, changed_count));
    if (worth_repeating(result)) return capture_again(device, stream, handle, commands, count);
    return cuda_check(result, "patch a graph");
}
