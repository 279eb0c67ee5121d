/* Each call of the simulated CUDA driver fails in turn. */
#include "driver.h"
#include "scenario.h"
#include "simulated_cuda.h"
#include "sweep.h"

enum { OUT_OF_MEMORY = 2, ILLEGAL_ADDRESS = 700 };

static uint64_t failures_seen;

static void arm(const fault *self, uint64_t skip) {
    failures_seen = DRIVER_FUNCTION(simcuda_failures)();
    DRIVER_FUNCTION(simcuda_fail)(NULL, skip, 1, self->code);
}

static bool disarm(void) {
    DRIVER_FUNCTION(simcuda_fail)(NULL, 0, 0, 0);
    return DRIVER_FUNCTION(simcuda_failures)() != failures_seen;
}

static void one_call_fails(void) {
    sweep(&(fault){"a driver call's error", arm, disarm, OUT_OF_MEMORY}, device, NULL);
}

static void one_call_loses_the_device(void) {
    sweep(&(fault){"a driver call's sticky error", arm, disarm, ILLEGAL_ADDRESS, "700"}, device, NULL);
}

MAIN(PLAIN_TEST(one_call_fails), PLAIN_TEST(one_call_loses_the_device))
