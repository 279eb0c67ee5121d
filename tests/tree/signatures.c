/* What makes a new tape, and what does not. */
#include "scenario.h"

static void two_shapes_are_two_roots(void) {
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *inputs[] = {ramp(8, 1), ramp(20, 2)};
    for (int i = 0; i < 10; i++) {
        gtree_tensor *y = CALL(f, inputs[i % 2]);
        assert_ramp(y, i % 2 ? 6 : 3, 3);
        consume(y);
    }
    EXPECT_EQUAL(body_runs, 2);
    EXPECT_EQUAL(children_of(0), 2);
    EXPECT_EQUAL(counts(f).recordings, 2);
    EXPECT_EQUAL(counts(f).replays, 8);
    EXPECT_REASON("triple: input 0 is u32[20], not u32[8]");
}

static void strides_flags_and_sharing_are_in_the_signature(void) {
    gtree_function *f = DEFINE(weighted, 2, 1);
    gtree_tensor *x = ramp(16, 0), *rows = matrix(x, 4, 4, 4, 1), *columns = matrix(x, 4, 4, 1, 4);
    gtree_tensor *w = matrix(ramp(16, 50), 4, 4, 4, 1), *flagged = matrix(x, 4, 4, 4, 1);
    OK(gtree_tensor_set_flags(flagged, 1));
    for (int i = 0; i < 3; i++) {
        consume(CALL(f, rows, w));
        consume(CALL(f, columns, w));
        consume(CALL(f, flagged, w));
        gtree_tensor *y = CALL(f, rows, rows);
        assert_ramp(y, 0, 9);
        consume(y);
    }
    EXPECT_EQUAL(counts(f).traces, 4);
    EXPECT_EQUAL(counts(f).replays, 8);
    EXPECT_REASON("overlap");
}

static BODY(keyed) {
    return try_mix(on, in[0], gtree_integer((int64_t)gtree_body_key(on)), in[0], out);
}

static void the_key_chooses_a_tape(void) {
    gtree_function *f = DEFINE(keyed, 1, 1);
    gtree_tensor *x = ramp(4, 1), *y;
    for (uint32_t i = 0; i < 9; i++) {
        OK(gtree_call_with(stream,
                           &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &x, 1, &y, 1, .key = i % 3}));
        assert_int_equal(consume(y), i % 3 + 1);
    }
    EXPECT_EQUAL(counts(f).traces, 3);
    EXPECT_REASON("the key is 2, not 1");
}

static BODY(add_into_first) {
    (void)out;
    return try_mix_into(on, in[0], gtree_integer(1), in[1]);
}

/* The op needs a temporary for a partial overlap only, so one tape cannot serve every distance. */
static void the_distance_between_overlapping_inputs_counts_when_an_op_asks(void) {
    gtree_function *f = DEFINE(add_into_first, 2, 0);
    gtree_tensor *x = ramp(64, 1);
    for (int64_t i = 0; i < 12; i++) {
        OK(gtree_call(stream, f, (gtree_tensor *[]){slice(x, 4 * (i % 3), 32), slice(x, 0, 32)}, 2, NULL, 0));
        gtree_tensor *expected = ramp(64, 1);
        for (int64_t k = 0; k <= i; k++)
            mix_into(slice(expected, 4 * (k % 3), 32), 1, slice(expected, 0, 32));
        assert_ramp(mix(expected, UINT32_MAX, x), 0, 0);
    }
    EXPECT_EQUAL(counts(f).traces, 3);
}

static BODY(copy_from_outside) {
    (void)out;
    return gtree_copy(on, in[0], user);
}

/* The first trace has no command at all, since it copies a tensor onto itself. */
static void a_tensor_that_was_only_compared_is_in_the_signature(void) {
    gtree_tensor *outside = ramp(8, 5), *other = ramp(8, 0);
    gtree_function *f = DEFINE(copy_from_outside, 1, 0, .user = outside);
    OK(gtree_call(stream, f, &outside, 1, NULL, 0));
    OK(gtree_call(stream, f, &other, 1, NULL, 0));
    assert_ramp(other, 5, 1);
}

static BODY(nesting) {
    gtree_tensor *inner;
    GTREE_TRY(gtree_call(on, user, in, 1, &inner, 1));
    return gtree_call(on, user, &inner, 1, out, 1);
}

static void a_nested_function_joins_the_callers_tape(void) {
    gtree_function *inner = DEFINE(triple, 1, 1, .input_flags = (uint32_t[]){GTREE_INPUT_DONATED}),
                   *outer = DEFINE(nesting, 1, 1, .user = inner);
    gtree_tensor *x = ramp(8, 1);
    for (int i = 0; i < 4; i++) assert_int_equal(consume(CALL(outer, x)), 9);
    EXPECT_EQUAL(counts(NULL).recordings, 1);
    EXPECT_EQUAL(counts(inner).calls, 0);
}

static void a_parameter_changes_without_a_new_tape(void) {
    gtree_function *f = DEFINE(scaled, 1, 1, .parameter_count = 1);
    gtree_tensor *x = ramp(8, 1), *results[12];
    for (int i = 0; i < 12; i++) {
        const gtree_scalar factor = gtree_integer(i / 2);
        gtree_tensor *y;
        OK(gtree_call_with(stream,
                           &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &x, 1, &y, 1, &factor, 1}));
        results[i] =
            mix(y, 0, y); /* Nothing waits, so a patch must not reach a launch that is still pending. */
        gtree_tensor_release(y);
    }
    for (uint32_t i = 0; i < 12; i++) assert_ramp(results[i], i / 2 * 2 + 1, i / 2 * 2 + 1);
    EXPECT_EQUAL(counts(f).recordings, 1);
    EXPECT_EQUAL(counts(f).replays, 11);
    EXPECT_EQUAL(counts(f).patches, 5); /* One of its two commands, at each change. */
}

static BODY(with_constant) {
    gtree_tensor *constant;
    GTREE_TRY(gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, 2), (uint32_t[]){10, 11}, &constant));
    out[0] = constant;
    return try_mix_into(on, constant, gtree_integer(2), in[0]);
}

static void an_upload_in_a_body_is_fresh_on_each_replay(void) {
    gtree_function *f = DEFINE(with_constant, 1, 1);
    gtree_tensor *x = ramp(2, 1);
    for (int i = 0; i < 4; i++) assert_int_equal(consume(CALL(f, x)), 21);
    EXPECT_EQUAL(counts(f).replays, 3);
}

MAIN(SCENARIO(two_shapes_are_two_roots), SCENARIO(strides_flags_and_sharing_are_in_the_signature),
     SCENARIO(the_key_chooses_a_tape), SCENARIO(a_tensor_that_was_only_compared_is_in_the_signature),
     SCENARIO(the_distance_between_overlapping_inputs_counts_when_an_op_asks),
     SCENARIO(a_nested_function_joins_the_callers_tape), SCENARIO(a_parameter_changes_without_a_new_tape),
     SCENARIO(an_upload_in_a_body_is_fresh_on_each_replay))
