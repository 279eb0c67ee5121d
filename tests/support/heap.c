#include "heap.h"

#include <graphtree/allocator.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>

atomic_long heap_blocks, heap_bytes, heap_calls, heap_fail_at = -1;
atomic_bool heap_stays_full;

static void *allocate(void *user, size_t size) {
    (void)user;
    const long call = heap_calls++, first = heap_fail_at;
    const bool is_refused = call == first || (heap_stays_full && first >= 0 && call > first);
    void *memory = is_refused ? NULL : malloc(size);
    if (!memory) return NULL;
    heap_blocks++;
    heap_bytes += (long)malloc_usable_size(memory);
    return memory;
}

static void release(void *user, void *memory) {
    (void)user;
    heap_blocks--;
    heap_bytes -= (long)malloc_usable_size(memory);
    free(memory);
}

void heap_install(void) {
    gtree_set_host_allocator(&(gtree_host_allocator){GTREE_SIZED(gtree_host_allocator), allocate, release});
}
