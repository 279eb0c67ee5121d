/* Builds a workload from random numbers, runs it through nn, and checks its result. */
#include "workload.h"

#include <graphtree/nn.h>

#include <math.h>
#include <stdlib.h>

const workload workloads[WORKLOADS] = {
    [CHAIN] = {"chain", CHAIN_OPS, CHAIN_WIDTH},
    [MLP] = {"mlp", 2 * MLP_LAYERS, MLP_WIDTH, MLP_LAYERS},
    [ONE] = {"one", 1, CHAIN_WIDTH},
};

static unsigned short random_state[3] = {1, 2, 3};

static void draw_uniform(float *to, int count, double least) {
    for (int i = 0; i < count; i++) to[i] = (float)(least + (1 - least) * erand48(random_state));
}

static void draw_normal(float *to, int count, double deviation) {
    for (int i = 0; i < count; i++) {
        const double radius = sqrt(-2 * log(1 - erand48(random_state)));
        to[i] = (float)(deviation * radius * cos(2 * M_PI * erand48(random_state)));
    }
}

/* The ranges keep every value clear of overflow and of the subnormals, which are slow. */
gtree_status model_change_input(model *self, size_t index, gtree_tensor *tensor) {
    float *input = self->host->inputs[index];
    if (self->kind->layers)
        draw_normal(input, MLP_WIDTH, 1);
    else
        draw_uniform(input, CHAIN_WIDTH, index ? 0.99 : 0.5);
    return gtree_write(self->stream, tensor, input, self->kind->width * sizeof *input);
}

static gtree_status create_layer(model *self, int layer) {
    float *bias = self->host->biases[layer];
    for (int row = 0; row < MLP_WIDTH; row++)
        draw_normal(self->host->weights[layer][row], MLP_WIDTH, sqrt(2.0 / MLP_WIDTH));
    draw_normal(bias, MLP_WIDTH, 0.1);
    GTREE_TRY(gtree_tensor_create(self->stream, GTREE_SHAPE(GTREE_F32, MLP_WIDTH, MLP_WIDTH),
                                  self->host->weights[layer], &self->weights[layer]));
    return gtree_tensor_create(self->stream, GTREE_SHAPE(GTREE_F32, MLP_WIDTH), bias, &self->biases[layer]);
}

static gtree_status body(gtree_stream *stream, gtree_tensor *const *inputs, gtree_tensor **outputs,
                         void *user) {
    (void)stream;
    return model_apply(user, inputs, &outputs[0]);
}

gtree_status model_create(const bench *on, const workload *kind, uint32_t stream_flags, model *self) {
    const gtree_stream_desc stream = {GTREE_SIZED(gtree_stream_desc), .flags = stream_flags};
    const gtree_layout *row = GTREE_SHAPE(GTREE_F32, 1, MLP_WIDTH),
                       *flat = GTREE_SHAPE(GTREE_F32, CHAIN_WIDTH);
    *self = (model){.kind = kind, .host = calloc(1, sizeof(host_copy)), .input_count = kind->layers ? 1 : 2};
    if (!self->host) return gtree_fail(GTREE_OUT_OF_MEMORY, "no host memory for %s", kind->name);
    GTREE_TRY(gtree_stream_create(on->runtime, gtree_device_name(on->device), &stream, &self->stream));
    for (size_t i = 0; i < self->input_count; i++) {
        GTREE_TRY(gtree_tensor_create(self->stream, kind->layers ? row : flat, NULL, &self->inputs[i]));
        GTREE_TRY(model_change_input(self, i, self->inputs[i]));
    }
    for (int layer = 0; layer < kind->layers; layer++) GTREE_TRY(create_layer(self, layer));
    const gtree_function_desc function = {
        GTREE_SIZED(gtree_function_desc),           kind->name,       body, self,
        .input_count = (uint32_t)self->input_count, .output_count = 1};
    return gtree_function_create(on->runtime, &function, &self->function);
}

void model_destroy(model *self) {
    for (size_t i = 0; i < LENGTH(self->inputs); i++) gtree_tensor_release(self->inputs[i]);
    for (int layer = 0; layer < MLP_LAYERS; layer++) {
        gtree_tensor_release(self->weights[layer]);
        gtree_tensor_release(self->biases[layer]);
    }
    gtree_function_release(self->function);
    gtree_stream_destroy(self->stream);
    free(self->host);
}

static gtree_status apply_op(const model *self, int op, gtree_tensor *x, gtree_tensor *const *inputs,
                             gtree_tensor **out) {
    if (!self->kind->layers)
        return op % 2 ? gtree_nn_multiply(self->stream, x, inputs[1], out)
                      : gtree_nn_add(self->stream, x, inputs[1], out);
    if (op % 2) return gtree_nn_relu(self->stream, x, out);
    return gtree_nn_linear(self->stream, x, self->weights[op / 2], self->biases[op / 2], out);
}

gtree_status model_apply(const model *self, gtree_tensor *const *inputs, gtree_tensor **out) {
    GTREE_TRY(apply_op(self, 0, inputs[0], inputs, out));
    for (int op = 1; op < self->kind->ops; op++) {
        gtree_tensor *x = *out;
        const gtree_status status = apply_op(self, op, x, inputs, out);
        gtree_tensor_release(x);
        GTREE_TRY(status);
    }
    return GTREE_OK;
}

gtree_status model_wait(void *state) {
    return gtree_stream_synchronize((*(model **)state)->stream);
}

static void compute_layer(const host_copy *host, int layer, double *x) {
    double sums[MLP_WIDTH];
    for (int row = 0; row < MLP_WIDTH; row++) {
        sums[row] = host->biases[layer][row];
        for (int i = 0; i < MLP_WIDTH; i++) sums[row] += host->weights[layer][row][i] * x[i];
    }
    for (int row = 0; row < MLP_WIDTH; row++) x[row] = fmax(sums[row], 0);
}

static void compute_answer(const model *self, double *x) {
    const float *w = self->host->inputs[1];
    for (int i = 0; i < MLP_WIDTH; i++) x[i] = self->host->inputs[0][i];
    for (int layer = 0; layer < self->kind->layers; layer++) compute_layer(self->host, layer, x);
    for (int op = 0; op < self->kind->ops && !self->kind->layers; op++)
        for (int i = 0; i < CHAIN_WIDTH; i++) x[i] = op % 2 ? x[i] * w[i] : x[i] + w[i];
}

gtree_status model_check(const model *self, const char *mode, gtree_tensor *out) {
    float found[MLP_WIDTH];
    double wanted[MLP_WIDTH];
    GTREE_TRY(gtree_read(self->stream, out, found, self->kind->width * sizeof *found));
    compute_answer(self, wanted);
    for (int i = 0; i < self->kind->width; i++)
        if (!(fabs(found[i] - wanted[i]) <= 2e-5 * (1 + fabs(wanted[i]))))
            return gtree_fail(GTREE_MISMATCH, "%s, %s: element %d is %.8g, not %.8g", self->kind->name, mode,
                              i, found[i], wanted[i]);
    return GTREE_OK;
}

gtree_status model_statistics(const model *self, gtree_statistics *counts) {
    *counts = (gtree_statistics){GTREE_SIZED(gtree_statistics)};
    return gtree_stream_statistics(self->stream, NULL, counts);
}

gtree_status model_expect_replays(const model *self, const char *mode, const gtree_statistics *before) {
    gtree_statistics now;
    GTREE_TRY(model_statistics(self, &now));
    if (now.replays > before->replays && now.replays - before->replays == now.calls - before->calls)
        return GTREE_OK;
    const char *reason = gtree_stream_reason(self->stream);
    return gtree_fail(GTREE_INVALID_STATE,
                      "%s, %s: settled calls were not replayed (%s); is GRAPHTREE_REPLAY 0?",
                      self->kind->name, mode, *reason ? reason : "no reason was given");
}
