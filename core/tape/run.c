/* Runs a tape with no plan and no tree. This is replay turned off, and the fallback when a call cannot be
 * recorded. */
#include "tape/tape.h"
#include "tensor/cache.h"

typedef struct running {
    gtree_stream *stream;
    const tape *tape;
    const tape_operands *given;
    location *where;
    gtree_tensor **temporaries;
    bool is_frugal; /* A result gets its memory at its first use, and an input is spent at its last. */
} running;

static gtree_status provide_result(const running *run, uint32_t index) {
    storage *made = run->given->results[index];
    return made->place == PLACE_CACHE ? GTREE_OK : cache_provide(run->stream, made);
}

static gtree_status provide_results(const running *run) {
    for (uint32_t i = 0; i < run->tape->results.count; i++) GTREE_TRY(provide_result(run, i));
    return GTREE_OK;
}

/* With all its results provided first, a call that does not fit fails before it has written anything. */
static gtree_status begin(running *run) {
    const gtree_status status = provide_results(run);
    if (status != GTREE_OUT_OF_MEMORY) return status;
    uint64_t spare = run->given->spendable_bytes;
    for (size_t i = 0; i < run->tape->results.count; i++) {
        const storage *each = run->given->results[i];
        if (each->place != PLACE_CACHE && __builtin_sub_overflow(spare, each->size, &spare)) return status;
    }
    for (size_t i = 0; i < run->tape->results.count; i++)
        cache_revoke(run->stream, run->given->results[i], PLACE_NONE);
    run->is_frugal = true;
    return GTREE_OK;
}

static gtree_status provide_buffer(running *run, uint32_t index) {
    const buffer *each = &run->tape->buffers.items[index];
    if (each->result != NONE) return provide_result(run, each->result);
    if (each->kind != BUFFER_LOCAL || run->temporaries[index]) return GTREE_OK;
    return cache_create(run->stream, &(gtree_layout){.bytes = each->size}, &run->temporaries[index]);
}

static location locate_buffer(const running *run, uint32_t index) {
    const buffer *each = &run->tape->buffers.items[index];
    if (each->kind == BUFFER_INPUT) return tensor_location(run->given->inputs[index]);
    if (each->kind == BUFFER_OUTSIDE) return each->outside->at;
    return (each->result != NONE ? run->given->results[each->result] : run->temporaries[index]->storage)->at;
}

static void finish_buffer(running *run, uint32_t index) {
    const buffer *each = &run->tape->buffers.items[index];
    if (run->temporaries[index]) tensor_drop(run->temporaries[index]);
    run->temporaries[index] = NULL;
    if (run->is_frugal && each->kind == BUFFER_INPUT && !each->returned && !each->overlaps)
        run->given->spend(run->stream, run->given->user, index);
}

static gtree_status run_command(running *run, uint32_t index, bool *started) {
    const tape_command *command = run->tape->commands.items[index];
    const use *first = command->uses, *end = first + command->form->buffer_count;
    gtree_stream *stream = run->stream;
    for (const use *each = first; each != end; each++) GTREE_TRY(provide_buffer(run, each->buffer));
    /* Only now, since finding memory may move an input. */
    for (const use *each = first; each != end; each++)
        run->where[each->buffer] = locate_buffer(run, each->buffer);
    GTREE_TRY(ARRAY_RESERVE(stream->scratch, command->form_size / sizeof(max_align_t) + 1));
    gtree_command *bound = bound_clone(command->form, command->form_size, stream->scratch.items);
    command_bind(command, bound, run->where, run->given->parameters, device_has_pointers(stream->device));
    *started = true;
    GTREE_TRY(bound_run(stream, bound));
    for (const use *each = first; each != end; each++)
        if (run->tape->buffers.items[each->buffer].last == index) finish_buffer(run, each->buffer);
    return GTREE_OK;
}

gtree_status tape_run(gtree_stream *stream, const tape *self, const tape_operands *given, bool *started) {
    running run = {stream, self, given, host_allocate(self->buffers.count, sizeof(location)),
                   host_allocate(self->buffers.count, sizeof(gtree_tensor *))};
    gtree_status status = run.where && run.temporaries ? begin(&run) : GTREE_OUT_OF_MEMORY;
    for (uint32_t i = 0; i < self->commands.count && status == GTREE_OK; i++)
        status = run_command(&run, i, started);
    for (size_t i = 0; run.temporaries && i < self->buffers.count; i++)
        if (run.temporaries[i]) tensor_drop(run.temporaries[i]);
    host_free(run.where);
    host_free(run.temporaries);
    return status == GTREE_OK && run.is_frugal ? provide_results(&run) : status;
}
