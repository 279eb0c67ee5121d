/* A set of addresses, as sorted ranges that neither overlap nor touch. A zeroed set is empty. */
#ifndef GTREE_PLAN_RANGES_H
#define GTREE_PLAN_RANGES_H

#include "plan/scratch.h"

typedef struct plan_range {
    uint64_t start;
    uint64_t end;
} plan_range;

typedef struct plan_ranges {
    plan_range *items;
    uint32_t count;
    uint32_t capacity;
} plan_ranges;

/* The first range in [from, to) that ends above `address`, or `to`. */
static inline const plan_range *plan_range_after(const plan_range *from, const plan_range *to,
                                                 uint64_t address) {
    if (from == to || to[-1].end <= address) return to;
    for (size_t count = (size_t)(to - from); count > 1; count -= count / 2)
        from += from[count / 2 - 1].end <= address ? count / 2 : 0;
    return from;
}

/* The lowest range of the set that shares an address with `range`, or NULL. */
static inline const plan_range *plan_ranges_meet(const plan_ranges *set, plan_range range) {
    if (!set->count) return NULL;
    const plan_range *end = set->items + set->count;
    const plan_range *found = plan_range_after(set->items, end, range.start);
    return found != end && found->start < range.end ? found : NULL;
}

/* Adds to `*work` a measure of the time and memory that this took. */
gtree_status plan_ranges_add(plan_scratch *scratch, plan_ranges *set, plan_range range, uint64_t *work);

#endif
