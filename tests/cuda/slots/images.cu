/* The step kernel, for nvcc to build as a cubin and a fatbin. */
extern "C" __global__ void step(unsigned *word, unsigned digit) {
    *word = *word * 10 + digit;
}
