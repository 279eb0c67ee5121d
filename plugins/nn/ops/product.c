/* matmul and linear: their shapes, and the choice of who multiplies. */
#include "product.h"
#include "shape.h"

#include <string.h>

static gtree_status matmul_rule(const gtree_op_context *context) {
    const gtree_layout *a = context->input_layouts[0];
    const gtree_layout *b = context->input_layouts[1];
    gtree_layout *out = context->output_layouts;
    GTREE_TRY(nn_expect_dtypes(context, 0));
    for (size_t i = 0; i < 2; i++) GTREE_TRY(nn_expect_rank(context, i, 1, GTREE_MAX_RANK));
    if (nn_size(a, 0) != nn_size(b, b->rank > 1))
        return NN_REFUSE("cannot multiply %s by %s: the inner sizes must be equal", NN_SHAPE(a), NN_SHAPE(b));
    GTREE_TRY(nn_broadcast(a, b, 2, out));
    out->dtype = GTREE_F32;
    out->rank = out->rank > 2 ? out->rank - 2 : 0;
    if (a->rank > 1) out->shape[out->rank++] = nn_size(a, 1);
    if (b->rank > 1) out->shape[out->rank++] = nn_size(b, 0);
    return GTREE_OK;
}

static gtree_status linear_rule(const gtree_op_context *context) {
    const gtree_layout *x = context->input_layouts[0];
    const gtree_layout *weight = context->input_layouts[1];
    GTREE_TRY(nn_expect_dtypes(context, 0));
    GTREE_TRY(nn_expect_rank(context, 0, 1, GTREE_MAX_RANK));
    GTREE_TRY(nn_expect_rank(context, 1, 2, 2));
    if (nn_size(x, 0) != weight->shape[1])
        return NN_REFUSE("the input has shape %s and the weight %s: their last sizes must be equal",
                         NN_SHAPE(x), NN_SHAPE(weight));
    if (context->input_count > 2) GTREE_TRY(nn_expect_shape(context, 2, 1, weight->shape));
    nn_set_output(context, GTREE_F32, x, x->rank);
    context->output_layouts->shape[x->rank - 1] = weight->shape[0];
    return GTREE_OK;
}

/* A batch that shares one `b` is a single taller product, if the rows of `a` are evenly spaced. */
static void merge_batch_into_rows(nn_product *product) {
    nn_matrices *shape = &product->matrices;
    const nn_axis batch = product->batch.axes[0];
    if (product->batch.count == 1 || product->batch.rank > 1 || batch.stride[2] != 0) return;
    if (shape->rows > 1 && batch.stride[1] != shape->rows * shape->a_row) return;
    if (shape->rows == 1) shape->a_row = batch.stride[1];
    shape->rows *= batch.size;
    nn_walk_start(&product->batch);
}

static gtree_status emit_portable(const gtree_op_context *context, const nn_product *product) {
    const nn_matrices *shape = &product->matrices;
    nn_walk walk;
    nn_walk_start(&walk);
    walk.length = shape->depth;
    walk.step[1] = shape->a_depth;
    walk.step[2] = shape->b_depth;
    nn_walk_add(&walk, (nn_axis){shape->columns, {1, 0, shape->b_column, 1}});
    nn_walk_add(&walk, (nn_axis){shape->rows, {shape->columns, shape->a_row}});
    for (nn_long axis = 0; axis < product->batch.rank; axis++) nn_walk_add(&walk, product->batch.axes[axis]);
    const gtree_argument arguments[] = {gtree_bytes_argument(&walk, sizeof walk), NN_WRITES(product->out),
                                        NN_READS(product->a), NN_READS(product->b), NN_READS(product->bias)};
    if (!product->bias)
        return nn_launch_items(context, NN_KERNEL_OF(context, product), walk.count, arguments, 4);
    return nn_launch_items(context, NN_KERNEL_OF(context, product_with_bias), walk.count, arguments, 5);
}

/* The caller has set the fields of `matrices` that describe b, and says how many axes of the output are not
 * the batch's. */
static gtree_status emit_product(const gtree_op_context *context, nn_product *product, uint32_t matrix_axes) {
    const gtree_layout *a = context->input_layouts[0];
    nn_matrices *shape = &product->matrices;
    if (context->output_layouts->elements == 0) return GTREE_OK;
    shape->rows = nn_size(a, 1);
    shape->depth = nn_size(a, 0);
    shape->a_row = nn_stride(a, 1);
    shape->a_depth = nn_step(a);
    if (shape->depth == 1) shape->b_depth = 1;
    if (shape->columns == 1) shape->b_column = 1;
    product->out = context->outputs[0];
    product->a = context->inputs[0];
    product->b = context->inputs[1];
    product->bias = context->input_count > 2 ? context->inputs[2] : NULL;
    if (product->bias && !nn_is_dense(context->input_layouts[2]))
        GTREE_TRY(nn_dense_copy(context, product->bias, &product->bias));
    nn_walk_start(&product->batch);
    NN_WALK_ADD_ALL(&product->batch, {context->output_layouts, matrix_axes}, {a, 2},
                    {context->input_layouts[1], 2});
    merge_batch_into_rows(product);
    bool emitted = false;
    if (nn_binding_of(context)->loops)
        GTREE_TRY(nn_emit_host_product(context, product, &emitted));
    else if (strcmp(nn_binding_of(context)->kernels->format, "ptx") == 0)
        GTREE_TRY(nn_emit_cublas_product(context, product, &emitted));
    return emitted ? GTREE_OK : emit_portable(context, product);
}

static gtree_status emit_matmul(const gtree_op_context *context) {
    const gtree_layout *b = context->input_layouts[1];
    const uint32_t is_matrix = b->rank > 1;
    nn_product product;
    product.matrices = (nn_matrices){.columns = is_matrix ? nn_size(b, 0) : 1,
                                     .b_depth = nn_stride(b, is_matrix),
                                     .b_column = nn_stride(b, 0)};
    return emit_product(context, &product, is_matrix + (context->input_layouts[0]->rank > 1));
}

static gtree_status emit_linear(const gtree_op_context *context) {
    const gtree_layout *weight = context->input_layouts[1];
    nn_product product;
    product.matrices = (nn_matrices){
        .columns = weight->shape[0], .b_depth = weight->strides[1], .b_column = weight->strides[0]};
    return emit_product(context, &product, 2);
}

const nn_op nn_product_ops[] = {
    {NN_DESC("matmul", matmul_rule, .input_count = 2, .output_count = 1), .emit = emit_matmul},
    {NN_DESC("linear", linear_rule, .input_count = 2, .optional_input_count = 1, .output_count = 1),
     .emit = emit_linear},
    {{0}},
};
