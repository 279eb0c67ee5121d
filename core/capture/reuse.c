#include "capture/reuse.h"

/* The first of the section's ranges that lies in the buffer, or else their count. */
static size_t first_range_in(const seen_section *section, uint32_t buffer) {
    size_t index = 0;
    while (index < section->range_count && section->ranges[index].buffer != buffer) index++;
    return index;
}

/* The check moves no other memory, so it takes any other address for a constant. */
static bool is_moved(const observation *run, uint32_t buffer) {
    return buffer != NONE && !run->buffers.items[buffer].is_static;
}

static bool are_alike_buffers(const observation *run, uint32_t a, uint32_t b) {
    if (!is_moved(run, a) || !is_moved(run, b)) return a == b;
    const seen_buffer *first = &run->buffers.items[a], *second = &run->buffers.items[b];
    return first->size == second->size && buffer_skew(first) == buffer_skew(second);
}

static bool are_alike(const observation *run, const seen_section *a, const seen_section *b) {
    if (a->function != b->function || a->flags != b->flags || a->code != b->code ||
        a->parameters != b->parameters || a->range_count != b->range_count || a->block_size != b->block_size)
        return false;
    for (size_t i = 0; i < a->range_count; i++) {
        const seen_range *first = &a->ranges[i], *second = &b->ranges[i];
        if (first->access != second->access || first->offset != second->offset ||
            first->size != second->size || !are_alike_buffers(run, first->buffer, second->buffer) ||
            first_range_in(a, first->buffer) != first_range_in(b, second->buffer))
            return false;
    }
    return !a->block_size || memcmp(a->block, b->block, a->block_size) == 0;
}

static gtree_status search(invocation *self, seen_section *section) {
    const observation *run = self->seen;
    uint64_t hash = (uintptr_t)section->function;
    if (section->block_size) hash = hash_bytes(hash, section->block, section->block_size);
    for (const seen_range *each = section->ranges; each != section->ranges + section->range_count; each++) {
        /* Which buffer an empty range is found in depends on where the buffers lie. */
        if (!each->size) return GTREE_OK;
        hash = hash_word(hash_word(hash, each->offset), each->size);
        hash = hash_word(hash, is_moved(run, each->buffer) ? NONE : each->buffer);
    }
    size_t cursor = 0;
    for (uintptr_t number; (number = (uintptr_t)table_next(&self->originals, hash, &cursor));) {
        if (!are_alike(run, &run->sections.items[number - 1], section)) continue;
        section->original = (uint32_t)number - 1;
        return GTREE_OK;
    }
    return table_insert(&self->originals, hash, (void *)(uintptr_t)run->sections.count);
}

gtree_status reuse_find_original(invocation *self) {
    const size_t index = self->seen->sections.count - 1;
    seen_section *sections = self->seen->sections.items, *section = &sections[index];
    if (!self->reuses_sections || !(section->flags & GTREE_CAPTURED_REUSABLE)) return GTREE_OK;
    if (!self->earlier)
        GTREE_TRY(search(self, section));
    else if (index < self->earlier->sections.count)
        section->original = self->earlier->sections.items[index].original;
    if (section->original != NONE) sections[section->original].is_original = true;
    return GTREE_OK;
}

void reuse_share_rungs(findings *known, const observation *base) {
    uint8_t *rungs = known->rungs.items;
    for (size_t i = 0; i < base->sections.count; i++) {
        const uint32_t original = base->sections.items[i].original;
        if (original != NONE) rungs[i] = MAX(rungs[i], rungs[original]);
    }
}

bool reuse_is_sound(const findings *known, const observation *base) {
    const seen_section *sections = base->sections.items;
    for (size_t i = 0; i < base->sections.count; i++) {
        const uint32_t original = sections[i].original;
        if (original != NONE && (known->needs_body.items[i] || known->needs_body.items[original] ||
                                 !are_alike(base, &sections[original], &sections[i])))
            return false;
    }
    for (size_t i = 0; i < known->uses.count; i++) {
        const value_use *use = &known->uses.items[i];
        const uint32_t index = base->nodes.items[use->node].section;
        if (use->kind != USE_ADDRESS || index == NONE) continue;
        const seen_section *section = &sections[index];
        if (section->is_original && first_range_in(section, use->source) == section->range_count)
            return false;
    }
    return true;
}

uint32_t reuse_counterpart(const observation *base, const seen_section *section, uint32_t index) {
    if (index == NONE) return NONE;
    return section->ranges[first_range_in(&base->sections.items[section->original], index)].buffer;
}
