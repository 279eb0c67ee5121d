/* A bad shape, dtype or attribute is refused with a message that names it. */
#include "arrays.h"

#define X(...) any_tensor(F32(__VA_ARGS__))
#define INDICES(...) any_tensor(I32(__VA_ARGS__))

static void bad_shapes(void **state) {
    (void)state;
    const gtree_scalar one = gtree_integer(1);
    gtree_tensor *out = NULL, *scalar = any_tensor(&(gtree_layout){.dtype = GTREE_F32});
    REFUSED("nn.add: shapes [2, 3] and [2] do not broadcast", gtree_nn_add(stream, X(2, 3), X(2), &out));
    REFUSED("[2, 3]; it must broadcast to [3]", gtree_nn_assign(stream, X(3), X(2, 3)));
    REFUSED("[2]; it must broadcast to [1]", gtree_nn_accumulate(stream, X(1), X(2), one));
    REFUSED("input 2 has shape [1]; it must be [3]",
            gtree_nn_adam(stream, X(3), X(3), X(1), X(3), one, one, one, one));
    REFUSED("cannot multiply [2, 3] by [2, 3]", gtree_nn_matmul(stream, X(2, 3), X(2, 3), &out));
    REFUSED("sizes 2 and 3 must be equal", gtree_nn_matmul(stream, X(2, 1, 1), X(3, 1, 1), &out));
    REFUSED("input 1 has shape []", gtree_nn_matmul(stream, X(1), scalar, &out));
    REFUSED("[2, 3] and the weight [3, 4]", gtree_nn_linear(stream, X(2, 3), X(3, 4), NULL, &out));
    REFUSED("its rank must be 2", gtree_nn_linear(stream, X(2, 3), X(3), NULL, &out));
    REFUSED("input 2 has shape [3]; it must be [4]", gtree_nn_linear(stream, X(2, 3), X(4, 3), X(3), &out));
    REFUSED("its rank must be from 1 to 8", gtree_nn_softmax(stream, scalar, &out));
    REFUSED("input 2 has shape [2]; it must be [3]",
            gtree_nn_layer_norm(stream, X(2, 3), X(3), X(2), one, &out));
    REFUSED("[2, 0]; its last axis must hold", gtree_nn_argmax(stream, X(2, 0), &out));
    REFUSED("[3]; it must be [2]", gtree_nn_cross_entropy(stream, X(2, 3), INDICES(3), &out));
    REFUSED("[2, 1]; it must be [2]",
            gtree_nn_cross_entropy_backward(stream, X(2, 3), INDICES(2, 1), one, &out));
    REFUSED("[1]; it must be []", gtree_nn_sample(stream, X(3), X(1), &out));
    REFUSED("from 0 to 7", gtree_nn_embedding(stream, X(2, 3), INDICES(1, 1, 1, 1, 1, 1, 1, 1), &out));
    REFUSED("[4, 2]; it must be [4, 3]", gtree_nn_scatter_add(stream, X(2, 3), INDICES(4), X(4, 2)));
    REFUSED("[1, 2, 5]; it must be [1, 2, 4]", gtree_nn_cache_write(stream, X(9, 2, 4), X(1, 2, 5), one));
    REFUSED("[8, 2, 4]; it must be [9, 2, 4]",
            gtree_nn_attention(stream, X(1, 2, 4), X(9, 2, 4), X(8, 2, 4), one, &out));
    REFUSED("from 3 to 8", gtree_nn_attention(stream, X(2, 4), X(2, 4), X(2, 4), one, &out));
    assert_null(out);
}

static void bad_dtypes_and_attributes(void **state) {
    (void)state;
    gtree_tensor *out = NULL, *x = X(2, 3);
    const gtree_scalar half = gtree_real(0.5);
    REFUSED("input 0 is i32; it must be f32", gtree_nn_relu(stream, INDICES(2), &out));
    REFUSED("input 1 is i32; it must be f32", gtree_nn_multiply(stream, X(2), INDICES(2), &out));
    REFUSED("input 1 is f32; it must be i32", gtree_nn_assign(stream, INDICES(2), X(2)));
    REFUSED("input 1 is f32; it must be i32", gtree_nn_embedding(stream, x, X(2), &out));
    REFUSED("input 1 is i32; it must be u64", gtree_nn_uniform(stream, x, INDICES(2)));
    REFUSED("the axis is 2; it must be from -2 to 1", gtree_nn_sum(stream, x, 2, &out));
    REFUSED("the axis is the real number 0.5", gtree_nn_apply(stream, "nn.sum", &x, 1, &half, 1, &out, 1));
    REFUSED("the count is -1", gtree_nn_range(stream, gtree_integer(0), -1, &out));
    assert_null(out);
}

NN_TESTS(TEST(bad_shapes), TEST(bad_dtypes_and_attributes))
