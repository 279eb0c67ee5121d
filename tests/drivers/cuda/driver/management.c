/* The calls of NVML that PyTorch's allocator looks up. A real driver comes with libnvidia-ml.so.1, and here
 * that name is a link to this library. The types are written out, since not every toolkit has nvml.h. */
#include "driver.h"

#include <unistd.h>

enum {
    NVML_SUCCESS,
    NVML_INVALID_ARGUMENT = 2,
    NVML_NOT_SUPPORTED,
    NVML_NOT_FOUND = 6,
    NVML_INSUFFICIENT_SIZE
};

struct process {
    unsigned id;
    unsigned long long bytes;
};

#pragma GCC visibility push(default)
int nvmlInit_v2(void);
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, CUcontext *device);
int nvmlDeviceGetComputeRunningProcesses(CUcontext device, unsigned *count, struct process *processes);
int nvmlDeviceGetNvLinkRemoteDeviceType(void);
int nvmlDeviceGetNvLinkRemotePciInfo_v2(void);
int nvmlSystemGetCudaDriverVersion_v2(int *version);
#pragma GCC visibility pop

int nvmlInit_v2(void) {
    return NVML_SUCCESS;
}

/* A device's bus has the device's number, and its handle is its context. */
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, CUcontext *device) {
    LOCK();
    const char *colon = address ? strchr(address, ':') : NULL;
    if (!colon || !device) return NVML_INVALID_ARGUMENT;
    int bus = (int)strtol(colon + 1, NULL, 16);
    if (check_device(bus)) return NVML_NOT_FOUND;
    *device = &contexts[bus];
    return NVML_SUCCESS;
}

/* Each process has devices of its own. */
int nvmlDeviceGetComputeRunningProcesses(CUcontext device, unsigned *count, struct process *processes) {
    LOCK();
    if (!device || !count || (*count && !processes)) return NVML_INVALID_ARGUMENT;
    unsigned room = *count;
    *count = device->retained > 0;
    if (room < *count) return NVML_INSUFFICIENT_SIZE;
    if (*count) *processes = (struct process){(unsigned)getpid(), device->used_bytes};
    return NVML_SUCCESS;
}

int nvmlSystemGetCudaDriverVersion_v2(int *version) {
    LOCK();
    if (!version) return NVML_INVALID_ARGUMENT;
    read_settings();
    *version = settings.version;
    return NVML_SUCCESS;
}

static int refuse(const char *name) {
    fprintf(stderr, "simcuda: %s is not simulated\n", name);
    return NVML_NOT_SUPPORTED;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(void) {
    return refuse(__func__);
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) {
    return refuse(__func__);
}
