/* Matrix products, and the three stages of attention. Each item is one element of the result. */

NN_FUNCTION float nn_dot(const nn_item item, NN_GLOBAL const float *a, NN_GLOBAL const float *b,
                         nn_long length) {
    float sum = 0.0F;
    NN_VECTOR_SUM
    for (nn_long i = 0; i < length; i++) sum += a[NN_ROW(1, i)] * b[NN_ROW(2, i)];
    return sum;
}

NN_KERNEL nn_product(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *a, NN_GLOBAL const float *b) {
    NN_FIND_ITEM;
    out[item.at[0]] = nn_dot(item, a, b, item.length);
}

NN_KERNEL nn_product_with_bias(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *a,
                               NN_GLOBAL const float *b, NN_GLOBAL const float *bias) {
    NN_FIND_ITEM;
    out[item.at[0]] = nn_dot(item, a, b, item.length) + bias[item.at[3]];
}

/* How many rows of the cache the query at `position + token` sees, with no overflow. */
NN_FUNCTION nn_long nn_visible_rows(nn_long position, nn_long token, nn_long capacity) {
    if (position < -token) return 0;
    return position >= capacity - token ? capacity : position + token + 1;
}

/* Operand 3 is the key's row minus the query's. A score that the query may not see is left unwritten. */
NN_KERNEL nn_attention_scores(NN_WALK, NN_GLOBAL float *scores, NN_GLOBAL const float *queries,
                              NN_GLOBAL const float *keys, nn_long position) {
    NN_FIND_ITEM;
    if (item.at[3] > position) return;
    scores[item.at[0]] = nn_dot(item, queries, keys, item.length) / NN_SQRT((float)item.length);
}

/* In place, so operands 0 and 1 are both the scores. Here and below, operand 3 counts the tokens. */
NN_KERNEL nn_attention_weights(NN_WALK, NN_GLOBAL float *scores, nn_long position) {
    NN_FIND_ITEM;
    nn_row_softmax(item, scores, scores, nn_visible_rows(position, item.at[3], item.length), 1.0F);
}

NN_KERNEL nn_attention_mix(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *weights,
                           NN_GLOBAL const float *values, nn_long position) {
    NN_FIND_ITEM;
    out[item.at[0]] = nn_dot(item, weights, values, nn_visible_rows(position, item.at[3], item.length));
}
