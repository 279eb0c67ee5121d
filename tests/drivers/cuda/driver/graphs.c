/* Graphs. They keep neither buffers nor modules alive. */
#include "work.h"

void add_indices(index_list *list, const index_list *more) {
    for (size_t i = 0; i < more->count; i++) {
        size_t at = 0;
        while (at < list->count && list->items[at] != more->items[i]) at++;
        if (at == list->count) APPEND(*list, more->items[i]);
    }
}

static void clean_up(void *object) {
    struct graph *graph = object;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        command_release(node->command);
        free(node->dependencies.items);
        object_destroy(node);
    }
    free(graph->nodes.items);
}

struct graph *graph_create(void) {
    return object_create(GRAPH, sizeof(struct graph), NULL, clean_up);
}

struct node *graph_add(struct graph *graph, struct command *command, const index_list *dependencies) {
    struct node *node = object_create(NODE, sizeof *node, NULL, NULL);
    node->graph = graph;
    node->index = graph->nodes.count;
    node->command = command;
    add_indices(&node->dependencies, dependencies);
    APPEND(graph->nodes, node);
    return node;
}

CUresult cuGraphCreate(CUgraph *handle, unsigned flags) {
    ENTER(NEEDS_INIT);
    VALID(handle && flags == 0);
    *handle = graph_create()->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph handle) {
    ENTER(NEEDS_INIT);
    struct graph *graph = object_find(GRAPH, handle);
    VALID(graph);
    REQUIRE(!graph->object.internal, ILLEGAL_STATE, "the graph is still being captured");
    object_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph handle, const CUgraphNode *dependencies,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *parameters) {
    ENTER(NEEDS_CONTEXT);
    struct graph *graph = object_find(GRAPH, handle);
    VALID(node && graph && parameters && (dependencies || count == 0));
    for (size_t i = 0; i < count; i++) {
        const struct node *dependency = object_find(NODE, dependencies[i]);
        VALID(dependency && dependency->graph == graph);
        for (size_t j = 0; j < i; j++) VALID(dependencies[j] != dependencies[i]);
    }
    struct command *command;
    TRY(make_kernel(parameters, &command));
    struct node *added = graph_add(graph, command, &(index_list){0});
    for (size_t i = 0; i < count; i++)
        APPEND(added->dependencies, ((struct node *)object_find(NODE, dependencies[i]))->index);
    *node = added->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count) {
    ENTER(NEEDS_INIT);
    const struct graph *graph = object_find(GRAPH, handle);
    VALID(graph && count);
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.count ? graph->nodes.items[i]->object.handle : NULL;
    if (!nodes || *count > graph->nodes.count) *count = graph->nodes.count;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type) {
    ENTER(NEEDS_INIT);
    const struct node *node = object_find(NODE, handle);
    VALID(node && type);
    *type = node->command->type;
    return CUDA_SUCCESS;
}
