/* Plain C around the vectorised loops that nn's cpu kernels are made of. */
#include "cpu/loops.h"
#include "direct.h"

static void run_chain(const nn_loops *loops, const direct *self, int ops) {
    const float *x = self->inputs[0], *w = self->inputs[1];
    float *out = self->out;
    for (int op = 0; op < ops; op += 2, x = out) {
        loops->add(out, x, w, CHAIN_WIDTH);
        if (op + 1 < ops) loops->multiply(out, out, w, CHAIN_WIDTH);
    }
}

static void run_mlp(const nn_loops *loops, const direct *self) {
    static const nn_matrices shape = {.rows = 1,
                                      .columns = MLP_WIDTH,
                                      .depth = MLP_WIDTH,
                                      .a_depth = 1,
                                      .b_depth = 1,
                                      .b_column = MLP_WIDTH};
    const float *x = self->inputs[0];
    for (int layer = 0; layer < MLP_LAYERS; layer++, x = self->out) {
        loops->product_by_dots(&shape, self->scratch, x, self->weights[layer], self->biases[layer]);
        loops->relu(self->out, self->scratch, MLP_WIDTH);
    }
}

gtree_status direct_cpu_run(void *state, int64_t calls) {
    const direct *self = state;
    const workload kind = *self->of->kind;
    const nn_loops *loops = nn_loops_choose();
    while (calls--) {
        if (kind.layers)
            run_mlp(loops, self);
        else
            run_chain(loops, self, kind.ops);
    }
    return GTREE_OK;
}
