/* Ops that reduce or normalise each row: the last axis of input 0, or for a sum any axis. */
#include "shape.h"

/* Rows of classes, whose numbers are i32. An input after the first has one element for each row. */
static gtree_status expect_classes(const gtree_op_context *context, uint32_t indices) {
    const gtree_layout *in = context->input_layouts[0];
    GTREE_TRY(nn_expect_dtypes(context, indices));
    GTREE_TRY(nn_expect_rank(context, 0, 1, GTREE_MAX_RANK));
    if (nn_size(in, 0) < 1 || nn_size(in, 0) > INT32_MAX)
        return NN_REFUSE("input 0 has shape %s; its last axis must hold from 1 to %d classes", NN_SHAPE(in),
                         INT32_MAX);
    return context->input_count == 1 ? GTREE_OK : nn_expect_shape(context, 1, in->rank - 1, in->shape);
}

static gtree_status choice_rule(const gtree_op_context *context) {
    GTREE_TRY(expect_classes(context, 0));
    nn_set_output(context, GTREE_I32, context->input_layouts[0], context->input_layouts[0]->rank - 1);
    return GTREE_OK;
}

static gtree_status loss_rule(const gtree_op_context *context) {
    GTREE_TRY(expect_classes(context, 2));
    nn_set_output(context, GTREE_F32, context->input_layouts[0], context->input_layouts[0]->rank - 1);
    return GTREE_OK;
}

static gtree_status loss_gradient_rule(const gtree_op_context *context) {
    GTREE_TRY(expect_classes(context, 2));
    nn_set_output(context, GTREE_F32, context->input_layouts[0], context->input_layouts[0]->rank);
    return GTREE_OK;
}

/* An input after the first has one element for each column. */
static gtree_status normalise_rule(const gtree_op_context *context) {
    const gtree_layout *in = context->input_layouts[0];
    GTREE_TRY(nn_expect_dtypes(context, 0));
    GTREE_TRY(nn_expect_rank(context, 0, 1, GTREE_MAX_RANK));
    for (size_t i = 1; i < context->input_count; i++)
        GTREE_TRY(nn_expect_shape(context, i, 1, &in->shape[in->rank - 1]));
    nn_set_output(context, GTREE_F32, in, in->rank);
    return GTREE_OK;
}

/* The input of a sum, with the summed axis moved to the end. */
static gtree_status summed_last(const gtree_op_context *context, gtree_layout *moved) {
    const gtree_layout *in = context->input_layouts[0];
    const int64_t rank = in->rank;
    int64_t axis;
    *moved = *in;
    GTREE_TRY(nn_expect_rank(context, 0, 1, GTREE_MAX_RANK));
    GTREE_TRY(nn_integer_attribute(context, 0, -rank, rank - 1, "the axis", &axis));
    if (axis < 0) axis += rank;
    for (int64_t to = axis; to < rank; to++) {
        const int64_t from = to + 1 < rank ? to + 1 : axis;
        moved->shape[to] = in->shape[from];
        moved->strides[to] = in->strides[from];
    }
    return GTREE_OK;
}

static gtree_status sum_rule(const gtree_op_context *context) {
    gtree_layout moved;
    GTREE_TRY(nn_expect_dtypes(context, 0));
    GTREE_TRY(summed_last(context, &moved));
    nn_set_output(context, GTREE_F32, &moved, moved.rank - 1);
    return GTREE_OK;
}

static gtree_status launch_rows(const gtree_op_context *context, const gtree_layout *in, bool per_column) {
    const gtree_layout *out = context->output_layouts;
    if (out->elements == 0) return GTREE_OK;
    nn_walk walk;
    nn_walk_start(&walk);
    walk.length = nn_size(in, 0);
    walk.step[1] = nn_step(in);
    for (size_t i = 1; per_column && i < context->input_count; i++)
        walk.step[1 + i] = nn_step(context->input_layouts[i]);
    const gtree_layout *per_row = !per_column && context->input_count > 1 ? context->input_layouts[1] : NULL;
    NN_WALK_ADD_ALL(&walk, {out, out->rank == in->rank}, {in, 1}, {per_row});
    return nn_launch_op(context, &walk);
}

static gtree_status emit_classes(const gtree_op_context *context) {
    return launch_rows(context, context->input_layouts[0], false);
}

static gtree_status emit_normalise(const gtree_op_context *context) {
    return launch_rows(context, context->input_layouts[0], true);
}

static gtree_status emit_sum(const gtree_op_context *context) {
    gtree_layout moved;
    GTREE_TRY(summed_last(context, &moved));
    return launch_rows(context, &moved, false);
}

#define ROWS(name, rule, emitter, ...) \
    { NN_DESC(#name, rule, .output_count = 1, __VA_ARGS__), .emit = (emitter), .kernel = NN_KERNEL_##name }

const nn_op nn_row_ops[] = {
    ROWS(sum, sum_rule, emit_sum, .input_count = 1, .attribute_count = 1),
    ROWS(softmax, normalise_rule, emit_normalise, .input_count = 1, .replaceable_inputs = 1),
    ROWS(layer_norm, normalise_rule, emit_normalise, .input_count = 3, .attribute_count = 1,
         .parameter_attributes = 1),
    ROWS(argmax, choice_rule, emit_classes, .input_count = 1),
    ROWS(sample, choice_rule, emit_classes, .input_count = 2),
    ROWS(cross_entropy, loss_rule, emit_classes, .input_count = 2),
    ROWS(cross_entropy_backward, loss_gradient_rule, emit_classes, .input_count = 2, .attribute_count = 1,
         .parameter_attributes = 1, .replaceable_inputs = 1),
    {{0}},
};
