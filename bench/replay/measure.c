/* Opens the device, learns whether its driver is real, and takes the samples. */
#include "measure.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    SETTLING_CALLS = 8,
    COUNTED_CALLS = 2,
    CPU_SAMPLE_NS = 500000,
    DEVICE_SAMPLE_NS = 4000000, /* Longer, since each sample ends with a wait. */
};

static void find_device(void *user, const gtree_device_info *info) {
    bench *self = user;
    if (strcmp(info->name, gtree_device_name(self->device)) == 0) self->info = *info;
}

gtree_status bench_open(bench *self, const char *device) {
    GTREE_TRY(gtree_runtime_create(NULL, &self->runtime));
    GTREE_TRY(gtree_device_get(self->runtime, device, &self->device));
    GTREE_TRY(gtree_device_open(self->device));
    GTREE_TRY(gtree_runtime_list_devices(self->runtime, find_device, self));
    snprintf(self->backend, sizeof self->backend, "%.*s", (int)strcspn(device, ":"), device);
    void *driver = bench_is_on(self, "cuda") ? dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (driver) *(void **)&self->driver_calls = dlsym(driver, "simcuda_calls");
    self->simulated = self->driver_calls || strcasestr(self->info.description, "simulated");
    return GTREE_OK;
}

bool bench_is_on(const bench *self, const char *backend) {
    return strcmp(self->backend, backend) == 0;
}

const char *const driver_count_names[DRIVER_COUNTS] = {
    "graph_launches", "kernel_launches", "patches", "copies", "synchronizes", "allocations", "all"};

/* The calls behind each count but the last. */
static const char *const counted_calls[DRIVER_COUNTS - 1][4] = {
    {"cuGraphLaunch"},
    {"cuLaunchKernel", "cuLaunchKernelEx"},
    {"cuGraphExecKernelNodeSetParams", "cuGraphExecMemcpyNodeSetParams", "cuGraphExecUpdate"},
    {"cuMemcpyAsync"},
    {"cuStreamSynchronize", "cuEventSynchronize", "cuCtxSynchronize"},
    {"cuMemAlloc", "cuMemCreate", "cuMemHostAlloc"},
};

cost cost_unknown(void) {
    cost unknown = {NAN};
    for (int i = 0; i < DRIVER_COUNTS; i++) unknown.driver[i] = NAN;
    return unknown;
}

static double calls_so_far(const bench *self, int kind) {
    if (kind == DRIVER_COUNTS - 1) return (double)self->driver_calls(NULL);
    uint64_t sum = 0;
    for (const char *const *name = counted_calls[kind]; *name; name++) sum += self->driver_calls(*name);
    return (double)sum;
}

static gtree_status count_driver_calls(const bench *self, const subject *each) {
    double *counts = each->found->driver;
    for (int i = 0; i < DRIVER_COUNTS; i++) counts[i] = calls_so_far(self, i);
    GTREE_TRY(each->run(each->state, COUNTED_CALLS));
    for (int i = 0; i < DRIVER_COUNTS; i++) counts[i] = (calls_so_far(self, i) - counts[i]) / COUNTED_CALLS;
    return each->wait(each->state);
}

static gtree_status run_and_wait(const subject *each, int64_t calls) {
    GTREE_TRY(each->run(each->state, calls));
    return each->wait(each->state);
}

gtree_status settle(const subject *subjects, size_t count) {
    for (size_t i = 0; i < count; i++) GTREE_TRY(run_and_wait(&subjects[i], SETTLING_CALLS));
    return GTREE_OK;
}

/* One call comes first, untimed, to bring back what the previous subject pushed out of the caches. */
static gtree_status take_sample(const subject *each) {
    struct timespec start, end;
    GTREE_TRY(run_and_wait(each, 1));
    clock_gettime(CLOCK_MONOTONIC, &start);
    GTREE_TRY(run_and_wait(each, each->calls));
    clock_gettime(CLOCK_MONOTONIC, &end);
    const double ns = (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
    each->found->ns = fmin(each->found->ns, ns / (double)each->calls);
    return GTREE_OK;
}

static gtree_status size_samples(subject *each, double sample_ns) {
    for (each->calls = 1;; each->calls *= 2) {
        GTREE_TRY(take_sample(each));
        GTREE_TRY(take_sample(each));
        if (each->found->ns * (double)each->calls * 2 > sample_ns) break;
    }
    each->found->ns = NAN;
    return GTREE_OK;
}

gtree_status measure(const bench *self, subject *subjects, size_t count) {
    for (size_t i = 0; i < count; i++) {
        *subjects[i].found = cost_unknown();
        if (self->driver_calls)
            GTREE_TRY(count_driver_calls(self, &subjects[i]));
        else if (self->simulated)
            GTREE_TRY(run_and_wait(&subjects[i], COUNTED_CALLS));
        else
            GTREE_TRY(
                size_samples(&subjects[i], bench_is_on(self, "cpu") ? CPU_SAMPLE_NS : DEVICE_SAMPLE_NS));
    }
    for (int sample = 0; sample < self->samples && !self->simulated; sample++)
        for (size_t i = 0; i < count; i++) GTREE_TRY(take_sample(&subjects[i]));
    return GTREE_OK;
}
