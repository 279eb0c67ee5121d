/* The sweep: walks through time like an allocator, giving each item the lowest gap that holds it. It takes
 * n log n on any input, and is exact when lifetimes nest. */
#include "plan/gaps.h"
#include "plan/layout.h"

#include <string.h>

enum { BRIEF_SECTIONS = 32, MANY_SECTIONS = 8 * BRIEF_SECTIONS };

/* Space to give back when a section starts. */
typedef struct release {
    uint64_t start;
    uint64_t size;
    const struct release *next;
} release;

typedef struct sweep {
    plan_gaps gaps;
    release *releases;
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

static void start_sweep(sweep *state, const plan_layout *layout) {
    state->gaps.used = state->gaps.root = 0;
    state->unused = state->releases;
    memset(state->due, 0, (layout->section_count + 1) * sizeof *state->due);
}

/* Places the items that live for [shortest, longest] sections, and returns the top of the highest. */
static uint64_t place_items(sweep *state, plan_layout *layout, uint32_t shortest, uint32_t longest) {
    uint64_t top = 0;
    for (uint32_t i = 0, section = 0; i < layout->count; i++) {
        const plan_item *item = &layout->items[i];
        const uint32_t length = item->end - item->begin;
        if (plan_is_fixed(item) || length < shortest || length > longest) continue;
        for (; section <= item->begin; section++)
            for (const release *due = state->due[section]; due; due = due->next)
                plan_gaps_give(&state->gaps, due->start, due->size);
        layout->trial[i] = plan_gaps_take(&state->gaps, item->size);
        hold(state, layout->trial[i], item->size, item->end);
        top = MAX(top, layout->trial[i] + item->size);
    }
    return top;
}

/* Items that live for at most `brief` sections go in a tier of their own, above all others. */
static void sweep_in_tiers(sweep *state, plan_layout *layout, uint32_t brief) {
    start_sweep(state, layout);
    hold_fixed(state, layout);
    const uint64_t top = place_items(state, layout, brief + 1, UINT32_MAX);
    if (brief) {
        const uint64_t base = MAX(top, layout->fixed_top);
        start_sweep(state, layout);
        plan_gaps_give(&state->gaps, base, UINT64_MAX - base);
        place_items(state, layout, 1, brief);
    }
    plan_layout_offer(layout);
}

gtree_status plan_sweep(plan_layout *layout) {
    sweep state = {0};
    TRY_SCRATCH(layout->scratch, state.gaps.nodes, (size_t)layout->count + layout->fixed_count + 2);
    TRY_SCRATCH(layout->scratch, state.releases, layout->count);
    TRY_SCRATCH(layout->scratch, state.due, layout->section_count + 1);
    sweep_in_tiers(&state, layout, 0);
    /* Temporaries leave holes among thousands of lasting items, unless the two are kept apart. */
    if (layout->section_count > MANY_SECTIONS && !plan_is_close(layout, layout->total))
        sweep_in_tiers(&state, layout, BRIEF_SECTIONS);
    return GTREE_OK;
}
