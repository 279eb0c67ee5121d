/* A plan in progress that must fit a capacity. It grows from offset 0 upwards, and can be undone.
 *
 * If any plan fits, so does one in which every item rests on the highest item under it. So an item is either
 * placed on its ground, or lifted: it then waits for some unplaced neighbour to go under it. */
#ifndef GTREE_PLAN_PARTIAL_H
#define GTREE_PLAN_PARTIAL_H

#include "base/array.h"
#include "plan/layout.h"
#include "plan/timer.h"

#define PLAN_NO_FLOOR UINT64_MAX

typedef struct plan_position {
    uint64_t ground; /* The lowest offset above its placed neighbours. */
    uint64_t low;    /* The lowest offset still possible. Above `ground` if it is lifted. */
    bool placed;
} plan_position;

typedef struct plan_change {
    plan_position before;
    uint32_t item;
} plan_change;

typedef struct plan_section {
    uint32_t *members; /* The items to place that are live here. */
    uint32_t member_count;
    uint32_t lowest_count; /* The unplaced members whose `low` is `floor`. */
    uint64_t floor;        /* The least `low` of an unplaced member, or PLAN_NO_FLOOR. */
    uint64_t load;         /* The sum of their sizes. */
    bool stale;            /* The three fields above wait for plan_partial_check. */
} plan_section;

typedef struct plan_partial {
    const plan_layout *layout;
    uint64_t capacity;
    plan_position *positions;
    plan_section *sections;
    ARRAY(plan_change) trail; /* The caller keeps room for one change an item before each move. */
    uint64_t work;            /* Steps so far. */
    plan_timer timer;
} plan_partial;

/* A set of items is an array of plan_set_words words. */
static inline size_t plan_set_words(const plan_layout *layout) {
    return layout->count / 64 + 1;
}
static inline void plan_set_add(uint64_t *set, uint32_t item) {
    set[item / 64] |= UINT64_C(1) << item % 64;
}
static inline bool plan_set_has(const uint64_t *set, uint32_t item) {
    return set[item / 64] >> item % 64 & 1;
}

/* Fills a zeroed `partial`. The caller frees `trail`. */
gtree_status plan_partial_open(plan_partial *partial, const plan_layout *layout);

/* Starts again with the items [from, to) unplaced, and the others where the best plan has them. No item
 * may be live together with one from the other group. */
void plan_partial_reset(plan_partial *partial, uint32_t from, uint32_t to);

/* Both moves need an item that no unplaced neighbour can start below. Lifting returns false, and changes
 * nothing, if no neighbour could be in the way of the item on its ground. */
void plan_partial_place(plan_partial *partial, uint32_t item);
bool plan_partial_lift(plan_partial *partial, uint32_t item);
void plan_partial_undo(plan_partial *partial, size_t trail_count);

/* Adds the item and its unplaced neighbours to `set`. */
void plan_partial_neighbours(plan_partial *partial, uint32_t item, uint64_t *set);

/* Returns NULL with every section up to date, or a section that overflows. In that case it adds the items
 * that cannot all fit to `conflict`. It also returns NULL once the timer has expired. */
const plan_section *plan_partial_check(plan_partial *partial, uint64_t *conflict);

#endif
