/* Inputs that move, are written, or are static. */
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

MAIN(SCENARIO(broadcast_and_transposed_inputs_move), SCENARIO(a_window_slides_over_one_buffer),
     SCENARIO(a_written_input_moves), SCENARIO(static_weights_get_a_recording_each),
     SCENARIO(each_call_sees_its_own_upload), SCENARIO(a_large_input_is_never_copied))
