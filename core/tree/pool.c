#include "tree/pool.h"

#include "tensor/device_memory.h"
#include "tensor/reclaim.h"

#include <inttypes.h>

#define GIB (UINT64_C(1) << 30)
#define SMALLEST_SEGMENT (UINT64_C(1) << 20)

void pool_start(pool *self) {
    gtree_device *device = self->home->queue.device;
    if (self->has_started) return;
    self->has_started = true;
    if (!device->backend.reserve || self->home->source.allocator.allocate) return;
    const uint64_t budget = self->max_bytes;
    const uint64_t size = round_up(MIN(budget, device->memory_bytes ? device->memory_bytes : 64 * GIB), GIB);
    void *memory;
    if (DEVICE_CALL(device, reserve, size, &memory, &self->granularity) != GTREE_OK) return;
    self->granularity = MAX(self->granularity, BLOCK_ALIGNMENT);
    if (budget / 8 < self->granularity) { /* Rounding would eat too much of so small a budget. */
        device->backend.unreserve(device->handle, memory, size);
        return;
    }
    self->reservation = memory;
    self->reserved_bytes = size;
}

static uint64_t chunk_bytes(const chunk *each) {
    return each->place.end - each->place.start;
}

/* Where the next chunk starts. Segments keep a gap between them. */
static uint64_t frontier(const pool *self) {
    if (!self->chunks.count) return 0;
    return self->chunks.items[self->chunks.count - 1].place.end + (self->reservation ? 0 : BLOCK_ALIGNMENT);
}

static uint64_t largest_segment(const pool *self) {
    return MIN(self->home->queue.device->limits.allocation_bytes, UINT64_C(1) << 62);
}

static uint64_t span_stride(const pool *self) {
    return largest_segment(self) + BLOCK_ALIGNMENT;
}

uint64_t pool_count_spans(const pool *self, const ranges *written) {
    if (self->reservation || ranges_top(written) <= frontier(self)) return 0;
    const uint64_t reach = ranges_top(written) - frontier(self);
    /* A buffer that ends in the gap after a span has overrun it. */
    return reach <= largest_segment(self) ? 1 : (reach - largest_segment(self) - 1) / span_stride(self) + 2;
}

/* How far `written` reaches into the span that begins at `start`. */
static uint64_t span_load(const pool *self, const ranges *written, uint64_t start) {
    uint64_t end = start;
    for (size_t i = ranges_find(written, start);
         i < written->count && written->items[i].start - start < span_stride(self); i++)
        end = written->items[i].end;
    return end - start;
}

gtree_status pool_add_barriers(const pool *self, uint64_t spans, ranges *taken) {
    uint64_t end = 0;
    for (size_t i = 0; !self->reservation && i <= self->chunks.count; i++) {
        const range next = i < self->chunks.count ? self->chunks.items[i].place : (range){frontier(self), 0};
        if (next.start > end) GTREE_TRY(ARRAY_PUSH(*taken, (range){end, next.start}));
        end = next.end;
    }
    for (uint64_t i = 1; i < spans; i++) {
        const uint64_t start = frontier(self) + i * span_stride(self);
        GTREE_TRY(ARRAY_PUSH(*taken, (range){start - BLOCK_ALIGNMENT, start}));
    }
    return GTREE_OK;
}

uint64_t pool_shortfall(const pool *self, const ranges *written) {
    uint64_t bytes = 0;
    for (uint64_t i = pool_count_spans(self, written); i-- > 0;)
        bytes += span_load(self, written, frontier(self) + i * span_stride(self));
    return bytes;
}

gtree_status pool_check_budget(const pool *self, uint64_t bytes) {
    if (bytes <= self->max_bytes) return GTREE_OK;
    return FAIL(GTREE_LIMIT_EXCEEDED, "the pool would need %" PRIu64 " bytes, and max_pool_bytes is %" PRIu64,
                bytes, self->max_bytes);
}

static gtree_status add_segment(pool *self, uint64_t start, uint64_t size) {
    GTREE_TRY(ARRAY_RESERVE(self->chunks, self->chunks.count + 1));
    location at;
    GTREE_TRY(memory_allocate(self->home, size, &at));
    self->chunks.items[self->chunks.count++] = (chunk){{start, start + size}, at, true, self->attempt};
    self->bytes += size;
    return GTREE_OK;
}

static void unback(pool *self, chunk *each) {
    const gtree_device *device = self->home->queue.device;
    if (self->reservation) {
        device->backend.unmap(device->handle, self->reservation, each->place.start, chunk_bytes(each));
        memory_note_returned(self->home, chunk_bytes(each));
    } else {
        memory_free(self->home, each->at.memory, chunk_bytes(each));
    }
    each->is_backed = false;
    self->bytes -= chunk_bytes(each);
}

/* Mappings are given back whole, so each is a small part of all that lies below it. */
static gtree_status divide_up_to(pool *self, uint64_t end) {
    for (uint64_t start; (start = frontier(self)) < end;) {
        const uint64_t size = round_up(MIN(start / 8 + 1, end - start), self->granularity);
        const location at = {self->reservation, start, (uintptr_t)self->reservation + start};
        GTREE_TRY(ARRAY_PUSH(self->chunks, (chunk){{start, start + size}, at, false}));
    }
    return GTREE_OK;
}

static gtree_status map_chunk(const pool *self, const chunk *each) {
    for (int tries = 0;; tries++) {
        const gtree_status status = DEVICE_CALL(self->home->queue.device, map, self->reservation,
                                                each->place.start, chunk_bytes(each));
        if (status != GTREE_OUT_OF_MEMORY || tries == MOST_RECLAIMS || !reclaim_any_blocks(self->home))
            return status;
    }
}

static bool is_missing(const chunk *each, const ranges *written) {
    return !each->is_backed && ranges_meet(written, each->place);
}

static gtree_status map_chunks(pool *self, const ranges *written) {
    if (ranges_top(written) > self->reserved_bytes)
        return FAIL(GTREE_OUT_OF_MEMORY,
                    "the pool would reach %" PRIu64 " bytes, which is past its reservation of %" PRIu64,
                    ranges_top(written), self->reserved_bytes);
    GTREE_TRY(divide_up_to(self, ranges_top(written)));
    uint64_t missing = 0;
    for (const chunk *each = self->chunks.items; each != END_OF(self->chunks.items, self->chunks.count);
         each++)
        if (is_missing(each, written)) missing += chunk_bytes(each);
    GTREE_TRY(pool_check_budget(self, self->bytes + missing));
    for (chunk *each = self->chunks.items; each != END_OF(self->chunks.items, self->chunks.count); each++) {
        if (!is_missing(each, written)) continue;
        GTREE_TRY(memory_shortage(self->home, map_chunk(self, each), missing));
        each->is_backed = true;
        each->attempt = self->attempt;
        self->bytes += chunk_bytes(each);
        memory_note_taken(self->home, chunk_bytes(each));
    }
    return GTREE_OK;
}

/* Adds a segment for each span that `written` uses. If `is_generous`, they are made larger than they need be:
 * by at least an eighth of the pool, so that a pool that keeps growing needs few. */
static gtree_status add_segments(pool *self, const ranges *written, uint64_t least, bool is_generous) {
    const uint64_t needed = pool_shortfall(self, written), first = frontier(self);
    GTREE_TRY(pool_check_budget(self, self->bytes + needed));
    const uint64_t budget = (self->max_bytes - self->bytes) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
    const uint64_t wanted =
        MIN(round_up(MAX(MAX(least, self->bytes / 8), SMALLEST_SEGMENT), BLOCK_ALIGNMENT), budget);
    uint64_t spare = is_generous && wanted > needed ? wanted - needed : 0;
    for (uint64_t start = first; start < ranges_top(written); start += span_stride(self)) {
        const uint64_t load = span_load(self, written, start),
                       extra = MIN(spare, largest_segment(self) - load);
        if (!load) continue;
        GTREE_TRY(add_segment(self, start, load + extra));
        spare -= extra;
    }
    return GTREE_OK;
}

static gtree_status cover_with_segments(pool *self, const ranges *written, uint64_t least) {
    const uint64_t needed = pool_shortfall(self, written);
    const size_t count = self->chunks.count;
    for (int tries = 0;; tries++) {
        const gtree_status status = add_segments(self, written, least, tries == 0);
        while (status != GTREE_OK && self->chunks.count > count)
            unback(self, &self->chunks.items[--self->chunks.count]);
        if (status != GTREE_OUT_OF_MEMORY || tries == MOST_RECLAIMS ||
            (tries && !reclaim_any_blocks(self->home)))
            return memory_shortage(self->home, status, needed);
    }
}

gtree_status pool_cover(pool *self, const ranges *written, uint64_t least) {
    if (self->reservation) return written->count ? map_chunks(self, written) : GTREE_OK;
    return pool_shortfall(self, written) ? cover_with_segments(self, written, least) : GTREE_OK;
}

location pool_locate(const pool *self, uint64_t offset) {
    const chunk *home = self->chunks.items;
    while (!self->reservation && home->place.end <= offset) home++;
    return location_plus(home->at, offset - home->place.start);
}

static bool is_wanted(const chunk *each) {
    return each->is_backed || each->is_asleep;
}

static void forget_unbacked(pool *self) {
    size_t remaining = 0;
    for (size_t i = 0; i < self->chunks.count; i++)
        if (is_wanted(&self->chunks.items[i]) || self->reservation)
            self->chunks.items[remaining++] = self->chunks.items[i];
    while (remaining && !is_wanted(&self->chunks.items[remaining - 1])) remaining--;
    self->chunks.count = remaining;
}

void pool_undo_attempt(pool *self) {
    const saved_error saved = error_save();
    for (size_t i = 0; i < self->chunks.count; i++) {
        chunk *each = &self->chunks.items[i];
        if (each->is_backed && each->attempt == self->attempt) unback(self, each);
    }
    forget_unbacked(self);
    error_restore(&saved);
}

void pool_release(pool *self, const ranges *kept) {
    for (size_t i = 0; i < self->chunks.count; i++) {
        chunk *each = &self->chunks.items[i];
        if (ranges_meet(kept, each->place)) continue;
        if (each->is_backed) unback(self, each);
        each->is_asleep = false;
    }
    forget_unbacked(self);
}

void pool_free(pool *self) {
    pool_release(self, &(ranges){0});
    if (self->reservation)
        self->home->queue.device->backend.unreserve(self->home->queue.device->handle, self->reservation,
                                                    self->reserved_bytes);
    ARRAY_FREE(self->chunks);
}

void pool_sleep(pool *self, const ranges *kept) {
    for (size_t i = 0; i < self->chunks.count; i++) {
        chunk *each = &self->chunks.items[i];
        if (!each->is_backed || ranges_meet(kept, each->place)) continue;
        unback(self, each);
        each->is_asleep = true;
        each->slept_at = each->at;
    }
}

gtree_status pool_begin_waking(pool *self) {
    uint64_t missing = 0;
    for (size_t i = 0; i < self->chunks.count; i++)
        if (self->chunks.items[i].is_asleep) missing += chunk_bytes(&self->chunks.items[i]);
    for (size_t i = 0; i < self->chunks.count; i++) {
        chunk *each = &self->chunks.items[i];
        if (!each->is_asleep) continue;
        const gtree_status status =
            self->reservation ? map_chunk(self, each)
                              : memory_allocate_freeing_caches(self->home, chunk_bytes(each), &each->at);
        if (status == GTREE_OUT_OF_MEMORY)
            return error_context(status, "out of memory on %s: the pool needs %" PRIu64 " bytes",
                                 self->home->queue.device->name, missing);
        GTREE_TRY(status);
        if (self->reservation) memory_note_taken(self->home, chunk_bytes(each));
        each->is_backed = true;
        self->bytes += chunk_bytes(each);
    }
    return GTREE_OK;
}

void pool_end_waking(pool *self, bool has_woken) {
    const saved_error saved = error_save();
    for (size_t i = 0; i < self->chunks.count; i++) {
        chunk *each = &self->chunks.items[i];
        if (has_woken) each->is_asleep = false;
        if (each->is_asleep && each->is_backed) unback(self, each);
    }
    error_restore(&saved);
}

location pool_follow(const pool *self, location before) {
    location now = before;
    for (size_t i = 0; i < self->chunks.count; i++) {
        const chunk *each = &self->chunks.items[i];
        if (!each->is_asleep) continue;
        const uint64_t offset = before.address - each->slept_at.address;
        if (offset < chunk_bytes(each)) return location_plus(each->at, offset);
        if (before.address - each->at.address < chunk_bytes(each)) now = (location){0};
    }
    return now;
}
