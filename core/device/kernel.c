#include "device/kernel.h"

#include "device/queue.h"

#include <stdio.h>
#include <string.h>

static gtree_status check_format(const gtree_device *device, const char *format) {
    if (device->is_meta) return GTREE_OK;
    char accepted[128] = "";
    for (const char *const *known = device->backend.formats; *known; known++) {
        if (strcmp(*known, format) == 0) return GTREE_OK;
        const size_t used = strlen(accepted);
        snprintf(accepted + used, sizeof accepted - used, "%s%s", used ? ", " : "", *known);
    }
    return FAIL(GTREE_UNSUPPORTED, "%s takes no kernels in the format \"%.40s\"; it takes: %s", device->name,
                format, accepted);
}

static gtree_status read_desc(const gtree_device *device, const gtree_kernel_desc *given,
                              gtree_kernel_desc *desc) {
    GTREE_TRY(SIZED_READ(gtree_kernel_desc, *desc, given));
    if (!desc->format || !desc->name)
        return FAIL(GTREE_INVALID_ARGUMENT, "a kernel's desc needs both format and name");
    const bool is_function = strcmp(desc->format, "c") == 0;
    if (is_function ? !desc->function : !desc->code)
        return FAIL(GTREE_INVALID_ARGUMENT, "kernel %s: desc.%s is NULL", desc->name,
                    is_function ? "function" : "code");
    if (!is_function && !desc->code_size && strcmp(desc->format, "native") != 0)
        desc->code_size = strlen(desc->code);
    return check_format(device, desc->format);
}

static gtree_status load(gtree_device *device, const gtree_kernel_desc *desc, void *sibling,
                         gtree_kernel **kernel) {
    const size_t name_size = strlen(desc->name) + 1;
    gtree_kernel *made = host_allocate(1, sizeof *made + name_size);
    if (!made) return GTREE_OUT_OF_MEMORY;
    made->device = device;
    made->references = 1;
    memcpy(made->name, desc->name, name_size);
    const gtree_status status = DEVICE_CALL(device, load_kernel, desc, sibling, &made->handle);
    if (status != GTREE_OK) {
        host_free(made);
        error_context(status, "cannot load the kernel %s", desc->name);
        return status;
    }
    *kernel = made;
    return GTREE_OK;
}

gtree_status gtree_kernel_load(gtree_device *device, const gtree_kernel_desc *desc, gtree_kernel **kernel) {
    REQUIRE(device);
    REQUIRE(desc);
    REQUIRE(kernel);
    GTREE_TRY(gtree_device_open(device));
    gtree_kernel_desc given;
    GTREE_TRY(read_desc(device, desc, &given));
    GTREE_TRY(load(device, &given, NULL, kernel));
    runtime_retain(device->runtime);
    return GTREE_OK;
}

void kernel_retain(gtree_kernel *kernel) {
    if (kernel && !kernel->is_cached) atomic_fetch_add_explicit(&kernel->references, 1, memory_order_relaxed);
}

void gtree_kernel_release(gtree_kernel *kernel) {
    if (!kernel || kernel->is_cached ||
        atomic_fetch_sub_explicit(&kernel->references, 1, memory_order_acq_rel) != 1)
        return;
    gtree_device *device = kernel->device;
    bool unload = device->backend.unload_kernel != NULL, kept = false;
    if (unload) {
        pthread_mutex_lock(&device->lock);
        for (size_t i = 0; i < device->queues.count; i++)
            unload &= queue_wait_for(device->queues.items[i]) == GTREE_OK || device->lost;
        /* It may still be running, so it stays until the device closes. */
        if (!unload) kept = ARRAY_PUSH(device->kernels, kernel) == GTREE_OK;
        pthread_mutex_unlock(&device->lock);
    }
    if (unload) device->backend.unload_kernel(device->handle, kernel->handle);
    if (!kept) host_free(kernel);
    gtree_runtime_release(device->runtime);
}

static gtree_status add_cached(gtree_device *device, const gtree_kernel_desc *desc, gtree_kernel **kernel) {
    gtree_kernel_desc given;
    GTREE_TRY(read_desc(device, desc, &given));
    GTREE_TRY(table_reserve(&device->cached_kernels, device->cached_kernels.count + 1));
    GTREE_TRY(ARRAY_RESERVE(device->kernels, device->kernels.count + 1));
    void *sibling = NULL;
    for (size_t i = 0; given.code && !sibling && i < device->kernels.count; i++)
        if (device->kernels.items[i]->code == given.code) sibling = device->kernels.items[i]->handle;
    GTREE_TRY(load(device, &given, sibling, kernel));
    (*kernel)->is_cached = true;
    (*kernel)->code = given.code;
    device->kernels.items[device->kernels.count++] = *kernel;
    return table_insert(&device->cached_kernels, (uintptr_t)desc, *kernel);
}

gtree_status kernel_find_cached(gtree_device *device, const gtree_kernel_desc *desc, gtree_kernel **kernel) {
    pthread_mutex_lock(&device->lock);
    *kernel = table_find(&device->cached_kernels, (uintptr_t)desc);
    const gtree_status status = *kernel ? GTREE_OK : add_cached(device, desc, kernel);
    pthread_mutex_unlock(&device->lock);
    return status;
}

/* Last loaded first, so that a module's owner outlives its siblings. */
void kernel_free_cached(gtree_device *device) {
    for (size_t i = device->kernels.count; i-- > 0;) {
        if (device->backend.unload_kernel)
            device->backend.unload_kernel(device->handle, device->kernels.items[i]->handle);
        host_free(device->kernels.items[i]);
    }
    ARRAY_FREE(device->kernels);
    table_free(&device->cached_kernels);
}
