/* Ops over rows against double precision, in every layout. */
#include "arrays.h"

enum { ROWS = 6, WIDTH = 41, COUNT = ROWS * WIDTH };
#define SHAPE F32(2, 3, WIDTH)

static double *softmax_of(const array *x) {
    double *wanted = doubles(COUNT), totals[ROWS] = {0};
    for (int i = 0; i < COUNT; i++) totals[i / WIDTH] += exp(x->values[i]);
    for (int i = 0; i < COUNT; i++) wanted[i] = exp(x->values[i]) / totals[i / WIDTH];
    return wanted;
}

static void sums_over_each_axis(void **state) {
    (void)state;
    gtree_tensor *out;
    EACH_FORM(how) {
        const array x = random_array(how, SHAPE, -1, 1);
        double first[3 * WIDTH] = {0}, middle[2 * WIDTH] = {0}, last[ROWS] = {0};
        for (int i = 0; i < COUNT; i++) {
            first[i % (3 * WIDTH)] += x.values[i];
            middle[i / (3 * WIDTH) * WIDTH + i % WIDTH] += x.values[i];
            last[i / WIDTH] += x.values[i];
        }
        OK(gtree_nn_sum(stream, x.tensor, 0, &out));
        EXPECT(out, F32(3, WIDTH), first, 2e-6);
        OK(gtree_nn_sum(stream, x.tensor, -2, &out));
        EXPECT(out, F32(2, WIDTH), middle, 2e-6);
        OK(gtree_nn_sum(stream, x.tensor, 2, &out));
        EXPECT(out, F32(2, 3), last, 2e-6);
    }
    OK(gtree_nn_sum(stream, any_tensor(F32(2, 0)), 1, &out));
    EXPECT(out, F32(2), doubles(2), 0);
    const array tenths = random_array(DENSE, F32(1, 100000), 0.1, 0.1);
    OK(gtree_nn_sum(stream, tenths.tensor, 1, &out));
    EXPECT(out, F32(1), (double[]){1e5 * tenths.values[0]}, 2e-5);
}

/* Logits this large overflow exp in f32 unless the maximum is taken off first. */
static void softmax_and_cross_entropy(void **state) {
    (void)state;
    gtree_tensor *out;
    EACH_FORM(how) {
        const array x = random_array(how, SHAPE, 100, 108);
        const array targets = array_of(how, I32(2, 3), (double[]){0, -1, WIDTH - 1, WIDTH, 7, INT32_MIN});
        double *wanted = softmax_of(&x), losses[ROWS] = {0};
        OK(gtree_nn_softmax(stream, x.tensor, &out));
        EXPECT(out, SHAPE, wanted, 3e-7);
        for (int i = 0; i < COUNT; i++) {
            const double target = targets.values[i / WIDTH];
            if (i % WIDTH == target) losses[i / WIDTH] = -log(wanted[i]);
            wanted[i] = target >= 0 && target < WIDTH ? 0.5 * (wanted[i] - (i % WIDTH == target)) : 0;
        }
        OK(gtree_nn_cross_entropy(stream, x.tensor, targets.tensor, &out));
        EXPECT(out, F32(2, 3), losses, 1e-6);
        OK(gtree_nn_cross_entropy_backward(stream, x.tensor, targets.tensor, gtree_real(0.5), &out));
        EXPECT(out, SHAPE, wanted, 3e-7);
    }
    OK(gtree_nn_softmax(stream, array_of(DENSE, F32(3), (double[]){-500, -INFINITY, -500}).tensor, &out));
    EXPECT(out, F32(3), ((double[]){0.5, 0, 0.5}), 1e-7);
}

static void layer_norm_far_from_zero(void **state) {
    (void)state;
    gtree_tensor *out;
    EACH_FORM(how) {
        const array x = random_array(how, SHAPE, 20, 24);
        const array weight = random_array(how, F32(WIDTH), -1, 1);
        const array bias = random_array(how == SPACED ? DENSE : how, F32(WIDTH), -1, 1);
        double means[ROWS] = {0}, variances[ROWS] = {0}, wanted[COUNT];
        for (int i = 0; i < COUNT; i++) means[i / WIDTH] += x.values[i] / WIDTH;
        for (int i = 0; i < COUNT; i++)
            variances[i / WIDTH] += pow(x.values[i] - means[i / WIDTH], 2) / WIDTH;
        for (int i = 0; i < COUNT; i++)
            wanted[i] = (x.values[i] - means[i / WIDTH]) / sqrt(variances[i / WIDTH] + 0.25) *
                            weight.values[i % WIDTH] +
                        bias.values[i % WIDTH];
        OK(gtree_nn_layer_norm(stream, x.tensor, weight.tensor, bias.tensor, gtree_real(0.25), &out));
        EXPECT(out, SHAPE, wanted, 1e-5);
    }
}

static void argmax_takes_the_first_largest(void **state) {
    (void)state;
    gtree_tensor *out;
    EACH_FORM(how) {
        const array x = random_array(how, SHAPE, -9, -1);
        double wanted[ROWS] = {0};
        for (int i = 0; i < COUNT; i++)
            if (x.values[i] > x.values[i / WIDTH * WIDTH + (int)wanted[i / WIDTH]])
                wanted[i / WIDTH] = i % WIDTH;
        OK(gtree_nn_argmax(stream, x.tensor, &out));
        EXPECT(out, I32(2, 3), wanted, 0);
    }
    OK(gtree_nn_argmax(
        stream, array_of(DENSE, F32(3, 3), (double[]){1, 2, 2, NAN, 1, NAN, NAN, NAN, NAN}).tensor, &out));
    EXPECT(out, I32(3), ((double[]){1, 1, 0}), 0);
}

static void sample_inverts_the_distribution(void **state) {
    (void)state;
    double probabilities[5 * 5];
    for (int i = 0; i < 25; i++) probabilities[i] = ((double[]){0, 0.25, 0, 0.5, 0})[i % 5];
    gtree_tensor *out;
    EACH_WRITABLE_FORM(how) {
        const array draws = array_of(how, F32(5), (double[]){0, 0.24, 0.25, 0.74, 0.99});
        OK(gtree_nn_sample(stream, array_of(how, F32(5, 5), probabilities).tensor, draws.tensor, &out));
        EXPECT(out, I32(5), ((double[]){1, 1, 3, 3, 3}), 0);
    }
}

static void results_do_not_depend_on_the_address(void **state) {
    (void)state;
    const array x = random_array(DENSE, F32(3, 301), -3, 3);
    gtree_tensor *inputs[] = {x.tensor, array_of(SHIFTED, F32(3, 301), x.values).tensor}, *outs[2][4];
    for (int i = 0; i < 2; i++) {
        OK(gtree_nn_sum(stream, inputs[i], 1, &outs[i][0]));
        OK(gtree_nn_softmax(stream, inputs[i], &outs[i][1]));
        OK(gtree_nn_gelu(stream, inputs[i], &outs[i][2]));
        OK(gtree_nn_linear(stream, inputs[i], inputs[i], NULL, &outs[i][3]));
    }
    for (int op = 0; op < 4; op++)
        EXPECT(outs[1][op], gtree_tensor_layout(outs[0][op]), values_of(outs[0][op]), 0);
}

NN_TESTS(TEST(sums_over_each_axis), TEST(softmax_and_cross_entropy), TEST(layer_norm_far_from_zero),
         TEST(argmax_takes_the_first_largest), TEST(sample_inverts_the_distribution),
         TEST(results_do_not_depend_on_the_address))
