/* Kernel launches: the limits on their shape, and the two ways to pass arguments. */
#include "work.h"

static CUresult check_shape(const struct ptx_shape *shape, const struct function *function) {
    const uint32_t *grid = shape->grid, *block = shape->block, *required = function->kernel->required_block;
    REQUIRE(grid[0] && grid[1] && grid[2] && grid[0] <= INT32_MAX && grid[1] <= MAX_GRID_YZ &&
                grid[2] <= MAX_GRID_YZ,
            INVALID_VALUE, "a grid of %u x %u x %u is out of range", grid[0], grid[1], grid[2]);
    uint32_t threads = block[0] * block[1] * block[2];
    REQUIRE(block[0] <= MAX_THREADS && block[1] <= MAX_THREADS && block[2] <= MAX_BLOCK_Z && threads > 0 &&
                threads <= function->kernel->max_threads &&
                (!required[0] || memcmp(block, required, sizeof shape->block) == 0),
            INVALID_VALUE, "a block of %u x %u x %u does not suit %s", block[0], block[1], block[2],
            function->kernel->name);
    REQUIRE(shape->shared_bytes <= function->dynamic_shared_limit, INVALID_VALUE,
            "%u bytes of dynamic shared memory exceed %u", shape->shared_bytes,
            function->dynamic_shared_limit);
    return CUDA_SUCCESS;
}

static CUresult find_packed_arguments(void **extra, const struct ptx_kernel *kernel, const void **buffer) {
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        VALID(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER || extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            *buffer = extra[1];
        else
            size = extra[1];
    }
    size_t given = size && *buffer ? *size : 0;
    REQUIRE(given >= kernel->parameter_bytes, INVALID_VALUE, "%s takes %u bytes of arguments, not %zu",
            kernel->name, kernel->parameter_bytes, given);
    REQUIRE(given == kernel->parameter_bytes, LAUNCH_OUT_OF_RESOURCES,
            "%s takes %u bytes of arguments, not %zu", kernel->name, kernel->parameter_bytes, given);
    return CUDA_SUCCESS;
}

CUresult make_kernel(const CUDA_KERNEL_NODE_PARAMS *launch, struct command **result) {
    FIND(function, function, FUNCTION, launch->func);
    const struct ptx_kernel *kernel = function->kernel;
    struct ptx_shape shape = {{launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                              {launch->blockDimX, launch->blockDimY, launch->blockDimZ},
                              launch->sharedMemBytes};
    TRY(check_shape(&shape, function));
    VALID(!launch->kernelParams || !launch->extra);
    const void *packed = NULL;
    if (launch->extra) TRY(find_packed_arguments(launch->extra, kernel, &packed));
    for (size_t i = 0; !packed && i < kernel->parameters.count; i++)
        VALID(launch->kernelParams && launch->kernelParams[i]);

    struct command *command =
        command_create(CU_GRAPH_NODE_TYPE_KERNEL, function->object.context, kernel->parameter_bytes);
    command->kernel.function = launch->func;
    command->kernel.shape = shape;
    if (packed) memcpy(command->payload, packed, kernel->parameter_bytes);
    for (size_t i = 0; !packed && i < kernel->parameters.count; i++) {
        struct ptx_parameter parameter = kernel->parameters.items[i];
        memcpy((char *)command->payload + parameter.offset, launch->kernelParams[i], parameter.size);
    }
    *result = command;
    return CUDA_SUCCESS;
}

CUresult run_kernel(const struct command *command) {
    const struct function *function = object_find(FUNCTION, command->kernel.function);
    REQUIRE(function, INVALID_PC, "a kernel's module was unloaded before it ran");
    return ptx_run(function->kernel, &command->kernel.shape, command->payload, command->context->device);
}

static CUresult launch_on(CUstream handle, CUDA_KERNEL_NODE_PARAMS launch) {
    struct stream *stream;
    TRY(use_stream(handle, &stream));
    FIND(function, function, FUNCTION, launch.func);
    REQUIRE(function->object.context == stream->object.context && stream->object.context == current_context(),
            INVALID_HANDLE, "the kernel and the stream must both belong to the current context");
    struct command *command;
    TRY(make_kernel(&launch, &command));
    submit(stream, command);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
    ENTER(NEEDS_CONTEXT);
    return launch_on(stream, (CUDA_KERNEL_NODE_PARAMS){function, grid_x, grid_y, grid_z, block_x, block_y,
                                                       block_z, shared_bytes, arguments, extra});
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
    ENTER(NEEDS_CONTEXT);
    VALID(config && (config->attrs || config->numAttrs == 0));
    for (unsigned i = 0; i < config->numAttrs; i++)
        REQUIRE(config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_IGNORE ||
                    config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PRIORITY,
                NOT_SUPPORTED, "launch attribute %d is not simulated", (int)config->attrs[i].id);
    return launch_on(config->hStream,
                     (CUDA_KERNEL_NODE_PARAMS){function, config->gridDimX, config->gridDimY, config->gridDimZ,
                                               config->blockDimX, config->blockDimY, config->blockDimZ,
                                               config->sharedMemBytes, arguments, extra});
}
