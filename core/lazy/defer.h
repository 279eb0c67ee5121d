/* The hot path of a lazy stream: one call follows the trie. */
#ifndef GTREE_LAZY_DEFER_H
#define GTREE_LAZY_DEFER_H

#include "lazy/lazy.h"
#include "tensor/sharing.h"
#include "tree/match.h"

/* Finds or adds the input for a tensor that is no deferred result of this stream. */
gtree_status defer_find_input(gtree_stream *stream, gtree_tensor *tensor, uint64_t *index);

/* All that is unusual about committing to a node: writes, outside tensors, parameters. */
gtree_status defer_prepare_effects(gtree_stream *stream, const step *next, const trie_node *found);
void defer_commit_effects(gtree_stream *stream, const step *next, const trie_node *found);

gtree_status defer_begin_work(gtree_stream *stream);
gtree_status defer_flush_at_once(gtree_stream *stream, const step *next, gtree_tensor **outputs);
gtree_status defer_slowly(gtree_stream *stream, step *next, size_t known_inputs, gtree_tensor **outputs);

static inline bool is_same_input(const gtree_tensor *a, const gtree_tensor *b) {
    return a == b ||
           (a->storage == b->storage && a->offset == b->offset && a->layout.bytes == b->layout.bytes);
}

HOT gtree_status defer_name_operands(gtree_stream *stream, const step *next) {
    const lazy *self = stream->lazy;
    uint64_t *word = self->words.items;
    for (uint32_t i = 0; i < next->operand_count; i++, word += OPERAND_WORDS) {
        gtree_tensor *operand = next->operands[i];
        storage *used = operand->storage;
        uint64_t index;
        if (storage_is_exclusive(used, stream) && (index = used->index) < self->inputs.count &&
            is_same_input(self->inputs.items[index], operand)) {
            word[0] = index << 1;
            word[1] = tensor_alignment(operand);
        } else if (used->base.home == stream && used->place == PLACE_DEFERRED) {
            word[0] = (uint64_t)used->index << 1 | IS_RESULT;
            word[1] = operand->offset;
        } else {
            const gtree_status status = defer_find_input(stream, operand, &word[0]);
            if (UNLIKELY(status != GTREE_OK)) return error_context(status, "%s: operand %u", next->name, i);
            word[0] <<= 1;
            word[1] = tensor_alignment(operand);
        }
    }
    return GTREE_OK;
}

/* Nothing has changed if this fails, unless it had to flush. */
HOT gtree_status defer_commit(gtree_stream *stream, const step *next, trie_node *found,
                              gtree_tensor **outputs) {
    lazy *self = stream->lazy;
    const tape *fragment = found->fragment;
    const bool has_effects = fragment->written.count | fragment->outsides.count | found->parameters;
    if (UNLIKELY(has_effects)) GTREE_TRY(defer_prepare_effects(stream, next, found));
    GTREE_TRY(ARRAY_RESERVE(self->results, self->results.count + next->output_count));
    GTREE_TRY(handles_reserve(stream, next->output_count, 0));
    if (UNLIKELY(!stream->has_deferred)) GTREE_TRY(defer_begin_work(stream));
    if (UNLIKELY(has_effects)) defer_commit_effects(stream, next, found);
    for (uint32_t i = 0; i < next->output_count; i++) {
        storage *made = storage_take(stream, &fragment->results.items[i].layout);
        made->place = PLACE_DEFERRED;
        made->index = (uint32_t)self->results.count;
        SET_RELAXED(made->deferred, GTREE_WRITE);
        SET_RELAXED(made->version, fragment->results.items[i].writes);
        SET_RELAXED(made->base.references, 2);
        self->results.items[self->results.count++] = made;
        outputs[i] = &made->base;
    }
    found->used = self->clock;
    self->cursor = found;
    self->depth++;
    return UNLIKELY(self->touches_host_memory) ? defer_flush_at_once(stream, next, outputs) : GTREE_OK;
}

/* The words after the operands' are set. */
HOT gtree_status defer(gtree_stream *stream, step *next, gtree_tensor **outputs) {
    lazy *self = stream->lazy;
    if (UNLIKELY(self->depth >= self->max_depth)) GTREE_TRY(lazy_flush(stream));
    const size_t known_inputs = self->inputs.count;
    gtree_status status = defer_name_operands(stream, next);
    trie_node *latest = self->cursor->child;
    if (LIKELY(status == GTREE_OK)) {
        if (UNLIKELY(!latest || !trie_same_structure(latest, next, self->words.items) ||
                     (next->scalar_count && !trie_same_scalars(latest, next, latest->parameters))))
            return defer_slowly(stream, next, known_inputs, outputs);
        stream->tree->lazy.counts.trie_hits++;
        status = defer_commit(stream, next, latest, outputs);
    }
    if (UNLIKELY(status != GTREE_OK)) lazy_truncate_inputs(stream, known_inputs);
    return status;
}

#endif
