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

/* Bytes held on `device` through cuMemAlloc, cuMemAllocAsync and cuMemCreate, and kept by its pool. */
uint64_t simcuda_device_bytes(int device);
/* The most that this has been. */
uint64_t simcuda_peak_device_bytes(int device);

/* Streams, events, modules, libraries, graphs, executables, allocations and reservations not yet destroyed.
 */
uint64_t simcuda_live_objects(void);

/* Sets the size of the device's memory. 0 restores the default, 8 GiB. */
void simcuda_set_memory_limit(int device, uint64_t bytes);

/* Whether the device's primary context is retained. */
int simcuda_context_active(int device);

/* Makes every lost context usable again. Its objects survive; its queued work is dropped. */
void simcuda_clear_lost_contexts(void);

/* Replaces SIMCUDA_SEED. The seed chooses the order in which nodes and edges are listed and the form in which
 * a node gives its kernel and arguments. Independent nodes run last to first with 0, and otherwise in an
 * order that the seed chooses when their graph is instantiated. */
void simcuda_set_seed(uint64_t seed);

/* Two nodes of a graph race if they touch one byte, one of them writes it, and nothing orders them. A race is
 * printed on standard error and loses the context with error 719. This counts them since the process began.
 */
uint64_t simcuda_races(void);

/* Replaces SIMCUDA_ALLOW_RACES, for work that has not yet run. */
void simcuda_allow_races(int allowed);

/* The invented times that events measure. A stream's work takes the sum of its costs. A graph takes the sum
 * along its longest path, and the two charges for graphs. */
struct simcuda_costs {
    uint64_t node_ns;         /* Each kernel, copy, fill and host function. The default is 1,000,000. */
    uint64_t graph_launch_ns; /* Each launch of a graph. The default is 0. */
    uint64_t branch_ns;       /* Each root after the first, and each edge out of a node after its first: 0. */
    uint64_t early_saving_ns; /* Taken off a kernel across a programmatic edge. The default is 250,000. */
    uint64_t early_penalty_ns; /* Added to each kernel that may start early. The default is 0. */
};

/* Sets the costs of work that is queued from now on, and returns the previous ones. */
struct simcuda_costs simcuda_set_costs(struct simcuda_costs costs);

enum { SIMCUDA_MOST_ARGUMENT_BYTES = 32764 };

/* What a kernel received when it ran, whether from a stream or from a graph. */
struct simcuda_launch {
    uint64_t runs; /* How often this function has run. */
    uint32_t grid[3], block[3];
    uint32_t cluster[3];   /* Zeros for a launch without clusters. */
    uint32_t shared_bytes; /* Dynamic shared memory only. */
    int32_t cooperative, priority;
    int32_t programmatic; /* It had that launch attribute or, in a graph, an incoming programmatic edge. */
    uint32_t argument_bytes;
    unsigned char arguments[SIMCUDA_MOST_ARGUMENT_BYTES]; /* The padding between them is zero here. */
};

/* Describes the latest run of a loaded kernel whose name contains `name` (NULL: of any kernel), or returns 0
 * if there was none. Work runs late, so wait for it first. */
int simcuda_last_launch(const char *name, struct simcuda_launch *launch);

/* The size of a graph. A child graph counts as one node. */
struct simcuda_graph {
    uint64_t nodes, edges;
    uint64_t kernels, copies, fills; /* These are among the nodes. */
    uint64_t programmatic_edges;     /* These are among the edges. */
};

/* The graph that was most recently instantiated, or launched. Each gives zeros before the first. */
struct simcuda_graph simcuda_last_instantiated_graph(void);
struct simcuda_graph simcuda_last_launched_graph(void);

/* Runs all queued work on every device. Unlike cuCtxSynchronize, it is allowed during capture. */
void simcuda_finish_work(void);

/* Runs only the oldest queued work, if `wanted` says so, and returns whether it did. That function is called
 * while no other work is running, and must call nothing of the driver's. */
int simcuda_run_oldest_work_if(int (*wanted)(void *data), void *data);

/* How many bodies of conditional nodes have run since the process began. Each pass of a loop counts. */
uint64_t simcuda_bodies_run(void);

/* Replaces SIMCUDA_PEER_ACCESS: whether a device can be given access to another's memory. */
void simcuda_set_peer_access(int possible);

/* Whether SIMCUDA_SKIP_KERNELS is set. */
int simcuda_skips_kernels(void);

/* While this is on, cuGraphLaunch checks its handles and does nothing, so that a host can time itself alone.
 */
void simcuda_drop_graph_launches(int drops);

/* Makes a CUfunction run `body` on the host in place of its PTX, once for each launch. The body gets the
 * packed arguments, and returns 0 or a sticky error. It may use these controls, but must not call CUDA. */
typedef int simcuda_kernel_body(const void *arguments, uint32_t size);
int simcuda_substitute_kernel(void *function, simcuda_kernel_body *body);

/* Copy from or to device memory as it is now, without running queued work. Each returns 0, or 700 unless the
 * whole range is in one live allocation. Inside a substituted kernel, they count as that kernel's accesses.
 */
int simcuda_read(void *to, uint64_t from, uint64_t size);
int simcuda_write(uint64_t to, const void *from, uint64_t size);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
