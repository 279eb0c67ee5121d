/* cuGetProcAddress: each call under the version that gave it its signature. */
#include "older_calls.h"

/* The conditional makes the compiler check the function against the header's type for that version. */
#define CHECKED(function, type) ((void *)(1 ? (function) : (type)0))
#define VERSION_OF(name, version, function) \
    { #name, version, CHECKED(function, PFN_##name##_v##version) }
#define ENTRY(name, version) \
    { #name, version, CHECKED(name, PFN_##name##_v##version) }

/* The versions of one name are in rising order. */
static const struct {
    const char *name;
    int version;
    void *function;
} entries[] = {
    ENTRY(cuCtxGetCurrent, 4000),
    VERSION_OF(cuCtxGetDevice, 2000, cuCtxGetDevice),
    VERSION_OF(cuCtxGetDevice, 13000, cuCtxGetDevice_v2),
    ENTRY(cuCtxPopCurrent, 4000),
    ENTRY(cuCtxPushCurrent, 4000),
    ENTRY(cuCtxSetCurrent, 4000),
    VERSION_OF(cuCtxSynchronize, 2000, cuCtxSynchronize),
    VERSION_OF(cuCtxSynchronize, 13000, cuCtxSynchronize_v2),
    ENTRY(cuDeviceGet, 2000),
    ENTRY(cuDeviceGetAttribute, 2000),
    ENTRY(cuDeviceGetCount, 2000),
    ENTRY(cuDeviceGetName, 2000),
    ENTRY(cuDevicePrimaryCtxGetState, 7000),
    ENTRY(cuDevicePrimaryCtxRelease, 11000),
    ENTRY(cuDevicePrimaryCtxRetain, 7000),
    ENTRY(cuDeviceTotalMem, 3020),
    ENTRY(cuDriverGetVersion, 2020),
    ENTRY(cuEventCreate, 2000),
    ENTRY(cuEventDestroy, 4000),
    ENTRY(cuEventQuery, 2000),
    ENTRY(cuEventRecord, 2000),
    ENTRY(cuEventSynchronize, 2000),
    ENTRY(cuFuncGetAttribute, 2020),
    ENTRY(cuFuncGetParamInfo, 12040),
    ENTRY(cuFuncLoad, 12040),
    ENTRY(cuFuncSetAttribute, 9000),
    ENTRY(cuGetErrorName, 6000),
    ENTRY(cuGetErrorString, 6000),
    ENTRY(cuGetProcAddress, 12000),
    ENTRY(cuGraphAddKernelNode, 12000),
    ENTRY(cuGraphCreate, 10000),
    ENTRY(cuGraphDestroy, 10000),
    ENTRY(cuGraphExecDestroy, 10000),
    ENTRY(cuGraphExecKernelNodeSetParams, 12000),
    ENTRY(cuGraphExecMemcpyNodeSetParams, 10020),
    ENTRY(cuGraphExecMemsetNodeSetParams, 10020),
    ENTRY(cuGraphExecUpdate, 12000),
    ENTRY(cuGraphGetNodes, 10000),
    ENTRY(cuGraphInstantiateWithFlags, 11040),
    ENTRY(cuGraphLaunch, 10000),
    ENTRY(cuGraphNodeGetType, 10000),
    ENTRY(cuGraphUpload, 11010),
    ENTRY(cuInit, 2000),
    ENTRY(cuLaunchKernel, 4000),
    ENTRY(cuLaunchKernelEx, 11060),
    ENTRY(cuMemAddressFree, 10020),
    ENTRY(cuMemAddressReserve, 10020),
    ENTRY(cuMemAlloc, 3020),
    ENTRY(cuMemCreate, 10020),
    ENTRY(cuMemFree, 3020),
    ENTRY(cuMemFreeHost, 2000),
    ENTRY(cuMemGetAllocationGranularity, 10020),
    ENTRY(cuMemGetInfo, 3020),
    ENTRY(cuMemHostAlloc, 2020),
    ENTRY(cuMemMap, 10020),
    ENTRY(cuMemRelease, 10020),
    ENTRY(cuMemSetAccess, 10020),
    ENTRY(cuMemUnmap, 10020),
    ENTRY(cuMemcpyAsync, 4000),
    ENTRY(cuMemcpyDtoDAsync, 3020),
    ENTRY(cuMemcpyDtoH, 3020),
    ENTRY(cuMemcpyDtoHAsync, 3020),
    ENTRY(cuMemcpyHtoD, 3020),
    ENTRY(cuMemcpyHtoDAsync, 3020),
    ENTRY(cuMemsetD16Async, 3020),
    ENTRY(cuMemsetD2D32Async, 3020),
    ENTRY(cuMemsetD32Async, 3020),
    ENTRY(cuMemsetD8Async, 3020),
    ENTRY(cuModuleGetFunction, 2000),
    ENTRY(cuModuleLoadData, 2000),
    ENTRY(cuModuleLoadDataEx, 2010),
    ENTRY(cuModuleUnload, 2000),
    ENTRY(cuStreamBeginCapture, 10010),
    ENTRY(cuStreamCreate, 2000),
    ENTRY(cuStreamDestroy, 4000),
    ENTRY(cuStreamEndCapture, 10000),
    VERSION_OF(cuStreamGetCaptureInfo, 10010, cuStreamGetCaptureInfo),
    VERSION_OF(cuStreamGetCaptureInfo, 11030, cuStreamGetCaptureInfo_v2),
    VERSION_OF(cuStreamGetCaptureInfo, 12030, cuStreamGetCaptureInfo_v3),
    VERSION_OF(cuStreamGetCtx, 9020, cuStreamGetCtx),
    VERSION_OF(cuStreamGetCtx, 12050, cuStreamGetCtx_v2),
    ENTRY(cuStreamGetFlags, 5050),
    ENTRY(cuStreamIsCapturing, 10000),
    ENTRY(cuStreamQuery, 2000),
    ENTRY(cuStreamSynchronize, 2000),
    ENTRY(cuStreamWaitEvent, 3020),
    ENTRY(cuThreadExchangeStreamCaptureMode, 10010),
};

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status) {
    ENTER(NEEDS_NOTHING);
    VALID(name && function && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    *function = NULL;
    REQUIRE(version <= settings.version, INVALID_VALUE, "%s is asked for at %d, and the driver is %d", name,
            version, settings.version);
    REQUIRE(flags != CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NOT_SUPPORTED,
            "per-thread entry points are not simulated; pass CU_STREAM_PER_THREAD");
    bool known = false;
    for (size_t i = 0; i < COUNT(entries); i++) {
        if (entries[i].version > settings.version || strcmp(entries[i].name, name) != 0) continue;
        known = true;
        if (entries[i].version <= version) *function = entries[i].function;
    }
    if (!*function) log_reason(CUDA_SUCCESS, "%s is not simulated at version %d", name, version);
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS
                  : known   ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                            : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}
