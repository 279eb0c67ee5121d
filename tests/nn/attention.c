/* Attention over a cache against double precision, at any position, and decoding with one trace. */
#include "arrays.h"

enum { BATCH = 2, CAPACITY = 7, HEADS = 2, WIDTH = 18, ROW = HEADS * WIDTH };
#define CACHE F32(BATCH, CAPACITY, HEADS, WIDTH)

static const int64_t positions[] = {0, 2, CAPACITY - 1, CAPACITY, -2, INT64_MAX, INT64_MIN};

/* Sums of positions are doubles here, where they cannot overflow. */
static double *attention_of(array queries, array keys, array values, int64_t position) {
    const int64_t tokens = queries.count / BATCH / ROW;
    double *wanted = doubles(queries.count);
    for (int64_t at = 0; at < queries.count; at += WIDTH) {
        const int64_t batch = at / ROW / tokens, token = at / ROW % tokens;
        double total = 0;
        for (int64_t row = 0; row < CAPACITY && (double)row <= (double)position + (double)token; row++) {
            const int64_t cached = (batch * CAPACITY + row) * ROW + at % ROW;
            double score = 0;
            for (int i = 0; i < WIDTH; i++) score += queries.values[at + i] * keys.values[cached + i];
            const double weight = exp(score / sqrt(WIDTH));
            for (int i = 0; i < WIDTH; i++) wanted[at + i] += weight * values.values[cached + i];
            total += weight;
        }
        for (int i = 0; i < WIDTH && total > 0; i++) wanted[at + i] /= total;
    }
    return wanted;
}

static void write_cache(array cache, array rows, int64_t position) {
    const int64_t tokens = rows.count / BATCH / ROW;
    for (int64_t i = 0; i < rows.count; i++) {
        const int64_t batch = i / ROW / tokens, token = i / ROW % tokens;
        const double row = (double)position + (double)token;
        if (row >= 0 && row < CAPACITY)
            cache.values[(batch * CAPACITY + (int64_t)row) * ROW + i % ROW] = rows.values[i];
    }
}

static void any_position_in_every_layout(void **state) {
    (void)state;
    gtree_tensor *out;
    EACH_FORM(how) {
        const array queries = random_array(how, F32(BATCH, 3, HEADS, WIDTH), -2, 2);
        const array keys = random_array(how, CACHE, -2, 2), values = random_array(how, CACHE, -1, 1);
        for (size_t i = 0; i < sizeof positions / sizeof *positions; i++) {
            if (how != REPEATED) {
                OK(gtree_nn_cache_write(stream, keys.tensor, queries.tensor, gtree_integer(positions[i])));
                write_cache(keys, queries, positions[i]);
                EXPECT(keys.tensor, CACHE, keys.values, 0);
            }
            OK(gtree_nn_attention(stream, queries.tensor, keys.tensor, values.tensor,
                                  gtree_integer(positions[i]), &out));
            EXPECT(out, F32(BATCH, 3, HEADS, WIDTH), attention_of(queries, keys, values, positions[i]), 3e-6);
        }
    }
}

static gtree_status decode(gtree_stream *on, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    gtree_scalar position;
    GTREE_TRY(gtree_body_parameter(on, 0, &position));
    GTREE_TRY(gtree_nn_cache_write(on, user, in[0], position));
    return gtree_nn_attention(on, in[0], user, user, position, &out[0]);
}

/* The cache starts as NaN, so a row that is read too early spoils the result. */
static void decoding_traces_once(void **state) {
    (void)state;
    const array cache = random_array(DENSE, CACHE, NAN, NAN);
    gtree_tensor *input = any_tensor(F32(BATCH, 1, HEADS, WIDTH)), *out;
    gtree_function *function;
    OK(gtree_function_create(runtime,
                             &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), .name = "decode",
                                                    .body = decode, .user = cache.tensor, .input_count = 1,
                                                    .output_count = 1, .parameter_count = 1},
                             &function));
    for (int64_t position = 0; position < CAPACITY + 2; position++) {
        const array token = random_array(DENSE, F32(BATCH, 1, HEADS, WIDTH), -1, 1);
        const gtree_scalar parameter = gtree_integer(position);
        OK(gtree_copy(stream, input, token.tensor));
        OK(gtree_call_with(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), function, &input, 1, &out,
                                                      1, &parameter, 1}));
        write_cache(cache, token, position);
        EXPECT(out, F32(BATCH, 1, HEADS, WIDTH), attention_of(token, cache, cache, position), 3e-6);
        gtree_tensor_release(out);
    }
    gtree_statistics counts = {GTREE_SIZED(gtree_statistics)};
    OK(gtree_stream_statistics(stream, function, &counts));
    assert_int_equal(counts.traces, 1);
    assert_in_range(counts.replays, CAPACITY, CAPACITY + 1);
    gtree_function_release(function);
}

NN_TESTS(TEST(any_position_in_every_layout), TEST(decoding_traces_once))
