/* Twins on the meta device. They are remembered by id, which unlike an address is never reused. */
#include "tensor/cache.h"

#include <graphtree/meta.h>

struct gtree_converter {
    gtree_stream *stream;
    table twins; /* Each holds a reference. */
    uint64_t hits;
    uint64_t misses;
};

gtree_status gtree_converter_create(gtree_stream *stream, gtree_converter **converter) {
    REQUIRE(stream);
    REQUIRE(converter);
    if (!stream->device->is_meta)
        return FAIL(GTREE_INVALID_ARGUMENT, "gtree_converter_create: stream is on %s, not on meta",
                    stream->device->name);
    TRY_ALLOCATE(*converter, 1);
    (*converter)->stream = stream;
    return GTREE_OK;
}

void gtree_converter_destroy(gtree_converter *converter) {
    if (!converter) return;
    for (size_t i = 0; i < converter->twins.capacity; i++)
        if (converter->twins.entries[i].value) tensor_drop(converter->twins.entries[i].value);
    table_free(&converter->twins);
    host_free(converter);
}

static gtree_tensor *base_twin(gtree_converter *converter, storage *source) {
    gtree_tensor *twin = table_find(&converter->twins, source->base.id);
    if (!twin) {
        storage *made = storage_take(converter->stream, &source->base.layout);
        made->size = source->size;
        storage_pretend(made, source->exposed ? source->at.address % SIGNATURE_ALIGNMENT : 0);
        twin = &made->base;
        table_insert(&converter->twins, source->base.id, twin);
    }
    twin->layout.flags = source->base.layout.flags;
    SET_RELAXED(twin->storage->version, MAX(RELAXED(twin->storage->version), RELAXED(source->version)));
    return twin;
}

gtree_status gtree_convert(gtree_converter *converter, gtree_tensor *tensor, gtree_tensor **twin) {
    REQUIRE(converter);
    REQUIRE(tensor);
    REQUIRE(twin);
    if (tensor->layout.opaque) {
        converter->misses++;
        *twin = gtree_tensor_retain(tensor);
        return GTREE_OK;
    }
    GTREE_TRY(table_reserve(&converter->twins, converter->twins.count + 2));
    GTREE_TRY(handles_reserve(converter->stream, 1, 1));
    gtree_tensor *found = base_twin(converter, tensor->storage);
    if (!tensor_is_base(tensor)) {
        storage *shared = found->storage;
        if (!(found = table_find(&converter->twins, tensor->id))) {
            found = view_take(converter->stream, shared, &tensor->layout, tensor->offset);
            table_insert(&converter->twins, tensor->id, found);
        }
        found->layout.flags = tensor->layout.flags;
    }
    converter->hits++;
    *twin = tensor_hold(found);
    return GTREE_OK;
}

gtree_status gtree_converter_statistics(const gtree_converter *converter, gtree_converter_counts *counts) {
    REQUIRE(converter);
    REQUIRE(counts);
    const gtree_converter_counts known = {.hits = converter->hits,
                                          .misses = converter->misses,
                                          .succeeded = converter->hits && !converter->misses};
    return SIZED_WRITE(gtree_converter_counts, counts, known);
}
