/* Scopes: a stream's list of the tensors whose first reference it will release. */
#ifndef GTREE_TENSOR_SCOPE_H
#define GTREE_TENSOR_SCOPE_H

#include "tensor/stream.h"

void scope_add(gtree_stream *stream, gtree_tensor *tensor);

/* Passes the scope's reference to the caller. */
void scope_remove(gtree_tensor *tensor);

/* Hands a new tensor to the host: through the current scope, if there is one. */
static inline gtree_tensor *scope_publish(gtree_stream *stream, gtree_tensor *tensor) {
    if (stream->scope_depth && tensor) scope_add(stream, tensor);
    return tensor;
}

gtree_status scope_too_deep(void);

/* Opens the scope of a body or an op, which the host cannot end. */
typedef struct scope_mark {
    uint32_t depth;
    uint32_t locked_depth;
} scope_mark;

static inline gtree_status scope_enter(gtree_stream *stream, scope_mark *mark) {
    *mark = (scope_mark){stream->scope_depth, stream->locked_depth};
    if (UNLIKELY(stream->scope_depth >= GTREE_MAX_NESTING)) return scope_too_deep();
    stream->locked_depth = ++stream->scope_depth;
    return GTREE_OK;
}

/* Ends every scope deeper than `depth`. */
void scope_unwind(gtree_stream *stream, uint32_t depth);

/* Also ends any scope that the host left open inside it. */
static inline void scope_leave(gtree_stream *stream, scope_mark mark) {
    if (stream->scoped) scope_unwind(stream, mark.depth);
    stream->scope_depth = mark.depth;
    stream->locked_depth = mark.locked_depth;
}

#endif
