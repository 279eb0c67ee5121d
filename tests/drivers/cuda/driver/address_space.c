/* A sorted list of regions, and the lazily made bytes behind them. */
#include "address_space.h"

enum { CHUNK = 64 << 10, GAP = 1 << 20 };

static LIST(struct region) regions;

struct backing *backing_create(uint64_t size, int device) {
    struct backing backing = {1, size, device, .chunks = zeroed(size / CHUNK + 1, sizeof(char *))};
    return duplicate(&backing, sizeof backing);
}

static bool has_room(uint64_t size, CUcontext context) {
    return size <= total_bytes(context) && context->used_bytes <= total_bytes(context) - size;
}

CUresult check_room(uint64_t size, int device) {
    CUcontext context = &contexts[device];
    if (!has_room(size, context)) pool_trim(device, 0);
    REQUIRE(has_room(size, context), OUT_OF_MEMORY,
            "%" PRIu64 " bytes asked for, with %" PRIu64 " of %" PRIu64 " in use", size, context->used_bytes,
            total_bytes(context));
    return CUDA_SUCCESS;
}

void charge_device(int device, uint64_t bytes) {
    CUcontext context = &contexts[device];
    context->used_bytes += bytes;
    if (context->used_bytes > context->peak_bytes) context->peak_bytes = context->used_bytes;
}

void backing_charge(struct backing *backing, bool charged) {
    if (charged != backing->charged)
        charge_device(backing->device, charged ? backing->size : 0 - backing->size);
    backing->charged = charged;
}

CUresult backing_allocate(uint64_t size, int device, struct backing **backing) {
    TRY(check_room(size, device));
    *backing = backing_create(size, device);
    backing_charge(*backing, true);
    return CUDA_SUCCESS;
}

void backing_forget(struct backing *backing) {
    for (uint64_t i = 0; i <= backing->size / CHUNK; i++) {
        free(backing->chunks[i]);
        backing->chunks[i] = NULL;
    }
}

void backing_release(struct backing *backing) {
    if (!backing || --backing->references) return;
    backing_charge(backing, false);
    backing_forget(backing);
    free(backing->chunks);
    free(backing);
}

uint64_t take_addresses(uint64_t size, uint64_t alignment) {
    static uint64_t next = FIRST_DEVICE_ADDRESS;
    uint64_t base = round_up(next + GAP, alignment) | alignment;
    next = base + size;
    return base;
}

/* The index of the first region that ends after `address`. */
static size_t position(uint64_t address) {
    size_t low = 0, high = regions.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (regions.items[middle].base + regions.items[middle].size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void region_add(struct region region) {
    size_t index = position(region.base);
    APPEND(regions, region);
    memmove(&regions.items[index + 1], &regions.items[index], (regions.count - 1 - index) * sizeof region);
    regions.items[index] = region;
}

void region_remove(uint64_t base) {
    size_t index = position(base);
    struct region *region = &regions.items[index];
    backing_release(region->backing);
    memmove(region, region + 1, (--regions.count - index) * sizeof *region);
}

struct region *region_at(uint64_t address) {
    size_t index = position(address);
    return index < regions.count && regions.items[index].base <= address ? &regions.items[index] : NULL;
}

int device_holding(uint64_t address) {
    const struct region *region = region_at(address);
    return region && region->backing ? region->backing->device : -1;
}

bool regions_overlap(uint64_t base, uint64_t size) {
    size_t index = position(base);
    return index < regions.count && regions.items[index].base < base + size;
}

static struct region *open_region(uint64_t address, int device, bool write) {
    struct region *region = region_at(address);
    if (!region || (write ? region->writers : region->readers) >> device & 1) return region;
    /* Mapped and stream-ordered memory have their own ways to grant access. */
    return region->owner->kind == ALLOCATION && has_peer(&contexts[device], region->backing->device) ? region
                                                                                                     : NULL;
}

bool range_accessible(uint64_t base, uint64_t size, int device, bool write) {
    const struct object *owner = NULL;
    for (uint64_t done = 0; done < size;) {
        const struct region *region = open_region(base + done, device, write);
        if (!region || (owner && owner != region->owner)) return false;
        owner = region->owner;
        done = region->base + region->size - base;
    }
    return true;
}

bool window_at(uint64_t address, int device, bool write, struct window *window) {
    const struct region *region = open_region(address, device, write);
    if (!region) return false;
    if (!region->backing) {
        *window = (struct window){region->base, region->size, (char *)(uintptr_t)region->base};
        return true;
    }
    if (region->backing->dormant) return false;
    uint64_t start = (address - region->base) / CHUNK * CHUNK;
    char **chunk = &region->backing->chunks[start / CHUNK];
    if (!*chunk) {
        uint64_t size = region->backing->size - start < CHUNK ? region->backing->size - start : CHUNK;
        *chunk = zeroed(1, size);
        fill_with_garbage(*chunk, size);
    }
    uint64_t rest = region->size - start;
    *window = (struct window){region->base + start, rest < CHUNK ? rest : CHUNK, *chunk};
    return true;
}
