#include "tensor/sharing.h"

gtree_status sharing_check(const gtree_stream *stream, const storage *used) {
    const gtree_device *device = used->base.home->device;
    if (device != stream->device && !stream->dry_run_target)
        return FAIL(GTREE_INVALID_ARGUMENT, "it is on %s, but the stream is on %s%s", device->name,
                    stream->device->name,
                    device->runtime == stream->device->runtime ? "" : " of another runtime");
    if (used->base.home != stream && used->guests) return GTREE_OK; /* Its place is its home's to read. */
    if (used->place == PLACE_ESCAPED)
        return FAIL(
            GTREE_INVALID_ARGUMENT,
            "it escaped from a trace and has no value; return it from the body, and use the call's output");
    if (used->place == PLACE_FAILED)
        return FAIL(GTREE_INVALID_STATE, "it has no value, since the deferred work that computes it failed");
    return GTREE_OK;
}

guest *sharing_find_guest(const gtree_stream *stream, storage *used) {
    guest *entry = used->guests;
    while (entry && entry->stream != stream) entry = entry->next;
    return entry;
}

static bool must_come_first(unsigned deferred, gtree_access access) {
    return deferred && ((deferred | access) & GTREE_WRITE);
}

static gtree_status flush_others(gtree_stream *stream, storage *used, gtree_access access) {
    gtree_stream *home = used->base.home;
    if (home != stream && must_come_first(used->deferred, access)) GTREE_TRY(stream_flush(home));
    for (guest *entry = used->guests; entry; entry = entry->next)
        if (entry->stream != stream && must_come_first(entry->deferred, access))
            GTREE_TRY(stream_flush(entry->stream));
    return GTREE_OK;
}

/* A destroyed stream has finished its work. Taking its entry keeps the list short where streams come and go.
 */
static bool replace_departed_guest(gtree_stream *stream, storage *used) {
    guest *entry = used->guests;
    while (entry && entry->stream->queue.is_open) entry = entry->next;
    if (!entry) return false;
    stream_retain(stream);
    stream_release(atomic_exchange(&entry->stream, stream));
    return true;
}

/* Under the device's lock, so the home cannot be moving the storage. Following the home covers the
 * memory's earlier uses, a move that is still queued, and the work that made the value. */
static gtree_status add_guest(gtree_stream *stream, storage *used) {
    GTREE_TRY(sharing_check(stream, used));
    GTREE_TRY(queue_follow(&stream->queue, &used->base.home->queue));
    if (replace_departed_guest(stream, used)) return GTREE_OK;
    guest *entry;
    TRY_ALLOCATE(entry, 1);
    entry->stream = stream;
    entry->next = used->guests;
    stream_retain(stream);
    used->exclusive = NULL;
    used->special = true;
    used->guests = entry;
    return GTREE_OK;
}

gtree_status sharing_admit(gtree_stream *stream, storage *used, gtree_access access) {
    gtree_stream *home = used->base.home;
    if (home->device != stream->device) return sharing_check(stream, used);
    /* A result that is still traced or deferred counts as a deferred write of its home's. */
    GTREE_TRY(flush_others(stream, used, access));
    if (home == stream) return sharing_check(stream, used);
    if (sharing_find_guest(stream, used)) return GTREE_OK;
    pthread_mutex_lock(&stream->device->lock);
    const gtree_status status = add_guest(stream, used);
    pthread_mutex_unlock(&stream->device->lock);
    return status;
}

gtree_status sharing_follow_guests(storage *dead) {
    gtree_stream *home = dead->base.home;
    gtree_status status = GTREE_OK;
    pthread_mutex_lock(&home->device->lock);
    for (guest *entry = dead->guests; entry && status == GTREE_OK; entry = entry->next)
        if (!home->queue.is_open || queue_follow(&home->queue, &entry->stream->queue) != GTREE_OK)
            status = queue_wait_for(&entry->stream->queue);
    pthread_mutex_unlock(&home->device->lock);
    return home->device->lost ? GTREE_OK : status;
}

void sharing_wait_for_guests(storage *dead) {
    if (!dead->guests) return;
    const saved_error saved = error_save();
    sharing_follow_guests(dead);
    error_restore(&saved);
}

void sharing_forget_guests(storage *dead) {
    for (guest *entry = atomic_exchange(&dead->guests, NULL), *next; entry; entry = next) {
        next = entry->next;
        stream_release(entry->stream);
        host_free(entry);
    }
}
