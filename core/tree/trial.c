/* A native command's first capture is a trial, in which it writes to scratch memory. One that ignores the
 * stream that it is given then spoils no tensor, and gives itself away by changing the scratch. */
#include "tensor/cache.h"
#include "tree/tree.h"

enum {
    WATCHED_BYTES = 256 << 10, /* The start of the scratch, which is marked and read back. */
    /* Each watched word. It is small as an index, yet as a float it changes when it is scaled by 0.99. */
    MARK = 255,
};

typedef struct trial {
    gtree_stream *stream;
    const tape *tape;
    gtree_tensor *const *inputs;
    ARRAY(tape_command *) suspects;
    ARRAY(gtree_command *) bound; /* For each suspect. */
    location scratch;
    uint64_t size;
    uint64_t *words; /* The host's side of the watched part. */
    size_t word_count;
} trial;

/* Device memory cannot stand in for that, so such a command has no trial. */
static bool writes_host_memory(const trial *self, const tape_command *command) {
    for (uint32_t i = 0; i < command->form->buffer_count; i++) {
        const uint32_t index = command->uses[i].buffer;
        if ((command->form->buffers[i].access & GTREE_WRITE) &&
            self->tape->buffers.items[index].kind != BUFFER_LOCAL &&
            tape_external(self->tape, self->inputs, index)->is_on_host)
            return true;
    }
    return false;
}

/* Puts a command's written buffers side by side in the scratch, each as aligned as the real one, and returns
 * their extent. Until there is a scratch it only measures. */
static uint64_t divert(const trial *self, const tape_command *command, gtree_command *bound) {
    const bool pointers = device_has_pointers(self->stream->device);
    uint64_t end = 0;
    for (uint32_t i = 0; i < bound->buffer_count; i++) {
        const gtree_buffer *real = &bound->buffers[i];
        if (!(real->access & GTREE_WRITE) || !real->size) continue;
        const uint64_t start = end + (pointers ? (uintptr_t)real->address : real->offset) % BLOCK_ALIGNMENT;
        end = round_up(start + real->size, BLOCK_ALIGNMENT);
        if (self->scratch.memory)
            command_point(command, bound, i, location_plus(self->scratch, start), pointers);
    }
    return end;
}

static gtree_status gather(trial *self, const node *about) {
    for (size_t i = 0; i < self->tape->commands.count; i++) {
        tape_command *each = self->tape->commands.items[i];
        if (each->form->kind != GTREE_COMMAND_NATIVE || each->uncapturable || each->payload->passed_trial)
            continue;
        const uint64_t size = divert(self, each, about->commands[i]);
        if (!size || writes_host_memory(self, each)) continue;
        self->size = MAX(self->size, size);
        GTREE_TRY(ARRAY_PUSH(self->suspects, each));
        GTREE_TRY(ARRAY_RESERVE(self->bound, self->suspects.count));
        void *room = host_allocate(1, each->form_size);
        if (!room) return GTREE_OUT_OF_MEMORY;
        self->bound.items[self->bound.count++] = bound_clone(about->commands[i], each->form_size, room);
    }
    return GTREE_OK;
}

/* Writes the watched words to the scratch or reads them from it, and waits. */
static gtree_status exchange(const trial *self, gtree_access access) {
    gtree_stream *stream = self->stream;
    const bool writes = access == GTREE_WRITE;
    const uint64_t size = self->word_count * sizeof *self->words;
    const gtree_buffer host = {.address = self->words,
                               .size = size,
                               .access = writes ? GTREE_READ : GTREE_WRITE},
                       scratch = buffer_at(stream->device, self->scratch, size, access);
    GTREE_TRY(DEVICE_CALL(stream->device, copy, stream->queue.handle, writes ? &scratch : &host,
                          writes ? &host : &scratch));
    return queue_drain(&stream->queue);
}

/* Builds a graph of some suspects, and never launches it. It fails with GTREE_UNSUPPORTED if one is guilty.
 * `*is_cut_short` says that one failed by itself, which proves nothing: it may only dislike the scratch. */
static gtree_status try_suspects(const trial *self, size_t first, size_t count, bool *is_cut_short) {
    gtree_stream *stream = self->stream;
    size_t culprit = SIZE_MAX;
    void *graph = NULL;
    for (size_t i = 0; i < self->word_count; i++) self->words[i] = MARK;
    GTREE_TRY(exchange(self, GTREE_WRITE));
    const gtree_status built =
        DEVICE_CALL(stream->device, build_graph, stream->queue.handle,
                    (const gtree_command *const *)self->bound.items + first, count, &culprit, &graph);
    *is_cut_short = built != GTREE_OK;
    if (built != GTREE_OK && (built == GTREE_UNSUPPORTED || culprit >= count)) return built;
    const gtree_status status = exchange(self, GTREE_READ);
    if (built == GTREE_OK) stream->device->backend.destroy_graph(stream->device->handle, graph);
    for (size_t i = 0; status == GTREE_OK && i < self->word_count; i++)
        if (self->words[i] != MARK)
            return FAIL(GTREE_UNSUPPORTED,
                        "its work ran while it was being recorded; enqueue only on the stream that "
                        "it is given, or mark it GTREE_NATIVE_UNCAPTURABLE");
    return status;
}

/* Tries each alone, so that the next attempt goes around all that are guilty. The message names the first. */
static gtree_status try_each(const trial *self) {
    gtree_status verdict = GTREE_OK;
    saved_error why = {0};
    for (size_t i = self->suspects.count, index = self->tape->commands.count; i-- > 0;) {
        tape_command *each = self->suspects.items[i];
        while (self->tape->commands.items[--index] != each) {
        }
        const gtree_status status = try_suspects(self, i, 1, &(bool){false});
        if (status == GTREE_OK) continue;
        if (status != GTREE_UNSUPPORTED) return status;
        each->uncapturable = true;
        verdict = error_context(status, "command %zu, %s", index, each->form->name);
        why = error_save();
    }
    error_restore(&why);
    return verdict;
}

static gtree_status hold_trial(trial *self) {
    gtree_stream *stream = self->stream;
    self->word_count = MIN(self->size, WATCHED_BYTES) / sizeof *self->words;
    TRY_ALLOCATE(self->words, self->word_count);
    gtree_status status = memory_allocate_freeing_caches(stream, self->size, &self->scratch);
    /* Commands that keep the rules must still replay on a device that is nearly full. */
    if (status != GTREE_OK) return status == GTREE_OUT_OF_MEMORY ? GTREE_OK : status;
    for (size_t i = 0; i < self->suspects.count; i++)
        divert(self, self->suspects.items[i], self->bound.items[i]);
    bool is_cut_short = false;
    status = try_suspects(self, 0, self->suspects.count, &is_cut_short);
    if (status == GTREE_UNSUPPORTED || (status == GTREE_OK && is_cut_short)) status = try_each(self);
    for (size_t i = 0; status == GTREE_OK && i < self->suspects.count; i++)
        self->suspects.items[i]->payload->passed_trial = true;
    const saved_error saved = error_save();
    queue_drain(&stream->queue);
    memory_free(stream, self->scratch.memory, self->size);
    error_restore(&saved);
    return status;
}

gtree_status node_try_native_commands(gtree_stream *stream, const node *about, const call *now) {
    const gtree_backend *backend = &stream->device->backend;
    /* A synchronous backend has no other stream to stray to. */
    if (!backend->build_graph || (backend->flags & GTREE_BACKEND_SYNCHRONOUS)) return GTREE_OK;
    trial self = {stream, about->variant->tape, now->inputs};
    gtree_status status = gather(&self, about);
    if (status == GTREE_OK && self.suspects.count) status = hold_trial(&self);
    for (size_t i = 0; i < self.bound.count; i++) host_free(self.bound.items[i]);
    host_free(self.words);
    ARRAY_FREE(self.bound);
    ARRAY_FREE(self.suspects);
    return status;
}
