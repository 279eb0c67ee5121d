/* Turns an op's operands into a launch. */
#include "op.h"

enum { BLOCK_THREADS = 64, MOST_ARGUMENTS = 9 };

gtree_status nn_launch_items(const gtree_op_context *context, const gtree_kernel_desc *kernel, int64_t items,
                             const gtree_argument *arguments, size_t count) {
    if (items == 0) return GTREE_OK;
    gtree_launch_desc launch = {GTREE_SIZED(gtree_launch_desc), .arguments = arguments,
                                .argument_count = count, .shape.grid = {1}};
    if (!kernel->function) {
        const int64_t blocks = (items - 1) / BLOCK_THREADS + 1;
        if (blocks > INT32_MAX)
            return nn_host->fail(GTREE_LIMIT_EXCEEDED,
                                 "%lld work items are too many for one launch; split the tensor",
                                 (long long)items);
        launch.shape.grid[0] = (uint32_t)blocks;
        launch.shape.block[0] = BLOCK_THREADS;
    }
    GTREE_TRY(nn_host->kernel_cached(context->stream, kernel, &launch.kernel));
    return nn_host->launch(context->stream, &launch);
}

static inline gtree_status launch_operands(const gtree_op_context *context, const gtree_kernel_desc *kernels,
                                           int64_t items, gtree_argument first) {
    const nn_op *op = nn_binding_of(context)->op;
    gtree_argument arguments[MOST_ARGUMENTS];
    size_t count = 0;
    arguments[count++] = first;
    if (context->output_count) arguments[count++] = NN_WRITES(context->outputs[0]);
    for (size_t i = 0; i < context->input_count; i++) {
        const bool written = op->desc.written_inputs >> i & 1;
        arguments[count++] =
            gtree_tensor_argument(context->inputs[i], written ? GTREE_READ_WRITE : GTREE_READ);
    }
    for (size_t i = 0; i < context->attribute_count; i++) {
        const gtree_dtype dtype = op->parameter_dtype ? op->parameter_dtype : GTREE_F32;
        if (op->desc.parameter_attributes >> i & 1)
            arguments[count++] = gtree_scalar_argument(context->attributes[i], dtype);
    }
    return nn_launch_items(context, &kernels[op->kernel], items, arguments, count);
}

gtree_status nn_launch_op(const gtree_op_context *context, const nn_walk *walk) {
    return launch_operands(context, nn_binding_of(context)->kernels, walk->count,
                           gtree_bytes_argument(walk, sizeof *walk));
}

gtree_status nn_launch_dense(const gtree_op_context *context, int64_t count) {
    return launch_operands(context, nn_binding_of(context)->loops->dense_kernels, count,
                           gtree_bytes_argument(&count, sizeof count));
}

gtree_status nn_dense_copy(const gtree_op_context *context, gtree_tensor *tensor, gtree_tensor **copy) {
    const gtree_apply_desc apply = {GTREE_SIZED(gtree_apply_desc),
                                    .op = "nn.copy",
                                    .inputs = &tensor,
                                    .input_count = 1,
                                    .outputs = copy,
                                    .output_count = 1};
    return nn_host->apply(context->stream, &apply);
}
