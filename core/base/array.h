/* The core's one growable array. A zeroed array is empty. */
#ifndef GTREE_BASE_ARRAY_H
#define GTREE_BASE_ARRAY_H

#include "base/memory.h"

#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

gtree_status array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `wanted` items in all. New room is zeroed. */
#define ARRAY_RESERVE(array, wanted)              \
    (LIKELY((size_t)(wanted) <= (array).capacity) \
         ? GTREE_OK                               \
         : array_grow(&(array).items, &(array).capacity, (wanted), sizeof *(array).items))

#define ARRAY_PUSH(array, ...)                           \
    (ARRAY_RESERVE(array, (array).count + 1) != GTREE_OK \
         ? GTREE_OUT_OF_MEMORY                           \
         : ((array).items[(array).count] = (__VA_ARGS__), (array).count++, GTREE_OK))

/* Removes one item by moving the last into its place. */
#define ARRAY_REMOVE(array, index) ((array).items[index] = (array).items[(array).count - 1], (array).count--)

#define ARRAY_FREE(array) \
    (host_free((array).items), (array).items = NULL, (array).count = (array).capacity = 0)

#endif
