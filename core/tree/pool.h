/* The memory that all of a stream's recordings share: one line of offsets, backed in chunks.
 *
 * Where the backend can reserve and map, the chunks are mappings of one reservation, and the pool grows in
 * place. Elsewhere each is a segment of its own, which no buffer may straddle.
 *
 * Past the last segment, the line is divided into spans as large as one allocation can be. A new segment
 * starts at the start of a span. On most devices the first span is endless. */
#ifndef GTREE_TREE_POOL_H
#define GTREE_TREE_POOL_H

#include "tensor/store.h"

typedef struct chunk {
    range place;
    location at;
    bool is_backed;   /* An unmapped chunk keeps its place, and is mapped again at need. */
    uint64_t attempt; /* The attempt at a recording in which it was backed. */
    bool is_asleep;   /* It gave its memory up in pool_sleep, when it was at `slept_at`. */
    location slept_at;
} chunk;

typedef struct pool {
    store *home;
    uint64_t max_bytes;
    ARRAY(chunk) chunks; /* In order of offset. */
    _Atomic uint64_t bytes;
    bool has_started;
    void *reservation; /* NULL for a pool of segments. */
    uint64_t reserved_bytes;
    uint64_t granularity;
    uint64_t attempt; /* Counts the attempts at a recording. */
} pool;

/* Whether a failure came from the device's memory or from the pool's budget. */
static inline bool is_lack_of_room(gtree_status status) {
    return status == GTREE_OUT_OF_MEMORY || status == GTREE_LIMIT_EXCEEDED;
}

/* Chooses between the two kinds, at first need. */
void pool_start(pool *self);

/* Adds to `taken` the offsets that no buffer may use, among the segments and the first `spans` spans. */
gtree_status pool_add_barriers(const pool *self, uint64_t spans, ranges *taken);

/* How many spans `written` reaches into. */
uint64_t pool_count_spans(const pool *self, const ranges *written);

/* The size of the new segments that `written` needs, or 0. */
uint64_t pool_shortfall(const pool *self, const ranges *written);

/* Backs all of `written`, within the budget; or perhaps a part, and fails. New segments have `least` bytes
 * between them, if the budget and the device allow. */
gtree_status pool_cover(pool *self, const ranges *written, uint64_t least);

/* Gives back what the latest attempt added, on which nothing has run. */
void pool_undo_attempt(pool *self);
gtree_status pool_check_budget(const pool *self, uint64_t bytes);

/* `offset` is backed. */
location pool_locate(const pool *self, uint64_t offset);

/* Gives back each chunk that `kept` does not meet. The device has finished with them. */
void pool_release(pool *self, const ranges *kept);
void pool_free(pool *self);

/* As pool_release, but the chunks keep their places. Until it has woken, the pool can only shrink. */
void pool_sleep(pool *self, const ranges *kept);

/* The first backs the sleeping chunks, or some of them and fails. The second follows in either case, and
 * gives them back again unless `has_woken`. */
gtree_status pool_begin_waking(pool *self);
void pool_end_waking(pool *self, bool has_woken);

/* Between those two, gives the present location of a byte, from where it was before the sleep. Where a
 * segment has taken the addresses of other memory that is gone, it gives zeros. */
location pool_follow(const pool *self, location before);

#endif
