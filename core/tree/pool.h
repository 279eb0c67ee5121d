/* The memory that all of a stream's recordings share: one line of offsets, backed in chunks.
 *
 * Where the backend can reserve and map, the chunks are mappings of one reservation, and the pool grows in
 * place. Elsewhere each is a segment of its own, which no buffer may straddle. */
#ifndef GTREE_TREE_POOL_H
#define GTREE_TREE_POOL_H

#include "plan/place.h"

typedef struct chunk {
    range place;
    location at;
    bool is_backed;   /* An unmapped chunk keeps its place, and is mapped again at need. */
    uint64_t attempt; /* In which it was backed. */
} chunk;

typedef struct pool {
    ARRAY(chunk) chunks; /* In order of offset. */
    uint64_t bytes;
    bool has_started;
    void *reservation; /* NULL for a pool of segments. */
    uint64_t reserved_bytes;
    uint64_t granularity;
    uint64_t attempt; /* Counts the attempts at a recording. */
} pool;

/* Chooses between the two kinds, at first need. */
void pool_start(gtree_stream *stream, pool *self);

/* Adds to `taken` the offsets that no buffer may use. */
gtree_status pool_add_barriers(const pool *self, ranges *taken);

/* The size of the new segment that `written` needs, or 0. */
uint64_t pool_shortfall(const pool *self, const ranges *written);

/* Backs all of `written`, within the budget; or perhaps a part, and fails. A new segment has at least `least`
 * bytes if the budget allows. */
gtree_status pool_cover(gtree_stream *stream, pool *self, const ranges *written, uint64_t least);

/* Gives back what the latest attempt added, on which nothing has run. */
void pool_undo_attempt(gtree_stream *stream, pool *self);
gtree_status pool_check_budget(const gtree_stream *stream, uint64_t bytes);

/* `offset` is backed. */
location pool_locate(const pool *self, uint64_t offset);

/* Gives back each chunk that `kept` does not meet. The device has finished with them. */
void pool_release(gtree_stream *stream, pool *self, const ranges *kept);
void pool_free(gtree_stream *stream, pool *self);

#endif
