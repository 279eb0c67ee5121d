/* Making and running commands. Ranges are checked twice, as memory can be freed while work is queued. */
#include "address_space.h"
#include "work.h"

struct command *command_create(CUgraphNodeType type, CUcontext context, size_t payload_bytes) {
    struct command *command = zeroed(1, sizeof *command + payload_bytes);
    command->references = 1;
    command->type = type;
    command->context = context;
    return command;
}

struct command *command_retain(struct command *command) {
    command->references++;
    return command;
}

void command_release(struct command *command) {
    if (!command || --command->references) return;
    if (command->type == CU_GRAPH_NODE_TYPE_GRAPH)
        for (size_t i = 0; i < command->child_count; i++) command_release(command->payload[i]);
    free(command);
}

/* Copies and fills reach the memory of either device, unlike kernels. */
static int device_for(uint64_t address, CUcontext context) {
    const struct region *region = region_at(address);
    return region && region->backing && region->backing->charged ? region->backing->charged->device
                                                                 : context->device;
}

static CUresult check_range(uint64_t address, uint64_t size, CUcontext context, bool write) {
    REQUIRE(range_accessible(address, size, device_for(address, context), write), INVALID_VALUE,
            "%" PRIu64 " bytes at %#" PRIx64 " are not all inside one live allocation", size, address);
    return CUDA_SUCCESS;
}

CUresult make_copy(CUcontext context, struct copy copy, bool stage, struct command **command) {
    VALID(copy.to && copy.from);
    if (!copy.to_pageable) TRY(check_range(copy.to, copy.size, context, true));
    if (!copy.from_pageable) TRY(check_range(copy.from, copy.size, context, false));
    *command = command_create(CU_GRAPH_NODE_TYPE_MEMCPY, context, stage ? copy.size : 0);
    if (stage) copy.from = (uintptr_t)memcpy((*command)->payload, (void *)(uintptr_t)copy.from, copy.size);
    (*command)->copy = copy;
    return CUDA_SUCCESS;
}

CUresult make_fill(CUcontext context, const CUDA_MEMSET_NODE_PARAMS *fill, struct command **command) {
    VALID(fill->elementSize == 1 || fill->elementSize == 2 || fill->elementSize == 4);
    VALID(fill->width > 0 && fill->height > 0 && fill->dst % fill->elementSize == 0);
    uint64_t row, span;
    VALID(!__builtin_mul_overflow(fill->width, fill->elementSize, &row));
    VALID(fill->height == 1 || (fill->pitch >= row && fill->pitch % fill->elementSize == 0));
    VALID(!__builtin_mul_overflow(fill->height - 1, fill->pitch, &span) && span + row >= row);
    TRY(check_range(fill->dst, span + row, context, true));
    *command = command_create(CU_GRAPH_NODE_TYPE_MEMSET, context, 0);
    (*command)->fill = *fill;
    return CUDA_SUCCESS;
}

/* Finds the host bytes at `address`, and lowers `size` to how many are contiguous. */
static CUresult locate(uint64_t address, CUcontext context, bool write, char **bytes, uint64_t *size) {
    struct window window;
    REQUIRE(window_at(address, device_for(address, context), write, &window), ILLEGAL_ADDRESS,
            "a queued copy or fill reached %#" PRIx64 ", which has been freed or unmapped", address);
    uint64_t offset = address - window.base;
    *bytes = window.bytes + offset;
    if (*size > window.size - offset) *size = window.size - offset;
    return CUDA_SUCCESS;
}

static CUresult run_copy(const struct copy *copy, CUcontext context) {
    for (uint64_t done = 0, size; done < copy->size; done += size) {
        size = copy->size - done;
        char *to = (char *)(uintptr_t)(copy->to + done), *from = (char *)(uintptr_t)(copy->from + done);
        if (!copy->to_pageable) TRY(locate(copy->to + done, context, true, &to, &size));
        if (!copy->from_pageable) TRY(locate(copy->from + done, context, false, &from, &size));
        memmove(to, from, size);
    }
    return CUDA_SUCCESS;
}

static CUresult run_fill(const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context) {
    uint64_t row_bytes = fill->width * fill->elementSize;
    for (size_t row = 0; row < fill->height; row++) {
        for (uint64_t done = 0, size; done < row_bytes; done += size) {
            size = row_bytes - done;
            char *to;
            TRY(locate(fill->dst + row * fill->pitch + done, context, true, &to, &size));
            memcpy(to, &fill->value, fill->elementSize);
            repeat_prefix(to, fill->elementSize, size);
        }
    }
    return CUDA_SUCCESS;
}

void command_run(const struct command *command) {
    CUcontext context = command->context;
    if (context->lost) return;
    switch (command->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: context->lost = run_kernel(command); break;
    case CU_GRAPH_NODE_TYPE_MEMCPY: context->lost = run_copy(&command->copy, context); break;
    case CU_GRAPH_NODE_TYPE_MEMSET: context->lost = run_fill(&command->fill, context); break;
    default:
        for (size_t i = 0; i < command->child_count; i++) command_run(command->payload[i]);
    }
}
