/* The C subset that builds as CUDA, as OpenCL C 1.2 and for the host. A kernel computes one work item, with
 * no barrier, atomic or shared memory:
 *
 *     NN_KERNEL nn_twice(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *in) {
 *         NN_FIND_ITEM;
 *         out[item.at[0]] = 2 * in[item.at[1]];
 *     }
 *
 * Only NN_FMA may fuse a multiply with an add, so that a value never depends on how a loop was compiled. */
#if defined(__CUDACC__)
#define NN_KERNEL extern "C" __global__ void
#define NN_FUNCTION static __device__ __forceinline__
#define NN_GLOBAL
#define NN_THREAD ((nn_long)blockIdx.x * blockDim.x + threadIdx.x)
#define NN_FMA fmaf
#define NN_LOG logf
#define NN_SQRT sqrtf
#define NN_BITS_OF __float_as_uint
#define NN_FLOAT_OF __uint_as_float
#elif defined(__OPENCL_C_VERSION__)
#pragma OPENCL FP_CONTRACT OFF
#define NN_KERNEL __kernel void
#define NN_FUNCTION static inline __attribute__((always_inline))
#define NN_GLOBAL __global
#define NN_THREAD ((nn_long)get_global_id(0))
#define NN_FMA(a, b, c) ((a) * (b) + (c))
#define NN_LOG log
#define NN_SQRT sqrt
#define NN_BITS_OF as_uint
#define NN_FLOAT_OF as_float
#else
#include <math.h>
#define NN_FUNCTION static inline __attribute__((always_inline))
#define NN_KERNEL NN_FUNCTION void
#define NN_GLOBAL
#if defined(__FMA__) || defined(__aarch64__)
#define NN_FMA fmaf
#else
#define NN_FMA(a, b, c) ((a) * (b) + (c))
#endif
#define NN_LOG logf
#define NN_SQRT sqrtf
typedef union nn_word {
    float real;
    unsigned bits;
} nn_word;
#define NN_BITS_OF(value) ((nn_word){.real = (value)}.bits)
#define NN_FLOAT_OF(value) ((nn_word){.bits = (value)}.real)
#endif

#ifdef NN_THREAD
/* On a device, each thread finds its own item. */
#define NN_WALK const nn_walk walk
#define NN_FIND_ITEM                     \
    if (NN_THREAD >= walk.count) return; \
    const nn_item item = nn_find_item(&walk, NN_THREAD)
#define NN_VECTOR_LOOP
#define NN_VECTOR_SUM
#define NN_VECTOR_MAXIMUM

NN_FUNCTION nn_item nn_find_item(const nn_walk *walk, nn_long index) {
    nn_item item = {walk->length, walk->limit, {walk->step[0], walk->step[1], walk->step[2], walk->step[3]}};
    const int slowest = (int)walk->rank - 1;
#pragma unroll 1
    for (int axis = 0; axis < slowest; axis++) {
        const nn_long rest = (nn_long)((nn_ulong)index / (nn_ulong)walk->axes[axis].size);
        const nn_long here = index - rest * walk->axes[axis].size;
        for (int i = 0; i < NN_OPERANDS; i++) item.at[i] += here * walk->axes[axis].stride[i];
        index = rest;
    }
    for (int i = 0; i < NN_OPERANDS; i++) item.at[i] += index * walk->axes[slowest].stride[i];
    return item;
}
#else
/* On the host, a loop hands each item in. The marks let the compiler use vectors for the loop that follows,
 * which adds to `sum` or raises `maximum`. */
#define NN_WALK const nn_item item
#define NN_FIND_ITEM (void)item
#define NN_VECTOR_LOOP _Pragma("omp simd")
#define NN_VECTOR_SUM _Pragma("omp simd reduction(+ : sum)")
#define NN_VECTOR_MAXIMUM _Pragma("omp simd reduction(max : maximum)")
#endif

/* Element `index` of an operand's row. */
#define NN_ROW(operand, index) (item.at[operand] + (index)*item.step[operand])
