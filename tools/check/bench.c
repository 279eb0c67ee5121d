/* Opens the subject through its slots, and moves test data in and out. */
#include "bench.h"

struct bench bench;

void expect_success(const char *call, gtree_status status) {
    EXPECT(status == GTREE_OK, "%s failed (%s): %s", call, gtree_status_name(status), gtree_error_message());
    enter_slot("");
}

void expect_refusal(const char *slot, const char *what, gtree_status status) {
    EXPECT(status != GTREE_OK, "%s accepted %s", slot, what);
    EXPECT(status != GTREE_DEVICE_LOST, "%s lost the device over %s", slot, what);
    EXPECT(*gtree_error_message(), "%s refused %s with no message; use the host's `fail`", slot, what);
}

gtree_runtime *create_runtime(uint32_t flags) {
    gtree_runtime *runtime;
    expect_success(
        "making a runtime",
        gtree_runtime_create(&(gtree_runtime_desc){GTREE_SIZED(gtree_runtime_desc), flags}, &runtime));
    enter_slot("gtree_plugin_entry");
    if (subject.plugin) expect_success("loading", gtree_runtime_load_plugin(runtime, subject.plugin));
    return runtime;
}

void bench_load(void) {
    bench.runtime = create_runtime(0);
    expect_success("loading", gtree_runtime_find_backend(bench.runtime, subject.backend, &bench.backend));
}

void bench_open(void) {
    if (!bench.backend) bench_load();
    uint32_t count;
    enter_slot("list");
    expect_success("list", bench.backend->list(&count));
    enter_slot("open");
    expect_success("open", bench.backend->open(subject.index, 0, &bench.device));
    if (bench.backend->create_stream) CALL(create_stream, NULL, &bench.stream);
}

void bench_close(void) {
    CALL(synchronize, bench.stream);
    for (size_t i = 0; i < bench.block_count; i++) SLOT(free, bench.blocks[i].memory, bench.blocks[i].size);
    for (int i = 0; i < KERNEL_COUNT; i++)
        if (bench.kernels[i] && bench.backend->unload_kernel) SLOT(unload_kernel, bench.kernels[i]);
    if (bench.backend->destroy_stream) SLOT(destroy_stream, bench.stream);
    enter_slot("close");
    bench.backend->close(bench.device);
    gtree_runtime_release(bench.runtime);
    bench = (struct bench){0};
}

gtree_buffer allocate_block(uint64_t size) {
    gtree_buffer block = {.size = size, .access = GTREE_READ_WRITE};
    CALL(allocate, size, &block.memory);
    EXPECT(block.memory, "allocate gave a NULL handle");
    if (bench.backend->flags & GTREE_BACKEND_POINTERS) block.address = block.memory;
    return bench.blocks[bench.block_count++] = block;
}

void count_from(uint32_t first, uint32_t words[WORDS]) {
    for (uint32_t i = 0; i < WORDS; i++) words[i] = first + i;
}

gtree_buffer counting_block(uint32_t first) {
    uint32_t words[WORDS];
    count_from(first, words);
    const gtree_buffer block = allocate_block(BYTES);
    upload(block, words);
    CALL(synchronize, bench.stream);
    return block;
}

void *kernel_named(kernel_name name) {
    gtree_kernel_desc desc;
    describe_kernel(choose_format(bench.backend), name, &desc);
    if (bench.kernels[name]) return bench.kernels[name];
    const char *outer = enter_slot(""); /* This may run among another call's arguments. */
    const gtree_status status = SLOT(load_kernel, &desc, NULL, &bench.kernels[name]);
    /* The list of formats is the backend's, and one of its devices may lack any but the first. */
    if (status == GTREE_UNSUPPORTED && subject.format && desc.format != bench.backend->formats[0])
        conclude(SKIPPED, "%s", gtree_error_message());
    expect_success("load_kernel", status);
    enter_slot(outer);
    return bench.kernels[name];
}

gtree_buffer bytes_of(gtree_buffer whole, uint64_t offset, uint64_t size) {
    if (whole.address) whole.address = (void *)((uintptr_t)whole.address + offset);
    whole.offset += offset;
    whole.size = size;
    return whole;
}

gtree_buffer words_of(gtree_buffer whole, uint64_t first, uint64_t count) {
    return bytes_of(whole, first * sizeof(uint32_t), count * sizeof(uint32_t));
}

void upload(gtree_buffer to, const void *from) {
    to.access = GTREE_WRITE;
    CALL(copy, bench.stream, &to, &(gtree_buffer){(void *)from, .size = to.size, .access = GTREE_READ});
}

void start_download(void *stream, void *to, gtree_buffer from) {
    from.access = GTREE_READ;
    CALL(copy, stream, &(gtree_buffer){to, .size = from.size, .access = GTREE_WRITE}, &from);
}

void download(void *to, gtree_buffer from) {
    start_download(bench.stream, to, from);
    CALL(synchronize, bench.stream);
}

void expect_words(const uint32_t *actual, const uint32_t *expected, size_t count, const char *fault) {
    for (size_t i = 0; i < count; i++)
        EXPECT(actual[i] == expected[i], "%s: word %zu is %u, not %u", fault, i, actual[i], expected[i]);
}

void expect_block(gtree_buffer block, const uint32_t *expected, const char *fault) {
    uint32_t actual[WORDS] = {0};
    download(actual, block);
    expect_words(actual, expected, block.size / sizeof *actual, fault);
}

void bind_begin(bound *self, gtree_command_kind kind, const char *name) {
    *self = (bound){{GTREE_SIZED(gtree_command), kind, .name = name, .values = self->values,
                     .sizes = self->sizes, .buffers = self->buffers, .shape = {{1, 1, 1}, {1, 1, 1}}}};
}

void bind_buffer(bound *self, gtree_buffer buffer, gtree_access access) {
    gtree_buffer *kept = &self->buffers[self->command.buffer_count++];
    *kept = buffer;
    kept->access = access;
    self->values[self->command.argument_count++] = kept;
}

void bind_bytes(bound *self, const void *bytes, uint32_t size) {
    const uint32_t index = self->command.argument_count++;
    self->values[index] = memcpy(self->bytes[index], bytes, size);
    self->sizes[index] = size;
}

void bind_kernel(bound *self, kernel_name name) {
    gtree_kernel_desc desc;
    describe_kernel("c", name, &desc);
    bind_begin(self, GTREE_COMMAND_LAUNCH, desc.name);
    self->command.kernel = kernel_named(name);
}

const gtree_command *bind_affine(bound *self, gtree_buffer out, gtree_buffer in, uint32_t shift) {
    enum { BLOCK = 16 };
    const uint32_t count = (uint32_t)(out.size / sizeof(uint32_t));
    bind_kernel(self, AFFINE);
    bind_buffer(self, out, GTREE_WRITE);
    bind_buffer(self, in, GTREE_READ);
    bind_bytes(self, &shift, sizeof shift);
    bind_bytes(self, &count, sizeof count);
    self->command.shape.grid[0] = (count + BLOCK - 1) / BLOCK;
    self->command.shape.block[0] = BLOCK;
    return &self->command;
}

static const gtree_command *bind_rounds(bound *self, gtree_buffer out, uint32_t rounds) {
    bind_kernel(self, SLOW);
    bind_buffer(self, words_of(out, 0, 1), GTREE_READ_WRITE);
    bind_bytes(self, &rounds, sizeof rounds);
    return &self->command;
}

/* Enough rounds to outlast a time slice of the host's. A run counts only if a second one is as slow, since a
 * first launch may compile. */
static uint32_t measure_slow_rounds(void) {
    const gtree_buffer scratch = counting_block(1);
    uint32_t rounds = 1 << 14;
    for (int slow_runs = 0; slow_runs < 2 && rounds < 1 << 24;) {
        bound launch;
        const double start = seconds_now();
        CALL(launch, bench.stream, bind_rounds(&launch, scratch, rounds));
        CALL(synchronize, bench.stream);
        slow_runs = seconds_now() - start > 0.01 ? slow_runs + 1 : 0;
        if (!slow_runs) rounds *= 2;
    }
    return rounds;
}

const gtree_command *bind_slow(bound *self, gtree_buffer out) {
    const char *outer = enter_slot("");
    if (!bench.slow_rounds) bench.slow_rounds = measure_slow_rounds();
    enter_slot(outer);
    return bind_rounds(self, out, bench.slow_rounds);
}

uint32_t slow_result(uint32_t start) {
    return run_slow_on_host(start, bench.slow_rounds);
}

const gtree_command *bind_fill(bound *self, gtree_buffer to, const void *pattern, uint32_t size) {
    bind_begin(self, GTREE_COMMAND_FILL, "fill");
    bind_buffer(self, to, GTREE_WRITE);
    bind_bytes(self, pattern, size);
    return &self->command;
}

void affine(uint32_t *out, const uint32_t *in, uint32_t shift, size_t count) {
    for (size_t i = 0; i < count; i++) out[i] = 3 * in[i] + shift;
}
