#include "workload.h"

#include "scenario.h"

enum { LONGEST = 48, COMMON_LENGTHS = 3, ITERATIONS = 12 };
enum { TRIPLE, FIVEFOLD, DONATING, SCALED, WEIGHTED };

static uint32_t choose(workload *self, uint32_t choices) {
    self->random = self->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(self->random >> 33) % choices;
}

static gtree_status renew_function(workload *self, size_t index) {
    static const uint32_t donated[] = {GTREE_INPUT_DONATED};
    static const gtree_function_desc descs[WORKLOAD_FUNCTIONS] = {
        [TRIPLE] = {GTREE_SIZED(gtree_function_desc), "triple", triple, NULL, 1, 1},
        [FIVEFOLD] = {GTREE_SIZED(gtree_function_desc), "fivefold", fivefold, NULL, 1, 1},
        [DONATING] = {GTREE_SIZED(gtree_function_desc), "donating", triple, NULL, 1, 1,
                      .input_flags = donated},
        [SCALED] = {GTREE_SIZED(gtree_function_desc), "scaled", scaled, NULL, 1, 1, 1},
        [WEIGHTED] = {GTREE_SIZED(gtree_function_desc), "weighted", weighted, NULL, 2, 1},
    };
    gtree_function_release(self->functions[index]);
    self->functions[index] = NULL;
    return gtree_function_create(self->runtime, &descs[index], &self->functions[index]);
}

/* The budgets are small, so that even a short soak fills them early. */
gtree_status workload_start(workload *self) {
    GTREE_TRY(gtree_runtime_create(NULL, &self->runtime));
    GTREE_TRY(test_ops_register(self->runtime));
    for (uint32_t i = 0; i < 2; i++)
        GTREE_TRY(gtree_stream_create(self->runtime, self->device,
                                      &(gtree_stream_desc){GTREE_SIZED(gtree_stream_desc),
                                                           i ? GTREE_STREAM_LAZY : 0, .max_recordings = 96,
                                                           .max_tapes = 48, .max_trie_nodes = 128},
                                      &self->streams[i]));
    for (size_t i = 0; i < WORKLOAD_FUNCTIONS; i++) GTREE_TRY(renew_function(self, i));
    return known_create(self->streams[0], LONGEST, 1000, &self->weights);
}

/* Replaces x with a function of it. */
static gtree_status call_one(workload *self, uint32_t which, known w, known *x) {
    gtree_stream *on = self->streams[0];
    gtree_function *function = self->functions[which];
    const known before = *x;
    self->calls++;
    GTREE_TRY(which == SCALED     ? known_scaled(on, function, before, choose(self, 1000), x)
              : which == WEIGHTED ? known_weighted(on, function, before, w, x)
                                  : known_call(on, function, before, which == FIVEFOLD ? 5 : 3, x));
    if (which != DONATING) gtree_tensor_release(before.tensor);
    return GTREE_OK;
}

/* Holds x for some rounds, and checks the one that it displaces. */
static gtree_status hold(workload *self, known x) {
    known *place = &self->held[choose(self, HELD)];
    const known displaced = *place;
    *place = x;
    if (!displaced.tensor) return GTREE_OK;
    if (self->leaks) gtree_tensor_retain(displaced.tensor);
    return known_consume(self->streams[0], displaced);
}

static gtree_status call_functions(workload *self, known w) {
    known x;
    GTREE_TRY(
        known_create(self->streams[0], gtree_tensor_layout(w.tensor)->elements, choose(self, 1000), &x));
    for (int i = 0; i < ITERATIONS; i++) {
        GTREE_TRY(call_one(self, SCALED, w, &x));
        GTREE_TRY(call_one(self, choose(self, 3), w, &x));
        if (!choose(self, 4)) GTREE_TRY(call_one(self, WEIGHTED, w, &x));
        if (choose(self, 3)) GTREE_TRY(gtree_stream_step(self->streams[0]));
    }
    return hold(self, x);
}

static gtree_status defer_ops(workload *self, known w) {
    gtree_stream *on = self->streams[1];
    known x, y;
    GTREE_TRY(known_create(on, gtree_tensor_layout(w.tensor)->elements, choose(self, 1000), &x));
    for (int i = 0; i < ITERATIONS / 2; i++) {
        for (uint32_t ops = 2 + choose(self, 2); ops; ops--, self->calls++) {
            GTREE_TRY(known_mix(on, x, ops == 1 ? 2 * choose(self, 1000) + 1 : 3, w, &y));
            gtree_tensor_release(x.tensor);
            x = y;
        }
        GTREE_TRY(gtree_stream_step(on));
    }
    return known_consume(on, x);
}

/* A stream that lasts for one request. */
static gtree_status visit(workload *self) {
    gtree_stream *on;
    known y;
    GTREE_TRY(gtree_stream_create(self->runtime, self->device, NULL, &on));
    self->calls++;
    gtree_status status = known_call(on, self->functions[TRIPLE], self->weights, 3, &y);
    if (status == GTREE_OK) status = known_consume(on, y);
    gtree_stream_destroy(on);
    return status;
}

gtree_status workload_round(workload *self) {
    const int64_t length = 1 + choose(self, choose(self, 8) ? COMMON_LENGTHS : LONGEST);
    known w = self->weights;
    GTREE_TRY(gtree_tensor_slice(self->streams[0], w.tensor, 0, 0, length, &w.tensor));
    gtree_status status = call_functions(self, w);
    if (status == GTREE_OK) status = defer_ops(self, w);
    gtree_tensor_release(w.tensor);
    GTREE_TRY(status);
    if (++self->rounds % 16 == 0) GTREE_TRY(visit(self));
    return self->rounds % 128 ? GTREE_OK : renew_function(self, choose(self, WORKLOAD_FUNCTIONS));
}

void workload_end(workload *self) {
    for (size_t i = 0; i < HELD; i++) gtree_tensor_release(self->held[i].tensor);
    gtree_tensor_release(self->weights.tensor);
    for (size_t i = 0; i < WORKLOAD_FUNCTIONS; i++) gtree_function_release(self->functions[i]);
    for (size_t i = 0; i < 2; i++) gtree_stream_destroy(self->streams[i]);
    gtree_runtime_release(self->runtime);
}
