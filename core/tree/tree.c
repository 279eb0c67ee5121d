/* Makes the tree and its routines and variants, and ends it. */
#include "base/timeline.h"
#include "tree/match.h"
#include "tree/statistics.h"

void tree_vacate(gtree_stream *stream) {
    tree *self = stream->tree;
    if (!self || slots_next_live(&self->slots, &(live_cursor){0})) return;
    pool_free(stream, &self->pool);
    slots_free(&self->slots);
    host_free(self);
    stream->tree = NULL;
}

gtree_status tree_create(gtree_stream *stream) {
    tree *self;
    TRY_ALLOCATE(self, 1);
    const gtree_runtime *runtime = stream->device->runtime;
    self->cursor = &self->root;
    self->is_watched = runtime->verify || !runtime->replay || timeline_is_open();
    self->lazy = (routine){.name = "lazy", .max_recordings = DEFAULT_FUNCTION_RECORDINGS};
    stream->tree = self;
    stream->relieve = tree_relieve;
    stream->measure_pool = statistics_measure_pool;
    return GTREE_OK;
}

gtree_status tree_routine(gtree_stream *stream, gtree_function *function, routine **found) {
    tree *self = stream->tree;
    *found = &self->lazy;
    if (!function || (*found = table_find(&self->routines, (uintptr_t)function))) return GTREE_OK;
    GTREE_TRY(table_reserve(&self->routines, self->routines.count + 1));
    TRY_ALLOCATE(*found, 1);
    **found = (routine){function, function->desc.name, function->desc.max_recordings};
    function->references++;
    return table_insert(&self->routines, (uintptr_t)function, *found);
}

gtree_status tree_add_variant(gtree_stream *stream, routine *owner, const call *first, tape *traced,
                              variant **added) {
    tree *self = stream->tree;
    tree_make_room_for_variant(stream);
    variant *made = host_allocate(1, sizeof *made + first->extra_size + first->input_count);
    if (!made || ARRAY_RESERVE(self->results, traced->results.count) != GTREE_OK ||
        ARRAY_RESERVE(self->outputs, traced->outputs.count) != GTREE_OK ||
        table_insert(&self->variants, call_hash(first), made) != GTREE_OK) {
        host_free(made);
        tape_free(stream, traced);
        return GTREE_OUT_OF_MEMORY;
    }
    *made = (variant){first->identity,
                      first->key,
                      traced,
                      owner,
                      self->clock,
                      .hash = call_hash(first),
                      .extra = made + 1,
                      .extra_size = first->extra_size};
    if (first->extra) memcpy(made->extra, first->extra, first->extra_size);
    made->moves = (uint8_t *)made->extra + first->extra_size;
    owner->counts.tapes++;
    owner->latest = *added = made;
    return GTREE_OK;
}

void tree_close(gtree_stream *stream) {
    tree *self = stream->tree;
    self->is_frozen = false;
    tree_purge(stream, true);
    handles_collect(stream);
    tree_shrink_pool(stream);
    slots_close(stream, &self->slots);
    table_free(&self->variants);
    table_free(&self->routines);
    ARRAY_FREE(self->nodes);
    ARRAY_FREE(self->results);
    ARRAY_FREE(self->outputs);
}
