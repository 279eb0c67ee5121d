/* A CUDA graph of nn's kernels, built and launched with the driver API alone. */
#include "cuda/driver.h"
#include "direct.h"

#include <graphtree/cuda.h>

#include <stdlib.h>

enum { BLOCK_THREADS = 64 }; /* As nn launches them. One block covers each op here. */

/* All that the backend's driver.c needs of a host. */
const gtree_host *host = &(const gtree_host){GTREE_SIZED(gtree_host), .fail = gtree_fail};

typedef struct direct_graph {
    const gtree_cuda_extension *cuda;
    void *context; /* NULL until it is current. */
    CUstream stream;
    CUmodule module;
    CUfunction add, multiply, relu, linear;
    CUgraph graph;
    CUgraphExec executable;
} direct_graph;

static CUresult load_kernels(direct_graph *self) {
    DRIVER_TRY(cu.ModuleLoadDataEx(&self->module, nn_ptx, 0, NULL, NULL));
    DRIVER_TRY(cu.ModuleGetFunction(&self->add, self->module, "nn_add"));
    DRIVER_TRY(cu.ModuleGetFunction(&self->multiply, self->module, "nn_multiply"));
    DRIVER_TRY(cu.ModuleGetFunction(&self->relu, self->module, "nn_relu"));
    return cu.ModuleGetFunction(&self->linear, self->module, "nn_product_with_bias");
}

static CUresult launch(const direct *self, CUfunction kernel, void **arguments) {
    return cu.LaunchKernel(kernel, 1, 1, 1, BLOCK_THREADS, 1, 1, 0, self->graph->stream, arguments, NULL);
}

static CUresult launch_chain(direct *self) {
    nn_walk walk = dense_walk(CHAIN_WIDTH);
    for (int op = 0; op < self->of->kind->ops; op++) {
        void *arguments[] = {&walk, &self->out, op ? &self->out : &self->inputs[0], &self->inputs[1]};
        DRIVER_TRY(launch(self, op % 2 ? self->graph->multiply : self->graph->add, arguments));
    }
    return CUDA_SUCCESS;
}

static CUresult launch_mlp(direct *self) {
    nn_walk elements = dense_walk(MLP_WIDTH), dots = elements;
    dots.length = MLP_WIDTH;
    dots.axes[0] = (nn_axis){MLP_WIDTH, {1, 0, MLP_WIDTH, 1}};
    for (int layer = 0; layer < MLP_LAYERS; layer++) {
        void *arguments[] = {&dots, &self->scratch, layer ? &self->out : &self->inputs[0],
                             &self->weights[layer], &self->biases[layer]};
        DRIVER_TRY(launch(self, self->graph->linear, arguments));
        DRIVER_TRY(launch(self, self->graph->relu, (void *[]){&elements, &self->out, &self->scratch}));
    }
    return CUDA_SUCCESS;
}

static CUresult build_graph(direct *self) {
    direct_graph *made = self->graph;
    DRIVER_TRY(load_kernels(made));
    DRIVER_TRY(cu.StreamBeginCapture(made->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    const CUresult launched = self->of->kind->layers ? launch_mlp(self) : launch_chain(self);
    const CUresult ended = cu.StreamEndCapture(made->stream, &made->graph);
    DRIVER_TRY(launched);
    DRIVER_TRY(ended);
    DRIVER_TRY(cu.GraphInstantiateWithFlags(&made->executable, made->graph, 0));
    return cu.GraphUpload(made->executable, made->stream);
}

gtree_status direct_cuda_create(const bench *on, direct *self) {
    const void *table;
    void *context, *stream;
    GTREE_TRY(cuda_start_driver());
    GTREE_TRY(gtree_device_extension(on->device, GTREE_CUDA_EXTENSION, 1, &table, &context));
    GTREE_TRY(gtree_stream_native(self->of->stream, &stream));
    self->graph = malloc(sizeof *self->graph);
    if (!self->graph) return gtree_fail(GTREE_OUT_OF_MEMORY, "no host memory for the hand-built graph");
    *self->graph = (direct_graph){.cuda = table, .stream = stream};
    GTREE_TRY(self->graph->cuda->enter(context));
    self->graph->context = context;
    return cuda_check(build_graph(self), "build the hand-built graph");
}

gtree_status direct_cuda_run(void *state, int64_t calls) {
    const direct_graph *self = ((direct *)state)->graph;
    while (calls--)
        GTREE_TRY(cuda_check(cu.GraphLaunch(self->executable, self->stream), "launch the hand-built graph"));
    return GTREE_OK;
}

void direct_cuda_destroy(direct *self) {
    direct_graph *made = self->graph;
    if (!made) return;
    if (made->module) cu.StreamSynchronize(made->stream);
    if (made->executable) cu.GraphExecDestroy(made->executable);
    if (made->graph) cu.GraphDestroy(made->graph);
    if (made->module) cu.ModuleUnload(made->module);
    if (made->context) made->cuda->leave(made->context);
    free(made);
}
