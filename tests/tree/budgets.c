/* Memory is bounded, and can be given back. */
#include "scenario.h"

static void frequent_shapes_stay_replayed_among_a_thousand(void) {
    use_stream((gtree_stream_desc){.max_recordings = 16, .max_tapes = 32});
    gtree_function *rare = DEFINE(triple, 1, 1), *frequent = DEFINE(fivefold, 1, 1);
    gtree_tensor *x = ramp(1000, 1);
    long heap = 0;
    uint64_t pool = 0;
    for (int i = 0; i < 1000; i++) {
        gtree_tensor *odd = slice(x, 0, 1000 - i), *usual = slice(x, 0, 1 + i % 4);
        consume(CALL(rare, odd));
        consume(CALL(frequent, usual));
        gtree_tensor_release(odd);
        gtree_tensor_release(usual);
        if (i == 100) heap = heap_bytes;
        if (i == 100) pool = counts(NULL).pool_bytes;
    }
    EXPECT(heap_bytes, 1, heap + heap / 20);
    EXPECT_EQUAL(counts(NULL).pool_bytes, pool);
    EXPECT_EQUAL(counts(NULL).nodes, 16);
    EXPECT_EQUAL(counts(NULL).tapes, 32);
    EXPECT_EQUAL(counts(frequent).replays, 996);
    EXPECT(counts(rare).evictions, 984, 2000);
    EXPECT_EQUAL(warnings, 1);
}

static void a_new_working_set_displaces_an_old_one(void) {
    use_stream((gtree_stream_desc){.max_recordings = 4});
    gtree_function *old = DEFINE(triple, 1, 1), *young = DEFINE(fivefold, 1, 1);
    gtree_tensor *inputs[] = {ramp(1, 1), ramp(2, 1), ramp(3, 1), ramp(4, 1)};
    for (int i = 0; i < 12; i++) consume(CALL(old, inputs[i % 4]));
    for (int i = 0; i < 600; i++) gtree_tensor_release(CALL(young, inputs[i % 3]));
    EXPECT(counts(young).replays, 300, 600);
}

/* Adds the end of a temporary of `*user` bytes to its input. */
static BODY(hungry) {
    const int64_t length = *(const int64_t *)user / 4;
    gtree_tensor *temporary, *end;
    GTREE_TRY(gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, length), NULL, &temporary));
    GTREE_TRY(gtree_tensor_slice(on, temporary, 0, length - 8, 8, &end));
    GTREE_TRY(gtree_fill(on, end, gtree_integer(7)));
    return try_mix(on, in[0], gtree_integer(1), end, out);
}

static void a_call_over_the_pools_budget_runs_unrecorded(void) {
    use_stream((gtree_stream_desc){.max_pool_bytes = MIB});
    gtree_function *large = DEFINE(hungry, 1, 1, .user = &(int64_t){2 * MIB}), *small = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 1);
    for (int i = 0; i < 40; i++) {
        assert_int_equal(consume(CALL(small, x)), 3);
        assert_int_equal(consume(CALL(large, x)), 8);
    }
    EXPECT_REASON("max_pool_bytes is 1048576");
    EXPECT(counts(NULL).pool_bytes, 1, MIB);
    EXPECT_EQUAL(counts(small).replays, 39);
    EXPECT_EQUAL(counts(large).unreplayed, 40);
    EXPECT_EQUAL(counts(large).failed_recordings, 5); /* The waits are of 2, 4, 8 and 16 calls. */
}

static void trimming_returns_what_is_unused(void) {
    gtree_function *large = DEFINE(hungry, 1, 1, .user = &(int64_t){32 * MIB}), *small = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 1), *held = CALL(small, x);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 3; i++) assert_int_equal(consume(CALL(large, x)), 8);
        EXPECT(counts(NULL).pool_bytes, 32 * MIB, 40 * MIB);
        OK(gtree_stream_trim(stream));
        EXPECT(counts(NULL).pool_bytes, 1, 2 * MIB);
        assert_int_equal(counts(NULL).cached_bytes, 0);
        assert_ramp(held, 3, 3);
    }
    gtree_tensor_release(held);
    OK(gtree_stream_trim(stream));
    assert_int_equal(counts(NULL).pool_bytes, 0);
}

static BODY(add_outside) {
    return try_mix(on, in[0], gtree_integer(1), user, out);
}

static void a_released_function_lets_go_of_its_tensors(void) {
    gtree_tensor *outside = ramp(8, 1), *x = ramp(8, 1);
    gtree_function *f;
    gtree_weak *weak;
    OK(gtree_weak_create(outside, &weak));
    OK(gtree_function_create(
        runtime, &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), "f", add_outside, outside, 1, 1},
        &f));
    consume(CALL(f, x));
    gtree_tensor *y = CALL(f, x);
    gtree_tensor_release(outside);
    gtree_function_release(f);
    OK(gtree_stream_synchronize(stream));
    assert_null(gtree_weak_lock(weak));
    gtree_weak_destroy(weak);
    assert_int_equal(counts(NULL).tapes + counts(NULL).nodes, 0);
    assert_int_equal(counts(NULL).calls, 2);
    assert_ramp(y, 2, 2);
}

MAIN(HEAVY_SCENARIO(frequent_shapes_stay_replayed_among_a_thousand),
     HEAVY_SCENARIO(a_new_working_set_displaces_an_old_one),
     SCENARIO(a_call_over_the_pools_budget_runs_unrecorded), SCENARIO(trimming_returns_what_is_unused),
     SCENARIO(a_released_function_lets_go_of_its_tensors))
