/* The nn tests' harness. */
#include "arrays.h"

#include <stdlib.h>

const char *device;
gtree_runtime *runtime;
gtree_stream *stream;

typedef struct block {
    struct block *next;
    double values[];
} block;

static block *blocks;
static unsigned short random_state[3];

int open_device(void **state) {
    (void)state;
    OK(gtree_runtime_create(NULL, &runtime));
    OK(gtree_stream_create(runtime, device, NULL, &stream));
    return 0;
}

int close_device(void **state) {
    (void)state;
    gtree_stream_destroy(stream);
    gtree_runtime_release(runtime);
    return 0;
}

int begin_test(void **state) {
    (void)state;
    memset(random_state, 7, sizeof random_state);
    return gtree_scope_begin(stream) != GTREE_OK;
}

int end_test(void **state) {
    (void)state;
    for (block *next; blocks; blocks = next) {
        next = blocks->next;
        free(blocks);
    }
    return gtree_scope_end(stream, NULL, 0) != GTREE_OK || gtree_stream_synchronize(stream) != GTREE_OK;
}

void check_status(gtree_status status, gtree_status wanted, const char *part, const char *file, int line) {
    if (status == wanted && strstr(gtree_error_message(), part)) return;
    fail_msg("%s:%d: got %s, \"%s\"; wanted %s, \"%s\"", file, line, gtree_status_name(status),
             gtree_error_message(), gtree_status_name(wanted), part);
}

double *doubles(int64_t count) {
    block *made = calloc(1, sizeof *made + (size_t)count * sizeof(double));
    if (!made) abort();
    made->next = blocks;
    blocks = made;
    return made->values;
}

static int64_t count_of(const gtree_layout *shape) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++) count *= shape->shape[axis];
    return count;
}

typedef union word {
    float real;
    int32_t integer;
} word;

/* Sets the strides, and returns how many elements they need. */
static int64_t lay_out(form how, gtree_layout *layout) {
    int64_t stride = how == SPACED ? 2 : 1;
    for (uint32_t i = 0; i < layout->rank; i++) {
        const uint32_t axis = how == TRANSPOSED ? i : layout->rank - 1 - i;
        layout->strides[axis] = how == REPEATED && axis == 0 ? 0 : stride;
        stride *= layout->shape[axis] + (how == PADDED && i == 0 ? 3 : 0);
    }
    return stride;
}

static int64_t offset_of(const gtree_layout *layout, int64_t index) {
    int64_t offset = 0;
    for (uint32_t axis = layout->rank; axis-- > 0; index /= layout->shape[axis])
        offset += index % layout->shape[axis] * layout->strides[axis];
    return offset;
}

/* The gaps hold NaN, so that a stray read shows in the result. */
array array_of(form how, const gtree_layout *shape, const double *values) {
    gtree_layout layout = *shape;
    const int64_t start = how == SHIFTED ? 3 : 0;
    const int64_t size = start + lay_out(how, &layout);
    word *words = (word *)doubles(size);
    array made = {NULL, doubles(count_of(shape)), count_of(shape)};
    for (int64_t i = 0; i < size; i++) words[i].real = NAN;
    for (int64_t i = 0; i < made.count; i++)
        words[start + offset_of(&layout, i)] = shape->dtype == GTREE_I32
                                                   ? (word){.integer = (int32_t)floor(values[i])}
                                                   : (word){.real = (float)values[i]};
    for (int64_t i = 0; i < made.count; i++) {
        const word stored = words[start + offset_of(&layout, i)];
        made.values[i] = shape->dtype == GTREE_I32 ? (double)stored.integer : (double)stored.real;
    }
    gtree_tensor *base;
    OK(gtree_tensor_create(stream, GTREE_SHAPE(shape->dtype, size), words, &base));
    OK(gtree_tensor_view(stream, base, &layout, start * 4, &made.tensor));
    return made;
}

array random_array(form how, const gtree_layout *shape, double low, double high) {
    const int64_t count = count_of(shape);
    double *values = doubles(count);
    for (int64_t i = 0; i < count; i++) values[i] = low + (high - low) * erand48(random_state);
    return array_of(how, shape, values);
}

gtree_tensor *any_tensor(const gtree_layout *shape) {
    return random_array(DENSE, shape, 0, 1).tensor;
}

double *values_of(gtree_tensor *tensor) {
    const gtree_layout *layout = gtree_tensor_layout(tensor);
    word *words = (word *)doubles(layout->elements);
    double *values = doubles(layout->elements);
    OK(gtree_read(stream, tensor, words, (size_t)layout->elements * sizeof *words));
    for (int64_t i = 0; i < layout->elements; i++)
        values[i] = layout->dtype == GTREE_I32 ? (double)words[i].integer : (double)words[i].real;
    return values;
}

int64_t broadcast_index(const gtree_layout *from, const gtree_layout *to, int64_t index) {
    int64_t found = 0, stride = 1;
    for (uint32_t back = 1; back <= from->rank; back++) {
        const int64_t size = from->shape[from->rank - back];
        found += index % to->shape[to->rank - back] % size * stride;
        index /= to->shape[to->rank - back];
        stride *= size;
    }
    return found;
}

void check_tensor(gtree_tensor *tensor, const gtree_layout *shape, const double *values, double tolerance,
                  const char *file, int line) {
    const gtree_layout *layout = gtree_tensor_layout(tensor);
    if (layout->dtype != shape->dtype || layout->rank != shape->rank ||
        memcmp(layout->shape, shape->shape, shape->rank * sizeof *shape->shape) != 0)
        fail_msg("%s:%d: wrong dtype or shape", file, line);
    const double *got = values_of(tensor);
    for (int64_t i = 0; i < layout->elements; i++) {
        if (got[i] == values[i] || (isnan(got[i]) && isnan(values[i]))) continue;
        if (!isfinite(values[i]) || !(fabs(got[i] - values[i]) <= tolerance * (1 + fabs(values[i]))))
            fail_msg("%s:%d: element %lld is %.9g, not %.9g", file, line, (long long)i, got[i], values[i]);
    }
}

void check_linear(array x, array weight, const array *bias) {
    gtree_layout shape = *gtree_tensor_layout(x.tensor);
    const int64_t depth = shape.shape[shape.rank - 1];
    const int64_t columns = shape.shape[shape.rank - 1] = gtree_tensor_layout(weight.tensor)->shape[0];
    double *wanted = doubles(count_of(&shape));
    for (int64_t i = 0; i < count_of(&shape); i++) {
        wanted[i] = bias ? bias->values[i % columns] : 0;
        for (int64_t k = 0; k < depth; k++)
            wanted[i] += x.values[i / columns * depth + k] * weight.values[i % columns * depth + k];
    }
    gtree_tensor *out;
    OK(gtree_nn_linear(stream, x.tensor, weight.tensor, bias ? bias->tensor : NULL, &out));
    EXPECT(out, &shape, wanted, 2e-5);
}

static int64_t matrix_index(const array *operand, const gtree_layout *shape, int64_t index) {
    gtree_layout from = *gtree_tensor_layout(operand->tensor), to = *shape;
    from.rank -= 2;
    to.rank -= 2;
    return broadcast_index(&from, &to, index);
}

void check_matmul(array a, array b, const gtree_layout *shape) {
    const gtree_layout *first = gtree_tensor_layout(a.tensor);
    const int64_t rows = shape->shape[shape->rank - 2], columns = shape->shape[shape->rank - 1];
    const int64_t depth = first->shape[first->rank - 1];
    double *wanted = doubles(count_of(shape));
    for (int64_t i = 0; i < count_of(shape); i++) {
        const double *left =
            a.values + (matrix_index(&a, shape, i / columns / rows) * rows + i / columns % rows) * depth;
        const double *right =
            b.values + matrix_index(&b, shape, i / columns / rows) * depth * columns + i % columns;
        for (int64_t k = 0; k < depth; k++) wanted[i] += left[k] * right[k * columns];
    }
    gtree_tensor *out;
    OK(gtree_nn_matmul(stream, a.tensor, b.tensor, &out));
    EXPECT(out, shape, wanted, 2e-5);
}
