#include "lazy/defer.h"

/* Other streams learn from this that they must flush this one first. */
static void mark(const gtree_stream *stream, storage *used, gtree_access access) {
    atomic_uchar *deferred = sharing_deferred(stream, used);
    SET_RELAXED(*deferred, (unsigned char)(RELAXED(*deferred) | access));
}

static bool is_input(const lazy *self, uint64_t index, const gtree_tensor *tensor) {
    return index < self->inputs.count && is_same_input(self->inputs.items[index], tensor);
}

gtree_status defer_find_input(gtree_stream *stream, gtree_tensor *tensor, uint64_t *index) {
    lazy *self = stream->lazy;
    storage *used = tensor->storage;
    GTREE_TRY(stream_use(stream, used, GTREE_READ));
    const bool is_home = used->base.home == stream;
    if (is_home && is_input(self, *index = used->index, tensor)) return GTREE_OK;
    size_t cursor = 0;
    for (const void *entry; (entry = table_next(&self->more_inputs, lazy_input_key(tensor), &cursor));)
        if (is_input(self, *index = (uintptr_t)entry - 1, tensor)) return GTREE_OK;

    *index = self->inputs.count;
    GTREE_TRY(ARRAY_RESERVE(self->inputs, *index + 1));
    if (is_home && !(used->index < *index && self->inputs.items[used->index]->storage == used))
        used->index = (uint32_t)*index;
    else
        GTREE_TRY(table_insert(&self->more_inputs, lazy_input_key(tensor), (void *)(uintptr_t)(*index + 1)));
    self->inputs.items[self->inputs.count++] = tensor_hold(tensor);
    mark(stream, used, GTREE_READ);
    /* The host could change or read such memory behind our back, so the work may not wait. */
    self->touches_host_memory |= used->exposed && !(stream->settings.flags & GTREE_STREAM_DEFER_HOST_MEMORY);
    return GTREE_OK;
}

gtree_status defer_prepare_effects(gtree_stream *stream, const step *next, const trie_node *found) {
    lazy *self = stream->lazy;
    const tape *fragment = found->fragment;
    /* Outside tensors count as inputs too, so that they are marked and unmarked with the rest. */
    for (size_t i = 0; i < fragment->outsides.count; i++) {
        uint64_t index;
        GTREE_TRY(defer_find_input(
            stream, &fragment->buffers.items[fragment->outsides.items[i]].outside->base, &index));
    }
    for (size_t i = 0; i < fragment->written.count; i++)
        GTREE_TRY(stream_use(stream, tape_external(fragment, next->operands, fragment->written.items[i]),
                             GTREE_WRITE));
    return ARRAY_RESERVE(self->parameters, self->parameters.count + fragment->parameter_count);
}

void defer_commit_effects(gtree_stream *stream, const step *next, const trie_node *found) {
    lazy *self = stream->lazy;
    const tape *fragment = found->fragment;
    tape_count_writes(fragment, next->operands);
    for (size_t i = 0; i < fragment->written.count; i++)
        mark(stream, tape_external(fragment, next->operands, fragment->written.items[i]), GTREE_WRITE);
    for (uint64_t bits = found->parameters; bits; bits &= bits - 1)
        self->parameters.items[self->parameters.count++] = next->scalars[__builtin_ctzll(bits)];
}

gtree_status defer_begin_work(gtree_stream *stream) {
    if (stream->device->lost) return device_report_loss(stream->device);
    stream->has_deferred = true;
    stream->device->deferring_streams++;
    return GTREE_OK;
}

gtree_status defer_flush_at_once(gtree_stream *stream, const step *next, gtree_tensor **outputs) {
    gtree_status status = lazy_flush(stream);
    if (status != GTREE_OK && stream->has_deferred) status = lazy_flush(stream);
    for (uint32_t i = 0; status != GTREE_OK && i < next->output_count; i++) tensor_drop(outputs[i]);
    return status;
}

gtree_status defer_slowly(gtree_stream *stream, step *next, size_t known_inputs, gtree_tensor **outputs) {
    trie_node *found = NULL;
    bool needs_flush = false;
    gtree_status status = trie_advance(stream, next, &found, &needs_flush);
    if (status != GTREE_OK && needs_flush) {
        lazy_truncate_inputs(stream, known_inputs);
        GTREE_TRY(lazy_flush(stream));
        known_inputs = 0;
        status = defer_name_operands(stream, next);
        if (status == GTREE_OK) status = trie_advance(stream, next, &found, &needs_flush);
    }
    if (status == GTREE_OK) status = defer_commit(stream, next, found, outputs);
    if (status != GTREE_OK) lazy_truncate_inputs(stream, known_inputs);
    return status;
}
