/* A stream's lifetime, and the clean-up that must wait for the device. */
#include "tensor/stream.h"

#include "tensor/cache.h"

/* Past this many, the host is so far ahead of the device that waiting costs nothing. */
enum { MOST_RETIREES = 1024 };

void stream_retain(gtree_stream *stream) {
    atomic_fetch_add_explicit(&stream->references, 1, memory_order_relaxed);
}

void stream_release(gtree_stream *stream) {
    if (atomic_fetch_sub_explicit(&stream->references, 1, memory_order_acq_rel) != 1) return;
    gtree_runtime *runtime = stream->device->runtime;
    host_free(stream);
    gtree_runtime_release(runtime);
}

gtree_status stream_flush(gtree_stream *stream) {
    if (stream->op_depth)
        return FAIL(GTREE_INVALID_STATE, "an op may not read a value, take an address or synchronize");
    return stream->sink->flush(stream);
}

/* `finish` may retire more, which waits its turn. */
static void finish_oldest(gtree_stream *stream, size_t count) {
    if (!count || stream->is_retiring) return;
    stream->is_retiring = true;
    for (size_t i = 0; i < count; i++) {
        const retiree oldest = stream->retirees.items[i];
        if (oldest.has_event) stream->device->backend.destroy_event(stream->device->handle, oldest.event);
        oldest.finish(stream, oldest.object);
    }
    stream->retirees.count -= count;
    memmove(stream->retirees.items, stream->retirees.items + count, stream->retirees.count * sizeof(retiree));
    stream->is_retiring = false;
}

void stream_finish_retirees(gtree_stream *stream) {
    finish_oldest(stream, stream->retirees.count);
}

void stream_poll(gtree_stream *stream) {
    if (!stream->retirees.count || stream->is_retiring || queue_is_captured(&stream->queue)) return;
    size_t count = 0;
    for (size_t i = 0; i < stream->retirees.count; i++) {
        const retiree *each = &stream->retirees.items[i];
        bool done = false;
        if (!each->has_event) continue; /* A later event covers it. */
        if (DEVICE_CALL(stream->device, query_event, each->event, &done) != GTREE_OK || !done) break;
        count = i + 1;
    }
    finish_oldest(stream, count);
}

gtree_status stream_settle(gtree_stream *stream) {
    handles_collect(stream);
    GTREE_TRY(queue_synchronize(&stream->queue));
    cache_park(stream);
    stream_finish_retirees(stream);
    return GTREE_OK;
}

static gtree_status enlist(gtree_stream *stream, retiree entry) {
    gtree_device *device = stream->device;
    GTREE_TRY(ARRAY_RESERVE(stream->retirees, stream->retirees.count + 1));
    GTREE_TRY(DEVICE_CALL(device, create_event, &entry.event));
    entry.has_event = true;
    const gtree_status status = DEVICE_CALL(device, record_event, stream->queue.handle, entry.event);
    if (status == GTREE_OK)
        stream->retirees.items[stream->retirees.count++] = entry;
    else
        device->backend.destroy_event(device->handle, entry.event);
    return status;
}

/* False once the device has finished, or never will. While the host captures the stream, neither an event nor
 * a wait is possible. */
static bool postpone(gtree_stream *stream, retiree entry) {
    const gtree_device *device = stream->device;
    stream_poll(stream);
    if (device->backend.create_event && stream->retirees.count < MOST_RETIREES &&
        !queue_is_captured(&stream->queue) && enlist(stream, entry) == GTREE_OK)
        return true;
    if (queue_drain(&stream->queue) != GTREE_OK)
        return !device->lost && ARRAY_PUSH(stream->retirees, entry) == GTREE_OK;
    stream_finish_retirees(stream);
    return false;
}

void stream_retire(gtree_stream *stream, void (*finish)(gtree_stream *stream, void *object), void *object) {
    if (stream->queue.is_open && !device_is_synchronous(stream->device)) {
        const saved_error saved = error_save();
        const bool is_postponed = postpone(stream, (retiree){.finish = finish, object});
        error_restore(&saved);
        if (is_postponed) return;
    }
    finish(stream, object);
}

gtree_device *gtree_stream_device(const gtree_stream *stream) {
    return stream ? stream->device : NULL;
}

gtree_status gtree_stream_attach(gtree_stream *stream, const void *key, void *value,
                                 void (*destroy)(void *value)) {
    REQUIRE(stream);
    REQUIRE(key);
    REQUIRE(value);
    if (gtree_stream_attachment(stream, key))
        return FAIL(GTREE_INVALID_ARGUMENT, "gtree_stream_attach: key is attached already");
    return ARRAY_PUSH(stream->attachments, (attachment){key, value, destroy});
}

void *gtree_stream_attachment(const gtree_stream *stream, const void *key) {
    for (size_t i = 0; stream && i < stream->attachments.count; i++)
        if (stream->attachments.items[i].key == key) return stream->attachments.items[i].value;
    return NULL;
}
