/* Runs the model's stages on a device: eagerly, as recorded functions, or on a lazy stream. */
#ifndef CHAR_RNN_TRAINER_H
#define CHAR_RNN_TRAINER_H

#include "model.h"
#include "options.h"
#include "text.h"

enum { FORWARD, BACKWARD, UPDATE, EVALUATE, SAMPLE, STAGES };

typedef struct stage {
    const char *name;
    model_stage *run;
    uint32_t inputs, outputs;
    const model *net;
    gtree_function *function; /* Only in replay mode. */
} stage;

typedef struct trainer {
    const corpus *text;
    gtree_runtime *runtime;
    gtree_stream *stream;
    model net;
    stage stages[STAGES];
    gtree_tensor *hidden; /* Carried from step to step. */
} trainer;

/* `self` starts zeroed. On failure too, trainer_destroy frees what was made. */
gtree_status trainer_create(const options *chosen, const corpus *text, trainer *self);
void trainer_destroy(trainer *self);

/* Losses are in nats for each character. */
gtree_status trainer_train(trainer *self, int64_t step, int64_t steps, double *loss);
gtree_status trainer_evaluate(trainer *self, double *loss);

/* `size` is a multiple of SAMPLED. */
gtree_status trainer_sample(trainer *self, unsigned char *bytes, size_t size);

/* FNV-1a over the bytes of the weights. */
gtree_status trainer_checksum(trainer *self, uint64_t *checksum);

#endif
