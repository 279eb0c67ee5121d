/* Working memory for one plan. */
#include "plan/scratch.h"

#include <string.h>

enum { CHUNK_WORDS = 8192 };

void plan_scratch_open(plan_scratch *scratch) {
    scratch->chunks = NULL;
    scratch->next = scratch->first;
    scratch->words_left = PLAN_SCRATCH_WORDS;
}

void plan_scratch_close(plan_scratch *scratch) {
    while (scratch->chunks) {
        void *chunk = scratch->chunks;
        memcpy(&scratch->chunks, chunk, sizeof chunk);
        host_free(chunk);
    }
}

static uint64_t *add_chunk(plan_scratch *scratch, size_t words) {
    uint64_t *chunk = host_allocate(words + 1, sizeof *chunk);
    if (!chunk) return NULL;
    memcpy(chunk, &scratch->chunks, sizeof scratch->chunks);
    scratch->chunks = chunk;
    return chunk + 1;
}

void *plan_scratch_take(plan_scratch *scratch, size_t count, size_t item_size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, item_size, &bytes)) bytes = SIZE_MAX;
    const size_t words = bytes / sizeof(uint64_t) + (bytes % sizeof(uint64_t) != 0);
    if (words > scratch->words_left) {
        if (words > CHUNK_WORDS / 4) return add_chunk(scratch, words);
        uint64_t *chunk = add_chunk(scratch, CHUNK_WORDS);
        if (!chunk) return NULL;
        scratch->next = chunk;
        scratch->words_left = CHUNK_WORDS;
    }
    void *room = scratch->next;
    scratch->next += words;
    scratch->words_left -= words;
    return memset(room, 0, bytes);
}
