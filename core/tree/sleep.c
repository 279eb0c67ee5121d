#include "tree/sleep.h"

#include "device/cleanup.h"
#include "tensor/cache.h"

/* Only the stream's own thread uses a result that is not pinned, and the lock keeps it so. From here on, any
 * other use of it is refused. The pinned ones are added to `kept`. */
static gtree_status withdraw_results(tree *self, ranges *kept) {
    GTREE_TRY(ARRAY_RESERVE(self->saved, self->store->live.count));
    gtree_status status = GTREE_OK;
    pthread_mutex_lock(&self->device->lock);
    FOR_EACH_LIVE(&self->store->live, each) {
        if (storage_is_pinned(each)) {
            status = ARRAY_PUSH(*kept, each->pool.offsets);
            if (status != GTREE_OK) break;
        } else if (storage_try_hold(each)) {
            SET_RELAXED(each->sharing.exclusive, NULL);
            each->place = PLACE_SAVED;
            self->saved.items[self->saved.count++] = (saved_result){each};
        }
    }
    pthread_mutex_unlock(&self->device->lock);
    ranges_coalesce(kept);
    return status;
}

static void forget_saved(tree *self) {
    for (size_t i = 0; i < self->saved.count; i++) {
        host_free(self->saved.items[i].bytes);
        tensor_drop(&self->saved.items[i].result->base);
    }
    ARRAY_FREE(self->saved);
}

/* The pool has its memory, and the results' values are in it. */
static void return_results(tree *self) {
    pthread_mutex_lock(&self->device->lock);
    FOR_EACH_LIVE(&self->store->live, each) {
        if (each->place != PLACE_SAVED && storage_is_pinned(each)) continue;
        each->at = pool_locate(&self->pool, each->pool.offsets.start);
        if (each->place == PLACE_SAVED) storage_ready(each, PLACE_POOL);
    }
    pthread_mutex_unlock(&self->device->lock);
    forget_saved(self);
}

/* Copies between a result's bytes on the host and `at`, where `access` is what happens to the latter. */
static gtree_status exchange(const tree *self, const saved_result *saved, location at, gtree_access access) {
    const bool writes = access == GTREE_WRITE;
    const uint64_t size = saved->result->size;
    const gtree_buffer host = {.address = saved->bytes,
                               .size = size,
                               .access = writes ? GTREE_READ : GTREE_WRITE},
                       device = buffer_at(self->device, at, size, access);
    return DEVICE_CALL(self->device, copy, self->store->queue.handle, writes ? &device : &host,
                       writes ? &host : &device);
}

static gtree_status download_results(tree *self) {
    for (size_t i = 0; i < self->saved.count; i++) {
        saved_result *each = &self->saved.items[i];
        TRY_ALLOCATE(each->bytes, each->result->size);
        GTREE_TRY(exchange(self, each, each->result->at, GTREE_READ));
    }
    return queue_synchronize(&self->store->queue);
}

/* Copies that were queued before a failure must end before their memory goes. */
static void drain_after_failure(tree *self) {
    const saved_error saved = error_save();
    queue_drain(&self->store->queue);
    error_restore(&saved);
}

/* Some drivers keep the memory that a graph names, so the graphs go before the segments do. */
static void drop_graphs_of_segments(tree *self, const ranges *kept) {
    bool loses_any = false;
    for (size_t i = 0; !self->pool.reservation && i < self->pool.chunks.count; i++)
        loses_any |= !ranges_meet(kept, self->pool.chunks.items[i].place);
    if (!loses_any) return;
    FOR_EACH(&self->members.nodes, node, history.in_tree, each) {
        if (each->executable.state != EXECUTABLE_BUILT || each->executable.holds_collectives) continue;
        executable_drop_graphs(&self->store->queue, &each->executable);
        each->history.lost_graphs_in_sleep = true;
    }
    cleanup_finish_all(&self->store->queue);
}

static void give_back_all_but(tree *self, const ranges *kept) {
    drop_graphs_of_segments(self, kept);
    pool_sleep(&self->pool, kept);
}

gtree_status tree_sleep(tree *self) {
    ranges kept = {0};
    gtree_status status = withdraw_results(self, &kept);
    if (status == GTREE_OK) status = download_results(self);
    if (status == GTREE_OK) {
        give_back_all_but(self, &kept);
    } else {
        drain_after_failure(self);
        return_results(self);
    }
    ARRAY_FREE(kept);
    return status;
}

gtree_status tree_sleep_again(tree *self) {
    ranges kept = {0};
    gtree_status status = GTREE_OK;
    pthread_mutex_lock(&self->device->lock);
    FOR_EACH_LIVE(&self->store->live, each) {
        if (status == GTREE_OK && each->place != PLACE_SAVED) status = ARRAY_PUSH(kept, each->pool.offsets);
    }
    pthread_mutex_unlock(&self->device->lock);
    ranges_coalesce(&kept);
    if (status == GTREE_OK) status = queue_synchronize(&self->store->queue);
    if (status == GTREE_OK) give_back_all_but(self, &kept);
    ARRAY_FREE(kept);
    return status;
}

/* `is_patched` has room for the node's buffers. */
static void follow_segments(const tree *self, node *moved, bool *is_patched) {
    const tape *traced = moved->variant->tape;
    executable *bound = &moved->executable;
    for (size_t i = 0; i < traced->buffers.count; i++) {
        bound->where[i] = pool_follow(&self->pool, bound->where[i]);
        is_patched[i] = moved->match.bindings[i] == BIND_PATCHED;
    }
    for (uint32_t i = 0; i < traced->input_count; i++)
        moved->match.addresses[i] =
            pool_follow(&self->pool, (location){.address = moved->match.addresses[i]}).address;
    for (size_t i = 0; i < traced->results.count; i++)
        moved->plan.results[i].at = pool_follow(&self->pool, moved->plan.results[i].at);
    executable_bind(bound, self->device, is_patched, bound->parameters);
}

static gtree_status refill_pool(tree *self) {
    GTREE_TRY(pool_begin_waking(&self->pool));
    for (size_t i = 0; i < self->saved.count; i++) {
        const saved_result *each = &self->saved.items[i];
        GTREE_TRY(
            exchange(self, each, pool_locate(&self->pool, each->result->pool.offsets.start), GTREE_WRITE));
    }
    return GTREE_OK;
}

gtree_status tree_wake(tree *self) {
    size_t most_buffers = 0;
    FOR_EACH(&self->members.nodes, node, history.in_tree, each)
    most_buffers = MAX(most_buffers, each->variant->tape->buffers.count);
    bool *is_patched;
    TRY_ALLOCATE(is_patched, most_buffers);
    const gtree_status status = refill_pool(self);
    if (status == GTREE_OK) {
        FOR_EACH(&self->members.nodes, node, history.in_tree, each)
        if (!self->pool.reservation) follow_segments(self, each, is_patched);
        return_results(self);
    } else {
        drain_after_failure(self);
    }
    pool_end_waking(&self->pool, status == GTREE_OK);
    host_free(is_patched);
    return status;
}

static void restore_elsewhere(tree *self, const saved_result *saved) {
    storage *held = saved->result;
    gtree_tensor *spare = NULL;
    const bool is_restored =
        (storage_is_held(held) || held->ties.has_any) &&
        cache_create(self->store, &(gtree_layout){.bytes = held->size}, &spare) == GTREE_OK &&
        exchange(self, saved, spare->storage->at, GTREE_WRITE) == GTREE_OK;
    pthread_mutex_lock(&self->device->lock);
    live_remove(&self->store->live, held);
    if (is_restored) {
        cache_hand_over(held, spare->storage);
        storage_ready(held, PLACE_CACHE);
    } else {
        held->place = PLACE_FAILED;
    }
    pthread_mutex_unlock(&self->device->lock);
    if (spare) tensor_drop(spare);
}

void tree_restore_results_elsewhere(tree *self) {
    for (size_t i = 0; i < self->saved.count; i++) restore_elsewhere(self, &self->saved.items[i]);
    forget_saved(self);
}
