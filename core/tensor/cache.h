/* The caching allocator, for memory outside recordings. Each block is one allocation of the backend's, and is
 * reused only on its own stream, where the order of work makes that safe. */
#ifndef GTREE_TENSOR_CACHE_H
#define GTREE_TENSOR_CACHE_H

#include "tensor/handles.h"

/* Memory straight from the backend or the host's allocator. It is freed only once the device has finished
 * with it. */
gtree_status memory_allocate(gtree_stream *stream, uint64_t size, location *at);
void memory_free(gtree_stream *stream, void *memory, uint64_t size);

gtree_status memory_allocate_freeing_caches(gtree_stream *stream, uint64_t size, location *at);
/* The same, and then it frees cold recordings before it fails. */
gtree_status memory_obtain(gtree_stream *stream, uint64_t size, location *at);
/* Passes `status` on. To a lack of memory it adds the bytes wanted, live and cached. */
gtree_status memory_shortage(const gtree_stream *stream, gtree_status status, uint64_t wanted);

/* Where a handle points. `identity` tells allocations apart on a backend without addresses. */
location memory_locate(const gtree_device *device, void *memory, uint64_t identity);

/* Makes a storage on the meta device ready, with an address of its own that is `skew` past a boundary. */
static inline void storage_pretend(storage *self, uint64_t skew) {
    self->at = location_plus(memory_locate(self->base.home->device, self, self->base.id), skew);
    storage_ready(self, PLACE_NONE);
}

/* Gives a storage `size` bytes and makes it ready. Short of memory, it frees caches and cold recordings
 * first. On failure the storage is unchanged. */
gtree_status cache_provide(gtree_stream *stream, storage *to);

/* Undoes cache_provide, if it was done, for a storage whose value was never computed. */
void cache_revoke(gtree_stream *stream, storage *self, residence fate);

/* Passes a cached block to a storage that has no memory of its own to lose. */
static inline void cache_hand_over(storage *to, storage *from) {
    to->at = from->at;
    to->cache = from->cache;
    to->place = PLACE_CACHE;
    from->place = PLACE_NONE;
}

/* A new tensor with a cached block. */
gtree_status cache_create(gtree_stream *stream, const gtree_layout *layout, gtree_tensor **tensor);

/* Eight classes for each doubling, so a block is at most an eighth larger than it need be. */
static inline uint64_t cache_class_bytes(uint32_t size_class) {
    const uint64_t units =
        size_class < 8 ? size_class : (uint64_t)(8 + size_class % 8) << (size_class / 8 - 1);
    return units * BLOCK_ALIGNMENT;
}

static inline void cache_shelve(cache *self, storage *dead) {
    dead->base.next = self->blocks[dead->cache.size_class];
    self->blocks[dead->cache.size_class] = &dead->base;
    self->cached_bytes += cache_class_bytes(dead->cache.size_class);
}

/* Takes back a dead storage's block. */
static inline void cache_keep(gtree_stream *stream, storage *dead) {
    stream->cache.used_bytes -= cache_class_bytes(dead->cache.size_class);
    cache_shelve(&stream->cache, dead);
}

static inline uint64_t cache_spare_bytes(const cache *self) {
    return self->cached_bytes + self->parked_bytes;
}

void cache_free_block(gtree_stream *stream, storage *dead);

/* Frees every cached block. The stream is idle. */
void cache_release(gtree_stream *stream);

/* Waits for the stream, then frees every cached block. Says whether there were any. */
bool cache_trim(gtree_stream *stream);

/* The stream is idle. Its large blocks go where another stream may free them, until it needs one again. */
void cache_park(gtree_stream *stream);

/* For a device that is full: frees this stream's cache, or else what one other has parked. Says whether there
 * was anything. Other threads may park as fast as it frees, so a caller stops after MOST_RELIEFS. */
bool cache_relieve(gtree_stream *stream);
enum { MOST_RELIEFS = 256 };

#endif
