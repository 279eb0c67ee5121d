/* What a server needs: prepare and freeze, commands between graphs, and its own allocator. */
#include "scenario.h"

static gtree_tensor *prepare(gtree_function *f, gtree_tensor *x) {
    gtree_tensor *y = NULL;
    OK(gtree_prepare(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &x, 1, &y, 1}));
    return y;
}

static BODY(count_and_triple) {
    GTREE_TRY(try_mix_into(on, user, gtree_integer(1), user));
    return triple(on, in, out, NULL);
}

static void a_prepared_chain_replays_from_its_first_call(void) {
    gtree_tensor *counter = ramp(1, 1);
    gtree_function *a = DEFINE(count_and_triple, 1, 1, .user = counter), *b = DEFINE(fivefold, 1, 1);
    gtree_tensor *middle = prepare(a, ramp(8, 0));
    gtree_tensor_release(prepare(b, middle));
    gtree_tensor_release(middle);
    assert_int_equal(observe(counter), 1);
    OK(gtree_stream_freeze(stream, true));
    for (uint32_t i = 0; i < 6; i++) {
        middle = CALL(a, ramp(8, i));
        assert_int_equal(observe(CALL(b, middle)), 15 * i); /* It stays held, and so must move out. */
        gtree_tensor_release(middle);
    }
    assert_int_equal(observe(counter), 64);
    EXPECT_EQUAL(counts(NULL).recordings, 2);
    EXPECT_EQUAL(counts(NULL).replays, 12);
}

static void a_frozen_stream_reports_a_miss_and_changes_nothing(void) {
    use_stream((gtree_stream_desc){.max_recordings = 1, .max_tapes = 1});
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 1), *odd = ramp(9, 1), *y;
    gtree_tensor_release(prepare(f, x));
    OK(gtree_stream_freeze(stream, true));
    for (int i = 0; i < 3; i++) assert_int_equal(consume(CALL(f, odd)), 3);
    EXPECT_REASON("the stream is frozen");
    if (counting)
        FAILS(GTREE_INVALID_STATE, "frozen",
              gtree_prepare(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &odd, 1, &y, 1}));
    OK(gtree_stream_trim(stream));
    consume(CALL(f, x));
    EXPECT_EQUAL(counts(f).unreplayed, 3);
    EXPECT_EQUAL(counts(f).replays, 1);
    EXPECT_EQUAL(counts(f).recordings, 1);
    EXPECT_EQUAL(counts(f).evictions, 0);
}

static int native_calls, destroyed_blocks;

static gtree_status count_call(const gtree_native_call *call) {
    native_calls += *(const int *)call->block;
    return GTREE_OK;
}

static void count_destruction(void *block) {
    destroyed_blocks += *(const int *)block;
}

static BODY(interrupted) {
    gtree_tensor *half;
    GTREE_TRY(triple(on, in, &half, NULL));
    const gtree_argument argument = gtree_tensor_argument(half, GTREE_READ);
    GTREE_TRY(gtree_native(on, &(gtree_native_desc){GTREE_SIZED(gtree_native_desc), "all-reduce", count_call,
                                                    &argument, 1, &(int){1}, sizeof(int), count_destruction,
                                                    GTREE_NATIVE_UNCAPTURABLE}));
    return fivefold(on, &half, out, NULL);
}

static void note_graphs(void *user, const gtree_node_info *node) {
    *(uint64_t *)user = node->graphs;
}

static void an_uncapturable_command_runs_between_two_graphs(void) {
    if (!has_native_commands()) return;
    gtree_function *f = DEFINE(interrupted, 1, 1);
    gtree_tensor *x = ramp(8, 1);
    native_calls = destroyed_blocks = 0;
    for (int i = 0; i < 5; i++) assert_int_equal(consume(CALL(f, x)), 15);
    uint64_t graphs = 0;
    OK(gtree_stream_walk(stream, note_graphs, &graphs));
    assert_int_equal(native_calls, 5);
    EXPECT_EQUAL(graphs, 2);
    EXPECT_EQUAL(counts(f).replays, 4);
    EXPECT_EQUAL(destroyed_blocks, 0);
    use_stream((gtree_stream_desc){0});
    assert_int_equal(destroyed_blocks, body_runs / 2);
}

/* The host's allocator hands out parts of one tensor. */
typedef struct host_pool {
    char *base;
    uint64_t used, live;
} host_pool;

static gtree_status carve(void *user, uint64_t size, void **memory) {
    host_pool *pool = user;
    if (pool->used + size > 16 * MIB) return GTREE_OUT_OF_MEMORY;
    *memory = pool->base + pool->used;
    pool->used += size;
    pool->live += size;
    return GTREE_OK;
}

static void give_back(void *user, void *memory, uint64_t size) {
    (void)memory;
    ((host_pool *)user)->live -= size;
}

static void the_hosts_allocator_supplies_all_memory(void) {
    if (!has_addresses()) return;
    gtree_stream *owner = another_stream(device, 0);
    gtree_tensor *backing, *too_large;
    host_pool pool = {0};
    OK(gtree_tensor_create(owner, GTREE_SHAPE(GTREE_U8, 16 * MIB), NULL, &backing));
    OK(gtree_tensor_address(owner, backing, (void **)&pool.base));
    use_stream((gtree_stream_desc){.allocator = &(gtree_device_allocator){GTREE_SIZED(gtree_device_allocator),
                                                                          carve, give_back, &pool}});
    gtree_function *f = DEFINE(triple, 1, 1);
    gtree_tensor *x = ramp(8, 1);
    for (int i = 0; i < 4; i++) assert_int_equal(consume(CALL(f, x)), 3);
    EXPECT_EQUAL(counts(f).replays, 3);
    assert_int_equal(pool.live,
                     counts(NULL).pool_bytes + counts(NULL).allocated_bytes + counts(NULL).cached_bytes);
    FAILS(GTREE_OUT_OF_MEMORY, "33554432 bytes wanted; this stream has 256 live and 0 cached",
          gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U8, 32 * MIB), NULL, &too_large));
    assert_int_equal(counts(NULL).pool_bytes, 0); /* The cold recording went first. */
    assert_int_equal(consume(CALL(f, x)), 3);
    use_stream((gtree_stream_desc){0});
    assert_int_equal(pool.live, 0);
}

MAIN(SCENARIO(a_prepared_chain_replays_from_its_first_call),
     SCENARIO(a_frozen_stream_reports_a_miss_and_changes_nothing),
     SCENARIO(an_uncapturable_command_runs_between_two_graphs),
     SCENARIO(the_hosts_allocator_supplies_all_memory))
