/* The learning arena. */
#include "scenario.h"

#include <stdlib.h>

static gtree_arena *arena;

static gtree_arena_counts tally(void) {
    gtree_arena_counts counted = {GTREE_SIZED(gtree_arena_counts)};
    OK(gtree_arena_statistics(arena, &counted));
    return counted;
}

/* A chain of ten ops that keeps two buffers live, or three if the first lingers. Its result escapes. */
static gtree_tensor *iterate(gtree_tensor *x, bool first_lingers) {
    OK(gtree_arena_begin(arena));
    gtree_tensor *first = mix(x, 1, x), *y = gtree_tensor_retain(first);
    if (!first_lingers) gtree_tensor_release(first);
    for (int i = 0; i < 9; i++) {
        gtree_tensor *next = mix(y, 1, x);
        gtree_tensor_release(y);
        y = next;
    }
    if (first_lingers) assert_ramp(first, 2, 2);
    if (first_lingers) gtree_tensor_release(first);
    OK(gtree_arena_end(arena));
    assert_ramp(y, 11, 11);
    return y;
}

static void once_settled_it_needs_one_allocation(void) {
    OK(gtree_arena_create(stream, &arena));
    gtree_tensor *x = ramp(256, 1);
    for (int i = 0; i < 2; i++) consume(iterate(x, false));
    assert_int_equal(tally().managed_bytes, 2048);
    assert_int_equal(tally().managed_buffers, 9);
    assert_int_equal(tally().reused_buffers, 7);
    assert_int_equal(tally().escaped_buffers, 1);
    const uint64_t settled = counts(NULL).device_allocations;
    for (int i = 0; i < 5; i++) consume(iterate(x, false));
    assert_int_equal(counts(NULL).device_allocations, settled);
    for (int i = 1; i <= 5; i++) {
        OK(gtree_arena_trim(arena));
        assert_int_equal(tally().held_bytes, 0);
        consume(iterate(x, false));
        assert_int_equal(counts(NULL).device_allocations, settled + i);
    }
    assert_int_equal(tally().plans, 1);
    assert_int_equal(tally().fallbacks, 0);
    gtree_arena_destroy(arena);
}

static void it_learns_larger_sizes_and_longer_lives(void) {
    OK(gtree_arena_create(stream, &arena));
    gtree_tensor *small = ramp(256, 1), *large = ramp(512, 1);
    for (int i = 0; i < 6; i++) consume(iterate(i == 2 ? large : small, false));
    assert_int_equal(tally().managed_bytes, 4096);
    assert_int_equal(tally().fallbacks, 9);
    for (int i = 0; i < 2; i++) consume(iterate(large, true));
    assert_int_equal(tally().managed_bytes, 6144);
    const uint64_t fallbacks = tally().fallbacks;
    for (int i = 0; i < 4; i++) consume(iterate(i % 2 ? large : small, i / 2));
    assert_int_equal(tally().fallbacks, fallbacks);
    assert_int_equal(tally().plans, 3);
    gtree_arena_destroy(arena);
}

/* Order, sizes, lifetimes and escapes all change, and tensors outlive the arena. */
static void any_iteration_gives_right_values(void) {
    enum { HELD = 6 };
    gtree_tensor *held[HELD] = {0};
    uint32_t firsts[HELD] = {0};
    unsigned state = 1;
    OK(gtree_arena_create(stream, &arena));
    for (int iteration = 0; iteration < 60; iteration++) {
        OK(gtree_arena_begin(arena));
        for (int i = 0; i < 30 + HELD; i++) {
            const int which = i < 30 ? rand_r(&state) % HELD : i - 30;
            if (i >= 30 && iteration % 20 == 19 && which == 0) continue;
            if (held[which]) assert_ramp(held[which], firsts[which], 1);
            gtree_tensor_release(held[which]);
            held[which] = i < 30 ? ramp(1 + rand_r(&state) % (100 + iteration),
                                        firsts[which] = (uint32_t)rand_r(&state))
                                 : NULL;
        }
        OK(gtree_arena_end(arena));
    }
    assert_in_range(tally().fallbacks, 1, 600);
    gtree_arena_destroy(arena);
    assert_ramp(held[0], firsts[0], 1);
}

static void misuse_is_refused(void) {
    gtree_arena *other;
    FAILS(GTREE_INVALID_ARGUMENT, "lazy",
          gtree_arena_create(another_stream(device, GTREE_STREAM_LAZY), &other));
    OK(gtree_arena_create(stream, &arena));
    FAILS(GTREE_INVALID_STATE, "no iteration", gtree_arena_end(arena));
    OK(gtree_arena_begin(arena));
    FAILS(GTREE_INVALID_STATE, "in progress", gtree_arena_begin(arena));
    FAILS(GTREE_INVALID_STATE, "in progress", gtree_arena_trim(arena));
    gtree_arena_destroy(arena);
    assert_ramp(ramp(4, 1), 1, 1);
}

MAIN(HEAVY_SCENARIO(once_settled_it_needs_one_allocation),
     HEAVY_SCENARIO(it_learns_larger_sizes_and_longer_lives),
     HEAVY_SCENARIO(any_iteration_gives_right_values), HEAVY_SCENARIO(misuse_is_refused))
