/* A batch of matrix products, and the three ways to compute one besides the portable kernel. */
#ifndef NN_PRODUCT_H
#define NN_PRODUCT_H

#include "op.h"

typedef struct nn_product {
    nn_matrices matrices;
    nn_walk batch;                    /* Over the output, a and b. */
    gtree_tensor *out, *a, *b, *bias; /* The bias is dense, or NULL. */
} nn_product;

/* A matrix as a BLAS takes it: row-major with a distance between rows, or the transpose of one. */
typedef struct nn_blas_matrix {
    int transposed;
    int leading;
} nn_blas_matrix;

/* False if a size or stride is beyond a BLAS. */
bool nn_blas_describe(const nn_matrices *shape, nn_blas_matrix *a, nn_blas_matrix *b);

/* Opens the file that the environment variable names, if it is set; else the first of `names`, which ends in
 * NULL, that has `symbol`. The library is never closed. */
void *nn_blas_open(const char *variable, const char *const *names, const char *symbol);

/* A loop that calls CBLAS, if it is installed and pays for this shape. Otherwise NULL. */
nn_product_loop nn_cblas_loop(const nn_matrices *shape);

/* Each sets `*emitted`, unless the product is better left to the portable kernel. */
gtree_status nn_emit_host_product(const gtree_op_context *context, const nn_product *product, bool *emitted);
gtree_status nn_emit_cublas_product(const gtree_op_context *context, const nn_product *product,
                                    bool *emitted);

#endif
