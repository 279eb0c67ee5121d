/* A recurrent network that predicts the next character:
 *
 *     hidden = tanh(embedding[character] + recurrent * hidden)
 *     logits = output * hidden + bias
 *
 * Its stages are plain C that calls nn ops, and know nothing of recording. Each runs in a scope, which
 * releases every tensor that it does not return. */
#ifndef CHAR_RNN_MODEL_H
#define CHAR_RNN_MODEL_H

#include <graphtree/graphtree.h>

enum {
    HIDDEN = 48, /* Numbers in the hidden state. */
    BATCH = 4,   /* Places in the text that are read side by side. */
    TIME = 24,   /* Characters that a step reads at each place. */
    SAMPLED = 32 /* Characters that one call of model_sample writes. */
};

enum { EMBEDDING, RECURRENT, OUTPUT, BIAS, WEIGHTS };

/* The outputs of forward and the inputs of backward: the hidden state before the first character and after
 * each, then the logits for each. */
enum { STATES = 0, LOGITS = STATES + TIME + 1, ACTIVATIONS = LOGITS + TIME };

/* The stages reach these tensors directly, not as inputs. A recording holds their addresses, and sees what
 * has been written to them since. */
typedef struct model {
    gtree_tensor *weights[WEIGHTS];
    gtree_tensor *means[WEIGHTS], *squares[WEIGHTS]; /* Adam's running averages. */
    gtree_tensor *characters;                        /* i32 [TIME + 1, BATCH], which the host fills. */
    gtree_tensor *random;                            /* The state of the random numbers. */
} model;

/* On failure too, model_destroy frees what was made. */
gtree_status model_create(gtree_stream *stream, int alphabet, uint64_t seed, model *net);
void model_destroy(model *net);

/* The learning rate for a step, counted from 0. */
double model_rate(int64_t step, int64_t steps);

typedef gtree_status model_stage(gtree_stream *stream, const model *net, gtree_tensor *const *in,
                                 gtree_tensor **out, gtree_scalar parameter);

model_stage model_forward;  /* Hidden state -> activations, then the summed loss. */
model_stage model_backward; /* Activations -> a gradient for each weight. */
model_stage model_update;   /* Gradients -> nothing. The parameter is the learning rate. */
model_stage model_evaluate; /* Nothing -> the summed loss, from a blank hidden state. */
/* Hidden state [HIDDEN] and characters [SAMPLED] -> the next of each. The parameter is the temperature. */
model_stage model_sample;

#endif
