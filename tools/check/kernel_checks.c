/* The required slots that load and launch kernels. */
#include "bench.h"

#include <pthread.h>

static void run_affine(const char *fault) {
    bound launch;
    uint32_t expected[WORDS];
    const gtree_buffer out = counting_block(0), in = counting_block(10);
    CALL(launch, bench.stream, bind_affine(&launch, out, in, 5));
    count_from(10, expected);
    affine(expected, expected, 5, WORDS);
    expect_block(out, expected, fault);
}

void check_one_format(void) {
    bench_open();
    run_affine("check_affine gave a wrong value");
    bench_close();
}

static void check_load_kernel(void) {
    bench_open();
    void *first = kernel_named(AFFINE), *second;
    gtree_kernel_desc desc;
    describe_kernel(choose_format(bench.backend), SLOW, &desc);
    if (desc.code) {
        CALL(load_kernel, &desc, first, &second);
        if (bench.backend->unload_kernel) SLOT(unload_kernel, second);
        desc.name = "check_absent";
        REFUSE("a name that the code lacks", load_kernel, &desc, first, &second);
    }
    bench_close();
}

static void check_offsets(void) {
    bench_open();
    bound launch;
    uint32_t expected[WORDS], source[WORDS];
    const gtree_buffer out = counting_block(0), in = counting_block(1000);
    CALL(launch, bench.stream, bind_affine(&launch, words_of(out, 3, 21), words_of(in, 70, 21), 5));
    count_from(0, expected);
    count_from(1000, source);
    affine(expected + 3, source + 70, 5, 21);
    expect_block(out, expected, "a launch ignores the offset of a buffer");
    bench_close();
}

static void check_shape(void) {
    enum { WIDTH = 2 * 4, HEIGHT = 3 * 2, DEPTH = 2 * 2, BASE = 70000 };
    const struct {
        uint32_t width, height;
        uint64_t base;
    } box = {WIDTH, HEIGHT, (uint64_t)BASE << 32};
    bench_open();
    const gtree_buffer out = counting_block(0);
    bound launch;
    bind_kernel(&launch, SHAPE);
    bind_buffer(&launch, out, GTREE_WRITE);
    bind_bytes(&launch, &box, sizeof box);
    launch.command.shape = (gtree_launch_shape){{2, 3, 2}, {4, 2, 2}};
    CALL(launch, bench.stream, &launch.command);
    uint32_t expected[WORDS];
    count_from(0, expected);
    for (int i = 0; i < WIDTH * HEIGHT * DEPTH; i++) expected[i] += BASE + 1000 * 4;
    expect_block(out, expected, "a launch has the wrong grid or block, or a struct by value is wrong");
    bench_close();
}

/* One command is rewritten between launches, behind a kernel that keeps the device busy. */
static void check_order(void) {
    bench_open();
    const gtree_buffer blocks[] = {counting_block(1), counting_block(0)};
    uint32_t expected[WORDS];
    count_from(1, expected);
    bound launch;
    kernel_named(AFFINE);
    bind_slow(&launch, blocks[0]);
    expected[0] = slow_result(1);
    CALL(launch, bench.stream, &launch.command);
    for (uint32_t round = 0; round < 20; round++) {
        CALL(launch, bench.stream, bind_affine(&launch, blocks[1 - round % 2], blocks[round % 2], round));
        affine(expected, expected, round, WORDS);
    }
    AFFINE_SHIFT(&launch) = 999;
    expect_block(blocks[0], expected, "launches ran out of order, or read their arguments after returning");
    bench_close();
}

static void check_busy_synchronize(void) {
    bench_open();
    const gtree_buffer block = counting_block(1);
    bound launch;
    uint32_t actual = 0;
    CALL(launch, bench.stream, bind_slow(&launch, block));
    download(&actual, words_of(block, 0, 1));
    const uint32_t seen = actual;
    EXPECT(seen == slow_result(1), "synchronize returned early: a slow kernel's result is %u", seen);
    bench_close();
}

static void check_busy_upload(void) {
    bench_open();
    const gtree_buffer block = counting_block(1);
    uint32_t source[WORDS], expected[WORDS];
    count_from(7, source);
    count_from(7, expected);
    bound launch;
    CALL(launch, bench.stream, bind_slow(&launch, block));
    upload(block, source);
    count_from(5000, source);
    expect_block(block, expected, "an upload overtook a kernel, or read the host's source after returning");
    bench_close();
}

static void check_embedded(void) {
    bench_open();
    if (!(bench.backend->flags & GTREE_BACKEND_POINTERS))
        conclude(SKIPPED, "the backend's memory has no addresses");
    const gtree_buffer block = counting_block(0);
    bound launch;
    bind_kernel(&launch, INDIRECT);
    launch.buffers[launch.command.buffer_count++] = words_of(block, 9, 1);
    bind_bytes(&launch, &launch.buffers[0].address, sizeof(uint64_t));
    bind_bytes(&launch, &(uint32_t){77}, sizeof(uint32_t));
    CALL(launch, bench.stream, &launch.command);
    uint32_t expected[WORDS];
    count_from(0, expected);
    expected[9] = 77;
    expect_block(block, expected, "a kernel cannot write through an address inside a value");
    bench_close();
}

static void check_attributes(void) {
    bench_open();
    const gtree_attribute unknown = {GTREE_SIZED(gtree_attribute), .name = "org.graphtree.check.unknown"};
    bound launch;
    bind_slow(&launch, counting_block(0));
    launch.command.attributes = &unknown;
    REFUSE("an attribute that it cannot know", launch, bench.stream, &launch.command);
    bench_close();
}

enum { THREADS = 4, THREAD_ROUNDS = 50 };

/* Without the streams group, the threads share the device's one order. */
static void *launch_many(void *block) {
    void *stream = NULL;
    if (bench.backend->create_stream) CALL(create_stream, NULL, &stream);
    const gtree_buffer *own = block;
    bound launch;
    for (uint32_t round = 0; round < THREAD_ROUNDS; round++)
        CALL(launch, stream, bind_affine(&launch, *own, *own, (uint32_t)(own - bench.blocks)));
    CALL(synchronize, stream);
    if (bench.backend->destroy_stream) SLOT(destroy_stream, stream);
    return NULL;
}

static void check_threads(void) {
    bench_open();
    kernel_named(AFFINE);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) counting_block(0);
    enter_slot("launches from several threads");
    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, launch_many, &bench.blocks[i]) == 0,
               "cannot start a thread");
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (uint32_t i = 0; i < THREADS; i++) {
        uint32_t expected[WORDS];
        count_from(0, expected);
        for (int round = 0; round < THREAD_ROUNDS; round++) affine(expected, expected, i, WORDS);
        expect_block(bench.blocks[i], expected, "threads that launch one kernel disturb each other");
    }
    bench_close();
}

const check kernel_checks[] = {
    {"load_kernel", "open", check_load_kernel},
    {"launch", "copy", check_one_format},
    {"launch offsets", "launch", check_offsets},
    {"launch shape", "launch", check_shape},
    {"launch order", "launch", check_order},
    {"launch embedded", "launch", check_embedded},
    {"launch attributes", "launch", check_attributes},
    {"launch threads", "launch", check_threads},
    {"synchronize busy", "launch", check_busy_synchronize},
    {"copy busy", "launch", check_busy_upload},
    {NULL},
};
