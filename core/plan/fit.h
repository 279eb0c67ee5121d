/* One attempt to fit a capacity: a depth-first search that is complete if it is not cut short. */
#ifndef GTREE_PLAN_FIT_H
#define GTREE_PLAN_FIT_H

#include "plan/partial.h"

typedef enum plan_outcome { PLAN_FITS, PLAN_CANNOT_FIT, PLAN_CUT_SHORT } plan_outcome;

typedef struct plan_attempt {
    uint32_t from; /* The items to place, as for plan_partial_reset. */
    uint32_t to;
    uint64_t capacity;
    /* NULL, or for each item an offset to try before the others. Each placement updates it. */
    uint64_t *hints;
    uint64_t failures; /* How many dead ends it may meet. */
} plan_attempt;

typedef struct plan_move {
    size_t trail_count; /* Before the move. */
    uint32_t item;
    bool lifted;
} plan_move;

typedef struct plan_fitter {
    plan_partial partial;
    bool lowest_first;  /* Fill the lowest section next, and not the one likeliest to overflow. */
    double *preference; /* Of two items that could go next, the one with the greater value is tried first. */
    double *blame;      /* How often each section has overflowed. The search turns to those first. */
    uint32_t *level_end;
    int32_t *ready_change;
    uint64_t *conflict; /* Items that cannot all fit from their present positions. */
    ARRAY(plan_move) moves;
    ARRAY(uint64_t) reasons; /* For each lift, the conflict that ruled out placing the item. */
} plan_fitter;

/* Fills a zeroed `fitter`, which needs closing even after a failure. */
gtree_status plan_fitter_open(plan_fitter *fitter, const plan_layout *layout, double deadline);
void plan_fitter_close(plan_fitter *fitter);

/* On PLAN_FITS, `partial.positions` has the plan. */
gtree_status plan_fit(plan_fitter *fitter, plan_attempt attempt, plan_outcome *outcome);

#endif
