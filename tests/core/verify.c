/* GRAPHTREE_VERIFY finds host state that was frozen into a tape, and reads of dead memory. */
#include "scenario.h"

#include <stdlib.h>

typedef enum drift { STEADY, SCALAR, OPERAND, OUTSIDE, UPLOAD, PART, LONGER, OUTPUT, READING, DRIFTS } drift;

static drift drifting;
static gtree_tensor *outsides[2];

static BODY(unsteady) {
    gtree_tensor *a, *b, *part;
    GTREE_TRY(gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, 2), (uint32_t[]){1, drifting == UPLOAD}, &a));
    GTREE_TRY(try_mix(on, a, gtree_integer(drifting == SCALAR), in[0], &b));
    GTREE_TRY(gtree_tensor_slice(on, outsides[drifting == OUTSIDE], 0, drifting == PART, 2, &part));
    GTREE_TRY(try_mix_into(on, drifting == OPERAND ? a : b, gtree_integer(1), part));
    if (drifting == LONGER) GTREE_TRY(gtree_fill(on, a, gtree_integer(0)));
    if (drifting == READING) GTREE_TRY(gtree_stream_synchronize(on));
    out[0] = drifting == OUTPUT ? a : b;
    return GTREE_OK;
}

static BODY(careless) {
    (void)in;
    return gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, 2), NULL, out);
}

static gtree_function *make(const char *name, gtree_body body) {
    gtree_function *made = NULL;
    OK(gtree_function_create(
        runtime, &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), name, body, NULL, 1, 1}, &made));
    return made;
}

static void start(const char *variable, const char *value) {
    setenv(variable, value, 1);
    OK(gtree_runtime_create(NULL, &runtime));
    unsetenv(variable);
    OK(test_ops_register(runtime));
    use_stream((gtree_stream_desc){0});
}

static void finish(gtree_function *function) {
    gtree_function_release(function);
    gtree_stream_destroy(stream);
    gtree_runtime_release(runtime);
    stream = NULL;
}

static void the_first_difference_is_reported(void **state) {
    (void)state;
    static const char *const reports[DRIFTS] = {
        [SCALAR] = "command 1, mix_elements, has another value",
        [OPERAND] = "command 2, mix_elements, uses another tensor",
        [OUTSIDE] = "uses another outside tensor",
        [UPLOAD] = "command 0, copy, uploads other data",
        [PART] = "uses another part",
        [LONGER] = "command 3, fill, is not on its tape",
        [OUTPUT] = "output 0 is another tensor",
        [READING] = "did not do when it was traced",
    };
    start("GRAPHTREE_VERIFY", "1");
    gtree_function *f = make("unsteady", unsteady);
    gtree_tensor *x = ramp(2, 0), *y;
    outsides[0] = ramp(4, 0);
    outsides[1] = ramp(4, 0);
    for (drift kind = SCALAR; kind < DRIFTS; kind++) {
        drifting = STEADY;
        gtree_tensor_release(CALL(f, x));
        drifting = kind;
        FAILS(kind == READING ? GTREE_INVALID_STATE : GTREE_MISMATCH, reports[kind],
              gtree_call(stream, f, &x, 1, &y, 1));
    }
    finish(f);
}

static void dead_ranges_are_poisoned(void **state) {
    (void)state;
    start("GRAPHTREE_VERIFY", "1");
    gtree_function *f = make("careless", careless);
    for (int i = 0; i < 3; i++) {
        gtree_tensor *y = CALL(f, ramp(1, 0));
        assert_ramp(y, UINT32_MAX, 0);
        OK(gtree_fill(stream, y, gtree_integer(0)));
        gtree_tensor_release(y);
    }
    finish(f);
}

static void replay_can_be_turned_off(void **state) {
    (void)state;
    start("GRAPHTREE_REPLAY", "0");
    gtree_function *f = make("triple", triple);
    for (int i = 0; i < 3; i++) assert_ramp(CALL(f, ramp(4, 1)), 3, 3);
    assert_int_equal(counts(f).unreplayed, 3);
    assert_int_equal(counts(f).recordings + counts(f).pool_bytes, 0);
    assert_string_equal(gtree_stream_reason(stream), "triple: replay is off");
    finish(f);
}

int main(void) {
    device = "cpu";
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_first_difference_is_reported),
                                       cmocka_unit_test(dead_ranges_are_poisoned),
                                       cmocka_unit_test(replay_can_be_turned_off)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
