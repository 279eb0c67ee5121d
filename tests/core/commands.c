/* Kernels, native commands, and bodies that fail. */
#include "scenario.h"

static BODY(raw_launch) {
    GTREE_TRY(gtree_tensor_create(on, gtree_tensor_layout(in[0]), NULL, out));
    return launch_mix(on, user, out[0], in[0], gtree_bytes_argument(&(uint32_t){6}, 4), in[0]);
}

static void a_tape_keeps_its_kernel(void) {
    gtree_kernel_desc desc;
    gtree_kernel *kernel;
    OK(mix_kernel_desc(stream, &desc));
    OK(gtree_kernel_load(gtree_stream_device(stream), &desc, &kernel));
    gtree_function *f = DEFINE(raw_launch, 1, 1, .user = kernel);
    gtree_tensor *x = ramp(8, 1);
    consume(CALL(f, x));
    gtree_kernel_release(kernel);
    for (int i = 0; i < 3; i++) assert_int_equal(consume(CALL(f, x)), 7);
}

static void releasing_a_kernel_waits_for_its_launches(void) {
    gtree_kernel_desc desc;
    gtree_kernel *kernel;
    gtree_tensor *x = ramp(8, 1), *y;
    OK(mix_kernel_desc(stream, &desc));
    OK(gtree_kernel_load(gtree_stream_device(stream), &desc, &kernel));
    OK(raw_launch(stream, &x, &y, kernel));
    gtree_kernel_release(kernel);
    assert_ramp(y, 7, 7);
    desc.format = "punched-cards";
    desc.code = "";
    FAILS(GTREE_UNSUPPORTED, "it takes: ", gtree_kernel_load(gtree_stream_device(stream), &desc, &kernel));
}

typedef struct addresses {
    uint32_t addend;
    const uint32_t *from;
    uint32_t *to;
} addresses;

static gtree_status add_on_host(const gtree_native_call *call) {
    const addresses given = GTREE_ARGUMENT(addresses, call->arguments, 0);
    *given.to = *given.from + given.addend + GTREE_ARGUMENT(uint32_t, call->arguments, 1);
    return GTREE_OK;
}

static BODY(embedding) {
    GTREE_TRY(gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, 1), NULL, out));
    addresses block;
    memset(&block, 0, sizeof block);
    block.addend = 100;
    const gtree_argument arguments[] = {gtree_bytes_argument(&block, sizeof block),
                                        gtree_embedded_argument(in[0], GTREE_READ, offsetof(addresses, from)),
                                        gtree_embedded_argument(out[0], GTREE_WRITE, offsetof(addresses, to)),
                                        gtree_scalar_argument(gtree_real(10), GTREE_U32)};
    return gtree_native(
        on, &(gtree_native_desc){GTREE_SIZED(gtree_native_desc), "add", add_on_host, arguments, 4});
}

static void embedded_addresses_follow_their_tensors(void) {
    if (!is_backend("cpu")) return;
    gtree_function *f = DEFINE(embedding, 1, 1);
    for (uint32_t flags = 0; flags <= GTREE_STREAM_LAZY; flags++) {
        use_stream((gtree_stream_desc){.flags = flags});
        for (uint32_t i = 0; i < 6; i++) {
            gtree_tensor *x = ramp(1, i), *y;
            assert_int_equal(consume(CALL(f, x)), 110 + i);
            OK(embedding(stream, &x, &y, NULL));
            assert_int_equal(consume(y), 110 + i);
        }
        EXPECT_EQUAL(counts(f).replays, 4);
    }
}

static int blocks;

static gtree_status do_nothing(const gtree_native_call *call) {
    (void)call;
    return GTREE_OK;
}

static void destroy_block(void *block) {
    blocks -= *(int *)block;
}

static void each_block_is_destroyed_once(void) {
    gtree_native_desc desc = {
        GTREE_SIZED(gtree_native_desc), "idle", do_nothing, NULL, 0, &(int){1}, sizeof(int), destroy_block,
        GTREE_NATIVE_UNCAPTURABLE};
    for (uint32_t flags = 0; flags <= GTREE_STREAM_LAZY; flags++) {
        use_stream((gtree_stream_desc){.flags = flags});
        for (int i = 0; i < 5; i++, step()) {
            blocks++;
            assert_int_equal(gtree_native(stream, &desc),
                             has_native_commands() ? GTREE_OK : GTREE_UNSUPPORTED);
            if (flags && i && has_native_commands())
                assert_true(blocks >= 2); /* The trie's, and this one, which has not run. */
        }
        OK(gtree_stream_synchronize(stream));
        assert_int_equal(blocks, flags && has_native_commands());
    }
    use_stream((gtree_stream_desc){0});
    blocks++;
    desc.argument_count = 1;
    assert_int_not_equal(gtree_native(stream, &desc), GTREE_OK);
    assert_int_equal(blocks, 0);
}

static BODY(fallible) {
    GTREE_TRY(triple(on, in, out, NULL));
    GTREE_TRY(gtree_scope_begin(on));
    GTREE_TRY(fivefold(on, out, out, NULL));
    return *(const bool *)user ? gtree_fail(GTREE_HOST_ERROR, "not today") : GTREE_OK;
}

static void a_body_that_fails_half_way_leaves_no_trace(void) {
    bool fails = true;
    gtree_function *f =
        DEFINE(fallible, 1, 1, .user = &fails, .input_flags = (uint32_t[]){GTREE_INPUT_DONATED});
    gtree_tensor *x = ramp(8, 1), *y = NULL;
    FAILS(GTREE_HOST_ERROR, "fallible: not today", gtree_call(stream, f, &x, 1, &y, 1));
    assert_null(y);
    assert_int_equal(counts(NULL).allocated_bytes + counts(NULL).tapes, 0);
    fails = false;
    for (int i = 0; i < 3; i++) assert_int_equal(consume(CALL(f, ramp(8, 1))), 15);
}

MAIN(HEAVY_SCENARIO(a_tape_keeps_its_kernel), HEAVY_SCENARIO(releasing_a_kernel_waits_for_its_launches),
     SCENARIO(embedded_addresses_follow_their_tensors), SCENARIO(each_block_is_destroyed_once),
     SCENARIO(a_body_that_fails_half_way_leaves_no_trace))
