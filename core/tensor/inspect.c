/* What a host can ask about a tensor without reading it. */
#include "tensor/stream.h"

const gtree_layout *gtree_tensor_layout(const gtree_tensor *tensor) {
    return tensor ? &tensor->layout : NULL;
}

gtree_status gtree_tensor_set_flags(gtree_tensor *tensor, uint32_t flags) {
    REQUIRE(tensor);
    tensor->layout.flags = flags;
    return GTREE_OK;
}

gtree_status gtree_tensor_inspect(const gtree_tensor *tensor, gtree_tensor_info *info) {
    REQUIRE(tensor);
    REQUIRE(info);
    storage *of = tensor->storage;
    gtree_device *device = of->base.home->device;
    pthread_mutex_lock(&device->lock); /* Its home may be moving it. */
    const gtree_tensor_info known = {
        .device = device,
        .base = tensor_is_base(tensor) ? NULL : &of->base,
        .storage_id = of->base.id,
        .storage_bytes = of->size,
        .offset = tensor->offset,
        .version = RELAXED(of->version),
        .alignment = alignment_of(tensor_address(tensor)),
        .in_pool = of->place == PLACE_POOL,
        .pinned = storage_is_pinned(of),
    };
    pthread_mutex_unlock(&device->lock);
    return SIZED_WRITE(gtree_tensor_info, info, known);
}

static bool spans_meet(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size) {
    return a_size && b_size && a < b + b_size && b < a + a_size;
}

/* The answer then depends on where a traced input lies, so that must be in the signature. */
static void note_question(const gtree_tensor *asked, const gtree_tensor *other) {
    if (asked->origin && asked->origin != other->origin &&
        stream_origin(asked->home, asked) < asked->home->origin_count)
        asked->home->overlap_matters = true;
}

gtree_overlap gtree_tensor_overlap(const gtree_tensor *a, const gtree_tensor *b) {
    if (!a || !b) return GTREE_DISJOINT;
    storage *first = a->storage, *second = b->storage;
    uint64_t a_start = a->offset, b_start = b->offset;
    if (first != second) {
        /* Two storages share bytes only if the host wrapped the same memory twice, or wrapped an address that
         * it took. */
        if (!first->exposed || !second->exposed || first->base.home->device != second->base.home->device)
            return GTREE_DISJOINT;
        a_start += first->at.address;
        b_start += second->at.address;
    }
    note_question(a, b);
    note_question(b, a);
    if (!spans_meet(a_start, a->layout.bytes, b_start, b->layout.bytes)) return GTREE_DISJOINT;
    return a_start == b_start && layout_same_elements(&a->layout, &b->layout) ? GTREE_IDENTICAL
                                                                              : GTREE_OVERLAPPING;
}
