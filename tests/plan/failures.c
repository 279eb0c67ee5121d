/* Bad problems, extreme values, and host memory that runs out. */
#include "check.h"

#include <graphtree/allocator.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void assert_refused(sample *made, gtree_status status, const char *words) {
    made->offsets[0] = 77;
    assert_int_equal(sample_plan(made), status);
    assert_non_null(strstr(gtree_error_message(), words));
    assert_int_equal(made->offsets[0], 77);
}

static void bad_problems_are_refused_by_name(void **state) {
    (void)state;
    sample made = sample_new(2);
    sample_set(&made, 1, 5, 4, 1);
    assert_refused(&made, GTREE_INVALID_ARGUMENT, "buffer 1 ends at 4");
    sample_set(&made, 0, 0, 1, UINT64_MAX);
    sample_set(&made, 1, 0, 1, 1);
    assert_refused(&made, GTREE_LIMIT_EXCEEDED, "buffer 1");
    made.problem.alignment = 2;
    assert_refused(&made, GTREE_LIMIT_EXCEEDED, "buffer 0");
    made.sizes[0] = 8;
    made.fixed[0] = UINT64_MAX - 4;
    assert_refused(&made, GTREE_LIMIT_EXCEEDED, "buffer 0");
    made.problem.seconds = NAN;
    assert_refused(&made, GTREE_INVALID_ARGUMENT, "seconds");
    made.problem.seconds = -1;
    assert_refused(&made, GTREE_INVALID_ARGUMENT, "seconds is -1");
    made.problem.count = GTREE_MAX_PLAN_BUFFERS + 1;
    assert_refused(&made, GTREE_LIMIT_EXCEEDED, "count");
    made.problem.sizes = NULL;
    assert_refused(&made, GTREE_INVALID_ARGUMENT, "sizes is NULL");
    assert_int_equal(gtree_plan(NULL, NULL, NULL), GTREE_INVALID_ARGUMENT);
    sample_free(&made);
}

static void the_extremes_of_time_and_size_work(void **state) {
    (void)state;
    sample made = sample_new(2);
    sample_set(&made, 0, INT64_MIN, INT64_MAX, UINT64_MAX - 1);
    sample_set(&made, 1, INT64_MAX - 1, INT64_MAX, 1);
    plan_and_check(&made);
    assert_int_equal(made.summary.total_bytes, UINT64_MAX);
    sample_free(&made);
    const gtree_plan_problem empty = {GTREE_SIZED(gtree_plan_problem)};
    assert_int_equal(gtree_plan(&empty, NULL, NULL), GTREE_OK);
}

static void offsets_can_replace_the_fixed_array(void **state) {
    (void)state;
    sample made = sample_of_shape(SHAPE_PINNED, 50, 1);
    plan_and_check(&made);
    assert_int_equal(gtree_plan(&made.problem, made.fixed, NULL), GTREE_OK);
    assert_memory_equal(made.fixed, made.offsets, 50 * sizeof *made.fixed);
    sample_free(&made);
}

typedef struct ration {
    int left; /* Allocations before the one that fails. */
    int live;
} ration;

static void *allocate(void *user, size_t size) {
    ration *memory = user;
    if (memory->left-- == 0) return NULL;
    memory->live++;
    return malloc(size);
}

static void release(void *user, void *block) {
    ((ration *)user)->live -= block != NULL;
    free(block);
}

/* Returns how many allocations the plan makes. */
static int fail_each_allocation(sample made, double seconds) {
    made.problem.seconds = seconds;
    for (int allowed = 0;; allowed++) {
        ration memory = {allowed, 0};
        const gtree_host_allocator allocator = {GTREE_SIZED(gtree_host_allocator), allocate, release,
                                                &memory};
        assert_int_equal(gtree_set_host_allocator(&allocator), GTREE_OK);
        const gtree_status status = sample_plan(&made);
        assert_int_equal(gtree_set_host_allocator(NULL), GTREE_OK);
        assert_int_equal(memory.live, 0);
        assert_int_equal(status, memory.left < 0 ? GTREE_OUT_OF_MEMORY : GTREE_OK);
        if (status != GTREE_OK) continue;
        sample_free(&made);
        return allowed;
    }
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    assert_true(fail_each_allocation(sample_of_shape(SHAPE_RANDOM, 2500, 1), 0) > 8);
    assert_true(fail_each_allocation(sample_of_shape(SHAPE_TILED, 120, 1), 120) > 8);
    assert_int_equal(fail_each_allocation(sample_of_shape(SHAPE_CHAIN, 12, 1), 0), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_problems_are_refused_by_name),
        cmocka_unit_test(the_extremes_of_time_and_size_work),
        cmocka_unit_test(offsets_can_replace_the_fixed_array),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
