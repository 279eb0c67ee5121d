/* The sweep: walks through time like an allocator, giving each item the lowest gap that holds it. It takes
 * n log n on any input, and is exact when lifetimes nest. */
#include "plan/gaps.h"
#include "plan/layout.h"

/* Space to give back when a section starts. */
typedef struct release {
    uint64_t start;
    uint64_t size;
    const struct release *next;
} release;

typedef struct sweep {
    plan_gaps gaps;
    release *unused;
    const release **due; /* A list for each section. */
} sweep;

static void hold(sweep *state, uint64_t start, uint64_t size, uint32_t until) {
    *state->unused = (release){start, size, state->due[until]};
    state->due[until] = state->unused++;
}

/* A fixed range is held from the first section, and ranges that overlap are held as one. */
static void hold_fixed(sweep *state, const plan_layout *layout) {
    uint64_t top = 0;
    for (uint32_t i = 0; i < layout->fixed_count;) {
        const uint64_t start = layout->items[layout->fixed_items[i]].fixed;
        if (start > top) plan_gaps_give(&state->gaps, top, start - top);
        uint32_t until = 0;
        do {
            const plan_item *item = &layout->items[layout->fixed_items[i++]];
            top = MAX(top, item->fixed + item->size);
            until = MAX(until, item->end);
        } while (i < layout->fixed_count && layout->items[layout->fixed_items[i]].fixed < top);
        hold(state, start, top - start, until);
    }
    if (top < UINT64_MAX) plan_gaps_give(&state->gaps, top, UINT64_MAX - top);
}

gtree_status plan_sweep(plan_layout *layout) {
    sweep state = {0};
    TRY_SCRATCH(layout->scratch, state.gaps.nodes, (size_t)layout->count + layout->fixed_count + 2);
    TRY_SCRATCH(layout->scratch, state.unused, layout->count);
    TRY_SCRATCH(layout->scratch, state.due, layout->section_count + 1);
    hold_fixed(&state, layout);
    for (uint32_t i = 0, section = 0; i < layout->count; i++) {
        const plan_item *item = &layout->items[i];
        if (plan_is_fixed(item)) continue;
        for (; section <= item->begin; section++)
            for (const release *due = state.due[section]; due; due = due->next)
                plan_gaps_give(&state.gaps, due->start, due->size);
        layout->trial[i] = plan_gaps_take(&state.gaps, item->size);
        hold(&state, layout->trial[i], item->size, item->end);
    }
    plan_layout_offer(layout);
    return GTREE_OK;
}
