/* Opens the ICD loader, and translates its errors. */
#include "driver.h"

#include <dlfcn.h>
#include <stdlib.h>

struct opencl_calls cl;

gtree_status driver_load(void) {
    static bool is_loaded;
    if (is_loaded) return GTREE_OK;
    /* Never closed: drivers start threads. */
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) return host->fail(GTREE_UNAVAILABLE, "%s; install an OpenCL loader and driver", dlerror());
    const char *missing = NULL;
#define FIND_CALL(name) \
    if (!(cl.name = (__typeof__(cl.name))dlsym(library, "cl" #name))) missing = "cl" #name;
    OPENCL_CALLS(FIND_CALL)
    if (missing)
        return host->fail(GTREE_UNAVAILABLE,
                          "libOpenCL.so.1 lacks %s; install a loader for OpenCL 2.1 or later", missing);
    is_loaded = true;
    return GTREE_OK;
}

#define ROW(code, status) \
    { code, status, #code }
static const struct {
    cl_int code;
    gtree_status status;
    const char *name;
} errors[] = {
    ROW(CL_DEVICE_NOT_AVAILABLE, GTREE_UNAVAILABLE),
    ROW(CL_COMPILER_NOT_AVAILABLE, GTREE_UNSUPPORTED),
    ROW(CL_MEM_OBJECT_ALLOCATION_FAILURE, GTREE_OUT_OF_MEMORY),
    ROW(CL_OUT_OF_HOST_MEMORY, GTREE_OUT_OF_MEMORY),
    ROW(CL_OUT_OF_RESOURCES, GTREE_DEVICE_ERROR),
    ROW(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, GTREE_DEVICE_ERROR),
    ROW(CL_INVALID_OPERATION, GTREE_DEVICE_ERROR),
    ROW(CL_INVALID_VALUE, GTREE_INVALID_ARGUMENT),
    ROW(CL_INVALID_COMMAND_QUEUE, GTREE_INVALID_ARGUMENT),
    ROW(CL_INVALID_KERNEL, GTREE_INVALID_ARGUMENT),
    ROW(CL_INVALID_ARG_VALUE, GTREE_INVALID_ARGUMENT),
    ROW(CL_INVALID_ARG_SIZE, GTREE_INVALID_ARGUMENT),
    ROW(CL_INVALID_WORK_GROUP_SIZE, GTREE_INVALID_ARGUMENT),
    ROW(CL_INVALID_WORK_ITEM_SIZE, GTREE_INVALID_ARGUMENT),
    ROW(CL_INVALID_GLOBAL_WORK_SIZE, GTREE_INVALID_ARGUMENT),
};

gtree_status check(cl_int result, const char *action) {
    if (result == CL_SUCCESS) return GTREE_OK;
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == result)
            return host->fail(errors[i].status, "OpenCL refused %s: %s", action, errors[i].name);
    return host->fail(GTREE_DEVICE_ERROR, "OpenCL refused %s: error %d", action, result);
}

gtree_status out_of_host_memory(void) {
    host->fail(GTREE_OUT_OF_MEMORY, "the opencl backend is out of host memory");
    return GTREE_OUT_OF_MEMORY;
}

void *device_property(cl_device_id device, cl_device_info name, size_t *size) {
    size_t length = 0;
    if (cl.GetDeviceInfo(device, name, 0, NULL, &length) != CL_SUCCESS) return NULL;
    void *value = calloc(length + 1, 1);
    if (value && cl.GetDeviceInfo(device, name, length, value, NULL) != CL_SUCCESS) {
        free(value);
        return NULL;
    }
    if (size) *size = length;
    return value;
}

cl_ulong device_number(cl_device_id device, cl_device_info name) {
    cl_ulong value = 0;
    return cl.GetDeviceInfo(device, name, sizeof value, &value, NULL) == CL_SUCCESS ? value : 0;
}
