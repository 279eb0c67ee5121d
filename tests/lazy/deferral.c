/* Deferral cannot be observed. */
#include "scenario.h"

static void be_lazy(uint32_t more_flags) {
    use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY | more_flags});
}

static uint64_t flushes(void) {
    return counts(NULL).calls;
}

static void a_launch_sees_host_memory_as_it_was(void) {
    be_lazy(0);
    gtree_tensor *shared, *results[4];
    uint32_t *values;
    const gtree_status status = gtree_tensor_create_host(stream, GTREE_SHAPE(GTREE_U32, 1), &shared);
    if (status == GTREE_UNSUPPORTED && !is_backend("cpu") && !is_backend("cuda")) return;
    OK(status);
    OK(gtree_tensor_address(stream, shared, (void **)&values));
    for (uint32_t i = 0; i < 4; i++) {
        *values = i;
        results[i] = mix(shared, 1, shared);
        assert_int_equal(flushes(), i + 1);
        if (!is_backend("cpu"))
            OK(gtree_stream_synchronize(stream)); /* As it would have to on an eager stream. */
    }
    *values = 99;
    for (uint32_t i = 0; i < 4; i++) assert_int_equal(observe(results[i]), 2 * i);
}

static void the_host_may_opt_in_to_deferring_its_memory(void) {
    be_lazy(GTREE_STREAM_DEFER_HOST_MEMORY);
    if (!has_addresses()) return;
    gtree_tensor *x = ramp(4, 1);
    void *address;
    OK(gtree_tensor_address(stream, x, &address));
    gtree_tensor *y = mix(mix(x, 1, x), 1, x);
    assert_int_equal(flushes(), 0);
    assert_ramp(y, 3, 3);
}

static void uploads_do_not_split_a_step(void) {
    be_lazy(0);
    gtree_tensor *x = ramp(2, 0);
    for (uint32_t i = 0; i < 8; i++) {
        uint32_t upload[] = {i, i};
        OK(gtree_write(stream, x, upload, sizeof upload));
        gtree_tensor *first = mix(x, 1, x);
        upload[0] = upload[1] = 100;
        OK(gtree_write(stream, x, upload, sizeof upload));
        upload[0] = 0;
        mix_into(first, 1, x);
        step();
        assert_int_equal(consume(first), 2 * i + 100);
    }
    assert_int_equal(flushes(), 8);
    EXPECT(counts(NULL).replays, 6, 7);
}

static void each_piece_between_reads_replays(void) {
    be_lazy(0);
    gtree_tensor *x = ramp(8, 1);
    for (int i = 0; i < 6; i++) {
        gtree_tensor *half = mix(x, 1, x);
        assert_int_equal(observe(half), 2);
        gtree_tensor *whole = mix(half, 5, x);
        gtree_tensor_release(half);
        step();
        assert_int_equal(consume(whole), 11);
    }
    EXPECT_EQUAL(counts(NULL).replays, 10);
}

static void writes_through_views_keep_their_order(void) {
    be_lazy(0);
    gtree_tensor *x = ramp(8, 1);
    for (int i = 0; i < 4; i++) {
        OK(gtree_scope_begin(stream));
        gtree_tensor *y = mix(x, 1, x), *unheld = mix(x, 9, x);
        mix_into(slice(y, 0, 4), 10, slice(y, 2, 4));
        mix_into(slice(y, 2, 4), 1, slice(unheld, 0, 4));
        assert_int_equal(inspect(y).version, 3);
        OK(gtree_scope_end(stream, &y, 1));
        step();
        EXPECT_EQUAL(counts(NULL).live_blocks, 1);
        uint32_t values[8];
        OK(gtree_read(stream, y, values, sizeof values));
        assert_memory_equal(values, ((uint32_t[]){26, 48, 80, 112, 40, 52, 14, 16}), sizeof values);
        consume(y);
    }
    EXPECT_EQUAL(counts(NULL).replays, 3);
}

static void a_shape_error_comes_from_the_call_that_made_it(void) {
    be_lazy(0);
    gtree_tensor *x = ramp(8, 1), *odd = ramp(9, 1), *unset = NULL;
    for (int i = 0; i < 3; i++) {
        gtree_tensor *y = mix(x, 1, x);
        FAILS(GTREE_INVALID_ARGUMENT, "test.mix: the shapes differ",
              try_mix(stream, y, gtree_integer(1), odd, &unset));
        assert_null(unset);
        assert_int_equal(consume(y), 2);
    }
    EXPECT_EQUAL(counts(NULL).replays, 2);
}

static void whatever_could_tell_flushes_first(void) {
    be_lazy(0);
    gtree_tensor *x = ramp(8, 1);
    gtree_event *event;
    void *pointer;
    OK(gtree_event_create(gtree_stream_device(stream), &event));
    const int ways = has_addresses() ? 6 : 5;
    for (int way = 0; way < ways; way++) {
        mix_into(x, 1, x);
        assert_int_equal(flushes(), way);
        if (way == 0) OK(gtree_stream_record(stream, event));
        if (way == 1) OK(gtree_stream_wait(stream, event));
        if (way == 2) OK(gtree_stream_native(stream, &pointer));
        if (way == 3) OK(gtree_stream_synchronize(stream));
        if (way == 4) OK(gtree_stream_flush(stream));
        if (way == 5) OK(gtree_tensor_address(stream, x, &pointer));
        assert_int_equal(flushes(), way + 1);
    }
    gtree_event_destroy(event);
}

static void use_by_another_stream_flushes(void) {
    gtree_stream *deferring = another_stream(device, GTREE_STREAM_LAZY);
    gtree_tensor *x = ramp(8, 1), *weight = ramp(8, 10), *y;
    OK(try_mix(deferring, x, gtree_integer(1), x, &y));
    assert_ramp(mix(y, 1, y), 4, 4); /* A deferred result. */
    OK(try_mix_into(deferring, weight, gtree_integer(1), weight));
    gtree_statistics statistics = {GTREE_SIZED(gtree_statistics)};
    mix(x, 1, x);
    mix(weight, 0, weight); /* A deferred write. */
    OK(gtree_stream_statistics(deferring, NULL, &statistics));
    assert_int_equal(statistics.calls, 2);
    OK(try_mix(deferring, x, gtree_integer(2), x, &y));
    mix(x, 1, x); /* Two reads need no order. */
    OK(gtree_stream_statistics(deferring, NULL, &statistics));
    assert_int_equal(statistics.calls, 2);
    mix_into(x, 0, x); /* A write after a deferred read. */
    OK(gtree_stream_statistics(deferring, NULL, &statistics));
    assert_int_equal(statistics.calls, 3);
}

static BODY(add_outside) {
    return try_mix(on, in[0], gtree_integer(1), user, out);
}

static void a_replay_sees_another_streams_deferred_write_to_a_captured_tensor(void) {
    if (!is_backend("cpu")) return; /* Elsewhere the host would need an event, which flushes. */
    gtree_stream *deferring = another_stream(device, GTREE_STREAM_LAZY);
    gtree_tensor *x = ramp(8, 0), *weight = ramp(8, 1);
    gtree_function *f = DEFINE(add_outside, 1, 1, .user = weight);
    for (int i = 1; i < 6; i++) {
        OK(try_mix_into(deferring, weight, gtree_integer(1), weight));
        assert_int_equal(consume(CALL(f, x)), 1 << i);
    }
}

static void a_settled_call_sees_another_streams_deferred_work_on_its_input(void) {
    if (!is_backend("cpu")) return;
    gtree_stream *deferring = another_stream(device, GTREE_STREAM_LAZY);
    gtree_tensor *ours = ramp(1, 1), *theirs;
    OK(gtree_tensor_create(deferring, GTREE_SHAPE(GTREE_U32, 1), &(uint32_t){1}, &theirs));
    for (int turn = 0; turn < 2; turn++) {
        gtree_function *f = DEFINE(triple, 1, 1);
        gtree_tensor *shared = turn ? theirs : ours;
        for (int i = 1; i < 8; i++) {
            OK(try_mix_into(deferring, shared, gtree_integer(1), shared));
            assert_int_equal(consume(CALL(f, shared)), 3 << i);
        }
        EXPECT_EQUAL(counts(f).replays, 6);
    }
}

static void destruction_flushes(void) {
    gtree_stream *brief;
    gtree_tensor *x = ramp(8, 1), *y;
    OK(gtree_stream_create(runtime, device,
                           &(gtree_stream_desc){GTREE_SIZED(gtree_stream_desc), GTREE_STREAM_LAZY}, &brief));
    OK(try_mix(brief, x, gtree_integer(2), x, &y));
    OK(try_mix_into(brief, x, gtree_integer(1), x));
    gtree_stream_destroy(brief);
    assert_ramp(x, 2, 2);
    assert_int_equal(consume(y), 3);
}

static BODY(decide) {
    body_runs++;
    gtree_scalar factor;
    gtree_tensor *doubled;
    uint32_t value;
    GTREE_TRY(gtree_body_parameter(on, 0, &factor));
    GTREE_TRY(
        try_mix_into(on, user, gtree_integer(1), in[0])); /* It would show if the body were restarted. */
    GTREE_TRY(try_mix(on, in[0], factor, in[0], &doubled));
    GTREE_TRY(gtree_read(on, doubled, &value, sizeof value));
    return value % 2 ? try_mix(on, doubled, factor, in[0], out)
                     : try_mix(on, in[0], gtree_integer(0), doubled, out);
}

static void a_body_that_reads_runs_every_time_and_replays_in_pieces(void) {
    gtree_tensor *x = ramp(1, 1), *total = ramp(1, 0), *y;
    gtree_function *f = DEFINE(decide, 1, 1, .parameter_count = 1, .user = total);
    for (uint32_t i = 0; i < 30; i++) {
        const gtree_scalar factor = gtree_integer(i + 2);
        OK(gtree_call_with(stream,
                           &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &x, 1, &y, 1, &factor, 1}));
        assert_int_equal(consume(y), i % 2 ? i + 3 : (i + 3) * (i + 2) + 1);
    }
    assert_int_equal(body_runs, 30);
    assert_int_equal(observe(total), 30);
    EXPECT(counts(f).replays, 50, 58);
    ASSERT_HAS(logged, "decide: ");
    FAILS(GTREE_INVALID_STATE, "cannot be prepared",
          gtree_prepare(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &x, 1, &y, 1,
                                                   &(gtree_scalar){0}, 1}));
}

MAIN(SCENARIO(a_launch_sees_host_memory_as_it_was), SCENARIO(the_host_may_opt_in_to_deferring_its_memory),
     SCENARIO(uploads_do_not_split_a_step), SCENARIO(each_piece_between_reads_replays),
     SCENARIO(writes_through_views_keep_their_order),
     SCENARIO(a_shape_error_comes_from_the_call_that_made_it), SCENARIO(whatever_could_tell_flushes_first),
     SCENARIO(use_by_another_stream_flushes),
     SCENARIO(a_replay_sees_another_streams_deferred_write_to_a_captured_tensor),
     SCENARIO(a_settled_call_sees_another_streams_deferred_work_on_its_input), SCENARIO(destruction_flushes),
     SCENARIO(a_body_that_reads_runs_every_time_and_replays_in_pieces))
