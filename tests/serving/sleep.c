/* A stream gives its pool away, and keeps its recordings and its results. */
#include "serving.h"

static const uint32_t donated[] = {GTREE_INPUT_DONATED};

/* A tensor as large as the pool takes its place meanwhile, so that a pool of segments comes back elsewhere.
 */
static void sleep_and_wake(void) {
    const uint64_t bytes = counts(NULL).pool_bytes;
    gtree_stream *other = another_stream(device, 0);
    gtree_tensor *squatter;
    OK(gtree_stream_sleep(stream));
    assert_int_equal(counts(NULL).pool_bytes, 0);
    OK(gtree_tensor_create(other, GTREE_SHAPE(GTREE_U8, (int64_t)bytes), NULL, &squatter));
    OK(gtree_fill(other, squatter, gtree_integer(255)));
    OK(gtree_stream_wake(stream));
    assert_int_equal(counts(NULL).pool_bytes, bytes);
}

static void expect_only_replays(gtree_statistics before, uint64_t calls) {
    const gtree_statistics after = counts(NULL);
    EXPECT_EQUAL(after.replays, before.replays + calls);
    EXPECT_EQUAL(after.recordings, before.recordings);
    EXPECT_EQUAL(after.traces, before.traces);
    EXPECT_EQUAL(after.evictions, before.evictions);
}

void sleep_gives_the_pool_back_and_the_first_call_replays(void) {
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(64, 1), *held = CALL(DEFINE(fivefold, 1, 1), x), *view = slice(held, 3, 5);
    for (int i = 0; i < 3; i++) consume(CALL(f, x));
    const gtree_statistics before = counts(NULL);
    const uint64_t on_device = is_simulated() ? SIMULATED(device_bytes)(0) : 0;
    OK(gtree_stream_sleep(stream));
    OK(gtree_stream_sleep(stream));
    assert_int_equal(counts(NULL).pool_bytes + counts(NULL).cached_bytes, 0);
    if (is_simulated()) assert_true(SIMULATED(device_bytes)(0) + before.pool_bytes <= on_device);
    OK(gtree_stream_wake(stream));
    sleep_and_wake();
    if (is_simulated()) SIMULATED(reset_calls)();
    assert_int_equal(consume(CALL(f, x)), 3);
    expect_only_replays(before, 1);
    if (is_simulated()) EXPECT_EQUAL(SIMULATED(calls)("cuGraphLaunch"), 1);
    if (is_simulated() && can_lift()) EXPECT_EQUAL(SIMULATED(calls)("cuStreamBeginCapture"), 0);
    assert_ramp(held, 5, 5);
    assert_ramp(view, 20, 5);
}

/* The second function is bound to the address of the first one's result. */
void a_frozen_chain_follows_the_pool_to_new_addresses(void) {
    gtree_function *a = DEFINE(triple, 1, 1), *b = DEFINE(fivefold, 1, 1);
    gtree_tensor *middle = NULL;
    for (uint32_t i = 0; i < 7; i++) {
        if (i == 3) OK(gtree_stream_freeze(stream, true));
        const gtree_statistics before = counts(NULL);
        middle = CALL(a, ramp(8, i));
        if (i >= 4) sleep_and_wake();
        assert_int_equal(consume(CALL(b, middle)), 15 * i);
        gtree_tensor_release(middle);
        if (i >= 4) expect_only_replays(before, 2);
    }
}

void a_lazy_loop_keeps_its_state_through_sleep(void) {
    use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY});
    gtree_tensor *one = ramp(8, 1), *state = ramp(8, 0);
    for (uint32_t i = 0; i < 14; i++) {
        const gtree_statistics before = counts(NULL);
        gtree_tensor *half = mix(state, 1, one);
        gtree_tensor_release(state);
        state = mix(half, 1, one);
        gtree_tensor_release(half);
        if (i >= 11) OK(gtree_stream_sleep(stream)); /* It flushes first. */
        OK(gtree_stream_wake(stream));
        step();
        if (i >= 11) expect_only_replays(before, 1);
    }
    assert_ramp(state, 28, 29);
}

CAPTURED(quadruples) {
    void *doubled, *out;
    body_runs++;
    GTREE_TRY(new_vector(call, &doubled));
    GTREE_TRY(new_result(call, &out));
    GTREE_TRY(host_mix(call->native, doubled, call->inputs[0], 1, call->inputs[0], LENGTH));
    return host_mix(call->native, out, doubled, 1, doubled, LENGTH);
}

/* It also sleeps between the captures that are compared. */
void a_captured_function_replays_after_sleep(void) {
    if (!host_begin()) return;
    gtree_function *f = DEFINE_CAPTURED(quadruples, 1, 1);
    gtree_tensor *x = ramp(LENGTH, 1), *held = NULL;
    for (int i = 0; i < 10; i++) {
        const gtree_statistics before = counts(NULL);
        if (i == 7) held = CALL(f, x);
        if (i == 9) body_runs = 0;
        OK(gtree_stream_sleep(stream));
        assert_int_equal(counts(NULL).pool_bytes, 0);
        assert_in_range(counts(NULL).allocated_bytes, 0, 512);
        OK(gtree_stream_wake(stream));
        assert_int_equal(consume(CALL(f, x)), 4);
        if (i == 9 && can_lift()) expect_only_replays(before, 1);
    }
    EXPECT_LIFTING(body_runs, 0);
    assert_ramp(held, 4, 4);
}

static BODY(sleeps) {
    (void)in, (void)out;
    return gtree_stream_sleep(on);
}

void a_sleeping_stream_refuses_work_and_loses_nothing(void) {
    gtree_function *f = DEFINE(triple, 1, 1, .input_flags = donated);
    gtree_stream *other = another_stream(device, 0);
    gtree_tensor *x = ramp(8, 1), *held = CALL(f, ramp(8, 2)), *out;
    uint32_t values[8] = {0};
    FAILS(GTREE_INVALID_STATE, "inside a body", gtree_call(stream, DEFINE(sleeps, 0, 0), NULL, 0, NULL, 0));
    OK(gtree_stream_sleep(stream));
    FAILS(GTREE_INVALID_STATE, "asleep; wake it", gtree_call(stream, f, &x, 1, &out, 1));
    FAILS(GTREE_INVALID_STATE, "asleep; wake it", prepare_with(gtree_prepare, f, x));
    FAILS(GTREE_INVALID_STATE, "asleep; wake it", try_mix(stream, x, gtree_integer(1), x, &out));
    FAILS(GTREE_INVALID_STATE, "asleep; wake it", gtree_fill(stream, x, gtree_integer(0)));
    FAILS(GTREE_INVALID_STATE, "asleep; wake it", gtree_write(stream, x, values, sizeof values));
    FAILS(GTREE_INVALID_STATE, "asleep; wake it",
          gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U32, 8), values, &out));
    FAILS(GTREE_INVALID_STATE, "asleep; wake it", gtree_transfer(stream, x, other, x));
    if (counting) {
        FAILS(GTREE_INVALID_STATE, "is asleep", gtree_read(stream, held, values, sizeof values));
        FAILS(GTREE_INVALID_STATE, "is asleep", gtree_call(other, f, &held, 1, &out, 1));
    }
    assert_ramp(x, 1, 1);
    OK(gtree_stream_trim(stream));
    OK(gtree_stream_wake(stream));
    assert_int_equal(counts(NULL).evictions, 0);
    assert_ramp(held, 6, 3);
    assert_int_equal(consume(CALL(f, x)), 3);
}

void a_pinned_result_stays_during_sleep(void) {
    gtree_stream *other = another_stream(device, 0);
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *shared = CALL(f, ramp(8, 1)), *own = CALL(f, ramp(8, 2)), *sum;
    OK(try_mix(other, shared, gtree_integer(1), shared, &sum));
    OK(gtree_stream_sleep(stream));
    EXPECT(counts(NULL).pool_bytes, 1, UINT32_MAX);
    OK(try_mix(other, shared, gtree_integer(2), sum, &sum));
    OK(gtree_stream_synchronize(other));
    OK(gtree_stream_wake(stream));
    assert_ramp(sum, 12, 12);
    assert_ramp(own, 6, 3);
}

void sleeping_again_frees_what_was_pinned(void) {
    if (!counting) return;
    gtree_stream *other = another_stream(device, 0);
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 1), *own = CALL(DEFINE(fivefold, 1, 1), x), *sum;
    for (int i = 0; i < 3; i++) gtree_tensor_release(CALL(f, x));
    gtree_tensor *shared = CALL(f, x);
    OK(try_mix(other, shared, gtree_integer(1), shared, &sum));
    OK(gtree_stream_synchronize(other));
    const gtree_statistics before = counts(NULL);
    OK(gtree_stream_sleep(stream));
    OK(gtree_stream_sleep(stream));
    EXPECT(counts(NULL).pool_bytes, 1, UINT32_MAX);
    assert_ramp(shared, 3, 3);
    gtree_tensor_release(shared);
    OK(gtree_stream_sleep(stream));
    assert_int_equal(counts(NULL).pool_bytes, 0);
    OK(gtree_stream_wake(stream));
    assert_ramp(CALL(f, x), 3, 3);
    assert_ramp(own, 5, 5);
    expect_only_replays(before, 1);
}

void a_wake_without_memory_can_be_tried_again(void) {
    if (!is_simulated() || !counting) return;
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 1), *held = CALL(f, x), *large;
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U32, MIB), NULL, &large));
    OK(prepare_with(gtree_prepare, f, large));
    OK(prepare_with(gtree_prepare, f, x));
    const gtree_statistics before = counts(NULL);
    OK(gtree_stream_sleep(stream));
    const uint64_t asleep = SIMULATED(device_bytes)(0);
    SIMULATED(set_memory_limit)(0, asleep + before.pool_bytes - 1);
    FAILS(GTREE_OUT_OF_MEMORY,
          "still asleep, and can be woken again: out of memory on cuda:0: the pool needs",
          gtree_stream_wake(stream));
    assert_int_equal(SIMULATED(device_bytes)(0), asleep);
    SIMULATED(set_memory_limit)(0, asleep + before.pool_bytes);
    OK(gtree_stream_wake(stream));
    SIMULATED(set_memory_limit)(0, 0);
    assert_ramp(held, 3, 3);
    assert_ramp(CALL(f, x), 3, 3);
    expect_only_replays(before, 1);
}

/* It is recorded for a small input, whose result it gives, and for one that makes the pool grow. */
static gtree_tensor *prepare_small_and_large(gtree_function *small, gtree_function *large) {
    gtree_tensor *held = CALL(small, ramp(8, 1)), *input;
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U32, 4 * MIB), NULL, &input));
    OK(prepare_with(gtree_prepare, large, input));
    gtree_tensor_release(input);
    return held;
}

void a_trim_makes_room_for_a_wake_that_has_failed(void) {
    if (!is_simulated() || !counting) return;
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *held = prepare_small_and_large(f, f);
    OK(gtree_stream_sleep(stream));
    SIMULATED(set_memory_limit)(0, 12 * MIB); /* The large result alone has 16. */
    OK(gtree_stream_trim(stream));
    FAILS(GTREE_OUT_OF_MEMORY, "still asleep", gtree_stream_wake(stream));
    assert_int_equal(counts(NULL).evictions, 0);
    OK(gtree_stream_trim(stream));
    OK(gtree_stream_wake(stream));
    assert_int_equal(counts(NULL).evictions, 1);
    assert_ramp(held, 3, 3);
    assert_ramp(CALL(f, ramp(8, 2)), 6, 3);
    SIMULATED(set_memory_limit)(0, 0);
}

void a_trim_during_sleep_forgets_what_nothing_needs(void) {
    if (!counting) return;
    gtree_function *f = DEFINE(triple, 1, 1), *released;
    OK(gtree_function_create(runtime,
                             &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), .name = "released",
                                                    .body = fivefold, .input_count = 1, .output_count = 1},
                             &released));
    gtree_tensor *held = prepare_small_and_large(f, released);
    EXPECT(counts(NULL).pool_bytes, 16 * MIB, UINT32_MAX);
    OK(gtree_stream_sleep(stream));
    gtree_function_release(released);
    OK(gtree_stream_trim(stream));
    OK(gtree_stream_wake(stream));
    EXPECT(counts(NULL).pool_bytes, 1, 2 * MIB);
    assert_ramp(held, 3, 3);
    assert_ramp(CALL(f, ramp(8, 2)), 6, 3);
}

void a_call_without_a_recording_can_be_declined(void) {
    if (!counting) return;
    gtree_function *f = DEFINE(triple, 1, 1, .input_flags = donated);
    gtree_tensor *x = ramp(8, 1), *out = NULL;
    bool was_accepted = false, was_declined = false;
    const gtree_call_desc call = {
        GTREE_SIZED(gtree_call_desc), f, &x, 1, &out, 1, .was_accepted = &was_accepted,
        .was_declined = &was_declined};
    OK(gtree_stream_freeze(stream, true));
    FAILS(GTREE_INVALID_STATE, "the stream is frozen", gtree_call_with(stream, &call));
    assert_true(was_declined && !was_accepted && !out);
    assert_int_equal(counts(NULL).unreplayed, 0);
    assert_ramp(x, 1, 1);
    OK(gtree_stream_freeze(stream, false));
    was_declined = false;
    OK(gtree_call_with(stream, &call));
    assert_false(was_declined);
    assert_ramp(out, 3, 3);
}

void results_outlive_a_stream_that_is_destroyed_asleep(void) {
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *dropped = CALL(f, ramp(8, 1)), *held = gtree_tensor_retain(CALL(f, ramp(8, 2)));
    OK(gtree_stream_sleep(stream));
    gtree_tensor_release(dropped);
    use_stream((gtree_stream_desc){0});
    assert_ramp(held, 6, 3);
    gtree_tensor_release(held);
}
