/* Look-ups with any index, ranges, and random numbers. */
#include "arrays.h"

static const double chosen[] = {4, -1, 0, 5, 4, INT32_MAX, 2, INT32_MIN};

static void embedding_and_its_gradient(void **state) {
    (void)state;
    gtree_tensor *out;
    EACH_FORM(how) {
        const array table = random_array(how, F32(5, 7), -1, 1);
        const array indices = array_of(how, I32(2, 4), chosen);
        double wanted[8 * 7];
        for (int i = 0; i < 8 * 7; i++) {
            const double row = indices.values[i / 7];
            wanted[i] = row >= 0 && row < 5 ? table.values[(int)row * 7 + i % 7] : 0;
        }
        OK(gtree_nn_embedding(stream, table.tensor, indices.tensor, &out));
        EXPECT(out, F32(2, 4, 7), wanted, 0);
    }
    EACH_WRITABLE_FORM(how) {
        const array table = random_array(how, F32(5, 7), -1, 1);
        const array rows = random_array(how + 1, F32(8, 7), -1, 1);
        for (int i = 0; i < 8 * 7; i++)
            if (chosen[i / 7] >= 0 && chosen[i / 7] < 5)
                table.values[(int)chosen[i / 7] * 7 + i % 7] += rows.values[i];
        OK(gtree_nn_scatter_add(stream, table.tensor, array_of(how, I32(8), chosen).tensor, rows.tensor));
        EXPECT(table.tensor, F32(5, 7), table.values, 3e-7);
    }
}

static void range_counts_from_its_start(void **state) {
    (void)state;
    gtree_tensor *out;
    OK(gtree_nn_range(stream, gtree_integer(-1), 3, &out));
    EXPECT(out, I32(3), ((double[]){-1, 0, 1}), 0);
    OK(gtree_nn_range(stream, gtree_integer(9), 1, &out));
    EXPECT(out, I32(1), (double[]){9}, 0);
}

/* Philox 4x32-10, on all four words. */
static void philox(uint32_t words[4], uint32_t low_key, uint32_t high_key) {
    for (int round = 0; round < 10; round++, low_key += 0x9E3779B9, high_key += 0xBB67AE85) {
        const uint64_t first = UINT64_C(0xD2511F53) * words[0], second = UINT64_C(0xCD9E8D57) * words[2];
        const uint32_t next[] = {(uint32_t)(second >> 32) ^ words[1] ^ low_key, (uint32_t)second,
                                 (uint32_t)(first >> 32) ^ words[3] ^ high_key, (uint32_t)first};
        memcpy(words, next, sizeof next);
    }
}

static void uniform_is_philox_in_row_major_order(void **state) {
    (void)state;
    uint32_t known[4] = {0};
    philox(known, 0, 0);
    assert_memory_equal(known, ((uint32_t[]){0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}), sizeof known);

    uint64_t counter = UINT32_MAX - 100, now[2]; /* It carries into the upper word on the way. */
    gtree_tensor *random;
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U64, 2), (uint64_t[]){0x1234567800000009, counter},
                           &random));
    EACH_WRITABLE_FORM(how) {
        const array target = random_array(how, F32(2, 3, 13), 0, 0);
        for (int64_t i = 0; i < target.count; i++, counter++) {
            uint32_t words[4] = {(uint32_t)counter, (uint32_t)(counter >> 32)};
            philox(words, 9, 0x12345678);
            target.values[i] = ldexp(words[0] >> 8, -24);
        }
        OK(gtree_nn_uniform(stream, target.tensor, random));
        EXPECT(target.tensor, F32(2, 3, 13), target.values, 0);
    }
    OK(gtree_read(stream, random, now, sizeof now));
    assert_int_equal(now[1], counter);
}

NN_TESTS(TEST(embedding_and_its_gradient), TEST(range_counts_from_its_start),
         TEST(uniform_is_philox_in_row_major_order))
