/* Loops close, and held results neither change nor cause endless recording. */
#include "scenario.h"

enum { CALLS = 10000 };

static BODY(rotate) {
    for (int i = 0; i < 3; i++) GTREE_TRY(triple(on, in + i, out + i, NULL));
    return GTREE_OK;
}

static void feed_back(gtree_function *f, gtree_tensor **x, size_t count) {
    gtree_statistics settled = {0};
    long heap = 0;
    for (int i = 0; i < CALLS; i++) {
        gtree_tensor *before[3] = {x[0], x[1], x[2]};
        OK(gtree_call(stream, f, x, count, x, count));
        for (size_t k = 0; k < count; k++) gtree_tensor_release(before[k]);
        if (i == 20) settled = counts(NULL);
        if (i == 20) heap = heap_calls;
    }
    EXPECT_EQUAL(heap_calls, heap);
    EXPECT(counts(f).recordings, 1, 4);
    EXPECT_EQUAL(counts(NULL).bytes_copied, settled.bytes_copied);
    EXPECT_EQUAL(counts(NULL).pool_bytes, settled.pool_bytes);
    EXPECT_EQUAL(counts(NULL).device_allocations, settled.device_allocations);
    for (size_t k = 0; k < count; k++) observe(x[k]);
}

static void one_tensor_feeds_back(void) {
    feed_back(DEFINE(triple, 1, 1), (gtree_tensor *[3]){ramp(8, 1)}, 1);
}

static void three_unequal_tensors_feed_back(void) {
    feed_back(DEFINE(rotate, 3, 3), (gtree_tensor *[]){ramp(70, 1), ramp(3, 2), ramp(130, 3)}, 3);
}

static gtree_function *keep_every_result(bool mark_steps, bool chained, int calls) {
    static gtree_tensor *kept[CALLS];
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(2, 1);
    for (int i = 0; i < calls; i++) {
        if (!chained) OK(gtree_fill(stream, x, gtree_integer(i)));
        kept[i] = CALL(f, chained && i ? kept[i - 1] : x);
        if (mark_steps) step();
    }
    uint32_t power = 1;
    for (int i = 0; i < calls; i++)
        assert_int_equal(observe(kept[i]), chained ? power *= 3 : 3 * (uint32_t)i);
    return f;
}

static void kept_results_move_out_at_step_marks(void) {
    const gtree_function *f = keep_every_result(true, false, CALLS);
    EXPECT(counts(f).recordings, 1, 4);
    EXPECT(counts(f).moved_out, CALLS - 4, CALLS);
}

static void kept_results_that_feed_back_move_out_too(void) {
    const gtree_function *f = keep_every_result(true, true, 300);
    EXPECT(counts(f).recordings, 1, 4);
}

static void without_step_marks_results_are_delivered_outside_the_pool(void) {
    const gtree_function *f = keep_every_result(false, false, CALLS);
    EXPECT(counts(f).recordings, 1, 32);
    EXPECT(counts(f).replays, CALLS * 95 / 100, CALLS);
    EXPECT_EQUAL(warnings, 1);
    EXPECT_REASON("delivers results outside the pool");
}

static void a_chain_of_kept_results_stays_within_the_limit(void) {
    const gtree_function *f = keep_every_result(false, true, 300);
    EXPECT(counts(f).recordings, 1, 32);
    EXPECT(counts(f).replays, 268, 300);
}

static void a_result_whose_address_is_known_never_moves(void) {
    if (!has_addresses()) return;
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 1), *pinned = CALL(f, x);
    void *before, *after;
    OK(gtree_tensor_address(stream, pinned, &before));
    for (int i = 0; i < 20; i++) {
        step();
        OK(gtree_fill(stream, x, gtree_integer(i)));
        observe(CALL(f, x));
    }
    OK(gtree_tensor_address(stream, pinned, &after));
    assert_ptr_equal(before, after);
    assert_true(inspect(pinned).pinned);
    gtree_tensor *raw;
    OK(gtree_tensor_wrap(stream, GTREE_SHAPE(GTREE_U32, 8),
                         &(gtree_wrap_desc){GTREE_SIZED(gtree_wrap_desc), before}, &raw));
    assert_ramp(raw, 3, 3);
    EXPECT(counts(f).recordings, 2, 4);
    EXPECT_REASON("still held, and pinned");
}

static BODY(add_captured) {
    return try_mix(on, in[0], gtree_integer(1), *(gtree_tensor **)user, out);
}

static void a_captured_result_stays_where_it_is(void) {
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 1), *captured = CALL(f, x);
    gtree_function *g = DEFINE(add_captured, 1, 1, .user = &captured);
    for (int i = 0; i < 10; i++) {
        OK(gtree_fill(stream, x, gtree_integer(i)));
        assert_ramp(CALL(g, x), (uint32_t)i + 3, 3);
        observe(CALL(f, x));
        step();
    }
    EXPECT(counts(NULL).replays, 12, 20);
}

MAIN(HEAVY_SCENARIO(one_tensor_feeds_back), HEAVY_SCENARIO(three_unequal_tensors_feed_back),
     HEAVY_SCENARIO(kept_results_move_out_at_step_marks),
     HEAVY_SCENARIO(kept_results_that_feed_back_move_out_too),
     HEAVY_SCENARIO(without_step_marks_results_are_delivered_outside_the_pool),
     HEAVY_SCENARIO(a_chain_of_kept_results_stays_within_the_limit),
     SCENARIO(a_result_whose_address_is_known_never_moves), SCENARIO(a_captured_result_stays_where_it_is))
