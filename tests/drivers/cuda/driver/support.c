/* Host memory and lists for the simulated driver. */
#include "support.h"

static void *present(void *pointer) {
    if (pointer) return pointer;
    fputs("simcuda: the host is out of memory\n", stderr);
    abort();
}

void *zeroed(size_t count, size_t size) {
    return present(calloc(count ? count : 1, size ? size : 1));
}

void *duplicate(const void *bytes, size_t size) {
    void *copy = present(malloc(size ? size : 1));
    return size ? memcpy(copy, bytes, size) : copy;
}

void *with_room(void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity) return items;
    *capacity = count ? 2 * count : 4;
    return present(reallocarray(items, *capacity, size));
}

void repeat_prefix(void *bytes, size_t prefix, size_t size) {
    for (size_t filled = prefix; filled < size; filled *= 2)
        memcpy((char *)bytes + filled, bytes, filled < size - filled ? filled : size - filled);
}

void fill_with_garbage(void *bytes, size_t size) {
    const uint32_t pattern = 0xFFF7A5CD;
    memcpy(bytes, &pattern, size < sizeof pattern ? size : sizeof pattern);
    repeat_prefix(bytes, sizeof pattern, size);
}
