/* Controls of the simulated CUDA driver. Link `simulated_cuda`, or find them with dlsym in libcuda.so.1.
 * Any thread may call them, before or after cuInit. Calls are named without a suffix: "cuMemAlloc".
 * docs/simulated-drivers.md lists the environment variables. */
#ifndef SIMULATED_CUDA_H
#define SIMULATED_CUDA_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* How often `name` was called since the last reset, refused calls included. NULL counts every call. */
uint64_t simcuda_calls(const char *name);
void simcuda_reset_calls(void);

/* Lets `skip` calls of `name` (NULL: of any name) pass, then makes `count` of them return `error` without
 * effect. Each name has one rule. A count of 0 removes it, and with a NULL name removes every rule.
 * A sticky code loses the current context, or every active one when none is current.
 * A failed cuStreamEndCapture still ends the capture. cuGetErrorName and cuGetErrorString never fail. */
void simcuda_fail(const char *name, uint64_t skip, uint64_t count, int error);

/* Failures injected since the process began. */
uint64_t simcuda_failures(void);

/* Bytes held on `device` through cuMemAlloc and cuMemCreate. */
uint64_t simcuda_device_bytes(int device);

/* Streams, events, modules, graphs, executables, allocations and reservations not yet destroyed. */
uint64_t simcuda_live_objects(void);

/* Sets the size of the device's memory. 0 restores the default, 8 GiB. */
void simcuda_set_memory_limit(int device, uint64_t bytes);

/* Whether the device's primary context is retained. */
int simcuda_context_active(int device);

/* Makes every lost context usable again. Its objects survive; its queued work is dropped. */
void simcuda_clear_lost_contexts(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
