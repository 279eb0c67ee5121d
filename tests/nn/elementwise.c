/* Elementwise ops against double precision, in every layout. */
#include "arrays.h"

#define FORMULA(name, formula)                    \
    static double name##_of(double x, double y) { \
        return (void)y, (formula);                \
    }
FORMULA(copy, x)
FORMULA(relu, x < 0 ? 0 : x)
FORMULA(exp, exp(x))
FORMULA(tanh, tanh(x))
FORMULA(gelu, 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))))
FORMULA(add, x + y)
FORMULA(subtract, x - y)
FORMULA(multiply, (x * y))
FORMULA(divide, x / y)
FORMULA(tanh_backward, (1 - x * x) * y)
FORMULA(taken_from, y - x)
FORMULA(divided_into, y / x)

static const struct {
    gtree_status (*op)(gtree_stream *, gtree_tensor *, gtree_tensor **);
    double (*formula)(double, double);
} unary[] = {{gtree_nn_copy, copy_of},
             {gtree_nn_relu, relu_of},
             {gtree_nn_exp, exp_of},
             {gtree_nn_tanh, tanh_of},
             {gtree_nn_gelu, gelu_of}};

static const struct {
    gtree_status (*op)(gtree_stream *, gtree_tensor *, gtree_tensor *, gtree_tensor **);
    double (*formula)(double, double);
} binary[] = {{gtree_nn_add, add_of},
              {gtree_nn_subtract, subtract_of},
              {gtree_nn_multiply, multiply_of},
              {gtree_nn_divide, divide_of},
              {gtree_nn_tanh_backward, tanh_backward_of}};

static const struct {
    gtree_status (*op)(gtree_stream *, gtree_tensor *, gtree_scalar, gtree_tensor **);
    double (*formula)(double, double);
} with_scalar[] = {{gtree_nn_add_scalar, add_of},
                   {gtree_nn_subtract_scalar, subtract_of},
                   {gtree_nn_multiply_scalar, multiply_of},
                   {gtree_nn_divide_scalar, divide_of},
                   {gtree_nn_scalar_subtract, taken_from_of},
                   {gtree_nn_scalar_divide, divided_into_of}};

#define EACH(i, table) for (size_t i = 0; (i) < sizeof(table) / sizeof *(table); (i)++)

static double *mapped(array x, double (*formula)(double, double), double y) {
    double *wanted = doubles(x.count);
    for (int64_t i = 0; i < x.count; i++) wanted[i] = formula(x.values[i], y);
    return wanted;
}

static void one_tensor_in_every_layout(void **state) {
    (void)state;
    const gtree_layout *shapes[] = {F32(3, 2, 37), F32(16), F32(2, 0, 3),
                                    &(gtree_layout){.dtype = GTREE_F32}};
    gtree_tensor *out;
    EACH(s, shapes) EACH_FORM(how) {
        const array x = random_array(how, shapes[s], -12, 12);
        EACH(i, unary) {
            OK(unary[i].op(stream, x.tensor, &out));
            EXPECT(out, shapes[s], mapped(x, unary[i].formula, 0), 3e-7);
        }
        EACH(i, with_scalar) {
            OK(with_scalar[i].op(stream, x.tensor, how == DENSE ? gtree_integer(3) : gtree_real(3), &out));
            EXPECT(out, shapes[s], mapped(x, with_scalar[i].formula, 3), 3e-7);
        }
    }
}

static void check_binary(array a, array b, const gtree_layout *shape, int64_t count) {
    double *wanted = doubles(count);
    gtree_tensor *out;
    EACH(op, binary) {
        for (int64_t i = 0; i < count; i++)
            wanted[i] =
                binary[op].formula(a.values[broadcast_index(gtree_tensor_layout(a.tensor), shape, i)],
                                   b.values[broadcast_index(gtree_tensor_layout(b.tensor), shape, i)]);
        OK(binary[op].op(stream, a.tensor, b.tensor, &out));
        EXPECT(out, shape, wanted, 3e-7);
    }
}

static void two_tensors_broadcast(void **state) {
    (void)state;
    EACH_FORM(first) EACH_FORM(second) {
        const array a = random_array(first, F32(3, 1, 19), -1, 1);
        check_binary(a, random_array(second, F32(3, 1, 19), 1, 2), F32(3, 1, 19), 57);
        check_binary(a, random_array(second, F32(2, 1), 1, 2), F32(3, 2, 19), 114);
    }
    const array row = random_array(DENSE, F32(35), -1, 1);
    check_binary(row, random_array(DENSE, F32(2, 35), 1, 2), F32(2, 35), 70);
    check_binary(row, random_array(DENSE, &(gtree_layout){.dtype = GTREE_F32}, 1, 2), F32(35), 35);
    check_binary(row, random_array(DENSE, F32(0, 1), 1, 2), F32(0, 35), 0);
    check_binary(random_array(TRANSPOSED, F32(2, 2, 2, 2, 2, 2, 2, 2), -1, 1),
                 random_array(DENSE, F32(2, 1, 2, 1, 2, 1, 2), 1, 2), F32(2, 2, 2, 2, 2, 2, 2, 2), 256);
}

static void extremes_and_nan(void **state) {
    (void)state;
    const array x = array_of(DENSE, F32(8), (double[]){NAN, INFINITY, -INFINITY, 1e30, -1e30, 88.5, -87, 0});
    gtree_tensor *out;
    OK(gtree_nn_exp(stream, x.tensor, &out));
    EXPECT(out, F32(8), mapped(x, exp_of, 0), 3e-7);
    assert_true(fabs(values_of(out)[6] / exp(-87) - 1) < 3e-7);
    OK(gtree_nn_tanh(stream, x.tensor, &out));
    EXPECT(out, F32(8), mapped(x, tanh_of, 0), 0);
    OK(gtree_nn_relu(stream, x.tensor, &out));
    EXPECT(out, F32(8), mapped(x, relu_of, 0), 0);
    OK(gtree_nn_tanh(stream, array_of(DENSE, F32(1), (double[]){1e-20}).tensor, &out));
    assert_true(fabs(values_of(out)[0] / 1e-20 - 1) < 3e-7);
}

static void indices_are_copied_exactly(void **state) {
    (void)state;
    const array x = random_array(TRANSPOSED, I32(5, 7), INT32_MIN, INT32_MAX);
    gtree_tensor *out;
    OK(gtree_nn_copy(stream, x.tensor, &out));
    EXPECT(out, I32(5, 7), x.values, 0);
}

NN_TESTS(TEST(one_tensor_in_every_layout), TEST(two_tensors_broadcast), TEST(extremes_and_nan),
         TEST(indices_are_copied_exactly))
