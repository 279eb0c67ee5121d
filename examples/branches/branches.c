/* A program that branches on a value and keeps some results, and the tree that it grows.
 * It prints the tree as Graphviz DOT: build/bin/branches | dot -Tsvg >tree.svg */
#include <graphtree/graphtree.h>
#include <graphtree/nn.h>
#include <stdio.h>

enum { WIDTH = 1024, STEPS = 100 };

typedef struct model {
    gtree_function *encode, *shrink, *grow;
} model;

/* Gives some features, and a score that chooses the branch. */
static gtree_status encode(gtree_stream *stream, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    (void)user;
    GTREE_TRY(gtree_nn_relu(stream, in[0], &out[0]));
    return gtree_nn_sum(stream, in[0], 0, &out[1]);
}

static gtree_status shrink(gtree_stream *stream, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    (void)user;
    return gtree_nn_add_scalar(stream, in[0], gtree_real(-1), out);
}

static gtree_status grow(gtree_stream *stream, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    (void)user;
    gtree_tensor *square;
    GTREE_TRY(gtree_nn_multiply(stream, in[0], in[0], &square));
    return gtree_nn_add(stream, square, in[0], out);
}

static gtree_status run_step(gtree_stream *stream, const model *net, gtree_tensor *x, gtree_tensor **result) {
    gtree_tensor *encoded[2];
    float score;
    GTREE_TRY(gtree_scope_begin(stream));
    GTREE_TRY(gtree_call(stream, net->encode, &x, 1, encoded, 2));
    GTREE_TRY(gtree_read(stream, encoded[1], &score, sizeof score));
    GTREE_TRY(gtree_call(stream, score > 0 ? net->shrink : net->grow, encoded, 1, result, 1));
    GTREE_TRY(gtree_scope_end(stream, result, 1));
    return gtree_stream_step(stream);
}

static void print(void *user, const char *text, size_t size) {
    fwrite(text, 1, size, user);
}

static gtree_status run(gtree_stream *stream, const model *net) {
    gtree_tensor *x, *result, *kept = NULL;
    GTREE_TRY(gtree_scope_begin(stream)); /* Destroying the stream ends it. */
    GTREE_TRY(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_F32, WIDTH), NULL, &x));
    for (int step = 0; step < STEPS; step++) {
        GTREE_TRY(gtree_fill(stream, x, gtree_real(step % 4 ? step : -step)));
        GTREE_TRY(run_step(stream, net, x, &result));
        if (step == 61)
            kept = result;
        else
            gtree_tensor_release(result);
    }
    float values[WIDTH];
    GTREE_TRY(gtree_read(stream, kept, values, sizeof values));
    printf("// The result of step 61 is still %g.\n", values[0]);
    return gtree_stream_write_dot(stream, print, stdout);
}

static gtree_status define(gtree_runtime *runtime, const char *name, gtree_body body, uint32_t outputs,
                           gtree_function **function) {
    const gtree_function_desc desc = {GTREE_SIZED(gtree_function_desc), name, body, .input_count = 1,
                                      .output_count = outputs};
    return gtree_function_create(runtime, &desc, function);
}

int main(int argc, char **argv) {
    gtree_runtime *runtime = NULL;
    gtree_stream *stream = NULL;
    model net = {0};
    const bool failed = gtree_runtime_create(NULL, &runtime) ||
                        gtree_stream_create(runtime, argc > 1 ? argv[1] : "cpu", NULL, &stream) ||
                        define(runtime, "encode", encode, 2, &net.encode) ||
                        define(runtime, "shrink", shrink, 1, &net.shrink) ||
                        define(runtime, "grow", grow, 1, &net.grow) || run(stream, &net);
    if (failed) fprintf(stderr, "branches: %s\n", gtree_error_message());
    gtree_function_release(net.encode);
    gtree_function_release(net.shrink);
    gtree_function_release(net.grow);
    gtree_stream_destroy(stream);
    gtree_runtime_release(runtime);
    return failed;
}
