/* The optional groups, except graphs. */
#include "bench.h"

static void check_unload_kernel(void) {
    OPEN_WITH(unload_kernel);
    const gtree_buffer block = counting_block(0);
    uint32_t expected[WORDS];
    count_from(0, expected);
    for (uint32_t round = 0; round < 2; round++) {
        bound launch;
        CALL(launch, bench.stream, bind_affine(&launch, block, block, 1));
        affine(expected, expected, 1, WORDS);
        expect_block(block, expected, "a kernel that was loaded again gave a wrong value");
        SLOT(unload_kernel, bench.kernels[AFFINE]);
        bench.kernels[AFFINE] = NULL;
    }
    bench_close();
}

static void check_fill(void) {
    static const char pattern[] = "0123456789abcdef";
    OPEN_WITH(fill);
    const gtree_buffer block = counting_block(0);
    uint32_t expected[WORDS];
    count_from(0, expected);
    for (uint32_t size = 1; size <= 16; size *= 2) {
        const uint64_t offset = UINT64_C(21) * size, length = UINT64_C(19) * size;
        bound fill;
        CALL(fill, bench.stream, bind_fill(&fill, bytes_of(block, offset, length), pattern, size));
        memset(fill.bytes, 0, sizeof fill.bytes);
        for (uint64_t at = 0; at < length; at++) ((char *)expected)[offset + at] = pattern[at % size];
        expect_block(block, expected, "a fill has the wrong offset, size or pattern");
    }
    bench_close();
}

static gtree_native_call latest_call;
static void *latest_address;

static gtree_status note_call(const gtree_native_call *call) {
    latest_call = *call;
    latest_address = GTREE_ARGUMENT(void *, call->arguments, 0);
    return *(const gtree_status *)call->block;
}

static void check_native(void) {
    OPEN_WITH(run_native);
    gtree_status result = GTREE_OK;
    bound native;
    bind_begin(&native, GTREE_COMMAND_NATIVE, "native");
    bind_buffer(&native, words_of(counting_block(0), 5, 1), GTREE_READ);
    native.command.native = note_call;
    native.command.block = &result;
    CALL(run_native, bench.stream, &native.command);
    EXPECT(latest_call.struct_size && latest_call.block == &result,
           "the callback was not called with its block");
    EXPECT(!native.buffers[0].address || latest_address == native.buffers[0].address,
           "the callback got a wrong address");
    EXPECT(!bench.backend->native_stream || latest_call.stream == SLOT(native_stream, bench.stream),
           "the callback's stream is not what native_stream gives");
    result = GTREE_HOST_ERROR;
    EXPECT(SLOT(run_native, bench.stream, &native.command) == result,
           "the callback's failure was not passed on");
    bench_close();
}

/* Work on an adopted stream is in the order of its owner, which outlives it. */
static void check_adoption(void) {
    OPEN_WITH(create_stream);
    const gtree_buffer block = counting_block(0), other = counting_block(500);
    void *native = SLOT(native_stream, bench.stream), *adopted;
    CALL(create_stream, &native, &adopted);
    EXPECT(SLOT(native_stream, adopted) == native, "an adopted stream has another native stream");
    CALL(copy, adopted, &block, &other);
    uint32_t expected[WORDS];
    count_from(500, expected);
    expect_block(block, expected, "work on an adopted stream is not in its native stream's order");
    CALL(synchronize, adopted);
    SLOT(destroy_stream, adopted);
    expect_block(other, expected, "destroying an adopted stream harmed its native stream");
    bench_close();
}

static bool is_done(void *event) {
    bool done = false;
    CALL(query_event, event, &done);
    return done;
}

static void check_events(void) {
    OPEN_WITH(create_stream);
    const gtree_buffer block = counting_block(1), word = words_of(block, 0, 1);
    void *event, *other;
    CALL(create_event, &event);
    CALL(create_stream, NULL, &other);
    bound launch;
    uint32_t expected = 1, actual = 0;
    for (int round = 0; round < 3; round++) {
        CALL(launch, bench.stream, bind_slow(&launch, block));
        CALL(record_event, bench.stream, event);
        if (round == 0) CALL(wait_event, other, event);
        if (round == 1) CALL(synchronize_event, event);
        while (round == 2 && !is_done(event)) continue;
        start_download(other, &actual, word);
        CALL(synchronize, other);
        expected = slow_result(expected);
        EXPECT(actual == expected, "%s did not wait for the work before the event",
               round == 0   ? "wait_event"
               : round == 1 ? "synchronize_event"
                            : "query_event");
    }
    CALL(launch, bench.stream, bind_slow(&launch, block));
    CALL(record_event, bench.stream, event);
    CALL(synchronize, bench.stream);
    EXPECT(is_done(event), "synchronize returned early: an event before it is not done");
    /* An event may be destroyed while the device still needs it. */
    CALL(launch, bench.stream, bind_slow(&launch, block));
    CALL(record_event, bench.stream, event);
    CALL(wait_event, other, event);
    SLOT(destroy_event, event);
    start_download(other, &actual, word);
    CALL(synchronize, other);
    EXPECT(actual == slow_result(slow_result(expected)), "destroying an event cancelled a wait for it");
    SLOT(destroy_stream, other);
    bench_close();
}

static void check_is_capturing(void) {
    OPEN_WITH(is_capturing);
    EXPECT(!SLOT(is_capturing, bench.stream), "a new stream is said to be capturing");
    bench_close();
}

static void check_host_memory(void) {
    OPEN_WITH(allocate_host);
    void *memory;
    const gtree_status status = SLOT(allocate_host, BYTES, &memory);
    if (status == GTREE_UNSUPPORTED) conclude(SKIPPED, "%s", gtree_error_message());
    expect_success("allocate_host", status);
    const gtree_buffer block = {memory, memory, 0, BYTES};
    uint32_t expected[WORDS];
    count_from(4, memory);
    affine(expected, memory, 2, WORDS);
    bound launch;
    CALL(launch, bench.stream, bind_affine(&launch, block, block, 2));
    CALL(synchronize, bench.stream);
    expect_words(memory, expected, WORDS, "the host does not see a kernel's writes after synchronize");
    SLOT(free_host, memory, BYTES);
    bench_close();
}

static void check_reserve(void) {
    const uint64_t size = UINT64_C(1) << 30;
    OPEN_WITH(reserve);
    void *memory;
    uint64_t unit = 0;
    const gtree_status status = SLOT(reserve, size, &memory, &unit);
    if (status == GTREE_UNSUPPORTED) conclude(SKIPPED, "%s", gtree_error_message());
    expect_success("reserve", status);
    EXPECT(unit >= 256 && unit <= size / 4 && !(unit & (unit - 1)),
           "the granularity %llu is no usable power of two", (unsigned long long)unit);
    const gtree_buffer seam = bytes_of((gtree_buffer){memory, memory}, 2 * unit - 128, 256);
    uint32_t expected[WORDS];
    count_from(1, expected);
    CALL(map, memory, unit, unit);
    upload(bytes_of(seam, 0, 128), expected);
    CALL(map, memory, 2 * unit, 2 * unit);
    upload(bytes_of(seam, 128, 128), expected + 32);
    expect_block(seam, expected, "two mappings are not one range, or the second disturbed the first");
    SLOT(unmap, memory, 2 * unit, 2 * unit);
    expect_block(bytes_of(seam, 0, 128), expected, "unmapping one range disturbed another");
    SLOT(unmap, memory, unit, unit);
    SLOT(unreserve, memory, size);
    bench_close();
}

static void check_extensions(void) {
    OPEN_WITH(find_extension);
    EXPECT(!SLOT(find_extension, "org.graphtree.check.unknown", 1),
           "it found an extension that does not exist");
    bench_close();
}

const check group_checks[] = {
    {"unload_kernel", "launch", check_unload_kernel},
    {"fill", "copy", check_fill},
    {"run_native", "copy", check_native},
    {"streams", "copy", check_adoption},
    {"events", "launch", check_events},
    {"is_capturing", "open", check_is_capturing},
    {"allocate_host", "launch", check_host_memory},
    {"reserve", "copy offsets", check_reserve},
    {"find_extension", "open", check_extensions},
    {NULL},
};
