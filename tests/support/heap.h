/* A host allocator that counts, and can fail. */
#ifndef TESTS_HEAP_H
#define TESTS_HEAP_H

#include <stdatomic.h>

extern atomic_long heap_blocks, heap_bytes; /* Live now. */
extern atomic_long heap_calls;              /* Allocations asked for so far. */
extern atomic_long heap_fail_at;    /* The value of heap_calls at which one is refused; -1 for none. */
extern atomic_bool heap_stays_full; /* Every later one is refused too. */

void heap_install(void);

#endif
