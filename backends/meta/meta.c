/* The meta backend: tensors with shapes and no data. Memory costs nothing, and commands do nothing. */
#include "built_in.h"

#include <stdio.h>

/* The handle of every device, allocation and kernel. */
static char nothing;

static gtree_status list(uint32_t *count) {
    *count = 1;
    return GTREE_OK;
}

static gtree_status describe(uint32_t index, gtree_device_info *info) {
    (void)index;
    snprintf(info->description, sizeof info->description, "Shapes without data");
    return GTREE_OK;
}

static gtree_status open_device(uint32_t index, uint32_t flags, void **device) {
    (void)index, (void)flags;
    *device = &nothing;
    return GTREE_OK;
}

static void close_device(void *device) {
    (void)device;
}

static gtree_status allocate(void *device, uint64_t size, void **memory) {
    (void)size;
    *memory = device;
    return GTREE_OK;
}

static void free_memory(void *device, void *memory, uint64_t size) {
    (void)device, (void)memory, (void)size;
}

/* The core refuses a read before it gets here. */
static gtree_status copy(void *device, void *stream, const gtree_buffer *to, const gtree_buffer *from) {
    (void)device, (void)stream, (void)to, (void)from;
    return GTREE_OK;
}

static gtree_status load_kernel(void *device, const gtree_kernel_desc *desc, void *sibling, void **kernel) {
    (void)desc, (void)sibling;
    *kernel = device;
    return GTREE_OK;
}

static gtree_status skip(void *device, void *stream, const gtree_command *command) {
    (void)device, (void)stream, (void)command;
    return GTREE_OK;
}

static gtree_status synchronize(void *device, void *stream) {
    (void)device, (void)stream;
    return GTREE_OK;
}

static const gtree_backend backend = {
    GTREE_SIZED(gtree_backend),
    .name = "meta",
    .flags = GTREE_BACKEND_SYNCHRONOUS | GTREE_BACKEND_SURVIVES_FORK,
    .list = list,
    .describe = describe,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_memory,
    .copy = copy,
    .load_kernel = load_kernel,
    .launch = skip,
    .synchronize = synchronize,
    .fill = skip,
    .run_native = skip,
};

const gtree_plugin *meta_plugin_entry(const gtree_host *host) {
    (void)host;
    static const gtree_backend *const backends[] = {&backend, NULL};
    static const gtree_plugin plugin = {GTREE_PLUGIN_HEAD, backends};
    return &plugin;
}
