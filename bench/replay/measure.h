/* Timing several ways of doing one thing, by turns. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <graphtree/graphtree.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* What every measurement needs to know. */
typedef struct bench {
    gtree_runtime *runtime;
    gtree_device *device;
    gtree_device_info info;
    char backend[32];
    int samples;
    bool simulated;                             /* Then nothing is timed. */
    uint64_t (*driver_calls)(const char *name); /* The simulated CUDA driver's counter, or NULL. */
} bench;

gtree_status bench_open(bench *self, const char *device);
bool bench_is_on(const bench *self, const char *backend);

enum { DRIVER_COUNTS = 7 };
extern const char *const driver_count_names[DRIVER_COUNTS];

/* For one settled call. NAN stands for what was not measured. */
typedef struct cost {
    double ns;
    double driver[DRIVER_COUNTS];
} cost;

cost cost_unknown(void);

typedef struct subject {
    gtree_status (*run)(void *state, int64_t calls);
    gtree_status (*wait)(void *state); /* Until the device has finished. */
    void *state;
    cost *found;
    int64_t calls; /* In a sample. Set by `measure`. */
} subject;

/* Calls each until no recording is left to make. */
gtree_status settle(const subject *subjects, size_t count);

/* Takes short samples of each in turn and keeps the fastest, which other processes disturbed least. */
gtree_status measure(const bench *self, subject *subjects, size_t count);

#endif
