/* Matrix products in vector registers, for either orientation of the second matrix. They suit small matrices,
 * and a few rows against a large one, which is read once. */
#include "cpu/vector.h"

enum {
    DOTS = 4,      /* Dot products that share each load of `a`. */
    TILE_ROWS = 4, /* A tile of the output stays in registers. */
    TILE_VECTORS = LANES == 16 ? 4 : 2,
    CACHED_ELEMENTS = 32768, /* A larger matrix is expected to come from memory. */
    STREAMS = 8,             /* Rows of such a matrix that the processor can prefetch at once. */
};

INLINE int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* The dot products of `a` with columns first to first + 3 of `b`, each spread over a quarter of the lanes.
 * Those from `count` on repeat the last, so that nothing is read out of bounds. */
INLINE vector four_dots(const nn_matrices *shape, const float *a, const float *b, int first, int count) {
    const float *columns[DOTS];
    vector sums[DOTS] = {{0}};
    UNROLLED for (int i = 0; i < DOTS; i++) columns[i] = b + smaller(first + i, count - 1) * shape->b_column;
    int64_t at = 0;
    for (; at + LANES <= shape->depth; at += LANES) {
        const vector x = load(a + at, LANES);
        UNROLLED for (int i = 0; i < DOTS; i++) sums[i] =
            multiply_add(x, load(columns[i] + at, LANES), sums[i]);
    }
    if (at < shape->depth) {
        const int rest = (int)(shape->depth - at);
        const vector x = load(a + at, rest);
        UNROLLED for (int i = 0; i < DOTS; i++) sums[i] =
            multiply_add(x, load(columns[i] + at, rest), sums[i]);
    }
    return fold(fold(sums[0], sums[1]), fold(sums[2], sums[3]));
}

/* `count` columns of the output, up to a vector of them. */
INLINE void dot_columns(const nn_matrices *shape, float *out, const float *a, const float *b, vector bias,
                        int count) {
    for (int64_t row = 0; row < shape->rows; row++, a += shape->a_row, out += shape->columns) {
        vector sums = four_dots(shape, a, b, 0, count);
        if (LANES >= 8) sums = fold(sums, four_dots(shape, a, b, 4, count));
        if (LANES >= 16)
            sums = fold(sums, fold(four_dots(shape, a, b, 8, count), four_dots(shape, a, b, 12, count)));
        store(out, sums + bias, count);
    }
}

void NN_VARIANT(nn_product_by_dots)(const nn_matrices *shape, float *out, const float *a, const float *b,
                                    const float *bias) {
    const nn_matrices own = *shape; /* No store can change a copy, so it stays in registers. */
    int64_t at = 0;
    for (; at + LANES <= own.columns; at += LANES)
        dot_columns(&own, out + at, a, b + at * own.b_column, bias ? load(bias + at, LANES) : splat(0),
                    LANES);
    if (at < own.columns) {
        const int rest = (int)(own.columns - at);
        dot_columns(&own, out + at, a, b + at * own.b_column, bias ? load(bias + at, rest) : splat(0), rest);
    }
}

/* One pass over part of the depth. Each output starts from start[row * start_row + column], or from zero. */
typedef struct pass {
    nn_matrices shape;
    float *out;
    const float *a, *b, *start;
    int64_t start_row;
} pass;

/* `rows` and `vectors` are constants, and each vector has `count` lanes. */
INLINE void tile(const pass *p, int64_t row, int64_t column, int rows, int64_t vectors, int count) {
    vector sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (int64_t j = 0; j < vectors; j++) {
            const int64_t at = (row + i) * p->start_row + column + j * LANES;
            sums[i][j] = p->start ? load(p->start + at, count) : splat(0);
        }
    }
    const float *a = p->a + row * p->shape.a_row;
    const float *b = p->b + column;
    for (int64_t left = p->shape.depth; left > 0; left--, a += p->shape.a_depth, b += p->shape.b_depth) {
        UNROLLED for (int64_t j = 0; j < vectors; j++) {
            const vector y = load(b + j * LANES, count);
            UNROLLED for (int i = 0; i < rows; i++) {
                sums[i][j] = multiply_add(splat(a[i * p->shape.a_row]), y, sums[i][j]);
            }
        }
    }
    UNROLLED for (int i = 0; i < rows; i++) {
        float *out = p->out + (row + i) * p->shape.columns + column;
        UNROLLED for (int64_t j = 0; j < vectors; j++) store(out + j * LANES, sums[i][j], count);
    }
}

INLINE void tile_row(const pass *p, int64_t row, int rows) {
    const int64_t columns = p->shape.columns;
    const int64_t wide = (int64_t)TILE_VECTORS * LANES;
    int64_t at = 0;
    for (; at + wide <= columns; at += wide) tile(p, row, at, rows, TILE_VECTORS, LANES);
    if (TILE_VECTORS > 2 && at + wide / 2 <= columns) {
        tile(p, row, at, rows, TILE_VECTORS / 2, LANES);
        at += wide / 2;
    }
    for (; at + LANES <= columns; at += LANES) tile(p, row, at, rows, 1, LANES);
    if (at < columns) tile(p, row, at, rows, 1, (int)(columns - at));
}

/* Each sum runs down the depth in order, so the split into passes does not change a bit of it. */
void NN_VARIANT(nn_product_by_rows)(const nn_matrices *shape, float *out, const float *a, const float *b,
                                    const float *bias) {
    const int64_t stride = shape->depth * shape->columns > CACHED_ELEMENTS ? STREAMS : shape->depth;
    pass p = {*shape, out, a, b, bias, 0};
    for (int64_t left = shape->depth;;) {
        p.shape.depth = smaller(left, stride);
        int64_t row = 0;
        for (; row + TILE_ROWS <= p.shape.rows; row += TILE_ROWS) tile_row(&p, row, TILE_ROWS);
        for (; row < p.shape.rows; row++) tile_row(&p, row, 1);
        left -= p.shape.depth;
        if (left == 0) break;
        p.a += stride * p.shape.a_depth;
        p.b += stride * p.shape.b_depth;
        p.start = out;
        p.start_row = p.shape.columns;
    }
}
