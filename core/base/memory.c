#include "base/memory.h"

#include <graphtree/allocator.h>
#include <stdlib.h>
#include <string.h>

static gtree_host_allocator replacement;

gtree_status gtree_set_host_allocator(const gtree_host_allocator *allocator) {
    gtree_host_allocator given;
    GTREE_TRY(SIZED_READ(gtree_host_allocator, given, allocator));
    if (allocator && !(given.allocate && given.release))
        return FAIL(GTREE_INVALID_ARGUMENT, "gtree_set_host_allocator: allocator needs allocate and release");
    replacement = given;
    return GTREE_OK;
}

void *host_allocate(size_t count, size_t item_size) {
    size_t size;
    void *memory = NULL;
    if (!__builtin_mul_overflow(count, item_size, &size)) {
        size = MAX(size, 1);
        memory = replacement.allocate ? replacement.allocate(replacement.user, size) : malloc(size);
    }
    if (memory) return memset(memory, 0, size);
    gtree_fail(GTREE_OUT_OF_MEMORY, "out of host memory for %zu items of %zu bytes", count, item_size);
    return NULL;
}

void *host_duplicate(const void *bytes, size_t size) {
    void *copy = host_allocate(size, 1);
    if (copy && size) memcpy(copy, bytes, size);
    return copy;
}

char *host_duplicate_text(const char *text) {
    return host_duplicate(text, strlen(text) + 1);
}

void host_free(void *memory) {
    if (!memory) return;
    if (replacement.release)
        replacement.release(replacement.user, memory);
    else
        free(memory);
}
