/* Kernels that take a row number from data or from a parameter. Each checks it, whatever its value. */

/* Operand 1 counts the elements. The sum wraps. */
NN_KERNEL nn_range(NN_WALK, NN_GLOBAL unsigned *out, nn_long start) {
    NN_FIND_ITEM;
    out[item.at[0]] = (unsigned)start + (unsigned)item.at[1];
}

NN_KERNEL nn_embedding(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *table,
                       NN_GLOBAL const int *indices) {
    NN_FIND_ITEM;
    const nn_long row = indices[item.at[2]];
    out[item.at[0]] = row >= 0 && row < item.limit ? table[NN_ROW(1, row)] : 0.0F;
}

/* One item for each column, so that repeated indices are added in order. */
NN_KERNEL nn_scatter_add(NN_WALK, NN_GLOBAL float *table, NN_GLOBAL const int *indices,
                         NN_GLOBAL const float *rows) {
    NN_FIND_ITEM;
    for (nn_long i = 0; i < item.length; i++) {
        const nn_long row = indices[NN_ROW(1, i)];
        if (row >= 0 && row < item.limit) table[NN_ROW(0, row)] += rows[NN_ROW(2, i)];
    }
}

/* Operand 2 counts the tokens. */
NN_KERNEL nn_cache_write(NN_WALK, NN_GLOBAL float *cache, NN_GLOBAL const float *in, nn_long position) {
    NN_FIND_ITEM;
    const nn_long token = item.at[2];
    if (position >= -token && position < item.limit - token)
        cache[NN_ROW(0, position + token)] = in[item.at[1]];
}
