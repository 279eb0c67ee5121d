/* The tests' one kernel, in C, CUDA and OpenCL C: out = a * factor + b, over strided u32 matrices. */
#ifndef TESTS_MIX_H
#define TESTS_MIX_H

typedef struct mix_shape {
    unsigned rows, columns;
    unsigned strides[3][2]; /* Of out, a and b. */
} mix_shape;

#define MIX_AT(operand) (row * shape.strides[operand][0] + column * shape.strides[operand][1])
#define MIX_ELEMENT(index)                                                                  \
    do {                                                                                    \
        const unsigned row = (index) / shape.columns, column = (index)-row * shape.columns; \
        if (row < shape.rows) out[MIX_AT(0)] = a[MIX_AT(1)] * factor + b[MIX_AT(2)];        \
    } while (0)

#if defined(__CUDACC__)
extern "C" __global__ void mix_elements(unsigned *out, const unsigned *a, const unsigned *b, unsigned factor,
                                        mix_shape shape) {
    MIX_ELEMENT(blockIdx.x * blockDim.x + threadIdx.x);
}
#elif defined(__OPENCL_C_VERSION__)
kernel void mix_elements(global unsigned *out, global const unsigned *a, global const unsigned *b,
                         unsigned factor, mix_shape shape) {
    MIX_ELEMENT((unsigned)get_global_id(0));
}
#endif

#endif
