/* The moves of the search, and the inference that shows early that a plan cannot fit. */
#include "plan/partial.h"

static uint64_t clear_of_fixed(plan_partial *partial, const plan_item *item, uint64_t offset) {
    return plan_clear_of_fixed(partial->layout, item, offset, &partial->work);
}

gtree_status plan_partial_open(plan_partial *partial, const plan_layout *layout) {
    partial->layout = layout;
    TRY_SCRATCH(layout->scratch, partial->positions, layout->count);
    TRY_SCRATCH(layout->scratch, partial->sections, layout->section_count);
    plan_section *sections = partial->sections;
    for (const plan_item *item = layout->items; item < layout->items + layout->count; item++)
        for (uint32_t at = item->begin; at < item->end && !plan_is_fixed(item); at++)
            sections[at].member_count++;
    for (uint32_t at = 0; at < layout->section_count; at++) {
        TRY_SCRATCH(layout->scratch, sections[at].members, sections[at].member_count);
        sections[at].member_count = 0;
    }
    for (uint32_t i = 0; i < layout->count; i++) {
        const plan_item *item = &layout->items[i];
        for (uint32_t at = item->begin; at < item->end && !plan_is_fixed(item); at++)
            sections[at].members[sections[at].member_count++] = i;
    }
    return GTREE_OK;
}

void plan_partial_reset(plan_partial *partial, uint32_t from, uint32_t to) {
    const plan_layout *layout = partial->layout;
    partial->trail.count = 0;
    partial->work += layout->count;
    for (uint32_t at = 0; at < layout->section_count; at++) partial->sections[at].stale = true;
    for (uint32_t i = 0; i < layout->count && !plan_timer_expired(&partial->timer, partial->work); i++) {
        const bool placed = i < from || i >= to || plan_is_fixed(&layout->items[i]);
        const uint64_t ground = placed ? layout->best[i] : clear_of_fixed(partial, &layout->items[i], 0);
        partial->positions[i] = (plan_position){ground, ground, placed};
    }
}

static void set_position(plan_partial *partial, uint32_t index, plan_position position) {
    const plan_item *item = &partial->layout->items[index];
    partial->positions[index] = position;
    for (uint32_t at = item->begin; at < item->end; at++) partial->sections[at].stale = true;
    partial->work += item->end - item->begin;
}

static void change(plan_partial *partial, uint32_t index, plan_position position) {
    partial->trail.items[partial->trail.count++] = (plan_change){partial->positions[index], index};
    set_position(partial, index, position);
}

void plan_partial_undo(plan_partial *partial, size_t trail_count) {
    while (partial->trail.count > trail_count) {
        const plan_change *last = &partial->trail.items[--partial->trail.count];
        set_position(partial, last->item, last->before);
    }
}

/* The first unplaced neighbour of item `index` from `from` on, or the count of items. */
static inline uint32_t next_neighbour(const plan_partial *partial, uint32_t index, uint32_t from) {
    const plan_item *items = partial->layout->items;
    const uint32_t count = partial->layout->count;
    for (; from < count && items[from].begin < items[index].end; from++)
        if (items[from].end > items[index].begin && !partial->positions[from].placed && from != index)
            return from;
    return count;
}

#define FOR_EACH_NEIGHBOUR(other, partial, index)                                                \
    for (uint32_t other = next_neighbour(partial, index, 0); (other) < (partial)->layout->count; \
         (other) = next_neighbour(partial, index, (other) + 1))

void plan_partial_neighbours(plan_partial *partial, uint32_t item, uint64_t *set) {
    plan_set_add(set, item);
    FOR_EACH_NEIGHBOUR(other, partial, item) plan_set_add(set, other);
}

void plan_partial_place(plan_partial *partial, uint32_t item) {
    const plan_item *items = partial->layout->items;
    const uint64_t offset = partial->positions[item].low;
    const uint64_t top = offset + items[item].size;
    change(partial, item, (plan_position){offset, offset, true});
    FOR_EACH_NEIGHBOUR(other, partial, item) {
        const plan_position now = partial->positions[other];
        if (now.ground >= top) continue;
        const uint64_t ground = clear_of_fixed(partial, &items[other], top);
        /* Two items with one lifetime can swap places, so one that failed here fails on top of the other. */
        const bool stays_lifted = now.ground == offset && now.low > offset && ground == top &&
                                  items[other].begin == items[item].begin &&
                                  items[other].end == items[item].end;
        change(partial, other, (plan_position){ground, MAX(now.low, ground + stays_lifted), false});
    }
}

bool plan_partial_lift(plan_partial *partial, uint32_t item) {
    const plan_item *items = partial->layout->items;
    plan_position position = partial->positions[item];
    uint64_t lowest_start = UINT64_MAX;
    uint64_t lowest_top = UINT64_MAX;
    FOR_EACH_NEIGHBOUR(other, partial, item) {
        lowest_start = MIN(lowest_start, partial->positions[other].low);
        lowest_top = MIN(lowest_top, partial->positions[other].low + items[other].size);
    }
    if (lowest_start >= position.ground + items[item].size) return false;
    position.low = clear_of_fixed(partial, &items[item], lowest_top);
    change(partial, item, position);
    return true;
}

/* By falling `low`. The order changes little from one move to the next, which suits an insertion sort. */
static void sort_members(plan_partial *partial, plan_section *section) {
    const plan_position *positions = partial->positions;
    uint32_t *members = section->members;
    uint64_t work = section->member_count;
    for (uint32_t i = 1; i < section->member_count; i++) {
        const uint32_t moving = members[i];
        uint32_t at = i;
        for (; at > 0 && positions[members[at - 1]].low < positions[moving].low; at--)
            members[at] = members[at - 1];
        members[at] = moving;
        work += i - at;
    }
    partial->work += work;
}

/* For every height, the members that cannot start below it must fit above it. */
static bool check_section(plan_partial *partial, plan_section *section, uint64_t *conflict) {
    const plan_item *items = partial->layout->items;
    sort_members(partial, section);
    uint64_t floor = PLAN_NO_FLOOR;
    uint64_t load = 0;
    uint32_t lowest_count = 0;
    for (uint32_t i = 0; i < section->member_count; i++) {
        const plan_position *position = &partial->positions[section->members[i]];
        if (position->placed) continue;
        lowest_count = position->low == floor ? lowest_count + 1 : 1;
        floor = position->low;
        load += items[section->members[i]].size;
        if (load <= partial->capacity && floor <= partial->capacity - load) continue;
        for (uint32_t k = 0; k <= i; k++)
            if (!partial->positions[section->members[k]].placed) plan_set_add(conflict, section->members[k]);
        return false;
    }
    *section = (plan_section){section->members, section->member_count, lowest_count, floor, load, false};
    return true;
}

const plan_section *plan_partial_check(plan_partial *partial, uint64_t *conflict) {
    for (uint32_t at = 0; at < partial->layout->section_count; at++) {
        plan_section *section = &partial->sections[at];
        if (!section->stale) continue;
        if (plan_timer_expired(&partial->timer, partial->work)) break;
        if (!check_section(partial, section, conflict)) return section;
    }
    return NULL;
}
