/* An open device, and what a check made on it through the slots alone. */
#ifndef GTREE_TOOLS_CHECK_BENCH_H
#define GTREE_TOOLS_CHECK_BENCH_H

#include "check.h"

#include <string.h>

enum { WORDS = 256, BYTES = WORDS * sizeof(uint32_t), MAX_BLOCKS = 16 };

extern struct bench {
    gtree_runtime *runtime;
    const gtree_backend *backend;
    void *device;
    void *stream;
    void *kernels[KERNEL_COUNT];
    gtree_buffer blocks[MAX_BLOCKS];
    size_t block_count;
    uint32_t slow_rounds; /* 0 until bind_slow has measured the device. */
} bench;

/* Call a slot that takes the device first. CALL fails the check if the slot fails. */
#define SLOT(slot, ...) (enter_slot(#slot), bench.backend->slot(bench.device, __VA_ARGS__))
#define CALL(slot, ...) expect_success(#slot, SLOT(slot, __VA_ARGS__))
/* The slot must fail, and say why. */
#define REFUSE(what, slot, ...) \
    (gtree_fail(GTREE_OK, "%s", ""), expect_refusal(#slot, what, SLOT(slot, __VA_ARGS__)))
/* Opens the device if the backend has the slot, and otherwise skips the check. */
#define OPEN_WITH(slot) \
    (bench_load(), bench.backend->slot ? bench_open() : conclude(SKIPPED, "the backend has no " #slot))

void expect_success(const char *call, gtree_status status);
void expect_refusal(const char *slot, const char *what, gtree_status status);

/* Makes a runtime that knows the subject's plugin. */
gtree_runtime *create_runtime(uint32_t flags);
void bench_load(void);
/* Also opens the device, with a stream if it has them. */
void bench_open(void);
void bench_close(void);

/* Each is released by bench_close. A block has WORDS words, and word i of `counting` is first + i. */
gtree_buffer allocate_block(uint64_t size);
gtree_buffer counting_block(uint32_t first);
void *kernel_named(kernel_name name);

gtree_buffer words_of(gtree_buffer whole, uint64_t first, uint64_t count);
gtree_buffer bytes_of(gtree_buffer whole, uint64_t offset, uint64_t size);
void count_from(uint32_t first, uint32_t words[WORDS]);
void upload(gtree_buffer to, const void *from);
void start_download(void *stream, void *to, gtree_buffer from);
/* Also synchronizes. */
void download(void *to, gtree_buffer from);
/* Fails the check with `fault` unless the block holds these words. */
void expect_words(const uint32_t *actual, const uint32_t *expected, size_t count, const char *fault);
void expect_block(gtree_buffer block, const uint32_t *expected, const char *fault);

/* A command, with all that it points to. It must stay where it was made. */
typedef struct bound {
    gtree_command command;
    gtree_buffer buffers[2];
    void *values[4];
    uint32_t sizes[4];
    _Alignas(16) uint32_t bytes[4][4];
} bound;

void bind_begin(bound *self, gtree_command_kind kind, const char *name);
void bind_buffer(bound *self, gtree_buffer buffer, gtree_access access);
void bind_bytes(bound *self, const void *bytes, uint32_t size);
void bind_kernel(bound *self, kernel_name name);
/* out = 3 * in + shift. The shift is then in AFFINE_SHIFT(self). */
const gtree_command *bind_affine(bound *self, gtree_buffer out, gtree_buffer in, uint32_t shift);
#define AFFINE_SHIFT(self) ((self)->bytes[2][0])
/* A launch that keeps the device busy, and changes the first word of `out` to slow_result of it. */
const gtree_command *bind_slow(bound *self, gtree_buffer out);
uint32_t slow_result(uint32_t start);
const gtree_command *bind_fill(bound *self, gtree_buffer to, const void *pattern, uint32_t size);
/* The same sum on the host. */
void affine(uint32_t *out, const uint32_t *in, uint32_t shift, size_t count);

#endif
