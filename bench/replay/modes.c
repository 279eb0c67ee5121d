/* One workload, four ways. All but `lazy` share a stream and tensors, so they meet the same cache conflicts.
 */
#include "direct.h"
#include "results.h"

const char *const mode_names[MODES] = {"eager", "lazy", "replay", "direct"};

typedef struct contest {
    model plain, lazy;
    model *models[DIRECT]; /* Each of these three subjects' state is a pointer to its entry. */
    direct by_hand;
    gtree_tensor *out, *scratch;
    subject subjects[MODES];
    size_t count;
} contest;

static inline gtree_status call_once(const model *self, int mode, gtree_tensor **out) {
    if (mode == REPLAY)
        return gtree_call(self->stream, self->function, self->inputs, self->input_count, out, 1);
    GTREE_TRY(model_apply(self, self->inputs, out));
    const gtree_status status = mode == LAZY ? gtree_stream_step(self->stream) : GTREE_OK;
    if (status != GTREE_OK) gtree_tensor_release(*out);
    return status;
}

static inline gtree_status call_many(void *state, int mode, int64_t calls) {
    const model *self = *(model **)state;
    for (gtree_tensor *out; calls--; gtree_tensor_release(out)) GTREE_TRY(call_once(self, mode, &out));
    return GTREE_OK;
}

static gtree_status run_eager(void *state, int64_t calls) {
    return call_many(state, EAGER, calls);
}

static gtree_status run_lazy(void *state, int64_t calls) {
    return call_many(state, LAZY, calls);
}

static gtree_status run_replay(void *state, int64_t calls) {
    return call_many(state, REPLAY, calls);
}

static gtree_status address_of(const contest *self, gtree_tensor *tensor, float **address) {
    void *found = NULL;
    if (tensor) GTREE_TRY(gtree_tensor_address(self->plain.stream, tensor, &found));
    *address = found;
    return GTREE_OK;
}

static gtree_status find_addresses(contest *self) {
    model *of = self->by_hand.of = &self->plain;
    GTREE_TRY(gtree_tensor_create(of->stream, GTREE_SHAPE(GTREE_F32, of->kind->width), NULL, &self->out));
    GTREE_TRY(gtree_tensor_create(of->stream, GTREE_SHAPE(GTREE_F32, of->kind->width), NULL, &self->scratch));
    for (size_t i = 0; i < of->input_count; i++)
        GTREE_TRY(address_of(self, of->inputs[i], &self->by_hand.inputs[i]));
    for (int i = 0; i < of->kind->layers; i++) {
        GTREE_TRY(address_of(self, of->weights[i], &self->by_hand.weights[i]));
        GTREE_TRY(address_of(self, of->biases[i], &self->by_hand.biases[i]));
    }
    GTREE_TRY(address_of(self, self->scratch, &self->by_hand.scratch));
    return address_of(self, self->out, &self->by_hand.out);
}

static gtree_status add_direct(const bench *on, contest *self, cost *found) {
    subject by_hand = {bench_is_on(on, "cpu") ? direct_cpu_run : NULL, model_wait, &self->by_hand, found};
#ifdef BENCH_HAS_CUDA
    if (bench_is_on(on, "cuda")) by_hand.run = direct_cuda_run;
#endif
    *found = cost_unknown();
    if (!by_hand.run) return GTREE_OK;
    self->subjects[self->count++] = by_hand;
    GTREE_TRY(find_addresses(self));
#ifdef BENCH_HAS_CUDA
    if (bench_is_on(on, "cuda")) return direct_cuda_create(on, &self->by_hand);
#endif
    return GTREE_OK;
}

static gtree_status check_mode(contest *self, int mode) {
    model *each = mode == LAZY ? &self->lazy : &self->plain;
    for (size_t i = 0; i < each->input_count; i++) GTREE_TRY(model_change_input(each, i, each->inputs[i]));
    GTREE_TRY(gtree_stream_step(each->stream));
    if (mode == DIRECT) {
        GTREE_TRY(self->subjects[DIRECT].run(&self->by_hand, 1));
        return model_check(each, mode_names[mode], self->out);
    }
    gtree_statistics before;
    gtree_tensor *out;
    GTREE_TRY(model_statistics(each, &before));
    GTREE_TRY(call_once(each, mode, &out));
    const gtree_status status = model_check(each, mode_names[mode], out);
    gtree_tensor_release(out);
    return status != GTREE_OK || mode == EAGER ? status
                                               : model_expect_replays(each, mode_names[mode], &before);
}

static gtree_status hold_contest(const bench *on, const workload *kind, contest *self, cost found[MODES]) {
    gtree_status (*const runs[DIRECT])(void *, int64_t) = {run_eager, run_lazy, run_replay};
    gtree_statistics plain, lazy;
    GTREE_TRY(model_create(on, kind, 0, &self->plain));
    GTREE_TRY(model_create(on, kind, GTREE_STREAM_LAZY, &self->lazy));
    for (int mode = 0; mode < DIRECT; mode++) {
        self->models[mode] = mode == LAZY ? &self->lazy : &self->plain;
        self->subjects[self->count++] = (subject){runs[mode], model_wait, &self->models[mode], &found[mode]};
    }
    GTREE_TRY(add_direct(on, self, &found[DIRECT]));
    GTREE_TRY(settle(self->subjects, self->count));
    GTREE_TRY(model_statistics(&self->plain, &plain));
    GTREE_TRY(model_statistics(&self->lazy, &lazy));
    GTREE_TRY(measure(on, self->subjects, self->count));
    GTREE_TRY(model_expect_replays(&self->plain, mode_names[REPLAY], &plain));
    GTREE_TRY(model_expect_replays(&self->lazy, mode_names[LAZY], &lazy));
    for (int mode = 0; mode < (int)self->count; mode++) GTREE_TRY(check_mode(self, mode));
    return GTREE_OK;
}

gtree_status measure_modes(const bench *on, const workload *kind, cost found[MODES]) {
    contest self = {0};
    const gtree_status status = hold_contest(on, kind, &self, found);
#ifdef BENCH_HAS_CUDA
    direct_cuda_destroy(&self.by_hand);
#endif
    gtree_tensor_release(self.out);
    gtree_tensor_release(self.scratch);
    model_destroy(&self.lazy);
    model_destroy(&self.plain);
    return status;
}
