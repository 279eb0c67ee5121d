// Ordinary CUDA kernels, for checking the interpreter against the host.
#include "formulas.h"

#define KERNEL extern "C" __global__ void

__device__ static unsigned position() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

KERNEL integers(const uint64_t *__restrict__ pairs, uint64_t *out) {
    uint64_t a = pairs[2 * position()], b = pairs[2 * position() + 1];
    out += position() * MOST_FORMULAS;
#define STORE_INTEGER(formula) *out++ = (uint64_t)(formula);
    INTEGER_FORMULAS(STORE_INTEGER)
}

KERNEL floats(const float2 *__restrict__ pairs, double *out) {
    float2 pair = pairs[position()];
    float x = pair.x, y = pair.y;
    out += position() * MOST_FORMULAS;
#define STORE_FLOAT(formula, tolerance) *out++ = (double)(formula);
    FLOAT_FORMULAS(STORE_FLOAT)
}

KERNEL gather(struct layout layout, const int8_t *in, int16_t *out) {
    int64_t rest = position(), offset = layout.offset;
    for (int axis = layout.rank - 1; axis >= 0; axis--) {
        offset += rest % layout.sizes[axis] * layout.strides[axis];
        rest /= layout.sizes[axis];
    }
    out[position()] = in[offset];
}

KERNEL rotate_vectors(const uint4 *in, uint4 *out) {
    uint4 vector = in[position()];
    out[position()] = make_uint4(vector.y, vector.z, vector.w, vector.x);
}

// Sums all of `in`, reversing each block through static shared memory on the way.
KERNEL reduce(const uint32_t *in, uint32_t *out) {
    __shared__ uint32_t reversed[64];
    extern __shared__ uint32_t sums[];
    reversed[63 - threadIdx.x] = in[position()];
    __syncthreads();
    sums[threadIdx.x] = reversed[threadIdx.x];
    for (unsigned half = 32; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    out[3 + position()] = reversed[threadIdx.x];
    atomicMax(&out[1], in[position()]);
    atomicAdd((float *)&out[2], 0.5f);
    if (threadIdx.x == 0) atomicAdd(&out[0], sums[0]);
}

__constant__ uint32_t primes[4] = {2, 3, 5, 7};
__device__ uint32_t squares[5] = {0, 1, 4, 9};

// Takes a generic pointer, to any state space.
__device__ __noinline__ static uint32_t pick(const uint32_t *table, unsigned index) {
    return table[index];
}

KERNEL tables(const uint32_t *in, uint32_t *out) {
    __shared__ uint32_t shared[64];
    uint32_t local[8];
    for (unsigned i = 0; i < 8; i++) local[i] = in[i] + position();
    shared[threadIdx.x] = position();
    unsigned index = in[position()];
    out[position()] = primes[index % 4] + 10 * pick(squares, index % 5) + 100 * pick(local, index % 8) +
                      10000 * pick(shared, threadIdx.x);
}

KERNEL coordinates(const void *, uint32_t *out) {
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned index =
        ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[index] += index + 1;
}
