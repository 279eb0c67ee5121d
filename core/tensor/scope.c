/* The host's references. In a scope they are told apart from the scope's own, so releasing early is safe. */
#include "tensor/scope.h"

void scope_add(gtree_stream *stream, gtree_tensor *tensor) {
    tensor->scope_depth = stream->scope_depth;
    tensor->scope_retains = 0;
    tensor->previous = NULL;
    tensor->next = stream->scoped;
    if (tensor->next) tensor->next->previous = tensor;
    stream->scoped = tensor;
}

void scope_remove(gtree_tensor *tensor) {
    if (tensor->next) tensor->next->previous = tensor->previous;
    *(tensor->previous ? &tensor->previous->next : &tensor->home->scoped) = tensor->next;
    tensor->scope_depth = 0;
}

void scope_unwind(gtree_stream *stream, uint32_t depth) {
    for (gtree_tensor *tensor; (tensor = stream->scoped) && tensor->scope_depth > depth;) {
        scope_remove(tensor);
        tensor_drop(tensor);
    }
    stream->scope_depth = depth;
}

gtree_status scope_too_deep(void) {
    return FAIL(GTREE_LIMIT_EXCEEDED, "bodies, ops and scopes are nested more than %d deep",
                GTREE_MAX_NESTING);
}

gtree_tensor *gtree_tensor_retain(gtree_tensor *tensor) {
    if (!tensor) return NULL;
    if (tensor->scope_depth) tensor->scope_retains++;
    return tensor_hold(tensor);
}

void gtree_tensor_release(gtree_tensor *tensor) {
    if (!tensor) return;
    if (tensor->scope_depth) {
        if (tensor->scope_retains)
            tensor->scope_retains--;
        else
            scope_remove(tensor);
    }
    tensor_drop(tensor);
}

gtree_status gtree_scope_begin(gtree_stream *stream) {
    REQUIRE(stream);
    if (stream->scope_depth >= GTREE_MAX_NESTING) return scope_too_deep();
    stream->scope_depth++;
    return GTREE_OK;
}

gtree_status gtree_scope_end(gtree_stream *stream, gtree_tensor *const *keep, size_t count) {
    REQUIRE(stream);
    if (count) REQUIRE(keep);
    if (stream->scope_depth == stream->locked_depth)
        return FAIL(GTREE_INVALID_STATE, "gtree_scope_end: no scope was begun here");
    /* The kept tensors wait in a list of their own, since the stream's stays in order of depth. */
    gtree_tensor *kept = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!keep[i] || keep[i]->home != stream || keep[i]->scope_depth != stream->scope_depth) continue;
        scope_remove(keep[i]);
        keep[i]->next = kept;
        kept = keep[i];
    }
    scope_unwind(stream, stream->scope_depth - 1);
    for (gtree_tensor *next; kept; kept = next) {
        const uint32_t retains = kept->scope_retains;
        next = kept->next;
        scope_publish(stream, kept)->scope_retains = retains;
    }
    return GTREE_OK;
}
