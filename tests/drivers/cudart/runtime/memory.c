/* Allocations, and what is known about addresses. */
#include "runtime.h"

enum { PITCH_ALIGNMENT = 512 };

cudaError_t cudaMalloc(void **pointer, size_t size) {
    VALID(pointer);
    *pointer = NULL;
    FORWARD(size ? cuMemAlloc((CUdeviceptr *)pointer, size) : CUDA_SUCCESS);
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
    size_t size;
    VALID(pitch && width <= INT32_MAX);
    *pitch = round_up(width, PITCH_ALIGNMENT);
    VALID(!__builtin_mul_overflow(*pitch, height, &size));
    return cudaMalloc(pointer, size);
}

/* Programs rely on the real call waiting for the device, PyTorch's allocator among them. */
cudaError_t cudaFree(void *pointer) {
    if (pointer) simcuda_finish_work();
    FORWARD(pointer ? cuMemFree(address_of(pointer)) : CUDA_SUCCESS);
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags) {
    VALID(pointer);
    *pointer = NULL;
    FORWARD(size ? cuMemHostAlloc(pointer, size, flags) : CUDA_SUCCESS);
}

cudaError_t cudaMallocHost(void **pointer, size_t size) {
    return cudaHostAlloc(pointer, size, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void *pointer) {
    if (pointer) simcuda_finish_work();
    FORWARD(cuMemFreeHost(pointer));
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags) {
    FORWARD(cuMemHostRegister(pointer, size, flags));
}

cudaError_t cudaHostUnregister(void *pointer) {
    FORWARD(cuMemHostUnregister(pointer));
}

cudaError_t cudaHostGetDevicePointer(void **address, void *pointer, unsigned flags) {
    FORWARD(cuMemHostGetDevicePointer((CUdeviceptr *)address, pointer, flags));
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
    FORWARD(cuMemGetInfo(available, total));
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
    TRY(start_driver());
    return report(cuDeviceGetDefaultMemPool(pool, device));
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value) {
    FORWARD(cuMemPoolGetAttribute(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value) {
    FORWARD(cuMemPoolSetAttribute(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept) {
    FORWARD(cuMemPoolTrimTo(pool, kept));
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attribute,
                                           void *value) {
    FORWARD(cuDeviceGetGraphMemAttribute(device, (CUgraphMem_attribute)attribute, value));
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attribute,
                                           void *value) {
    FORWARD(cuDeviceSetGraphMemAttribute(device, (CUgraphMem_attribute)attribute, value));
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer) {
    VALID(attributes);
    *attributes = (struct cudaPointerAttributes){0};
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                    CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *places[] = {&attributes->type, &attributes->device, &attributes->devicePointer,
                      &attributes->hostPointer};
    FORWARD(cuPointerGetAttributes(COUNT(wanted), wanted, places, address_of(pointer)));
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol) {
    VALID(pointer);
    return find_symbol(symbol, (CUdeviceptr *)pointer, NULL);
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol) {
    VALID(size);
    return find_symbol(symbol, NULL, size);
}
