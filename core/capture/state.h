/* The part of a stream that captured functions keep. */
#ifndef GTREE_CAPTURE_STATE_H
#define GTREE_CAPTURE_STATE_H

#include "capture/heap.h"

static inline gtree_layout layout_of_bytes(uint64_t size) {
    return (gtree_layout){
        GTREE_U8, 1, .bytes = size, .elements = (int64_t)size, .shape = {(int64_t)size}, .strides = {1}};
}

/* What an operand points to if its input has no tensor. */
typedef struct borrowed_input {
    location at;
    gtree_layout layout;
} borrowed_input;

typedef struct capture_state {
    capture_heap heap;
    struct invocation *running; /* The captured body that is running, or NULL. */
    bool is_busy;               /* A call is using the heap. */
    size_t unlifted;            /* Signatures whose bodies still run, and so use the heap. */
    size_t dependents;          /* Those of them that rely on the heap's addresses staying the same. */
    /* Room for one call's signature and parameters. */
    ARRAY(uint64_t) words;
    ARRAY(gtree_scalar) parameters;
    ARRAY(borrowed_input) borrowed;
    uint64_t body_runs; /* Of all captured functions. */
} capture_state;

/* Gives the heap back to the device unless something relies on it, and says whether there was any. */
bool capture_give_back_memory(store *home, capture_state *self);

/* The stream is idle, and its tapes are gone. It accepts NULL. */
void capture_state_free(store *home, capture_state *self);

#endif
