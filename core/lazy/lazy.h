/* Lazy streams: calls follow a trie of the sequences seen, and a flush hands the path to the tree as one
 * tape.
 *
 * Each trie node keeps a fragment, which is the tape of its one call with the operands as inputs. A hit only
 * notes which tensors flow where. Fragments are joined when a path is flushed for the first time. */
#ifndef GTREE_LAZY_LAZY_H
#define GTREE_LAZY_LAZY_H

#include "tree/tree.h"

/* An operand is two words: which value it is a view of, and then its offset in a result or its alignment as
 * an input. */
enum { OPERAND_WORDS = 2, IS_RESULT = 1 };

/* Where to find the handle that an operand is expected to be: one of the two indices, or neither, is not
 * NONE. */
typedef struct shortcut {
    uint32_t result, input;
    uint32_t flags;
} shortcut;

typedef struct trie_node {
    struct trie_node *child; /* The latest hit. The others are found by their hash. */
    struct trie_node *parent;
    const void *identity;
    const gtree_op_desc *op; /* If it is one. */
    tape *fragment;
    bool is_repeatable; /* Comparing its words, layouts and the bits of its scalars is enough. */
    uint32_t word_count, scalar_count;
    uint64_t parameters; /* A bit for each scalar that has become one. */
    uint64_t used;       /* The flush in which it was last passed. */
    uint64_t overlaps;
    uint64_t born;
    size_t path_weight; /* Of the tape that ends here: its commands, or a quarter of its tensors if that is
                           more. */
    uint64_t id;
    uint64_t hash;
    uint32_t child_count;
    uint32_t changes;      /* How often its scalars have been seen to differ. */
    bool was_clear;        /* Of its outside tensors, when it was made. */
    bool follows_outsides; /* It or an ancestor has outside tensors, which take numbers among the inputs that
                              the path does not fix. */
    bool is_doomed;
    gtree_scalar *scalars;
    shortcut *shortcuts; /* For each operand. */
    uint64_t words[];
} trie_node;

/* One deferred call. */
typedef struct step {
    const void *identity; /* The op, or the kind of command. */
    const char *name;
    gtree_tensor *const *operands;
    uint32_t operand_count;
    uint32_t word_count; /* In lazy->words: the operands', and then whatever else must be equal. */
    const gtree_scalar *scalars;
    uint32_t scalar_count;
    uint32_t output_count;
    uint64_t eligible; /* The scalars that may become parameters. */
    bool (*same_scalars)(const gtree_scalar *a, const gtree_scalar *b, size_t count);
    /* Issues the call again, into a trace. */
    gtree_status (*issue)(gtree_stream *stream, struct step *self, gtree_tensor *const *operands,
                          const gtree_scalar *scalars, gtree_tensor **outputs);
    const void *what, *how;
    const gtree_op_desc *op; /* If it is one. */
    size_t known_inputs;     /* How many there were before it. */
    bool was_issued;
} step;

typedef struct lazy {
    trie_node *cursor;
    uint32_t depth, max_depth;
    uint64_t clock;

    ARRAY(uint64_t) words;
    /* The deferred work's values. Each holds a reference. */
    ARRAY(gtree_tensor *) inputs;
    ARRAY(storage *) results;
    ARRAY(gtree_scalar) parameters;
    table more_inputs;  /* Those that their storage's own index does not lead to. */
    kept_block *blocks; /* Of the native commands that hit. */
    bool touches_host_memory;
    bool has_failed, is_flushing;
    char novelty[MESSAGE_SIZE / 2];

    trie_node *root;
    /* While a new path grows: the node of an older one that differs from the cursor in scalars at most. */
    const trie_node *shadow;
    ARRAY(trie_node *) nodes; /* Oldest first. */
    table by_hash;
    uint64_t last_id;

    /* Room for one command's parts, and for one flush's. */
    ARRAY(gtree_tensor *) operands;
    ARRAY(gtree_scalar) scalars;
    ARRAY(uint32_t) held;
    ARRAY(storage *) held_results;
} lazy;

extern const sink lazy_sink;

/* trie.c */
gtree_status lazy_create(gtree_stream *stream);
void lazy_free(gtree_stream *stream);
/* Makes the cursor's equal child its latest, and makes a node if none is equal. `*needs_flush` asks for a
 * flush and another try. */
gtree_status trie_advance(gtree_stream *stream, step *next, trie_node **found, bool *needs_flush);

uint64_t trie_describe_overlaps(gtree_tensor *const *operands, size_t count);

/* Whether the operands overlap as they did when the node was made, if its op asked about that. */
static inline bool trie_same_overlaps(const trie_node *candidate, gtree_tensor *const *operands,
                                      size_t count) {
    return !candidate->fragment->was_compared ||
           candidate->overlaps == trie_describe_overlaps(operands, count);
}

/* flush.c */
gtree_status lazy_flush(gtree_stream *stream);
/* Forgets the deferred work. Results that have no memory by now never will. */
void lazy_forget(gtree_stream *stream);
/* Lets go of the inputs after the first `count`, which no deferred call uses. */
void lazy_truncate_inputs(gtree_stream *stream, size_t count);

/* join.c: the finished tape of the path to the cursor, with the held results as its results. */
gtree_status lazy_join(gtree_stream *stream, tape **joined);

static inline uint64_t lazy_input_key(const gtree_tensor *tensor) {
    return hash_word((uintptr_t)tensor->storage, tensor->offset);
}

#endif
