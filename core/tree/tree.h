/* A stream's tree of recordings.
 *
 * A routine is a function as one stream knows it; a variant is one signature of it, with its tape; a node is
 * one recording of that tape, at the residence where it was first needed. Whether a node may run depends only
 * on its bindings and on what is live, never on the path, so any path may lead back to it. That is how loops
 * close. */
#ifndef GTREE_TREE_TREE_H
#define GTREE_TREE_TREE_H

#include "tree/pool.h"
#include "tree/slots.h"

#include <graphtree/function.h>
#include <graphtree/tree.h>

enum { DEFAULT_FUNCTION_RECORDINGS = 32 };

struct gtree_function {
    gtree_function_desc desc; /* With its own name and input_flags, and its defaults. */
    gtree_runtime *runtime;
    bool donates;
    atomic_bool is_released;
    atomic_size_t references; /* The host's, and each routine's. */
};

void function_drop(gtree_function *function);

typedef struct routine {
    gtree_function *function; /* NULL for a lazy stream's own work. */
    const char *name;
    uint32_t max_recordings;
    gtree_statistics counts;
    uint64_t replays_at_last_look;
    const struct variant *latest;
    bool is_leaving; /* Only during tree_purge. */
} routine;

typedef struct variant {
    const void *identity; /* The function, or a lazy stream's place in its trie. */
    uint64_t key;
    tape *tape;
    routine *routine;
    uint64_t used;
    bool was_replayed;
    bool reads_values; /* Its body runs on every call, and its tape is only a signature. */
    uint64_t hash;
    void *extra;
    size_t extra_size;
    ARRAY(struct node *) nodes;
    uint8_t *moves; /* For each input, how many new addresses it has been seen at. */
    uint32_t wait,
        backoff; /* Calls until a failed recording is tried again, and the wait after the next failure. */
    char *failure;
} variant;

typedef enum binding {
    BIND_FIXED,   /* By address. */
    BIND_PATCHED, /* The commands that use it are rewritten when it moves. */
    BIND_COPIED,  /* Through a range of the pool. */
} binding;

/* Commands that are submitted together. */
typedef struct piece {
    uint32_t first, count;
    bool is_graph;
    void *graph;
} piece;

/* A donated input whose range the recording reuses. */
typedef struct consumption {
    uint32_t input;
    slot *slot;
} consumption;

typedef struct node {
    struct node *next; /* The one that last ran after it, which is tried first. */
    variant *variant;
    uint64_t *addresses; /* Of each input, when it was last bound. */
    uint8_t *bindings;   /* For each buffer. */
    slot **slots;        /* For each result; NULL if it is empty or delivered outside the pool. */
    slot_mask safe;      /* Slots that are known to lie clear of `written`, or to be consumed. */
    ARRAY(consumption) consumed;
    void *sole_graph; /* Set if a replay is this graph and nothing else. */
    bool is_simple;   /* And its function donates nothing, and returns only new tensors. */
    uint64_t used, replays;

    enum { NODE_NEW, NODE_WARM, NODE_BUILT } state;
    bool has_copies;
    bool is_general; /* It takes inputs anywhere and leaves nothing in the pool. */
    ranges written;
    location *where;          /* For each buffer. */
    ARRAY(uint32_t) movers;   /* Buffers that are not fixed. */
    gtree_scalar *parameters; /* As last bound. */
    gtree_command **commands;
    void *command_room;
    ARRAY(piece) pieces;
    uint32_t *changed; /* Room to list the commands that a call rebinds, and to mark them. */
    bool *is_changed;

    uint64_t id, depth;
    struct node *parent;
    char *reason;
} node;

/* One call of a function, or one flush. */
typedef struct call {
    const void *identity;
    uint64_t key;
    gtree_tensor *const *inputs;
    uint32_t input_count;
    const uint32_t *input_flags; /* NULL if each input has `common_flags`. */
    uint32_t common_flags;
    const gtree_scalar *parameters;
    const void *extra; /* More of the signature. */
    size_t extra_size;
    storage *const *results; /* For the tree to give memory to. */
    bool prepare_only;
    bool inputs_moved; /* Since the node that fits was last bound. */
    bool started;      /* A command has been submitted. */
} call;

typedef struct tree {
    node *cursor;
    slots slots;
    uint64_t clock;
    bool is_watched; /* Each call is verified, timed or not replayed. */
    bool replayed_since_restore;
    bool is_frozen;
    /* Room for any one call's. */
    ARRAY(storage *) results;
    ARRAY(gtree_tensor *) outputs;
    node root;
    pool pool;
    table variants; /* By signature hash. */
    table routines; /* By function. */
    routine lazy;
    gtree_statistics departed; /* The counts of routines that are gone, and of no routine. */
    ARRAY(node *) nodes;       /* Oldest first, so parents come before children. */
    uint64_t last_id;
    uint64_t releases_seen;
    /* It is in use, so its memory is not to be given back. */
    const node *busy_node;
    bool is_moving;                 /* Memory is being found for a result that moves out. */
    char novelty[MESSAGE_SIZE / 2]; /* What is new about the latest tape. */
    char reason[MESSAGE_SIZE];
} tree;

static inline uint32_t call_input_flags(const call *self, uint32_t input) {
    return self->input_flags ? self->input_flags[input] : self->common_flags;
}

/* tree.c: the tree's records. */
gtree_status tree_create(gtree_stream *stream);
gtree_status tree_routine(gtree_stream *stream, gtree_function *function, routine **found);
/* Takes a finished tape, even if it fails. */
gtree_status tree_add_variant(gtree_stream *stream, routine *owner, const call *first, tape *traced,
                              variant **added);
/* The stream is idle. The pool lasts until its last result dies. */
void tree_close(gtree_stream *stream);
/* The stream's `vacate`, once it is taken apart. */
void tree_vacate(gtree_stream *stream);

/* evict.c: budgets, and giving memory back. */
void node_free(gtree_stream *stream, node *self);
void node_drop_graphs(gtree_stream *stream, node *self);
void tree_evict_node(gtree_stream *stream, node *victim);
void tree_make_room_for_node(gtree_stream *stream, variant *owner);
void tree_make_room_for_variant(gtree_stream *stream);
/* Drops the routines of released functions, or all of them. */
void tree_purge(gtree_stream *stream, bool everything);
/* Gives back the chunks in which nothing lives, and evicts the nodes that use them. */
gtree_status tree_shrink_pool(gtree_stream *stream);
/* The bytes that tree_shrink_pool would keep. */
gtree_status tree_needed_bytes(const tree *self, uint64_t *bytes);
bool tree_relieve(gtree_stream *stream);

/* move.c */
/* Copies a slot's tenant out of the pool, unless it has died or been pinned meanwhile. */
gtree_status tree_move_out(gtree_stream *stream, slot *home, gtree_statistics *payer);
/* Moves out the results that alone keep a mostly empty chunk, where that would free `least_gain` bytes. It
 * does nothing while a node depends on where they are. */
void tree_move_stragglers(gtree_stream *stream, uint64_t least_gain);

/* miss.c: what to do when no node fits. */
/* Finds, makes way for or records a node. `*found` is NULL, with the reason given, if the call must run
 * command by command. */
gtree_status tree_resolve(gtree_stream *stream, variant *wanted, call *now, node **found);
/* Notes the failure in the thread's message, and starts a wait. */
void variant_back_off(gtree_stream *stream, variant *self);
/* Counts down the wait after a failure. True, with the reason given, while it lasts. */
bool variant_is_waiting(gtree_stream *stream, variant *self);

/* record.c */
gtree_status tree_record(gtree_stream *stream, variant *wanted, const call *now, bool general, node **made);

/* graphs.c: a node's commands, and the backend's graphs of them. */
gtree_status node_bind_commands(gtree_stream *stream, node *self, const gtree_scalar *parameters);
gtree_status node_build(gtree_stream *stream, node *self, const call *now);
void node_rebind(gtree_stream *stream, node *self, const call *now);
gtree_status node_submit(gtree_stream *stream, node *self);

/* trial.c */
/* Fails if a native command cannot be captured, and marks all such. It touches no tensor's memory. */
gtree_status node_try_native_commands(gtree_stream *stream, const node *about, const call *now);

/* run.c */
/* Runs a call by any means. `fitting` may be NULL. */
gtree_status tree_run(gtree_stream *stream, variant *wanted, node *fitting, call *now);

/* reason.c: what a person is told. */
void tree_explain(gtree_stream *stream, const routine *about, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Explains why no node of the variant fits. */
void tree_explain_miss(gtree_stream *stream, const variant *wanted, const call *now, const char *consequence);
void tree_describe_novelty(gtree_stream *stream, const routine *about, const call *now);
void tree_warn_if_restless(gtree_stream *stream, routine *about);

/* verify.c: checks the invariants before a node runs, and poisons what is dead. */
gtree_status tree_verify(gtree_stream *stream, const node *next);

#endif
