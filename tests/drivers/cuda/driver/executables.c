/* Executable graphs. A launch shares the list of commands, and an update copies it if a launch is queued. */
#include "address_space.h"
#include "work.h"

struct step {
    size_t position; /* in the program */
    index_list dependencies;
};

struct executable {
    struct object object;
    CUgraph source;
    struct step *steps; /* one for each node of the source, in its order */
    struct command *program;
    struct mark last_launch;
};

static void clean_up(void *object) {
    struct executable *executable = object;
    for (size_t i = 0; i < executable->program->child_count; i++)
        free(executable->steps[i].dependencies.items);
    free(executable->steps);
    command_release(executable->program);
}

static struct command *program_create(CUcontext context, size_t count) {
    struct command *program = command_create(CU_GRAPH_NODE_TYPE_GRAPH, context, count * sizeof program);
    program->child_count = count;
    return program;
}

/* Puts later nodes first wherever the edges allow, so that a missing edge shows. */
static void schedule(struct executable *executable, const struct graph *graph) {
    size_t count = graph->nodes.count, placed = 0;
    bool *done = zeroed(count, sizeof *done);
    index_list stack = {0};
    for (size_t index = 0; index < count; index++) APPEND(stack, index);
    while (stack.count) {
        size_t height = stack.count, index = stack.items[height - 1];
        const struct node *node = graph->nodes.items[index];
        for (size_t i = 0; i < node->dependencies.count; i++)
            if (!done[node->dependencies.items[i]]) APPEND(stack, node->dependencies.items[i]);
        if (stack.count > height) continue;
        stack.count--;
        if (done[index]) continue;
        done[index] = true;
        executable->steps[index].position = placed;
        add_indices(&executable->steps[index].dependencies, &node->dependencies);
        executable->program->payload[placed++] = command_retain(node->command);
    }
    free(stack.items);
    free(done);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph source, unsigned long long flags) {
    ENTER(NEEDS_CONTEXT);
    const struct graph *graph = object_find(GRAPH, source);
    VALID(handle && graph);
    VALID(!(flags & ~(uint64_t)(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH |
                                CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)));
    REQUIRE(!graph->object.internal, ILLEGAL_STATE, "the graph is still being captured");
    struct executable *executable =
        object_create(EXECUTABLE, sizeof *executable, current_context(), clean_up);
    executable->source = source;
    executable->steps = zeroed(graph->nodes.count, sizeof *executable->steps);
    executable->program = program_create(current_context(), graph->nodes.count);
    schedule(executable, graph);
    *handle = executable->object.handle;
    return CUDA_SUCCESS;
}

static CUresult find_executable(CUgraphExec handle, struct executable **executable) {
    *executable = object_find(EXECUTABLE, handle);
    REQUIRE(*executable, INVALID_VALUE, "%p is not a live executable graph", (void *)handle);
    return check_context((*executable)->object.context);
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
    ENTER(NEEDS_INIT);
    struct executable *executable;
    TRY(find_executable(handle, &executable));
    object_destroy(executable);
    return CUDA_SUCCESS;
}

static CUresult launch(CUgraphExec handle, CUstream stream_handle, bool run) {
    struct executable *executable;
    struct stream *stream;
    TRY(find_executable(handle, &executable));
    TRY(use_stream(stream_handle, &stream));
    TRY(check_not_capturing(stream));
    REQUIRE(stream->object.context == executable->object.context, INVALID_VALUE,
            "the executable and the stream belong to different contexts");
    executable->last_launch =
        enqueue(stream, run ? command_retain(executable->program) : NULL, executable->last_launch);
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec handle, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return launch(handle, stream, false);
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return launch(handle, stream, true);
}

static struct command **command_of(const struct executable *executable, size_t index) {
    return &executable->program->payload[executable->steps[index].position];
}

static void replace(struct executable *executable, size_t index, struct command *command) {
    struct command *shared = executable->program;
    if (shared->references > 1) {
        executable->program = program_create(shared->context, shared->child_count);
        for (size_t i = 0; i < shared->child_count; i++)
            executable->program->payload[i] = command_retain(shared->payload[i]);
        command_release(shared);
    }
    command_release(*command_of(executable, index));
    *command_of(executable, index) = command;
}

static bool on_host(uint64_t address) {
    return address < FIRST_DEVICE_ADDRESS;
}

static CUgraphExecUpdateResult compare(const struct command *old, const struct command *new) {
    if (old->type != new->type) return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    bool allowed = old->context == new->context;
    if (old->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        allowed &= on_host(old->copy.to) == on_host(new->copy.to) &&
                   on_host(old->copy.from) == on_host(new->copy.from);
    /* A two-dimensional fill may change only its address and value. Older drivers may refuse even that. */
    if (old->type == CU_GRAPH_NODE_TYPE_MEMSET && (old->fill.height > 1 || new->fill.height > 1))
        allowed &= settings.version >= 13000 && old->fill.height == new->fill.height &&
                   old->fill.width == new->fill.width && old->fill.pitch == new->fill.pitch &&
                   old->fill.elementSize == new->fill.elementSize;
    return allowed ? CU_GRAPH_EXEC_UPDATE_SUCCESS : CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
}

static CUresult set_command(CUgraphExec handle, CUgraphNode node_handle, struct command *command) {
    struct executable *executable;
    TRY(find_executable(handle, &executable));
    const struct node *node = object_find(NODE, node_handle);
    REQUIRE(node && node->graph->object.handle == executable->source &&
                node->index < executable->program->child_count,
            INVALID_VALUE, "the node is not in the executable's source graph, or that graph was destroyed");
    REQUIRE(!compare(*command_of(executable, node->index), command), INVALID_VALUE,
            "an update cannot change the node's type, context, kind of memory or two-dimensional shape");
    replace(executable, node->index, command_retain(command));
    return CUDA_SUCCESS;
}

/* Takes the caller's reference to `command`. */
static CUresult set_node(CUgraphExec handle, CUgraphNode node, struct command *command) {
    CUresult result = set_command(handle, node, command);
    command_release(command);
    return result;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *parameters) {
    ENTER(NEEDS_INIT);
    VALID(parameters);
    struct command *command;
    TRY(make_kernel(parameters, &command));
    return set_node(handle, node, command);
}

static CUresult copy_side(CUmemorytype type, const void *host, CUdeviceptr device, size_t offset,
                          uint64_t *address, bool *pageable) {
    VALID(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED);
    *address = (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + offset;
    VALID(type != CU_MEMORYTYPE_HOST || on_host(*address));
    *pageable = type != CU_MEMORYTYPE_DEVICE && on_host(*address) && !region_at(*address);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec handle, CUgraphNode node, const CUDA_MEMCPY3D *box,
                                        CUcontext context) {
    ENTER(NEEDS_INIT);
    TRY(check_context(context));
    VALID(box && box->WidthInBytes > 0 && box->Height == 1 && box->Depth == 1);
    VALID(!box->srcY && !box->srcZ && !box->dstY && !box->dstZ);
    struct copy copy = {.size = box->WidthInBytes};
    TRY(copy_side(box->dstMemoryType, box->dstHost, box->dstDevice, box->dstXInBytes, &copy.to,
                  &copy.to_pageable));
    TRY(copy_side(box->srcMemoryType, box->srcHost, box->srcDevice, box->srcXInBytes, &copy.from,
                  &copy.from_pageable));
    struct command *command;
    TRY(make_copy(context, copy, false, &command));
    return set_node(handle, node, command);
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context) {
    ENTER(NEEDS_INIT);
    TRY(check_context(context));
    VALID(fill);
    struct command *command;
    TRY(make_fill(context, fill, &command));
    return set_node(handle, node, command);
}

static bool same_indices(const index_list *left, const index_list *right) {
    return left->count == right->count &&
           (!left->count || memcmp(left->items, right->items, left->count * sizeof *left->items) == 0);
}

CUresult cuGraphExecUpdate(CUgraphExec handle, CUgraph source, CUgraphExecUpdateResultInfo *info) {
    ENTER(NEEDS_INIT);
    struct executable *executable;
    TRY(find_executable(handle, &executable));
    const struct graph *graph = object_find(GRAPH, source);
    VALID(graph && info);
    *info = (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    REQUIRE(graph->nodes.count == executable->program->child_count, GRAPH_EXEC_UPDATE_FAILURE,
            "the number of nodes differs");
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        info->errorNode = node->object.handle;
        info->result = same_indices(&node->dependencies, &executable->steps[i].dependencies)
                           ? compare(*command_of(executable, i), node->command)
                           : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        REQUIRE(!info->result, GRAPH_EXEC_UPDATE_FAILURE, "node %zu differs: reason %d", i,
                (int)info->result);
    }
    for (size_t i = 0; i < graph->nodes.count; i++)
        replace(executable, i, command_retain(graph->nodes.items[i]->command));
    *info = (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_SUCCESS};
    return CUDA_SUCCESS;
}
