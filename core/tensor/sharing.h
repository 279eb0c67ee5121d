/* What a stream must do before it touches a tensor, and what use by several streams means for its memory. */
#ifndef GTREE_TENSOR_SHARING_H
#define GTREE_TENSOR_SHARING_H

#include "tensor/stream.h"

static inline bool storage_is_exclusive(storage *self, const gtree_stream *stream) {
    return RELAXED(self->exclusive) == stream;
}

/* Whether stream_use would do nothing, whatever the access: the storage is this stream's alone, or is shared
 * with it already and no stream has deferred work on it. */
static inline bool storage_is_admitted(storage *self, const gtree_stream *stream) {
    if (LIKELY(storage_is_exclusive(self, stream))) return true;
    const guest *entry = self->guests;
    if (!entry || RELAXED(self->deferred)) return false;
    bool is_known = self->base.home == stream;
    for (; entry; entry = entry->next) {
        if (RELAXED(entry->deferred)) return false;
        is_known |= entry->stream == stream;
    }
    return is_known;
}

gtree_status sharing_admit(gtree_stream *stream, storage *used, gtree_access access);

/* Checks that the storage is usable here, and submits other streams' deferred work that must come first.
 * A stream's first use of another's storage waits for that stream, and pins the storage. The message of a
 * failure reads on from the operand's name. */
static inline gtree_status stream_use(gtree_stream *stream, storage *used, gtree_access access) {
    return LIKELY(storage_is_exclusive(used, stream)) ? GTREE_OK : sharing_admit(stream, used, access);
}

/* The part of stream_use that has no effects: the device is right and the storage has, or will have, a value.
 */
gtree_status sharing_check(const gtree_stream *stream, const storage *used);

guest *sharing_find_guest(const gtree_stream *stream, storage *used);

/* Where a stream that has used the storage notes its deferred accesses. */
static inline atomic_uchar *sharing_deferred(const gtree_stream *stream, storage *used) {
    return used->base.home == stream ? &used->deferred : &sharing_find_guest(stream, used)->deferred;
}

/* For a dead storage: orders its home after its guests; waits for them; forgets them. */
gtree_status sharing_follow_guests(storage *dead);
void sharing_wait_for_guests(storage *dead);
void sharing_forget_guests(storage *dead);

#endif
