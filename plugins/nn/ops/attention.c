/* Causal attention over a key-value cache. No launch depends on the position, so decoding never retraces. */
#include "shape.h"

/* The last three axes of every input, from the back. */
enum { WIDTH, HEADS, TOKENS, INNER_AXES };

/* Input 1 is shaped as input 0 but for its number of tokens, and any other as input 1. */
static gtree_status cache_rule(const gtree_op_context *context) {
    GTREE_TRY(nn_expect_dtypes(context, 0));
    GTREE_TRY(nn_expect_rank(context, 0, INNER_AXES, GTREE_MAX_RANK));
    gtree_layout expected = *context->input_layouts[0];
    expected.shape[expected.rank - 1 - TOKENS] = nn_size(context->input_layouts[1], TOKENS);
    for (size_t i = 1; i < context->input_count; i++)
        GTREE_TRY(nn_expect_shape(context, i, expected.rank, expected.shape));
    return GTREE_OK;
}

static gtree_status attention_rule(const gtree_op_context *context) {
    GTREE_TRY(cache_rule(context));
    nn_set_output(context, GTREE_F32, context->input_layouts[0], context->input_layouts[0]->rank);
    return GTREE_OK;
}

static gtree_status emit_cache_write(const gtree_op_context *context) {
    const gtree_layout *cache = context->input_layouts[0];
    const gtree_layout *rows = context->input_layouts[1];
    nn_walk walk;
    nn_walk_start(&walk);
    walk.limit = nn_size(cache, TOKENS);
    walk.step[0] = nn_stride(cache, TOKENS);
    for (uint32_t back = 0; back < rows->rank; back++) {
        const bool tokens = back == TOKENS;
        nn_walk_add(&walk, (nn_axis){nn_size(rows, back),
                                     {tokens ? 0 : nn_stride(cache, back), nn_stride(rows, back), tokens}});
    }
    return nn_launch_op(context, &walk);
}

/* Adds every axis but the last. All tokens share the cache, and operand 3 moves by `count` with each. */
static void walk_queries(nn_walk *walk, const gtree_layout *out, const gtree_layout *in,
                         const gtree_layout *cache, int64_t count) {
    for (uint32_t back = HEADS; back < out->rank; back++) {
        const bool tokens = back == TOKENS;
        nn_walk_add(walk, (nn_axis){nn_size(out, back),
                                    {nn_stride(out, back), nn_stride(in, back),
                                     tokens ? 0 : nn_stride(cache, back), tokens ? count : 0}});
    }
}

static gtree_status emit_weights(const gtree_op_context *context, gtree_tensor *scores,
                                 gtree_argument position) {
    const gtree_layout *layout = nn_host->tensor_layout(scores);
    const gtree_layout *queries = context->input_layouts[0];
    const gtree_layout *keys = context->input_layouts[1];
    nn_walk walk;
    nn_walk_start(&walk);
    walk.length = nn_size(queries, WIDTH);
    walk.step[1] = nn_step(queries);
    walk.step[2] = nn_step(keys);
    nn_walk_add(&walk, (nn_axis){nn_size(keys, TOKENS), {1, 0, nn_stride(keys, TOKENS), 1}});
    walk_queries(&walk, layout, queries, keys, -1);
    GTREE_TRY(NN_LAUNCH(context, NN_KERNEL_OF(context, attention_scores), &walk, NN_WRITES(scores),
                        NN_READS(context->inputs[0]), NN_READS(context->inputs[1]), position));
    nn_walk_start(&walk);
    walk.length = nn_size(keys, TOKENS);
    walk_queries(&walk, layout, layout, keys, 1);
    return NN_LAUNCH(context, NN_KERNEL_OF(context, attention_weights), &walk, NN_UPDATES(scores), position);
}

static gtree_status emit_mix(const gtree_op_context *context, gtree_tensor *weights,
                             gtree_argument position) {
    const nn_loops *loops = nn_binding_of(context)->loops;
    const gtree_layout *values = context->input_layouts[2];
    const bool whole_rows = loops && nn_step(values) == 1;
    nn_walk walk;
    nn_walk_start(&walk);
    walk.length = nn_size(values, TOKENS);
    walk.limit = nn_size(values, WIDTH);
    walk.step[2] = nn_stride(values, TOKENS);
    if (!whole_rows) nn_walk_add(&walk, (nn_axis){walk.limit, {1, 0, nn_stride(values, WIDTH)}});
    walk_queries(&walk, context->output_layouts, nn_host->tensor_layout(weights), values, 1);
    return NN_LAUNCH(context, whole_rows ? &loops->attention_mix : NN_KERNEL_OF(context, attention_mix),
                     &walk, NN_WRITES(context->outputs[0]), NN_READS(weights), NN_READS(context->inputs[2]),
                     position);
}

static gtree_status emit_attention(const gtree_op_context *context) {
    const gtree_layout *out = context->output_layouts;
    if (out->elements == 0) return GTREE_OK;
    gtree_layout layout = {.dtype = GTREE_F32, .rank = out->rank};
    for (uint32_t axis = 0; axis + 1 < out->rank; axis++) layout.shape[axis] = out->shape[axis];
    layout.shape[out->rank - 1] = nn_size(context->input_layouts[1], TOKENS);
    gtree_tensor *scores;
    GTREE_TRY(nn_host->tensor_create(context->stream, &layout, NULL, &scores));
    const gtree_argument position = gtree_scalar_argument(context->attributes[0], GTREE_I64);
    GTREE_TRY(emit_weights(context, scores, position));
    return emit_mix(context, scores, position);
}

const nn_op nn_attention_ops[] = {
    {NN_DESC("cache_write", cache_rule, .input_count = 2, .written_inputs = 1, .attribute_count = 1,
             .parameter_attributes = 1),
     .emit = emit_cache_write, .kernel = NN_KERNEL_cache_write, .parameter_dtype = GTREE_I64},
    {NN_DESC("attention", attention_rule, .input_count = 3, .output_count = 1, .attribute_count = 1,
             .parameter_attributes = 1),
     .emit = emit_attention},
    {{0}},
};
