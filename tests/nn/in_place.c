/* Ops that write their inputs: their values, and how they treat overlap. */
#include "arrays.h"

static void assign_and_accumulate_broadcast(void **state) {
    (void)state;
    EACH_WRITABLE_FORM(written) EACH_FORM(read) {
        const array total = random_array(written, F32(3, 21), -1, 1);
        const array whole = random_array(read, F32(3, 21), -1, 1);
        const array row = random_array(read, F32(21), -1, 1);
        OK(gtree_nn_accumulate(stream, total.tensor, whole.tensor, gtree_real(0.5)));
        OK(gtree_nn_accumulate(stream, total.tensor, row.tensor, gtree_integer(-2)));
        for (int i = 0; i < 63; i++) total.values[i] += 0.5 * whole.values[i] - 2 * row.values[i % 21];
        EXPECT(total.tensor, F32(3, 21), total.values, 3e-7);
        OK(gtree_nn_assign(stream, total.tensor, row.tensor));
        for (int i = 0; i < 63; i++) total.values[i] = row.values[i % 21];
        EXPECT(total.tensor, F32(3, 21), total.values, 0);
    }
}

static void adam_follows_its_formula(void **state) {
    (void)state;
    EACH_WRITABLE_FORM(how) {
        const array weight = random_array(how, F32(2, 19), -1, 1);
        const array mean = random_array(DENSE, F32(2, 19), -1, 1);
        const array square = random_array(how, F32(2, 19), 0, 1);
        const array gradient = random_array(how == DENSE ? DENSE : how + 1, F32(2, 19), -1, 1);
        OK(gtree_nn_adam(stream, weight.tensor, mean.tensor, square.tensor, gradient.tensor, gtree_real(0.25),
                         gtree_real(0.75), gtree_real(0.875), gtree_real(0.125)));
        for (int i = 0; i < 38; i++) {
            mean.values[i] = 0.75 * mean.values[i] + 0.25 * gradient.values[i];
            square.values[i] = 0.875 * square.values[i] + 0.125 * gradient.values[i] * gradient.values[i];
            weight.values[i] -= 0.25 * mean.values[i] / (sqrt(square.values[i]) + 0.125);
        }
        EXPECT(mean.tensor, F32(2, 19), mean.values, 3e-7);
        EXPECT(square.tensor, F32(2, 19), square.values, 3e-7);
        EXPECT(weight.tensor, F32(2, 19), weight.values, 1e-6);
    }
}

static void an_overlapping_source_is_read_first(void **state) {
    (void)state;
    const array line = random_array(DENSE, F32(200), -1, 1);
    gtree_tensor *early, *late, *flipped;
    OK(gtree_tensor_slice(stream, line.tensor, 0, 0, 199, &early));
    OK(gtree_tensor_slice(stream, line.tensor, 0, 1, 199, &late));
    OK(gtree_nn_assign(stream, late, early));
    EXPECT(late, F32(199), line.values, 0);

    const array square = random_array(DENSE, F32(9, 9), -1, 1);
    double *wanted = doubles(81);
    OK(gtree_tensor_transpose(stream, square.tensor, 0, 1, &flipped));
    OK(gtree_nn_accumulate(stream, square.tensor, flipped, gtree_real(2)));
    OK(gtree_nn_accumulate(stream, square.tensor, square.tensor, gtree_real(1)));
    for (int i = 0; i < 81; i++) wanted[i] = 2 * (square.values[i] + 2 * square.values[i % 9 * 9 + i / 9]);
    EXPECT(square.tensor, F32(9, 9), wanted, 3e-7);
}

static void overlapping_writes_are_refused(void **state) {
    (void)state;
    gtree_tensor *x = any_tensor(F32(3, 3)), *y = any_tensor(F32(3, 3)), *sliding;
    const gtree_scalar half = gtree_real(0.5);
    REFUSED("may repeat an element",
            gtree_nn_assign(stream, random_array(REPEATED, F32(3, 3), 0, 1).tensor, y));
    OK(gtree_tensor_view(stream, x,
                         &(gtree_layout){.dtype = GTREE_F32, .rank = 2, .shape = {3, 3}, .strides = {2, 1}},
                         0, &sliding));
    REFUSED("may repeat an element", gtree_nn_accumulate(stream, sliding, y, half));
    REFUSED("inputs 0 and 2 are both written",
            gtree_nn_adam(stream, x, y, x, any_tensor(F32(3, 3)), half, half, half, half));
}

/* The sum's output may take the place of `doubled` only if no other view of it is read. */
static gtree_status symmetrize(gtree_stream *on, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    (void)user;
    gtree_tensor *doubled, *flipped, *sum, *weights;
    GTREE_TRY(gtree_nn_add(on, in[0], in[0], &doubled));
    GTREE_TRY(gtree_tensor_transpose(on, doubled, 0, 1, &flipped));
    GTREE_TRY(gtree_nn_add(on, doubled, flipped, &sum));
    GTREE_TRY(gtree_nn_softmax(on, sum, &weights));
    return gtree_nn_multiply(on, weights, weights, &out[0]);
}

static void outputs_that_replace_inputs_match_eager(void **state) {
    (void)state;
    gtree_tensor *x = any_tensor(F32(33, 33)), *eager = NULL, *replayed;
    gtree_function *function;
    OK(gtree_function_create(runtime,
                             &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), .name = "symmetrize",
                                                    .body = symmetrize, .input_count = 1, .output_count = 1},
                             &function));
    OK(symmetrize(stream, &x, &eager, NULL));
    for (int i = 0; i < 4; i++) {
        OK(gtree_call(stream, function, &x, 1, &replayed, 1));
        EXPECT(replayed, F32(33, 33), values_of(eager), 0);
        gtree_tensor_release(replayed);
    }
    gtree_function_release(function);
}

NN_TESTS(TEST(assign_and_accumulate_broadcast), TEST(adam_follows_its_formula),
         TEST(an_overlapping_source_is_read_first), TEST(overlapping_writes_are_refused),
         TEST(outputs_that_replace_inputs_match_eager))
