/* Runs threads for a test. They report by status, since only the main thread may assert. */
#ifndef TESTS_THREADS_CREW_H
#define TESTS_THREADS_CREW_H

#include "known.h"
#include "scenario.h"

enum { MOST_THREADS = 9 };

/* Starts `count` threads together, numbered from 0, and waits for them. If one fails, so does the program. */
void run_crew(uint32_t count, gtree_status (*work)(uint32_t number));

/* A stream of the scenario's runtime and device, which the caller destroys. */
gtree_status crew_stream(uint32_t flags, gtree_stream **made);

#define MUST_HOLD(condition) \
    GTREE_TRY((condition) ? GTREE_OK : gtree_fail(GTREE_MISMATCH, "not so: %s", #condition))

#endif
