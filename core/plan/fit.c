/* The depth-first search: which item goes next, and how far to go back from a dead end. */
#include "plan/fit.h"

#include <string.h>

/* An attempt whose records pass this many bytes is cut short. */
enum { MAX_RECORD_BYTES = 32 << 20 };

gtree_status plan_fitter_open(plan_fitter *fitter, const plan_layout *layout, double deadline) {
    fitter->partial.timer.deadline = deadline;
    TRY_SCRATCH(layout->scratch, fitter->preference, layout->count);
    TRY_SCRATCH(layout->scratch, fitter->blame, layout->section_count);
    TRY_SCRATCH(layout->scratch, fitter->level_end, layout->section_count);
    TRY_SCRATCH(layout->scratch, fitter->ready_change, layout->section_count + 1);
    TRY_SCRATCH(layout->scratch, fitter->conflict, plan_set_words(layout));
    return plan_partial_open(&fitter->partial, layout);
}

void plan_fitter_close(plan_fitter *fitter) {
    ARRAY_FREE(fitter->partial.trail);
    ARRAY_FREE(fitter->moves);
    ARRAY_FREE(fitter->reasons);
}

/* An item is ready if it is at the floor throughout its life. Counts those in each section, as differences.
 */
static void count_ready(plan_fitter *fitter) {
    const plan_layout *layout = fitter->partial.layout;
    const plan_section *sections = fitter->partial.sections;
    for (uint32_t at = layout->section_count, end = at; at-- > 0;) {
        if (end > at + 1 && sections[at].floor != sections[at + 1].floor) end = at + 1;
        fitter->level_end[at] = end;
    }
    memset(fitter->ready_change, 0, (layout->section_count + 1) * sizeof *fitter->ready_change);
    for (uint32_t i = 0; i < layout->count; i++) {
        const plan_item *item = &layout->items[i];
        const plan_position *position = &fitter->partial.positions[i];
        if (position->placed || position->low != sections[item->begin].floor) continue;
        if (fitter->level_end[item->begin] < item->end) continue;
        fitter->ready_change[item->begin]++;
        fitter->ready_change[item->end]--;
    }
    fitter->partial.work += layout->count;
}

/* Of the sections whose lowest items are all ready, the one to fill next. NULL when all is placed. */
static const plan_section *choose_section(plan_fitter *fitter) {
    const plan_partial *partial = &fitter->partial;
    const plan_section *chosen = NULL;
    double least = 0;
    int32_t ready = 0;
    count_ready(fitter);
    for (uint32_t at = 0; at < partial->layout->section_count; at++) {
        const plan_section *section = &partial->sections[at];
        ready += fitter->ready_change[at];
        if (!ready || (uint32_t)ready != section->lowest_count) continue;
        const bool can_waste = section->floor + section->load < partial->capacity;
        const double freedom = (ready + can_waste) / (1 + fitter->blame[at]);
        const bool by_floor = chosen && fitter->lowest_first && section->floor != chosen->floor;
        if (chosen && (by_floor ? section->floor > chosen->floor : freedom >= least)) continue;
        chosen = section;
        least = freedom;
    }
    return chosen;
}

/* A lifted item at the floor comes first, since its only move is to rise again. */
static uint32_t choose_item(const plan_fitter *fitter, const plan_section *section, const uint64_t *hints) {
    bool chosen_has_hint = false;
    uint32_t chosen = PLAN_NO_ITEM;
    for (uint32_t i = 0; i < section->member_count; i++) {
        const uint32_t item = section->members[i];
        const plan_position *position = &fitter->partial.positions[item];
        if (position->placed || position->low != section->floor) continue;
        if (position->low > position->ground) return item;
        const bool has_hint = hints && hints[item] == position->low;
        if (chosen_has_hint && !has_hint) continue;
        if (chosen != PLAN_NO_ITEM && has_hint == chosen_has_hint &&
            fitter->preference[item] <= fitter->preference[chosen])
            continue;
        chosen = item;
        chosen_has_hint = has_hint;
    }
    return chosen;
}

static gtree_status make_room_for_move(plan_fitter *fitter) {
    plan_partial *partial = &fitter->partial;
    GTREE_TRY(ARRAY_RESERVE(partial->trail, partial->trail.count + partial->layout->count));
    GTREE_TRY(ARRAY_RESERVE(fitter->moves, fitter->moves.count + 1));
    return ARRAY_RESERVE(fitter->reasons, fitter->reasons.count + plan_set_words(partial->layout));
}

/* Lifts the item because of `conflict`, and empties that. If it cannot rise, the conflict grows instead. */
static bool lift(plan_fitter *fitter, uint32_t item) {
    plan_partial *partial = &fitter->partial;
    const size_t words = plan_set_words(partial->layout);
    const plan_move move = {partial->trail.count, item, true};
    plan_partial_neighbours(partial, item, fitter->conflict);
    if (!plan_partial_lift(partial, item)) return false;
    fitter->moves.items[fitter->moves.count++] = move;
    memcpy(fitter->reasons.items + fitter->reasons.count, fitter->conflict, words * sizeof(uint64_t));
    fitter->reasons.count += words;
    memset(fitter->conflict, 0, words * sizeof(uint64_t));
    return true;
}

static bool advance(plan_fitter *fitter, uint32_t item) {
    plan_partial *partial = &fitter->partial;
    if (partial->positions[item].low > partial->positions[item].ground) return lift(fitter, item);
    fitter->moves.items[fitter->moves.count++] = (plan_move){partial->trail.count, item, false};
    plan_partial_place(partial, item);
    return true;
}

/* Goes back to the latest placement that moved an item of the conflict, and lifts that item instead. Other
 * moves are dropped without trying their alternative, so independent parts never multiply each other's
 * work. Returns false if no placement is to blame, or time is up. */
static bool retreat(plan_fitter *fitter) {
    plan_partial *partial = &fitter->partial;
    const size_t words = plan_set_words(partial->layout);
    while (fitter->moves.count && !plan_timer_expired(&partial->timer, partial->work)) {
        const plan_move move = fitter->moves.items[--fitter->moves.count];
        bool to_blame = false;
        for (size_t i = move.trail_count; i < partial->trail.count && !to_blame; i++)
            to_blame = plan_set_has(fitter->conflict, partial->trail.items[i].item);
        plan_partial_undo(partial, move.trail_count);
        if (move.lifted) {
            fitter->reasons.count -= words;
            for (size_t i = 0; i < words && to_blame; i++)
                fitter->conflict[i] |= fitter->reasons.items[fitter->reasons.count + i];
        } else if (to_blame && lift(fitter, move.item)) {
            return true;
        }
    }
    return false;
}

static void restart(plan_fitter *fitter, plan_attempt attempt) {
    plan_partial_reset(&fitter->partial, attempt.from, attempt.to);
    fitter->partial.capacity = attempt.capacity;
    fitter->moves.count = fitter->reasons.count = 0;
    memset(fitter->conflict, 0, plan_set_words(fitter->partial.layout) * sizeof(uint64_t));
}

static size_t record_bytes(const plan_fitter *fitter) {
    return fitter->partial.trail.count * sizeof(plan_change) + fitter->reasons.count * sizeof(uint64_t);
}

gtree_status plan_fit(plan_fitter *fitter, plan_attempt attempt, plan_outcome *outcome) {
    plan_partial *partial = &fitter->partial;
    restart(fitter, attempt);
    *outcome = PLAN_CUT_SHORT;
    while (attempt.failures && record_bytes(fitter) < MAX_RECORD_BYTES) {
        GTREE_TRY(make_room_for_move(fitter));
        const plan_section *section = plan_partial_check(partial, fitter->conflict);
        if (partial->timer.expired) break;
        if (!section) {
            section = choose_section(fitter);
            if (!section) {
                *outcome = PLAN_FITS;
                break;
            }
            const uint32_t item = choose_item(fitter, section, attempt.hints);
            if (attempt.hints && partial->positions[item].ground == section->floor)
                attempt.hints[item] = section->floor;
            if (advance(fitter, item)) continue;
        }
        fitter->blame[section - partial->sections]++;
        attempt.failures--;
        if (!retreat(fitter)) {
            if (!partial->timer.expired) *outcome = PLAN_CANNOT_FIT;
            break;
        }
    }
    return GTREE_OK;
}
