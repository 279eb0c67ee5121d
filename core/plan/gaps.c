/* The free space as a treap by address. A node's priority is a hash of its number, so the depth of the
 * tree, and of the recursion, is logarithmic. */
#include "plan/gaps.h"

#include "base/table.h"

static uint64_t priority(uint32_t node) {
    return hash_word(hash_word(0, node), 1);
}

static uint32_t refresh(plan_gap *nodes, uint32_t node) {
    plan_gap *gap = &nodes[node];
    const uint64_t children = MAX(nodes[gap->below].largest, nodes[gap->above].largest);
    gap->largest = MAX(gap->size, children);
    return node;
}

static uint32_t join(plan_gap *nodes, uint32_t low, uint32_t high) {
    if (!low || !high) return low | high;
    if (priority(low) > priority(high)) {
        nodes[low].above = join(nodes, nodes[low].above, high);
        return refresh(nodes, low);
    }
    nodes[high].below = join(nodes, low, nodes[high].below);
    return refresh(nodes, high);
}

/* Splits the tree at the range `given`, which swallows the gaps that it touches. */
static void split(plan_gap *nodes, uint32_t node, plan_gap *given, uint32_t *low, uint32_t *high) {
    if (!node) {
        *low = *high = 0;
        return;
    }
    plan_gap *gap = &nodes[node];
    if (gap->start + gap->size < given->start) {
        split(nodes, gap->above, given, &gap->above, high);
        *low = refresh(nodes, node);
    } else if (given->start + given->size < gap->start) {
        split(nodes, gap->below, given, low, &gap->below);
        *high = refresh(nodes, node);
    } else {
        given->start = MIN(given->start, gap->start);
        given->size += gap->size;
        split(nodes, join(nodes, gap->below, gap->above), given, low, high);
    }
}

void plan_gaps_give(plan_gaps *gaps, uint64_t start, uint64_t size) {
    plan_gap *nodes = gaps->nodes;
    const uint32_t node = ++gaps->used;
    uint32_t low = 0;
    uint32_t high = 0;
    nodes[node] = (plan_gap){.start = start, .size = size};
    split(nodes, gaps->root, &nodes[node], &low, &high);
    gaps->root = join(nodes, join(nodes, low, refresh(nodes, node)), high);
}

static uint32_t take(plan_gap *nodes, uint32_t node, uint64_t size, uint64_t *start) {
    plan_gap *gap = &nodes[node];
    if (nodes[gap->below].largest >= size) {
        gap->below = take(nodes, gap->below, size, start);
    } else if (gap->size < size) {
        gap->above = take(nodes, gap->above, size, start);
    } else {
        *start = gap->start;
        gap->start += size;
        gap->size -= size;
        if (!gap->size) return join(nodes, gap->below, gap->above);
    }
    return refresh(nodes, node);
}

uint64_t plan_gaps_take(plan_gaps *gaps, uint64_t size) {
    uint64_t start = 0;
    gaps->root = take(gaps->nodes, gaps->root, size, &start);
    return start;
}
