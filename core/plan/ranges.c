/* Adding to a set of addresses. */
#include "plan/ranges.h"

#include <string.h>

enum { MOVES_PER_STEP = 16, STEPS_PER_NEW_RANGE = 3 };

static gtree_status grow(plan_scratch *scratch, plan_ranges *set, uint64_t *work) {
    const uint32_t capacity = MAX(2 * set->capacity, 2);
    plan_range *items = NULL;
    TRY_SCRATCH(scratch, items, capacity);
    if (set->count) memcpy(items, set->items, set->count * sizeof *items);
    set->items = items;
    set->capacity = capacity;
    *work += (uint64_t)capacity * STEPS_PER_NEW_RANGE;
    return GTREE_OK;
}

gtree_status plan_ranges_add(plan_scratch *scratch, plan_ranges *set, plan_range range, uint64_t *work) {
    size_t from = 0;
    if (set->count && range.start)
        from = (size_t)(plan_range_after(set->items, set->items + set->count, range.start - 1) - set->items);
    size_t to = from;
    for (; to < set->count && set->items[to].start <= range.end; to++) {
        range.start = MIN(range.start, set->items[to].start);
        range.end = MAX(range.end, set->items[to].end);
    }
    if (to == from && set->count == set->capacity) GTREE_TRY(grow(scratch, set, work));
    if (to != from + 1 && to < set->count) {
        memmove(set->items + from + 1, set->items + to, (set->count - to) * sizeof range);
        *work += (set->count - to) / MOVES_PER_STEP;
    }
    set->items[from] = range;
    set->count = (uint32_t)(set->count + 1 - (to - from));
    ++*work;
    return GTREE_OK;
}
