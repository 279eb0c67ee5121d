/* What a framework uses: borrowed inputs, bodies that have only sections, and pins. */
#include "host.h"

static int section_runs;

CAPTURED(loads_the_kernel) {
    return host_mix(call->native, call->inputs[0], call->inputs[0], 1, call->inputs[0], LENGTH);
}

/* A body that has only sections may call only libraries that have set themselves up. */
static bool begin(void) {
    if (!host_begin()) return false;
    OK(gtree_call(stream, DEFINE_CAPTURED(loads_the_kernel, 1, 0), (gtree_tensor *[]){ramp(LENGTH, 0)}, 1,
                  NULL, 0));
    return true;
}

/* out = 2 * x + x. */
static gtree_status triple_range(const gtree_native_call *call) {
    void *out = GTREE_ARGUMENT(void *, call->arguments, 0), *x = GTREE_ARGUMENT(void *, call->arguments, 1);
    section_runs++;
    return host_mix(call->stream, out, x, 2, x, LENGTH);
}

static gtree_status run_triple(const gtree_captured_call *call, void *out, void *x) {
    const gtree_section_range ranges[] = {{out, BYTES, GTREE_WRITE}, {x, BYTES, GTREE_READ}};
    return gtree_section_run(call->stream, &(gtree_section_desc){GTREE_SIZED(gtree_section_desc), "triple",
                                                                 ranges, 2, .function = triple_range});
}

/* x, destination -> 3x, and 9x in the destination. */
CAPTURED(triples_twice) {
    void *out;
    body_runs++;
    GTREE_TRY(new_result(call, &out));
    GTREE_TRY(run_triple(call, out, call->inputs[0]));
    return run_triple(call, call->inputs[1], out);
}

static gtree_function *define_triples_twice(uint32_t first_flags) {
    return DEFINE_CAPTURED(triples_twice, 2, 1, .flags = GTREE_CAPTURED_ONLY_SECTIONS,
                           .input_flags = (uint32_t[]){first_flags, GTREE_INPUT_DESTINATION});
}

static gtree_borrowed_input borrow(gtree_tensor *tensor) {
    gtree_borrowed_input range = {NULL, BYTES};
    OK(gtree_tensor_address(stream, tensor, &range.address));
    return range;
}

#define CALL_DESC(f, first, out, ranges)                                                                  \
    &(gtree_call_desc) {                                                                                  \
        GTREE_SIZED(gtree_call_desc), f, (gtree_tensor *[]){first, NULL}, 2, out, 1, .borrowed = (ranges) \
    }

static void borrowed_inputs_may_move_on_every_call(void) {
    if (!begin() || !has_addresses()) return;
    gtree_function *f = define_triples_twice(0);
    for (uint32_t i = 1; i <= 8; i++) {
        gtree_tensor *out, *destination = ramp(LENGTH, 0);
        const gtree_borrowed_input ranges[] = {borrow(ramp(LENGTH, i)), borrow(destination)};
        if (i == 2) body_runs = 0;
        OK(gtree_call_with(stream, CALL_DESC(f, NULL, &out, ranges)));
        assert_ramp(out, 3 * i, 3);
        assert_ramp(destination, 9 * i, 9);
        gtree_tensor_release(out);
    }
    if (can_lift() || is_backend("cpu")) EXPECT_EQUAL(body_runs, 0);
}

static void lifting_ahead_does_no_work(void) {
    if (!begin() || !counting || !(can_lift() || is_backend("cpu"))) return;
    gtree_function *f = define_triples_twice(0);
    gtree_tensor *out, *destination = ramp(LENGTH, 100);
    const gtree_borrowed_input ranges[] = {borrow(ramp(LENGTH, 1)), borrow(destination)};
    OK(gtree_lift(stream, CALL_DESC(f, NULL, &out, ranges)));
    assert_ramp(destination, 100, 1);
    assert_int_equal(counts(f).nodes, 0);
    body_runs = section_runs = 0;
    OK(gtree_call_with(stream, CALL_DESC(f, NULL, &out, ranges)));
    assert_ramp(destination, 9, 9);
    assert_int_equal(body_runs, 0);
    assert_int_equal(section_runs, can_lift() ? 0 : 2);
}

static void a_pinned_result_stays_where_it_is_even_if_donated(void) {
    if (!begin() || !has_addresses()) return;
    gtree_function *make = define_triples_twice(0), *take = define_triples_twice(GTREE_INPUT_DONATED);
    const gtree_borrowed_input ranges[] = {borrow(ramp(LENGTH, 1)), borrow(ramp(LENGTH, 0))};
    gtree_tensor *lent[6], *out;
    void *addresses[6], *now;
    for (int i = 0; i < 6; i++) {
        OK(gtree_call_with(stream, CALL_DESC(make, NULL, &lent[i], ranges)));
        OK(gtree_tensor_pin(stream, lent[i], &addresses[i]));
        OK(gtree_call_with(stream, CALL_DESC(take, gtree_tensor_retain(lent[i]), &out, ranges)));
        assert_int_equal(consume(out), 9);
    }
    OK(gtree_stream_trim(stream));
    for (int i = 0; i < 6; i++) {
        OK(gtree_tensor_pin(stream, lent[i], &now));
        assert_ptr_equal(now, addresses[i]);
        assert_ramp(lent[i], 3, 3);
        gtree_tensor_unpin(lent[i]);
        gtree_tensor_unpin(lent[i]);
    }
}

static uintptr_t first_address;
static uint32_t garbage, garbage_step;

/* Like garbage from the stack, an unused argument holds a part of an address that the section once had. */
static gtree_status triple_with_garbage(const gtree_native_call *call) {
    void *out = GTREE_ARGUMENT(void *, call->arguments, 0), *x = GTREE_ARGUMENT(void *, call->arguments, 1);
    if (!first_address) first_address = (uintptr_t)out;
    garbage += garbage_step;
    return host_mix_carrying(call->stream, out, x, 2, x, (uint32_t)(first_address >> 8) + garbage);
}

CAPTURED(leaves_garbage) {
    void *out;
    GTREE_TRY(new_vector(call, &out)); /* The next address is then no round number. */
    GTREE_TRY(new_result(call, &out));
    const gtree_section_range ranges[] = {{out, BYTES, GTREE_WRITE}, {call->inputs[0], BYTES, GTREE_READ}};
    return gtree_section_run(call->stream, &(gtree_section_desc){GTREE_SIZED(gtree_section_desc), "triple",
                                                                 ranges, 2, .function = triple_with_garbage});
}

static void an_old_address_in_a_stateless_section_is_garbage(void) {
    if (!begin()) return;
    first_address = garbage = garbage_step = 0;
    gtree_function *f = DEFINE_CAPTURED(leaves_garbage, 1, 1,
                                        .flags = GTREE_CAPTURED_ONLY_SECTIONS | GTREE_CAPTURED_STATELESS);
    for (uint32_t i = 1; i <= 4; i++) assert_int_equal(consume(CALL(f, ramp(LENGTH, i))), 3 * i);
    EXPECT_LIFTING(counts(f).lifted_sections, 2);
}

static void padding_is_looked_for_only_where_a_capture_differs(void) {
    if (!begin()) return;
    for (uint32_t varies = 0; varies < 2; varies++) {
        garbage_step = varies * 0x01010101U;
        gtree_function *f = DEFINE_CAPTURED(leaves_garbage, 1, 1,
                                            .flags = GTREE_CAPTURED_ONLY_SECTIONS | GTREE_CAPTURED_STATELESS);
        for (uint32_t i = 1; i <= 4; i++) assert_int_equal(consume(CALL(f, ramp(LENGTH, i))), 3 * i);
        EXPECT_LIFTING(counts(f).lifted_sections, 2);
        EXPECT_LIFTING(counts(f).captures, varies ? 5 : 2);
    }
}

static gtree_status scale_by_block(const gtree_native_call *call) {
    void *out = GTREE_ARGUMENT(void *, call->arguments, 0), *x = GTREE_ARGUMENT(void *, call->arguments, 1);
    return host_mix(call->stream, out, x, *(const uint32_t *)call->block, x, LENGTH);
}

/* x -> x * (its calls + 1), in a section that is never captured. */
CAPTURED(counts_its_calls) {
    void *out;
    uint32_t *calls = call->user;
    *calls += !call->is_repeat;
    GTREE_TRY(new_result(call, &out));
    const gtree_section_range ranges[] = {{out, BYTES, GTREE_WRITE}, {call->inputs[0], BYTES, GTREE_READ}};
    return gtree_section_run(call->stream,
                             &(gtree_section_desc){GTREE_SIZED(gtree_section_desc), "scale", ranges, 2,
                                                   .flags = GTREE_CAPTURED_DIRECT, .function = scale_by_block,
                                                   0, calls, sizeof *calls});
}

static void a_counter_is_found_and_then_advances_once_for_each_call(void) {
    if (!begin()) return;
    uint32_t calls = 0;
    gtree_function *f =
        DEFINE_CAPTURED(counts_its_calls, 1, 1, .user = &calls, .flags = GTREE_CAPTURED_ONLY_SECTIONS);
    gtree_tensor *x = ramp(LENGTH, 1);
    gtree_tensor_release(CALL(f, x));
    calls = 0; /* Each capture that looked for the counter has advanced it. */
    for (uint32_t i = 1; i <= 4; i++) assert_int_equal(consume(CALL(f, x)), i + 1);
}

CAPTURED(has_a_vast_temporary) {
    void *vast;
    GTREE_TRY(gtree_capture_allocate(call->stream, UINT64_C(256) << 30, &vast));
    return run_triple(call, vast, call->inputs[0]);
}

/* No device has room for that temporary, let alone twice. */
static void lifting_needs_addresses_and_little_memory(void) {
    if (!begin() || !can_lift() || !counting) return;
    gtree_function *f = DEFINE_CAPTURED(has_a_vast_temporary, 1, 0, .flags = GTREE_CAPTURED_ONLY_SECTIONS);
    gtree_tensor *x = ramp(LENGTH, 1);
    OK(gtree_lift(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &x, 1}));
    expect_rungs(f, 2, 0, 0);
}

CAPTURED(brackets_a_section) {
    return gtree_section_begin(call->stream, &(gtree_section_desc){GTREE_SIZED(gtree_section_desc)});
}

static void mistakes_are_refused(void) {
    if (!begin()) return;
    gtree_function *f = define_triples_twice(0);
    gtree_tensor *out, *x = ramp(LENGTH, 1);
    const gtree_borrowed_input ranges[] = {{NULL, 0}, {NULL, BYTES}};
    const gtree_status status = has_addresses() ? GTREE_INVALID_ARGUMENT : GTREE_UNSUPPORTED;
    FAILS(status, "input 1 is borrowed", gtree_call_with(stream, CALL_DESC(f, x, &out, ranges)));
    FAILS(GTREE_INVALID_ARGUMENT, "input 1", gtree_call_with(stream, CALL_DESC(f, x, &out, NULL)));
    f = DEFINE_CAPTURED(brackets_a_section, 0, 0, .flags = GTREE_CAPTURED_ONLY_SECTIONS);
    FAILS(GTREE_INVALID_STATE, "must use gtree_section_run", gtree_call(stream, f, NULL, 0, NULL, 0));
}

MAIN(SCENARIO(borrowed_inputs_may_move_on_every_call), SCENARIO(lifting_ahead_does_no_work),
     SCENARIO(lifting_needs_addresses_and_little_memory),
     SCENARIO(a_pinned_result_stays_where_it_is_even_if_donated),
     SCENARIO(an_old_address_in_a_stateless_section_is_garbage),
     SCENARIO(padding_is_looked_for_only_where_a_capture_differs),
     SCENARIO(a_counter_is_found_and_then_advances_once_for_each_call), SCENARIO(mistakes_are_refused))
