/* A command as the host gave it, and its bound form, which is what a backend sees. */
#ifndef GTREE_OP_REQUEST_H
#define GTREE_OP_REQUEST_H

#include "device/kernel.h"
#include "tensor/stream.h"

enum { ARGUMENT_ALIGNMENT = 16 };

typedef struct request {
    gtree_command_kind kind;
    const char *name;
    const gtree_argument *arguments;
    size_t argument_count;
    gtree_kernel *kernel;
    const gtree_attribute *attributes;
    gtree_launch_shape shape;
    const gtree_native_desc *native;
    /* Counted when it is checked. */
    uint32_t value_count, buffer_count, parameter_count, byte_count;
} request;

/* Checks the arguments, and hands the request to the stream's sink. */
gtree_status request_submit(gtree_stream *stream, request *self);

/* Destroys a native command's block, for a request that will not be kept. */
static inline void request_discard(const request *self) {
    if (self->native && self->native->destroy) self->native->destroy((void *)self->native->block);
}

/* The device may need what a block owns, so a copy of it waits for the work to finish. */
typedef struct kept_block {
    struct kept_block *next;
    void (*destroy)(void *block);
    max_align_t bytes[];
} kept_block;

/* Discards the request if it fails. */
gtree_status block_keep(const request *self, kept_block **kept);
/* Destroys a list of them. The signature suits stream_retire. */
void block_destroy_all(gtree_stream *stream, void *first);

static inline bool argument_is_tensor(const gtree_argument *argument) {
    return argument->kind == GTREE_ARGUMENT_TENSOR || argument->kind == GTREE_ARGUMENT_EMBEDDED;
}

static inline gtree_tensor *argument_tensor(const gtree_argument *argument) {
    return (gtree_tensor *)argument->as.data.pointer;
}

/* A bound command is one block: the gtree_command, its buffers, values and sizes, and then the arguments'
 * bytes. */
static inline size_t bound_bytes_offset(uint32_t buffer_count, uint32_t value_count) {
    return round_up(sizeof(gtree_command) + buffer_count * sizeof(gtree_buffer) +
                        value_count * (sizeof(void *) + sizeof(uint32_t)),
                    ARGUMENT_ALIGNMENT);
}

static inline size_t bound_size(const request *self) {
    return bound_bytes_offset(self->buffer_count, self->value_count) + self->byte_count;
}

/* Lays a request out in `room`, with every address and parameter zero. If `embedded` is given it gets, for
 * each buffer, where in `room` its address belongs, or 0. Otherwise the tensors' addresses are filled in. */
gtree_command *bound_build(const gtree_device *device, const request *self, void *room, uint32_t *embedded);

gtree_command *bound_clone(const gtree_command *from, size_t size, void *room);

static inline void buffer_point(gtree_buffer *buffer, location at, bool pointers) {
    buffer->address = pointers && buffer->size ? (void *)(uintptr_t)at.address : NULL;
    buffer->memory = buffer->size ? at.memory : NULL;
    buffer->offset = buffer->size ? at.offset : 0;
}

static inline gtree_buffer buffer_at(const gtree_device *device, location at, uint64_t size,
                                     gtree_access access) {
    gtree_buffer buffer = {.size = size, .access = access};
    buffer_point(&buffer, at, device_has_pointers(device));
    return buffer;
}

/* These submit to the backend now. */
gtree_status bound_run(gtree_stream *stream, const gtree_command *command);
gtree_status device_copy(gtree_stream *stream, location to, location from, uint64_t size);
gtree_status device_fill(gtree_stream *stream, location to, uint64_t size, uint8_t byte);

/* The sink that runs each command at once. */
extern const sink eager_sink;

#endif
