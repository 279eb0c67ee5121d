/* Copies and fills. A pageable source is staged at once, and a pageable destination makes the call wait. */
#include "address_space.h"
#include "work.h"

enum side { ON_HOST, ON_DEVICE, ANYWHERE };

static CUresult classify(uint64_t address, enum side side, bool *pageable) {
    bool on_device = address >= FIRST_DEVICE_ADDRESS;
    REQUIRE(side != ON_HOST || !on_device, INVALID_VALUE, "%#" PRIx64 " is not a host address", address);
    *pageable = side != ON_DEVICE && !on_device && !region_at(address);
    return CUDA_SUCCESS;
}

static CUresult transfer(uint64_t to, enum side to_side, uint64_t from, enum side from_side, size_t size,
                         CUstream handle, bool blocking) {
    struct stream *stream;
    TRY(use_stream(handle, &stream));
    if (!size) return CUDA_SUCCESS;
    struct copy copy = {to, from, size};
    TRY(classify(to, to_side, &copy.to_pageable));
    TRY(classify(from, from_side, &copy.from_pageable));
    struct command *command;
    TRY(make_copy(stream->object.context, copy, copy.from_pageable && !stream->capture, &command));
    /* A blocking copy from pageable memory waits for earlier work, but may return before it lands. */
    if (blocking && copy.from_pageable) reach(enqueue(stream, NULL, (struct mark){0}));
    submit(stream, command);
    if (!stream->capture && (copy.to_pageable || (blocking && !copy.from_pageable))) reach(end_of(stream));
    return stream->object.context->lost;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
    ENTER(NEEDS_CONTEXT);
    return transfer(to, ON_DEVICE, (uintptr_t)from, ON_HOST, size, NULL, true);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
    ENTER(NEEDS_CONTEXT);
    return transfer((uintptr_t)to, ON_HOST, from, ON_DEVICE, size, NULL, true);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return transfer(to, ON_DEVICE, (uintptr_t)from, ON_HOST, size, stream, false);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return transfer((uintptr_t)to, ON_HOST, from, ON_DEVICE, size, stream, false);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return transfer(to, ON_DEVICE, from, ON_DEVICE, size, stream, false);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return transfer(to, ANYWHERE, from, ANYWHERE, size, stream, false);
}

static CUresult fill(CUDA_MEMSET_NODE_PARAMS parameters, CUstream handle) {
    struct stream *stream;
    TRY(use_stream(handle, &stream));
    if (!parameters.width || !parameters.height) return CUDA_SUCCESS;
    struct command *command;
    TRY(make_fill(stream->object.context, &parameters, &command));
    submit(stream, command);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, 1, count, 1}, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, 2, count, 1}, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, 4, count, 1}, stream);
}

CUresult cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height,
                            CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, 4, width, height}, stream);
}
