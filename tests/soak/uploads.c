/* Pinned staging memory follows what is in flight, and not what was ever uploaded. */
#include "driver.h"
#include "known.h"
#include "scenario.h"
#include "simulated_cuda.h"

enum { LENGTH = 25000, UPLOADS = 40 };

static uint64_t pinned_chunks(void) {
    return DRIVER_FUNCTION(simcuda_calls)("cuMemHostAlloc");
}

static void uploads_that_finish_reuse_two_chunks(void) {
    const uint64_t before = pinned_chunks();
    for (uint32_t i = 0; i < UPLOADS; i++) {
        known x;
        OK(known_create(stream, LENGTH, i, &x));
        OK(known_consume(stream, x));
    }
    assert_int_equal(pinned_chunks() - before, 2);
}

static void uploads_in_flight_keep_their_chunks(void) {
    known uploaded[5 * UPLOADS];
    for (uint32_t i = 0; i < 5 * UPLOADS; i++) OK(known_create(stream, LENGTH, i, &uploaded[i]));
    for (uint32_t i = 0; i < 5 * UPLOADS; i++) OK(known_consume(stream, uploaded[i]));
}

MAIN(HEAVY_SCENARIO(uploads_that_finish_reuse_two_chunks),
     HEAVY_SCENARIO(uploads_in_flight_keep_their_chunks))
