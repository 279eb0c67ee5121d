#include "tree/statistics.h"

#include "tensor/cache.h"

void statistics_add(gtree_statistics *sum, const gtree_statistics *part) {
    for (size_t at = offsetof(gtree_statistics, calls); at <= offsetof(gtree_statistics, tapes);
         at += sizeof(uint64_t))
        *(uint64_t *)((char *)sum + at) += *(const uint64_t *)((const char *)part + at);
}

void statistics_measure_pool(const gtree_stream *stream, gtree_statistics *statistics) {
    live_cursor cursor = {0};
    for (const slot *live; (live = slots_next_live(&stream->tree->slots, &cursor)); statistics->live_blocks++)
        statistics->live_bytes += live->place.end - live->place.start;
    statistics->pool_bytes = stream->tree->pool.bytes;
}

gtree_status gtree_stream_statistics(gtree_stream *stream, const gtree_function *function,
                                     gtree_statistics *statistics) {
    REQUIRE(stream);
    REQUIRE(statistics);
    handles_collect(stream);
    const tree *self = stream->tree;
    gtree_statistics known = self->lazy.counts; /* It has the trie's. */
    if (function)
        memset(&known.calls, 0, offsetof(gtree_statistics, live_blocks) - offsetof(gtree_statistics, calls));
    if (!function) statistics_add(&known, &self->departed);
    for (size_t i = 0; i < self->routines.capacity; i++) {
        const routine *each = self->routines.entries[i].value;
        if (each && (!function || each->function == function)) statistics_add(&known, &each->counts);
    }
    known.calls = known.replays + known.warmups + known.unreplayed;
    statistics_measure_pool(stream, &known);
    known.allocated_bytes = stream->cache.used_bytes;
    known.cached_bytes = cache_spare_bytes(&stream->cache);
    known.device_allocations = stream->cache.allocations;
    return SIZED_WRITE(gtree_statistics, statistics, known);
}
