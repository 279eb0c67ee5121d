#include "tensor/cache.h"

#include <inttypes.h>

/* The cache is emptied when it holds this much more than twice the most that was ever in use. */
#define CACHE_SLACK (UINT64_C(16) << 20)
/* Smaller blocks are not worth moving at each wait. */
#define SMALLEST_PARKED (UINT64_C(64) << 10)

location memory_locate(const gtree_device *device, void *memory, uint64_t identity) {
    if (device_has_pointers(device)) return (location){memory, 0, (uintptr_t)memory};
    /* Scattered over 2^63 bytes, where no two allocations meet in practice. */
    return (location){memory, 0, hash_word(hash_word(0, identity), 0) >> 9 << 8};
}

gtree_status memory_allocate(gtree_stream *stream, uint64_t size, location *at) {
    static atomic_uint_fast64_t allocations;
    gtree_device *device = stream->device;
    void *memory = NULL;
    if (stream->allocator.allocate) {
        const gtree_status status = stream->allocator.allocate(stream->allocator.user, size, &memory);
        if (status != GTREE_OK || !memory)
            return FAIL(status == GTREE_OK ? GTREE_OUT_OF_MEMORY : status,
                        "the host's device allocator refused %" PRIu64 " bytes", size);
        if (device_has_pointers(device) && (uintptr_t)memory % BLOCK_ALIGNMENT) {
            memory_free(stream, memory, size);
            return FAIL(GTREE_INVALID_ARGUMENT,
                        "the host's device allocator gave %p, which is not aligned to 256 bytes", memory);
        }
    } else {
        GTREE_TRY(DEVICE_CALL(device, allocate, size, &memory));
    }
    stream->cache.allocations++;
    *at = memory_locate(device, memory, ~atomic_fetch_add(&allocations, 1));
    return GTREE_OK;
}

void memory_free(gtree_stream *stream, void *memory, uint64_t size) {
    if (stream->allocator.release)
        stream->allocator.release(stream->allocator.user, memory, size);
    else
        stream->device->backend.free(stream->device->handle, memory, size);
}

static inline uint32_t class_of(uint64_t bytes) {
    const uint64_t units = (bytes + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT;
    if (units <= 16) return (uint32_t)units;
    const uint32_t shift = 60 - (uint32_t)__builtin_clzll(units - 1);
    return shift * 8 + (uint32_t)((units - 1) >> shift) + 1;
}

void cache_free_block(gtree_stream *stream, storage *dead) {
    memory_free(stream, dead->at.memory, cache_class_bytes(dead->cache.size_class));
}

void cache_park(gtree_stream *stream) {
    cache *self = &stream->cache;
    if (self->cached_bytes < SMALLEST_PARKED) return;
    pthread_mutex_lock(&stream->device->lock);
    for (uint32_t size_class = class_of(SMALLEST_PARKED); size_class < SIZE_CLASSES; size_class++) {
        for (gtree_tensor *block; (block = self->blocks[size_class]);) {
            self->blocks[size_class] = block->next;
            block->next = self->parked;
            self->parked = block;
            self->cached_bytes -= cache_class_bytes(size_class);
            self->parked_bytes += cache_class_bytes(size_class);
        }
    }
    pthread_mutex_unlock(&stream->device->lock);
}

/* The caller holds the device's lock. */
static gtree_tensor *take_parked(cache *self) {
    gtree_tensor *blocks = self->parked;
    self->parked = NULL;
    self->parked_bytes = 0;
    return blocks;
}

SLOW_PATH static void unpark(gtree_stream *stream) {
    if (!stream->cache.parked_bytes) return;
    pthread_mutex_lock(&stream->device->lock);
    gtree_tensor *block = take_parked(&stream->cache);
    pthread_mutex_unlock(&stream->device->lock);
    for (gtree_tensor *next; block; block = next) {
        next = block->next;
        cache_shelve(&stream->cache, block->storage);
    }
}

void cache_release(gtree_stream *stream) {
    unpark(stream);
    for (size_t size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        for (gtree_tensor *block; (block = stream->cache.blocks[size_class]);) {
            stream->cache.blocks[size_class] = block->next;
            cache_free_block(stream, block->storage);
            spares_push(&stream->spare_storages, block);
        }
    }
    stream->cache.cached_bytes = 0;
}

bool cache_trim(gtree_stream *stream) {
    handles_collect(stream);
    if (!cache_spare_bytes(&stream->cache) || queue_synchronize(&stream->queue) != GTREE_OK) return false;
    cache_release(stream);
    return true;
}

/* Takes the blocks that one of the device's streams has parked. Each handle keeps its stream allocated. */
static gtree_tensor *take_any_parked(gtree_device *device) {
    gtree_tensor *blocks = NULL;
    pthread_mutex_lock(&device->lock);
    for (size_t i = 0; i < device->queues.count && !blocks; i++)
        blocks = take_parked(
            &((gtree_stream *)((char *)device->queues.items[i] - offsetof(gtree_stream, queue)))->cache);
    pthread_mutex_unlock(&device->lock);
    return blocks;
}

bool cache_relieve(gtree_stream *stream) {
    const saved_error saved = error_save();
    /* What waits for the device may hold memory, and may in turn have to wait. */
    bool has_freed = stream->retirees.count && !stream->is_retiring && stream_settle(stream) == GTREE_OK;
    has_freed |= cache_trim(stream);
    error_restore(&saved);
    if (has_freed) return true;
    gtree_tensor *blocks = take_any_parked(stream->device);
    for (gtree_tensor *block = blocks, *next; block; block = next) {
        next = block->next;
        cache_free_block(block->home, block->storage);
        handle_free(block);
    }
    return blocks != NULL;
}

gtree_status memory_shortage(const gtree_stream *stream, gtree_status status, uint64_t wanted) {
    if (status != GTREE_OUT_OF_MEMORY) return status;
    gtree_statistics pool = {0};
    stream->measure_pool(stream, &pool);
    error_context(status,
                  "out of memory on %s: %" PRIu64 " bytes wanted; this stream has %" PRIu64
                  " live and %" PRIu64 " cached",
                  stream->device->name, wanted, stream->cache.used_bytes + pool.live_bytes,
                  cache_spare_bytes(&stream->cache) + pool.pool_bytes - pool.live_bytes);
    return status;
}

gtree_status memory_allocate_freeing_caches(gtree_stream *stream, uint64_t size, location *at) {
    gtree_status status = memory_allocate(stream, size, at);
    for (int tries = 0; status == GTREE_OUT_OF_MEMORY && tries < MOST_RELIEFS && cache_relieve(stream);
         tries++)
        status = memory_allocate(stream, size, at);
    return status;
}

gtree_status memory_obtain(gtree_stream *stream, uint64_t size, location *at) {
    gtree_status status = memory_allocate_freeing_caches(stream, size, at);
    while (status == GTREE_OUT_OF_MEMORY && stream->relieve(stream))
        status = memory_allocate(stream, size, at);
    return memory_shortage(stream, status, size);
}

SLOW_PATH static gtree_status allocate_block(gtree_stream *stream, uint64_t bytes, location *at) {
    cache *self = &stream->cache;
    stream_poll(stream);
    const uint64_t peak = MAX(self->peak_bytes, self->used_bytes + bytes);
    if (self->cached_bytes + self->used_bytes > 2 * peak + CACHE_SLACK) cache_trim(stream);
    GTREE_TRY(memory_obtain(stream, bytes, at));
    self->peak_bytes = peak;
    return GTREE_OK;
}

gtree_status cache_provide(gtree_stream *stream, storage *to) {
    if (!to->size) {
        storage_ready(to, PLACE_NONE);
        return GTREE_OK;
    }
    cache *self = &stream->cache;
    const uint32_t size_class = class_of(to->size);
    const uint64_t bytes = cache_class_bytes(size_class);
    if (!self->blocks[size_class]) handles_collect(stream);
    if (UNLIKELY(!self->blocks[size_class])) unpark(stream);
    gtree_tensor *block = self->blocks[size_class];
    if (LIKELY(block)) {
        self->blocks[size_class] = block->next;
        self->cached_bytes -= bytes;
        to->at = block->storage->at;
        spares_push(&stream->spare_storages, block);
    } else {
        GTREE_TRY(allocate_block(stream, bytes, &to->at));
    }
    self->used_bytes += bytes;
    to->cache.size_class = size_class;
    to->cache.constant_hash = 0;
    storage_ready(to, PLACE_CACHE);
    return GTREE_OK;
}

gtree_status cache_create(gtree_stream *stream, const gtree_layout *layout, gtree_tensor **tensor) {
    /* The host's graph would keep using a block that we had given to someone else. */
    if (UNLIKELY(stream->queue.host_visible))
        GTREE_TRY(queue_refuse_capture(&stream->queue, "making a tensor"));
    storage *made;
    GTREE_TRY(storage_create(stream, layout, &made));
    const gtree_status status = cache_provide(stream, made);
    if (LIKELY(status == GTREE_OK))
        *tensor = &made->base;
    else
        tensor_drop(&made->base);
    return status;
}

void cache_revoke(gtree_stream *stream, storage *self, residence fate) {
    if (self->place == PLACE_CACHE) {
        stream->cache.used_bytes -= cache_class_bytes(self->cache.size_class);
        const saved_error saved = error_save();
        queue_drain(&stream->queue); /* Commands that write to it may be queued. */
        error_restore(&saved);
        cache_free_block(stream, self);
    }
    pthread_mutex_lock(&stream->device->lock);
    SET_RELAXED(self->exclusive, NULL);
    self->at = (location){0};
    self->place = fate;
    pthread_mutex_unlock(&stream->device->lock);
}
