/* Several streams and devices, and objects that outlive each other. */
#include "driver.h"
#include "scenario.h"

#include <pthread.h>

static void a_range_is_not_reused_while_another_stream_needs_it(void) {
    gtree_stream *second = another_stream(device, 0);
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 0), *copies[10];
    for (int i = 0; i < 10; i++) {
        OK(gtree_fill(stream, x, gtree_integer(i)));
        gtree_tensor *y = CALL(f, x);
        OK(try_mix(second, y, gtree_integer(1), y, &copies[i]));
        gtree_tensor_release(y);
    }
    OK(gtree_stream_synchronize(stream));
    for (uint32_t i = 0; i < 10; i++) assert_ramp(copies[i], 6 * i, 0);
    EXPECT_EQUAL(counts(f).recordings, 1);
}

static void an_event_orders_later_writes(void) {
    gtree_stream *second = another_stream(device, 0);
    gtree_tensor *shared = ramp(8, 0), *seen;
    gtree_event *event;
    bool done = false;
    OK(gtree_event_create(gtree_stream_device(stream), &event));
    OK(gtree_event_query(event, &done));
    assert_true(done);
    for (uint32_t i = 0; i < 4; i++) {
        uint32_t values[8];
        OK(gtree_fill(stream, shared, gtree_integer(i)));
        OK(gtree_stream_record(stream, event));
        OK(gtree_stream_wait(second, event));
        OK(try_mix(second, shared, gtree_integer(1), shared, &seen));
        OK(gtree_read(second, seen, values, sizeof values));
        assert_int_equal(values[7], 2 * i);
    }
    OK(gtree_event_synchronize(event));
    OK(gtree_event_query(event, &done));
    assert_true(done);
    FAILS(GTREE_INVALID_ARGUMENT, "meta:0", gtree_stream_wait(another_stream("meta", 0), event));
    gtree_event_destroy(event);
}

typedef struct worker {
    gtree_stream *on;
    gtree_function *function;
    gtree_tensor *weights;
    uint32_t seed, result;
    gtree_status status;
} worker;

static gtree_status work(worker *self) {
    gtree_tensor *x, *y;
    GTREE_TRY(gtree_tensor_create(self->on, GTREE_SHAPE(GTREE_U32, 1), &self->seed, &x));
    for (int i = 0; i < 50; i++, x = y) {
        GTREE_TRY(gtree_call(self->on, self->function, (gtree_tensor *[]){x, self->weights}, 2, &y, 1));
        gtree_tensor_release(x);
    }
    return gtree_read(self->on, x, &self->result, sizeof self->result);
}

static void *run_worker(void *self) {
    ((worker *)self)->status = work(self);
    return NULL;
}

static void streams_on_two_threads_have_separate_trees(void) {
    gtree_function *f = DEFINE(weighted, 2, 1);
    gtree_tensor *weights = ramp(1, 7);
    worker workers[] = {{another_stream(device, 0), f, weights, 1},
                        {another_stream(device, 0), f, weights, 2}};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_worker, &workers[i]), 0);
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(workers[i].status, GTREE_OK);
        uint32_t expected = workers[i].seed;
        for (int k = 0; k < 50; k++) expected = 6 * expected + 21;
        assert_int_equal(workers[i].result, expected);
        gtree_statistics statistics = {GTREE_SIZED(gtree_statistics)};
        OK(gtree_stream_statistics(workers[i].on, f, &statistics));
        EXPECT_EQUAL(statistics.replays, 47);
    }
    assert_int_equal(counts(f).calls, 0);
}

static void a_tensor_on_the_wrong_device_is_refused(void) {
    const char *other = driver_symbol("simcuda_calls") ? "cuda:1" : is_backend("cpu") ? "meta:0" : "cpu:0";
    gtree_stream *elsewhere = another_stream(other, 0);
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 1), *foreign, *y;
    OK(gtree_tensor_create(elsewhere, GTREE_SHAPE(GTREE_U32, 8), (uint32_t[8]){0}, &foreign));
    for (int i = 0; i < 3; i++) {
        consume(CALL(f, x));
        OK(gtree_call(elsewhere, f, &foreign, 1, &y, 1));
    }
    FAILS(GTREE_INVALID_ARGUMENT, other, gtree_call(stream, f, &foreign, 1, &y, 1));
    ASSERT_HAS(gtree_error_message(), gtree_device_name(gtree_stream_device(stream)));
    FAILS(GTREE_INVALID_ARGUMENT, other, try_mix(stream, x, gtree_integer(1), foreign, &y));
    FAILS(GTREE_INVALID_ARGUMENT, other, gtree_copy(stream, x, foreign));
    EXPECT_EQUAL(counts(f).calls, 3);
}

static void release_in_order(int order) {
    gtree_runtime *own;
    gtree_stream *on;
    gtree_function *f;
    gtree_tensor *x, *y, *view;
    OK(gtree_runtime_create(NULL, &own));
    OK(test_ops_register(own));
    OK(gtree_stream_create(own, device, NULL, &on));
    OK(gtree_function_create(
        own, &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), "f", triple, NULL, 1, 1}, &f));
    OK(gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, 2), (uint32_t[]){1, 2}, &x));
    OK(gtree_call(on, f, &x, 1, &y, 1));
    gtree_tensor_release(y);
    OK(gtree_call(on, f, &x, 1, &y, 1));
    OK(gtree_tensor_slice(on, y, 0, 1, 1, &view));
    gtree_tensor_release(y);
    int remaining[] = {0, 1, 2, 3, 4};
    for (int left = 5; left; order /= left--) {
        const int chosen = remaining[order % left];
        remaining[order % left] = remaining[left - 1];
        if (chosen == 0) gtree_runtime_release(own);
        if (chosen == 1) gtree_stream_destroy(on);
        if (chosen == 2) gtree_function_release(f);
        if (chosen > 2) gtree_tensor_release(chosen == 3 ? x : view);
    }
}

static void tensors_outlive_their_function_stream_and_runtime_in_any_order(void) {
    uint64_t (*live_objects)(void);
    *(void **)&live_objects = driver_symbol("simcuda_live_objects");
    const uint64_t objects = live_objects ? live_objects() : 0;
    const long blocks = heap_blocks;
    /* Opening the other drivers' devices is slow, and the order is the core's business. */
    for (int order = 0; counting && order < 120; order += is_backend("cpu") || live_objects ? 1 : 29)
        release_in_order(order);
    assert_int_equal(heap_blocks, blocks);
    if (live_objects) assert_int_equal(live_objects(), objects);
}

static void a_destroyed_streams_results_stay_readable(void) {
    gtree_stream *brief;
    gtree_tensor *x = ramp(8, 1), *y;
    OK(gtree_stream_create(runtime, device, NULL, &brief));
    OK(gtree_call(brief, DEFINE(triple, 1, 1), &x, 1, &y, 1));
    gtree_stream_destroy(brief);
    gtree_tensor *doubled = mix(y, 1, y);
    gtree_tensor_release(y);
    assert_ramp(doubled, 6, 6);
}

MAIN(SCENARIO(a_range_is_not_reused_while_another_stream_needs_it), SCENARIO(an_event_orders_later_writes),
     SCENARIO(streams_on_two_threads_have_separate_trees), SCENARIO(a_tensor_on_the_wrong_device_is_refused),
     SCENARIO(tensors_outlive_their_function_stream_and_runtime_in_any_order),
     SCENARIO(a_destroyed_streams_results_stay_readable))
