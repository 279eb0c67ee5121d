/* What every op is made of, and how it launches kernels. */
#ifndef NN_OP_H
#define NN_OP_H

#include "cpu/loops.h"
#include "kernel_list.h"
#include "kernels/walk.h"

#include <graphtree/plugin.h>

typedef struct nn_op {
    gtree_op_desc desc;
    gtree_status (*emit)(const gtree_op_context *context);
    nn_kernel kernel;
    gtree_dtype parameter_dtype; /* As the kernel takes its parameter attributes. Default f32. */
    bool elementwise;            /* An item touches one element of each operand. */
} nn_op;

/* An op in one kernel format: the `user` of each implementation. */
typedef struct nn_binding {
    const nn_op *op;
    const gtree_kernel_desc *kernels;
    const nn_loops *loops; /* NULL unless the format is "c". */
} nn_binding;

/* Each list ends in an op with no name. */
extern const nn_op nn_elementwise_ops[], nn_row_ops[], nn_indexed_ops[], nn_product_ops[], nn_attention_ops[];
extern const gtree_host *nn_host;

#define NN_DESC(text, rule, ...) \
    .desc = {GTREE_SIZED(gtree_op_desc), .name = "nn." text, .shape_rule = (rule), __VA_ARGS__}
#define NN_REFUSE(...) nn_host->fail(GTREE_INVALID_ARGUMENT, __VA_ARGS__)

static inline const nn_binding *nn_binding_of(const gtree_op_context *context) {
    return context->user;
}

gtree_status nn_launch_items(const gtree_op_context *context, const gtree_kernel_desc *kernel, int64_t items,
                             const gtree_argument *arguments, size_t count);

/* Launches a kernel by name over a walk, with the arguments that follow it. */
#define NN_LAUNCH(context, kernel, walk, ...)                                                     \
    nn_launch_items(context, kernel, (walk)->count,                                               \
                    (gtree_argument[]){gtree_bytes_argument(walk, sizeof(nn_walk)), __VA_ARGS__}, \
                    1 + sizeof((gtree_argument[]){__VA_ARGS__}) / sizeof(gtree_argument))
#define NN_KERNEL_OF(context, name) (&nn_binding_of(context)->kernels[NN_KERNEL_##name])
#define NN_READS(tensor) gtree_tensor_argument(tensor, GTREE_READ)
#define NN_WRITES(tensor) gtree_tensor_argument(tensor, GTREE_WRITE)
#define NN_UPDATES(tensor) gtree_tensor_argument(tensor, GTREE_READ_WRITE)

/* Both launch the op's own kernel with its output, inputs and parameter attributes, in that order. The second
 * is for the host, where every operand is `count` dense elements. */
gtree_status nn_launch_op(const gtree_op_context *context, const nn_walk *walk);
gtree_status nn_launch_dense(const gtree_op_context *context, int64_t count);

/* A row-major copy, which lasts until the op returns. */
gtree_status nn_dense_copy(const gtree_op_context *context, gtree_tensor *tensor, gtree_tensor **copy);

/* The implementation of every op that writes an input. It settles overlaps, then calls the op's `emit`. */
gtree_status nn_emit_in_place(const gtree_op_context *context);

#endif
