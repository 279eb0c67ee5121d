/* Runs the program again and again, with each of some kind of call failing in turn. */
#ifndef TESTS_FAULT_SWEEP_H
#define TESTS_FAULT_SWEEP_H

#include "world.h"

typedef struct fault {
    const char *name;
    /* Lets `skip` calls pass, and fails the next. */
    void (*arm)(const struct fault *self, uint64_t skip);
    /* Says whether a call has failed since it was armed. */
    bool (*disarm)(void);
    int code; /* For `arm`. */
    /* NULL, unless the failure loses the device: then, a part of its message. */
    const char *loss;
} fault;

/* `plugin` is NULL, or brings the device `on`. */
void sweep(const fault *kind, const char *on, gtree_plugin_entry_function plugin);

#endif
