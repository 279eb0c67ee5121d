/* Working memory for one plan, freed all at once. It starts inside the struct, so that a small problem
 * allocates nothing. */
#ifndef GTREE_PLAN_SCRATCH_H
#define GTREE_PLAN_SCRATCH_H

#include "base/memory.h"

enum { PLAN_SCRATCH_WORDS = 1024 };

typedef struct plan_scratch {
    void *chunks; /* A list, linked through the first word of each. */
    uint64_t *next;
    size_t words_left;
    uint64_t first[PLAN_SCRATCH_WORDS];
} plan_scratch;

void plan_scratch_open(plan_scratch *scratch);
void plan_scratch_close(plan_scratch *scratch);

/* Zeroed room for `count` items, aligned to 8 bytes, or NULL with the thread's message set. */
void *plan_scratch_take(plan_scratch *scratch, size_t count, size_t item_size);

/* Takes room into `pointer`, or returns from the enclosing function. */
#define TRY_SCRATCH(scratch, pointer, count)                                  \
    do {                                                                      \
        (pointer) = plan_scratch_take((scratch), (count), sizeof *(pointer)); \
        if (!(pointer)) return GTREE_OUT_OF_MEMORY;                           \
    } while (0)

#endif
