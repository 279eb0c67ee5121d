/* Every kind of output. */
#include "scenario.h"

static BODY(two_views) {
    GTREE_TRY(gtree_tensor_slice(on, in[0], 0, 2, 4, &out[0]));
    return gtree_tensor_slice(on, user, 0, 1, 3, &out[1]);
}

static void assert_view_of(gtree_tensor *view, gtree_tensor *source) {
    assert_int_equal(inspect(view).storage_id, inspect(source).storage_id);
    assert_ptr_equal(inspect(view).base, source);
    const uint64_t version = inspect(source).version;
    mix_into(view, 1, view);
    assert_int_equal(inspect(source).version, version + 1);
    assert_int_equal(inspect(view).version, version + 1);
    observe(source);
}

static void views_of_weights_inputs_and_earlier_outputs_share_their_storage(void) {
    gtree_tensor *weight = ramp(8, 100), *x = ramp(8, 1);
    gtree_function *a = DEFINE(triple, 1, 1), *f = DEFINE(two_views, 1, 2, .user = weight);
    for (int i = 0; i < 8; i++) {
        gtree_tensor *source = i % 2 ? CALL(a, x) : ramp(8, (uint32_t)i), *views[2];
        OK(gtree_call(stream, f, &source, 1, views, 2));
        assert_int_equal(inspect(views[0]).offset, 8);
        assert_view_of(views[0], source);
        assert_view_of(views[1], weight);
        gtree_tensor_release(source);
        consume(views[0]);
        consume(views[1]);
    }
    EXPECT_EQUAL(counts(f).replays, 7);
}

static BODY(split) {
    gtree_tensor *whole;
    GTREE_TRY(triple(on, in, &whole, NULL));
    GTREE_TRY(gtree_tensor_set_flags(whole, 6));
    GTREE_TRY(gtree_tensor_slice(on, whole, 0, 0, 4, &out[0]));
    GTREE_TRY(gtree_tensor_slice(on, whole, 0, 4, 4, &out[1]));
    out[2] = out[1];
    return GTREE_OK;
}

static void views_of_one_new_buffer_keep_it_until_the_last_goes(void) {
    gtree_function *f = DEFINE(split, 1, 3), *other = DEFINE(fivefold, 1, 1);
    gtree_tensor *x = ramp(8, 1), *parts[3];
    for (int i = 0; i < 4; i++) {
        OK(gtree_call(stream, f, &x, 1, parts, 3));
        assert_ptr_equal(inspect(parts[0]).base, inspect(parts[2]).base);
        assert_int_equal(gtree_tensor_layout(inspect(parts[0]).base)->shape[0], 8);
        assert_int_equal(gtree_tensor_layout(parts[1])->flags, 6);
        consume(parts[0]);
        consume(parts[1]);
        EXPECT_EQUAL(counts(NULL).live_blocks, 1);
        consume(CALL(other, x));
        assert_ramp(parts[2], 15, 3);
        consume(parts[2]);
        assert_int_equal(counts(NULL).live_blocks, 0);
    }
    EXPECT_EQUAL(counts(f).replays, 3);
}

static BODY(nothing_much) {
    out[2] = in[0];
    return triple(on, in, &out[1], NULL);
}

static void absent_and_empty_outputs_take_no_memory(void) {
    gtree_function *f = DEFINE(nothing_much, 1, 3);
    for (int i = 0; i < 4; i++) {
        gtree_tensor *empty = ramp(0, 0), *outputs[3] = {empty};
        OK(gtree_call(stream, f, &empty, 1, outputs, 3));
        assert_null(outputs[0]);
        assert_int_equal(gtree_tensor_layout(outputs[1])->elements, 0);
        observe(outputs[1]);
        observe(outputs[2]);
    }
    assert_int_equal(counts(NULL).pool_bytes + counts(NULL).live_blocks + counts(NULL).allocated_bytes, 0);
    EXPECT_EQUAL(counts(f).replays, 3);
}

static BODY(write_then_read) {
    GTREE_TRY(try_mix_into(on, user, gtree_integer(1), user));
    for (int i = 0; i < 8; i++)
        GTREE_TRY(try_mix(on, in[0], gtree_integer(0), in[0], out)); /* Enough uses to tempt a copy. */
    return GTREE_OK;
}

static void an_input_sees_writes_to_the_outside_tensor_that_it_views(void) {
    gtree_tensor *outside = ramp(64, 1);
    gtree_function *f = DEFINE(write_then_read, 1, 1, .user = outside);
    for (uint32_t i = 0; i < 20; i++) {
        const bool is_view = i >= 4;
        assert_int_equal(consume(CALL(f, is_view ? slice(outside, 4 * (int64_t)(i % 8), 8) : ramp(8, 5))),
                         is_view ? (4 * (i % 8) + 1) << (i + 1) : 5);
    }
    EXPECT_EQUAL(counts(f).traces, 2);
    EXPECT(counts(f).replays, 12, 20);
}

static BODY(add_outside) {
    return try_mix(on, in[0], gtree_integer(1), user, out);
}

static void a_tape_keeps_what_the_host_released(void) {
    gtree_tensor *outside = ramp(8, 10), *x = ramp(8, 1);
    gtree_function *f = DEFINE(add_outside, 1, 1, .user = outside);
    consume(CALL(f, x));
    gtree_tensor_release(outside);
    for (int i = 0; i < 4; i++) {
        ramp(8, 999);
        assert_int_equal(consume(CALL(f, x)), 11);
    }
}

static void a_chain_works_in_place(void) {
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(1024, 1);
    gtree_dry_run_report report = {GTREE_SIZED(gtree_dry_run_report)};
    gtree_tensor *y;
    OK(gtree_dry_run(another_stream("meta", 0), device,
                     &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &x, 1, &y, 1}, NULL, &report));
    assert_int_equal(report.peak_bytes, 4096);
    for (int i = 0; i < 3; i++) assert_ramp(CALL(f, x), 3, 3);
}

static BODY(add_transpose) {
    gtree_tensor *doubled, *transposed;
    GTREE_TRY(try_mix(on, in[0], gtree_integer(1), in[0], &doubled));
    GTREE_TRY(gtree_tensor_transpose(on, doubled, 0, 1, &transposed));
    return try_mix(on, doubled, gtree_integer(1), transposed, out);
}

static void a_buffer_that_is_also_read_across_is_not_replaced(void) {
    gtree_function *f = DEFINE(add_transpose, 1, 1);
    gtree_tensor *x = matrix(ramp(36, 1), 6, 6, 6, 1);
    for (int i = 0; i < 3; i++) consume(CALL(f, x));
}

MAIN(SCENARIO(views_of_weights_inputs_and_earlier_outputs_share_their_storage),
     SCENARIO(views_of_one_new_buffer_keep_it_until_the_last_goes),
     SCENARIO(absent_and_empty_outputs_take_no_memory),
     SCENARIO(an_input_sees_writes_to_the_outside_tensor_that_it_views),
     SCENARIO(a_tape_keeps_what_the_host_released), SCENARIO(a_chain_works_in_place),
     SCENARIO(a_buffer_that_is_also_read_across_is_not_replaced))
