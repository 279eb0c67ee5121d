/* Reserved addresses, physical memory, and the mappings between them. None belongs to a context. */
#include "address_space.h"

enum { GRANULARITY = 2 << 20 };
#define LARGEST_RESERVATION (UINT64_C(1) << 46)

#define ENTER_VIRTUAL() \
    ENTER(NEEDS_INIT);  \
    REQUIRE(settings.virtual_memory, NOT_SUPPORTED, "SIMCUDA_NO_VMM is set")

struct reservation {
    struct object object;
    uint64_t base, size;
    struct reservation *next;
};

struct physical {
    struct object object;
    struct backing *backing;
};

static struct reservation *reservations;

static bool granular(uint64_t size) {
    return size > 0 && size % GRANULARITY == 0;
}

/* The link to the reservation that holds the whole range, or the list's last link. */
static struct reservation **reservation_of(uint64_t base, uint64_t size) {
    struct reservation **link = &reservations;
    while (*link && !(size <= (*link)->size && base - (*link)->base <= (*link)->size - size))
        link = &(*link)->next;
    return link;
}

static CUresult check_properties(const CUmemAllocationProp *properties) {
    VALID(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    VALID(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    return check_device(properties->location.id);
}

static CUresult check_whole_mappings(uint64_t base, uint64_t size) {
    VALID(granular(size));
    for (uint64_t done = 0; done < size;) {
        const struct region *region = region_at(base + done);
        REQUIRE(region && region->owner->kind == RESERVATION && region->base == base + done &&
                    region->size <= size - done,
                INVALID_VALUE, "the range does not hold a whole mapping at %#" PRIx64, base + done);
        done += region->size;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    ENTER_VIRTUAL();
    VALID(granularity && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    TRY(check_properties(properties));
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
    ENTER_VIRTUAL();
    VALID(address && granular(size) && flags == 0);
    VALID((alignment & (alignment - 1)) == 0 && hint % GRANULARITY == 0);
    REQUIRE(size <= LARGEST_RESERVATION && alignment <= LARGEST_RESERVATION, OUT_OF_MEMORY,
            "%zu bytes of addresses are too many", size);
    struct reservation *reservation = object_create(RESERVATION, sizeof *reservation, NULL, NULL);
    *address = reservation->base = take_addresses(size, alignment > GRANULARITY ? alignment : GRANULARITY);
    reservation->size = size;
    reservation->next = reservations;
    reservations = reservation;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
    ENTER_VIRTUAL();
    struct reservation **link = reservation_of(address, size), *reservation = *link;
    VALID(reservation && reservation->size == size);
    REQUIRE(!regions_overlap(address, size), INVALID_VALUE, "part of the reservation is still mapped");
    *link = reservation->next;
    object_destroy(reservation);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags) {
    ENTER_VIRTUAL();
    VALID(handle && granular(size) && flags == 0);
    TRY(check_properties(properties));
    REQUIRE(!(properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) &&
                !properties->allocFlags.gpuDirectRDMACapable,
            NOT_SUPPORTED, "the devices have no fabric and no RDMA");
    TRY(contexts[properties->location.id].lost);
    struct backing *backing;
    TRY(backing_allocate(size, properties->location.id, &backing));
    struct physical *physical = object_create(PHYSICAL, sizeof *physical, NULL, NULL);
    physical->backing = backing;
    *handle = (uintptr_t)physical->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER_VIRTUAL();
    struct physical *physical = object_find(PHYSICAL, (void *)(uintptr_t)handle);
    VALID(physical);
    backing_release(physical->backing);
    object_destroy(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    ENTER_VIRTUAL();
    struct physical *physical = object_find(PHYSICAL, (void *)(uintptr_t)handle);
    struct reservation *reservation = *reservation_of(address, size);
    VALID(physical && reservation && flags == 0);
    VALID(granular(address) && granular(size) && !regions_overlap(address, size));
    REQUIRE(offset == 0 && size == physical->backing->size, NOT_SUPPORTED,
            "only a whole handle can be mapped");
    physical->backing->references++;
    region_add((struct region){address, size, physical->backing, 0, 0, &reservation->object});
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
    ENTER_VIRTUAL();
    TRY(check_whole_mappings(address, size));
    for (uint64_t next = address; next < address + size;) {
        uint64_t base = next;
        next += region_at(base)->size;
        region_remove(base);
    }
    return CUDA_SUCCESS;
}

static void set_access(struct region *region, const CUmemAccessDesc *access) {
    unsigned device = 1U << access->location.id;
    region->readers = (region->readers & ~device) | (access->flags ? device : 0);
    region->writers =
        (region->writers & ~device) | (access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? device : 0);
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count) {
    ENTER_VIRTUAL();
    VALID(access && count > 0);
    TRY(check_whole_mappings(address, size));
    for (size_t i = 0; i < count; i++) {
        VALID(access[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE);
        VALID(access[i].flags <= CU_MEM_ACCESS_FLAGS_PROT_READ ||
              access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        TRY(check_device(access[i].location.id));
        for (uint64_t base = address; base < address + size; base += region_at(base)->size)
            REQUIRE(settings.peer_access || !access[i].flags ||
                        region_at(base)->backing->device == access[i].location.id,
                    INVALID_DEVICE,
                    "device %d cannot reach another's memory, as SIMCUDA_PEER_ACCESS is not set",
                    access[i].location.id);
    }
    for (uint64_t base = address; base < address + size; base += region_at(base)->size)
        for (size_t i = 0; i < count; i++) set_access(region_at(base), &access[i]);
    return CUDA_SUCCESS;
}
