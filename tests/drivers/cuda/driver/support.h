/* Host memory and lists for the simulated driver. It ends the test when the host has no memory left. */
#ifndef SIMCUDA_SUPPORT_H
#define SIMCUDA_SUPPORT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define LIST(type)               \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }

/* May move the items, so the new value must not itself grow the list. */
#define APPEND(list, ...)                                                                          \
    ((list).items = with_room((list).items, (list).count, &(list).capacity, sizeof *(list).items), \
     (list).items[(list).count++] = (__VA_ARGS__))

void *zeroed(size_t count, size_t size);
void *duplicate(const void *bytes, size_t size);
void *with_room(void *items, size_t count, size_t *capacity, size_t size);

/* Repeats the first `prefix` bytes over all `size`. */
void repeat_prefix(void *bytes, size_t prefix, size_t size);

/* Writes a pattern that is a NaN as f32 and f64, and a wild value as an index or address. */
void fill_with_garbage(void *bytes, size_t size);

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

#endif
