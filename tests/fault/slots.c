/* Each call of a backend's slot fails in turn, with and without the optional groups. */
#include "faulty.h"
#include "scenario.h"
#include "sweep.h"

static void arm(const fault *self, uint64_t skip) {
    faulty_arm(NULL, skip, 1, (gtree_status)self->code);
}

static void sweep_without(unsigned absent) {
    static const fault kinds[] = {
        {"a slot's error", arm, faulty_disarm, GTREE_DEVICE_ERROR},
        {"a slot out of memory", arm, faulty_disarm, GTREE_OUT_OF_MEMORY},
        {"a slot's lost device", arm, faulty_disarm, GTREE_DEVICE_LOST, "an injected error"},
    };
    faulty_configure(device, absent);
    /* A real backend would go on with the work of a device that it had not lost. */
    for (size_t i = 0; i < (is_backend("cpu") ? 3 : 2); i++) sweep(&kinds[i], "faulty", faulty_entry);
}

static void with_every_group(void) {
    sweep_without(0);
}

static void without_patching_or_reserve(void) {
    sweep_without(NO_PATCHING | NO_RESERVE);
}

static void without_graphs_fill_or_synchrony(void) {
    sweep_without(NO_GRAPHS | NO_FILL_OR_HOST_MEMORY | NO_SYNCHRONY);
}

MAIN(PLAIN_TEST(with_every_group), PLAIN_TEST(without_patching_or_reserve),
     PLAIN_TEST(without_graphs_fill_or_synchrony))
