/* Earlier versions of calls, which drivers export and cuda.h no longer declares. */
#ifndef SIMCUDA_OLDER_CALLS_H
#define SIMCUDA_OLDER_CALLS_H

#include "driver.h"

#include <cudaTypedefs.h>

#undef cuStreamGetCaptureInfo
#pragma GCC visibility push(default)
__typeof__(*(PFN_cuStreamGetCaptureInfo_v10010)0) cuStreamGetCaptureInfo;
__typeof__(*(PFN_cuStreamGetCaptureInfo_v11030)0) cuStreamGetCaptureInfo_v2;
#pragma GCC visibility pop

#endif
