/* Matrix products on the host: C kernels around a loop that is chosen when the op is emitted. */
#include "cpu/cursor.h"
#include "product.h"

typedef struct product_call {
    nn_product_loop loop;
    nn_matrices shape;
    int64_t has_bias;
} product_call;

/* The arguments are the call, the output, a, b and any bias. A batch's walk comes after those. */
static inline void multiply(void *const *arguments, const nn_long *at) {
    const product_call *call = arguments[0];
    call->loop(&call->shape, GTREE_ARGUMENT(float *, arguments, 1) + at[0],
               GTREE_ARGUMENT(float *, arguments, 2) + at[1], GTREE_ARGUMENT(float *, arguments, 3) + at[2],
               call->has_bias ? GTREE_ARGUMENT(float *, arguments, 4) : NULL);
}

static void multiply_one(void *const *arguments, const gtree_launch_shape *shape) {
    (void)shape;
    multiply(arguments, (nn_long[NN_OPERANDS]){0});
}

static void multiply_batch(void *const *arguments, const gtree_launch_shape *shape) {
    (void)shape;
    const product_call *call = arguments[0];
    const nn_walk *batch = arguments[4 + call->has_bias];
    nn_cursor cursor = {0};
    do {
        for (nn_long i = 0; i < batch->axes[0].size; i++)
            multiply(arguments, (nn_long[])NN_AT(cursor, batch->axes[0].stride, i));
    } while (nn_cursor_next(&cursor, batch));
}

static const gtree_kernel_desc kernels[] = {
    {GTREE_SIZED(gtree_kernel_desc), .format = "c", .name = "nn_product", .function = multiply_one},
    {GTREE_SIZED(gtree_kernel_desc), .format = "c", .name = "nn_product_batch", .function = multiply_batch},
};

static nn_product_loop choose_loop(const gtree_op_context *context, const nn_matrices *shape) {
    const nn_loops *loops = nn_binding_of(context)->loops;
    const nn_product_loop blas = context->dry_run ? NULL : nn_cblas_loop(shape);
    if (blas) return blas;
    const bool dots = shape->a_depth == 1 && shape->b_depth == 1;
    if (shape->b_column == 1 && (!dots || shape->columns > shape->depth)) return loops->product_by_rows;
    return dots ? loops->product_by_dots : NULL;
}

gtree_status nn_emit_host_product(const gtree_op_context *context, const nn_product *product, bool *emitted) {
    const product_call call = {choose_loop(context, &product->matrices), product->matrices,
                               product->bias != NULL};
    *emitted = call.loop != NULL;
    if (!*emitted) return GTREE_OK;
    const bool batched = product->batch.count > 1;
    gtree_argument arguments[6] = {gtree_bytes_argument(&call, sizeof call), NN_WRITES(product->out),
                                   NN_READS(product->a), NN_READS(product->b)};
    size_t count = 4;
    if (product->bias) arguments[count++] = NN_READS(product->bias);
    if (batched) arguments[count++] = gtree_bytes_argument(&product->batch, sizeof product->batch);
    return nn_launch_items(context, &kernels[batched], 1, arguments, count);
}
