/* Replays an op of the nn plugin, then prints the version, the result and the number of replays. */
#include <graphtree/graphtree.h>
#include <graphtree/nn.h>
#include <stdio.h>

/* The core has a function of this name too, which must not clash with ours. */
int host_free(void);
int host_free(void) {
    return 0;
}

static gtree_status square(gtree_stream *stream, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    (void)user;
    return gtree_nn_multiply(stream, in[0], in[0], &out[0]);
}

static gtree_status run(gtree_stream *stream, gtree_function *function) {
    gtree_statistics counts = {GTREE_SIZED(gtree_statistics)};
    gtree_tensor *x, *y;
    float value = 7;
    GTREE_TRY(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_F32, 1), &value, &x));
    for (int i = 0; i < 5; i++) {
        GTREE_TRY(gtree_call(stream, function, &x, 1, &y, 1));
        GTREE_TRY(gtree_read(stream, y, &value, sizeof value));
        gtree_tensor_release(y);
    }
    gtree_tensor_release(x);
    GTREE_TRY(gtree_stream_statistics(stream, NULL, &counts));
    printf("%s %g %d\n", gtree_version(), value, (int)counts.replays);
    return GTREE_OK;
}

int main(void) {
    const gtree_function_desc desc = {GTREE_SIZED(gtree_function_desc), .name = "square", .body = square,
                                      .input_count = 1, .output_count = 1};
    gtree_runtime *runtime;
    gtree_stream *stream;
    gtree_function *function;
    if (gtree_runtime_create(NULL, &runtime) || gtree_stream_create(runtime, "cpu", NULL, &stream) ||
        gtree_function_create(runtime, &desc, &function) || run(stream, function)) {
        fprintf(stderr, "%s\n", gtree_error_message());
        return 1;
    }
    return host_free();
}
