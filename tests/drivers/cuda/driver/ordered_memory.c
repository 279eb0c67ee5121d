/* Stream-ordered memory. An allocation has its addresses at once, but work can touch them only after the
 * allocating command has run and before the freeing one has. In a graph that happens anew on each launch. */
#include "address_space.h"
#include "graph.h"

struct ordered_allocation {
    struct object object; /* Internal unless the host owes a free. */
    unsigned references;  /* One for each command, and one while the host owes a free. */
    uint64_t base;
    struct backing *backing;
    CUgraph maker, freer; /* The graphs with its nodes. Without a maker, it comes from the device's pool. */
};

/* For a pool's allocation, this follows the run of its last command. */
static void clean_up(void *object) {
    struct ordered_allocation *allocation = object;
    if (allocation->maker)
        charge_graph_memory(allocation->backing, false);
    else
        pool_end_free(allocation->backing->device, allocation->backing->size);
    region_remove(allocation->base);
}

void allocation_release(struct ordered_allocation *allocation) {
    if (!--allocation->references) object_destroy(allocation);
}

static bool is_owed(const struct ordered_allocation *allocation) {
    return !allocation->object.internal;
}

static void set_owed(struct ordered_allocation *allocation, bool owed) {
    if (owed == is_owed(allocation)) return;
    allocation->object.internal = !owed;
    if (!owed && !allocation->maker) pool_begin_free(allocation->backing->device, allocation->backing->size);
    if (owed)
        allocation->references++;
    else
        allocation_release(allocation);
}

static struct command *command_for(CUgraphNodeType type, struct ordered_allocation *allocation) {
    struct command *command = command_create(type, NULL, 0);
    command->allocation = allocation;
    allocation->references++;
    return command;
}

static struct command *make_allocation(int device, size_t size) {
    struct ordered_allocation *allocation =
        object_create(ORDERED_ALLOCATION, sizeof *allocation, NULL, clean_up);
    allocation->object.internal = true;
    allocation->base = take_addresses(size, 256);
    allocation->backing = backing_create(size, device);
    allocation->backing->dormant = true;
    region_add((struct region){allocation->base, size, allocation->backing, 1U << device, 1U << device,
                               &allocation->object});
    return command_for(CU_GRAPH_NODE_TYPE_MEM_ALLOC, allocation);
}

static CUresult find_allocation(CUdeviceptr address, struct ordered_allocation **allocation) {
    const struct region *region = region_at(address);
    REQUIRE(region && region->base == address && region->owner->kind == ORDERED_ALLOCATION, INVALID_VALUE,
            "%#llx is not the start of a stream-ordered allocation", address);
    *allocation = (struct ordered_allocation *)region->owner;
    return CUDA_SUCCESS;
}

CUresult make_graph_allocation(int device, size_t size, struct graph *graph, struct command **command) {
    VALID(size > 0 && !graph->embedded);
    REQUIRE(size <= total_bytes(&contexts[device]), OUT_OF_MEMORY, "the device lacks %zu bytes", size);
    *command = make_allocation(device, size);
    (*command)->allocation->maker = graph->object.handle;
    graph->has_memory_nodes = true;
    return CUDA_SUCCESS;
}

CUresult make_graph_free(CUdeviceptr address, struct graph *graph, struct command **command) {
    struct ordered_allocation *allocation;
    TRY(find_allocation(address, &allocation));
    VALID(!graph->embedded);
    REQUIRE(allocation->maker, INVALID_VALUE, "a graph can free only what a graph has allocated");
    REQUIRE(!allocation->freer ||
                (allocation->freer != graph->object.handle && allocation->freer != allocation->maker &&
                 graph->object.handle != allocation->maker),
            INVALID_VALUE, "the allocation has a free node already");
    allocation->freer = graph->object.handle;
    graph->has_memory_nodes = true;
    *command = command_for(CU_GRAPH_NODE_TYPE_MEM_FREE, allocation);
    return CUDA_SUCCESS;
}

void describe_allocation(const struct ordered_allocation *allocation,
                         CUDA_MEM_ALLOC_NODE_PARAMS *parameters) {
    *parameters =
        (CUDA_MEM_ALLOC_NODE_PARAMS){{CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, allocation->backing->device}},
                                     .bytesize = allocation->backing->size,
                                     .dptr = allocation->base};
}

CUresult check_memory_node(const struct command *command, bool frees_on_launch) {
    const struct ordered_allocation *allocation = command->allocation;
    if (command->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
        REQUIRE(is_owed(allocation) || allocation->freer == allocation->maker, INVALID_VALUE,
                "the graph frees memory that is not allocated");
        return CUDA_SUCCESS;
    }
    REQUIRE(!is_owed(allocation) || frees_on_launch, INVALID_VALUE,
            "what the graph's last launch allocated has not been freed");
    return allocation->backing->charged ? CUDA_SUCCESS
                                        : check_room(allocation->backing->size, allocation->backing->device);
}

void launch_memory_node(const struct command *command) {
    set_owed(command->allocation, command->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
}

static void set_allocated(struct ordered_allocation *allocation, bool allocated) {
    backing_forget(allocation->backing);
    if (allocation->maker) charge_graph_memory(allocation->backing, allocated);
    allocation->backing->dormant = !allocated;
}

void run_memory_command(const struct command *command) {
    set_allocated(command->allocation, command->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
}

static CUresult find_owed(CUdeviceptr address, struct ordered_allocation **allocation) {
    TRY(find_allocation(address, allocation));
    REQUIRE(is_owed(*allocation), INVALID_VALUE, "%#llx is freed already, or its graph has not run", address);
    return CUDA_SUCCESS;
}

CUresult free_ordered_now(CUdeviceptr address) {
    struct ordered_allocation *allocation;
    TRY(find_owed(address, &allocation));
    set_allocated(allocation, false);
    set_owed(allocation, false);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream handle) {
    ENTER(NEEDS_INIT);
    VALID(address);
    struct stream *stream;
    TRY(use_stream(handle, &stream));
    *address = 0;
    if (!size) return CUDA_SUCCESS;
    int device = stream->object.context->device;
    struct command *command;
    if (stream->capture) {
        TRY(make_graph_allocation(device, size, stream->capture->graph, &command));
    } else {
        TRY(pool_allocate(device, size));
        command = make_allocation(device, size);
        set_owed(command->allocation, true);
    }
    *address = command->allocation->base;
    submit(stream, command);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
    ENTER(NEEDS_INIT);
    struct stream *stream;
    TRY(use_stream(handle, &stream));
    if (!address) return CUDA_SUCCESS;
    struct command *command;
    if (stream->capture) {
        TRY(make_graph_free(address, stream->capture->graph, &command));
    } else {
        struct ordered_allocation *allocation;
        TRY(find_owed(address, &allocation));
        command = command_for(CU_GRAPH_NODE_TYPE_MEM_FREE, allocation);
        set_owed(allocation, false);
    }
    submit(stream, command);
    return CUDA_SUCCESS;
}
