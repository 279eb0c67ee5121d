/* Ops that look rows up by index, and those whose values come from each element's own number. */
#include "shape.h"

static gtree_status embedding_rule(const gtree_op_context *context) {
    const gtree_layout *indices = context->input_layouts[1];
    gtree_layout *out = context->output_layouts;
    GTREE_TRY(nn_expect_dtypes(context, 2));
    GTREE_TRY(nn_expect_rank(context, 0, 2, 2));
    GTREE_TRY(nn_expect_rank(context, 1, 0, GTREE_MAX_RANK - 1));
    nn_set_output(context, GTREE_F32, indices, indices->rank);
    out->shape[out->rank++] = context->input_layouts[0]->shape[1];
    return GTREE_OK;
}

static gtree_status emit_embedding(const gtree_op_context *context) {
    const gtree_layout *table = context->input_layouts[0];
    nn_walk walk;
    nn_walk_start(&walk);
    walk.limit = table->shape[0];
    walk.step[1] = table->strides[0];
    nn_walk_add(&walk, (nn_axis){table->shape[1], {1, table->strides[1]}});
    NN_WALK_ADD_ALL(&walk, {context->output_layouts, 1}, {NULL}, {context->input_layouts[1]});
    return nn_launch_op(context, &walk);
}

static gtree_status scatter_rule(const gtree_op_context *context) {
    GTREE_TRY(nn_expect_dtypes(context, 2));
    GTREE_TRY(nn_expect_rank(context, 0, 2, 2));
    GTREE_TRY(nn_expect_rank(context, 1, 1, 1));
    const int64_t rows[] = {context->input_layouts[1]->shape[0], context->input_layouts[0]->shape[1]};
    return nn_expect_shape(context, 2, 2, rows);
}

static gtree_status emit_scatter(const gtree_op_context *context) {
    const gtree_layout *table = context->input_layouts[0];
    const gtree_layout *rows = context->input_layouts[2];
    nn_walk walk;
    nn_walk_start(&walk);
    walk.length = rows->shape[0];
    walk.limit = table->shape[0];
    for (int i = 0; i < 3; i++) walk.step[i] = context->input_layouts[i]->strides[0];
    nn_walk_add(&walk, (nn_axis){table->shape[1], {table->strides[1], 0, rows->strides[1]}});
    return nn_launch_op(context, &walk);
}

static gtree_status range_rule(const gtree_op_context *context) {
    gtree_layout *out = context->output_layouts;
    out->dtype = GTREE_I32;
    out->rank = 1;
    return nn_integer_attribute(context, 1, 0, INT32_MAX, "the count", &out->shape[0]);
}

static gtree_status emit_range(const gtree_op_context *context) {
    nn_walk walk;
    nn_walk_start(&walk);
    nn_walk_add(&walk, (nn_axis){context->output_layouts->shape[0], {1, 1}});
    return nn_launch_op(context, &walk);
}

static gtree_status uniform_rule(const gtree_op_context *context) {
    GTREE_TRY(nn_expect_dtype(context, 0, GTREE_F32));
    GTREE_TRY(nn_expect_dtype(context, 1, GTREE_U64));
    return nn_expect_shape(context, 1, 1, (int64_t[]){2});
}

/* Elements are numbered in row-major order, whatever the target's strides. */
static gtree_status emit_uniform(const gtree_op_context *context) {
    const gtree_layout *target = context->input_layouts[0];
    gtree_tensor *state = context->inputs[1];
    nn_walk walk;
    nn_walk_start(&walk);
    walk.step[0] = walk.step[1] = context->input_layouts[1]->strides[0];
    walk.length = target->elements;
    const nn_walk once = walk;
    for (uint32_t back = 0; back < target->rank; back++)
        nn_walk_add(&walk, (nn_axis){nn_size(target, back), {nn_stride(target, back), 0, walk.count}});
    GTREE_TRY(NN_LAUNCH(context, NN_KERNEL_OF(context, uniform), &walk, NN_UPDATES(context->inputs[0]),
                        NN_READS(state)));
    return NN_LAUNCH(context, NN_KERNEL_OF(context, advance), &once, NN_UPDATES(state));
}

const nn_op nn_indexed_ops[] = {
    {NN_DESC("embedding", embedding_rule, .input_count = 2, .output_count = 1), .emit = emit_embedding,
     .kernel = NN_KERNEL_embedding},
    {NN_DESC("scatter_add", scatter_rule, .input_count = 3, .written_inputs = 1), .emit = emit_scatter,
     .kernel = NN_KERNEL_scatter_add},
    {NN_DESC("range", range_rule, .output_count = 1, .attribute_count = 2, .parameter_attributes = 1),
     .emit = emit_range, .kernel = NN_KERNEL_range, .parameter_dtype = GTREE_I64},
    {NN_DESC("uniform", uniform_rule, .input_count = 2, .written_inputs = 3), .emit = emit_uniform},
    {{0}},
};
