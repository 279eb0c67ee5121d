/* Kernels with one item for each row. Operand 0 is the output and operand 1 the input. */

enum { NN_SUM_BLOCK = 1024 };

/* Summing in blocks keeps the rounding error of a long row small. */
NN_FUNCTION float nn_row_sum(const nn_item item, NN_GLOBAL const float *in) {
    float total = 0.0F;
    for (nn_long start = 0; start < item.length; start += NN_SUM_BLOCK) {
        const nn_long end = item.length - start < NN_SUM_BLOCK ? item.length : start + NN_SUM_BLOCK;
        float sum = 0.0F;
        NN_VECTOR_SUM
        for (nn_long i = start; i < end; i++) sum += in[NN_ROW(1, i)];
        total += sum;
    }
    return total;
}

NN_FUNCTION float nn_row_maximum(const nn_item item, NN_GLOBAL const float *in, nn_long length) {
    float maximum = -3.40282347e38F;
    NN_VECTOR_MAXIMUM
    for (nn_long i = 0; i < length; i++) {
        const float x = in[NN_ROW(1, i)];
        maximum = x > maximum ? x : maximum;
    }
    return maximum;
}

/* Writes `scale` times the softmax of the row's first `length` elements. `out` may be `in`. */
NN_FUNCTION void nn_row_softmax(const nn_item item, NN_GLOBAL float *out, NN_GLOBAL const float *in,
                                nn_long length, float scale) {
    const float maximum = nn_row_maximum(item, in, length);
    float sum = 0.0F;
    NN_VECTOR_SUM
    for (nn_long i = 0; i < length; i++) {
        const float weight = nn_exp_of(in[NN_ROW(1, i)] - maximum);
        out[NN_ROW(0, i)] = weight;
        sum += weight;
    }
    const float factor = scale / sum;
    NN_VECTOR_LOOP
    for (nn_long i = 0; i < length; i++) out[NN_ROW(0, i)] *= factor;
}

NN_KERNEL nn_sum(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *in) {
    NN_FIND_ITEM;
    out[item.at[0]] = nn_row_sum(item, in);
}

NN_KERNEL nn_softmax(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *in) {
    NN_FIND_ITEM;
    nn_row_softmax(item, out, in, item.length, 1.0F);
}

NN_KERNEL nn_layer_norm(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *in,
                        NN_GLOBAL const float *weight, NN_GLOBAL const float *bias, float epsilon) {
    NN_FIND_ITEM;
    const float mean = nn_row_sum(item, in) / (float)item.length;
    float sum = 0.0F;
    NN_VECTOR_SUM
    for (nn_long i = 0; i < item.length; i++) {
        const float deviation = in[NN_ROW(1, i)] - mean;
        sum += deviation * deviation;
    }
    const float scale = 1.0F / NN_SQRT(sum / (float)item.length + epsilon);
    NN_VECTOR_LOOP
    for (nn_long i = 0; i < item.length; i++)
        out[NN_ROW(0, i)] =
            NN_FMA((in[NN_ROW(1, i)] - mean) * scale, weight[NN_ROW(2, i)], bias[NN_ROW(3, i)]);
}

/* The first of the largest. A NaN never wins over a number. */
NN_KERNEL nn_argmax(NN_WALK, NN_GLOBAL int *out, NN_GLOBAL const float *in) {
    NN_FIND_ITEM;
    float maximum = in[item.at[1]];
    int best = 0;
    for (int i = 1; i < item.length; i++) {
        const float x = in[NN_ROW(1, i)];
        if (x > maximum || (maximum != maximum && x == x)) { /* NOLINT(misc-redundant-expression): NaN */
            maximum = x;
            best = i;
        }
    }
    out[item.at[0]] = best;
}

NN_KERNEL nn_cross_entropy(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *logits,
                           NN_GLOBAL const int *targets) {
    NN_FIND_ITEM;
    const nn_long target = targets[item.at[2]];
    const float maximum = nn_row_maximum(item, logits, item.length);
    float sum = 0.0F;
    NN_VECTOR_SUM
    for (nn_long i = 0; i < item.length; i++) sum += nn_exp_of(logits[NN_ROW(1, i)] - maximum);
    out[item.at[0]] =
        target >= 0 && target < item.length ? NN_LOG(sum) + (maximum - logits[NN_ROW(1, target)]) : 0.0F;
}

NN_KERNEL nn_cross_entropy_backward(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *logits,
                                    NN_GLOBAL const int *targets, float scale) {
    NN_FIND_ITEM;
    const nn_long target = targets[item.at[2]];
    if (target >= 0 && target < item.length) {
        nn_row_softmax(item, out, logits, item.length, scale);
        out[NN_ROW(0, target)] -= scale;
    } else {
        for (nn_long i = 0; i < item.length; i++) out[NN_ROW(0, i)] = 0.0F;
    }
}

/* Where rounding leaves the total below the draw, the last entry that is possible at all is taken. */
NN_KERNEL nn_sample(NN_WALK, NN_GLOBAL int *out, NN_GLOBAL const float *probabilities,
                    NN_GLOBAL const float *draws) {
    NN_FIND_ITEM;
    const float draw = draws[item.at[2]];
    float total = 0.0F;
    int chosen = 0;
    for (int i = 0; i < item.length && total <= draw; i++) {
        const float probability = probabilities[NN_ROW(1, i)];
        if (probability > 0.0F) {
            total += probability;
            chosen = i;
        }
    }
    out[item.at[0]] = chosen;
}
