/* The skyline: builds the plan from offset 0 upwards. The top of what is placed is a row of ledges. One that
 * is lower than both its neighbours gets the waiting item of greatest priority that lies within it, or else
 * rises. Items that end up too high gain priority for the next round. */
#include "plan/waiting.h"

enum { ROUNDS_PER_START = 8, PROMOTION = 4, STEPS_PER_LEDGE = 3 };

/* Two stacks of ledges, which grow towards each other in one array. Each starts with a wall. */
typedef struct skyline {
    plan_layout *layout;
    plan_waiting waiting;
    double *priorities;
    plan_ledge *ledges;
    plan_ledge *behind; /* The latest ledge passed. Each is lower than the one before. */
    plan_ledge *ahead;
} skyline;

static void push_ahead(skyline *sky, uint64_t height, uint32_t begin, uint32_t end) {
    if (begin < end) *--sky->ahead = (plan_ledge){height, begin, end};
}

/* Removes the next ledge that is lower than both its neighbours, joining level ones on the way. The ledge
 * behind is no lower than the one ahead. */
static plan_ledge take_valley(skyline *sky) {
    plan_ledge ledge = *sky->ahead++;
    if (sky->behind->height == ledge.height) ledge.begin = (sky->behind--)->begin;
    for (; sky->ahead->height <= ledge.height; sky->ahead++) {
        if (sky->ahead->height == ledge.height) {
            ledge.end = sky->ahead->end;
        } else {
            *++sky->behind = ledge;
            ledge = *sky->ahead;
        }
    }
    return ledge;
}

/* Returns false if it passes the limit on work. */
static bool build(skyline *sky) {
    plan_layout *layout = sky->layout;
    sky->behind = sky->ledges;
    sky->ahead = sky->ledges + layout->section_count + 1;
    sky->behind->height = sky->ahead->height = UINT64_MAX;
    push_ahead(sky, 0, 0, layout->section_count);
    plan_waiting_fill(&sky->waiting, sky->priorities);
    for (uint32_t left = layout->count - layout->fixed_count; left;) {
        sky->waiting.work += STEPS_PER_LEDGE;
        if (sky->waiting.work > sky->waiting.work_limit) return false;
        const plan_ledge valley = take_valley(sky);
        uint64_t next_height = MIN(sky->behind->height, sky->ahead->height);
        const uint32_t index = plan_waiting_take(&sky->waiting, valley, &next_height);
        if (index == PLAN_NO_ITEM) {
            push_ahead(sky, next_height, valley.begin, valley.end);
            continue;
        }
        const plan_item *item = &layout->items[index];
        layout->trial[index] = valley.height;
        left--;
        push_ahead(sky, valley.height, item->end, valley.end);
        push_ahead(sky, valley.height + item->size, item->begin, item->end);
        push_ahead(sky, valley.height, valley.begin, item->begin);
        /* The ledge behind may now be a valley. */
        if (sky->behind->height < sky->ahead->height) *--sky->ahead = *sky->behind--;
    }
    return true;
}

/* Longest first, and then largest, stacks nested lifetimes without a gap. Weighing by area serves where a
 * large, brief item would be left to lie on top. */
static void reset_priorities(skyline *sky, bool by_area) {
    const plan_layout *layout = sky->layout;
    for (uint32_t i = 0; i < layout->count; i++) {
        const double length = layout->items[i].end - layout->items[i].begin;
        const double size = (double)layout->items[i].size;
        sky->priorities[i] = by_area ? length * size : length + size / (double)layout->bound;
    }
}

static void promote_high_items(skyline *sky) {
    const plan_layout *layout = sky->layout;
    for (uint32_t i = 0; i < layout->count; i++)
        if (!plan_is_close(layout, layout->trial[i] + layout->items[i].size)) sky->priorities[i] *= PROMOTION;
}

gtree_status plan_skyline(plan_layout *layout, uint64_t work_limit) {
    skyline sky = {.layout = layout, .waiting.work_limit = work_limit};
    TRY_SCRATCH(layout->scratch, sky.priorities, layout->count);
    TRY_SCRATCH(layout->scratch, sky.ledges, layout->section_count + 2);
    GTREE_TRY(plan_waiting_open(&sky.waiting, layout));
    for (int round = 0; round < 2 * ROUNDS_PER_START && !plan_is_close(layout, layout->total); round++) {
        if (round % ROUNDS_PER_START == 0) reset_priorities(&sky, round > 0);
        if (!build(&sky)) break;
        plan_layout_offer(layout);
        promote_high_items(&sky);
    }
    return GTREE_OK;
}
