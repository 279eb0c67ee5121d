/* Loaded kernels. */
#ifndef GTREE_DEVICE_KERNEL_H
#define GTREE_DEVICE_KERNEL_H

#include "device/device.h"

struct gtree_kernel {
    gtree_device *device;
    void *handle;
    atomic_size_t references;
    bool is_cached;   /* The device owns it, and references are not counted. */
    const void *code; /* Of a cached kernel: what its siblings share. */
    char name[];
};

void kernel_retain(gtree_kernel *kernel);

gtree_status kernel_find_cached(gtree_device *device, const gtree_kernel_desc *desc, gtree_kernel **kernel);
void kernel_free_cached(gtree_device *device);

#endif
