/* How one call follows the trie. */
#ifndef GTREE_LAZY_DEFER_H
#define GTREE_LAZY_DEFER_H

#include "lazy/lazy.h"
#include "tensor/sharing.h"
#include "tree/match.h"

/* Any call. The words after the operands' are set. Nothing has changed if it fails, unless it had to flush.
 */
gtree_status defer(gtree_stream *stream, step *next, gtree_tensor **outputs);

/* Finds or adds the input for a tensor that is no deferred result of this stream. */
gtree_status defer_find_input(gtree_stream *stream, gtree_tensor *tensor, uint64_t *index);

/* repeat.c: the hot path, for a call that does what followed the cursor last time. False leaves it to defer.
 */
bool lazy_repeat_op(gtree_stream *stream, const gtree_apply_desc *desc);
bool lazy_repeat_launch(gtree_stream *stream, const gtree_launch_desc *desc);

/* A command's words after its operands' start with this head, and a launch's go on with its shape. Then each
 * argument has a summary, which for bytes that are no scalar is followed by their size and themselves. */
enum { SHAPE_WORDS = 1 + (sizeof(gtree_launch_shape) + 7) / 8 };

static inline uint64_t command_head(gtree_command_kind kind, size_t argument_count, bool has_attributes) {
    return kind | (uint64_t)has_attributes << 8 | argument_count << 16;
}

/* `detail` is a tensor's access, or the dtype of an argument that counts as a scalar. */
static inline uint64_t argument_summary(gtree_argument_kind kind, uint32_t detail) {
    return (uint32_t)kind | (uint64_t)detail << 32;
}

/* The scalar that an argument counts as. */
gtree_scalar lazy_scalar_of(const gtree_argument *argument);

static inline bool is_same_input(const gtree_tensor *a, const gtree_tensor *b) {
    return a == b ||
           (a->storage == b->storage && a->offset == b->offset && a->layout.bytes == b->layout.bytes);
}

/* Other streams learn from this that they must flush this one first. */
static inline void defer_mark(const gtree_stream *stream, storage *used, gtree_access access) {
    atomic_uchar *deferred = sharing_deferred(stream, used);
    SET_RELAXED(*deferred, (unsigned char)(RELAXED(*deferred) | access));
}

/* All of a call's commitment that can fail. */
HOT gtree_status defer_reserve(gtree_stream *stream, const trie_node *found, gtree_tensor *const *operands,
                               size_t output_count) {
    lazy *self = stream->lazy;
    const tape *fragment = found->fragment;
    for (size_t i = 0; i < fragment->written.count; i++) {
        storage *target = tape_external(fragment, operands, fragment->written.items[i]);
        /* With a deferred write here already, no other stream has anything deferred. */
        if (!(target->base.home == stream && (RELAXED(target->deferred) & GTREE_WRITE)))
            GTREE_TRY(stream_use(stream, target, GTREE_WRITE));
    }
    if (found->parameters)
        GTREE_TRY(ARRAY_RESERVE(self->parameters, self->parameters.count + fragment->parameter_count));
    GTREE_TRY(ARRAY_RESERVE(self->results, self->results.count + output_count));
    return handles_reserve(stream, output_count, 0);
}

HOT void defer_commit(gtree_stream *stream, trie_node *found, gtree_tensor *const *operands,
                      const gtree_scalar *scalars, gtree_tensor **outputs, size_t output_count) {
    lazy *self = stream->lazy;
    const tape *fragment = found->fragment;
    for (size_t i = 0; i < fragment->written.count; i++) {
        storage *target = tape_external(fragment, operands, fragment->written.items[i]);
        storage_count_writes(target, fragment->buffers.items[fragment->written.items[i]].writes);
        defer_mark(stream, target, GTREE_WRITE);
    }
    for (uint64_t bits = found->parameters; bits; bits &= bits - 1)
        self->parameters.items[self->parameters.count++] = scalars[__builtin_ctzll(bits)];
    for (size_t i = 0; i < output_count; i++) {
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
}

#endif
