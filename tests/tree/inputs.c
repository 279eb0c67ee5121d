/* Inputs that move, are written, or are static. */
#include "mix.h"
#include "scenario.h"

/* Uses its input `*user` times, which decides between patching and copying. */
static BODY(reread) {
    out[0] = in[0];
    for (int i = 0; i < *(const int *)user; i++)
        GTREE_TRY(try_mix(on, out[0], gtree_integer(3), in[0], &out[0]));
    return GTREE_OK;
}

static void broadcast_and_transposed_inputs_move(void) {
    for (int uses = 1; uses < 40; uses *= 30) {
        gtree_function *f = DEFINE(reread, 1, 1, .user = &uses);
        for (uint32_t i = 0; i < 10; i++) {
            gtree_tensor *fresh = ramp(12, 10 * i);
            consume(CALL(f, matrix(fresh, 3, 4, 0, 1)));
            consume(CALL(f, matrix(fresh, 3, 4, 1, 3)));
        }
        EXPECT_EQUAL(counts(f).recordings, 4);
        EXPECT_EQUAL(counts(f).replays, 16);
        if (uses > 1 && is_backend("cpu")) EXPECT_EQUAL(counts(f).bytes_copied, 9 * (16 + 48));
        if (uses == 1 && is_backend("cpu")) EXPECT_EQUAL(counts(f).bytes_copied, 0);
    }
}

static void a_window_slides_over_one_buffer(void) {
    gtree_function *f = DEFINE(reread, 1, 1, .user = &(int){12});
    gtree_tensor *buffer = ramp(100, 0);
    for (int i = 0; i < 90; i++) consume(CALL(f, slice(buffer, i, 8)));
    EXPECT_EQUAL(counts(f).traces, 3); /* Aligned to 4, 8 and 16 bytes. */
    EXPECT(counts(f).replays, 84, 90);
}

static BODY(scale_in_place) {
    (void)out;
    for (int i = 0; i < *(const int *)user; i++) GTREE_TRY(try_mix_into(on, in[0], gtree_integer(2), in[0]));
    return GTREE_OK;
}

static void a_written_input_moves(void) {
    for (int uses = 1; uses < 10; uses *= 9) {
        gtree_function *f = DEFINE(scale_in_place, 1, 0, .user = &uses);
        const uint32_t factor = uses == 1 ? 3 : 19683;
        for (uint32_t i = 0; i < 12; i++) {
            gtree_tensor *dense = ramp(8, i), *whole = ramp(16, i), *gapped = matrix(whole, 2, 3, 8, 2);
            OK(gtree_call(stream, f, &dense, 1, NULL, 0));
            OK(gtree_call(stream, f, &gapped, 1, NULL, 0));
            assert_ramp(dense, factor * i, factor);
            assert_int_equal(inspect(dense).version, 1 + uses);
            assert_int_equal(observe(slice(whole, 1, 1)), i + 1);
            assert_int_equal(observe(slice(whole, 2, 14)), factor * (i + 2));
        }
        EXPECT(counts(f).replays, 17, 24);
    }
}

static void static_weights_get_a_recording_each(void) {
    gtree_function *f = DEFINE(weighted, 2, 1, .input_flags = (uint32_t[]){0, GTREE_INPUT_STATIC});
    gtree_tensor *x = ramp(8, 1), *weights[] = {ramp(8, 10), ramp(8, 20)};
    for (int i = 0; i < 8; i++) assert_int_equal(consume(CALL(f, x, weights[i % 2])), i % 2 ? 66 : 36);
    EXPECT_EQUAL(counts(f).recordings, 2);
    EXPECT_EQUAL(counts(f).bytes_copied + counts(f).patches, 0);
    EXPECT_REASON("static input 1 moved");
}

static void each_call_sees_its_own_upload(void) {
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(2, 0), *results[10];
    for (uint32_t i = 0; i < 10; i++, step()) {
        uint32_t upload[] = {i, i + 1};
        OK(gtree_write(stream, x, upload, sizeof upload));
        results[i] = CALL(f, x);
        memset(upload, 0x55, sizeof upload);
        OK(gtree_fill(stream, x, gtree_integer(77)));
    }
    for (uint32_t i = 0; i < 10; i++) assert_ramp(results[i], 3 * i, 3);
}

static BODY(read_the_head) {
    gtree_tensor *head;
    GTREE_TRY(gtree_tensor_slice(on, in[0], 0, 0, 8, &head));
    return reread(on, &head, out, user);
}

static void a_large_input_is_never_copied(void) {
    gtree_function *f = DEFINE(read_the_head, 1, 1, .user = &(int){20});
    gtree_tensor *huge;
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U32, 17 * MIB), NULL, &huge));
    OK(gtree_copy(stream, slice(huge, 0, 256), ramp(256, 0)));
    for (int64_t i = 0; i < 20; i++) consume(CALL(f, slice(huge, 4 * i, 16 * MIB)));
    assert_int_equal(counts(f).bytes_copied, 0);
    EXPECT(counts(f).replays, 15, 20);
}

/* Doubles its input nine times. It declares that, but writes by the address in its parameter. */
static BODY(double_by_address) {
    (void)out;
    static const mix_shape shape = {1, 1};
    gtree_scalar address;
    GTREE_TRY(gtree_body_parameter(on, 0, &address));
    const gtree_argument arguments[] = {
        gtree_scalar_argument(address, GTREE_U64), gtree_scalar_argument(address, GTREE_U64),
        gtree_tensor_argument(in[0], GTREE_READ_WRITE), gtree_scalar_argument(gtree_integer(1), GTREE_U32),
        gtree_bytes_argument(&shape, sizeof shape)};
    for (int i = 0; i < 9; i++)
        GTREE_TRY(gtree_launch(
            on, &(gtree_launch_desc){GTREE_SIZED(gtree_launch_desc), user, arguments, 5, .shape = {{1}}}));
    return GTREE_OK;
}

static void a_written_input_whose_address_is_known_is_never_copied(void) {
    if (!is_backend("cpu") && !is_backend("cuda"))
        return; /* Elsewhere a number cannot stand for a pointer. */
    gtree_kernel_desc desc;
    gtree_kernel *kernel;
    OK(mix_kernel_desc(stream, &desc));
    OK(gtree_kernel_load(gtree_stream_device(stream), &desc, &kernel));
    gtree_function *f = DEFINE(double_by_address, 1, 0, .user = kernel, .parameter_count = 1);
    for (uint32_t i = 0; i < 6; i++) {
        gtree_tensor *x = ramp(1, i);
        void *address;
        OK(gtree_tensor_address(stream, x, &address));
        const gtree_scalar parameter = gtree_integer((intptr_t)address);
        OK(gtree_call_with(
            stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &x, 1, NULL, 0, &parameter, 1}));
        assert_int_equal(observe(x), 512 * i);
    }
    EXPECT_EQUAL(counts(f).replays, 4);
    gtree_kernel_release(kernel);
}

static void a_recording_that_copies_refuses_an_input_once_its_address_is_taken(void) {
    if (!has_addresses()) return;
    gtree_function *f = DEFINE(scale_in_place, 1, 0, .user = &(int){9});
    gtree_tensor *x = NULL;
    for (int i = 0; i < 4; i++) OK(gtree_call(stream, f, (gtree_tensor *[]){x = ramp(1, 1)}, 1, NULL, 0));
    const uint64_t copied = counts(f).bytes_copied;
    EXPECT_EQUAL(copied, 3 * 2 * 4);
    OK(gtree_tensor_address(stream, x, &(void *){NULL}));
    OK(gtree_call(stream, f, &x, 1, NULL, 0));
    assert_int_equal(observe(x), 19683 * 19683);
    assert_int_equal(counts(f).bytes_copied, copied);
    EXPECT_REASON("input 0 cannot be copied");
}

static gtree_status note_address(const gtree_native_call *call) {
    **(void **const *)call->block = GTREE_ARGUMENT(void *, call->arguments, 0);
    return GTREE_OK;
}

static BODY(hand_to_the_host) {
    const gtree_argument argument = gtree_tensor_argument(in[0], GTREE_READ);
    GTREE_TRY(
        gtree_native(on, &(gtree_native_desc){GTREE_SIZED(gtree_native_desc), "note", note_address, &argument,
                                              1, &user, sizeof user, .flags = GTREE_NATIVE_UNCAPTURABLE}));
    return reread(on, in, out, &(int){30});
}

static void a_command_reads_an_input_at_the_address_that_the_host_knows(void) {
    if (!is_backend("cpu") && !is_backend("cuda") && !is_backend("level_zero")) return;
    void *seen, *address;
    gtree_function *f = DEFINE(hand_to_the_host, 1, 1, .user = &seen);
    for (uint32_t i = 0; i < 4; i++) consume(CALL(f, ramp(4, i)));
    EXPECT_EQUAL(counts(f).bytes_copied, 3 * 16);
    for (uint32_t i = 0; i < 8; i++) {
        gtree_tensor *x;
        OK(i % 2 ? gtree_tensor_create_host(stream, GTREE_SHAPE(GTREE_U32, 4), &x)
                 : gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U32, 4), NULL, &x));
        OK(gtree_fill(stream, x, gtree_integer(i)));
        OK(gtree_tensor_address(stream, x, &address));
        consume(CALL(f, x));
        assert_ptr_equal(seen, address);
    }
    EXPECT(counts(f).replays, 5, 12);
}

MAIN(SCENARIO(a_written_input_whose_address_is_known_is_never_copied),
     SCENARIO(a_recording_that_copies_refuses_an_input_once_its_address_is_taken),
     SCENARIO(a_command_reads_an_input_at_the_address_that_the_host_knows),
     SCENARIO(broadcast_and_transposed_inputs_move), SCENARIO(a_window_slides_over_one_buffer),
     SCENARIO(a_written_input_moves), SCENARIO(static_weights_get_a_recording_each),
     SCENARIO(each_call_sees_its_own_upload), SCENARIO(a_large_input_is_never_copied))
