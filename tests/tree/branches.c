/* Branches share one pool, and go around whatever is live. */
#include "scenario.h"

/* Has `*user` temporaries live at once, of 64 MiB in all, and adds the end of each to its input. */
static BODY(wide) {
    const int count = *(const int *)user;
    const int64_t length = 16 * MIB / count;
    gtree_tensor *ends[64];
    for (int i = 0; i < count; i++) {
        gtree_tensor *temporary;
        GTREE_TRY(gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, length), NULL, &temporary));
        GTREE_TRY(gtree_tensor_slice(on, temporary, 0, length - 8, 8, &ends[i]));
        GTREE_TRY(gtree_fill(on, ends[i], gtree_integer(i + 1)));
    }
    out[0] = in[0];
    for (int i = 0; i < count; i++) GTREE_TRY(try_mix(on, out[0], gtree_integer(1), ends[i], &out[0]));
    return GTREE_OK;
}

static void branches_need_the_largest_path_not_the_sum(void) {
    gtree_function *a = DEFINE(triple, 1, 1), *b = DEFINE(wide, 1, 1, .user = &(int){64}),
                   *c = DEFINE(wide, 1, 1, .user = &(int){1});
    gtree_tensor *x = ramp(8, 0);
    for (uint32_t i = 0; i < 12; i++) {
        OK(gtree_fill(stream, x, gtree_integer(i)));
        gtree_tensor *y = CALL(a, x);
        const bool is_odd = observe(y) % 2;
        assert_int_equal(consume(CALL(is_odd ? b : c, y)), 3 * i + (is_odd ? 64 * 65 / 2 : 1));
        gtree_tensor_release(y);
    }
    EXPECT_EQUAL(children_of(0), 1);
    EXPECT_EQUAL(children_of(1), 2);
    EXPECT(counts(NULL).replays, 20, 21);
    EXPECT(counts(NULL).pool_bytes, 64 * MIB, 80 * MIB - 1);
}

static void a_late_branch_restores_the_checkpoint(void) {
    gtree_function *a = DEFINE(triple, 1, 1), *b = DEFINE(fivefold, 1, 1), *c = DEFINE(weighted, 2, 1);
    gtree_tensor *x = ramp(100, 1);
    for (int i = 0; i < 102; i++) {
        gtree_tensor *y = CALL(a, x);
        gtree_tensor_release(CALL(b, y));
        gtree_tensor_release(y);
    }
    EXPECT_EQUAL(counts(NULL).checkpoint_restores, 0);
    gtree_tensor *y = CALL(a, x);
    assert_ramp(CALL(c, x, x), 9, 9);
    assert_ramp(y, 3, 3);
    EXPECT_EQUAL(counts(c).checkpoint_restores, 1);
}

/* Runs a, drops its outputs but those in `held`, and then runs b. */
static void run_pair(gtree_function *a, gtree_function *b, gtree_tensor *x, unsigned held) {
    gtree_tensor *outputs[2];
    OK(gtree_call(stream, a, &x, 1, outputs, 2));
    if (!held) gtree_tensor_release(outputs[0]);
    assert_int_equal(consume(CALL(b, outputs[1])), 15);
    if (held) assert_ramp(outputs[0], 2, 2);
    if (held) gtree_tensor_release(outputs[0]);
    gtree_tensor_release(outputs[1]);
}

static void an_output_that_was_dead_may_be_held(void) {
    gtree_function *a = DEFINE(two_results, 1, 2), *b = DEFINE(fivefold, 1, 1);
    gtree_tensor *x = ramp(100, 1);
    for (int i = 0; i < 8; i++) run_pair(a, b, x, i >= 4);
    EXPECT_EQUAL(counts(b).recordings, 2);
    EXPECT_REASON("fivefold: output 0 of two_results is still held");
}

static void an_output_may_die_earlier(void) {
    gtree_function *a = DEFINE(two_results, 1, 2), *b = DEFINE(fivefold, 1, 1);
    gtree_tensor *x = ramp(100, 1);
    for (int i = 0; i < 8; i++) run_pair(a, b, x, i < 4);
    EXPECT_EQUAL(counts(NULL).recordings, 2);
}

static void with_nothing_live_a_function_is_a_new_root(void) {
    gtree_function *a = DEFINE(triple, 1, 1), *b = DEFINE(fivefold, 1, 1);
    gtree_tensor *x = ramp(8, 1), *y = CALL(a, x);
    EXPECT_EQUAL(counts(NULL).live_blocks, 1);
    consume(y);
    consume(CALL(b, x));
    EXPECT_EQUAL(children_of(0), 2);
    assert_int_equal(counts(NULL).live_blocks, 0);
}

static void an_input_may_stop_coming_from_the_parent(void) {
    gtree_function *a = DEFINE(triple, 1, 1), *b = DEFINE(fivefold, 1, 1);
    gtree_tensor *x = ramp(8, 1), *other = ramp(8, 7);
    for (int i = 0; i < 12; i++) {
        gtree_tensor *y = CALL(a, x);
        assert_int_equal(consume(CALL(b, i < 4 ? y : other)), i < 4 ? 15 : 35);
        gtree_tensor_release(y);
    }
    EXPECT_EQUAL(counts(b).recordings, 2);
    EXPECT_EQUAL(counts(b).replays, 10);
    EXPECT_REASON("fivefold: input 0 moved");
}

/* More live results than one word of the mask has bits, dying in the order in which they were made. */
static void a_deep_path_keeps_every_result(void) {
    enum { DEPTH = 150 };
    gtree_function *f = DEFINE(triple, 1, 1, .max_recordings = 2 * DEPTH);
    gtree_tensor *chain[DEPTH + 1] = {ramp(4, 1)};
    for (int pass = 0; pass < 3; pass++) {
        for (int i = 0; i < DEPTH; i++) chain[i + 1] = CALL(f, chain[i]);
        for (int i = 0; i < DEPTH; i++) consume(chain[i + 1]);
    }
    EXPECT_EQUAL(counts(f).recordings, DEPTH);
    EXPECT_EQUAL(counts(f).bytes_copied, 0);
}

MAIN(HEAVY_SCENARIO(branches_need_the_largest_path_not_the_sum),
     SCENARIO(a_late_branch_restores_the_checkpoint), SCENARIO(an_output_that_was_dead_may_be_held),
     SCENARIO(an_output_may_die_earlier), SCENARIO(with_nothing_live_a_function_is_a_new_root),
     SCENARIO(an_input_may_stop_coming_from_the_parent), HEAVY_SCENARIO(a_deep_path_keeps_every_result))
