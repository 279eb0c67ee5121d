/* Puts a stream to sleep and wakes it. While it sleeps, its sink refuses all work. */
#include "tree/sleep.h"
#include "host/control.h"
#include "lazy/sink.h"
#include "op/eager.h"
#include "op/request.h"

#include <graphtree/serving.h>

static gtree_status refuse_create(gtree_stream *stream, const gtree_layout *layout, gtree_tensor **tensor) {
    (void)layout, (void)tensor;
    return stream_refuse_asleep(stream);
}

static gtree_status refuse_submit(gtree_stream *stream, const request *from) {
    request_discard(from);
    return stream_refuse_asleep(stream);
}

static gtree_status refuse_apply(gtree_stream *stream, const struct op_binding *op,
                                 const gtree_apply_desc *desc, gtree_tensor **outputs) {
    (void)op, (void)desc, (void)outputs;
    return stream_refuse_asleep(stream);
}

static gtree_status flush_nothing(gtree_stream *stream) {
    (void)stream;
    return GTREE_OK;
}

static const sink sleeping_sink = {refuse_create, refuse_submit, refuse_apply, flush_nothing};

gtree_status gtree_stream_sleep(gtree_stream *stream) {
    REQUIRE(stream);
    if (stream_is_nested(stream))
        return FAIL(GTREE_INVALID_STATE, "gtree_stream_sleep is refused inside a body or an op");
    GTREE_TRY(stream_wait_to_free(stream));
    GTREE_TRY(stream->is_asleep ? tree_sleep_again(stream->tree) : tree_sleep(stream->tree));
    stream->is_asleep = stream->calls_have_extras = true;
    stream->sink = &sleeping_sink;
    stream_free_caches(stream);
    return GTREE_OK;
}

gtree_status gtree_stream_wake(gtree_stream *stream) {
    REQUIRE(stream);
    if (!stream->is_asleep) return GTREE_OK;
    GTREE_TRY(queue_refuse_capture(&stream->store.queue, "waking"));
    const gtree_status status = tree_wake(stream->tree);
    stream->lacks_room_to_wake = status == GTREE_OUT_OF_MEMORY;
    if (status != GTREE_OK)
        return error_context(status, "the stream is still asleep, and can be woken again");
    stream->is_asleep = false;
    stream->calls_have_extras = stream->is_profiled;
    stream->sink = stream->settings.flags & GTREE_STREAM_LAZY ? &lazy_sink : &eager_sink;
    return GTREE_OK;
}
