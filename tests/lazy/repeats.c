/* A call is first compared with the one that came next last time. Whatever it differs in, it is not taken for
 * that one. */
#include "scenario.h"

typedef enum change {
    NOTHING,
    GRID,
    BLOCK,
    SHARED,
    SMALL,
    SMALL_SIZE,
    LARGE,
    SCALAR,
    DTYPE,
    RESULT_OFFSET,
    INPUT_OFFSET,
    LENGTH,
    FLAGS,
    SWAPPED,
    FEWER,
    KERNEL,
    ACCESS,
    CHANGES
} change;

typedef struct triplet {
    uint32_t values[3];
} triplet;

/* Its result depends on every part of the launch. */
static void digest(void *const *arguments, const gtree_launch_shape *shape) {
    *GTREE_ARGUMENT(uint32_t *, arguments, 0) =
        *GTREE_ARGUMENT(uint32_t *, arguments, 1) + 3 * *GTREE_ARGUMENT(uint32_t *, arguments, 2) +
        5 * GTREE_ARGUMENT(uint16_t, arguments, 3) + 7 * GTREE_ARGUMENT(triplet, arguments, 4).values[2] +
        11 * GTREE_ARGUMENT(uint32_t, arguments, 5) + 13 * shape->grid[1] + 17 * shape->block[2] +
        19 * shape->shared_bytes;
}

static void digest_twice(void *const *arguments, const gtree_launch_shape *shape) {
    digest(arguments, shape);
    *GTREE_ARGUMENT(uint32_t *, arguments, 0) *= 2;
}

static uint32_t launch_with(gtree_stream *on, change what, gtree_tensor *x, gtree_tensor *y) {
    static const gtree_kernel_desc kernels[] = {
        {GTREE_SIZED(gtree_kernel_desc), "c", "digest", .function = digest},
        {GTREE_SIZED(gtree_kernel_desc), "c", "twice", .function = digest_twice}};
    gtree_tensor *result, *part, *input;
    OK(gtree_scope_begin(on));
    OK(try_mix(on, x, gtree_integer(1), x, &result));
    OK(gtree_tensor_slice(on, result, 0, what == RESULT_OFFSET ? 4 : 0, 4, &part));
    OK(gtree_tensor_slice(on, x, 0, what == INPUT_OFFSET, what == LENGTH ? 7 : 8 - (what == INPUT_OFFSET),
                          &input));
    OK(gtree_tensor_set_flags(input, what == FLAGS));
    const uint32_t small = 2 + (what == SMALL);
    const triplet large = {{0, 0, 4 + (what == LARGE)}};
    const gtree_argument arguments[] = {
        gtree_tensor_argument(y, GTREE_WRITE),
        gtree_tensor_argument(what == SWAPPED ? input : part, what == ACCESS ? GTREE_READ_WRITE : GTREE_READ),
        gtree_tensor_argument(what == SWAPPED ? part : input, GTREE_READ),
        gtree_bytes_argument(&small, what == SMALL_SIZE ? 2 : 4),
        gtree_bytes_argument(&large, sizeof large),
        gtree_scalar_argument(gtree_integer(6 + (what == SCALAR)), what == DTYPE ? GTREE_F32 : GTREE_U32),
        gtree_bytes_argument(&small, 1),
    };
    gtree_launch_desc launch = {
        GTREE_SIZED(gtree_launch_desc), NULL, arguments, 7 - (what == FEWER),
        .shape = {{1, what == GRID ? 2 : 0}, {0, 0, what == BLOCK ? 2 : 1}, what == SHARED}};
    OK(gtree_kernel_cached(on, &kernels[what == KERNEL], &launch.kernel));
    OK(gtree_launch(on, &launch));
    OK(gtree_scope_end(on, NULL, 0));
    uint32_t value;
    OK(gtree_read(on, y, &value, sizeof value));
    return value;
}

static void any_change_to_a_launch_is_a_miss(void) {
    if (!is_backend("cpu")) return;
    gtree_stream *eager = another_stream(device, 0);
    for (change what = NOTHING; what < CHANGES; what++) {
        use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY});
        gtree_tensor *x = ramp(8, 100), *y = ramp(1, 0);
        for (int i = 0; i < 6; i++) {
            const change now = i % 3 == 2 ? what : NOTHING;
            const uint32_t expected = launch_with(eager, now, x, y);
            assert_int_equal(launch_with(stream, now, x, y), expected);
        }
        assert_int_equal(counts(NULL).trie_misses, what == NOTHING ? 2 : 3);
    }
}

static void any_change_to_an_ops_operands_is_a_miss(void) {
    for (int what = 0; what < 5; what++) {
        use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY});
        gtree_tensor *x = ramp(8, 1), *other = ramp(8, 50);
        for (int i = 0; i < 6; i++) {
            const int now = i % 3 == 2 ? what : -1;
            OK(gtree_scope_begin(stream));
            gtree_tensor *first = mix(x, 1, x), *second = mix(x, 2, x), *whole = now == 0 ? second : first;
            OK(gtree_tensor_set_flags(first, now == 1));
            gtree_tensor *sum = mix(whole, 1, now == 2 ? other : x);
            mix_into(slice(sum, 0, 4), now == 3 ? 2 : 1, slice(second, now == 4 ? 4 : 0, 4));
            assert_int_equal(observe(sum), ((uint32_t[]){6, 7, 6, 55, 9, 18})[now + 1]);
            OK(gtree_scope_end(stream, NULL, 0));
        }
        assert_int_equal(counts(NULL).trie_forks, 1);
    }
}

/* Two inputs keep their signatures, and come to overlap. */
static void an_op_that_writes_notices_a_new_overlap(void) {
    use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY});
    gtree_tensor *first = ramp(1, 0);
    for (uint32_t i = 0; i < 6; i++) {
        gtree_tensor *x = ramp(32, 1);
        mix_into(first, 1, first);
        mix_into(slice(x, 4, 12), 0, slice(x, i % 3 == 2 ? 0 : 16, 12));
        assert_ramp(slice(x, 4, 12), i % 3 == 2 ? 1 : 17, 1);
    }
}

static gtree_status one_element(const gtree_op_context *context) {
    context->output_layouts[0] = *GTREE_SHAPE(GTREE_U32, 1);
    return GTREE_OK;
}

static gtree_status emit_the_overlap(const gtree_op_context *context) {
    return gtree_fill(context->stream, context->outputs[0],
                      gtree_integer(gtree_tensor_overlap(context->inputs[0], context->inputs[1])));
}

static void so_does_an_op_that_only_reads(void) {
    use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY});
    OK(gtree_op_register(runtime, &(gtree_op_desc){GTREE_SIZED(gtree_op_desc), "overlap", 2, 0, 1,
                                                   .shape_rule = one_element}));
    OK(gtree_op_implement(runtime, &(gtree_op_implementation){GTREE_SIZED(gtree_op_implementation), "overlap",
                                                              .emit = emit_the_overlap}));
    gtree_tensor *x = ramp(32, 0), *answer;
    for (int i = 0; i < 12; i++) {
        const int start = (int[]){16, 4, 0}[i / 2 % 3];
        if (i >= 6) mix_into(x, 0, x); /* Then it is not the first call of its step. */
        OK(gtree_apply(stream, &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), "overlap",
                                                   (gtree_tensor *[]){slice(x, 0, 8), slice(x, start, 8)}, 2,
                                                   NULL, 0, &answer, 1}));
        assert_int_equal(consume(answer), start == 16 ? GTREE_DISJOINT
                                          : start     ? GTREE_OVERLAPPING
                                                      : GTREE_IDENTICAL);
    }
}

MAIN(SCENARIO(so_does_an_op_that_only_reads), HEAVY_SCENARIO(any_change_to_a_launch_is_a_miss),
     HEAVY_SCENARIO(any_change_to_an_ops_operands_is_a_miss),
     SCENARIO(an_op_that_writes_notices_a_new_overlap))
