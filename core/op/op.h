/* An op together with the implementation that a stream chose for it. */
#ifndef GTREE_OP_OP_H
#define GTREE_OP_OP_H

#include "tensor/stream.h"

typedef struct op_binding {
    gtree_op_desc op;
    gtree_op_implementation implementation;
    const backend_entry *dry_run_target;
} op_binding;

gtree_status op_bind(gtree_stream *stream, const char *name, const op_binding **binding);
void op_free_bindings(gtree_stream *stream);

/* Runs the shape rule, makes the outputs and issues the commands, all through the stream's sink. */
gtree_status op_expand(gtree_stream *stream, const op_binding *binding, const gtree_apply_desc *call,
                       gtree_tensor **outputs);

#endif
