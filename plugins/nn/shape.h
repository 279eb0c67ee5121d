/* Checks for shape rules, and walks for kernels. Axes are counted from the back, as broadcasting aligns them.
 */
#ifndef NN_SHAPE_H
#define NN_SHAPE_H

#include "op.h"

/* An axis that a layout lacks has size 1, and any axis of size 1 has stride 0. */
static inline int64_t nn_size(const gtree_layout *layout, uint32_t back) {
    return back < layout->rank ? layout->shape[layout->rank - 1 - back] : 1;
}

static inline int64_t nn_stride(const gtree_layout *layout, uint32_t back) {
    return nn_size(layout, back) == 1 ? 0 : layout->strides[layout->rank - 1 - back];
}

static inline bool nn_is_dense(const gtree_layout *layout) {
    int64_t expected = 1;
    for (uint32_t axis = layout->rank; axis-- > 0 && layout->elements; expected *= layout->shape[axis])
        if (layout->strides[axis] != expected && layout->shape[axis] != 1) return false;
    return true;
}

/* A shape for a message, such as "[2, 3]". It lasts until the end of the statement. */
typedef struct nn_shape_text {
    char text[GTREE_MAX_RANK * 22 + 3];
} nn_shape_text;
nn_shape_text nn_describe(const gtree_layout *layout);
#define NN_SHAPE(layout) (nn_describe(layout).text)

gtree_status nn_refuse_dtype(const gtree_op_context *context, size_t input, gtree_dtype expected);

static inline gtree_status nn_expect_dtype(const gtree_op_context *context, size_t input, gtree_dtype dtype) {
    const gtree_layout *layout = context->input_layouts[input];
    return layout->dtype == dtype && !layout->opaque ? GTREE_OK : nn_refuse_dtype(context, input, dtype);
}

/* Every input is f32, except that those in the mask are i32. */
static inline gtree_status nn_expect_dtypes(const gtree_op_context *context, uint32_t indices) {
    for (size_t i = 0; i < context->input_count; i++)
        GTREE_TRY(nn_expect_dtype(context, i, indices >> i & 1 ? GTREE_I32 : GTREE_F32));
    return GTREE_OK;
}

gtree_status nn_expect_rank(const gtree_op_context *context, size_t input, uint32_t least, uint32_t most);
gtree_status nn_expect_shape(const gtree_op_context *context, size_t input, uint32_t rank,
                             const int64_t *shape);

/* Reads an attribute that is no parameter. */
gtree_status nn_integer_attribute(const gtree_op_context *context, size_t index, int64_t least, int64_t most,
                                  const char *what, int64_t *value);

/* Gives the output a dtype and the first `rank` axes of `like`. */
void nn_set_output(const gtree_op_context *context, gtree_dtype dtype, const gtree_layout *like,
                   uint32_t rank);

/* Broadcasts all but the last `skipped` axes of two layouts into `out`, whose rank it sets. */
gtree_status nn_broadcast(const gtree_layout *a, const gtree_layout *b, uint32_t skipped, gtree_layout *out);

/* A layout without its last few axes. With no layout, every stride is 0. */
typedef struct nn_operand {
    const gtree_layout *layout;
    uint32_t skipped;
} nn_operand;

/* A walk of one item, with steps of 1. */
void nn_walk_start(nn_walk *walk);

/* Adds a slower axis, merging it with the one before where the strides allow. */
void nn_walk_add(nn_walk *walk, nn_axis axis);

/* Adds all of operand 0's axes. The others are broadcast to it. */
void nn_walk_add_all(nn_walk *walk, const nn_operand operands[NN_OPERANDS]);
#define NN_WALK_ADD_ALL(walk, ...) nn_walk_add_all(walk, (nn_operand[NN_OPERANDS]){__VA_ARGS__})

/* An operand's stride along its last axis, as a step: 1 where the axis has one element. */
static inline int64_t nn_step(const gtree_layout *layout) {
    return nn_size(layout, 0) == 1 ? 1 : nn_stride(layout, 0);
}

#endif
