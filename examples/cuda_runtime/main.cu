/* A runtime-API program replays a cuBLAS call and a <<<>>> launch. Each goes in a native command, which
 * declares its tensors and enqueues on the stream that it is given. The loop is x = tanh(W x). */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <graphtree/graphtree.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 64, STEPS = 20, WORKSPACE_BYTES = 4 << 20 };

static void require(bool holds, const char *problem) {
    if (holds) return;
    fprintf(stderr, "cuda_runtime: %s\n", problem);
    exit(1);
}

static void check(gtree_status status) {
    require(status == GTREE_OK, gtree_error_message());
}

static void check(cudaError_t error) {
    require(error == cudaSuccess, cudaGetErrorString(error));
}

static __global__ void squash(float *x) {
    x[threadIdx.x] = tanhf(x[threadIdx.x]);
}

static gtree_status enqueue_squash(const gtree_native_call *call) {
    squash<<<1, SIZE, 0, (cudaStream_t)call->stream>>>(GTREE_ARGUMENT(float *, call->arguments, 0));
    const cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? GTREE_OK
                                : gtree_fail(GTREE_HOST_ERROR, "squash: %s", cudaGetErrorString(error));
}

/* Arguments: y, W, x and a workspace, without which cuBLAS might allocate during capture. */
static gtree_status enqueue_product(const gtree_native_call *call) {
    const cublasHandle_t blas = *(const cublasHandle_t *)call->block;
    const float one = 1, zero = 0;
    cublasStatus_t status = cublasSetStream(blas, (cudaStream_t)call->stream);
    /* Setting the stream discards the workspace, so this comes second. */
    if (!status)
        status = cublasSetWorkspace(blas, GTREE_ARGUMENT(void *, call->arguments, 3), WORKSPACE_BYTES);
    if (!status)
        status = cublasSgemv(blas, CUBLAS_OP_T, SIZE, SIZE, &one, GTREE_ARGUMENT(float *, call->arguments, 1),
                             SIZE, GTREE_ARGUMENT(float *, call->arguments, 2), 1, &zero,
                             GTREE_ARGUMENT(float *, call->arguments, 0), 1);
    return status ? gtree_fail(GTREE_HOST_ERROR, "cuBLAS: %s", cublasGetStatusString(status)) : GTREE_OK;
}

static const gtree_layout vector = {.dtype = GTREE_F32, .rank = 1, .shape = {SIZE}};
static const gtree_layout matrix = {.dtype = GTREE_F32, .rank = 2, .shape = {SIZE, SIZE}};
static const gtree_layout scratch = {.dtype = GTREE_U8, .rank = 1, .shape = {WORKSPACE_BYTES}};

/* (W, x) -> (tanh(W x)) */
static gtree_status layer(gtree_stream *stream, gtree_tensor *const *in, gtree_tensor **out, void *blas) {
    gtree_tensor *workspace;
    GTREE_TRY(gtree_tensor_create(stream, &scratch, NULL, &workspace));
    GTREE_TRY(gtree_tensor_create(stream, &vector, NULL, &out[0]));
    const gtree_argument operands[] = {
        gtree_tensor_argument(out[0], GTREE_WRITE), gtree_tensor_argument(in[0], GTREE_READ),
        gtree_tensor_argument(in[1], GTREE_READ), gtree_tensor_argument(workspace, GTREE_WRITE)};
    const gtree_native_desc product = {GTREE_SIZED(gtree_native_desc),
                                       .name = "product",
                                       .function = enqueue_product,
                                       .arguments = operands,
                                       .argument_count = 4,
                                       .block = blas,
                                       .block_size = sizeof(cublasHandle_t)};
    GTREE_TRY(gtree_native(stream, &product));
    const gtree_argument in_place = gtree_tensor_argument(out[0], GTREE_READ_WRITE);
    const gtree_native_desc activation = {GTREE_SIZED(gtree_native_desc), .name = "squash",
                                          .function = enqueue_squash, .arguments = &in_place,
                                          .argument_count = 1};
    return gtree_native(stream, &activation);
}

static float weights[SIZE][SIZE], values[SIZE];

/* Advances `values`, and returns how many of the steps were replays. */
static uint64_t run_on_device(cudaStream_t own_stream, cublasHandle_t blas) {
    gtree_runtime *runtime;
    gtree_stream *stream;
    gtree_function *function;
    gtree_tensor *inputs[2];
    check(gtree_runtime_create(NULL, &runtime));
    const gtree_stream_desc adopt = {GTREE_SIZED(gtree_stream_desc), .flags = GTREE_STREAM_ADOPT,
                                     .native = own_stream};
    check(gtree_stream_create(runtime, "cuda:0", &adopt, &stream));
    const uint32_t flags[] = {GTREE_INPUT_STATIC, GTREE_INPUT_DONATED};
    const gtree_function_desc desc = {GTREE_SIZED(gtree_function_desc),
                                      .name = "layer",
                                      .body = layer,
                                      .user = &blas,
                                      .input_count = 2,
                                      .output_count = 1,
                                      .input_flags = flags};
    check(gtree_function_create(runtime, &desc, &function));
    check(gtree_tensor_create(stream, &matrix, weights, &inputs[0]));
    check(gtree_tensor_create(stream, &vector, values, &inputs[1]));

    for (int step = 0; step < STEPS; step++) check(gtree_call(stream, function, inputs, 2, &inputs[1], 1));

    gtree_statistics statistics = {GTREE_SIZED(gtree_statistics)};
    check(gtree_read(stream, inputs[1], values, sizeof values));
    check(gtree_stream_statistics(stream, function, &statistics));
    for (gtree_tensor *tensor : inputs) gtree_tensor_release(tensor);
    gtree_function_release(function);
    gtree_stream_destroy(stream);
    gtree_runtime_release(runtime);
    return statistics.replays;
}

static void step_on_host(double *x) {
    double next[SIZE] = {};
    for (int row = 0; row < SIZE; row++)
        for (int column = 0; column < SIZE; column++) next[row] += weights[row][column] * x[column];
    for (int row = 0; row < SIZE; row++) x[row] = tanh(next[row]);
}

int main() {
    /* Mostly a rotation by one place, so a step that was left out shows. */
    double expected[SIZE];
    for (int row = 0; row < SIZE; row++) {
        for (int column = 0; column < SIZE; column++)
            weights[row][column] = 0.002f * sinf(row * 7 + column * 3);
        weights[row][(row + 1) % SIZE] += 1.2f;
        expected[row] = values[row] = row % 3 ? 0.9f : -0.5f;
    }
    for (int step = 0; step < STEPS; step++) step_on_host(expected);

    cudaStream_t own_stream;
    cublasHandle_t blas;
    check(cudaStreamCreateWithFlags(&own_stream, cudaStreamNonBlocking));
    require(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS, "cuBLAS did not start");
    const uint64_t replays = run_on_device(own_stream, blas);
    cublasDestroy(blas);
    check(cudaStreamDestroy(own_stream));

    int right = 0;
    for (int row = 0; row < SIZE; row++) right += fabs(values[row] - expected[row]) < 1e-4;
    printf("%d of %d steps were replays; %d of %d values match the host's\n", (int)replays, STEPS, right,
           SIZE);
    return right == SIZE && replays > STEPS / 2 ? 0 : 1;
}
