/* The smallest backend: the ten required slots. Its "driver" is the host's own memory and processor, behind
 * handles rather than pointers. Copy this folder, rename the backend, and put your driver's calls in each
 * slot. graphtree/plugin.h states each slot's contract, and `graphtree check` tests it. */
#include <graphtree/plugin.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const gtree_host *host;

/* Slots are called from many threads, and all of a device's work is in one order. */
typedef struct device_state {
    pthread_mutex_t queue;
} device_state;

/* A memory handle. The core never looks inside it. */
typedef struct allocation {
    void *bytes;
} allocation;

static gtree_status list_devices(uint32_t *count) {
    *count = 1;
    return GTREE_OK;
}

static gtree_status describe_device(uint32_t index, gtree_device_info *info) {
    snprintf(info->description, sizeof info->description, "Template device %" PRIu32, index);
    info->memory_bytes = 0; /* Unknown. */
    return GTREE_OK;
}

static gtree_status open_device(uint32_t index, uint32_t flags, void **device) {
    (void)flags;
    device_state *state = malloc(sizeof *state);
    if (!state) return host->fail(GTREE_OUT_OF_MEMORY, "no memory to open device %" PRIu32, index);
    pthread_mutex_init(&state->queue, NULL);
    *device = state;
    return GTREE_OK;
}

static void close_device(void *device) {
    device_state *state = device;
    pthread_mutex_destroy(&state->queue);
    free(state);
}

static gtree_status allocate(void *device, uint64_t size, void **memory) {
    (void)device;
    allocation *handle = malloc(sizeof *handle);
    if (!handle || posix_memalign(&handle->bytes, 256, size) != 0) {
        free(handle);
        return host->fail(GTREE_OUT_OF_MEMORY, "the device cannot allocate %" PRIu64 " bytes", size);
    }
    *memory = handle;
    return GTREE_OK;
}

static void release(void *device, void *memory, uint64_t size) {
    (void)device;
    (void)size;
    allocation *handle = memory;
    free(handle->bytes);
    free(handle);
}

/* A buffer is a handle and an offset. One with no handle is the host's side of a copy, or is empty. */
static void *locate(const gtree_buffer *buffer) {
    const allocation *handle = buffer->memory;
    return handle ? (char *)handle->bytes + buffer->offset : buffer->address;
}

static gtree_status copy(void *device, void *stream, const gtree_buffer *to, const gtree_buffer *from) {
    (void)stream;
    device_state *state = device;
    pthread_mutex_lock(&state->queue);
    memcpy(locate(to), locate(from), to->size);
    pthread_mutex_unlock(&state->queue);
    return GTREE_OK;
}

static gtree_status load_kernel(void *device, const gtree_kernel_desc *desc, void *sibling, void **kernel) {
    (void)device;
    (void)sibling;
    if (strcmp(desc->format, "c") != 0 || !desc->function)
        return host->fail(GTREE_UNSUPPORTED, "kernel '%s' must be a function in the format \"c\"",
                          desc->name);
    *kernel = (void *)desc->function;
    return GTREE_OK;
}

/* The command is valid only during this call, so a device that works later must copy the arguments. */
static gtree_status launch(void *device, void *stream, const gtree_command *command) {
    (void)stream;
    if (command->attributes)
        return host->fail(GTREE_UNSUPPORTED, "unknown launch attribute '%.48s'", command->attributes->name);
    void *arguments[GTREE_MAX_ARGUMENTS], *addresses[GTREE_MAX_ARGUMENTS];
    for (uint32_t i = 0; i < command->argument_count; i++) {
        arguments[i] = command->values[i];
        if (command->sizes[i] != 0) continue;
        addresses[i] = locate(command->values[i]); /* A size of 0 marks a buffer. */
        arguments[i] = &addresses[i];
    }
    device_state *state = device;
    pthread_mutex_lock(&state->queue);
    ((gtree_c_kernel)command->kernel)(arguments, &command->shape);
    pthread_mutex_unlock(&state->queue);
    return GTREE_OK;
}

/* Returns once all work that was submitted has finished. Here only another thread's can still be running. */
static gtree_status synchronize(void *device, void *stream) {
    (void)stream;
    device_state *state = device;
    pthread_mutex_lock(&state->queue);
    pthread_mutex_unlock(&state->queue);
    return GTREE_OK;
}

static const char *const formats[] = {"c", NULL};

static const gtree_backend backend = {
    GTREE_SIZED(gtree_backend),
    .name = "template",
    .formats = formats,
    .list = list_devices,
    .describe = describe_device,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = release,
    .copy = copy,
    .load_kernel = load_kernel,
    .launch = launch,
    .synchronize = synchronize,
};

const gtree_plugin *gtree_plugin_entry(const gtree_host *services) {
    static const gtree_backend *const backends[] = {&backend, NULL};
    static const gtree_plugin plugin = {GTREE_PLUGIN_HEAD, .backends = backends};
    host = services;
    return &plugin;
}
