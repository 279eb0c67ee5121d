/* Tensors and storages as the core sees them.
 *
 * A storage contains its base tensor, and the two share one count; every other tensor is a view, which
 * holds one reference to the storage. Handles belong to the stream that made them and return to it for reuse.
 */
#ifndef GTREE_TENSOR_STORAGE_H
#define GTREE_TENSOR_STORAGE_H

#include "tensor/layout.h"

#include <graphtree/tensor.h>
#include <stdatomic.h>

#define RELAXED(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define SET_RELAXED(atomic, value) atomic_store_explicit(&(atomic), (value), memory_order_relaxed)

/* Pool ranges and cached blocks start at multiples of this. */
enum { BLOCK_ALIGNMENT = 256 };

/* In a word of live bits: the stream is destroyed, so a storage that dies frees its own handle. */
#define POOL_CLOSED (UINT64_C(1) << 63)

typedef struct storage storage;

struct gtree_tensor {
    atomic_uint references;
    uint32_t scope_depth; /* Of the scope that owns one reference; 0 if none does. */
    storage *storage;
    uint64_t offset;
    gtree_stream *home;
    uint64_t id;
    uint64_t origin;        /* In a trace, says which input this is a view of. See stream_origin. */
    gtree_tensor *next;     /* In its scope, or among the returned or spare handles. */
    gtree_tensor *previous; /* In its scope. */
    uint32_t scope_retains; /* References that the host took while it was in the scope. */
    gtree_layout layout;
};

typedef struct location {
    void *memory;
    uint64_t offset;
    /* Equal only for the same byte. It is the real address where the backend has pointers. */
    uint64_t address;
} location;

static inline location location_plus(location start, uint64_t bytes) {
    return (location){start.memory, start.offset + bytes, start.address + bytes};
}

typedef enum residence {
    PLACE_NONE,     /* It needs no memory, or is about to be given some. */
    PLACE_POOL,     /* A slot of its stream's pool. */
    PLACE_CACHE,    /* A block of the caching allocator. */
    PLACE_BORROWED, /* Memory that `give_back` returns: the host's, or an arena's. */
    PLACE_TRACED,   /* A buffer of the trace in progress. */
    PLACE_DEFERRED, /* A result of work that a lazy stream has not submitted. */
    PLACE_ESCAPED,  /* Its trace has ended. */
    PLACE_FAILED,   /* The work that would have computed it failed. */
} residence;

/* A stream other than its home that has used a storage. */
typedef struct guest {
    struct guest *next;
    _Atomic(gtree_stream *) stream; /* Changes under the device's lock. */
    atomic_uchar deferred;
} guest;

struct storage {
    gtree_tensor base;
    /* Its home, while it is ready and no other stream has used it: then using it there needs no check. */
    _Atomic(gtree_stream *) exclusive;
    location at;
    uint64_t size;
    atomic_uint_fast64_t version;
    residence place;
    uint32_t index;      /* Its number in the home stream's trace or deferred work. */
    atomic_bool special; /* It has guests, a watcher or a lender, or is exposed: dying takes the slow path. */
    atomic_bool exposed; /* The host can reach the memory by itself. */
    bool is_on_host;     /* It is exposed, and the host can load and store there. */
    atomic_uchar deferred;   /* The gtree_access of its home stream's deferred work. */
    atomic_uint pins;        /* Tapes that are bound to its address. */
    _Atomic(guest *) guests; /* Grows under the device's lock. */
    gtree_weak *weak;        /* Under the process lock. */
    union {
        struct {
            _Atomic uint64_t
                *live; /* Dying clears `bit` here, which frees the range and leaves the handle to the slot. */
            uint64_t bit;
            struct slot *slot;
            uint64_t step; /* In which it was made. */
        } pool;
        struct {
            uint32_t size_class;
            uint64_t constant_hash; /* Of the data, if it holds a trace's upload; otherwise 0. */
        } cache;
        struct {
            void (*give_back)(void *user);
            void *user;
            /* The lender reuses the memory on the same stream only, so it need not wait for the device. */
            bool in_stream_order;
        } borrowed;
    };
};

static inline bool tensor_is_base(const gtree_tensor *tensor) {
    return tensor == &tensor->storage->base;
}

static inline uint64_t tensor_address(const gtree_tensor *tensor) {
    return tensor->storage->at.address + tensor->offset;
}

static inline uint32_t tensor_alignment(const gtree_tensor *tensor) {
    return alignment_of(tensor_address(tensor));
}

static inline location tensor_location(const gtree_tensor *tensor) {
    return location_plus(tensor->storage->at, tensor->offset);
}

static inline void storage_count_writes(storage *self, uint64_t writes) {
    SET_RELAXED(self->version, RELAXED(self->version) + writes);
}

/* The host knows its address from now on. Only its home moves a storage, and any other stream that uses it
 * has pinned it already. */
static inline void storage_expose(storage *self) {
    self->exposed = self->special = true;
}

static inline bool storage_is_pinned(storage *self) {
    return self->exposed || self->pins || self->guests;
}

/* Whether anything but one reference of the caller's leads to the storage. */
static inline bool storage_is_held(storage *self) {
    return atomic_load_explicit(&self->base.references, memory_order_acquire) > 1;
}

/* The core's own references, which scopes do not count. */
static inline gtree_tensor *tensor_hold(gtree_tensor *tensor) {
    atomic_fetch_add_explicit(&tensor->references, 1, memory_order_relaxed);
    return tensor;
}
void tensor_drop(gtree_tensor *tensor);

/* Fails if the last reference has gone. */
bool storage_try_hold(storage *self);

/* Tells a dying storage's weak references. */
void weak_expire(storage *self);

#endif
