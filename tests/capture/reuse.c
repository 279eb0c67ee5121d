/* Sections that differ only in their buffers are captured once for all. */
#include "host.h"

enum { INPUTS = 4, VECTORS = 8, HALF = LENGTH / 2, MOST_STEPS = 60 };

typedef enum quirk { PLAIN, DISGUISES, WAITS, MAKES_A_NOTE } quirk;

typedef struct work {
    quirk kind;
    uint32_t factor; /* With 0, it is the parameter. */
} work;

/* Each operand is one half of a vector, and the halves are numbered in order. */
typedef struct program {
    struct {
        work block;
        uint32_t halves[3];
    } steps[MOST_STEPS];
    size_t count;
} program;

static int section_runs;
static void *own_memory;

static gtree_status mix_through_a_note(void *native, void *out, void *a, uint32_t factor, void *b) {
    void *between = own_memory;
    GTREE_TRY(gtree_note_allocated(stream, &between, BYTES));
    GTREE_TRY(host_mix(native, between, a, factor, b, HALF));
    GTREE_TRY(host_mix(native, out, a, 0, between, HALF));
    return gtree_note_freed(stream, &between);
}

/* out = a * factor + b. */
static gtree_status mix_halves(const gtree_native_call *call) {
    void *out = GTREE_ARGUMENT(void *, call->arguments, 0), *a = GTREE_ARGUMENT(void *, call->arguments, 1),
         *b = GTREE_ARGUMENT(void *, call->arguments, 2);
    const work *block = call->block;
    const uint32_t factor = block->factor ? block->factor : GTREE_ARGUMENT(uint32_t, call->arguments, 3);
    section_runs++;
    if (block->kind == MAKES_A_NOTE) return mix_through_a_note(call->stream, out, a, factor, b);
    if (block->kind == WAITS) GTREE_TRY(host_wait(call->stream));
    if (block->kind == DISGUISES)
        GTREE_TRY(host_mix(call->stream, out, out, 0, out, 1 + ((uintptr_t)out >> 8 & 1)));
    return host_mix(call->stream, out, a, factor, b, HALF);
}

/* The first vectors are the inputs, and the rest are the results. */
CAPTURED(runs_a_program) {
    const program *self = call->user;
    void *vectors[VECTORS];
    memcpy(vectors, call->inputs, INPUTS * sizeof *vectors);
    for (size_t i = INPUTS; i < VECTORS; i++) {
        GTREE_TRY(new_vector(call, &vectors[i]));
        GTREE_TRY(gtree_capture_result(call->stream, i - INPUTS, vectors[i], GTREE_SHAPE(GTREE_U32, LENGTH)));
    }
    for (size_t i = 0; i < self->count; i++) {
        gtree_section_range ranges[3];
        for (size_t k = 0; k < 3; k++) {
            const uint32_t half = self->steps[i].halves[k];
            ranges[k] = (gtree_section_range){(char *)vectors[half / 2] + (size_t)(half % 2) * (BYTES / 2),
                                              BYTES / 2, k ? GTREE_READ : GTREE_WRITE};
        }
        GTREE_TRY(gtree_section_run(
            call->stream, &(gtree_section_desc){GTREE_SIZED(gtree_section_desc), "mix", ranges, 3,
                                                .flags = GTREE_CAPTURED_REUSABLE | GTREE_CAPTURED_STATELESS,
                                                .function = mix_halves, !self->steps[i].block.factor,
                                                &self->steps[i].block, sizeof(work)}));
    }
    return GTREE_OK;
}

static void add_step(program *self, work block, uint32_t out, uint32_t a, uint32_t b) {
    self->steps[self->count].block = block;
    memcpy(self->steps[self->count++].halves, (uint32_t[]){out, a, b}, sizeof self->steps[0].halves);
}

/* It writes each result once, from the two inputs that are not static. */
static program layers(work block) {
    program made = {0};
    for (uint32_t half = 2 * INPUTS; half < 2 * VECTORS; half++)
        add_step(&made, block, half, half < 2 * INPUTS + 2 ? half % 2 : half - 2, 2 + half % 2);
    return made;
}

static void compute_on_the_host(const program *self, uint32_t parameter, uint32_t halves[][HALF]) {
    for (size_t i = 0; i < self->count; i++) {
        const uint32_t *at = self->steps[i].halves, factor = self->steps[i].block.factor;
        for (size_t k = 0; k < HALF; k++)
            halves[at[0]][k] = halves[at[1]][k] * (factor ? factor : parameter) + halves[at[2]][k];
    }
}

/* Calls it with new inputs and parameters, and compares each vector with the host's. */
static gtree_statistics check_program(const program *self) {
    gtree_function *f;
    OK(gtree_function_create_captured(
        runtime,
        &(gtree_captured_desc){GTREE_SIZED(gtree_captured_desc), "program", runs_a_program, (void *)self,
                               INPUTS, .output_count = VECTORS - INPUTS, ONE_INTEGER,
                               .flags = GTREE_CAPTURED_ONLY_SECTIONS,
                               .input_flags = (uint32_t[]){0, 0, GTREE_INPUT_STATIC, GTREE_INPUT_STATIC}},
        &f));
    gtree_tensor *inputs[INPUTS] = {NULL, NULL, ramp(LENGTH, 200), ramp(LENGTH, 300)},
                 *outputs[VECTORS - INPUTS];
    section_runs = 0;
    for (uint32_t round = 1; round <= 4; round++) {
        const uint32_t firsts[INPUTS] = {round, 10 * round, 200, 300};
        uint32_t expected[2 * VECTORS][HALF], found[LENGTH];
        for (uint32_t i = 0; i < INPUTS * LENGTH; i++)
            expected[i / HALF][i % HALF] = firsts[i / LENGTH] + i % LENGTH;
        compute_on_the_host(self, round + 1, expected);
        for (size_t i = 0; i < 2; i++) inputs[i] = ramp(LENGTH, firsts[i]);
        const gtree_scalar parameter = gtree_integer(round + 1);
        OK(gtree_call_with(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, inputs, INPUTS,
                                                      outputs, VECTORS - INPUTS, &parameter, 1}));
        for (size_t i = 0; i < VECTORS; i++) {
            OK(gtree_read(stream, i < INPUTS ? inputs[i] : outputs[i - INPUTS], found, BYTES));
            assert_memory_equal(found, &expected[2 * i], BYTES);
            if (i >= INPUTS) gtree_tensor_release(outputs[i - INPUTS]);
        }
    }
    const gtree_statistics seen = counts(f);
    gtree_function_release(f);
    return seen;
}

CAPTURED(loads_the_kernel) {
    return host_mix(call->native, call->inputs[0], call->inputs[0], 1, call->inputs[0], LENGTH);
}

static bool begin(void) {
    if (!host_begin() || !has_addresses()) return false;
    gtree_tensor *memory = ramp(LENGTH, 0);
    OK(gtree_call(stream, DEFINE_CAPTURED(loads_the_kernel, 1, 0), &memory, 1, NULL, 0));
    OK(gtree_tensor_address(stream, memory, &own_memory));
    return true;
}

static void each_capture_has_one_section_of_each_kind(void) {
    if (!begin()) return;
    const program self = layers((work){PLAIN, 3});
    const gtree_statistics seen = check_program(&self);
    EXPECT_LIFTING(seen.lifted_sections, 1 + self.count);
    /* The two halves of a vector are two kinds. */
    EXPECT_LIFTING(section_runs, 2 * seen.captures);
}

static void they_share_a_lower_rung(void) {
    if (!begin()) return;
    const program disguising = layers((work){DISGUISES, 3}), waiting = layers((work){WAITS, 3});
    const gtree_statistics recaptured = check_program(&disguising), direct = check_program(&waiting);
    EXPECT_LIFTING(recaptured.recaptured_sections, disguising.count);
    EXPECT_LIFTING(direct.direct_sections, waiting.count);
    program mixed = layers((work){PLAIN, 3});
    mixed.steps[0].block.kind = mixed.steps[2].block.kind = WAITS;
    const gtree_statistics seen = check_program(&mixed);
    EXPECT_LIFTING(seen.lifted_sections, 1 + mixed.count - 2);
}

static void one_that_uses_other_memory_is_captured_each_time(void) {
    if (!begin()) return;
    const program self = layers((work){MAKES_A_NOTE, 3});
    const gtree_statistics seen = check_program(&self);
    EXPECT_LIFTING(seen.lifted_sections, 1 + self.count);
}

static uint32_t below(uint64_t *state, uint32_t bound) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33) % bound;
}

/* Many steps are nearly alike: they differ in one offset, factor or static input, or in which ranges share a
 * buffer. */
static void random_programs_give_the_values_of_the_host(void) {
    if (!begin()) return;
    for (uint64_t seed = 0; seed < 24; seed++) {
        uint64_t state = seed;
        if (seed == 12) use_stream((gtree_stream_desc){.flags = GTREE_STREAM_PARALLEL});
        program self = layers((work){PLAIN, 2});
        while (self.count < MOST_STEPS) {
            const work block = {seed % 3 || below(&state, 4) ? PLAIN : (quirk)below(&state, 3),
                                below(&state, 2) * 3};
            const uint32_t out = 2 * INPUTS + below(&state, 2 * (VECTORS - INPUTS)),
                           a = below(&state, 2 * VECTORS);
            add_step(&self, block, out, a, below(&state, 2 * VECTORS));
        }
        check_program(&self);
    }
}

/* out = 3 * scaled + the other operand. The block has the address of `scaled`, or NULL for the first operand.
 */
static gtree_status scale_one(const gtree_native_call *call) {
    void *a = GTREE_ARGUMENT(void *, call->arguments, 1), *b = GTREE_ARGUMENT(void *, call->arguments, 2);
    const bool swaps = *(void *const *)call->block == b;
    return host_mix(call->stream, GTREE_ARGUMENT(void *, call->arguments, 0), swaps ? b : a, 3, swaps ? a : b,
                    LENGTH);
}

static gtree_status run_scale_one(const gtree_captured_call *call, void *out, void *a, void *b,
                                  void *scaled) {
    const gtree_section_range ranges[] = {
        {out, BYTES, GTREE_WRITE}, {a, BYTES, GTREE_READ}, {b, BYTES, GTREE_READ}};
    return gtree_section_run(call->stream,
                             &(gtree_section_desc){GTREE_SIZED(gtree_section_desc), "scale", ranges, 3,
                                                   .flags = GTREE_CAPTURED_REUSABLE, .function = scale_one, 0,
                                                   &scaled, sizeof scaled});
}

/* x, y -> 3x + (3x + y). Both blocks have the address of x, which is in a different range of each. */
CAPTURED(has_an_address_in_its_blocks) {
    void *between, *out, *x = call->inputs[0];
    GTREE_TRY(new_vector(call, &between));
    GTREE_TRY(new_result(call, &out));
    GTREE_TRY(run_scale_one(call, between, x, call->inputs[1], x));
    return run_scale_one(call, out, between, x, x);
}

/* The same if the parameter is odd, and otherwise 3y + (3x + y). */
CAPTURED(chooses_a_range) {
    void *between, *out;
    GTREE_TRY(new_vector(call, &between));
    GTREE_TRY(new_result(call, &out));
    GTREE_TRY(run_scale_one(call, between, call->inputs[0], call->inputs[1], NULL));
    return run_scale_one(call, out, call->inputs[1 - integer_of(call, 0) % 2], between, NULL);
}

static void sections_that_are_alike_by_chance_are_each_captured(void) {
    if (!begin()) return;
    const uint32_t flags = GTREE_CAPTURED_ONLY_SECTIONS | GTREE_CAPTURED_STATELESS;
    gtree_function *with_address = DEFINE_CAPTURED(has_an_address_in_its_blocks, 2, 1, .flags = flags),
                   *with_choice = DEFINE_CAPTURED(chooses_a_range, 2, 1, .flags = flags, ONE_INTEGER);
    for (uint32_t i = 1; i <= 6; i++) {
        gtree_tensor *inputs[] = {ramp(LENGTH, i), ramp(LENGTH, 100)}, *out;
        assert_int_equal(consume(call_for_one(with_address, inputs, 2)), 6 * i + 100);
        OK(gtree_call_with(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), with_choice, inputs, 2,
                                                      &out, 1, (gtree_scalar[]){gtree_integer(i)}, 1}));
        assert_int_equal(consume(out), i % 2 ? 6 * i + 100 : 3 * i + 400);
    }
    EXPECT_LIFTING(counts(with_address).lifted_sections, 3);
}

CAPTURED(brackets_a_reusable_section) {
    return gtree_section_begin(call->stream, &(gtree_section_desc){GTREE_SIZED(gtree_section_desc),
                                                                   .flags = GTREE_CAPTURED_REUSABLE});
}

static void it_needs_a_function_of_its_own(void) {
    if (!begin()) return;
    FAILS(GTREE_INVALID_ARGUMENT, "a reusable section needs gtree_section_run",
          gtree_call(stream, DEFINE_CAPTURED(brackets_a_reusable_section, 0, 0), NULL, 0, NULL, 0));
}

MAIN(SCENARIO(each_capture_has_one_section_of_each_kind), SCENARIO(they_share_a_lower_rung),
     SCENARIO(one_that_uses_other_memory_is_captured_each_time),
     SCENARIO(random_programs_give_the_values_of_the_host),
     SCENARIO(sections_that_are_alike_by_chance_are_each_captured), SCENARIO(it_needs_a_function_of_its_own))
