/* The caching allocator, for memory outside recordings. Each block is one allocation of the backend's, and is
 * reused only on its own stream, where the order of work makes that safe. */
#ifndef GTREE_TENSOR_CACHE_H
#define GTREE_TENSOR_CACHE_H

#include "tensor/handles.h"

/* Memory straight from the backend or the host's allocator. It is freed only once the device has finished
 * with it. */
gtree_status memory_allocate(gtree_stream *stream, uint64_t size, location *at);
void memory_free(gtree_stream *stream, void *memory, uint64_t size);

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

/* A new tensor with a cached block. */
gtree_status cache_create(gtree_stream *stream, const gtree_layout *layout, gtree_tensor **tensor);

/* Eight classes for each doubling, so a block is at most an eighth larger than it need be. */
static inline uint64_t cache_class_bytes(uint32_t size_class) {
    const uint64_t units =
        size_class < 8 ? size_class : (uint64_t)(8 + size_class % 8) << (size_class / 8 - 1);
    return units * BLOCK_ALIGNMENT;
}

/* Takes back a dead storage's block. */
static inline void cache_keep(gtree_stream *stream, storage *dead) {
    cache *self = &stream->cache;
    const uint64_t bytes = cache_class_bytes(dead->cache.size_class);
    dead->base.next = self->blocks[dead->cache.size_class];
    self->blocks[dead->cache.size_class] = &dead->base;
    self->used_bytes -= bytes;
    self->cached_bytes += bytes;
}

void cache_free_block(gtree_stream *stream, storage *dead);

/* Frees every cached block. The stream is idle. */
void cache_release(gtree_stream *stream);

/* Waits for the stream, then frees every cached block. Says whether there were any. */
bool cache_trim(gtree_stream *stream);

#endif
