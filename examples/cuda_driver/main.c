/* A driver-API program gains a branching tree, and keeps its own context, stream, memory and kernels.
 *
 * It is a thermostat: heat spreads along a ring, the host reads a sensor, and then it warms or cools. One
 * CUDA graph cannot hold that choice. `before` is the loop as it was, and `after` replays it:
 *
 *     spread --+-- warm
 *              +-- cool
 */
#include <cuda.h>
#include <graphtree/graphtree.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 256, THREADS = 128, SPREADS = 8, STEPS = 40, BYTES = CELLS * sizeof(float) };
enum { DIFFUSE, WARM, COOL, KERNELS };
static const char *const names[KERNELS] = {"diffuse", "warm", "cool"};
static const float target = 20;

extern const unsigned char kernels_ptx[];

/* What the program already has. */
static CUstream own_stream;
static CUdeviceptr ring;
static CUfunction functions[KERNELS];

static void driver(CUresult result) {
    if (result == CUDA_SUCCESS) return;
    fprintf(stderr, "cuda_driver: the driver gave error %d; this example needs an NVIDIA GPU\n", (int)result);
    exit(1);
}

static void check(gtree_status status) {
    if (status == GTREE_OK) return;
    fprintf(stderr, "cuda_driver: %s\n", gtree_error_message());
    exit(1);
}

static void launch_directly(int kernel, CUdeviceptr to, CUdeviceptr from) {
    int cells = CELLS;
    void *arguments[] = {&to, &from, &cells};
    driver(cuLaunchKernel(functions[kernel], CELLS / THREADS, 1, 1, THREADS, 1, 1, 0, own_stream, arguments,
                          NULL));
}

static void before(void) {
    CUdeviceptr scratch[2];
    for (int i = 0; i < 2; i++) driver(cuMemAlloc(&scratch[i], BYTES));
    for (int step = 0; step < STEPS; step++) {
        CUdeviceptr field = ring;
        for (int i = 0; i < SPREADS; i++) {
            launch_directly(DIFFUSE, scratch[i % 2], field);
            field = scratch[i % 2];
        }
        float sensor;
        driver(cuMemcpyDtoHAsync(&sensor, field, sizeof sensor, own_stream));
        driver(cuStreamSynchronize(own_stream));
        launch_directly(sensor < target ? WARM : COOL, ring, field);
    }
    driver(cuStreamSynchronize(own_stream));
    for (int i = 0; i < 2; i++) driver(cuMemFree(scratch[i]));
}

/* The same launch, declaring what it reads and writes. */
static gtree_status launch(gtree_stream *stream, gtree_kernel *kernel, gtree_tensor *to, gtree_tensor *from) {
    const int cells = CELLS;
    const gtree_argument arguments[] = {gtree_tensor_argument(to, GTREE_WRITE),
                                        gtree_tensor_argument(from, GTREE_READ),
                                        gtree_bytes_argument(&cells, sizeof cells)};
    return gtree_launch(stream, &(gtree_launch_desc){GTREE_SIZED(gtree_launch_desc), kernel, arguments, 3,
                                                     .shape = {{CELLS / THREADS}, {THREADS}}});
}

/* (ring) -> (field, sensor). It makes tensors freely: the planner finds that two buffers are enough. */
static gtree_status spread(gtree_stream *stream, gtree_tensor *const *in, gtree_tensor **out, void *kernel) {
    gtree_tensor *field = in[0];
    for (int i = 0; i < SPREADS; i++) {
        GTREE_TRY(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_F32, CELLS), NULL, &out[0]));
        GTREE_TRY(launch(stream, kernel, out[0], field));
        field = out[0];
    }
    return gtree_tensor_slice(stream, field, 0, 0, 1, &out[1]);
}

/* (ring, field) -> (), with either kernel. */
static gtree_status adjust(gtree_stream *stream, gtree_tensor *const *in, gtree_tensor **out, void *kernel) {
    (void)out;
    return launch(stream, kernel, in[0], in[1]);
}

static void run_step(gtree_stream *stream, gtree_function *const *parts, gtree_tensor *state) {
    gtree_tensor *results[2];
    float sensor;
    check(gtree_call(stream, parts[DIFFUSE], &state, 1, results, 2));
    check(gtree_read(stream, results[1], &sensor, sizeof sensor));
    check(gtree_call(stream, parts[sensor < target ? WARM : COOL], (gtree_tensor *[]){state, results[0]}, 2,
                     NULL, 0));
    for (int i = 0; i < 2; i++) gtree_tensor_release(results[i]);
    check(gtree_stream_step(stream));
}

static void print_node(void *replayed_branches, const gtree_node_info *node) {
    printf("%*s%s: replayed %llu times\n", 2 * (int)node->depth, "", node->name,
           (unsigned long long)node->replays);
    *(int *)replayed_branches += node->depth == 1 && node->replays > 0;
}

/* Returns how many branches were replayed. */
static int after(void) {
    gtree_runtime *runtime;
    gtree_stream *stream;
    gtree_tensor *state;
    check(gtree_runtime_create(NULL, &runtime));
    const gtree_stream_desc adopt = {GTREE_SIZED(gtree_stream_desc), GTREE_STREAM_ADOPT, own_stream};
    check(gtree_stream_create(runtime, "cuda:0", &adopt, &stream));
    const gtree_wrap_desc memory = {GTREE_SIZED(gtree_wrap_desc), (void *)(uintptr_t)ring};
    check(gtree_tensor_wrap(stream, GTREE_SHAPE(GTREE_F32, CELLS), &memory, &state));

    gtree_kernel *kernels[KERNELS];
    gtree_function *parts[KERNELS];
    for (int i = 0; i < KERNELS; i++) {
        const gtree_kernel_desc loaded = {GTREE_SIZED(gtree_kernel_desc), "native", names[i], functions[i]};
        check(gtree_kernel_load(gtree_stream_device(stream), &loaded, &kernels[i]));
        gtree_function_desc part = {GTREE_SIZED(gtree_function_desc), names[i], adjust, kernels[i],
                                    .input_count = 2};
        if (i == DIFFUSE)
            part = (gtree_function_desc){GTREE_SIZED(gtree_function_desc),
                                         "spread",
                                         spread,
                                         kernels[i],
                                         .input_count = 1,
                                         .output_count = 2};
        check(gtree_function_create(runtime, &part, &parts[i]));
    }

    for (int step = 0; step < STEPS; step++) run_step(stream, parts, state);

    int branches = 0;
    check(gtree_stream_walk(stream, print_node, &branches));
    for (int i = 0; i < KERNELS; i++) {
        gtree_function_release(parts[i]);
        gtree_kernel_release(kernels[i]);
    }
    gtree_tensor_release(state);
    gtree_stream_destroy(stream);
    gtree_runtime_release(runtime);
    return branches;
}

/* Reads the ring, and zeroes it for the next run. */
static void take_ring(unsigned char *bytes) {
    driver(cuMemcpyDtoHAsync(bytes, ring, BYTES, own_stream));
    driver(cuMemsetD8Async(ring, 0, BYTES, own_stream));
    driver(cuStreamSynchronize(own_stream));
}

int main(void) {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    driver(cuInit(0));
    driver(cuDeviceGet(&device, 0));
    driver(cuDevicePrimaryCtxRetain(&context, device));
    driver(cuCtxSetCurrent(context));
    driver(cuStreamCreate(&own_stream, CU_STREAM_NON_BLOCKING));
    driver(cuMemAlloc(&ring, BYTES));
    driver(cuMemsetD8Async(ring, 0, BYTES, own_stream));
    driver(cuModuleLoadData(&module, kernels_ptx));
    for (int i = 0; i < KERNELS; i++) driver(cuModuleGetFunction(&functions[i], module, names[i]));

    unsigned char expected[BYTES], replayed[BYTES];
    before();
    take_ring(expected);
    const int branches = after();
    take_ring(replayed);

    driver(cuModuleUnload(module));
    driver(cuMemFree(ring));
    driver(cuStreamDestroy(own_stream));
    driver(cuDevicePrimaryCtxRelease(device));
    const bool same = memcmp(expected, replayed, BYTES) == 0;
    printf("%d branches replayed; the result %s the plain loop's\n", branches,
           same ? "equals" : "DIFFERS from");
    return same && branches == 2 ? 0 : 1;
}
