/* Eight threads, each with its own eager or lazy streams, share a device, functions, a kernel and weights. */
#include "crew.h"

#include <sched.h>
#include <stdlib.h>

enum { WORKERS = 8, ROUNDS = 3, STEPS = 12, LENGTH = 8 };

static gtree_function *weighing, *tripling, *capturing;
static gtree_kernel *kernel;
static known weights, pooled;
static atomic_uint working;
static atomic_ulong replays;

/* x -> 2x + weights */
static BODY(with_captured_weights) {
    return try_mix(on, in[0], gtree_integer(2), weights.tensor, out);
}

static gtree_status take_a_step(gtree_stream *on, known x, uint32_t index) {
    known y, z;
    GTREE_TRY(known_weighted(on, weighing, x, index % 4 == 3 ? pooled : weights, &y));
    GTREE_TRY(known_call(on, capturing, y, 2, &z));
    z = known_sum(z.tensor, z, 1, weights, 1);
    GTREE_TRY(launch_mix(on, kernel, y.tensor, z.tensor,
                         gtree_scalar_argument(gtree_integer(index), GTREE_U32), weights.tensor));
    GTREE_TRY(known_mix(on, known_sum(y.tensor, z, index, weights, 1), 5, pooled, &z));
    return known_check(on, z);
}

static gtree_status serve(gtree_stream *on, uint32_t number) {
    known x;
    GTREE_TRY(known_create(on, LENGTH, number, &x));
    for (uint32_t i = 0; i < STEPS; i++) {
        GTREE_TRY(gtree_scope_begin(on));
        GTREE_TRY(take_a_step(on, x, i));
        GTREE_TRY(gtree_scope_end(on, NULL, 0));
        GTREE_TRY(gtree_stream_step(on));
        sched_yield();
    }
    gtree_tensor_release(x.tensor);
    gtree_statistics statistics = {GTREE_SIZED(gtree_statistics)};
    GTREE_TRY(gtree_stream_statistics(on, weighing, &statistics));
    replays += statistics.replays;
    return GTREE_OK;
}

/* The weights' own stream goes on replaying, and would move `pooled` out of its way. */
static gtree_status keep_the_home_busy(void) {
    for (int i = 0; working && i < 1000; i++) {
        known y;
        GTREE_TRY(known_call(stream, tripling, weights, 3, &y));
        GTREE_TRY(known_consume(stream, y));
        GTREE_TRY(gtree_stream_step(stream));
        sched_yield();
    }
    return GTREE_OK;
}

static gtree_status work(uint32_t number) {
    if (number == WORKERS) return keep_the_home_busy();
    for (uint32_t round = 0; round < ROUNDS; round++) {
        gtree_stream *on;
        GTREE_TRY(crew_stream((number + round) % 2 ? GTREE_STREAM_LAZY : 0, &on));
        GTREE_TRY(serve(on, number));
        gtree_stream_destroy(on);
    }
    working--;
    return GTREE_OK;
}

static void eight_threads_share_weights(void) {
    gtree_kernel_desc desc;
    OK(mix_kernel_desc(stream, &desc));
    OK(gtree_kernel_load(gtree_stream_device(stream), &desc, &kernel));
    weighing = DEFINE(weighted, 2, 1, .input_flags = (uint32_t[]){0, GTREE_INPUT_STATIC});
    tripling = DEFINE(triple, 1, 1);
    capturing = DEFINE(with_captured_weights, 1, 1);
    OK(gtree_scope_end(stream, NULL, 0)); /* A scope's tensors belong to its thread. */
    OK(known_create(stream, LENGTH, 100, &weights));
    OK(known_call(stream, tripling, weights, 3, &pooled));
    working = WORKERS;
    replays = 0;
    run_crew(WORKERS + 1, work);
    EXPECT(replays, WORKERS * ROUNDS * STEPS / 2, WORKERS * ROUNDS * STEPS);
    OK(known_consume(stream, pooled));
    OK(known_consume(stream, weights));
    gtree_kernel_release(kernel);
}

/* Each thread releases a function that the next one's stream knows, while that stream drops others. */
static gtree_status trade_functions(uint32_t number) {
    static _Atomic(gtree_function *) traded[WORKERS];
    const gtree_function_desc desc = {GTREE_SIZED(gtree_function_desc), "triple", triple, NULL, 1, 1};
    gtree_stream *on;
    known x, y;
    GTREE_TRY(crew_stream(0, &on));
    GTREE_TRY(known_create(on, LENGTH, number, &x));
    for (uint32_t i = 0; i < 40; i++) {
        gtree_function *own;
        GTREE_TRY(gtree_function_create(runtime, &desc, &own));
        GTREE_TRY(known_call(on, own, x, 3, &y));
        gtree_function_release(atomic_exchange(&traded[i % WORKERS], own));
        GTREE_TRY(gtree_stream_step(on));
        GTREE_TRY(known_consume(on, y));
        sched_yield();
    }
    for (size_t i = 0; i < WORKERS; i++) gtree_function_release(atomic_exchange(&traded[i], NULL));
    gtree_tensor_release(x.tensor);
    gtree_stream_destroy(on);
    return GTREE_OK;
}

static void functions_are_released_on_other_threads(void) {
    run_crew(WORKERS, trade_functions);
}

static atomic_uint refusals;

/* Every other request is refused, so each stream keeps taking the others' idle blocks. */
static gtree_status allocate_scarcely(void *user, uint64_t size, void **memory) {
    bool *was_refused = user;
    refusals += *was_refused = !*was_refused;
    if (*was_refused) return GTREE_OUT_OF_MEMORY;
    return posix_memalign(memory, 256, size) == 0 ? GTREE_OK : GTREE_OUT_OF_MEMORY;
}

static void release_memory(void *user, void *memory, uint64_t size) {
    (void)user, (void)size;
    free(memory);
}

static gtree_status compete_for_memory(uint32_t number) {
    bool was_refused = false;
    const gtree_device_allocator allocator = {GTREE_SIZED(gtree_device_allocator), allocate_scarcely,
                                              release_memory, &was_refused};
    gtree_stream *on;
    GTREE_TRY(gtree_stream_create(
        runtime, "cpu", &(gtree_stream_desc){GTREE_SIZED(gtree_stream_desc), .allocator = &allocator}, &on));
    for (uint32_t i = 0; i < 30; i++) {
        known x;
        /* With nothing cached anywhere, a refusal stands. */
        if (known_create(on, 16384 << i % 2, number, &x) != GTREE_OK)
            GTREE_TRY(known_create(on, 16384 << i % 2, number, &x));
        GTREE_TRY(known_consume(on, x));
        GTREE_TRY(gtree_stream_synchronize(on));
        sched_yield();
    }
    gtree_stream_destroy(on);
    return GTREE_OK;
}

static void streams_free_each_others_idle_caches(void) {
    refusals = 0;
    run_crew(WORKERS, compete_for_memory);
    assert_true(refusals >= 2 * WORKERS);
}

MAIN(HEAVY_SCENARIO(eight_threads_share_weights), HEAVY_SCENARIO(functions_are_released_on_other_threads),
     HEAVY_SCENARIO(streams_free_each_others_idle_caches))
