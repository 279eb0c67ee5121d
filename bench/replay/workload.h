/* The workloads, which bench/peers.py also defines: their data, their ops and their right answers. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "measure.h"

enum { CHAIN_OPS = 256, CHAIN_WIDTH = 16, MLP_LAYERS = 32, MLP_WIDTH = 64 };

/* With layers: x = relu(linear(x)) for each. Without: x = x + w and x = x * w by turns. */
typedef struct workload {
    const char *name;
    int ops, width, layers;
} workload;

enum { CHAIN, MLP, ONE, WORKLOADS };
extern const workload workloads[WORKLOADS];

/* The host's copy of what a result depends on. */
typedef struct host_copy {
    float inputs[2][MLP_WIDTH]; /* x and w. */
    float weights[MLP_LAYERS][MLP_WIDTH][MLP_WIDTH], biases[MLP_LAYERS][MLP_WIDTH];
} host_copy;

/* A workload on a stream of its own. */
typedef struct model {
    const workload *kind;
    host_copy *host;
    gtree_stream *stream;
    gtree_function *function;
    size_t input_count;
    gtree_tensor *inputs[2], *weights[MLP_LAYERS], *biases[MLP_LAYERS];
} model;

/* `self` starts zeroed, and needs model_destroy even after a failure. */
gtree_status model_create(const bench *on, const workload *kind, uint32_t stream_flags, model *self);
void model_destroy(model *self);

/* Issues the ops, releasing each result after its use. The function's body is this. */
gtree_status model_apply(const model *self, gtree_tensor *const *inputs, gtree_tensor **out);

/* A subject's `wait`, for a state that starts with a pointer to its model. */
gtree_status model_wait(void *state);

/* Gives `tensor` new values as input `index`, so that a stale result cannot pass the check. */
gtree_status model_change_input(model *self, size_t index, gtree_tensor *tensor);

/* Compares `out` with double-precision arithmetic on the host's values. */
gtree_status model_check(const model *self, const char *mode, gtree_tensor *out);

gtree_status model_statistics(const model *self, gtree_statistics *counts);

/* Fails unless there were calls since `before`, and all of them were replays. */
gtree_status model_expect_replays(const model *self, const char *mode, const gtree_statistics *before);

#endif
