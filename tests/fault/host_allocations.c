/* Each host allocation fails in turn: alone, and then with all that follow it. */
#include "scenario.h"
#include "sweep.h"

static void arm(const fault *self, uint64_t skip) {
    heap_stays_full = self->code;
    heap_fail_at = heap_calls + (long)skip;
}

static bool disarm(void) {
    const long first = atomic_exchange(&heap_fail_at, -1);
    return first >= 0 && heap_calls > first;
}

static void one_allocation_fails(void) {
    sweep(&(fault){"one host allocation", arm, disarm, false}, device, NULL);
}

static void the_heap_stays_full(void) {
    sweep(&(fault){"every later host allocation", arm, disarm, true}, device, NULL);
}

MAIN(PLAIN_TEST(one_allocation_fails), PLAIN_TEST(the_heap_stays_full))
