/* A kernel of our own, in a function that is traced once and then replayed. */
#include <graphtree/graphtree.h>
#include <stdio.h>

static void double_kernel(void *const *arguments, const gtree_launch_shape *shape) {
    float *x = GTREE_ARGUMENT(float *, arguments, 0);
    for (uint32_t i = 0; i < shape->grid[0]; i++) x[i] *= 2;
}

static gtree_status body(gtree_stream *stream, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    static const gtree_kernel_desc kernel = {GTREE_SIZED(gtree_kernel_desc), .format = "c", .name = "double",
                                             .function = double_kernel};
    const gtree_argument x = gtree_tensor_argument(in[0], GTREE_READ_WRITE);
    gtree_launch_desc launch = {GTREE_SIZED(gtree_launch_desc), .arguments = &x, .argument_count = 1,
                                .shape.grid = {(uint32_t)gtree_tensor_layout(in[0])->elements}};
    (void)out, (void)user;
    puts("tracing");
    GTREE_TRY(gtree_kernel_cached(stream, &kernel, &launch.kernel));
    return gtree_launch(stream, &launch);
}

int main(void) {
    const gtree_function_desc desc = {GTREE_SIZED(gtree_function_desc), "double", body, .input_count = 1};
    gtree_runtime *runtime = NULL;
    gtree_stream *stream = NULL;
    gtree_function *function = NULL;
    gtree_tensor *x = NULL;
    float values[] = {1, 2, 3};
    /* GTREE_OK is 0, so each || stops at the first failure. */
    bool failed = gtree_runtime_create(NULL, &runtime) ||
                  gtree_stream_create(runtime, "cpu", NULL, &stream) ||
                  gtree_function_create(runtime, &desc, &function) ||
                  gtree_tensor_create(stream, GTREE_SHAPE(GTREE_F32, 3), values, &x);
    for (int i = 0; i < 10; i++) failed = failed || gtree_call(stream, function, &x, 1, NULL, 0);
    failed = failed || gtree_read(stream, x, values, sizeof values);
    if (failed)
        fprintf(stderr, "hello: %s\n", gtree_error_message());
    else
        printf("%g %g %g\n", values[0], values[1], values[2]);
    gtree_tensor_release(x);
    gtree_function_release(function);
    gtree_stream_destroy(stream);
    gtree_runtime_release(runtime);
    return failed;
}
