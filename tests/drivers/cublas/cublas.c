/* The five cuBLAS calls that nn uses, over the simulated driver and compiled against the real header. It
 * insists on what a captured cuBLAS needs: the handle's own context, and an aligned workspace set after the
 * stream. */
#include "multiply.h"
#include "stand_in_cublas.h"

#pragma GCC visibility push(default)
#include <cublas_v2.h>
#pragma GCC visibility pop
#include <cuda.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

extern const unsigned char stand_in_ptx[];
stand_in_counts stand_in_cublas;

struct cublasContext {
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr memory; /* As in cuBLAS, making a handle allocates, which a capture forbids. */
    CUstream stream;
    float *workspace_end;
};

static bool in_context(cublasHandle_t handle) {
    CUcontext current;
    return handle && cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == handle->context;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    stand_in_cublas.starts++;
    if (getenv("STAND_IN_CUBLAS_BROKEN")) return CUBLAS_STATUS_NOT_INITIALIZED;
    struct cublasContext made = {0};
    if (cuCtxGetCurrent(&made.context) || cuMemAlloc(&made.memory, 256) ||
        cuModuleLoadData(&made.module, stand_in_ptx) ||
        cuModuleGetFunction(&made.kernel, made.module, "multiply"))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = malloc(sizeof made);
    if (!*handle) return CUBLAS_STATUS_ALLOC_FAILED;
    **handle = made;
    stand_in_cublas.handles++;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    if (!in_context(handle) || cuMemFree(handle->memory) || cuModuleUnload(handle->module))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    free(handle);
    stand_in_cublas.handles--;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
    if (!in_context(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->stream = streamId;
    handle->workspace_end = NULL;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes) {
    if (!in_context(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!workspace || (uintptr_t)workspace % 256) return CUBLAS_STATUS_INVALID_VALUE;
    handle->workspace_end = (float *)workspace + workspaceSizeInBytes / sizeof(float);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transa,
                                         cublasOperation_t transb, int m, int n, int k, const float *alpha,
                                         const float *A, int lda, long long strideA, const float *B, int ldb,
                                         long long strideB, const float *beta, float *C, int ldc,
                                         long long strideC, int batchCount) {
    if (!in_context(handle) || !handle->workspace_end) return CUBLAS_STATUS_NOT_INITIALIZED;
    if (lda < (transa ? k : m) || ldb < (transb ? n : k) || ldc < m) return CUBLAS_STATUS_INVALID_VALUE;
    multiplication product = {A,
                              B,
                              C,
                              handle->workspace_end,
                              {transa ? lda : 1, transa ? 1 : lda, strideA},
                              {transb ? ldb : 1, transb ? 1 : ldb, strideB},
                              {1, ldc, strideC},
                              m,
                              n,
                              k,
                              *alpha,
                              *beta};
    CUstreamCaptureStatus capture;
    if (cuStreamIsCapturing(handle->stream, &capture) ||
        cuLaunchKernel(handle->kernel, (m + 31) / 32, n, batchCount, 32, 1, 1, 0, handle->stream,
                       (void *[]){&product}, NULL))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    stand_in_cublas.products++;
    stand_in_cublas.captured += capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUBLAS_STATUS_SUCCESS;
}
