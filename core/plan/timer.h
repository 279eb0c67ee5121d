/* Counts steps of work against a time budget, and reads the clock only now and then. */
#ifndef GTREE_PLAN_TIMER_H
#define GTREE_PLAN_TIMER_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { PLAN_STEPS_PER_LOOK = 50000 };

typedef struct plan_timer {
    double deadline; /* In the seconds of plan_seconds_now. */
    uint64_t next_look;
    bool expired;
} plan_timer;

static inline double plan_seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* `steps` is the count of steps so far. */
static inline bool plan_timer_expired(plan_timer *timer, uint64_t steps) {
    if (steps >= timer->next_look) {
        timer->next_look = steps + PLAN_STEPS_PER_LOOK;
        timer->expired = plan_seconds_now() >= timer->deadline;
    }
    return timer->expired;
}

#endif
