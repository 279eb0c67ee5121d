/* Clean-up cannot report a failure, and must be right whatever happens during it. */
#include "faulty.h"
#include "scenario.h"
#include "world.h"

enum { OTHERS = 12 };

static gtree_status leave_alone(const gtree_native_call *call) {
    (void)call;
    return GTREE_OK;
}

static gtree_function *others[OTHERS];

static void release_the_others(void *block) {
    (void)block;
    for (size_t i = 0; i < OTHERS; i++) {
        gtree_function_release(others[i]);
        others[i] = NULL;
    }
}

static BODY(owning_the_others) {
    (void)in, (void)out;
    return gtree_native(on, &(gtree_native_desc){GTREE_SIZED(gtree_native_desc), "owner", leave_alone,
                                                 .destroy = release_the_others});
}

/* Another thread could release them at the same moment. */
static void functions_are_released_while_a_stream_drops_one(void) {
    const gtree_function_desc plain = {GTREE_SIZED(gtree_function_desc), "triple", triple, NULL, 1, 1},
                              owning = {GTREE_SIZED(gtree_function_desc), "owner", owning_the_others};
    gtree_tensor *x = ramp(4, 1);
    for (int round = 0; round < 4 && counting; round++) {
        gtree_function *owner;
        for (size_t i = 0; i < OTHERS; i++) {
            OK(gtree_function_create(runtime, &plain, &others[i]));
            gtree_tensor_release(CALL(others[i], x));
        }
        OK(gtree_function_create(runtime, &owning, &owner));
        OK(gtree_call(stream, owner, NULL, 0, NULL, 0));
        gtree_function_release(owner);
        for (int i = 0; i < 2; i++) OK(gtree_stream_synchronize(stream));
        assert_int_equal(counts(NULL).tapes, 0);
        assert_int_equal(children_of(0), 0);
    }
}

static void streams_that_come_and_go_leave_nothing_on_shared_weights(void) {
    known weights = {ramp(4, 1), 1, 1};
    long blocks = 0;
    for (int i = 0; i < 10; i++) {
        gtree_stream *visitor;
        OK(gtree_stream_create(runtime, device, NULL, &visitor));
        OK(known_check(visitor, weights));
        gtree_stream_destroy(visitor);
        if (!i) blocks = heap_blocks;
    }
    assert_int_equal(heap_blocks, blocks);
}

static void a_block_outlasts_waits_that_fail(void) {
    faulty_use(NO_SYNCHRONY, (gtree_stream_desc){0});
    gtree_tensor *x = ramp(LENGTH, 1), *y;
    const size_t token = token_take();
    /* All that follows the command itself fails. */
    OK(gtree_tensor_create(stream, gtree_tensor_layout(x), NULL, &y));
    faulty_arm(NULL, 1, UINT64_MAX, GTREE_DEVICE_ERROR);
    OK(copy_with_token(stream, y, x, token, 0));
    faulty_disarm();
    assert_true(token_is_out(token));
    assert_ramp(y, 1, 1);
    assert_int_equal(tokens_settle(), 0);
}

static void memory_outlasts_a_guests_work_though_a_wait_fails(void) {
    faulty_use(0, (gtree_stream_desc){0});
    gtree_stream *home;
    known x, y;
    OK(gtree_stream_create(runtime, "faulty", NULL, &home));
    OK(known_create(home, LENGTH, 1, &x));
    gtree_stream_destroy(home);
    OK(known_mix(stream, x, 2, x, &y));
    faulty_arm("synchronize", 0, 1, GTREE_DEVICE_ERROR);
    gtree_tensor_release(x.tensor);
    faulty_disarm();
    OK(known_check(stream, y));
}

MAIN(SCENARIO(functions_are_released_while_a_stream_drops_one),
     SCENARIO(streams_that_come_and_go_leave_nothing_on_shared_weights),
     SCENARIO(a_block_outlasts_waits_that_fail), SCENARIO(memory_outlasts_a_guests_work_though_a_wait_fails))
