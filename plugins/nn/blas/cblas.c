/* Large products on the host go to CBLAS, which is opened at the first of them. */
#include "product.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111 /* 112 transposes. */ };

/* Below these, packing the matrices costs a BLAS more than its kernels gain. */
enum { LEAST_SIDE = 16, LEAST_MULTIPLIES = 1 << 21 };

static void (*sgemm)(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                     const float *a, int a_leading, const float *b, int b_leading, float beta, float *c,
                     int c_leading);

/* libblas.so.3 is left out: it may be the reference BLAS, which is slower than our own loops. */
static void open_cblas(void) {
    static const char *const names[] = {"libopenblas.so.0", "libflexiblas.so.3", "libblis.so.4", NULL};
    void *library = nn_blas_open("GRAPHTREE_NN_CBLAS", names, "cblas_sgemm");
    if (library) *(void **)&sgemm = dlsym(library, "cblas_sgemm");
}

static void multiply(const nn_matrices *shape, float *out, const float *a, const float *b,
                     const float *bias) {
    nn_blas_matrix left = {0}, right = {0};
    nn_blas_describe(shape, &left, &right);
    for (int64_t row = 0; bias && row < shape->rows; row++)
        memcpy(out + row * shape->columns, bias, (size_t)shape->columns * sizeof *out);
    sgemm(ROW_MAJOR, NO_TRANSPOSE + left.transposed, NO_TRANSPOSE + right.transposed, (int)shape->rows,
          (int)shape->columns, (int)shape->depth, 1, a, left.leading, b, right.leading, bias ? 1 : 0, out,
          (int)shape->columns);
}

nn_product_loop nn_cblas_loop(const nn_matrices *shape) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    nn_blas_matrix a, b;
    if (shape->rows < LEAST_SIDE || shape->columns < LEAST_SIDE) return NULL;
    if (shape->depth < LEAST_MULTIPLIES / (shape->rows * shape->columns) || !nn_blas_describe(shape, &a, &b))
        return NULL;
    pthread_once(&once, open_cblas);
    return sgemm ? multiply : NULL;
}
