/* What a host tells a stream between its calls: flush, wait, step, trim, freeze, and events. */
#include "host/control.h"

#include "capture/state.h"
#include "device/cleanup.h"
#include "device/event.h"
#include "tensor/blocks.h"
#include "tensor/reclaim.h"
#include "tensor/release.h"
#include "tree/members.h"
#include "tree/move.h"
#include "tree/shrink.h"

/* Trimming copies results out of the pool only to give back this many bytes in one piece. */
enum { WORTH_A_MOVE = 4 << 20 };

gtree_status gtree_stream_flush(gtree_stream *stream) {
    REQUIRE(stream);
    return stream_flush(stream);
}

gtree_status gtree_stream_synchronize(gtree_stream *stream) {
    REQUIRE(stream);
    GTREE_TRY(stream_flush(stream));
    if (!stream->nesting.body) tree_drop_released(stream->tree);
    GTREE_TRY(store_wait(&stream->store));
    /* Finishing a tape may have released the host's memory, which is given back in turn. */
    store_collect(&stream->store);
    return stream->store.queue.cleanups.count ? store_wait(&stream->store) : GTREE_OK;
}

gtree_status gtree_stream_step(gtree_stream *stream) {
    REQUIRE(stream);
    if (stream->scopes.locked_depth)
        return FAIL(GTREE_INVALID_STATE, "gtree_stream_step is refused inside a body or an op");
    GTREE_TRY(stream_flush(stream));
    stream->tree->step++;
    stream->tree->cursor = &stream->tree->members.root;
    tree_drop_released(stream->tree);
    cleanup_poll(&stream->store.queue);
    return GTREE_OK;
}

gtree_status gtree_stream_native(gtree_stream *stream, void **native) {
    REQUIRE(stream);
    REQUIRE(native);
    GTREE_TRY(stream_flush(stream));
    const gtree_device *device = stream->device;
    if (device->lost) return device_report_loss(device);
    stream->store.queue.host_visible = true;
    *native = device->backend.native_stream
                  ? device->backend.native_stream(device->handle, stream->store.queue.handle)
                  : NULL;
    return GTREE_OK;
}

gtree_status stream_wait_to_free(gtree_stream *stream) {
    GTREE_TRY(gtree_stream_synchronize(stream));
    return reclaim_held_tensors(&stream->store) ? gtree_stream_synchronize(stream) : GTREE_OK;
}

void stream_free_caches(gtree_stream *stream) {
    capture_give_back_memory(&stream->store, stream->capture);
    blocks_free_all(&stream->store);
    stream->store.blocks.peak_bytes = stream->store.blocks.used_bytes;
    handles_free_spares(&stream->store.handles);
    staging_free_spares(stream->device);
}

gtree_status gtree_stream_trim(gtree_stream *stream) {
    GTREE_TRY(stream_wait_to_free(stream));
    if (!stream->is_asleep) tree_empty_sparse_chunks(stream->tree, WORTH_A_MOVE);
    const bool keeps_recordings = stream->is_asleep && !stream->lacks_room_to_wake;
    GTREE_TRY(tree_shrink_pool(stream->tree, keeps_recordings ? KEEP_ALL : KEEP_NO_OTHERS));
    GTREE_TRY(store_wait(&stream->store));
    stream_free_caches(stream);
    return GTREE_OK;
}

gtree_status gtree_stream_freeze(gtree_stream *stream, bool frozen) {
    REQUIRE(stream);
    stream->tree->is_frozen = frozen;
    return GTREE_OK;
}

gtree_status gtree_stream_record(gtree_stream *stream, gtree_event *event) {
    REQUIRE(stream);
    REQUIRE(event);
    if (event->device != stream->device)
        return FAIL(GTREE_INVALID_ARGUMENT, "the event is on %s, but the stream is on %s",
                    event->device->name, stream->device->name);
    GTREE_TRY(stream_flush(stream));
    return stream->device->backend.record_event
               ? event_record(event, &stream->store.queue, stream->tree->track)
               : queue_synchronize(&stream->store.queue);
}

gtree_status gtree_stream_wait(gtree_stream *stream, gtree_event *event) {
    REQUIRE(stream);
    REQUIRE(event);
    gtree_device *ours = stream->device, *theirs = event->device;
    if (ours->is_meta != theirs->is_meta)
        return FAIL(GTREE_INVALID_ARGUMENT,
                    "the event is on %s, but the stream is on %s, and meta has no work to order",
                    theirs->name, ours->name);
    GTREE_TRY(stream_flush(stream));
    if (!event->recorded) return GTREE_OK;
    void *handle = stream->store.queue.handle;
    if (ours == theirs) return DEVICE_CALL(ours, wait_event, handle, event->handle);
    if (devices_are_peers(ours, theirs) && !theirs->lost)
        return DEVICE_CALL(ours, wait_peer_event, handle, theirs->handle, event->handle);
    return DEVICE_CALL(theirs, synchronize_event, event->handle);
}
