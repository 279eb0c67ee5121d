/* How small the plans are. Each search here ends by itself, long before its budget. */
#include "check.h"

enum { AMPLE_SECONDS = 120, SMALL_COUNT = 8 };

static void assert_within_one_percent(sample made) {
    assert_int_equal(sample_plan(&made), GTREE_OK);
    assert_in_range(made.summary.total_bytes, made.summary.lower_bound, made.summary.lower_bound / 100 * 101);
    sample_free(&made);
}

static void quick_mode_is_within_one_percent_on_tapes(void **state) {
    (void)state;
    for (shape kind = SHAPE_CHAIN; kind <= SHAPE_NESTED; kind++)
        assert_within_one_percent(sample_of_shape(kind, 20000, 3));
}

static void gradients_take_the_place_of_saved_buffers(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++)
        assert_within_one_percent(sample_of_shape(SHAPE_GRADIENTS, 400, seed));
    assert_within_one_percent(sample_of_shape(SHAPE_GRADIENTS, 20000, 1));
}

static void every_peak_of_a_long_chain_is_packed(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 10; seed++)
        assert_within_one_percent(sample_of_shape(SHAPE_CHAIN, 5000, seed));
}

/* As in a recording: one range is taken throughout, and a donated input lies above it for a while. */
static void fixed_ranges_do_not_spoil_a_tight_plan(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        sample made = sample_of_shape(SHAPE_GRADIENTS, 400, seed);
        sample_set(&made, 1, 0, INT64_MAX, 1 << 20);
        made.fixed[1] = 0;
        sample_set(&made, 2, 0, 5, 1 << 20);
        made.fixed[2] = 5 << 20;
        plan_and_check(&made);
        assert_within_one_percent(made);
    }
}

static void quick_mode_is_deterministic(void **state) {
    (void)state;
    sample first = sample_of_shape(SHAPE_RANDOM, 3000, 1);
    sample second = sample_of_shape(SHAPE_RANDOM, 3000, 1);
    second.problem.fixed = NULL;
    plan_and_check(&first);
    plan_and_check(&second);
    assert_memory_equal(first.offsets, second.offsets, 3000 * sizeof *first.offsets);
    sample_free(&first);
    sample_free(&second);
}

static void low_gaps_between_fixed_ranges_fill_first(void **state) {
    (void)state;
    sample made = sample_new(4);
    for (size_t i = 0; i < 4; i++) sample_set(&made, i, 0, 9, 100);
    made.fixed[0] = 100;
    made.fixed[1] = 900;
    plan_and_check(&made);
    assert_int_equal(made.offsets[2], 0);
    assert_int_equal(made.offsets[3], 200);
    sample_free(&made);
}

static void the_search_packs_a_tiled_rectangle_exactly(void **state) {
    (void)state;
    int improved = 0;
    for (uint64_t seed = 0; seed < 8; seed++) {
        sample made = sample_of_shape(SHAPE_TILED, 120, seed);
        plan_and_check(&made);
        improved += made.summary.total_bytes > TILED_BYTES;
        made.problem.seconds = AMPLE_SECONDS;
        plan_and_check(&made);
        assert_int_equal(made.summary.total_bytes, TILED_BYTES);
        sample_free(&made);
    }
    assert_true(improved > 4);
}

/* Tries every offset for every buffer from `index` on. The fixed buffers come first. */
static bool fits_somehow(sample *made, size_t index, uint64_t capacity) {
    if (index == made->problem.count) return true;
    if (made->fixed[index] != GTREE_PLAN_ANYWHERE)
        return made->fixed[index] + made->sizes[index] <= capacity && fits_somehow(made, index + 1, capacity);
    for (made->offsets[index] = 0; made->offsets[index] + made->sizes[index] <= capacity;
         made->offsets[index]++) {
        size_t other = 0;
        while (other < index && !(live_together(made, index, other) && share_bytes(made, index, other)))
            other++;
        if (other == index && fits_somehow(made, index + 1, capacity)) return true;
    }
    return false;
}

static void the_search_finds_the_best_plan_even_above_the_bound(void **state) {
    (void)state;
    int above_bound = 0;
    for (uint64_t seed = 1, round = 0; round < 6000; round++) {
        sample made = sample_new(SMALL_COUNT);
        for (size_t i = 0; i < SMALL_COUNT; i++) {
            const int64_t lower = (int64_t)random_below(&seed, 7);
            const int64_t upper = lower + 1 + (int64_t)random_below(&seed, 3);
            sample_set(&made, i, lower, upper, 1 + random_below(&seed, 4));
            if (i < round % 4) made.fixed[i] = random_below(&seed, 6);
        }
        made.problem.seconds = AMPLE_SECONDS;
        plan_and_check(&made);
        if (made.summary.total_bytes > made.summary.lower_bound) {
            assert_false(fits_somehow(&made, 0, made.summary.total_bytes - 1));
            above_bound++;
        }
        sample_free(&made);
    }
    assert_true(above_bound > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quick_mode_is_within_one_percent_on_tapes),
        cmocka_unit_test(gradients_take_the_place_of_saved_buffers),
        cmocka_unit_test(every_peak_of_a_long_chain_is_packed),
        cmocka_unit_test(fixed_ranges_do_not_spoil_a_tight_plan),
        cmocka_unit_test(quick_mode_is_deterministic),
        cmocka_unit_test(low_gaps_between_fixed_ranges_fill_first),
        cmocka_unit_test(the_search_packs_a_tiled_rectangle_exactly),
        cmocka_unit_test(the_search_finds_the_best_plan_even_above_the_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
