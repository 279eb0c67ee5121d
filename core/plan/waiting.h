/* The items that wait for a place, searched by lifetime and priority. */
#ifndef GTREE_PLAN_WAITING_H
#define GTREE_PLAN_WAITING_H

#include "plan/layout.h"

/* Sums up the waiting items under it. */
typedef struct plan_waiting_node {
    double priority; /* The greatest, or 0 if none waits. */
    uint32_t begin;  /* The latest. */
    uint32_t end;    /* The earliest. */
} plan_waiting_node;

typedef struct plan_waiting {
    const plan_layout *layout;
    plan_waiting_node *nodes; /* Node 1 is the root, and leaf i is node count + i. */
    uint32_t *items;          /* For each leaf. */
    uint32_t *first_leaf;     /* For each section, where the leaves would have an empty lifetime there. */
    uint64_t *clear;          /* For each leaf, fixed ranges are known to be in its way below this. */
    uint64_t work;            /* Steps so far. */
    uint64_t work_limit;      /* Past this, a search may overlook items. */
} plan_waiting;

/* A level stretch of the sections [begin, end). */
typedef struct plan_ledge {
    uint64_t height;
    uint32_t begin;
    uint32_t end;
} plan_ledge;

/* Fills a `waiting` that is zeroed but for its limit. */
gtree_status plan_waiting_open(plan_waiting *waiting, const plan_layout *layout);

/* Makes every item wait that is not fixed. Priorities are positive. */
void plan_waiting_fill(plan_waiting *waiting, const double *priorities);

/* Removes and returns the item of greatest priority that lives within the ledge, and misses the fixed ranges
 * at its height. Without one it returns PLAN_NO_ITEM, and lowers `*next_height` to the least height at which
 * there would be one. No section's height may fall from one call to the next. */
uint32_t plan_waiting_take(plan_waiting *waiting, plan_ledge ledge, uint64_t *next_height);

#endif
