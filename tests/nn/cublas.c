/* Large products on CUDA, through the stand-in cuBLAS. With STAND_IN_CUBLAS_BROKEN set it will not start, and
 * the same values must come from our own kernel. */
#include "arrays.h"
#include "stand_in_cublas.h"

#include <stdlib.h>

static int if_it_starts(int count) {
    return getenv("STAND_IN_CUBLAS_BROKEN") ? 0 : count;
}

static array values(form how, const gtree_layout *shape) {
    return random_array(how, shape, -1, 1);
}

static void small_products_leave_it_alone(void **state) {
    (void)state;
    check_matmul(values(DENSE, F32(8, 8)), values(DENSE, F32(8, 8)), F32(8, 8));
    assert_int_equal(stand_in_cublas.starts, 0);
}

static void each_orientation_with_one_handle(void **state) {
    (void)state;
    const array bias = values(SPACED, F32(67));
    check_linear(values(PADDED, F32(65, 66)), values(DENSE, F32(67, 66)), &bias);
    check_linear(values(TRANSPOSED, F32(65, 66)), values(TRANSPOSED, F32(67, 66)), NULL);
    check_linear(values(SPACED, F32(600)), values(PADDED, F32(450, 600)), NULL);
    check_matmul(values(DENSE, F32(65, 66)), values(PADDED, F32(2, 66, 67)), F32(2, 65, 67));
    assert_int_equal(stand_in_cublas.products, if_it_starts(4));
    check_matmul(values(SPACED, F32(65, 66)), values(DENSE, F32(66, 67)),
                 F32(65, 67)); /* No BLAS takes this. */
    assert_int_equal(stand_in_cublas.products, if_it_starts(4));
    assert_int_equal(stand_in_cublas.starts, 1);
}

static gtree_status square(gtree_stream *on, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    (void)user;
    return gtree_nn_matmul(on, in[0], in[0], &out[0]);
}

/* On a new stream, so that the handle is made while tracing. Only the warm-up and the capture call cuBLAS. */
static void it_is_captured_and_destroyed_with_its_stream(void **state) {
    (void)state;
    const stand_in_counts before = stand_in_cublas;
    gtree_stream *own;
    gtree_function *function;
    gtree_tensor *x, *out;
    OK(gtree_stream_create(runtime, device, NULL, &own));
    OK(gtree_function_create(runtime,
                             &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), .name = "square",
                                                    .body = square, .input_count = 1, .output_count = 1},
                             &function));
    OK(gtree_tensor_create(own, F32(64, 64), NULL, &x));
    for (int call = 1; call <= 5; call++) {
        float got[64 * 64];
        OK(gtree_fill(own, x, gtree_integer(call)));
        OK(gtree_call(own, function, &x, 1, &out, 1));
        OK(gtree_read(own, out, got, sizeof got));
        gtree_tensor_release(out);
        for (int i = 0; i < 64 * 64; i++) assert_true(got[i] == (float)(64 * call * call));
    }
    assert_int_equal(stand_in_cublas.products - before.products, if_it_starts(3));
    assert_int_equal(stand_in_cublas.captured - before.captured, if_it_starts(2)); /* One is its trial. */
    assert_int_equal(stand_in_cublas.handles - before.handles, if_it_starts(1));
    gtree_tensor_release(x);
    gtree_function_release(function);
    gtree_stream_destroy(own);
    assert_int_equal(stand_in_cublas.handles, before.handles);
}

NN_TESTS(TEST(small_products_leave_it_alone), TEST(each_orientation_with_one_handle),
         TEST(it_is_captured_and_destroyed_with_its_stream))
