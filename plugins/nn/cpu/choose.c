/* Chooses the host's loops at run time, so that one binary runs on any processor of its architecture. */
#include "cpu/loops.h"

#include <stdlib.h>
#include <string.h>

extern const nn_loops nn_loops_baseline, nn_loops_avx2, nn_loops_avx512;

const nn_loops *nn_loops_choose(void) {
#ifdef NN_X86_LOOPS
    const char *widest = getenv("GRAPHTREE_NN_VECTORS");
    if (!widest) widest = "";
    __builtin_cpu_init();
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                        __builtin_cpu_supports("avx512dq");
    if (avx2 && strcmp(widest, nn_loops_baseline.name) != 0)
        return avx512 && strcmp(widest, nn_loops_avx2.name) != 0 ? &nn_loops_avx512 : &nn_loops_avx2;
#endif
    return &nn_loops_baseline;
}
