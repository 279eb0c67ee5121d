#include "multiply.h"

/* Writing the end of the workspace lets the simulated driver check that it is as large as was said. */
extern "C" __global__ void multiply(multiplication m) {
    const long long row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y, matrix = blockIdx.z;
    if (row >= m.rows) return;
    if (row + column + matrix == 0) m.workspace_end[-1] = 0;
    const float *a = m.a + row * m.a_strides[0] + matrix * m.a_strides[2];
    const float *b = m.b + column * m.b_strides[1] + matrix * m.b_strides[2];
    float *c = m.c + row * m.c_strides[0] + column * m.c_strides[1] + matrix * m.c_strides[2];
    float sum = 0;
    for (int i = 0; i < m.depth; i++) sum += a[i * m.a_strides[1]] * b[i * m.b_strides[0]];
    *c = m.alpha * sum + (m.beta == 0 ? 0 : m.beta * *c);
}
