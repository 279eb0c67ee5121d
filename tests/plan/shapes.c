/* The generators of seeded problems. */
#include "shapes.h"

#include <stdlib.h>

const char *const shape_names[SHAPE_COUNT] = {"chain",  "training", "outputs", "pinned",   "all-live",
                                              "nested", "random",   "tiled",   "gradients"};

enum { KIB = 1024, STAGES = 4, BUFFERS_PER_LAYER = 4 };

uint64_t random_below(uint64_t *seed, uint64_t limit) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 24) % limit;
}

sample sample_new(size_t count) {
    uint64_t *words = calloc(5 * count + 1, sizeof *words);
    if (!words) abort();
    sample made = {.summary = {GTREE_SIZED(gtree_plan_summary)},
                   .sizes = words,
                   .fixed = words + count,
                   .offsets = words + 2 * count,
                   .lower = (int64_t *)words + 3 * count,
                   .upper = (int64_t *)words + 4 * count};
    made.problem = (gtree_plan_problem){
        GTREE_SIZED(gtree_plan_problem), count, made.lower, made.upper, made.sizes, made.fixed};
    for (size_t i = 0; i < count; i++) made.fixed[i] = GTREE_PLAN_ANYWHERE;
    return made;
}

void sample_set(sample *made, size_t index, int64_t lower, int64_t upper, uint64_t size) {
    made->lower[index] = lower;
    made->upper[index] = upper;
    made->sizes[index] = size;
}

gtree_status sample_plan(sample *made) {
    return gtree_plan(&made->problem, made->offsets, &made->summary);
}

void sample_free(sample *made) {
    free(made->sizes);
}

/* Makes buffer `index` by cutting an earlier one in two, in time or in size. */
static void cut_tile(sample *made, size_t index, uint64_t *seed) {
    for (;;) {
        const size_t old = random_below(seed, index);
        const uint64_t length = (uint64_t)(made->upper[old] - made->lower[old]);
        const bool in_time = random_below(seed, 2);
        const uint64_t extent = in_time ? length : made->sizes[old] / KIB;
        if (extent < 2 || random_below(seed, KIB) >= extent) continue;
        const uint64_t cut = 1 + random_below(seed, extent - 1);
        sample_set(made, index, made->lower[old], made->upper[old], made->sizes[old]);
        if (in_time) {
            made->lower[index] = made->upper[old] = made->lower[old] + (int64_t)cut;
        } else {
            made->sizes[index] = cut * KIB;
            made->sizes[old] -= cut * KIB;
        }
        return;
    }
}

/* A layer has a saved buffer, a temporary in each pass, and the gradient of its weights. */
static void add_to_layer(sample *made, size_t index, uint64_t size) {
    const int64_t layers = (int64_t)(made->problem.count + BUFFERS_PER_LAYER - 1) / BUFFERS_PER_LAYER;
    const int64_t layer = (int64_t)index / BUFFERS_PER_LAYER;
    const int64_t back = 2 * layers - layer;
    const int64_t stage = layer * STAGES / layers;
    const size_t part = index % BUFFERS_PER_LAYER;
    if (part == 0) sample_set(made, index, layer, back + 1, size >> stage);
    if (part == 1) sample_set(made, index, layer, layer + 2, size >> stage);
    if (part == 2) sample_set(made, index, back, back + 2, size >> stage);
    if (part == 3) sample_set(made, index, back, 2 * layers + 2, size >> (STAGES - 1 - stage));
}

static void add_buffer(sample *made, shape kind, size_t index, uint64_t *seed) {
    const int64_t count = (int64_t)made->problem.count;
    const int64_t now = (int64_t)index;
    const int64_t soon = now + 2 + (int64_t)random_below(seed, 4);
    const uint64_t size = KIB * (1 + random_below(seed, KIB));
    const bool even = index % 2 == 0;
    sample_set(made, index, now, soon, size);
    if (kind == SHAPE_TRAINING && now < count / 2 && now % 3 == 0) made->upper[index] = count - now;
    if (kind == SHAPE_OUTPUTS && even) made->upper[index] = count;
    if (kind == SHAPE_ALL_LIVE || (kind == SHAPE_PINNED && even)) sample_set(made, index, 0, count + 5, size);
    if (kind == SHAPE_PINNED && even)
        made->fixed[index] = index ? made->fixed[index - 2] + made->sizes[index - 2] + KIB : 0;
    if (kind == SHAPE_NESTED) made->upper[index] = 2 * count - now;
    if (kind == SHAPE_RANDOM) made->upper[index] = soon + (int64_t)random_below(seed, (uint64_t)count);
    if (kind == SHAPE_GRADIENTS) add_to_layer(made, index, size);
    if (kind == SHAPE_TILED && index) cut_tile(made, index, seed);
    if (kind == SHAPE_TILED && !index) sample_set(made, index, 0, KIB, TILED_BYTES);
}

sample sample_of_shape(shape kind, size_t count, uint64_t seed) {
    sample made = sample_new(count);
    for (size_t i = 0; i < count; i++) add_buffer(&made, kind, i, &seed);
    return made;
}
