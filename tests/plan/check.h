/* What every plan must satisfy, checked pair by pair without any of the planner's structures. */
#ifndef GTREE_TESTS_PLAN_CHECK_H
#define GTREE_TESTS_PLAN_CHECK_H

#include "shapes.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static inline bool live_together(const sample *made, size_t a, size_t b) {
    return made->lower[a] < made->upper[b] && made->lower[b] < made->upper[a] &&
           made->lower[a] < made->upper[a] && made->lower[b] < made->upper[b];
}

static inline bool share_bytes(const sample *made, size_t a, size_t b) {
    return made->offsets[a] < made->offsets[b] + made->sizes[b] &&
           made->offsets[b] < made->offsets[a] + made->sizes[a] && made->sizes[a] && made->sizes[b];
}

static inline void plan_and_check(sample *made) {
    assert_int_equal(sample_plan(made), GTREE_OK);
    const uint64_t alignment = made->problem.alignment ? made->problem.alignment : 1;
    uint64_t top = 0;
    for (size_t i = 0; i < made->problem.count; i++) {
        if (made->sizes[i] && made->offsets[i] + made->sizes[i] > top)
            top = made->offsets[i] + made->sizes[i];
        if (made->fixed[i] != GTREE_PLAN_ANYWHERE) {
            assert_int_equal(made->offsets[i], made->fixed[i]);
            continue;
        }
        assert_int_equal(made->offsets[i] % alignment, 0);
        for (size_t other = 0; other < made->problem.count; other++)
            if (other != i && share_bytes(made, i, other) && live_together(made, i, other))
                fail_msg("buffers %zu and %zu overlap", i, other);
    }
    assert_int_equal(made->summary.total_bytes, (top + alignment - 1) / alignment * alignment);
    assert_true(made->summary.lower_bound <= made->summary.total_bytes);
}

#endif
