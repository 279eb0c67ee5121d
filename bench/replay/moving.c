/* What it costs when an input is somewhere else on every call, against the same call with it left in place.
 */
#include "results.h"

enum { PLACES = 64, PLACE_ELEMENTS = 64, NEVER_COPIED = 64 << 20 };

const moving_case moving_cases[MOVING_CASES] = {
    {"few_users", 0, 1, CHAIN_WIDTH * sizeof(float)},
    {"many_users", 1, CHAIN_OPS, CHAIN_WIDTH * sizeof(float)},
    {"large", 1, CHAIN_OPS, NEVER_COPIED},
};

/* The places are views of one storage, a little apart. The ops read the start of the input, so that a large
 * one costs more only if it is copied. */
typedef struct mover {
    model *of; /* Points at `chain`. */
    model chain;
    const moving_case *kind;
    gtree_function *function;
    gtree_tensor *places[PLACES];
    size_t place_count, calls;
} mover;

static gtree_status body(gtree_stream *stream, gtree_tensor *const *inputs, gtree_tensor **outputs,
                         void *user) {
    gtree_tensor *starts[2];
    for (int i = 0; i < 2; i++)
        GTREE_TRY(gtree_tensor_slice(stream, inputs[i], 0, 0, CHAIN_WIDTH, &starts[i]));
    return model_apply(user, starts, &outputs[0]);
}

static gtree_status change_place(mover *self, size_t place) {
    gtree_tensor *start;
    GTREE_TRY(gtree_tensor_slice(self->chain.stream, self->places[place], 0, 0, CHAIN_WIDTH, &start));
    const gtree_status status = model_change_input(&self->chain, self->kind->input, start);
    gtree_tensor_release(start);
    return status;
}

static gtree_status create_places(mover *self) {
    const int64_t elements = self->kind->bytes / (int64_t)sizeof(float);
    gtree_stream *stream = self->chain.stream;
    gtree_tensor *all;
    GTREE_TRY(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_F32, elements + (int64_t)PLACES * PLACE_ELEMENTS),
                                  NULL, &all));
    gtree_status status = GTREE_OK;
    for (size_t i = 0; i < self->place_count && status == GTREE_OK; i++) {
        status = gtree_tensor_slice(stream, all, 0, (int64_t)i * PLACE_ELEMENTS, elements, &self->places[i]);
        if (status == GTREE_OK) status = change_place(self, i);
    }
    gtree_tensor_release(all);
    return status;
}

static gtree_status mover_create(const bench *on, mover *self) {
    const gtree_function_desc desc = {GTREE_SIZED(gtree_function_desc),
                                      self->kind->name,
                                      body,
                                      &self->chain,
                                      .input_count = 2,
                                      .output_count = 1};
    self->of = &self->chain;
    GTREE_TRY(model_create(on, &workloads[CHAIN], 0, &self->chain));
    GTREE_TRY(gtree_function_create(on->runtime, &desc, &self->function));
    return create_places(self);
}

static void mover_destroy(mover *self) {
    for (size_t i = 0; i < PLACES; i++) gtree_tensor_release(self->places[i]);
    gtree_function_release(self->function);
    model_destroy(&self->chain);
}

/* The number of places is a power of two. */
static size_t next_place(const mover *self) {
    return self->calls & (self->place_count - 1);
}

static gtree_status call_once(mover *self, gtree_tensor **out) {
    gtree_tensor *inputs[] = {self->chain.inputs[0], self->chain.inputs[1]};
    inputs[self->kind->input] = self->places[next_place(self)];
    self->calls++;
    return gtree_call(self->chain.stream, self->function, inputs, 2, out, 1);
}

static gtree_status run(void *state, int64_t calls) {
    for (gtree_tensor *out; calls--; gtree_tensor_release(out)) GTREE_TRY(call_once(state, &out));
    return GTREE_OK;
}

static gtree_status check(mover *self) {
    gtree_tensor *out;
    GTREE_TRY(change_place(self, next_place(self)));
    GTREE_TRY(call_once(self, &out));
    const gtree_status status = model_check(&self->chain, self->kind->name, out);
    gtree_tensor_release(out);
    return status;
}

static gtree_status compare(const bench *on, mover *still, mover *moving, moving_result *found) {
    subject subjects[] = {{run, model_wait, still, &found->still}, {run, model_wait, moving, &found->moving}};
    gtree_statistics before, after;
    GTREE_TRY(mover_create(on, still));
    GTREE_TRY(mover_create(on, moving));
    GTREE_TRY(settle(subjects, LENGTH(subjects)));
    GTREE_TRY(model_statistics(&moving->chain, &before));
    GTREE_TRY(measure(on, subjects, LENGTH(subjects)));
    GTREE_TRY(check(still));
    GTREE_TRY(check(moving));
    GTREE_TRY(model_expect_replays(&moving->chain, moving->kind->name, &before));
    GTREE_TRY(model_statistics(&moving->chain, &after));
    const double calls = (double)(after.calls - before.calls);
    found->patches = (double)(after.patches - before.patches) / calls;
    found->bytes_copied = (double)(after.bytes_copied - before.bytes_copied) / calls;
    if (moving->kind->bytes >= NEVER_COPIED && after.bytes_copied)
        return gtree_fail(GTREE_MISMATCH, "the input of %d bytes was copied", NEVER_COPIED);
    return GTREE_OK;
}

gtree_status measure_moving(const bench *on, const moving_case *kind, moving_result *found) {
    mover still = {.kind = kind, .place_count = 1}, moving = {.kind = kind, .place_count = PLACES};
    const gtree_status status = compare(on, &still, &moving, found);
    mover_destroy(&still);
    mover_destroy(&moving);
    return status;
}
