/* Each device's default memory pool, and the totals of what graphs allocate. A pool is only an account: it
 * holds a share of the device's memory, while each allocation still has addresses and bytes of its own. */
#include "address_space.h"

struct gauge {
    uint64_t now, high;
};

struct CUmemPoolHandle_st {
    struct gauge used;     /* A free lowers it at once, since a later allocation could wait for that free. */
    struct gauge reserved; /* It counts against the device's memory. */
    uint64_t outstanding;  /* What is used, and what queued frees have yet to return. */
    uint64_t threshold;
};

static struct CUmemPoolHandle_st pools[MOST_DEVICES];
static struct { struct gauge used, reserved; } graphs[MOST_DEVICES];

static void set_gauge(struct gauge *gauge, uint64_t bytes) {
    gauge->now = bytes;
    if (bytes > gauge->high) gauge->high = bytes;
}

static CUresult reset_gauge(struct gauge *gauge, const void *value) {
    REQUIRE(*(const cuuint64_t *)value == 0, INVALID_VALUE, "a high watermark can only be set to zero");
    gauge->high = gauge->now;
    return CUDA_SUCCESS;
}

static void reserve(int device, uint64_t bytes) {
    charge_device(device, bytes - pools[device].reserved.now);
    set_gauge(&pools[device].reserved, bytes);
}

void pool_trim(int device, uint64_t kept) {
    if (kept < pools[device].outstanding) kept = pools[device].outstanding;
    if (kept < pools[device].reserved.now) reserve(device, kept);
}

CUresult pool_allocate(int device, uint64_t size) {
    CUmemoryPool pool = &pools[device];
    if (size > pool->reserved.now - pool->used.now) {
        pool_trim(device, 0);
        uint64_t growth = size - (pool->reserved.now - pool->used.now);
        TRY(check_room(growth, device));
        reserve(device, pool->reserved.now + growth);
    }
    set_gauge(&pool->used, pool->used.now + size);
    pool->outstanding += size;
    return CUDA_SUCCESS;
}

void pool_begin_free(int device, uint64_t size) {
    pools[device].used.now -= size;
}

void pool_end_free(int device, uint64_t size) {
    pools[device].outstanding -= size;
    pool_trim(device, pools[device].threshold);
}

void charge_graph_memory(struct backing *backing, bool charged) {
    if (charged == backing->charged) return;
    backing_charge(backing, charged);
    uint64_t bytes = graphs[backing->device].used.now + (charged ? backing->size : 0 - backing->size);
    set_gauge(&graphs[backing->device].used, bytes);
    set_gauge(&graphs[backing->device].reserved, bytes);
}

static CUresult find_device(CUmemoryPool pool, int *device) {
    for (*device = 0; *device < settings.devices; ++*device)
        if (pool == &pools[*device]) return CUDA_SUCCESS;
    return REFUSE(INVALID_VALUE, "%p is not a memory pool", (void *)pool);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
    ENTER(NEEDS_INIT);
    VALID(pool);
    TRY(check_device(device));
    *pool = &pools[device];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept) {
    ENTER(NEEDS_INIT);
    int device;
    TRY(find_device(pool, &device));
    pool_trim(device, kept);
    return CUDA_SUCCESS;
}

#define PUT(type, number) (*(type *)value = (number), CUDA_SUCCESS)

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER(NEEDS_INIT);
    int device;
    TRY(find_device(pool, &device));
    VALID(value);
    switch (attribute) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES: return PUT(int, 1);
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: return PUT(cuuint64_t, pool->threshold);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: return PUT(cuuint64_t, pool->reserved.now);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: return PUT(cuuint64_t, pool->reserved.high);
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: return PUT(cuuint64_t, pool->used.now);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return PUT(cuuint64_t, pool->used.high);
    default: return REFUSE(INVALID_VALUE, "pool attribute %d is not simulated", (int)attribute);
    }
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER(NEEDS_INIT);
    int device;
    TRY(find_device(pool, &device));
    VALID(value);
    switch (attribute) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES:
        REQUIRE(*(int *)value, NOT_SUPPORTED, "a pool that limits reuse is not simulated");
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        pool->threshold = *(cuuint64_t *)value;
        pool_trim(device, pool->threshold);
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: return reset_gauge(&pool->reserved, value);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return reset_gauge(&pool->used, value);
    default: return REFUSE(INVALID_VALUE, "pool attribute %d cannot be set", (int)attribute);
    }
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value) {
    ENTER(NEEDS_INIT);
    TRY(check_device(device));
    VALID(value);
    switch (attribute) {
    case CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT: return PUT(cuuint64_t, graphs[device].used.now);
    case CU_GRAPH_MEM_ATTR_USED_MEM_HIGH: return PUT(cuuint64_t, graphs[device].used.high);
    case CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT: return PUT(cuuint64_t, graphs[device].reserved.now);
    case CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH: return PUT(cuuint64_t, graphs[device].reserved.high);
    default: return REFUSE(INVALID_VALUE, "there is no graph memory attribute %d", (int)attribute);
    }
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value) {
    ENTER(NEEDS_INIT);
    TRY(check_device(device));
    VALID(value);
    switch (attribute) {
    case CU_GRAPH_MEM_ATTR_USED_MEM_HIGH: return reset_gauge(&graphs[device].used, value);
    case CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH: return reset_gauge(&graphs[device].reserved, value);
    default: return REFUSE(INVALID_VALUE, "graph memory attribute %d cannot be set", (int)attribute);
    }
}
