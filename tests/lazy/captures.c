/* An op may capture a tensor, and a body that has read a value applies its ops lazily. */
#include "scenario.h"

static gtree_tensor *captured;

static gtree_status same_shape(const gtree_op_context *context) {
    context->output_layouts[0] = *context->input_layouts[0];
    return GTREE_OK;
}

static gtree_status copy_the_captured(const gtree_op_context *context) {
    return gtree_copy(context->stream, context->outputs[0], captured);
}

static BODY(reading_then_capturing) {
    uint32_t values[4];
    captured = in[0];
    GTREE_TRY(gtree_read(on, in[0], values, sizeof values));
    return gtree_apply(on, &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), "test.captured", &in[1], 1,
                                               .outputs = out, .output_count = 1});
}

static void a_bodys_input_is_not_taken_for_the_ops_operand(void) {
    OK(gtree_op_register(runtime,
                         &(gtree_op_desc){GTREE_SIZED(gtree_op_desc), "test.captured", .input_count = 1,
                                          .output_count = 1, .shape_rule = same_shape}));
    OK(gtree_op_implement(runtime, &(gtree_op_implementation){GTREE_SIZED(gtree_op_implementation),
                                                              "test.captured", .emit = copy_the_captured}));
    assert_ramp(CALL(DEFINE(reading_then_capturing, 2, 1), ramp(4, 10), ramp(4, 20)), 10, 1);
}

MAIN(SCENARIO(a_bodys_input_is_not_taken_for_the_ops_operand))
