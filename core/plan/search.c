/* The search under a time budget. How long one attempt takes varies enormously with its order of items, so
 * it makes many short ones. Some aim at the least total still possible, and the rest between that and the
 * best plan, which therefore keeps improving when the bound is out of reach. */
#include "base/table.h"
#include "plan/fit.h"

enum {
    FAILURES_PER_ATTEMPT = 32, /* The shortest attempt. */
    FRESH_START_ONE_IN = 8,    /* The other attempts start from where the last one put each item. */
    /* Above these, memory and the cost of one move rule the search out. */
    MAX_ITEMS = 1 << 15,
    MAX_MEMBERS = 1 << 23,
};

static const double blame_kept = 0.9; /* From one attempt to the next. */

typedef enum aim { AIM_MODEST, AIM_LEAST, AIM_COUNT } aim;
typedef enum order { BY_LENGTH, BY_AREA, BY_SIZE, BY_CHANCE, ORDER_COUNT } order;

typedef struct search {
    plan_layout *layout;
    plan_fitter fitter;
    uint64_t grain; /* Divides every size and fixed offset, and so every total that matters. */
    uint64_t least; /* No plan is smaller. */
    uint64_t draws;
    uint64_t *hints[AIM_COUNT];
} search;

static uint64_t random_word(search *state) {
    return hash_word(hash_word(0, ++state->draws), 1);
}

static double random_fraction(search *state) {
    return (double)(random_word(state) >> 11) * 0x1p-53;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    while (b) {
        const uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static uint64_t find_grain(const plan_layout *layout) {
    uint64_t grain = layout->floor;
    for (const plan_item *item = layout->items; item < layout->items + layout->count; item++) {
        grain = common_divisor(grain, item->size);
        if (plan_is_fixed(item)) grain = common_divisor(grain, item->fixed);
    }
    return MAX(grain, 1);
}

/* Luby's sequence 1 1 2 1 1 2 4 ..., from term 1: each length of attempt gets an equal share of the time. */
static uint64_t attempt_length(uint64_t term) {
    for (;;) {
        const uint64_t half = UINT64_C(1) << (63 - __builtin_clzll(term));
        if (term == 2 * half - 1) return half;
        term -= half - 1;
    }
}

static void choose_order(search *state) {
    const plan_layout *layout = state->layout;
    plan_fitter *fitter = &state->fitter;
    const order by = (order)(random_word(state) % ORDER_COUNT);
    fitter->lowest_first = random_word(state) % 2;
    for (uint32_t i = 0; i < layout->count; i++) {
        const plan_item *item = &layout->items[i];
        double value = 2 + random_fraction(state);
        if (by == BY_LENGTH || by == BY_AREA) value *= item->end - item->begin;
        if (by == BY_SIZE || by == BY_AREA) value *= (double)item->size;
        fitter->preference[i] = value;
    }
    for (uint32_t at = 0; at < layout->section_count; at++)
        fitter->blame[at] = fitter->blame[at] * blame_kept + random_fraction(state);
}

/* Between `least` and just under the best total, and more often near the latter. */
static uint64_t modest_capacity(search *state) {
    const uint64_t grains = (state->layout->total - state->least) / state->grain;
    const uint64_t gain = grains >> (1 + random_word(state) % 5);
    return state->layout->total - MAX(gain, 1) * state->grain;
}

/* Where no item is live across a boundary between sections, the two sides are separate problems. Finds
 * the first such part that reaches the total. */
static void choose_part(const plan_layout *layout, plan_attempt *attempt) {
    uint32_t end = 0;
    bool reaches_total = false;
    uint32_t i = 0;
    for (; i < layout->count; i++) {
        const plan_item *item = &layout->items[i];
        if (item->begin >= end && reaches_total) break;
        if (item->begin >= end) attempt->from = i;
        end = MAX(end, item->end);
        reaches_total |= layout->best[i] + item->size == layout->total;
    }
    attempt->to = i;
}

static gtree_status make_attempt(search *state, aim goal, uint64_t failures) {
    plan_layout *layout = state->layout;
    const uint64_t capacity = goal == AIM_LEAST ? state->least : modest_capacity(state);
    plan_attempt attempt = {.capacity = capacity, .failures = failures};
    plan_outcome outcome = PLAN_CUT_SHORT;
    choose_part(layout, &attempt);
    choose_order(state);
    if (random_word(state) % FRESH_START_ONE_IN) attempt.hints = state->hints[goal];
    GTREE_TRY(plan_fit(&state->fitter, attempt, &outcome));
    if (outcome == PLAN_CANNOT_FIT) state->least = capacity + state->grain;
    if (outcome == PLAN_FITS) {
        for (uint32_t i = 0; i < layout->count; i++)
            layout->trial[i] = state->fitter.partial.positions[i].low;
        plan_layout_offer(layout);
    }
    return GTREE_OK;
}

static gtree_status make_attempts(search *state) {
    const plan_timer *timer = &state->fitter.partial.timer;
    for (uint64_t turn = 0; state->least < state->layout->total && !timer->expired; turn++) {
        const uint64_t failures = FAILURES_PER_ATTEMPT * attempt_length(turn / AIM_COUNT + 1);
        GTREE_TRY(make_attempt(state, (aim)(turn % AIM_COUNT), failures));
    }
    return GTREE_OK;
}

gtree_status plan_search(plan_layout *layout, double deadline) {
    uint64_t members = 0;
    for (uint32_t i = 0; i < layout->count; i++) members += layout->items[i].end - layout->items[i].begin;
    if (layout->count > MAX_ITEMS || members > MAX_MEMBERS) return GTREE_OK;
    search state = {.layout = layout, .grain = find_grain(layout), .least = layout->bound};
    for (aim goal = 0; goal < AIM_COUNT; goal++)
        TRY_SCRATCH(layout->scratch, state.hints[goal], layout->count);
    gtree_status status = plan_fitter_open(&state.fitter, layout, deadline);
    if (status == GTREE_OK) status = make_attempts(&state);
    plan_fitter_close(&state.fitter);
    return status;
}
