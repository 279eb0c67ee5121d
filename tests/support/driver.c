#include "driver.h"

#include <dlfcn.h>
#include <string.h>

enum { ILLEGAL_ADDRESS = 700 };

int cuMemcpyAsync(void *to, const void *from, size_t size, void *stream);

/* The plugin's handle keeps the library loaded. */
void *driver_symbol(const char *name) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!library) return NULL;
    void *symbol = dlsym(library, name);
    dlclose(library);
    return symbol;
}

gtree_status driver_copy(const gtree_native_call *call, size_t size) {
    void *to = GTREE_ARGUMENT(void *, call->arguments, 0);
    const void *from = GTREE_ARGUMENT(void *, call->arguments, 1);
    if (!call->stream) {
        memcpy(to, from, size);
        return GTREE_OK;
    }
    const int result = DRIVER_FUNCTION(cuMemcpyAsync)(to, from, size, call->stream);
    if (!result) return GTREE_OK;
    return gtree_fail(result == ILLEGAL_ADDRESS ? GTREE_DEVICE_LOST : GTREE_DEVICE_ERROR,
                      "the copy gave error %d", result);
}
