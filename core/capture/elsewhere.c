#include "capture/elsewhere.h"

#include "tensor/device_memory.h"
#include "tensor/reclaim.h"

#include <stdlib.h>

enum { STRIDE = 2 * BLOCK_ALIGNMENT, MOST_STRIDES = 16 };

typedef struct mover {
    uint64_t address, size, offset;
    uint32_t buffer;
} mover;

static int by_address(const void *a, const void *b) {
    const mover *first = a, *second = b;
    if (first->address != second->address) return first->address < second->address ? -1 : 1;
    return (first->buffer > second->buffer) - (first->buffer < second->buffer);
}

/* Closes the gaps between the buffers, and shifts each further than the one before, by an irregular amount.
 * Buffers that were apart stay apart. It returns the bytes that they take. */
static uint64_t lay_out(mover *movers, size_t count) {
    uint64_t covered = 0, size = 0, shift = 0;
    for (mover *each = movers; each != movers + count; each++) {
        if (each->address >= covered) {
            /* This makes every distance an odd multiple of 256, if the memory is aligned to 512. */
            shift = round_up(size, STRIDE) + BLOCK_ALIGNMENT - each->address / STRIDE * STRIDE;
        }
        shift += STRIDE * (1 + hash_word(1, each->buffer) % MOST_STRIDES);
        each->offset = each->address + shift;
        covered = MAX(covered, each->address + each->size);
        size = MAX(size, each->offset + each->size);
    }
    return size;
}

/* No driver sees the addresses of a run that is no capture, so they need no memory. No device has any here.
 */
#define NOWHERE (UINT64_C(1) << 60)

static gtree_status assign(store *home, elsewhere *self, mover *movers, size_t count, bool needs_memory) {
    qsort(movers, count, sizeof *movers, by_address);
    self->size = lay_out(movers, count) + STRIDE;
    if (needs_memory && !placeholder_create(home, self->size, &self->far_away)) {
        location at;
        GTREE_TRY(memory_allocate_freeing_caches(home, self->size, &at));
        self->memory = at.memory;
    }
    const uint64_t start =
        !needs_memory ? NOWHERE
                      : round_up(self->memory ? (uintptr_t)self->memory : self->far_away.address, STRIDE);
    for (const mover *each = movers; each != movers + count; each++)
        self->addresses[each->buffer] = start + each->offset;
    return GTREE_OK;
}

gtree_status elsewhere_create(store *home, const observation *base, elsewhere *self) {
    *self = (elsewhere){0};
    TRY_ALLOCATE(self->addresses, base->buffers.count);
    mover *movers;
    TRY_ALLOCATE(movers, base->buffers.count);
    size_t count = 0;
    for (uint32_t i = 0; i < base->buffers.count; i++) {
        const seen_buffer *each = &base->buffers.items[i];
        if (!each->is_static && each->kind != MEMORY_CAPTURED)
            movers[count++] = (mover){each->address, each->size, .buffer = i};
    }
    const gtree_status status = count ? assign(home, self, movers, count, base->capture != NULL) : GTREE_OK;
    host_free(movers);
    return status;
}

void elsewhere_free(store *home, elsewhere *self) {
    placeholder_free(home, &self->far_away);
    if (self->memory) memory_free(home, self->memory, self->size);
    host_free(self->addresses);
}
