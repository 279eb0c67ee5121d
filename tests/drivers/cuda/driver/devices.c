/* What the driver says about itself and its devices. */
#include "driver.h"

static const struct error {
    CUresult code;
    const char *name, *text;
} errors[] = {
#include "error_names.inc"
};

static const struct error *find_error(CUresult code) {
    for (size_t i = 0; i < COUNT(errors); i++)
        if (errors[i].code == code) return &errors[i];
    return NULL;
}

CUresult cuGetErrorName(CUresult code, const char **name) {
    ENTER(NEEDS_NOTHING);
    VALID(name);
    const struct error *error = find_error(code);
    *name = error ? error->name : NULL;
    VALID(error);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult code, const char **text) {
    ENTER(NEEDS_NOTHING);
    VALID(text);
    const struct error *error = find_error(code);
    *text = error ? error->text : NULL;
    VALID(error);
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    ENTER(NEEDS_NOTHING);
    VALID(version);
    *version = settings.version;
    return CUDA_SUCCESS;
}

CUresult check_device(int device) {
    read_settings();
    REQUIRE(device >= 0 && device < settings.devices, INVALID_DEVICE, "there is no device %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    ENTER(NEEDS_INIT);
    VALID(count);
    *count = settings.devices;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER(NEEDS_INIT);
    VALID(device);
    TRY(check_device(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    ENTER(NEEDS_INIT);
    VALID(name && length > 0);
    TRY(check_device(device));
    snprintf(name, (size_t)length, "Simulated CUDA device %d", device);
    return CUDA_SUCCESS;
}

uint64_t total_bytes(CUcontext context) {
    return context->limit_bytes ? context->limit_bytes : UINT64_C(8) << 30;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    ENTER(NEEDS_INIT);
    VALID(bytes);
    TRY(check_device(device));
    *bytes = total_bytes(&contexts[device]);
    return CUDA_SUCCESS;
}

uint32_t max_shared_bytes(void) {
    return (settings.capability == 90 ? 227U : settings.capability == 80 ? 163U : 64U) << 10;
}

uint32_t max_resident_threads(void) {
    return settings.capability >= 80 ? 2048 : 1024;
}

/* The value, or -1 for an attribute that is not simulated. */
static int attribute_value(CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return (int)max_resident_threads();
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return MAX_THREADS;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return MAX_BLOCK_Z;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return MAX_GRID_YZ;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return DEFAULT_SHARED_BYTES;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return (int)max_shared_bytes();
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return INT32_MAX;
    /* Libraries ask for these, and nothing here depends on them. */
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 64 << 10;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1000000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 256;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return MULTIPROCESSORS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return settings.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return settings.capability % 10;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED: return settings.capability >= 90;
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: return 1;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY: return 0;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: return settings.virtual_memory;
    default: return -1;
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER(NEEDS_INIT);
    VALID(value);
    TRY(check_device(device));
    REQUIRE(attribute_value(attribute) >= 0, INVALID_VALUE, "attribute %d is not simulated", (int)attribute);
    *value = attribute_value(attribute);
    return CUDA_SUCCESS;
}

uint64_t simcuda_device_bytes(int device) {
    LOCK();
    return check_device(device) ? 0 : contexts[device].used_bytes;
}

uint64_t simcuda_peak_device_bytes(int device) {
    LOCK();
    return check_device(device) ? 0 : contexts[device].peak_bytes;
}

void simcuda_set_memory_limit(int device, uint64_t bytes) {
    LOCK();
    if (!check_device(device)) contexts[device].limit_bytes = bytes;
}
