/* Makes an op that writes its inputs act as if it read everything first. */
#include "op.h"

/* True unless the axes nest: each stride steps over all that the smaller ones span. */
static bool may_repeat_elements(const gtree_layout *layout) {
    for (uint32_t axis = 0; axis < layout->rank && layout->elements; axis++) {
        if (layout->shape[axis] == 1) continue;
        int64_t span = 0;
        for (uint32_t other = 0; other < layout->rank; other++)
            if (other != axis && layout->strides[other] <= layout->strides[axis])
                span += (layout->shape[other] - 1) * layout->strides[other];
        if (span >= layout->strides[axis]) return true;
    }
    return false;
}

gtree_status nn_emit_in_place(const gtree_op_context *context) {
    const nn_op *op = nn_binding_of(context)->op;
    gtree_tensor *inputs[NN_OPERANDS];
    const gtree_layout *layouts[NN_OPERANDS];
    for (size_t i = 0; i < context->input_count; i++) {
        inputs[i] = context->inputs[i];
        layouts[i] = context->input_layouts[i];
    }
    for (size_t written = 0; written < context->input_count; written++) {
        if (!(op->desc.written_inputs >> written & 1)) continue;
        if (may_repeat_elements(layouts[written]))
            return NN_REFUSE("input %zu is written, but its strides may repeat an element; copy it first",
                             written);
        for (size_t other = 0; other < context->input_count; other++) {
            if (other == written) continue;
            const gtree_overlap overlap = nn_host->tensor_overlap(inputs[written], inputs[other]);
            if (overlap == GTREE_DISJOINT) continue;
            if (op->desc.written_inputs >> other & 1)
                return NN_REFUSE("inputs %zu and %zu are both written, but overlap; give each its own memory",
                                 written, other);
            if (overlap == GTREE_IDENTICAL && op->elementwise) continue;
            GTREE_TRY(nn_dense_copy(context, inputs[other], &inputs[other]));
            layouts[other] = nn_host->tensor_layout(inputs[other]);
        }
    }
    /* Field by field, since the host's struct may be longer or shorter than ours. */
    const gtree_op_context apart = {GTREE_SIZED(gtree_op_context),
                                    .stream = context->stream,
                                    .inputs = inputs,
                                    .input_layouts = layouts,
                                    .input_count = context->input_count,
                                    .attributes = context->attributes,
                                    .attribute_count = context->attribute_count,
                                    .user = context->user};
    return op->emit(&apart);
}
