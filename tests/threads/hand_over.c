/* Other threads release, view, inspect, watch and read a stream's results while it replays, moves them out,
 * computes them or is destroyed. */
#include "crew.h"

#include <sched.h>

enum { TAKERS = 3, PLACES = 4, STREAMS = 4, CALLS = 60, LENGTH = 8 };

/* Each result is in a box of its own, which passes with the reference. */
typedef struct box {
    known value;
    gtree_weak *weak;
} box;

static box boxes[STREAMS * CALLS];
static _Atomic(box *) places[PLACES];
static atomic_bool is_over;
static atomic_uint taken;
static gtree_function *function;
static bool is_lazy;

static void discard(box *given) {
    if (!given) return;
    gtree_tensor_release(given->value.tensor);
    gtree_weak_destroy(given->weak);
}

/* On a lazy stream a result is handed over before it has been computed. */
static gtree_status produce_on(gtree_stream *on, box *next) {
    known x;
    GTREE_TRY(known_create(on, LENGTH, 7, &x));
    for (uint32_t i = 0; i < CALLS; i++, next++) {
        *next = (box){0};
        GTREE_TRY(is_lazy ? known_mix(on, x, 2, x, &next->value)
                          : known_call(on, function, x, 3, &next->value));
        if (i % 3 == 0) GTREE_TRY(gtree_weak_create(next->value.tensor, &next->weak));
        discard(atomic_exchange(&places[i % PLACES], next));
        if (i % 8 > 4) sched_yield();
        GTREE_TRY(gtree_stream_step(on));
    }
    gtree_tensor_release(x.tensor);
    return GTREE_OK;
}

static gtree_status produce(void) {
    for (size_t i = 0; i < STREAMS; i++) {
        gtree_stream *on;
        GTREE_TRY(crew_stream(is_lazy ? GTREE_STREAM_LAZY : 0, &on));
        GTREE_TRY(produce_on(on, &boxes[i * CALLS]));
        gtree_stream_destroy(on);
    }
    is_over = true;
    return GTREE_OK;
}

static gtree_status look_at(gtree_tensor *tensor) {
    gtree_tensor_info info = {GTREE_SIZED(gtree_tensor_info)};
    GTREE_TRY(gtree_tensor_inspect(tensor, &info));
    MUST_HOLD(info.storage_bytes == LENGTH * sizeof(uint32_t) && info.alignment == 16);
    return GTREE_OK;
}

/* Reading is left to results that have been submitted, since it would flush their stream. */
static gtree_status use_and_release(gtree_stream *on, box *given, bool reads) {
    known half = given->value;
    if (!given->weak) GTREE_TRY(gtree_weak_create(half.tensor, &given->weak));
    GTREE_TRY(gtree_tensor_slice(on, half.tensor, 0, 0, LENGTH / 2, &half.tensor));
    MUST_HOLD(gtree_tensor_overlap(half.tensor, given->value.tensor) == GTREE_OVERLAPPING);
    gtree_tensor_release(given->value.tensor);
    for (int i = 0; i < 2; i++) {
        GTREE_TRY(look_at(half.tensor));
        sched_yield();
    }
    if (reads && !is_lazy) GTREE_TRY(known_check(on, half));
    gtree_tensor_release(half.tensor);
    gtree_tensor *revived = gtree_weak_lock(given->weak);
    if (revived) GTREE_TRY(look_at(revived));
    gtree_tensor_release(revived);
    gtree_weak_destroy(given->weak);
    return GTREE_OK;
}

static gtree_status work(uint32_t number) {
    if (number == TAKERS) return produce();
    gtree_stream *on;
    GTREE_TRY(crew_stream(0, &on));
    for (uint32_t i = 0, idle = 0; idle < PLACES; i++) {
        idle += is_over;
        box *given = atomic_exchange(&places[i % PLACES], NULL);
        taken += given != NULL;
        if (given && i % 5 == 0)
            discard(given);
        else if (given)
            GTREE_TRY(use_and_release(on, given, i % 3 == 0));
        sched_yield();
    }
    gtree_stream_destroy(on);
    return GTREE_OK;
}

static void hand_over(bool lazily) {
    function = DEFINE(triple, 1, 1);
    is_lazy = lazily;
    is_over = false;
    taken = 0;
    run_crew(TAKERS + 1, work);
    assert_true(taken >= PLACES);
}

static void results_of_a_function(void) {
    hand_over(false);
}

static void results_that_are_still_deferred(void) {
    hand_over(true);
}

static gtree_weak *watcher;
static gtree_tensor *locked;

static gtree_status lock_it(uint32_t number) {
    (void)number;
    locked = gtree_weak_lock(watcher);
    return GTREE_OK;
}

static gtree_status lock_on_another_thread(const gtree_native_call *call) {
    (void)call;
    run_crew(1, lock_it);
    return GTREE_OK;
}

static void a_result_that_is_locked_during_a_flush_has_its_value(void) {
    use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY});
    gtree_tensor *x = ramp(LENGTH, 1), *y = mix(x, 2, x);
    OK(gtree_weak_create(y, &watcher));
    gtree_tensor_release(y);
    OK(gtree_native(stream,
                    &(gtree_native_desc){GTREE_SIZED(gtree_native_desc), "lock", lock_on_another_thread}));
    step();
    assert_non_null(locked);
    assert_int_equal(consume(locked), 3);
    gtree_weak_destroy(watcher);
}

MAIN(HEAVY_SCENARIO(results_of_a_function), HEAVY_SCENARIO(results_that_are_still_deferred),
     SCENARIO(a_result_that_is_locked_during_a_flush_has_its_value))
