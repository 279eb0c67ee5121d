/* The required slots that need no kernel: devices, memory, copies and synchronize. */
#include "bench.h"

static void check_list(void) {
    bench_load();
    uint32_t count = 0, again = 0;
    enter_slot("list");
    expect_success("list", bench.backend->list(&count));
    EXPECT(subject.index < count, "there is no device %u: the driver has %u", subject.index, count);
    enter_slot("list");
    expect_success("a second list", bench.backend->list(&again));
    EXPECT(again == count, "list counted %u devices and then %u", count, again);
    gtree_runtime_release(bench.runtime);
}

static void check_describe(void) {
    bench_load();
    uint32_t count;
    gtree_device_info info = {GTREE_SIZED(gtree_device_info)};
    expect_success("list", bench.backend->list(&count));
    enter_slot("describe");
    expect_success("describe", bench.backend->describe(subject.index, &info));
    EXPECT(*info.description && memchr(info.description, 0, sizeof info.description),
           "the description is empty, or does not end in a NUL");
    gtree_runtime_release(bench.runtime);
}

/* Each runtime opens the device for itself, so one handle must survive the closing of another. */
static void check_open(void) {
    bench_open();
    void *second;
    enter_slot("open");
    expect_success("a second open", bench.backend->open(subject.index, GTREE_OPEN_VERIFY, &second));
    enter_slot("close");
    bench.backend->close(second);
    bench_close();
    bench_open();
    bench_close();
}

static void check_allocate(void) {
    static const uint64_t sizes[] = {1, 255, 257, 4096, 3 << 20};
    bench_open();
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        const gtree_buffer block = allocate_block(sizes[i]);
        EXPECT((uintptr_t)block.address % 256 == 0, "the address %p is not aligned to 256 bytes",
               block.address);
        for (size_t k = 0; k < i; k++)
            EXPECT(bench.blocks[k].memory != block.memory, "two allocations have one handle");
    }
    void *memory;
    REFUSE("2^56 bytes", allocate, GTREE_MAX_BYTES, &memory);
    allocate_block(BYTES);
    bench_close();
}

static void check_synchronize(void) {
    bench_open();
    uint32_t expected[WORDS], actual[WORDS] = {0};
    count_from(1, expected);
    download(actual, counting_block(1));
    EXPECT(actual[0] || actual[WORDS - 1], "synchronize returned early: a download had not arrived");
    expect_words(actual, expected, WORDS,
                 "an upload and a download changed the data, or synchronize returned early");
    bench_close();
}

static void check_copy(void) {
    bench_open();
    const gtree_buffer first = counting_block(1000), second = counting_block(2000),
                       third = counting_block(3000);
    uint32_t source[WORDS], expected[WORDS];
    count_from(7, source);
    count_from(7, expected);
    upload(first, source);
    count_from(5000, source);
    CALL(copy, bench.stream, &second, &first);
    upload(first, source);
    CALL(copy, bench.stream, &third, &second);
    expect_block(third, expected, "copies ran out of order, or read the host's source after returning");
    expect_block(first, source, "the second upload was lost");
    bench_close();
}

static void check_copy_offsets(void) {
    bench_open();
    const gtree_buffer block = counting_block(0), other = counting_block(1000);
    uint32_t expected[WORDS], source[WORDS];
    count_from(0, expected);
    count_from(1000, source);
    expect_block(words_of(block, 33, 5), expected + 33, "a download ignores its offset");
    upload(bytes_of(block, 13, 7), "offsets");
    memcpy((char *)expected + 13, "offsets", 7);
    expect_block(block, expected, "an upload ignores its offset or size");
    const gtree_buffer to = bytes_of(block, 301, 99), from = bytes_of(other, 6, 99);
    CALL(copy, bench.stream, &to, &from);
    memcpy((char *)expected + 301, (char *)source + 6, 99);
    expect_block(block, expected, "a copy on the device ignores an offset or its size");
    bench_close();
}

/* Larger than a staging buffer is likely to be. */
static void check_large_copy(void) {
    enum { COUNT = (5 << 20) / sizeof(uint32_t) + 3 };
    static uint32_t source[COUNT], actual[COUNT];
    bench_open();
    const gtree_buffer block = allocate_block(sizeof source);
    for (uint32_t i = 0; i < COUNT; i++) source[i] = actual[i] = i * 7;
    upload(block, actual);
    memset(actual, 0, sizeof actual);
    download(actual, block);
    expect_words(actual, source, COUNT, "a large upload and download changed the data");
    bench_close();
}

const check device_checks[] = {
    {"list", NULL, check_list},
    {"describe", "list", check_describe},
    {"open", "list", check_open},
    {"allocate", "open", check_allocate},
    {"synchronize", "open", check_synchronize},
    {"copy", "synchronize", check_copy},
    {"copy offsets", "copy", check_copy_offsets},
    {"copy large", "copy", check_large_copy},
    {NULL},
};
