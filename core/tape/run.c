/* Runs a tape with no plan and no tree. This is replay turned off, and the fallback when a call cannot be
 * recorded. */
#include "tape/tape.h"
#include "tensor/cache.h"

typedef struct running {
    gtree_stream *stream;
    const tape *tape;
    gtree_tensor *const *inputs;
    location *where;
    gtree_tensor **temporaries;
} running;

static gtree_status place_lasting_buffers(running *run, storage *const *results) {
    for (size_t i = 0; i < run->tape->buffers.count; i++) {
        const buffer *each = &run->tape->buffers.items[i];
        if (each->kind == BUFFER_OUTSIDE) run->where[i] = each->outside->at;
        if (each->result == NONE) continue;
        GTREE_TRY(cache_provide(run->stream, results[each->result]));
        run->where[i] = results[each->result]->at;
    }
    return GTREE_OK;
}

static gtree_status run_command(running *run, uint32_t index, const gtree_scalar *parameters, bool *started) {
    const tape_command *command = run->tape->commands.items[index];
    gtree_stream *stream = run->stream;
    for (uint32_t i = 0; i < command->form->buffer_count; i++) {
        const uint32_t used = command->uses[i].buffer;
        const buffer *each = &run->tape->buffers.items[used];
        if (each->kind != BUFFER_LOCAL || each->result != NONE || run->temporaries[used]) continue;
        GTREE_TRY(cache_create(stream, &(gtree_layout){.bytes = each->size}, &run->temporaries[used]));
        run->where[used] = run->temporaries[used]->storage->at;
    }
    /* Finding memory may have moved an input. */
    for (const use *each = command->uses; each != command->uses + command->form->buffer_count; each++)
        if (each->buffer < run->tape->input_count)
            run->where[each->buffer] = tensor_location(run->inputs[each->buffer]);
    GTREE_TRY(ARRAY_RESERVE(stream->scratch, command->form_size / sizeof(max_align_t) + 1));
    gtree_command *bound = bound_clone(command->form, command->form_size, stream->scratch.items);
    command_bind(command, bound, run->where, parameters, device_has_pointers(stream->device));
    *started = true;
    GTREE_TRY(bound_run(stream, bound));
    for (uint32_t i = 0; i < command->form->buffer_count; i++) {
        const uint32_t used = command->uses[i].buffer;
        if (!run->temporaries[used] || run->tape->buffers.items[used].last != index) continue;
        tensor_drop(run->temporaries[used]);
        run->temporaries[used] = NULL;
    }
    return GTREE_OK;
}

gtree_status tape_run(gtree_stream *stream, const tape *self, gtree_tensor *const *inputs,
                      const gtree_scalar *parameters, storage *const *results, bool *started) {
    running run = {stream, self, inputs, host_allocate(self->buffers.count, sizeof(location)),
                   host_allocate(self->buffers.count, sizeof(gtree_tensor *))};
    gtree_status status =
        run.where && run.temporaries ? place_lasting_buffers(&run, results) : GTREE_OUT_OF_MEMORY;
    for (uint32_t i = 0; i < self->commands.count && status == GTREE_OK; i++)
        status = run_command(&run, i, parameters, started);
    for (size_t i = 0; run.temporaries && i < self->buffers.count; i++)
        if (run.temporaries[i]) tensor_drop(run.temporaries[i]);
    host_free(run.where);
    host_free(run.temporaries);
    return status;
}
