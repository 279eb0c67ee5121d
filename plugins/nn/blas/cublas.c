/* Large products on CUDA go to cuBLAS, opened at the first of them, in a native command. Each stream has a
 * handle, made while emitting and so before any capture. The workspace is a temporary of the op. */
#include "product.h"

#include <graphtree/cuda.h>

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

enum { LEAST_MULTIPLIES = 1 << 18, WORKSPACE_BYTES = 4 << 20 };

/* Each returns 0 for success. `create` is set only if all were found. */
static struct {
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*set_stream)(void *handle, void *stream);
    int (*set_workspace)(void *handle, void *workspace, size_t bytes);
    int (*multiply)(void *handle, int transpose_a, int transpose_b, int m, int n, int k, const float *alpha,
                    const float *a, int a_leading, long long a_stride, const float *b, int b_leading,
                    long long b_stride, const float *beta, float *c, int c_leading, long long c_stride,
                    int count);
} cublas;

static void open_cublas(void) {
    static const char *const names[] = {"libcublas.so.13", "libcublas.so.12", NULL};
    void *library = nn_blas_open("GRAPHTREE_NN_CUBLAS", names, "cublasCreate_v2");
    if (!library) return;
    *(void **)&cublas.destroy = dlsym(library, "cublasDestroy_v2");
    *(void **)&cublas.set_stream = dlsym(library, "cublasSetStream_v2");
    *(void **)&cublas.set_workspace = dlsym(library, "cublasSetWorkspace_v2");
    *(void **)&cublas.multiply = dlsym(library, "cublasSgemmStridedBatched");
    if (cublas.destroy && cublas.set_stream && cublas.set_workspace && cublas.multiply)
        *(void **)&cublas.create = dlsym(library, "cublasCreate_v2");
}

/* A stream's attachment. With no handle, it remembers that cuBLAS would not start. */
typedef struct stream_state {
    const gtree_cuda_extension *cuda;
    void *context;
    void *handle;
} stream_state;

static void destroy_state(void *value) {
    stream_state *state = value;
    if (state->handle && state->cuda->enter(state->context) == GTREE_OK) {
        cublas.destroy(state->handle);
        state->cuda->leave(state->context);
    }
    free(state);
}

/* A vendor's backend that takes PTX may lack the extension. It gets our own kernel. */
static void start_cublas(gtree_stream *stream, stream_state *state) {
    const void *table;
    if (nn_host->device_extension(nn_host->stream_device(stream), GTREE_CUDA_EXTENSION, 1, &table,
                                  &state->context) != GTREE_OK)
        return;
    state->cuda = table;
    if (state->cuda->enter(state->context) != GTREE_OK) return;
    if (cublas.create(&state->handle) != 0) state->handle = NULL;
    state->cuda->leave(state->context);
}

static gtree_status find_handle(gtree_stream *stream, void **handle) {
    stream_state *state = nn_host->stream_attachment(stream, &cublas);
    if (!state) {
        state = calloc(1, sizeof *state);
        if (!state) return nn_host->fail(GTREE_OUT_OF_MEMORY, "no host memory for a cuBLAS handle");
        const gtree_status status = nn_host->stream_attach(stream, &cublas, state, destroy_state);
        if (status != GTREE_OK) {
            free(state);
            return status;
        }
        start_cublas(stream, state);
    }
    *handle = state->handle;
    return GTREE_OK;
}

/* It has no padding, since blocks are compared as bytes. */
typedef struct product_block {
    void *handle;
    nn_axis batch;
    nn_blas_matrix a, b;
    int rows, columns, depth;
    float beta;
} product_block;

/* cuBLAS is column-major, so it computes the transpose: b, then a. */
static gtree_status enqueue(const gtree_native_call *call) {
    const product_block *block = call->block;
    const float one = 1;
    int code = cublas.set_stream(block->handle, call->stream); /* This discards the workspace. */
    if (!code)
        code =
            cublas.set_workspace(block->handle, GTREE_ARGUMENT(void *, call->arguments, 3), WORKSPACE_BYTES);
    if (!code)
        code = cublas.multiply(
            block->handle, block->b.transposed, block->a.transposed, block->columns, block->rows,
            block->depth, &one, GTREE_ARGUMENT(float *, call->arguments, 2), block->b.leading,
            block->batch.stride[2], GTREE_ARGUMENT(float *, call->arguments, 1), block->a.leading,
            block->batch.stride[1], &block->beta, GTREE_ARGUMENT(float *, call->arguments, 0), block->columns,
            block->batch.stride[0], (int)block->batch.size);
    if (!code) return GTREE_OK;
    return nn_host->fail(GTREE_DEVICE_ERROR,
                         "cuBLAS failed with status %d; set GRAPHTREE_NN_CUBLAS= to do without it", code);
}

static gtree_status emit_block(const gtree_op_context *context, const nn_product *product,
                               const product_block *block) {
    if (product->bias) {
        gtree_tensor *const inputs[] = {product->out, product->bias};
        const gtree_apply_desc assign = {GTREE_SIZED(gtree_apply_desc), .op = "nn.assign", .inputs = inputs,
                                         .input_count = 2};
        GTREE_TRY(nn_host->apply(context->stream, &assign));
    }
    gtree_tensor *workspace;
    GTREE_TRY(
        nn_host->tensor_create(context->stream, GTREE_SHAPE(GTREE_U8, WORKSPACE_BYTES), NULL, &workspace));
    const gtree_argument arguments[] = {product->bias ? NN_UPDATES(product->out) : NN_WRITES(product->out),
                                        NN_READS(product->a), NN_READS(product->b), NN_WRITES(workspace)};
    const gtree_native_desc native = {GTREE_SIZED(gtree_native_desc),
                                      .name = "cublasSgemmStridedBatched",
                                      .function = enqueue,
                                      .arguments = arguments,
                                      .argument_count = 4,
                                      .block = block,
                                      .block_size = sizeof *block};
    return nn_host->native(context->stream, &native);
}

gtree_status nn_emit_cublas_product(const gtree_op_context *context, const nn_product *product,
                                    bool *emitted) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const nn_matrices *shape = &product->matrices;
    product_block block = {.batch = product->batch.axes[0],
                           .rows = (int)shape->rows,
                           .columns = (int)shape->columns,
                           .depth = (int)shape->depth,
                           .beta = product->bias ? 1 : 0};
    *emitted = false;
    if (shape->depth < LEAST_MULTIPLIES / (shape->rows * shape->columns) || product->batch.rank > 1 ||
        product->batch.count > INT_MAX || !nn_blas_describe(shape, &block.a, &block.b))
        return GTREE_OK;
    pthread_once(&once, open_cublas);
    if (!cublas.create) return GTREE_OK;
    /* A dry run cannot start cuBLAS, so it counts the workspace whenever the library is there. */
    if (!context->dry_run) GTREE_TRY(find_handle(context->stream, &block.handle));
    *emitted = context->dry_run || block.handle;
    return *emitted ? emit_block(context, product, &block) : GTREE_OK;
}
