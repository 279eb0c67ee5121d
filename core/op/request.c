/* Launches and native commands. They are checked once, here, so that backends and sinks need not. */
#include "op/request.h"

enum { MOST_ATTRIBUTES = 64, LARGEST_ATTRIBUTE = 4096 };

static gtree_status check_tensor(const gtree_argument *argument) {
    if (!argument_tensor(argument)) return FAIL(GTREE_INVALID_ARGUMENT, "its tensor is NULL");
    if (argument->detail - 1 >= GTREE_READ_WRITE)
        return FAIL(GTREE_INVALID_ARGUMENT, "its access is %u, which is no gtree_access", argument->detail);
    return GTREE_OK;
}

static gtree_status check_embedded(const gtree_stream *stream, const gtree_argument *argument,
                                   size_t container_size) {
    if (container_size < sizeof(void *) || argument->as.data.size > container_size - sizeof(void *))
        return FAIL(GTREE_INVALID_ARGUMENT,
                    "an address at offset %zu does not fit in the %zu bytes before it",
                    argument->as.data.size, container_size);
    if (!device_has_pointers(stream->device) && !stream->device->is_meta)
        return FAIL(GTREE_UNSUPPORTED, "%s has no addresses to embed", stream->device->name);
    return check_tensor(argument);
}

/* `*container_size` is the size of the latest bytes argument. */
static inline gtree_status count_argument(const gtree_stream *stream, request *self,
                                          const gtree_argument *argument, size_t *container_size) {
    size_t size = 0;
    switch (argument->kind) {
    case GTREE_ARGUMENT_TENSOR:
        self->value_count++;
        self->buffer_count++;
        return check_tensor(argument);
    case GTREE_ARGUMENT_EMBEDDED:
        self->buffer_count++;
        return check_embedded(stream, argument, *container_size);
    case GTREE_ARGUMENT_BYTES:
        size = *container_size = argument->as.data.size;
        if (!size || !argument->as.data.pointer)
            return FAIL(GTREE_INVALID_ARGUMENT, "its bytes are NULL or empty");
        break;
    case GTREE_ARGUMENT_SCALAR:
        size = gtree_dtype_size((gtree_dtype)argument->detail);
        if (!size)
            return FAIL(GTREE_INVALID_ARGUMENT, "its dtype is %u, which is no dtype", argument->detail);
        self->parameter_count += argument->as.scalar.parameter != 0;
        break;
    default:
        return FAIL(GTREE_INVALID_ARGUMENT, "its kind is %d, which is no gtree_argument_kind",
                    (int)argument->kind);
    }
    if (size > GTREE_MAX_ARGUMENT_BYTES - self->byte_count)
        return FAIL(GTREE_LIMIT_EXCEEDED, "the arguments have more than %d bytes", GTREE_MAX_ARGUMENT_BYTES);
    self->value_count++;
    self->byte_count += (uint32_t)round_up(size, ARGUMENT_ALIGNMENT);
    return GTREE_OK;
}

static inline gtree_status count_arguments(const gtree_stream *stream, request *self) {
    if (self->argument_count > GTREE_MAX_ARGUMENTS)
        return FAIL(GTREE_LIMIT_EXCEEDED, "%s: argument_count is %zu; the limit is %d", self->name,
                    self->argument_count, GTREE_MAX_ARGUMENTS);
    if (self->argument_count && !self->arguments)
        return FAIL(GTREE_INVALID_ARGUMENT, "%s: arguments is NULL", self->name);
    size_t container_size = 0;
    for (size_t i = 0; i < self->argument_count; i++) {
        const gtree_status status = count_argument(stream, self, &self->arguments[i], &container_size);
        if (UNLIKELY(status != GTREE_OK)) return error_context(status, "%s: argument %zu", self->name, i);
    }
    return GTREE_OK;
}

gtree_status request_submit(gtree_stream *stream, request *self) {
    const gtree_status status = count_arguments(stream, self);
    if (LIKELY(status == GTREE_OK)) return stream->sink->submit(stream, self);
    request_discard(self);
    return status;
}

gtree_status block_keep(const request *self, kept_block **kept) {
    if (!(*kept = host_allocate(1, sizeof **kept + self->native->block_size))) {
        request_discard(self);
        return GTREE_OUT_OF_MEMORY;
    }
    (*kept)->destroy = self->native->destroy;
    if (self->native->block_size) memcpy((*kept)->bytes, self->native->block, self->native->block_size);
    return GTREE_OK;
}

void block_destroy_all(gtree_stream *stream, void *first) {
    (void)stream;
    for (kept_block *kept = first, *next; kept; kept = next) {
        next = kept->next;
        kept->destroy(kept->bytes);
        host_free(kept);
    }
}

SLOW_PATH static gtree_status check_attributes(const gtree_attribute *attribute, const char *name) {
    for (int count = 0; attribute; attribute = attribute->next, count++) {
        if (count == MOST_ATTRIBUTES)
            return FAIL(GTREE_LIMIT_EXCEEDED, "%s: there are more than %d attributes", name, MOST_ATTRIBUTES);
        if (attribute->struct_size < sizeof *attribute || attribute->struct_size > LARGEST_ATTRIBUTE ||
            !memchr(attribute->name, 0, sizeof attribute->name))
            return FAIL(GTREE_INVALID_ARGUMENT,
                        "%s: attribute %d needs the size of its whole struct, and a name that ends in a NUL",
                        name, count);
    }
    return GTREE_OK;
}

__attribute__((noinline)) static gtree_status check_and_launch(gtree_stream *stream,
                                                               const gtree_launch_desc *desc) {
    gtree_launch_desc resized;
    GTREE_TRY(SIZED_BORROW(gtree_launch_desc, desc, resized));
    if (!desc->kernel) return FAIL(GTREE_INVALID_ARGUMENT, "gtree_launch: desc->kernel is NULL");
    gtree_kernel *kernel = desc->kernel;
    if (UNLIKELY(kernel->device != stream->device) && !stream->device->is_meta)
        return FAIL(GTREE_INVALID_ARGUMENT, "the kernel %s was loaded for %s, but the stream is on %s",
                    kernel->name, kernel->device->name, stream->device->name);
    if (desc->attributes) GTREE_TRY(check_attributes(desc->attributes, kernel->name));
    if (!desc->shape.grid[0]) return GTREE_OK;
    request launch = {GTREE_COMMAND_LAUNCH, kernel->name, desc->arguments, desc->argument_count, kernel,
                      desc->attributes,     desc->shape};
    for (int axis = 0; axis < 3; axis++) {
        launch.shape.grid[axis] += !launch.shape.grid[axis];
        launch.shape.block[axis] += !launch.shape.block[axis];
    }
    return request_submit(stream, &launch);
}

gtree_status gtree_launch(gtree_stream *stream, const gtree_launch_desc *desc) {
    REQUIRE(stream);
    REQUIRE(desc);
    if (stream->sink->repeat_launch && desc->struct_size == sizeof *desc && desc->kernel &&
        stream->sink->repeat_launch(stream, desc))
        return GTREE_OK;
    return check_and_launch(stream, desc);
}

static gtree_status check_native(const gtree_stream *stream, const gtree_native_desc *desc,
                                 const char *name) {
    if (!stream || !desc->function)
        return FAIL(GTREE_INVALID_ARGUMENT, "gtree_native: %s is NULL", stream ? "desc->function" : "stream");
    if (desc->flags & ~(uint32_t)GTREE_NATIVE_UNCAPTURABLE)
        return FAIL(GTREE_INVALID_ARGUMENT, "%s: flags has unknown bits: %#x", name, desc->flags);
    if (!desc->block != !desc->block_size)
        return FAIL(GTREE_INVALID_ARGUMENT, "%s: block and block_size go together, since the block is copied",
                    name);
    if (desc->block_size > GTREE_MAX_ARGUMENT_BYTES)
        return FAIL(GTREE_LIMIT_EXCEEDED, "%s: block_size is %zu; the limit is %d", name, desc->block_size,
                    GTREE_MAX_ARGUMENT_BYTES);
    if (!stream->device->backend.run_native)
        return FAIL(GTREE_UNSUPPORTED, "%s: %s has no native commands", name, stream->device->name);
    return GTREE_OK;
}

gtree_status gtree_native(gtree_stream *stream, const gtree_native_desc *desc) {
    REQUIRE(desc);
    gtree_native_desc resized;
    GTREE_TRY(SIZED_BORROW(gtree_native_desc, desc, resized));
    request native = {GTREE_COMMAND_NATIVE, desc->name ? desc->name : "a native command", desc->arguments,
                      desc->argument_count, .native = desc};
    const gtree_status status = check_native(stream, desc, native.name);
    if (status == GTREE_OK) return request_submit(stream, &native);
    request_discard(&native);
    return status;
}

SLOW_PATH static gtree_status cache_kernel(gtree_stream *stream, const gtree_kernel_desc *desc,
                                           gtree_kernel **kernel) {
    GTREE_TRY(kernel_find_cached(stream->device, desc, kernel));
    return table_insert(&stream->kernels, (uintptr_t)desc, *kernel);
}

gtree_status gtree_kernel_cached(gtree_stream *stream, const gtree_kernel_desc *desc, gtree_kernel **kernel) {
    REQUIRE(stream);
    REQUIRE(desc);
    REQUIRE(kernel);
    *kernel = table_find(&stream->kernels, (uintptr_t)desc);
    return LIKELY(*kernel) ? GTREE_OK : cache_kernel(stream, desc, kernel);
}
