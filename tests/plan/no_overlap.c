/* Seeded property tests: no two live buffers overlap, whatever the input and the mode. */
#include "check.h"

static sample random_sample(uint64_t seed, uint64_t most_buffers) {
    static const uint64_t alignments[] = {0, 1, 3, 8, 256};
    sample made = sample_new(random_below(&seed, most_buffers + 1));
    const uint64_t span = 1 + random_below(&seed, 2 * made.problem.count + 1);
    const uint64_t longest = 2 + random_below(&seed, span);
    const uint64_t largest = UINT64_C(4) << random_below(&seed, 30);
    const uint64_t fixed_in_eight = random_below(&seed, 4);
    made.problem.alignment = alignments[random_below(&seed, 5)];
    for (size_t i = 0; i < made.problem.count; i++) {
        const int64_t lower = (int64_t)random_below(&seed, span) - 9;
        const int64_t upper = lower + (int64_t)random_below(&seed, random_below(&seed, 2) ? longest : 5);
        sample_set(&made, i, lower, upper, random_below(&seed, 16) ? random_below(&seed, largest) : 0);
        if (random_below(&seed, 8) < fixed_in_eight) made.fixed[i] = random_below(&seed, 3 * largest);
    }
    return made;
}

static void quick_plans_are_valid(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        sample made = random_sample(seed, seed % 100 ? 60 : 2000);
        plan_and_check(&made);
        sample_free(&made);
    }
}

static void searched_plans_are_valid_and_no_worse(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 600; seed++) {
        sample made = random_sample(seed, 80);
        plan_and_check(&made);
        const uint64_t quick_total = made.summary.total_bytes;
        made.problem.seconds = 0.002;
        plan_and_check(&made);
        assert_true(made.summary.total_bytes <= quick_total);
        sample_free(&made);
    }
}

static void every_shape_is_valid(void **state) {
    (void)state;
    for (shape kind = 0; kind < SHAPE_COUNT; kind++) {
        sample made = sample_of_shape(kind, 2000, kind);
        plan_and_check(&made);
        made.problem.seconds = 0.03;
        plan_and_check(&made);
        sample_free(&made);
    }
}

static uint64_t bytes_live_with(const sample *made, size_t born) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < made->problem.count; i++)
        if (made->lower[i] <= made->lower[born] && made->lower[born] < made->upper[i])
            bytes += made->sizes[i];
    return bytes;
}

static bool follows_another(const sample *made, size_t index) {
    for (size_t i = 0; i < made->problem.count; i++)
        if (made->upper[i] <= made->lower[index] && share_bytes(made, i, index)) return true;
    return false;
}

static void the_summary_matches_a_direct_count(void **state) {
    (void)state;
    for (shape kind = 0; kind < SHAPE_COUNT; kind++) {
        sample made = sample_of_shape(kind, 300, 5);
        plan_and_check(&made);
        uint64_t peak = 0;
        size_t reused = 0;
        for (size_t i = 0; i < made.problem.count; i++) {
            if (bytes_live_with(&made, i) > peak) peak = bytes_live_with(&made, i);
            reused += follows_another(&made, i);
        }
        assert_int_equal(made.summary.lower_bound, peak);
        assert_int_equal(made.summary.reused, reused);
        sample_free(&made);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quick_plans_are_valid),
        cmocka_unit_test(searched_plans_are_valid_and_no_worse),
        cmocka_unit_test(every_shape_is_valid),
        cmocka_unit_test(the_summary_matches_a_direct_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
