/* Hands the deferred work to the tree, as a call whose signature is its place in the trie and the results
 * that are held. */
#include "base/timeline.h"
#include "lazy/lazy.h"
#include "tensor/cache.h"
#include "tensor/sharing.h"
#include "tree/body.h"
#include "tree/match.h"

#include <stdio.h>

void lazy_truncate_inputs(gtree_stream *stream, size_t count) {
    lazy *self = stream->lazy;
    self->touches_host_memory = false;
    while (self->inputs.count > count) {
        gtree_tensor *input = self->inputs.items[--self->inputs.count];
        table_remove(&self->more_inputs, lazy_input_key(input), (void *)(self->inputs.count + 1));
        bool is_still_used = false;
        for (size_t i = 0; i < count && !is_still_used; i++)
            is_still_used = self->inputs.items[i]->storage == input->storage;
        if (!is_still_used) SET_RELAXED(*sharing_deferred(stream, input->storage), 0);
        tensor_drop(input);
    }
}

/* A weak reference may be locked at any moment. The count is read first, since a thread could start to watch
 * and then let go. */
static inline bool is_reachable(storage *made) {
    return storage_is_held(made) || RELAXED(made->special);
}

void lazy_forget(gtree_stream *stream) {
    lazy *self = stream->lazy;
    for (size_t i = 0; i < self->results.count; i++) {
        storage *each = self->results.items[i];
        SET_RELAXED(each->deferred, 0);
        const bool was_placed = each->place != PLACE_DEFERRED;
        if (!was_placed) each->place = PLACE_FAILED;
        /* Most are temporaries that nothing else leads to, which need no atomic step to be recycled. */
        if (!was_placed && !is_reachable(each))
            spares_push(&stream->spare_storages, &each->base);
        else
            tensor_drop(&each->base);
    }
    lazy_truncate_inputs(stream, 0);
    self->results.count = self->parameters.count = self->depth = 0;
    self->cursor = self->root;
    self->shadow = NULL;
    self->novelty[0] = '\0';
    self->has_failed = false;
    self->clock++;
    stream->device->deferring_streams -= stream->has_deferred;
    stream->has_deferred = false;
    stream->deferred_uploads = 0;
    kept_block *blocks = self->blocks;
    self->blocks = NULL;
    if (blocks) stream_retire(stream, block_destroy_all, blocks);
}

static gtree_status find_held(lazy *self) {
    self->held.count = 0;
    GTREE_TRY(ARRAY_RESERVE(self->held, self->results.count + 1));
    GTREE_TRY(ARRAY_RESERVE(self->held_results, self->results.count));
    size_t count = 0;
    for (size_t i = 0; i < self->results.count; i++) {
        if (!is_reachable(self->results.items[i])) continue;
        self->held_results.items[count] = self->results.items[i];
        self->held.items[count++] = (uint32_t)i;
    }
    self->held.count = count;
    return GTREE_OK;
}

/* Pieces of a body that reads values count as that function's. */
static gtree_status add_variant(gtree_stream *stream, const call *now, variant **added) {
    const frame *outermost = stream->frame;
    while (outermost && outermost->outer) outermost = outermost->outer;
    routine *owner;
    tape *joined;
    GTREE_TRY(tree_routine(stream, outermost ? outermost->function : NULL, &owner));
    const char *novelty = stream->lazy->novelty;
    snprintf(stream->tree->novelty, sizeof stream->tree->novelty, "%s",
             *novelty ? novelty : "it ends at a new place, or other results are held");
    const uint64_t start = timeline_now();
    GTREE_TRY(lazy_join(stream, &joined));
    timeline_span(start, stream->id, "trace", owner->name, stream->tree->novelty);
    owner->counts.traces++;
    return tree_add_variant(stream, owner, now, joined, added);
}

static gtree_status submit(gtree_stream *stream, call *now) {
    lazy *self = stream->lazy;
    GTREE_TRY(find_held(self));
    /* Every input counts as donated: if the host has let go of one, its range may be reused. */
    *now = (call){self->cursor,
                  self->cursor->id,
                  self->inputs.items,
                  (uint32_t)self->inputs.count,
                  NULL,
                  GTREE_INPUT_DONATED,
                  self->parameters.items,
                  self->held.items,
                  self->held.count * sizeof(uint32_t),
                  self->held_results.items};
    node *fitting = tree_predict(stream, now);
    variant *wanted = fitting ? fitting->variant : tree_find(stream, now, &fitting);
    if (fitting) return node_run(stream, fitting, now);
    if (!wanted) GTREE_TRY(add_variant(stream, now, &wanted));
    return tree_run(stream, wanted, NULL, now);
}

gtree_status lazy_flush(gtree_stream *stream) {
    lazy *self = stream->lazy;
    if (!stream->has_deferred || self->is_flushing) return GTREE_OK;
    GTREE_TRY(queue_refuse_capture(&stream->queue, "submitting deferred work"));
    call now = {0};
    self->is_flushing = true;
    const gtree_status status = submit(stream, &now);
    self->is_flushing = false;
    if (status != GTREE_OK) {
        for (size_t i = 0; i < self->held.count; i++)
            cache_revoke(stream, self->held_results.items[i], PLACE_DEFERRED);
        if (!now.started && !self->has_failed && !stream->device->lost) {
            self->has_failed = true;
            return error_context(status, "the deferred work is kept for one more try");
        }
        error_context(status, "the deferred work is dropped");
    }
    lazy_forget(stream);
    return status;
}
