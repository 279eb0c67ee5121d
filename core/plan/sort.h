/* A stable sort in linear time. Stability keeps plans the same on every C library. */
#ifndef GTREE_PLAN_SORT_H
#define GTREE_PLAN_SORT_H

#include <stddef.h>
#include <stdint.h>

typedef struct plan_key {
    uint64_t key;
    uint32_t index;
} plan_key;

/* Sorts by rising key. `keys` has room for 2 * count entries, and the second half is overwritten. */
void plan_sort(plan_key *keys, size_t count);

#endif
