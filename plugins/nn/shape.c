/* Checks for shape rules, and walks for kernels. */
#include "shape.h"

#include <stdio.h>
#include <string.h>

_Static_assert(NN_AXES == GTREE_MAX_RANK, "a walk holds every axis of a tensor");

nn_shape_text nn_describe(const gtree_layout *layout) {
    nn_shape_text shape = {"["};
    size_t used = 1;
    for (uint32_t axis = 0; axis < layout->rank; axis++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%lld", axis ? ", " : "",
                                 (long long)layout->shape[axis]);
    shape.text[used] = ']';
    return shape;
}

gtree_status nn_refuse_dtype(const gtree_op_context *context, size_t input, gtree_dtype expected) {
    const gtree_layout *layout = context->input_layouts[input];
    if (layout->opaque)
        return nn_host->fail(GTREE_UNSUPPORTED, "input %zu has a backend's own layout; it must be strided",
                             input);
    return NN_REFUSE("input %zu is %s; it must be %s", input, nn_host->dtype_name(layout->dtype),
                     nn_host->dtype_name(expected));
}

gtree_status nn_expect_rank(const gtree_op_context *context, size_t input, uint32_t least, uint32_t most) {
    const gtree_layout *layout = context->input_layouts[input];
    if (layout->rank >= least && layout->rank <= most) return GTREE_OK;
    if (least == most)
        return NN_REFUSE("input %zu has shape %s; its rank must be %u", input, NN_SHAPE(layout), least);
    return NN_REFUSE("input %zu has shape %s; its rank must be from %u to %u", input, NN_SHAPE(layout), least,
                     most);
}

gtree_status nn_expect_shape(const gtree_op_context *context, size_t input, uint32_t rank,
                             const int64_t *shape) {
    const gtree_layout *layout = context->input_layouts[input];
    if (layout->rank == rank && memcmp(layout->shape, shape, rank * sizeof *shape) == 0) return GTREE_OK;
    gtree_layout expected = {.rank = rank};
    memcpy(expected.shape, shape, rank * sizeof *shape);
    return NN_REFUSE("input %zu has shape %s; it must be %s", input, NN_SHAPE(layout), NN_SHAPE(&expected));
}

gtree_status nn_integer_attribute(const gtree_op_context *context, size_t index, int64_t least, int64_t most,
                                  const char *what, int64_t *value) {
    const gtree_scalar *attribute = &context->attributes[index];
    *value = attribute->value.integer;
    if (attribute->kind != GTREE_SCALAR_INTEGER)
        return NN_REFUSE("%s is the real number %g; it must be an integer", what, attribute->value.real);
    if (*value < least || *value > most)
        return NN_REFUSE("%s is %lld; it must be from %lld to %lld", what, (long long)*value,
                         (long long)least, (long long)most);
    return GTREE_OK;
}

void nn_set_output(const gtree_op_context *context, gtree_dtype dtype, const gtree_layout *like,
                   uint32_t rank) {
    gtree_layout *out = context->output_layouts;
    out->dtype = dtype;
    out->rank = rank;
    for (uint32_t axis = 0; axis < GTREE_MAX_RANK; axis++)
        out->shape[axis] = axis < rank ? like->shape[axis] : 0;
}

gtree_status nn_broadcast(const gtree_layout *a, const gtree_layout *b, uint32_t skipped, gtree_layout *out) {
    out->rank = a->rank > b->rank ? a->rank : b->rank;
    for (uint32_t back = skipped; back < out->rank; back++) {
        const int64_t first = nn_size(a, back);
        const int64_t second = nn_size(b, back);
        if (first != second && first != 1 && second != 1)
            return NN_REFUSE(
                "shapes %s and %s do not broadcast: sizes %lld and %lld must be equal, or one be 1",
                NN_SHAPE(a), NN_SHAPE(b), (long long)first, (long long)second);
        out->shape[out->rank - 1 - back] = first == 1 ? second : first;
    }
    return GTREE_OK;
}

void nn_walk_start(nn_walk *walk) {
    *walk = (nn_walk){.count = 1, .rank = 1, .step = {1, 1, 1, 1}, .axes = {{.size = 1}}};
}

void nn_walk_add(nn_walk *walk, nn_axis axis) {
    if (axis.size == 1) return;
    /* Only an empty tensor's other sizes can overflow. */
    if (__builtin_mul_overflow(walk->count, axis.size, &walk->count)) walk->count = 0;
    if (walk->count == 0) return;
    nn_axis *last = &walk->axes[walk->rank - 1];
    bool merges = true;
    for (int i = 0; i < NN_OPERANDS; i++)
        merges &= (nn_ulong)axis.stride[i] == (nn_ulong)last->stride[i] * last->size;
    if (last->size == 1)
        *last = axis;
    else if (merges)
        last->size *= axis.size;
    else
        walk->axes[walk->rank++] = axis;
}

void nn_walk_add_all(nn_walk *walk, const nn_operand operands[NN_OPERANDS]) {
    for (uint32_t back = 0; operands[0].skipped + back < operands[0].layout->rank; back++) {
        nn_axis axis = {.size = nn_size(operands[0].layout, operands[0].skipped + back)};
        for (int i = 0; i < NN_OPERANDS; i++)
            if (operands[i].layout)
                axis.stride[i] = nn_stride(operands[i].layout, operands[i].skipped + back);
        nn_walk_add(walk, axis);
    }
}
