/* Fills. The driver sets elements of up to 4 bytes; wider patterns take a kernel, loaded on first need. */
#include "backend.h"

#include <inttypes.h>

enum { WORD = 4, FILL_THREADS = 256, FILL_BLOCKS_PER_MULTIPROCESSOR = 8 };

/* Word i gets word i % 4 of the pattern. The stride is a multiple of 4, so each thread stores one value. */
static const char fill_ptx[] = ".version 6.3\n.target sm_50\n.address_size 64\n"
                               ".visible .entry gtree_fill(.param .u64 to, .param .u64 words,\n"
                               "                           .param .u64 low, .param .u64 high) {\n"
                               "  .reg .pred %p;\n"
                               "  .reg .b32 %thread, %block, %threads, %blocks, %bits, %value;\n"
                               "  .reg .b64 %to, %words, %low, %high, %index, %stride, %address;\n"
                               "  ld.param.u64 %to, [to];\n"
                               "  ld.param.u64 %words, [words];\n"
                               "  ld.param.u64 %low, [low];\n"
                               "  ld.param.u64 %high, [high];\n"
                               "  mov.u32 %thread, %tid.x;\n"
                               "  mov.u32 %block, %ctaid.x;\n"
                               "  mov.u32 %threads, %ntid.x;\n"
                               "  mov.u32 %blocks, %nctaid.x;\n"
                               "  mad.lo.u32 %thread, %block, %threads, %thread;\n"
                               "  cvt.u64.u32 %index, %thread;\n"
                               "  mul.wide.u32 %stride, %blocks, %threads;\n"
                               "  and.b32 %bits, %thread, 2;\n"
                               "  setp.eq.u32 %p, %bits, 0;\n"
                               "  selp.b64 %low, %low, %high, %p;\n"
                               "  and.b32 %bits, %thread, 1;\n"
                               "  shl.b32 %bits, %bits, 5;\n"
                               "  shr.u64 %low, %low, %bits;\n"
                               "  cvt.u32.u64 %value, %low;\n"
                               "NEXT:\n"
                               "  setp.ge.u64 %p, %index, %words;\n"
                               "  @%p ret;\n"
                               "  mad.lo.u64 %address, %index, 4, %to;\n"
                               "  st.u32 [%address], %value;\n"
                               "  add.u64 %index, %index, %stride;\n"
                               "  bra NEXT;\n"
                               "}\n";

/* A fill as the driver takes it: `launch` if it has a function, which points into `arguments`; else `set`. */
struct fill {
    CUDA_MEMSET_NODE_PARAMS set;
    CUDA_KERNEL_NODE_PARAMS launch;
    uint64_t arguments[4];
    void *pointers[4];
};

/* A patchable fill keeps one kind of node whatever its value. */
static bool needs_kernel(const gtree_command *command) {
    const char *pattern = command->values[1];
    const uint32_t size = command->sizes[1];
    return size > WORD && (command->patchable || memcmp(pattern, pattern + WORD, size - WORD) != 0);
}

static uint32_t element_bytes(const gtree_command *command) {
    return command->sizes[1] < WORD ? command->sizes[1] : WORD;
}

gtree_status cuda_prepare_fill(struct device *device, const gtree_command *command) {
    static const gtree_kernel_desc desc = {sizeof desc, "ptx", "gtree_fill", fill_ptx, sizeof fill_ptx - 1};
    if (device_pointer(command->buffers[0].address) % element_bytes(command) != 0)
        return host->fail(GTREE_INVALID_ARGUMENT, "cuda: a fill at %p must be aligned to %u bytes",
                          command->buffers[0].address, element_bytes(command));
    if (!needs_kernel(command) || device->fill_kernel) return GTREE_OK;
    pthread_mutex_lock(&device->lock);
    void *kernel = device->fill_kernel;
    const gtree_status status = kernel ? GTREE_OK : cuda_load_kernel(device, &desc, NULL, &kernel);
    device->fill_kernel = kernel;
    pthread_mutex_unlock(&device->lock);
    return status;
}

static void describe_fill(struct device *device, const gtree_command *command, struct fill *fill) {
    const gtree_buffer *to = &command->buffers[0];
    const uint32_t element = element_bytes(command), size = command->sizes[1];
    *fill = (struct fill){.set = {.dst = device_pointer(to->address),
                                  .elementSize = element,
                                  .width = to->size / element,
                                  .height = 1}};
    memcpy(&fill->set.value, command->values[1], element);
    if (!needs_kernel(command)) return;

    fill->arguments[0] = fill->set.dst;
    fill->arguments[1] = fill->set.width;
    memcpy(&fill->arguments[2], command->values[1], size);
    if (size == sizeof *fill->arguments) fill->arguments[3] = fill->arguments[2];
    for (size_t i = 0; i < 4; i++) fill->pointers[i] = &fill->arguments[i];
    const uint64_t needed = (fill->set.width + FILL_THREADS - 1) / FILL_THREADS;
    const uint64_t useful = (uint64_t)device->properties.multiprocessors * FILL_BLOCKS_PER_MULTIPROCESSOR;
    const unsigned blocks = (unsigned)(needed < useful ? needed : useful);
    fill->launch = (CUDA_KERNEL_NODE_PARAMS){
        cuda_function_of(device->fill_kernel), blocks, 1, 1, FILL_THREADS, 1, 1, 0, fill->pointers};
}

static CUresult enqueue(const struct fill *fill, CUstream stream) {
    const CUDA_MEMSET_NODE_PARAMS *set = &fill->set;
    if (fill->launch.func)
        return cu.LaunchKernel(fill->launch.func, fill->launch.gridDimX, 1, 1, FILL_THREADS, 1, 1, 0, stream,
                               fill->launch.kernelParams, NULL);
    switch (set->elementSize) {
    case 1: return cu.MemsetD8Async(set->dst, (unsigned char)set->value, set->width, stream);
    case 2: return cu.MemsetD16Async(set->dst, (unsigned short)set->value, set->width, stream);
    default: return cu.MemsetD32Async(set->dst, set->value, set->width, stream);
    }
}

gtree_status cuda_enqueue_fill(struct device *device, CUstream stream, const gtree_command *command) {
    const uint64_t size = command->buffers[0].size;
    if (size == 0) return GTREE_OK;
    GTREE_TRY(cuda_prepare_fill(device, command));
    struct fill fill;
    describe_fill(device, command, &fill);
    const CUresult result = enqueue(&fill, stream);
    return result == CUDA_SUCCESS ? GTREE_OK : cuda_fail(result, "fill %" PRIu64 " bytes", size);
}

CUresult cuda_patch_fill(struct device *device, CUgraphExec executable, CUgraphNode node,
                         const gtree_command *command) {
    if (cuda_prepare_fill(device, command) != GTREE_OK) return CUDA_ERROR_INVALID_VALUE;
    struct fill fill;
    describe_fill(device, command, &fill);
    return fill.launch.func ? cu.GraphExecKernelNodeSetParams(executable, node, &fill.launch)
                            : cu.GraphExecMemsetNodeSetParams(executable, node, &fill.set, device->context);
}
