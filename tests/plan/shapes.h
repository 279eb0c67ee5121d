/* Seeded problems for the planner's tests and its benchmark. */
#ifndef GTREE_TESTS_PLAN_SHAPES_H
#define GTREE_TESTS_PLAN_SHAPES_H

#include <graphtree/plan.h>

typedef enum shape {
    SHAPE_CHAIN,    /* Each buffer lives for a few steps. */
    SHAPE_TRAINING, /* A forward pass saves every third buffer, and a backward pass frees them. */
    SHAPE_OUTPUTS,  /* A chain in which every other buffer lives to the end. */
    SHAPE_PINNED,   /* A chain around fixed ranges, which are half of the buffers. */
    SHAPE_ALL_LIVE,
    SHAPE_NESTED,
    SHAPE_RANDOM,
    SHAPE_TILED, /* A rectangle of TILED_BYTES cut into pieces, so a plan of exactly that size exists. */
    /* Training on a small batch. Saved buffers shrink from stage to stage and the weights' gradients grow.
     * Those are born in the backward pass and live to the end, so they must take the place of the saved
     * buffers. */
    SHAPE_GRADIENTS,
    SHAPE_COUNT
} shape;

enum { TILED_BYTES = 1 << 20 };
extern const char *const shape_names[SHAPE_COUNT];

typedef struct sample {
    gtree_plan_problem problem; /* Points at the arrays below. */
    gtree_plan_summary summary;
    int64_t *lower;
    int64_t *upper;
    uint64_t *sizes;
    uint64_t *fixed;
    uint64_t *offsets;
} sample;

/* Advances `seed` and returns a number below `limit`. */
uint64_t random_below(uint64_t *seed, uint64_t limit);

/* `count` empty buffers, none of them fixed. */
sample sample_new(size_t count);
sample sample_of_shape(shape kind, size_t count, uint64_t seed);
void sample_set(sample *made, size_t index, int64_t lower, int64_t upper, uint64_t size);
gtree_status sample_plan(sample *made);
void sample_free(sample *made);

#endif
