/* Assembles a stream from every layer, and takes it apart. */
#include "base/timeline.h"
#include "lazy/lazy.h"
#include "op/op.h"
#include "tensor/cache.h"
#include "tensor/scope.h"

static gtree_status read_settings(gtree_stream *stream, const gtree_stream_desc *desc) {
    gtree_stream_desc *settings = &stream->settings;
    GTREE_TRY(SIZED_READ(gtree_stream_desc, *settings, desc));
    GTREE_TRY(SIZED_READ(gtree_device_allocator, stream->allocator, settings->allocator));
    if (settings->flags &
        ~(uint32_t)(GTREE_STREAM_LAZY | GTREE_STREAM_DEFER_HOST_MEMORY | GTREE_STREAM_ADOPT))
        return FAIL(GTREE_INVALID_ARGUMENT, "gtree_stream_create: desc.flags has unknown bits: %#x",
                    settings->flags);
    if (settings->native && !(settings->flags & GTREE_STREAM_ADOPT))
        return FAIL(GTREE_INVALID_ARGUMENT,
                    "gtree_stream_create: desc.native needs the flag GTREE_STREAM_ADOPT");
    if (settings->allocator && !(stream->allocator.allocate && stream->allocator.release))
        return FAIL(GTREE_INVALID_ARGUMENT,
                    "gtree_stream_create: desc.allocator needs both allocate and release");
    if (!settings->max_pool_bytes) settings->max_pool_bytes = UINT64_MAX / 2;
    if (!settings->max_recordings) settings->max_recordings = 1024;
    if (!settings->max_tapes) settings->max_tapes = 1024;
    if (!settings->max_trie_nodes) settings->max_trie_nodes = 65536;
    if (!settings->max_deferred) settings->max_deferred = 16384;
    return GTREE_OK;
}

static gtree_status assemble(gtree_stream *stream, const gtree_stream_desc *desc) {
    static atomic_uint_fast64_t streams;
    GTREE_TRY(read_settings(stream, desc));
    GTREE_TRY(gtree_device_open(stream->device));
    stream->id = ++streams;
    stream->first_origin = 1;
    stream->deferring_sink = &lazy_sink;
    stream->sink = stream->settings.flags & GTREE_STREAM_LAZY ? &lazy_sink : &eager_sink;
    GTREE_TRY(lazy_create(stream));
    GTREE_TRY(tree_create(stream));
    return queue_open(&stream->queue, stream->device,
                      stream->settings.flags & GTREE_STREAM_ADOPT ? &stream->settings.native : NULL);
}

/* The device has finished the stream's work, or never will. Stopping the queue first makes all that follows
 * immediate. */
static void take_apart(gtree_stream *stream) {
    queue_stop(&stream->queue);
    stream_finish_retirees(stream);
    lazy_free(stream);
    if (stream->tree) tree_close(stream);
    for (size_t i = stream->attachments.count; i-- > 0;)
        if (stream->attachments.items[i].destroy)
            stream->attachments.items[i].destroy(stream->attachments.items[i].value);
    queue_close(&stream->queue);
    op_free_bindings(stream);
    table_free(&stream->kernels);
    ARRAY_FREE(stream->scratch);
    ARRAY_FREE(stream->attachments);
    ARRAY_FREE(stream->retirees);
    handles_close(stream);
    pthread_mutex_lock(&stream->device->lock);
    stream->vacate = tree_vacate;
    tree_vacate(stream);
    pthread_mutex_unlock(&stream->device->lock);
    stream_release(stream);
}

gtree_status gtree_stream_create(gtree_runtime *runtime, const char *device, const gtree_stream_desc *desc,
                                 gtree_stream **stream) {
    REQUIRE(runtime);
    REQUIRE(device);
    REQUIRE(stream);
    gtree_device *named;
    GTREE_TRY(gtree_device_get(runtime, device, &named));
    gtree_stream *made;
    TRY_ALLOCATE(made, 1);
    made->device = made->queue.device = named;
    made->references = 1;
    runtime_retain(runtime);
    const gtree_status status = assemble(made, desc);
    if (status != GTREE_OK) {
        const saved_error saved = error_save();
        take_apart(made);
        error_restore(&saved);
        return status;
    }
    timeline_name_track(made->id, named->name);
    *stream = made;
    return GTREE_OK;
}

void gtree_stream_destroy(gtree_stream *stream) {
    if (!stream || stream->locked_depth) return;
    const saved_error saved = error_save();
    scope_unwind(stream, 0);
    /* Each is tried twice, since a failure here could not be reported. */
    for (int tries = 0; tries < 2; tries++) lazy_flush(stream);
    if (stream->has_deferred) lazy_forget(stream);
    if (stream_settle(stream) != GTREE_OK) stream_settle(stream);
    take_apart(stream);
    error_restore(&saved);
}
