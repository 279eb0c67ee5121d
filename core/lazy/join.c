/* Joins the fragments along a path into one tape. Its buffers are the inputs, then the results, then the
 * fragments' own. */
#include "lazy/lazy.h"

/* Where a fragment's buffer lies in the joined tape. */
typedef struct image {
    uint32_t buffer;
    uint64_t offset;
} image;

typedef struct joiner {
    gtree_stream *stream;
    tape *tape;
    table outsides;
    ARRAY(image) images;
    uint32_t results, parameters; /* So far. */
} joiner;

static gtree_status map_buffers(joiner *self, const trie_node *part) {
    const tape *fragment = part->fragment;
    GTREE_TRY(ARRAY_RESERVE(self->images, fragment->buffers.count));
    for (size_t i = 0; i < fragment->buffers.count; i++) {
        const buffer *each = &fragment->buffers.items[i];
        image *mapped = &self->images.items[i];
        *mapped = (image){0};
        if (each->kind == BUFFER_INPUT) {
            const uint64_t *word = &part->words[OPERAND_WORDS * i];
            const uint32_t index = (uint32_t)(word[0] >> 1);
            *mapped =
                word[0] & IS_RESULT ? (image){self->tape->input_count + index, word[1]} : (image){index, 0};
        } else if (each->kind == BUFFER_OUTSIDE) {
            GTREE_TRY(tape_add_outside(self->tape, &self->outsides, each->outside, &mapped->buffer));
        } else if (each->result != NONE) {
            mapped->buffer = self->tape->input_count + self->results + each->result;
        } else {
            GTREE_TRY(tape_add_local(self->tape, each->size, &mapped->buffer));
        }
    }
    return GTREE_OK;
}

static gtree_status append(joiner *self, const trie_node *part) {
    const tape *fragment = part->fragment;
    GTREE_TRY(map_buffers(self, part));
    for (size_t i = 0; i < fragment->commands.count; i++) {
        tape_command *command;
        GTREE_TRY(command_copy(fragment->commands.items[i], &command));
        for (use *each = command->uses; each != command->uses + command->form->buffer_count; each++) {
            each->offset += self->images.items[each->buffer].offset;
            each->buffer = self->images.items[each->buffer].buffer;
        }
        for (uint32_t k = 0; k < command->parameter_count; k++)
            command->parameters[k].parameter += self->parameters;
        if (command->gives != NONE) command->gives = self->images.items[command->gives].buffer;
        GTREE_TRY(tape_add_command(self->stream, self->tape, command));
    }
    self->results += (uint32_t)fragment->results.count;
    self->parameters += fragment->parameter_count;
    return GTREE_OK;
}

static gtree_status join(joiner *self, const trie_node **path) {
    const lazy *work = self->stream->lazy;
    const trie_node *each = work->cursor;
    for (size_t i = work->depth; i-- > 0; each = each->parent) path[i] = each;
    GTREE_TRY(tape_create(work->inputs.items, work->inputs.count, work->parameters.count, &self->tape));
    uint32_t index;
    for (size_t i = 0; i < work->results.count; i++)
        GTREE_TRY(tape_add_local(self->tape, work->results.items[i]->size, &index));
    for (size_t i = 0; i < work->depth; i++) GTREE_TRY(append(self, path[i]));
    for (uint32_t i = 0; i < work->held.count; i++)
        GTREE_TRY(tape_add_result(self->tape, self->tape->input_count + work->held.items[i], i,
                                  &work->held_results.items[i]->base.layout));
    return tape_finish(self->tape, work->inputs.items);
}

gtree_status lazy_join(gtree_stream *stream, tape **joined) {
    const trie_node **path;
    TRY_ALLOCATE(path, stream->lazy->depth);
    joiner self = {stream};
    const gtree_status status = join(&self, path);
    if (status == GTREE_OK)
        *joined = self.tape;
    else
        tape_free(stream, self.tape);
    host_free(path);
    table_free(&self.outsides);
    ARRAY_FREE(self.images);
    return status;
}
