/* Reaches a CUDA driver that the cuda plugin has loaded, without linking it. */
#ifndef TESTS_DRIVER_H
#define TESTS_DRIVER_H

#include <graphtree/graphtree.h>

/* NULL if no driver is loaded or it lacks the symbol. */
void *driver_symbol(const char *name);

/* A function of the driver's or of simulated_cuda.h's, under the type that it is declared with. */
#define DRIVER_FUNCTION(name) ((__typeof__(&(name)))(uintptr_t)driver_symbol(#name))

/* For a native command, on cpu or cuda: copies `size` bytes to argument 0 from argument 1. */
gtree_status driver_copy(const gtree_native_call *call, size_t size);

#endif
