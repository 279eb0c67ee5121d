/* All that the example knows about recording is in `call` and `create_stage`. The rest is the same in every
 * mode. */
#include "trainer.h"

static const double TEMPERATURE = 0.6;

/* The library calls this once, to trace the stage. The parameter is only a placeholder then. */
static gtree_status body(gtree_stream *stream, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    const stage *traced = user;
    gtree_scalar parameter;
    GTREE_TRY(gtree_body_parameter(stream, 0, &parameter));
    return traced->run(stream, traced->net, in, out, parameter);
}

/* Every input is donated: the caller gives up its reference, so backward can overwrite an activation as soon
 * as it has read it. */
static gtree_status create_stage(gtree_runtime *runtime, stage *made) {
    uint32_t flags[ACTIVATIONS];
    for (uint32_t i = 0; i < made->inputs; i++) flags[i] = GTREE_INPUT_DONATED;
    const gtree_function_desc desc = {GTREE_SIZED(gtree_function_desc),
                                      .name = made->name,
                                      .body = body,
                                      .user = made,
                                      .input_count = made->inputs,
                                      .output_count = made->outputs,
                                      .parameter_count = 1,
                                      .input_flags = flags};
    return gtree_function_create(runtime, &desc, &made->function);
}

/* Runs a stage, and takes over the caller's references to its inputs. */
static gtree_status call(trainer *self, int which, gtree_tensor *const *in, gtree_tensor **out,
                         double value) {
    const stage *called = &self->stages[which];
    const gtree_scalar parameter = gtree_real(value);
    if (called->function) { /* A warm-up, then a recording, then one submission for each call. */
        const gtree_call_desc desc = {GTREE_SIZED(gtree_call_desc),
                                      .function = called->function,
                                      .inputs = in,
                                      .input_count = called->inputs,
                                      .outputs = out,
                                      .output_count = called->outputs,
                                      .parameters = &parameter,
                                      .parameter_count = 1};
        return gtree_call_with(self->stream, &desc);
    }
    gtree_status status = gtree_scope_begin(self->stream);
    if (status ==
        GTREE_OK) { /* Op by op. A lazy stream defers the ops, and replays what it has seen before. */
        status = called->run(self->stream, called->net, in, out, parameter);
        const gtree_status ended =
            gtree_scope_end(self->stream, out, status == GTREE_OK ? called->outputs : 0);
        if (status == GTREE_OK) status = ended;
    }
    for (uint32_t i = 0; i < called->inputs; i++) gtree_tensor_release(in[i]);
    return status;
}

gtree_status trainer_create(const options *chosen, const corpus *text, trainer *self) {
    static const float blank[BATCH * HIDDEN];
    *self = (trainer){.text = text,
                      .stages = {
                          [FORWARD] = {"forward", model_forward, 1, ACTIVATIONS + 1, &self->net},
                          [BACKWARD] = {"backward", model_backward, ACTIVATIONS, WEIGHTS, &self->net},
                          [UPDATE] = {"update", model_update, WEIGHTS, 0, &self->net},
                          [EVALUATE] = {"evaluate", model_evaluate, 0, 1, &self->net},
                          [SAMPLE] = {"sample", model_sample, 2, 2, &self->net},
                      }};
    const gtree_stream_desc desc = {GTREE_SIZED(gtree_stream_desc),
                                    .flags = chosen->mode == LAZY ? GTREE_STREAM_LAZY : 0};
    GTREE_TRY(gtree_runtime_create(NULL, &self->runtime));
    GTREE_TRY(gtree_stream_create(self->runtime, chosen->device, &desc, &self->stream));
    for (int i = 0; chosen->mode == REPLAY && i < STAGES; i++)
        GTREE_TRY(create_stage(self->runtime, &self->stages[i]));
    GTREE_TRY(model_create(self->stream, text->alphabet, chosen->seed, &self->net));
    GTREE_TRY(gtree_tensor_create(self->stream, GTREE_SHAPE(GTREE_F32, BATCH, HIDDEN), blank, &self->hidden));
    return gtree_stream_step(self->stream);
}

void trainer_destroy(trainer *self) {
    gtree_tensor_release(self->hidden);
    model_destroy(&self->net);
    for (int i = 0; i < STAGES; i++) gtree_function_release(self->stages[i].function);
    gtree_stream_destroy(self->stream);
    gtree_runtime_release(self->runtime);
}

/* Each of the batch's places starts in its own part of the passage, and moves on by TIME with each step. */
static gtree_status upload(trainer *self, passage part, int64_t step) {
    int32_t characters[TIME + 1][BATCH];
    for (size_t place = 0; place < BATCH; place++) {
        const uint64_t start = place * part.size / BATCH + (uint64_t)step * TIME;
        for (size_t t = 0; t <= TIME; t++) characters[t][place] = part.symbols[(start + t) % part.size];
    }
    return gtree_write(self->stream, self->net.characters, characters, sizeof characters);
}

/* Reads and releases a summed loss, and marks the end of the iteration. */
static gtree_status finish(trainer *self, gtree_status status, gtree_tensor *total, double *loss) {
    float sum = 0;
    if (status == GTREE_OK) status = gtree_read(self->stream, total, &sum, sizeof sum);
    gtree_tensor_release(total);
    *loss = (double)sum / (TIME * BATCH);
    return status == GTREE_OK ? gtree_stream_step(self->stream) : status;
}

gtree_status trainer_train(trainer *self, int64_t step, int64_t steps, double *loss) {
    gtree_tensor *activations[ACTIVATIONS + 1], *gradients[WEIGHTS];
    GTREE_TRY(upload(self, self->text->training, step));
    gtree_tensor *hidden = self->hidden;
    self->hidden = NULL;
    GTREE_TRY(call(self, FORWARD, &hidden, activations, 0));
    /* Holding a result needs no copy and no care: nothing overwrites a tensor that has a reference. */
    self->hidden = gtree_tensor_retain(activations[STATES + TIME]);
    gtree_status status = call(self, BACKWARD, activations, gradients, 0);
    if (status == GTREE_OK) status = call(self, UPDATE, gradients, NULL, model_rate(step, steps));
    return finish(self, status, activations[ACTIVATIONS], loss);
}

/* Evaluation and sampling run between steps. They become branches of the same tree, and share its pool. */
gtree_status trainer_evaluate(trainer *self, double *loss) {
    gtree_tensor *total;
    GTREE_TRY(upload(self, self->text->held_out, 0));
    GTREE_TRY(call(self, EVALUATE, NULL, &total, 0));
    return finish(self, GTREE_OK, total, loss);
}

gtree_status trainer_sample(trainer *self, unsigned char *bytes, size_t size) {
    static const float blank[HIDDEN];
    int32_t characters[SAMPLED] = {[SAMPLED - 1] = self->text->commonest};
    gtree_tensor *state[2] = {NULL, NULL};
    gtree_status status = gtree_tensor_create(self->stream, GTREE_SHAPE(GTREE_F32, HIDDEN), blank, &state[0]);
    if (status == GTREE_OK)
        status = gtree_tensor_create(self->stream, GTREE_SHAPE(GTREE_I32, SAMPLED), characters, &state[1]);
    for (size_t done = 0; status == GTREE_OK && done < size; done += SAMPLED) {
        gtree_tensor *next[2];
        status = call(self, SAMPLE, state, next, TEMPERATURE);
        if (status != GTREE_OK) return status; /* The call has released the state. */
        state[0] = next[0];
        state[1] = next[1];
        status = gtree_read(self->stream, state[1], characters, sizeof characters);
        for (size_t i = 0; i < SAMPLED; i++) bytes[done + i] = self->text->byte_of[(uint8_t)characters[i]];
    }
    gtree_tensor_release(state[0]);
    gtree_tensor_release(state[1]);
    return status == GTREE_OK ? gtree_stream_step(self->stream) : status;
}

gtree_status trainer_checksum(trainer *self, uint64_t *checksum) {
    unsigned char bytes[sizeof(float) * BYTE_VALUES * HIDDEN]; /* The largest weight. */
    *checksum = UINT64_C(0xcbf29ce484222325);
    for (int i = 0; i < WEIGHTS; i++) {
        const size_t size = gtree_tensor_layout(self->net.weights[i])->bytes;
        GTREE_TRY(gtree_read(self->stream, self->net.weights[i], bytes, size));
        for (size_t at = 0; at < size; at++) *checksum = (*checksum ^ bytes[at]) * UINT64_C(0x100000001b3);
    }
    return GTREE_OK;
}
