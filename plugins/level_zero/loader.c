/* Opens the Level Zero loader, which is never closed, and translates its errors. */
#include "loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

struct loader ze;

static const struct error {
    ze_result_t result;
    gtree_status status;
    const char *text;
} errors[] = {
    {ZE_RESULT_ERROR_DEVICE_LOST, GTREE_DEVICE_LOST, "the device is lost"},
    {ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, GTREE_OUT_OF_MEMORY, "out of host memory"},
    {ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, GTREE_OUT_OF_MEMORY, "out of device memory"},
    {ZE_RESULT_ERROR_UNSUPPORTED_SIZE, GTREE_OUT_OF_MEMORY, "more than one allocation can hold"},
    {ZE_RESULT_ERROR_UNINITIALIZED, GTREE_UNAVAILABLE, "the loader found no driver with a device"},
    {ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, GTREE_UNSUPPORTED, "the driver lacks this feature"},
    {ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, GTREE_INVALID_ARGUMENT, "the module did not build"},
    {ZE_RESULT_ERROR_INVALID_KERNEL_NAME, GTREE_NOT_FOUND, "the module has no such kernel"},
    {ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, GTREE_INVALID_ARGUMENT, "the parameter has another size"},
    {ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, GTREE_INVALID_ARGUMENT,
     "the block does not suit the kernel"},
    {ZE_RESULT_SUCCESS, GTREE_DEVICE_ERROR, "the driver refused"}, /* Any other. */
};

gtree_status check(ze_result_t result, const char *action, ...) {
    if (result == ZE_RESULT_SUCCESS) return GTREE_OK;
    const struct error *error = errors;
    while (error->result != ZE_RESULT_SUCCESS && error->result != result) error++;
    char attempt[256];
    va_list details;
    va_start(details, action);
    vsnprintf(attempt, sizeof attempt, action, details);
    va_end(details);
    return host->fail(error->status, "level_zero: cannot %s: %s (error %#x)", attempt, error->text,
                      (unsigned)result);
}

static gtree_status open_loader(void) {
    static const struct {
        const char *symbol;
        void **slot;
    } calls[] = {
#define LIST_CALL(name) {"ze" #name, (void **)&ze.name},
        LOADER_CALLS(LIST_CALL)
#undef LIST_CALL
    };
    void *library = dlopen("libze_loader.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return host->fail(GTREE_UNAVAILABLE, "level_zero: the loader was not found (%s)", dlerror());
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        *calls[i].slot = dlsym(library, calls[i].symbol);
        if (!*calls[i].slot)
            return host->fail(GTREE_UNAVAILABLE, "level_zero: the loader lacks %s; reinstall it",
                              calls[i].symbol);
    }
    return check(ze.Init(0), "start") == GTREE_OK ? GTREE_OK : GTREE_UNAVAILABLE;
}

gtree_status start_loader(void) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    static gtree_status outcome = GTREE_UNAVAILABLE;
    pthread_mutex_lock(&starting);
    if (outcome != GTREE_OK) outcome = open_loader();
    const gtree_status status = outcome;
    pthread_mutex_unlock(&starting);
    return status;
}
