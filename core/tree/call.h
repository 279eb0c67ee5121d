/* One call of a function, or one flush of a lazy stream, on its way through the tree. */
#ifndef GTREE_TREE_CALL_H
#define GTREE_TREE_CALL_H

#include "tape/operand.h"

/* All that chooses a tape, together with how the inputs are aligned and overlap. */
typedef struct signature {
    const void *identity; /* The function, or a lazy stream's place in its trie. */
    uint64_t key;
    const void *extra; /* Further bytes that must be equal. */
    size_t extra_size;
} signature;

typedef struct call {
    /* The caller sets these. */
    signature signature;
    const operand *inputs;
    const gtree_scalar *parameters;
    /* The tree calls this when no node fits, and on every call while it verifies. It adds a variant if the
     * call has none. It leaves `variant` NULL if it fails, or if it has done the call's work by itself. */
    gtree_status (*trace)(struct call *self);
    /* The storages that get the tape's results. If this is NULL the tree makes them, and they are the
     * caller's even if the call then fails. */
    storage *const *results;
    uint32_t input_count;
    bool prepare_only;
    bool needs_node;  /* Without one it is declined, and does not run command by command. */
    bool is_admitted; /* The caller has called store_use for everything that the tape touches. */

    /* The tree sets these. */
    bool started;     /* A command has been submitted. */
    bool is_new_node; /* This call recorded `node`. */
    bool is_declined;
    struct variant *variant;
    struct node *node; /* NULL if no recording fits. */
} call;

/* Keeps the inputs from being moved out of the pool, or stops doing so. */
static inline void call_pin_inputs(const call *self, bool pins) {
    for (const operand *each = self->inputs; each != END_OF(self->inputs, self->input_count); each++)
        if (each->tensor) each->tensor->storage->ties.pins += pins ? 1U : -1U;
}

static inline uint64_t call_hash(const call *self) {
    uint64_t hash = hash_word((uintptr_t)self->signature.identity, self->signature.key);
    for (uint32_t i = 0; i < self->input_count; i++) hash = layout_hash(hash, self->inputs[i].layout);
    return self->signature.extra_size ? hash_bytes(hash, self->signature.extra, self->signature.extra_size)
                                      : hash;
}

#endif
