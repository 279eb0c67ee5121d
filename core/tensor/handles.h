/* Recycles tensor handles, so that a settled call allocates nothing. Any thread returns a handle to its
 * home with one atomic push; the home stream's thread collects them. */
#ifndef GTREE_TENSOR_HANDLES_H
#define GTREE_TENSOR_HANDLES_H

#include "tensor/stream.h"

/* Sorts the returned handles, and frees what the quarantine can let go. */
void handles_collect(gtree_stream *stream);

gtree_status handles_refill(gtree_stream *stream, size_t storages, size_t views);

/* After this, that many can be taken without failing, if nothing else takes any. */
static inline gtree_status handles_reserve(gtree_stream *stream, size_t storages, size_t views) {
    const bool enough = stream->spare_storages.count >= storages && stream->spare_views.count >= views;
    return enough ? GTREE_OK : handles_refill(stream, storages, views);
}

/* Frees a dead handle that is in no list, on any thread. */
void handle_free(gtree_tensor *handle);

/* Frees the spare handles. */
void handles_trim(gtree_stream *stream);

/* From now on, whoever releases one of the stream's tensors frees it. The stream's queue is closed. */
void handles_close(gtree_stream *stream);

static inline void spares_push(spares *list, gtree_tensor *handle) {
    handle->next = list->first;
    list->first = handle;
    list->count++;
}

void handles_renew_ids(gtree_stream *stream);

static inline void handle_revive(gtree_stream *stream, gtree_tensor *handle) {
    if (UNLIKELY(stream->next_id == stream->last_id)) handles_renew_ids(stream);
    handle->id = stream->next_id++;
    SET_RELAXED(handle->references, 1);
}

static inline gtree_tensor *handle_take(gtree_stream *stream, spares *list, const gtree_layout *layout) {
    gtree_tensor *handle = list->first;
    list->first = handle->next;
    list->count--;
    handle_revive(stream, handle);
    handle->layout = *layout;
    return handle;
}

/* A reserved storage for a complete layout, with no memory yet. */
static inline storage *storage_take(gtree_stream *stream, const gtree_layout *layout) {
    storage *taken = (storage *)handle_take(stream, &stream->spare_storages, layout);
    taken->size = layout->bytes;
    taken->place = PLACE_NONE;
    taken->at = (location){0};
    SET_RELAXED(taken->version, 0);
    SET_RELAXED(taken->exclusive, NULL);
    return taken;
}

static inline gtree_status storage_create(gtree_stream *stream, const gtree_layout *layout, storage **made) {
    GTREE_TRY(handles_reserve(stream, 1, 0));
    *made = storage_take(stream, layout);
    return GTREE_OK;
}

/* Marks a storage that has its memory, or needs none, as usable. */
static inline void storage_ready(storage *self, residence where) {
    self->place = where;
    /* Another thread that inspects it reads its place only after this. */
    atomic_store_explicit(&self->exclusive, self->base.home, memory_order_release);
}

static inline void storage_borrow(storage *self, location at, void (*give_back)(void *user), void *user,
                                  bool in_stream_order) {
    self->at = at;
    self->borrowed.give_back = give_back;
    self->borrowed.user = user;
    self->borrowed.in_stream_order = in_stream_order;
    SET_RELAXED(self->special, true);
    storage_ready(self, PLACE_BORROWED);
}

/* A reserved view. `offset` is from the start of the storage. */
static inline gtree_tensor *view_take(gtree_stream *stream, storage *of, const gtree_layout *layout,
                                      uint64_t offset) {
    gtree_tensor *view = handle_take(stream, &stream->spare_views, layout);
    view->storage = of;
    view->offset = offset;
    view->origin = 0;
    tensor_hold(&of->base);
    return view;
}

/* A view that is still a view of the same traced input, if `source` is one. `offset` is from the source's
 * first element. */
gtree_status view_create(gtree_stream *stream, gtree_tensor *source, const gtree_layout *layout,
                         int64_t offset, gtree_tensor **view);

#endif
