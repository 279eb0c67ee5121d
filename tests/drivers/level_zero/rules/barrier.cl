/* A kernel that the driver cannot run. */
__kernel void meet(__global int *out) {
    out[0] = 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[1] = out[2];
}
