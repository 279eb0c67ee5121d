/* The host's loops, built once for each set of vector instructions. They call nothing of the core, so the
 * benchmark links them too: CMake target graphtree_nn_loops, header "cpu/loops.h". */
#ifndef NN_CPU_LOOPS_H
#define NN_CPU_LOOPS_H

#include <graphtree/command.h>

/* out[rows, columns] = a[rows, depth] b[depth, columns] + bias[columns]. The output and the bias are dense,
 * and the other strides are in elements. */
typedef struct nn_matrices {
    int64_t rows, columns, depth;
    int64_t a_row, a_depth;
    int64_t b_depth, b_column;
} nn_matrices;

/* `bias` may be NULL. `out` overlaps nothing. */
typedef void (*nn_product_loop)(const nn_matrices *shape, float *out, const float *a, const float *b,
                                const float *bias);

typedef struct nn_loops {
    const char *name; /* "baseline", "avx2" or "avx512". */
    /* The loops of the dense kernels, as plain functions. `out` may be an input. */
    void (*add)(float *out, const float *a, const float *b, int64_t count);
    void (*multiply)(float *out, const float *a, const float *b, int64_t count);
    void (*relu)(float *out, const float *a, int64_t count);
    nn_product_loop product_by_dots; /* Needs a_depth and b_depth of 1, as in `linear`. */
    nn_product_loop product_by_rows; /* Needs a b_column of 1. */
    /* Indexed by nn_kernel. A dense kernel takes an int64_t count in place of the walk; only the elementwise
     * kernels have one. */
    const gtree_kernel_desc *kernels;
    const gtree_kernel_desc *dense_kernels;
    gtree_kernel_desc
        attention_mix; /* An item is a whole row of the output, `limit` long, of dense values. */
} nn_loops;

/* The widest that this processor runs, and no wider than GRAPHTREE_NN_VECTORS names. */
const nn_loops *nn_loops_choose(void);

#endif
