/* matmul and linear against double precision: every layout, every edge of a tile, and batches. */
#include "arrays.h"

static array values(form how, const gtree_layout *shape) {
    return random_array(how, shape, -1, 1);
}

static void every_pair_of_layouts(void **state) {
    (void)state;
    EACH_FORM(first) EACH_FORM(second) {
        const array bias = values(first, F32(18));
        check_linear(values(first, F32(2, 3, 19)), values(second, F32(18, 19)), &bias);
        check_matmul(values(first, F32(5, 19)), values(second, F32(19, 18)), F32(5, 18));
    }
}

static void every_edge_of_a_tile(void **state) {
    (void)state;
    static const int64_t sizes[] = {0, 1, 3, 8, 16, 29, 119};
    for (int n = 0; n < 7; n++) {
        for (int k = 0; k < 6; k++) {
            const array bias = values(DENSE, F32(sizes[n]));
            const array x = values(DENSE, F32(5, sizes[k]));
            check_linear(x, values(DENSE, F32(sizes[n], sizes[k])), k % 2 ? &bias : NULL);
            check_linear(x, values(TRANSPOSED, F32(sizes[n], sizes[k])), k % 2 ? NULL : &bias);
        }
    }
}

static void batches_broadcast(void **state) {
    (void)state;
    EACH_FORM(how) {
        check_matmul(values(how, F32(3, 4, 5)), values(DENSE, F32(3, 5, 6)), F32(3, 4, 6));
        check_matmul(values(DENSE, F32(2, 1, 4, 5)), values(how, F32(3, 5, 6)), F32(2, 3, 4, 6));
        check_matmul(values(how, F32(3, 1, 5)), values(how, F32(5, 6)), F32(3, 1, 6));
        check_matmul(values(how, F32(4, 5)), values(DENSE, F32(2, 5, 1)), F32(2, 4, 1));
    }
}

static void a_vector_loses_its_axis(void **state) {
    (void)state;
    const array vector = array_of(SPACED, F32(2), (double[]){1, 10});
    const array batch = array_of(DENSE, F32(2, 2, 2), (double[]){1, 2, 3, 4, 5, 6, 7, 8});
    gtree_tensor *out;
    OK(gtree_nn_matmul(stream, vector.tensor, vector.tensor, &out));
    EXPECT(out, &(gtree_layout){.dtype = GTREE_F32}, (double[]){101}, 0);
    OK(gtree_nn_matmul(stream, vector.tensor, batch.tensor, &out));
    EXPECT(out, F32(2, 2), ((double[]){31, 42, 75, 86}), 0);
    OK(gtree_nn_matmul(stream, batch.tensor, vector.tensor, &out));
    EXPECT(out, F32(2, 2), ((double[]){21, 43, 65, 87}), 0);
    check_linear(vector, values(DENSE, F32(3, 2)), NULL);
}

/* On the host, the first takes several passes over its depth and the rest go to CBLAS if it is installed. */
static void large_products(void **state) {
    (void)state;
    const array bias = values(DENSE, F32(701));
    check_linear(values(DENSE, F32(5, 51)), values(TRANSPOSED, F32(701, 51)), &bias);
    if (strcmp(device, "cpu") != 0) return;
    check_linear(values(PADDED, F32(33, 100)), values(DENSE, F32(701, 100)), &bias);
    check_matmul(values(TRANSPOSED, F32(130, 129)), values(PADDED, F32(2, 129, 131)), F32(2, 130, 131));
}

NN_TESTS(TEST(every_pair_of_layouts), TEST(every_edge_of_a_tile), TEST(batches_broadcast),
         TEST(a_vector_loses_its_axis), TEST(large_products))
