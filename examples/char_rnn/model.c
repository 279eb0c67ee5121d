/* The network's arithmetic: forward, backward through time, the update, and writing new text. */
#include "model.h"

#include <graphtree/nn.h>

#include <math.h>

static const double MEAN_DECAY = 0.9, SQUARE_DECAY = 0.99;

static gtree_status zeros(gtree_stream *stream, const gtree_layout *layout, gtree_tensor **tensor) {
    GTREE_TRY(gtree_tensor_create(stream, layout, NULL, tensor));
    return gtree_fill(stream, *tensor, gtree_integer(0));
}

/* Small random weights, drawn on the device. */
static gtree_status randomize(gtree_stream *stream, const model *net) {
    for (int i = 0; i < BIAS; i++) {
        gtree_tensor *centred;
        GTREE_TRY(gtree_nn_uniform(stream, net->weights[i], net->random));
        GTREE_TRY(gtree_nn_subtract_scalar(stream, net->weights[i], gtree_real(0.5), &centred));
        GTREE_TRY(gtree_fill(stream, net->weights[i], gtree_integer(0)));
        GTREE_TRY(gtree_nn_accumulate(stream, net->weights[i], centred, gtree_real(0.2)));
    }
    return GTREE_OK;
}

gtree_status model_create(gtree_stream *stream, int alphabet, uint64_t seed, model *net) {
    const gtree_layout *layouts[WEIGHTS] = {
        [EMBEDDING] = GTREE_SHAPE(GTREE_F32, alphabet, HIDDEN),
        [RECURRENT] = GTREE_SHAPE(GTREE_F32, HIDDEN, HIDDEN),
        [OUTPUT] = GTREE_SHAPE(GTREE_F32, alphabet, HIDDEN),
        [BIAS] = GTREE_SHAPE(GTREE_F32, alphabet),
    };
    for (int i = 0; i < WEIGHTS; i++) {
        GTREE_TRY(zeros(stream, layouts[i], &net->weights[i]));
        GTREE_TRY(zeros(stream, layouts[i], &net->means[i]));
        GTREE_TRY(zeros(stream, layouts[i], &net->squares[i]));
    }
    GTREE_TRY(zeros(stream, GTREE_SHAPE(GTREE_I32, TIME + 1, BATCH), &net->characters));
    GTREE_TRY(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U64, 2), (uint64_t[]){seed, 0}, &net->random));
    GTREE_TRY(gtree_scope_begin(stream));
    const gtree_status status = randomize(stream, net);
    const gtree_status ended = gtree_scope_end(stream, NULL, 0);
    return status != GTREE_OK ? status : ended;
}

void model_destroy(model *net) {
    for (int i = 0; i < WEIGHTS; i++) {
        gtree_tensor_release(net->weights[i]);
        gtree_tensor_release(net->means[i]);
        gtree_tensor_release(net->squares[i]);
    }
    gtree_tensor_release(net->characters);
    gtree_tensor_release(net->random);
}

/* It falls to a tenth over the run, and includes Adam's correction for averages that start at zero. */
double model_rate(int64_t step, int64_t steps) {
    const double count = (double)step + 1;
    const double rate = 0.01 * (1 - 0.9 * (double)step / (double)steps);
    return rate * sqrt(1 - pow(SQUARE_DECAY, count)) / (1 - pow(MEAN_DECAY, count));
}

/* Reads one character: the two lines in model.h. */
static gtree_status cell(gtree_stream *stream, const model *net, gtree_tensor *character,
                         gtree_tensor *before, gtree_tensor **after, gtree_tensor **logits) {
    gtree_tensor *embedded, *remembered, *sum;
    GTREE_TRY(gtree_nn_embedding(stream, net->weights[EMBEDDING], character, &embedded));
    GTREE_TRY(gtree_nn_linear(stream, before, net->weights[RECURRENT], NULL, &remembered));
    GTREE_TRY(gtree_nn_add(stream, embedded, remembered, &sum));
    GTREE_TRY(gtree_nn_tanh(stream, sum, after));
    return gtree_nn_linear(stream, *after, net->weights[OUTPUT], net->weights[BIAS], logits);
}

/* A view for each time. The target at one time is the input at the next. */
static gtree_status split_characters(gtree_stream *stream, const model *net, gtree_tensor *at[TIME + 1]) {
    for (int t = 0; t <= TIME; t++) GTREE_TRY(gtree_tensor_select(stream, net->characters, 0, t, &at[t]));
    return GTREE_OK;
}

gtree_status model_forward(gtree_stream *stream, const model *net, gtree_tensor *const *in,
                           gtree_tensor **out, gtree_scalar parameter) {
    (void)parameter;
    gtree_tensor *characters[TIME + 1], *total, *loss;
    GTREE_TRY(split_characters(stream, net, characters));
    GTREE_TRY(zeros(stream, GTREE_SHAPE(GTREE_F32, BATCH), &total));
    GTREE_TRY(gtree_nn_copy(stream, in[0], &out[STATES]));
    for (int t = 0; t < TIME; t++) {
        GTREE_TRY(cell(stream, net, characters[t], out[STATES + t], &out[STATES + t + 1], &out[LOGITS + t]));
        GTREE_TRY(gtree_nn_cross_entropy(stream, out[LOGITS + t], characters[t + 1], &loss));
        GTREE_TRY(gtree_nn_accumulate(stream, total, loss, gtree_real(1)));
    }
    return gtree_nn_sum(stream, total, 0, &out[ACTIVATIONS]);
}

/* For y = linear(x, weight): adds to the weight's gradient, and gives x's. */
static gtree_status linear_backward(gtree_stream *stream, gtree_tensor *x, gtree_tensor *weight,
                                    gtree_tensor *d_y, gtree_tensor *d_weight, gtree_tensor **d_x) {
    gtree_tensor *transposed, *product;
    GTREE_TRY(gtree_tensor_transpose(stream, d_y, 0, 1, &transposed));
    GTREE_TRY(gtree_nn_matmul(stream, transposed, x, &product));
    GTREE_TRY(gtree_nn_accumulate(stream, d_weight, product, gtree_real(1)));
    return gtree_nn_matmul(stream, d_y, weight, d_x);
}

/* d_x is the gradient of the mean loss with respect to x. */
gtree_status model_backward(gtree_stream *stream, const model *net, gtree_tensor *const *in,
                            gtree_tensor **out, gtree_scalar parameter) {
    (void)parameter;
    const gtree_scalar mean = gtree_real(1.0 / (TIME * BATCH));
    gtree_tensor *characters[TIME + 1], *d_biases, *d_from_later;
    GTREE_TRY(split_characters(stream, net, characters));
    for (int i = 0; i < BIAS; i++) GTREE_TRY(zeros(stream, gtree_tensor_layout(net->weights[i]), &out[i]));
    GTREE_TRY(zeros(stream, gtree_tensor_layout(in[LOGITS]), &d_biases));
    GTREE_TRY(zeros(stream, gtree_tensor_layout(in[STATES]), &d_from_later));
    for (int t = TIME - 1; t >= 0; t--) {
        gtree_tensor *before = in[STATES + t], *after = in[STATES + t + 1];
        gtree_tensor *d_logits, *d_from_logits, *d_after, *d_sum;
        GTREE_TRY(
            gtree_nn_cross_entropy_backward(stream, in[LOGITS + t], characters[t + 1], mean, &d_logits));
        GTREE_TRY(gtree_nn_accumulate(stream, d_biases, d_logits, gtree_real(1)));
        GTREE_TRY(
            linear_backward(stream, after, net->weights[OUTPUT], d_logits, out[OUTPUT], &d_from_logits));
        GTREE_TRY(gtree_nn_add(stream, d_from_logits, d_from_later, &d_after));
        GTREE_TRY(gtree_nn_tanh_backward(stream, after, d_after, &d_sum));
        GTREE_TRY(gtree_nn_scatter_add(stream, out[EMBEDDING], characters[t], d_sum));
        GTREE_TRY(
            linear_backward(stream, before, net->weights[RECURRENT], d_sum, out[RECURRENT], &d_from_later));
    }
    return gtree_nn_sum(stream, d_biases, 0, &out[BIAS]);
}

gtree_status model_update(gtree_stream *stream, const model *net, gtree_tensor *const *in, gtree_tensor **out,
                          gtree_scalar parameter) {
    (void)out;
    for (int i = 0; i < WEIGHTS; i++)
        GTREE_TRY(gtree_nn_adam(stream, net->weights[i], net->means[i], net->squares[i], in[i], parameter,
                                gtree_real(MEAN_DECAY), gtree_real(SQUARE_DECAY), gtree_real(1e-6)));
    return GTREE_OK;
}

/* No activation is returned, so a recording reuses their memory as it goes. */
gtree_status model_evaluate(gtree_stream *stream, const model *net, gtree_tensor *const *in,
                            gtree_tensor **out, gtree_scalar parameter) {
    (void)in;
    gtree_tensor *blank, *results[ACTIVATIONS + 1];
    GTREE_TRY(zeros(stream, GTREE_SHAPE(GTREE_F32, BATCH, HIDDEN), &blank));
    GTREE_TRY(model_forward(stream, net, &blank, results, parameter));
    out[0] = results[ACTIVATIONS];
    return GTREE_OK;
}

/* Each character is drawn on the device and fed back there, so the host waits only once. */
gtree_status model_sample(gtree_stream *stream, const model *net, gtree_tensor *const *in, gtree_tensor **out,
                          gtree_scalar parameter) {
    gtree_tensor *hidden = in[0], *character, *draws;
    GTREE_TRY(gtree_tensor_select(stream, in[1], 0, SAMPLED - 1, &character));
    GTREE_TRY(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_I32, SAMPLED), NULL, &out[1]));
    GTREE_TRY(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_F32, SAMPLED), NULL, &draws));
    GTREE_TRY(gtree_nn_uniform(stream, draws, net->random));
    for (int t = 0; t < SAMPLED; t++) {
        gtree_tensor *logits, *cooled, *probabilities, *draw, *place;
        GTREE_TRY(cell(stream, net, character, hidden, &hidden, &logits));
        GTREE_TRY(gtree_nn_divide_scalar(stream, logits, parameter, &cooled));
        GTREE_TRY(gtree_nn_softmax(stream, cooled, &probabilities));
        GTREE_TRY(gtree_tensor_select(stream, draws, 0, t, &draw));
        GTREE_TRY(gtree_nn_sample(stream, probabilities, draw, &character));
        GTREE_TRY(gtree_tensor_select(stream, out[1], 0, t, &place));
        GTREE_TRY(gtree_nn_assign(stream, place, character));
    }
    out[0] = hidden;
    return GTREE_OK;
}
