#include "crew.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct member {
    pthread_t thread;
    pthread_barrier_t *start;
    gtree_status (*work)(uint32_t number);
    uint32_t number;
} member;

/* The others may be waiting for a thread that fails, so a failure ends the process. */
static void *run_member(void *user) {
    const member *self = user;
    pthread_barrier_wait(self->start);
    if (self->work(self->number) == GTREE_OK) return NULL;
    print_error("thread %u: %s\n", self->number, gtree_error_message());
    _Exit(EXIT_FAILURE);
}

void run_crew(uint32_t count, gtree_status (*work)(uint32_t number)) {
    member members[MOST_THREADS];
    pthread_barrier_t start;
    assert_in_range(count, 1, MOST_THREADS);
    pthread_barrier_init(&start, NULL, count);
    for (uint32_t i = 0; i < count; i++) {
        members[i] = (member){.start = &start, work, i};
        assert_int_equal(pthread_create(&members[i].thread, NULL, run_member, &members[i]), 0);
    }
    for (uint32_t i = 0; i < count; i++) pthread_join(members[i].thread, NULL);
    pthread_barrier_destroy(&start);
}

gtree_status crew_stream(uint32_t flags, gtree_stream **made) {
    return gtree_stream_create(runtime, device, &(gtree_stream_desc){GTREE_SIZED(gtree_stream_desc), flags},
                               made);
}
