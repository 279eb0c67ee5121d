/* The program's own kernels. They know nothing of graphtree. */

/* One step of heat flow along a ring. */
extern "C" __global__ void diffuse(float *to, const float *from, int cells) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= cells) return;
    to[i] = 0.5f * from[i] + 0.25f * (from[(i + cells - 1) % cells] + from[(i + 1) % cells]);
}

extern "C" __global__ void warm(float *to, const float *from, int cells) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < cells) to[i] = from[i] + (i < cells / 2 ? 3.0f : 1.0f);
}

extern "C" __global__ void cool(float *to, const float *from, int cells) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < cells) to[i] = from[i] * 0.9f;
}
