/* Ops that compute each element from the same element of their inputs, after broadcasting. */
#include "shape.h"

static gtree_status unary_rule(const gtree_op_context *context) {
    GTREE_TRY(nn_expect_dtype(context, 0, GTREE_F32));
    nn_set_output(context, GTREE_F32, context->input_layouts[0], context->input_layouts[0]->rank);
    return GTREE_OK;
}

static gtree_status binary_rule(const gtree_op_context *context) {
    GTREE_TRY(nn_expect_dtypes(context, 0));
    context->output_layouts->dtype = GTREE_F32;
    return nn_broadcast(context->input_layouts[0], context->input_layouts[1], 0, context->output_layouts);
}

/* Copies take indices as well as values. */
static gtree_status expect_copyable(const gtree_op_context *context) {
    return nn_expect_dtypes(context, context->input_layouts[0]->dtype == GTREE_I32 ? 3 : 0);
}

static gtree_status copy_rule(const gtree_op_context *context) {
    const gtree_layout *in = context->input_layouts[0];
    GTREE_TRY(expect_copyable(context));
    nn_set_output(context, in->dtype, in, in->rank);
    return GTREE_OK;
}

static gtree_status expect_broadcast_to_first(const gtree_op_context *context, size_t input) {
    const gtree_layout *to = context->input_layouts[0];
    const gtree_layout *from = context->input_layouts[input];
    bool fits = from->rank <= to->rank;
    for (uint32_t back = 0; back < from->rank; back++)
        fits &= nn_size(from, back) == 1 || nn_size(from, back) == nn_size(to, back);
    if (fits) return GTREE_OK;
    return NN_REFUSE("input %zu has shape %s; it must broadcast to %s", input, NN_SHAPE(from), NN_SHAPE(to));
}

static gtree_status assign_rule(const gtree_op_context *context) {
    GTREE_TRY(expect_copyable(context));
    return expect_broadcast_to_first(context, 1);
}

static gtree_status accumulate_rule(const gtree_op_context *context) {
    GTREE_TRY(nn_expect_dtypes(context, 0));
    return expect_broadcast_to_first(context, 1);
}

static gtree_status adam_rule(const gtree_op_context *context) {
    const gtree_layout *weight = context->input_layouts[0];
    GTREE_TRY(nn_expect_dtypes(context, 0));
    GTREE_TRY(nn_expect_shape(context, 1, weight->rank, weight->shape));
    GTREE_TRY(nn_expect_shape(context, 2, weight->rank, weight->shape));
    return expect_broadcast_to_first(context, 3);
}

static __attribute__((noinline)) gtree_status emit_strided(const gtree_op_context *context) {
    nn_operand operands[NN_OPERANDS] = {{context->output_layouts}};
    for (size_t i = 0; i < context->input_count; i++)
        operands[context->output_count + i].layout = context->input_layouts[i];
    nn_walk walk;
    nn_walk_start(&walk);
    nn_walk_add_all(&walk, operands);
    return nn_launch_op(context, &walk);
}

static gtree_status emit(const gtree_op_context *context) {
    const int64_t count =
        (context->output_count ? context->output_layouts : context->input_layouts[0])->elements;
    if (!nn_binding_of(context)->loops) return emit_strided(context);
    for (size_t i = 0; i < context->input_count; i++) {
        const gtree_layout *layout = context->input_layouts[i];
        if (layout->elements != count || !nn_is_dense(layout)) return emit_strided(context);
    }
    return nn_launch_dense(context, count);
}

#define ELEMENTWISE(text, entry, rule, ...) \
    { NN_DESC(text, rule, __VA_ARGS__), .emit = emit, .kernel = NN_KERNEL_##entry, .elementwise = true }
#define UNARY(name) \
    ELEMENTWISE(#name, name, unary_rule, .input_count = 1, .output_count = 1, .replaceable_inputs = 1)
#define BINARY(name) \
    ELEMENTWISE(#name, name, binary_rule, .input_count = 2, .output_count = 1, .replaceable_inputs = 3)
#define WITH_SCALAR(name)                                                                              \
    ELEMENTWISE(#name, name, unary_rule, .input_count = 1, .output_count = 1, .replaceable_inputs = 1, \
                .attribute_count = 1, .parameter_attributes = 1)

const nn_op nn_elementwise_ops[] = {
    UNARY(relu),
    UNARY(exp),
    UNARY(tanh),
    UNARY(gelu),
    BINARY(add),
    BINARY(subtract),
    BINARY(multiply),
    BINARY(divide),
    BINARY(tanh_backward),
    WITH_SCALAR(add_scalar),
    WITH_SCALAR(subtract_scalar),
    WITH_SCALAR(multiply_scalar),
    WITH_SCALAR(divide_scalar),
    WITH_SCALAR(scalar_subtract),
    WITH_SCALAR(scalar_divide),
    ELEMENTWISE("copy", copy, copy_rule, .input_count = 1, .output_count = 1, .replaceable_inputs = 1),
    ELEMENTWISE("assign", copy, assign_rule, .input_count = 2, .written_inputs = 1),
    ELEMENTWISE("accumulate", accumulate, accumulate_rule, .input_count = 2, .written_inputs = 1,
                .attribute_count = 1, .parameter_attributes = 1),
    ELEMENTWISE("adam", adam, adam_rule, .input_count = 4, .written_inputs = 7, .attribute_count = 4,
                .parameter_attributes = 15),
    {{0}},
};
