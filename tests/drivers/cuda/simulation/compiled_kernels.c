/* The interpreter gives the host's results on kernels that nvcc compiled. */
#include "formulas.h"
#include "harness.h"

enum { THREADS = 256, BLOCK = 64 };

static union {
    uint64_t pairs[THREADS][2];
    float floats[THREADS][2];
    uint32_t words[4 * THREADS];
    int8_t bytes[THREADS];
} * in;
static union {
    uint64_t integers[THREADS][MOST_FORMULAS];
    double doubles[THREADS][MOST_FORMULAS];
    uint32_t words[4 * THREADS];
    int16_t halves[THREADS];
} * out;
static CUmodule module;

static int load_kernels(void **state) {
    open_device(state);
    FILE *file = fopen(KERNELS_PTX, "r");
    assert_non_null(file);
    char *text = NULL;
    assert_true(getdelim(&text, &(size_t){0}, '\0', file) > 0);
    fclose(file);
    /* What nvcc writes is newer than driver 12.0 takes. */
    char *version = strstr(text, ".version ") + strlen(".version ");
    version[0] = '8';
    version[2] = '0';
    OK(cuModuleLoadData(&module, text));
    free(text);
    OK(cuMemHostAlloc((void **)&in, sizeof *in, 0));
    OK(cuMemHostAlloc((void **)&out, sizeof *out, 0));
    return 0;
}

static void run_shaped(const char *name, CUlaunchConfig shape, void **arguments) {
    CUfunction function;
    OK(cuModuleGetFunction(&function, module, name));
    memset(out, 0, sizeof *out);
    OK(cuLaunchKernelEx(&shape, function, arguments, NULL));
    OK(cuCtxSynchronize());
}

static void run(const char *name) {
    run_shaped(name, (CUlaunchConfig){THREADS / BLOCK, 1, 1, BLOCK, 1, 1, 4 * BLOCK}, (void *[]){&in, &out});
}

static uint64_t random_bits(void) {
    static uint64_t bits = 1;
    bits ^= bits << 13;
    bits ^= bits >> 7;
    return bits ^= bits << 17;
}

static void fill_words(void) {
    for (int i = 0; i < 4 * THREADS; i++) in->words[i] = random_bits() % 1000;
}

static void check_integer(const char *formula, const uint64_t *pair, uint64_t got, uint64_t expected) {
    if (got != expected)
        fail_msg("%s of %#lx, %#lx is %#lx, not %#lx", formula, pair[0], pair[1], got, expected);
}

TEST(integer_arithmetic_is_exact) {
    const uint64_t edges[] = {0, 1, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN, 0x80000000, 0x8000, 0x80};
    for (int i = 0; i < THREADS; i++) {
        in->pairs[i][0] = i < 32 ? edges[i % 8] : random_bits() >> (i % 3 * 20);
        in->pairs[i][1] = (random_bits() >> (i % 4 * 16) | 0x40) & ~UINT64_C(0x80 >> i % 2 * 2);
    }
    run("integers");
    for (int i = 0; i < THREADS; i++) {
        uint64_t a = in->pairs[i][0], b = in->pairs[i][1], *got = out->integers[i];
#define CHECK_INTEGER(formula) check_integer(#formula, in->pairs[i], *got++, (uint64_t)(formula));
        INTEGER_FORMULAS(CHECK_INTEGER)
    }
}

static float rsqrtf(float x) {
    return (float)(1 / sqrt((double)x));
}

static void check_float(const char *formula, const float *pair, double got, double expected,
                        double tolerance) {
    if (got == expected || (isnan(got) && isnan(expected))) return;
    if (isinf(expected) || !(fabs(got - expected) <= tolerance * fmax(1, fabs(expected))))
        fail_msg("%s of %a, %a is %a, not %a", formula, pair[0], pair[1], got, expected);
}

TEST(floating_point_matches_the_host) {
    const float edges[] = {0, -1, 2.5F, 1e-40F, -3e30F, 123456789.0F, INFINITY, NAN};
    for (int i = 0; i < THREADS; i++)
        for (int j = 0; j < 2; j++)
            in->floats[i][j] = i < 64 ? edges[j ? i / 8 : i % 8] : (float)(random_bits() % 20001) / 997 - 10;
    run("floats");
    for (int i = 0; i < THREADS; i++) {
        float x = in->floats[i][0], y = in->floats[i][1];
        const double *got = out->doubles[i];
#define CHECK_FLOAT(formula, tolerance) check_float(#formula, in->floats[i], *got++, formula, tolerance);
        FLOAT_FORMULAS(CHECK_FLOAT)
    }
}

TEST(a_struct_parameter_is_indexed_at_run_time) {
    for (int i = 0; i < THREADS; i++) in->bytes[i] = (int8_t)(i - 128);
    struct layout layout = {3, 7, {4, 8, 8}, {0, -1, 8}};
    run_shaped("gather", (CUlaunchConfig){1, 1, 1, THREADS, 1, 1}, (void *[]){&layout, &in, &out});
    for (int i = 0; i < THREADS; i++) assert_int_equal(out->halves[i], 7 - i / 8 % 8 + i % 8 * 8 - 128);
}

TEST(vectors_load_and_store) {
    fill_words();
    run("rotate_vectors");
    for (int i = 0; i < 4 * THREADS; i++) assert_int_equal(out->words[i], in->words[i / 4 * 4 + (i + 1) % 4]);
}

TEST(shared_memory_barriers_and_atomics_reduce) {
    fill_words();
    run("reduce");
    uint32_t sum = 0, largest = 0;
    for (int i = 0; i < THREADS; i++) {
        sum += in->words[i];
        if (in->words[i] > largest) largest = in->words[i];
        assert_int_equal(out->words[3 + i], in->words[i ^ (BLOCK - 1)]);
    }
    assert_int_equal(out->words[0], sum);
    assert_int_equal(out->words[1], largest);
    assert_memory_equal(&out->words[2], &(float){THREADS * 0.5F}, sizeof(float));
}

TEST(tables_and_calls_reach_every_state_space) {
    const uint32_t primes[] = {2, 3, 5, 7}, squares[] = {0, 1, 4, 9, 0};
    fill_words();
    run("tables");
    for (uint32_t i = 0; i < THREADS; i++) {
        uint32_t index = in->words[i], local = in->words[index % 8] + i;
        assert_int_equal(out->words[i],
                         primes[index % 4] + 10 * squares[index % 5] + 100 * local + 10000 * i);
    }
}

TEST(each_thread_of_three_dimensions_runs_once) {
    run_shaped("coordinates", (CUlaunchConfig){2, 3, 4, 5, 3, 2}, (void *[]){&in, &out});
    for (int i = 0; i < 4 * THREADS; i++) assert_int_equal(out->words[i], i < 720 ? i + 1 : 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_arithmetic_is_exact),
        cmocka_unit_test(floating_point_matches_the_host),
        cmocka_unit_test(a_struct_parameter_is_indexed_at_run_time),
        cmocka_unit_test(vectors_load_and_store),
        cmocka_unit_test(shared_memory_barriers_and_atomics_reduce),
        cmocka_unit_test(tables_and_calls_reach_every_state_space),
        cmocka_unit_test(each_thread_of_three_dimensions_runs_once),
    };
    return cmocka_run_group_tests(tests, load_kernels, close_device);
}
