/* The addresses that a device can reach. Device addresses lie above any that the host can map, so a host
 * read crashes, and they are never reused, so freed memory stays out of bounds. */
#ifndef SIMCUDA_ADDRESS_SPACE_H
#define SIMCUDA_ADDRESS_SPACE_H

#include "driver.h"

#define FIRST_DEVICE_ADDRESS (UINT64_C(1) << 57)

/* Device bytes. Each chunk is made, full of garbage, when it is first touched. */
struct backing {
    unsigned references;
    uint64_t size;
    int device;
    bool charged; /* It counts against the device's memory, other than through a pool. */
    bool dormant; /* Its addresses are valid, but a stream-ordered allocation has not run or its free has. */
    char **chunks;
};

struct region {
    uint64_t base, size;
    struct backing *backing;   /* NULL for pinned memory, which is at `base` on the host */
    unsigned readers, writers; /* a bit for each device */
    struct object *owner;
};

/* Device addresses from `base` that are contiguous on the host, from `bytes`. */
struct window {
    uint64_t base, size;
    char *bytes;
};

enum { EVERY_DEVICE = (1 << MOST_DEVICES) - 1 };

struct backing *backing_create(uint64_t size, int device);
/* As backing_create, for memory that counts against the device's. */
CUresult backing_allocate(uint64_t size, int device, struct backing **backing);
/* Takes back what the device's pool does not need, if there is no room otherwise. */
CUresult check_room(uint64_t size, int device);
/* Adds to the device's used bytes. The sum wraps, so a negated size subtracts. */
void charge_device(int device, uint64_t bytes);
void backing_charge(struct backing *backing, bool charged);
/* Turns the contents back into garbage. */
void backing_forget(struct backing *backing);
void backing_release(struct backing *backing);

/* pools.c. A free begins when the host asks for it, and ends when it has run. */
CUresult pool_allocate(int device, uint64_t size);
void pool_begin_free(int device, uint64_t size);
void pool_end_free(int device, uint64_t size);
void pool_trim(int device, uint64_t kept);
/* As backing_charge, for what a graph allocates, which comes from no pool. */
void charge_graph_memory(struct backing *backing, bool charged);

/* Fresh addresses, with a gap before them, aligned to the power of two `alignment` and no more. */
uint64_t take_addresses(uint64_t size, uint64_t alignment);

/* A region owns one reference to its backing. Pointers to regions last until the next add or remove. */
void region_add(struct region region);
void region_remove(uint64_t base);
struct region *region_at(uint64_t address);
/* The device whose memory is at that address, or -1. */
int device_holding(uint64_t address);
bool regions_overlap(uint64_t base, uint64_t size);

/* Whether all of the range is open to `device`. Only adjacent mappings can be crossed. */
bool range_accessible(uint64_t base, uint64_t size, int device, bool write);
bool window_at(uint64_t address, int device, bool write, struct window *window);

#endif
