/* Kernels for the driver's own tests. */
typedef struct affine {
    char unused;
    long scale;
    int shift[3];
} affine;

__kernel void transform(__global int *out, __global const int *in, affine how) {
    const size_t i = get_global_id(0);
    out[i] = (int)(in[i] * how.scale) + how.shift[i % 3];
}

__kernel void mathematics(__global float *out, float x, uint big) {
    out[0] = exp(x);
    out[1] = log(x);
    out[2] = tanh(x);
    out[3] = sqrt(x);
    out[4] = fmax(x, 3.0f);
    out[5] = mul_hi(big, 8u);
}

__kernel void store_through(ulong address) {
    *(__global int *)address = 7;
}
