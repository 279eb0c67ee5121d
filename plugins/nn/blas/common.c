/* What CBLAS and cuBLAS share: finding the library, and describing matrices to it. */
#include "product.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

/* The stride of an axis with one element is free to choose. */
static bool describe(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride,
                     nn_blas_matrix *matrix) {
    if (rows < 1 || columns < 1 || rows > INT_MAX || columns > INT_MAX) return false;
    const int64_t plain = rows == 1 ? columns : row_stride;
    const int64_t transposed = columns == 1 ? rows : column_stride;
    if ((columns == 1 || column_stride == 1) && plain >= columns && plain <= INT_MAX)
        *matrix = (nn_blas_matrix){false, (int)plain};
    else if ((rows == 1 || row_stride == 1) && transposed >= rows && transposed <= INT_MAX)
        *matrix = (nn_blas_matrix){true, (int)transposed};
    else
        return false;
    return true;
}

bool nn_blas_describe(const nn_matrices *shape, nn_blas_matrix *a, nn_blas_matrix *b) {
    return describe(shape->rows, shape->depth, shape->a_row, shape->a_depth, a) &&
           describe(shape->depth, shape->columns, shape->b_depth, shape->b_column, b);
}

void *nn_blas_open(const char *variable, const char *const *names, const char *symbol) {
    const char *const chosen[] = {getenv(variable), NULL};
    for (const char *const *name = chosen[0] ? chosen : names; *name && **name; name++) {
        void *library = dlopen(*name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
        if (library && dlsym(library, symbol)) return library;
        if (library) dlclose(library);
    }
    return NULL;
}
