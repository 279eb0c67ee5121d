/* A server's work without end: shapes, branches, parameters, functions and streams keep changing. */
#ifndef TESTS_SOAK_WORKLOAD_H
#define TESTS_SOAK_WORKLOAD_H

#include "known.h"

enum { HELD = 6, WORKLOAD_FUNCTIONS = 5 };

typedef struct workload {
    const char *device;
    bool leaks; /* It loses a tensor now and then, to show that the soak would notice. */
    gtree_runtime *runtime;
    gtree_stream *streams[2]; /* Eager and lazy. */
    gtree_function *functions[WORKLOAD_FUNCTIONS];
    known weights, held[HELD];
    uint64_t random, rounds;
    uint64_t calls; /* Of functions and of deferred ops. */
} workload;

gtree_status workload_start(workload *self);
/* Makes some dozens of calls, and checks what they compute. */
gtree_status workload_round(workload *self);
void workload_end(workload *self);

#endif
