/* Turns each portable kernel into a C kernel: a loop over its items, with a second copy of the loop for unit
 * strides, which the compiler turns into vector instructions. */
#include "cpu/cursor.h"
#include "cpu/vector.h"
#include "kernel_list.h"
#include "kernels/all.h"

/* A launch's arguments after the first. As locals they cannot alias the data. */
typedef struct values {
    void *tensor[4];
    float real[4];
    nn_long integer;
} values;

INLINE values unpack(void *const *arguments, int tensors, int reals, int integers) {
    values v = {0};
    UNROLLED for (int i = 0; i < tensors; i++) v.tensor[i] = GTREE_ARGUMENT(void *, arguments, 1 + i);
    UNROLLED for (int i = 0; i < reals; i++) v.real[i] = GTREE_ARGUMENT(float, arguments, 1 + tensors + i);
    if (integers) v.integer = GTREE_ARGUMENT(int64_t, arguments, 1 + tensors + reals);
    return v;
}

INLINE bool are_ones(const nn_long *strides, int count) {
    bool ones = true;
    UNROLLED for (int i = 0; i < count; i++) ones &= strides[i] == 1;
    return ones;
}

#define TENSORS_1 v.tensor[0]
#define TENSORS_2 TENSORS_1, v.tensor[1]
#define TENSORS_3 TENSORS_2, v.tensor[2]
#define TENSORS_4 TENSORS_3, v.tensor[3]
#define REALS_0
#define REALS_1 , v.real[0]
#define REALS_4 REALS_1, v.real[1], v.real[2], v.real[3]
#define INTEGERS_0
#define INTEGERS_1 , v.integer
#define VALUES(tensors, reals, integers) TENSORS_##tensors REALS_##reals INTEGERS_##integers

/* An output is disjoint from an input or identical to it, so no item depends on another. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define ELEMENTWISE(name, tensors, reals, integers)                                       \
    INLINE void run_##name(const values v, const nn_long *at, nn_long count) {            \
        INDEPENDENT for (nn_long i = 0; i < count; i++) {                                 \
            nn_##name((nn_item){.at = {at[0] + i, at[1] + i, at[2] + i, at[3] + i}},      \
                      VALUES(tensors, reals, integers));                                  \
        }                                                                                 \
    }                                                                                     \
    static void dense_##name(void *const *arguments, const gtree_launch_shape *shape) {   \
        (void)shape;                                                                      \
        run_##name(unpack(arguments, tensors, reals, integers), origin,                   \
                   GTREE_ARGUMENT(int64_t, arguments, 0));                                \
    }                                                                                     \
    static void strided_##name(void *const *arguments, const gtree_launch_shape *shape) { \
        (void)shape;                                                                      \
        const nn_walk *walk = arguments[0];                                               \
        const nn_axis run = walk->axes[0];                                                \
        const values v = unpack(arguments, tensors, reals, integers);                     \
        nn_cursor cursor = {0};                                                           \
        do {                                                                              \
            if (are_ones(run.stride, tensors))                                            \
                run_##name(v, cursor.at, run.size);                                       \
            else                                                                          \
                for (nn_long i = 0; i < run.size; i++)                                    \
                    nn_##name((nn_item){.at = NN_AT(cursor, run.stride, i)},              \
                              VALUES(tensors, reals, integers));                          \
        } while (nn_cursor_next(&cursor, walk));                                          \
    }

#define OTHER(name, tensors, reals, integers)                                             \
    INLINE void run_##name(const values v, const nn_walk *walk, const nn_long *step) {    \
        const nn_axis run = walk->axes[0];                                                \
        nn_cursor cursor = {0};                                                           \
        do {                                                                              \
            for (nn_long i = 0; i < run.size; i++) {                                      \
                const nn_item item = {walk->length,                                       \
                                      walk->limit,                                        \
                                      {step[0], step[1], step[2], step[3]},               \
                                      NN_AT(cursor, run.stride, i)};                      \
                nn_##name(item, VALUES(tensors, reals, integers));                        \
            }                                                                             \
        } while (nn_cursor_next(&cursor, walk));                                          \
    }                                                                                     \
    static void strided_##name(void *const *arguments, const gtree_launch_shape *shape) { \
        (void)shape;                                                                      \
        const nn_walk *walk = arguments[0];                                               \
        const values v = unpack(arguments, tensors, reals, integers);                     \
        if (are_ones(walk->step, NN_OPERANDS))                                            \
            run_##name(v, walk, unit_steps);                                              \
        else                                                                              \
            run_##name(v, walk, walk->step);                                              \
    }

static const nn_long origin[NN_OPERANDS] = {0};
static const nn_long unit_steps[NN_OPERANDS] = {1, 1, 1, 1};

NN_ELEMENTWISE_KERNELS(ELEMENTWISE)
NN_OTHER_KERNELS(OTHER)

/* A whole row of attention's output is a product of one row of weights with the visible values. */
static void mix_rows(void *const *arguments, const gtree_launch_shape *shape) {
    (void)shape;
    const nn_walk *walk = arguments[0];
    const values v = unpack(arguments, 3, 0, 1);
    nn_matrices row = {
        .rows = 1, .columns = walk->limit, .a_depth = 1, .b_depth = walk->step[2], .b_column = 1};
    nn_cursor cursor = {0};
    do {
        for (nn_long i = 0; i < walk->axes[0].size; i++) {
            const nn_long at[] = NN_AT(cursor, walk->axes[0].stride, i);
            row.depth = nn_visible_rows(v.integer, at[3], walk->length);
            NN_VARIANT(nn_product_by_rows)
            (&row, (float *)v.tensor[0] + at[0], (float *)v.tensor[1] + at[1], (float *)v.tensor[2] + at[2],
             NULL);
        }
    } while (nn_cursor_next(&cursor, walk));
}

static void add(float *out, const float *a, const float *b, int64_t count) {
    run_add((values){{out, (void *)a, (void *)b}}, origin, count);
}

static void multiply(float *out, const float *a, const float *b, int64_t count) {
    run_multiply((values){{out, (void *)a, (void *)b}}, origin, count);
}

static void relu(float *out, const float *a, int64_t count) {
    run_relu((values){{out, (void *)a}}, origin, count);
}

#define C_KERNEL(text, entry) \
    { GTREE_SIZED(gtree_kernel_desc), .format = "c", .name = "nn_" text, .function = (entry) }
#define STRIDED(name, tensors, reals, integers) C_KERNEL(#name, strided_##name),
#define DENSE(name, tensors, reals, integers) C_KERNEL(#name, dense_##name),
#define QUOTE(name) #name
#define EXPAND_AND_QUOTE(name) QUOTE(name)

static const gtree_kernel_desc kernels[] = {NN_KERNELS(STRIDED)};
static const gtree_kernel_desc dense_kernels[] = {NN_ELEMENTWISE_KERNELS(DENSE)};

const nn_loops NN_VARIANT(nn_loops) = {
    .name = EXPAND_AND_QUOTE(NN_VECTORS),
    .add = add,
    .multiply = multiply,
    .relu = relu,
    .product_by_dots = NN_VARIANT(nn_product_by_dots),
    .product_by_rows = NN_VARIANT(nn_product_by_rows),
    .kernels = kernels,
    .dense_kernels = dense_kernels,
    .attention_mix = C_KERNEL("attention_mix", mix_rows),
};
