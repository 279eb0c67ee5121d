#include "tensor/cache.h"

#include <inttypes.h>

/* The cache is emptied when it holds this much more than twice the most that was ever in use. */
#define CACHE_SLACK (UINT64_C(16) << 20)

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

void cache_release(gtree_stream *stream) {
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
    if (!stream->cache.cached_bytes || queue_synchronize(&stream->queue) != GTREE_OK) return false;
    cache_release(stream);
    return true;
}

SLOW_PATH static gtree_status allocate_block(gtree_stream *stream, uint64_t bytes, location *at) {
    cache *self = &stream->cache;
    stream_poll(stream);
    const uint64_t peak = MAX(self->peak_bytes, self->used_bytes + bytes);
    if (self->cached_bytes + self->used_bytes > 2 * peak + CACHE_SLACK) cache_trim(stream);
    gtree_status status = memory_allocate(stream, bytes, at);
    if (status == GTREE_OUT_OF_MEMORY && cache_trim(stream)) status = memory_allocate(stream, bytes, at);
    if (status == GTREE_OUT_OF_MEMORY && stream->relieve(stream)) status = memory_allocate(stream, bytes, at);
    if (status == GTREE_OK) self->peak_bytes = peak;
    if (status != GTREE_OUT_OF_MEMORY) return status;
    return error_context(status,
                         "out of memory on %s: %" PRIu64 " bytes wanted, with %" PRIu64 " live and %" PRIu64
                         " cached outside the stream's pool",
                         stream->device->name, bytes, self->used_bytes, self->cached_bytes);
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
