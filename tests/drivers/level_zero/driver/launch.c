/* Runs a kernel, and checks each of its accesses to global memory. An access is charged to the nearest
 * address at or below it among the arguments, so that tensors in one allocation have separate footprints. */
#include "driver.h"

#include <inttypes.h>
#include <setjmp.h>

enum { MAX_REGIONS = 16384 };

typedef struct region {
    uint64_t address;
    uint64_t size; /* To the end of the allocation. */
    unsigned char *bytes;
    uint64_t begin[2], end[2]; /* What was read, and what was written. */
} region;

/* The launch in progress. The regions are sorted from the highest address down. */
static const command *running;
static region regions[MAX_REGIONS];
static size_t region_count;
static jmp_buf fault;

static void add_region(const allocation *memory, uint64_t address) {
    if (region_count == MAX_REGIONS) abort();
    size_t at = region_count++;
    for (; at > 0 && regions[at - 1].address < address; at--) regions[at] = regions[at - 1];
    const uint64_t offset = address - memory->address;
    regions[at] = (region){address, memory->size - offset, memory->bytes + offset, {UINT64_MAX, UINT64_MAX}};
}

static bool may_reach_indirectly(const allocation *memory) {
    const bool is_host = memory->address == (uint64_t)memory->bytes;
    return running->indirect &
           (is_host ? ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST : ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
}

/* For an access outside every region: adds its whole allocation, or faults. */
static void admit(uint64_t address, uint64_t size) {
    unsigned char *bytes;
    const char *name = command_name(running);
    if (memory_resolve(address, size, name, &bytes)) longjmp(fault, 1);
    const allocation *memory = memory_find(address);
    bool allowed = memory && may_reach_indirectly(memory);
    for (size_t i = 0; memory && i < region_count; i++)
        allowed |= regions[i].address - memory->address < memory->size;
    if (!allowed) {
        violation(ZE_RESULT_ERROR_DEVICE_LOST, "%s uses %#" PRIx64 ", which %s", name, address,
                  memory ? "no argument points into, without indirect access" : "is not the device's memory");
        longjmp(fault, 1);
    }
    add_region(memory, memory->address);
}

static void *check_access(uint64_t address, uint64_t size, uint32_t kind) {
    if (!size || (kind == ACCESS_CONSTANT && !memory_is_ours(address))) return (void *)address;
    for (;; admit(address, size)) {
        region *near = regions;
        while (near < regions + region_count && near->address > address) near++;
        const uint64_t offset = address - near->address;
        if (near == regions + region_count || offset >= near->size || size > near->size - offset) continue;
        const int written = kind == ACCESS_WRITE;
        if (address < near->begin[written]) near->begin[written] = address;
        if (address + size > near->end[written]) near->end[written] = address + size;
        return near->bytes + offset;
    }
}

/* Adds a region for a pointer, or for each word of a value that the kernel may use as one. */
static void find_regions(uint32_t parameter, const unsigned char *value) {
    if (!(parameter & PARAMETER_GLOBAL) && !running->indirect) return;
    for (size_t at = 0; at + sizeof(uint64_t) <= (parameter & PARAMETER_SIZE); at += sizeof(uint64_t)) {
        uint64_t address;
        memcpy(&address, value + at, sizeof address);
        const allocation *memory = memory_is_ours(address) ? memory_find(address) : NULL;
        if (memory && (parameter & PARAMETER_GLOBAL || may_reach_indirectly(memory)))
            add_region(memory, address);
    }
}

static ze_result_t bind_arguments(void **arguments) {
    static _Alignas(128) unsigned char local_memory[LOCAL_BYTES];
    static void *local_pointers[MAX_PARAMETERS];
    const kernel *code = running->kernel;
    const unsigned char *value = running->data;
    size_t local_used = 0;
    for (uint32_t i = 0; i < code->parameter_count; value += argument_room(code->parameters[i++])) {
        arguments[i] = (void *)value;
        find_regions(code->parameters[i], value);
        if (!(code->parameters[i] & PARAMETER_LOCAL)) continue;
        size_t size;
        memcpy(&size, value, sizeof size);
        local_pointers[i] = local_memory + local_used;
        arguments[i] = &local_pointers[i];
        local_used += argument_room((uint32_t)size);
        if (local_used > LOCAL_BYTES)
            return violation(ZE_RESULT_ERROR_DEVICE_LOST, "%s asks for too much local memory", code->name);
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t run_grid(const grid *launch) {
    if (setjmp(fault)) return ZE_RESULT_ERROR_DEVICE_LOST;
    running->kernel->run(launch);
    return ZE_RESULT_SUCCESS;
}

ze_result_t execute_launch(queue *self, const command *work) {
    static void *arguments[MAX_PARAMETERS];
    running = work;
    region_count = 0;
    TRY(bind_arguments(arguments));
    grid launch = {work->kernel->entry, arguments, .access = check_access};
    memcpy(launch.groups, work->groups, sizeof launch.groups);
    memcpy(launch.group_size, work->group_size, sizeof launch.group_size);
    TRY(run_grid(&launch));
    for (const region *each = regions; each < regions + region_count; each++)
        for (int written = 0; written < 2; written++)
            if (each->end[written]) TRY(touch(self, work, each->begin[written], each->end[written], written));
    return ZE_RESULT_SUCCESS;
}
