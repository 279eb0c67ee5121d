/* Deferring must not turn ops that run one by one into a tape that is past its limit. */
#include "scenario.h"

enum { FILLS = 1000, CALLS = 140 };

static gtree_status no_outputs(const gtree_op_context *context) {
    (void)context;
    return GTREE_OK;
}

static gtree_status fill_many_times(const gtree_op_context *context) {
    for (int i = 0; i < FILLS; i++)
        GTREE_TRY(gtree_fill(context->stream, context->inputs[0], gtree_integer(i)));
    return GTREE_OK;
}

static void a_path_is_cut_by_its_commands_too(void) {
    OK(gtree_op_register(runtime, &(gtree_op_desc){GTREE_SIZED(gtree_op_desc), "test.fills", .input_count = 1,
                                                   .written_inputs = 1, .shape_rule = no_outputs}));
    OK(gtree_op_implement(runtime, &(gtree_op_implementation){GTREE_SIZED(gtree_op_implementation),
                                                              "test.fills", .emit = fill_many_times}));
    use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY});
    gtree_tensor *x = ramp(1, 0);
    for (uint64_t round = 0; round < 2; round++) {
        for (int i = 0; i < CALLS; i++)
            OK(gtree_apply(stream, &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), "test.fills", &x, 1}));
        assert_int_equal(counts(NULL).calls, 2 * round + 1);
        assert_int_equal(observe(x), FILLS - 1);
    }
}

MAIN(HEAVY_SCENARIO(a_path_is_cut_by_its_commands_too))
