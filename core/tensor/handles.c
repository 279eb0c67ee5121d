#include "tensor/handles.h"

#include "tensor/cache.h"
#include "tensor/sharing.h"

/* Stands in `returned` once the stream is destroyed. */
static gtree_tensor closed;

void handles_renew_ids(gtree_stream *stream) {
    enum { BATCH = 1 << 16 };
    static atomic_uint_fast64_t issued = 1;
    stream->next_id = atomic_fetch_add(&issued, BATCH);
    stream->last_id = stream->next_id + BATCH;
}

void handle_free(gtree_tensor *handle) {
    gtree_stream *home = handle->home;
    host_free(handle);
    stream_release(home);
}

/* True if the handle stays with its slot, which may reuse it at once. Otherwise it is still the caller's. */
static inline bool leave_pool(storage *dead) {
    return !(atomic_fetch_sub_explicit(dead->pool.live, dead->pool.bit, memory_order_acq_rel) & POOL_CLOSED);
}

static void become_ordinary(storage *dead) {
    sharing_forget_guests(dead);
    SET_RELAXED(dead->exposed, false);
    dead->is_on_host = false;
    SET_RELAXED(dead->special, false);
}

/* Frees a dead handle of a destroyed stream, on any thread. */
SLOW_PATH static void dispose(gtree_tensor *handle) {
    storage *dead = handle->storage;
    gtree_stream *home = handle->home;
    if (dead && tensor_is_base(handle)) {
        const bool still_in_pool = dead->place == PLACE_POOL && dead->special;
        sharing_wait_for_guests(dead);
        become_ordinary(dead);
        if (dead->place == PLACE_CACHE) cache_free_block(home, dead);
        if (dead->place == PLACE_BORROWED && dead->borrowed.give_back)
            dead->borrowed.give_back(dead->borrowed.user);
        pthread_mutex_lock(&home->device->lock);
        if (still_in_pool) leave_pool(dead);
        if (dead->place == PLACE_POOL && home->vacate) home->vacate(home);
        pthread_mutex_unlock(&home->device->lock);
    }
    handle_free(handle);
}

static inline void send_home(gtree_tensor *handle) {
    gtree_stream *home = handle->home;
    gtree_tensor *first = atomic_load_explicit(&home->returned, memory_order_acquire);
    do {
        if (UNLIKELY(first == &closed)) {
            dispose(handle);
            return;
        }
        handle->next = first;
    } while (!atomic_compare_exchange_weak_explicit(&home->returned, &first, handle, memory_order_acq_rel,
                                                    memory_order_acquire));
}

/* A storage stays special, and keeps its memory, if its home must first order itself after other work. */
SLOW_PATH static void die_specially(storage *dead) {
    weak_expire(dead);
    const bool lent = dead->place == PLACE_BORROWED && dead->borrowed.give_back;
    if (device_is_synchronous(dead->base.home->device) ||
        (!dead->guests && (!lent || dead->borrowed.in_stream_order))) {
        become_ordinary(dead);
        if (dead->place == PLACE_POOL) {
            if (!leave_pool(dead)) dispose(&dead->base);
            return;
        }
        if (lent) dead->borrowed.give_back(dead->borrowed.user);
        if (dead->place == PLACE_BORROWED) dead->place = PLACE_NONE;
    }
    send_home(&dead->base);
}

static inline bool is_last(gtree_tensor *tensor) {
    return atomic_fetch_sub_explicit(&tensor->references, 1, memory_order_acq_rel) == 1;
}

static inline void storage_die(storage *dead) {
    if (UNLIKELY(RELAXED(dead->special)))
        die_specially(dead);
    else if (dead->place != PLACE_POOL)
        send_home(&dead->base);
    else if (UNLIKELY(!leave_pool(dead)))
        dispose(&dead->base);
}

__attribute__((noinline)) static void view_die(gtree_tensor *view) {
    storage *of = view->storage;
    view->storage = NULL;
    send_home(view);
    if (is_last(&of->base)) storage_die(of);
}

void tensor_drop(gtree_tensor *tensor) {
    if (!is_last(tensor)) return;
    if (tensor_is_base(tensor))
        storage_die(tensor->storage);
    else
        view_die(tensor);
}

bool storage_try_hold(storage *self) {
    unsigned count = self->base.references;
    while (count && !atomic_compare_exchange_weak(&self->base.references, &count, count + 1)) {
    }
    return count != 0;
}

static inline void recycle(gtree_stream *stream, storage *dead) {
    if (dead->place == PLACE_CACHE)
        cache_keep(stream, dead);
    else
        spares_push(&stream->spare_storages, &dead->base);
}

static void give_back(gtree_stream *stream, void *object) {
    storage *dead = object;
    dead->borrowed.give_back(dead->borrowed.user);
    spares_push(&stream->spare_storages, &dead->base);
}

SLOW_PATH static void empty_quarantine(gtree_stream *stream) {
    if (stream->queue.is_open && queue_is_captured(&stream->queue)) return;
    const saved_error saved = error_save();
    gtree_tensor *waiting = stream->quarantine;
    stream->quarantine = NULL;
    while (waiting) {
        storage *dead = waiting->storage;
        waiting = waiting->next;
        if (sharing_follow_guests(dead) != GTREE_OK && stream->queue.is_open) {
            dead->base.next = stream->quarantine;
            stream->quarantine = &dead->base;
            continue;
        }
        become_ordinary(dead);
        if (dead->place == PLACE_POOL && leave_pool(dead)) continue;
        if (dead->place == PLACE_BORROWED && dead->borrowed.give_back)
            stream_retire(stream, give_back, dead);
        else
            recycle(stream, dead);
    }
    error_restore(&saved);
}

static inline void sort_returned(gtree_stream *stream, gtree_tensor *handle) {
    for (gtree_tensor *next; handle; handle = next) {
        next = handle->next;
        if (!handle->storage) {
            spares_push(&stream->spare_views, handle);
        } else if (UNLIKELY(RELAXED(handle->storage->special))) {
            handle->next = stream->quarantine;
            stream->quarantine = handle;
        } else {
            recycle(stream, handle->storage);
        }
    }
    if (UNLIKELY(stream->quarantine)) empty_quarantine(stream);
}

void handles_collect(gtree_stream *stream) {
    sort_returned(stream, atomic_exchange_explicit(&stream->returned, NULL, memory_order_acquire));
}

SLOW_PATH static gtree_status allocate_spares(gtree_stream *stream, spares *list, size_t wanted,
                                              size_t size) {
    while (list->count < wanted) {
        gtree_tensor *handle = host_allocate(1, size);
        if (!handle) return GTREE_OUT_OF_MEMORY;
        handle->home = stream;
        if (list == &stream->spare_storages) handle->storage = (storage *)handle;
        stream_retain(stream);
        spares_push(list, handle);
    }
    return GTREE_OK;
}

gtree_status handles_refill(gtree_stream *stream, size_t storages, size_t views) {
    handles_collect(stream);
    if (UNLIKELY(stream->spare_storages.count < storages))
        GTREE_TRY(allocate_spares(stream, &stream->spare_storages, storages, sizeof(storage)));
    if (UNLIKELY(stream->spare_views.count < views))
        return allocate_spares(stream, &stream->spare_views, views, sizeof(gtree_tensor));
    return GTREE_OK;
}

static void free_spares(spares *list) {
    for (gtree_tensor *handle = list->first, *next; handle; handle = next) {
        next = handle->next;
        handle_free(handle);
    }
    *list = (spares){0};
}

void handles_trim(gtree_stream *stream) {
    free_spares(&stream->spare_storages);
    free_spares(&stream->spare_views);
}

void handles_close(gtree_stream *stream) {
    sort_returned(stream, atomic_exchange(&stream->returned, &closed));
    cache_release(stream);
    handles_trim(stream);
}
