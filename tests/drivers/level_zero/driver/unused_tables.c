/* The loader refuses a driver that lacks any of these exports. It answers "unsupported" for their calls. */
#include <level_zero/ze_api.h>

#define UNUSED(name)                                                                     \
    ZE_DLLEXPORT ze_result_t name##ProcAddrTable(ze_api_version_t version, void *table); \
    ze_result_t name##ProcAddrTable(ze_api_version_t version, void *table) {             \
        return ZE_RESULT_SUCCESS;                                                        \
    }

// clang-format off
UNUSED(zeGetImage) UNUSED(zeGetSampler) UNUSED(zeGetPhysicalMem) UNUSED(zeGetVirtualMem)
UNUSED(zetGetDevice) UNUSED(zetGetContext) UNUSED(zetGetCommandList) UNUSED(zetGetModule) UNUSED(zetGetKernel)
UNUSED(zetGetMetricGroup) UNUSED(zetGetMetric) UNUSED(zetGetMetricStreamer) UNUSED(zetGetMetricQueryPool)
UNUSED(zetGetMetricQuery) UNUSED(zetGetTracerExp) UNUSED(zetGetDebug)
UNUSED(zesGetDriver) UNUSED(zesGetDevice) UNUSED(zesGetScheduler) UNUSED(zesGetPerformanceFactor)
UNUSED(zesGetPower) UNUSED(zesGetFrequency) UNUSED(zesGetEngine) UNUSED(zesGetStandby) UNUSED(zesGetFirmware)
UNUSED(zesGetMemory) UNUSED(zesGetFabricPort) UNUSED(zesGetTemperature) UNUSED(zesGetPsu) UNUSED(zesGetFan)
UNUSED(zesGetLed) UNUSED(zesGetRas) UNUSED(zesGetDiagnostics)
    // clang-format on
