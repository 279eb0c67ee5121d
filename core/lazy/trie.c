/* The trie's slow paths: forks, scalars that become parameters, and its budget. */
#include "lazy/lazy.h"
#include "op/scalar.h"
#include "tape/trace.h"

#include <stdio.h>

/* A scalar becomes a parameter at its third value. */
enum { CHANGES_BEFORE_PARAMETER = 2 };

gtree_status lazy_create(gtree_stream *stream) {
    TRY_ALLOCATE(stream->lazy, 1);
    lazy *self = stream->lazy;
    TRY_ALLOCATE(self->root, 1);
    self->cursor = self->root;
    /* One path always fits in the trie, with room to spare. */
    self->max_depth = MAX(MIN(stream->settings.max_deferred, stream->settings.max_trie_nodes / 2), 1);
    return ARRAY_RESERVE(self->words, (size_t)OPERAND_WORDS * GTREE_MAX_OP_INPUTS);
}

static void node_destroy(gtree_stream *stream, trie_node *gone) {
    tape_free(stream, gone->fragment);
    host_free(gone);
}

void lazy_free(gtree_stream *stream) {
    lazy *self = stream->lazy;
    if (!self) return;
    for (size_t i = 0; i < self->nodes.count; i++) node_destroy(stream, self->nodes.items[i]);
    ARRAY_FREE(self->nodes);
    ARRAY_FREE(self->words);
    ARRAY_FREE(self->inputs);
    ARRAY_FREE(self->results);
    ARRAY_FREE(self->parameters);
    ARRAY_FREE(self->operands);
    ARRAY_FREE(self->scalars);
    ARRAY_FREE(self->held);
    ARRAY_FREE(self->held_results);
    table_free(&self->more_inputs);
    table_free(&self->by_hash);
    host_free(self->root);
    host_free(self);
}

/* Evicts the nodes last passed before `threshold`, or only those of them that were never hit. A parent is
 * passed whenever its child is, so no subtree is left without one. */
static void evict(gtree_stream *stream, uint64_t threshold, bool only_unhit) {
    lazy *self = stream->lazy;
    for (size_t i = 0; i < self->nodes.count; i++) {
        trie_node *each = self->nodes.items[i];
        each->is_doomed = each->used < threshold && (!only_unhit || each->used == each->born);
        if (!each->is_doomed) continue;
        table_remove(&self->by_hash, each->hash, each);
        each->parent->child_count--;
        if (each->parent->child == each) each->parent->child = NULL;
    }
    size_t kept = 0;
    for (size_t i = 0; i < self->nodes.count; i++) {
        if (self->nodes.items[i]->is_doomed)
            node_destroy(stream, self->nodes.items[i]);
        else
            self->nodes.items[kept++] = self->nodes.items[i];
    }
    self->nodes.count = kept;
    self->shadow = NULL;
}

/* Frees a quarter of the budget at a time, which spreads the cost. The current path is never touched. */
static void make_room(gtree_stream *stream) {
    lazy *self = stream->lazy;
    const size_t budget = stream->settings.max_trie_nodes, goal = budget - (budget + 3) / 4;
    if (self->nodes.count < budget) return;
    evict(stream, self->clock, true);
    uint64_t threshold = self->clock;
    for (size_t i = 0; i < self->nodes.count; i++) threshold = MIN(threshold, self->nodes.items[i]->used);
    while (self->nodes.count > goal && threshold < self->clock) {
        threshold += (self->clock - threshold + 1) / 2;
        evict(stream, threshold, false);
    }
}

static bool is_in(uint64_t mask, uint32_t index) {
    return index < 64 && (mask >> index & 1);
}

/* Scalars whose bit is in `ignored` need only be of the same kind. */
static bool scalars_match(const trie_node *candidate, const step *next, uint64_t ignored) {
    gtree_scalar merged[GTREE_MAX_OP_ATTRIBUTES];
    for (uint32_t i = 0; i < next->scalar_count; i++) {
        const gtree_scalar *ours = &candidate->scalars[i], *theirs = &next->scalars[i];
        if (is_in(ignored, i) && ours->kind != theirs->kind) return false;
        if (next->same_scalars)
            merged[i] = is_in(ignored, i) ? *ours : *theirs;
        else if (!is_in(ignored, i) && !scalar_same(ours, theirs))
            return false;
    }
    return !next->same_scalars || next->same_scalars(candidate->scalars, merged, next->scalar_count);
}

/* An op's commands may depend on how its operands overlap the tensors that it captures. So a node that
 * captures any is reused only between calls whose operands are clear of them. */
static bool is_clear_of_outsides(const trie_node *candidate, const step *next) {
    const tape *fragment = candidate->fragment;
    for (size_t i = 0; i < fragment->outsides.count; i++)
        for (uint32_t k = 0; k < next->operand_count; k++)
            if (storages_may_meet(fragment->buffers.items[fragment->outsides.items[i]].outside,
                                  next->operands[k]->storage))
                return false;
    return true;
}

uint64_t trie_describe_overlaps(gtree_tensor *const *operands, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < i; k++)
            if (gtree_tensor_overlap(operands[i], operands[k]) != GTREE_DISJOINT)
                hash = hash_word(hash_word(hash, i << 16 | k),
                                 tensor_address(operands[i]) - tensor_address(operands[k]));
    return hash;
}

static bool same_structure(const trie_node *candidate, const step *next, const uint64_t *words) {
    if (candidate->identity != next->identity || candidate->word_count != next->word_count ||
        candidate->fragment->input_count != next->operand_count ||
        memcmp(candidate->words, words, next->word_count * sizeof *words) != 0)
        return false;
    for (uint32_t i = 0; i < next->operand_count; i++)
        if (!layout_equal(&candidate->fragment->inputs[i].layout, &next->operands[i]->layout)) return false;
    return trie_same_overlaps(candidate, next->operands, next->operand_count) && candidate->was_clear &&
           is_clear_of_outsides(candidate, next);
}

/* Of the parent, and of all that an equal or similar step must share. */
static uint64_t step_hash(const trie_node *parent, const step *next, const uint64_t *words) {
    uint64_t hash = hash_word(parent->id, (uintptr_t)next->identity);
    for (uint32_t i = 0; i < next->word_count; i++) hash = hash_word(hash, words[i]);
    for (uint32_t i = 0; i < next->operand_count; i++) hash = layout_hash(hash, &next->operands[i]->layout);
    for (uint32_t i = 0; !next->same_scalars && i < next->scalar_count; i++)
        if (!is_in(next->eligible, i)) hash = hash_word(hash, (uint64_t)next->scalars[i].value.integer);
    return hash;
}

/* A similar node differs from the step in eligible scalars at most. */
typedef enum likeness { EQUAL, SIMILAR } likeness;

static bool is_like(const trie_node *candidate, const step *next, const uint64_t *words, likeness wanted) {
    return same_structure(candidate, next, words) &&
           scalars_match(candidate, next, wanted == SIMILAR ? next->eligible : candidate->parameters);
}

/* Of several, it gives the one that was passed last. */
static trie_node *find_child(const lazy *self, const trie_node *parent, const step *next, likeness wanted) {
    const uint64_t *words = self->words.items;
    if (!parent || !parent->child_count) return NULL;
    if (parent->child && is_like(parent->child, next, words, wanted)) return parent->child;
    const uint64_t hash = step_hash(parent, next, words);
    trie_node *best = NULL;
    size_t cursor = 0;
    for (trie_node *each; (each = table_next(&self->by_hash, hash, &cursor));)
        if (each->parent == parent && (!best || each->used > best->used) &&
            is_like(each, next, words, wanted))
            best = each;
    return best;
}

/* The shadow lets every changing scalar on a path be counted in the same step, and not one after another. */
static void choose_parameters(lazy *self, const step *next, trie_node *made) {
    const trie_node *similar = self->shadow =
        find_child(self, self->cursor->child_count ? self->cursor : self->shadow, next, SIMILAR);
    if (!similar) return;
    uint64_t differing = 0;
    for (uint32_t i = 0; i < next->scalar_count; i++)
        if (is_in(next->eligible, i) && !scalar_same(&similar->scalars[i], &next->scalars[i]))
            differing |= UINT64_C(1) << i;
    made->changes = similar->changes + (differing != 0);
    made->parameters = similar->parameters | (made->changes >= CHANGES_BEFORE_PARAMETER ? differing : 0);
}

static gtree_status issue_traced(gtree_stream *stream, step *next, uint64_t parameters, trace *fragment,
                                 gtree_tensor **handles, gtree_scalar *scalars) {
    for (uint32_t i = 0; i < next->operand_count; i++) GTREE_TRY(trace_proxy(stream, i, &handles[i]));
    for (uint32_t i = 0, count = 0; i < next->scalar_count; i++)
        scalars[i] =
            is_in(parameters, i) ? scalar_placeholder(next->scalars[i].kind, count++) : next->scalars[i];
    gtree_tensor *outputs[GTREE_MAX_OP_OUTPUTS];
    next->was_issued = true;
    GTREE_TRY(next->issue(stream, next, handles, scalars, outputs));
    const gtree_status status = trace_set_outputs(stream, fragment, outputs, next->output_count);
    for (uint32_t i = 0; i < next->output_count; i++) tensor_drop(outputs[i]);
    return status;
}

static gtree_status trace_fragment(gtree_stream *stream, step *next, trie_node *made, bool *needs_flush) {
    trace fragment = {next->operands, next->operand_count, NULL,
                      (size_t)__builtin_popcountll(made->parameters), "which an op may not do"};
    gtree_tensor **proxies = host_allocate(next->operand_count, sizeof *proxies);
    gtree_scalar *scalars = host_allocate(next->scalar_count, sizeof *scalars);
    gtree_status status = proxies && scalars ? trace_begin(stream, &fragment) : GTREE_OUT_OF_MEMORY;
    if (status == GTREE_OK) {
        status = issue_traced(stream, next, made->parameters, &fragment, proxies, scalars);
        for (uint32_t i = 0; i < next->operand_count && proxies[i]; i++) tensor_drop(proxies[i]);
        trace_end(stream, &fragment);
    }
    made->fragment = fragment.tape;
    *needs_flush = fragment.needs_flush;
    host_free(proxies);
    host_free(scalars);
    return status;
}

static void note_novelty(gtree_stream *stream, const step *next) {
    lazy *self = stream->lazy;
    gtree_statistics *counts = &stream->tree->lazy.counts;
    counts->trie_misses++;
    counts->trie_forks += self->cursor->child_count != 0;
    counts->trie_nodes = self->nodes.count;
    if (self->novelty[0]) return;
    char caller[CALLER_SIZE];
    runtime_describe_caller(stream->device->runtime, caller);
    const char *what = !self->cursor->child_count ? "is new"
                       : self->shadow             ? "has another scalar"
                                                  : "is another op, or has other operands";
    snprintf(self->novelty, sizeof self->novelty, "call %u, %.100s%s, %s", self->depth, next->name, caller,
             what);
}

static void find_shortcuts(const lazy *self, const step *next, trie_node *made) {
    made->shortcuts = (shortcut *)(made->scalars + next->scalar_count);
    made->follows_outsides = made->parent->follows_outsides || made->fragment->outsides.count;
    for (uint32_t i = 0; i < next->operand_count; i++) {
        const gtree_tensor *operand = next->operands[i];
        const uint64_t word = made->words[(size_t)OPERAND_WORDS * i];
        const uint32_t index = (uint32_t)(word >> 1);
        const bool is_known_input = !(word & IS_RESULT) && !made->follows_outsides &&
                                    index < next->known_inputs && operand == self->inputs.items[index];
        made->shortcuts[i] = (shortcut){(word & IS_RESULT) && tensor_is_base(operand) ? index : NONE,
                                        is_known_input ? index : NONE, operand->layout.flags};
    }
}

static gtree_status add_node(gtree_stream *stream, step *next, trie_node **added, bool *needs_flush) {
    lazy *self = stream->lazy;
    make_room(stream);
    GTREE_TRY(ARRAY_RESERVE(self->nodes, self->nodes.count + 1));
    GTREE_TRY(table_reserve(&self->by_hash, self->nodes.count + 1));
    trie_node *made = host_allocate(1, sizeof *made + next->word_count * sizeof(uint64_t) +
                                           next->scalar_count * sizeof(gtree_scalar) +
                                           next->operand_count * sizeof(shortcut));
    if (!made) return GTREE_OUT_OF_MEMORY;
    *made = (trie_node){.parent = self->cursor,
                        .identity = next->identity,
                        .word_count = next->word_count,
                        .scalar_count = next->scalar_count,
                        .used = self->clock,
                        .born = self->clock,
                        .id = ++self->last_id,
                        .hash = step_hash(self->cursor, next, self->words.items),
                        .scalars = (gtree_scalar *)(made->words + next->word_count)};
    memcpy(made->words, self->words.items, next->word_count * sizeof(uint64_t));
    for (uint32_t i = 0; i < next->scalar_count; i++) made->scalars[i] = next->scalars[i];
    choose_parameters(self, next, made);
    const gtree_status status = trace_fragment(stream, next, made, needs_flush);
    if (status != GTREE_OK) {
        node_destroy(stream, made);
        return status;
    }
    find_shortcuts(self, next, made);
    made->path_weight =
        made->parent->path_weight + MAX(made->fragment->commands.count, made->fragment->buffers.count / 4);
    if (made->fragment->was_compared)
        made->overlaps = trie_describe_overlaps(next->operands, next->operand_count);
    made->op = next->op;
    made->is_repeatable = !made->fragment->outsides.count && !next->same_scalars;
    made->was_clear = is_clear_of_outsides(made, next);
    self->nodes.items[self->nodes.count++] = *added = made;
    table_insert(&self->by_hash, made->hash, made);
    note_novelty(stream, next);
    self->cursor->child_count++;
    return GTREE_OK;
}

gtree_status trie_advance(gtree_stream *stream, step *next, trie_node **found, bool *needs_flush) {
    lazy *self = stream->lazy;
    if ((*found = find_child(self, self->cursor, next, EQUAL)))
        stream->tree->lazy.counts.trie_hits++;
    else
        GTREE_TRY(add_node(stream, next, found, needs_flush));
    self->cursor->child = *found;
    return GTREE_OK;
}
