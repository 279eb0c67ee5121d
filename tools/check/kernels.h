/* The test kernels, in a subset that builds as CUDA, as OpenCL C and for the host. A vendor with its own
 * format ports these four. THREAD(axis) is the block's index times BLOCK_SIZE(axis), plus the thread's index
 * in it. */
#if defined(__CUDACC__)
#define KERNEL extern "C" __global__ void
#define GLOBAL
#define THREAD(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)
#define BLOCK_SIZE(axis) blockDim.axis
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;
#elif defined(__OPENCL_C_VERSION__)
#define KERNEL __kernel void
#define GLOBAL __global
#define AXIS_x 0
#define AXIS_y 1
#define AXIS_z 2
#define THREAD(axis) ((uint)get_global_id(AXIS_##axis))
#define BLOCK_SIZE(axis) ((uint)get_local_size(AXIS_##axis))
#define uint32_t uint
#define uint64_t ulong
#endif

typedef struct check_box {
    uint32_t width, height;
    uint64_t base;
} check_box;

KERNEL check_affine(GLOBAL uint32_t *out, GLOBAL const uint32_t *in, uint32_t shift, uint32_t count) {
    const uint32_t i = THREAD(x);
    if (i < count) out[i] = 3 * in[i] + shift;
}

KERNEL check_shape(GLOBAL uint32_t *out, check_box box) {
    const uint32_t i = (THREAD(z) * box.height + THREAD(y)) * box.width + THREAD(x);
    out[i] = (uint32_t)(box.base >> 32) + 1000 * BLOCK_SIZE(x) + i;
}

KERNEL check_slow(GLOBAL uint32_t *out, uint32_t rounds) {
    uint32_t value = out[0];
    for (uint32_t i = 0; i < rounds; i++) value = (value ^ (value >> 15)) * 69069 + 1;
    out[0] = value;
}

KERNEL check_indirect(uint64_t address, uint32_t value) {
    *(GLOBAL uint32_t *)address = value;
}
