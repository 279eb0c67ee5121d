/* A recording is a transaction, and one that fails is tried again with back-off. */
#include "faulty.h"
#include "known.h"
#include "scenario.h"

static gtree_status prepare(gtree_function *function, gtree_tensor *x, gtree_tensor **y) {
    return gtree_prepare(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), function, &x, 1, y, 1});
}

/* The pool holds a live result and a recording, and must grow for each attempt. */
static void fail_each_step_of_recording(unsigned absent, bool on_host) {
    faulty_use(absent, (gtree_stream_desc){0});
    if (!counting) return;
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *held = CALL(f, ramp(8, 1)), *y, *large;
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U32, MIB), NULL, &large));
    const gtree_statistics before = counts(NULL);
    const uint64_t bytes = faulty_bytes;
    long failures = 0;
    for (;; failures++) {
        /* A new key makes a new tape, so each attempt makes the same calls. */
        if (on_host)
            heap_fail_at = heap_calls + failures;
        else
            faulty_arm(NULL, (uint64_t)failures, 1, GTREE_DEVICE_ERROR);
        const gtree_status status =
            gtree_prepare(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &large, 1, &y, 1,
                                                     .key = (uint64_t)failures});
        heap_fail_at = -1;
        faulty_disarm();
        if (status == GTREE_OK) break;
        const gtree_statistics after = counts(NULL);
        assert_int_equal(after.nodes, before.nodes);
        assert_int_equal(after.live_bytes, before.live_bytes);
        assert_int_equal(after.pool_bytes, before.pool_bytes);
        assert_int_equal(faulty_bytes, bytes);
    }
    assert_true(failures >= 2);
    assert_true(counts(NULL).pool_bytes >= 4 * MIB);
    assert_ramp(held, 3, 3);
}

static void a_host_failure_leaves_the_tree_and_pool_alone(void) {
    fail_each_step_of_recording(0, true);
}

static void a_device_failure_leaves_them_alone(void) {
    fail_each_step_of_recording(0, false);
}

static void a_pool_of_segments_is_left_alone(void) {
    fail_each_step_of_recording(NO_RESERVE, false);
}

static void attempts_grow_rarer_until_one_succeeds(void) {
    faulty_use(0, (gtree_stream_desc){0});
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 1), *y;
    faulty_arm("build_graph", 0, UINT64_MAX, GTREE_DEVICE_ERROR);
    for (int i = 0; i < 100; i++) assert_int_equal(consume(CALL(f, x)), 3);
    /* After waits of 2, 4, 8, 16 and 32 calls. */
    EXPECT_EQUAL(counts(f).failed_recordings, 6);
    EXPECT_EQUAL(counts(f).replays, 0);
    EXPECT_REASON("an injected error in build_graph");
    if (counting) FAILS(GTREE_DEVICE_ERROR, "an injected error", prepare(f, x, &y));
    faulty_disarm();
    for (int i = 0; i < 50; i++) assert_int_equal(consume(CALL(f, x)), 3);
    EXPECT(counts(f).replays, 10, 50);
}

static void a_failed_patch_drops_the_graph_and_keeps_the_result(void) {
    faulty_use(0, (gtree_stream_desc){0});
    gtree_function *f = DEFINE(scaled, 1, 1, .parameter_count = 1);
    known x = {ramp(8, 1), 1, 1}, y;
    faulty_arm("patch_graph", 1, 1, GTREE_DEVICE_ERROR);
    for (uint32_t i = 0; i < 10; i++) {
        OK(known_scaled(stream, f, x, i, &y));
        OK(known_consume(stream, y));
    }
    EXPECT_EQUAL(counts(f).failed_recordings, 1);
    EXPECT(counts(f).replays, 6, 7);
}

MAIN(SCENARIO(a_host_failure_leaves_the_tree_and_pool_alone), SCENARIO(a_device_failure_leaves_them_alone),
     SCENARIO(a_pool_of_segments_is_left_alone), SCENARIO(attempts_grow_rarer_until_one_succeeds),
     SCENARIO(a_failed_patch_drops_the_graph_and_keeps_the_result))
