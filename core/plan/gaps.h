/* The free space at one moment. Taking and giving cost the logarithm of the number of gaps. */
#ifndef GTREE_PLAN_GAPS_H
#define GTREE_PLAN_GAPS_H

#include <stdint.h>

typedef struct plan_gap {
    uint64_t start;
    uint64_t size;
    uint64_t largest; /* In this subtree. */
    uint32_t below;
    uint32_t above;
} plan_gap;

/* Starts zeroed but for `nodes`, which is zeroed and has one entry more than there will be gifts. */
typedef struct plan_gaps {
    plan_gap *nodes; /* Node 0 stands for no node. */
    uint32_t used;
    uint32_t root;
} plan_gaps;

/* Frees a range that is not free yet. */
void plan_gaps_give(plan_gaps *gaps, uint64_t start, uint64_t size);

/* Takes from the lowest gap that is large enough. There must be one. */
uint64_t plan_gaps_take(plan_gaps *gaps, uint64_t size);

#endif
