/* The core's own costs, for bench/costs.sh to count with callgrind: graphtree-costs CASE REPEATS.
 * Only `measured` is counted. Every kernel is empty, so what remains is the library, and the loop that calls
 * it. */
#include <graphtree/graphtree.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST = 10000, LAZY_OPS = 256 };

static gtree_runtime *runtime;
static gtree_stream *stream;
static gtree_kernel *kernel;
static gtree_tensor *inputs[MOST], *outputs[MOST];

static void check(gtree_status status) {
    if (status == GTREE_OK) return;
    fprintf(stderr, "graphtree-costs: %s\n", gtree_error_message());
    exit(1);
}

static void empty_kernel(void *const *arguments, const gtree_launch_shape *shape) {
    (void)arguments, (void)shape;
}

static inline __attribute__((always_inline)) gtree_status launch(gtree_stream *on, gtree_tensor *out,
                                                                 gtree_tensor *a, gtree_tensor *b) {
    const gtree_argument arguments[] = {gtree_tensor_argument(out, GTREE_WRITE),
                                        gtree_tensor_argument(a, GTREE_READ),
                                        gtree_tensor_argument(b, GTREE_READ)};
    return gtree_launch(
        on, &(gtree_launch_desc){GTREE_SIZED(gtree_launch_desc), kernel, arguments, 3, .shape = {{1}}});
}

static gtree_status like_the_first(const gtree_op_context *context) {
    context->output_layouts[0] = *context->input_layouts[0];
    return GTREE_OK;
}

static gtree_status emit(const gtree_op_context *context) {
    return launch(context->stream, context->outputs[0], context->inputs[0], context->inputs[1]);
}

static inline gtree_status apply(gtree_stream *on, gtree_tensor *a, gtree_tensor *b, gtree_tensor **out) {
    return gtree_apply(on, &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), "op", (gtree_tensor *[]){a, b},
                                               2, NULL, 0, out, 1});
}

typedef struct workload {
    const char *name;
    uint32_t inputs, outputs, commands; /* Commands for each output. */
    uint32_t shapes;                    /* Called in turn. */
    uint32_t depth;                     /* Calls whose results are all held. */
    bool shuffled, moving;
    enum { PLAIN, KEYED, SHARED, DONATED, VIEWED, PARAMETER } twist;
} workload;

static gtree_status body(gtree_stream *on, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    const workload *load = user;
    for (uint32_t i = 0; i < load->outputs; i++) {
        out[i] = in[0];
        for (uint32_t k = 0; k < load->commands; k++) GTREE_TRY(apply(on, out[i], in[1], &out[i]));
    }
    for (uint32_t i = 2; i < load->inputs; i++) GTREE_TRY(launch(on, out[0], in[i], in[i]));
    if (load->twist == VIEWED) return gtree_tensor_slice(on, out[0], 0, 0, 8, &out[0]);
    if (load->twist != PARAMETER) return GTREE_OK;
    gtree_scalar value;
    GTREE_TRY(gtree_body_parameter(on, 0, &value));
    const gtree_argument arguments[] = {gtree_tensor_argument(out[0], GTREE_READ_WRITE),
                                        gtree_scalar_argument(value, GTREE_I64)};
    return gtree_launch(
        on, &(gtree_launch_desc){GTREE_SIZED(gtree_launch_desc), kernel, arguments, 2, .shape = {{1}}});
}

static gtree_function *define(const workload *load) {
    gtree_function *function;
    gtree_function_desc desc = {
        sizeof desc, load->name, body, (void *)load, load->inputs, load->outputs, load->twist == PARAMETER,
        2 * MOST};
    static const uint32_t donates_first[] = {GTREE_INPUT_DONATED, 0};
    if (load->twist == DONATED) desc.input_flags = donates_first;
    check(gtree_function_create(runtime, &desc, &function));
    return function;
}

static gtree_tensor *vector(int64_t length) {
    gtree_tensor *made;
    static float zeros[MOST + 16];
    check(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_F32, length), zeros, &made));
    return made;
}

static void run_calls(const workload *load, gtree_function *function, long repeats) {
    const uint32_t input_count = load->inputs, output_count = load->outputs;
    for (long i = 0; i < repeats; i++) {
        check(gtree_call(stream, function, inputs, input_count, outputs, output_count));
        for (uint32_t k = 0; k < output_count; k++) gtree_tensor_release(outputs[k]);
    }
}

/* Each call takes another second input, or another key: the next, or one that no earlier order predicts. */
static void run_choices(const workload *load, gtree_function *function, long repeats) {
    static uint64_t position;
    const uint64_t count = load->shapes;
    for (long i = 0; i < repeats; i++) {
        position = load->shuffled ? position * 6364136223846793005U + 1442695040888963407U
                                  : position + (UINT64_C(1) << 32);
        const uint64_t choice = (position >> 32) % count, key = load->twist == KEYED ? choice : 0;
        gtree_tensor *const pair[] = {outputs[1], inputs[choice - key]};
        check(gtree_call_with(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), function, pair, 2,
                                                         outputs, 1, .key = key}));
        gtree_tensor_release(outputs[0]);
    }
}

/* x = f(x, w), with a parameter that counts the calls if it takes one. */
static void run_loop(const workload *load, gtree_function *function, long repeats) {
    static int64_t position;
    for (long i = 0; i < repeats; i++) {
        gtree_tensor *before = inputs[0];
        const gtree_scalar parameter = gtree_integer(position++);
        check(gtree_call_with(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), function, inputs, 2,
                                                         inputs, 1, &parameter, load->twist == PARAMETER}));
        if (load->twist != DONATED) gtree_tensor_release(before);
    }
}

static void run_paths(const workload *load, gtree_function *function, long repeats) {
    for (long done = 0; done < repeats; done += load->depth) {
        for (uint32_t i = 0; i < load->depth; i++)
            check(gtree_call(stream, function, (gtree_tensor *[]){i ? outputs[i - 1] : inputs[0], inputs[1]},
                             2, &outputs[i], 1));
        for (uint32_t i = 0; i < load->depth; i++) gtree_tensor_release(outputs[i]);
    }
}

static void run_ops(const workload *load, gtree_function *function, long repeats) {
    (void)load, (void)function;
    for (long done = 0; done < repeats; done += LAZY_OPS) {
        gtree_tensor *x = gtree_tensor_retain(inputs[0]), *y;
        for (int i = 0; i < LAZY_OPS; i++, x = y) {
            check(apply(stream, x, inputs[1], &y));
            gtree_tensor_release(x);
        }
        check(gtree_stream_step(stream));
        gtree_tensor_release(x);
    }
}

static void run_launches(const workload *load, gtree_function *function, long repeats) {
    (void)load, (void)function;
    for (long done = 0; done < repeats; done += LAZY_OPS) {
        for (int i = 0; i < LAZY_OPS; i++) check(launch(stream, inputs[2], inputs[0], inputs[1]));
        check(gtree_stream_step(stream));
    }
}

typedef void (*loop)(const workload *load, gtree_function *function, long repeats);

static const struct {
    workload load;
    loop run;
    uint32_t stream_flags;
} cases[] = {
    {{"call", 2, 1, 1}, run_calls},
    {{"inputs", 12, 1, 1}, run_calls},
    {{"outputs", 2, 11, 1}, run_calls},
    {{"kernels", 2, 1, MOST}, run_calls},
    {{"nodes", 2, 1, 1, MOST}, run_choices},
    {{"shuffled", 2, 1, 1, MOST, .shuffled = true}, run_choices},
    {{"keys", 2, 1, 1, MOST, .shuffled = true, .twist = KEYED}, run_choices},
    {{"shared", 2, 1, 1, .twist = SHARED}, run_calls},
    {{"view", 2, 1, 1, .twist = VIEWED}, run_calls},
    {{"loop", 2, 1, 1}, run_loop},
    {{"donated", 2, 1, 1, .twist = DONATED}, run_loop},
    {{"parameter", 2, 1, 1, .twist = PARAMETER}, run_loop},
    {{"depth", 2, 1, 1, .depth = 1000}, run_paths},
    {{"moving", 2, 1, 1, 8, .moving = true}, run_choices},
    {{"eager", 2}, run_ops},
    {{"lazy", 2}, run_ops, GTREE_STREAM_LAZY},
    {{"lazy-launch", 3}, run_launches, GTREE_STREAM_LAZY},
};

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* The first two calls of a function: trace, plan, warm up, record. */
static void time_recording(uint32_t commands) {
    const workload load = {"record", 2, 1, commands};
    double best = 1e9;
    for (int i = 0; i < 5; i++) {
        gtree_function *function = define(&load);
        const double start = seconds();
        run_calls(&load, function, 2);
        const double taken = seconds() - start;
        best = taken < best ? taken : best;
        gtree_function_release(function);
        check(gtree_stream_synchronize(stream));
    }
    printf("%.1f\n", best * 1e3);
}

/* A view and its base, each time with a new converter. */
static void time_conversion(void) {
    gtree_stream *meta;
    check(gtree_stream_create(runtime, "meta", NULL, &meta));
    for (int i = 0; i < 100; i++) check(gtree_tensor_slice(stream, vector(16), 0, 2, 8, &inputs[i]));
    double best = 1e9;
    for (int sample = 0; sample < 200; sample++) {
        gtree_converter *converter;
        check(gtree_converter_create(meta, &converter));
        const double start = seconds();
        for (int i = 0; i < 100; i++) check(gtree_convert(converter, inputs[i], &outputs[i]));
        const double taken = seconds() - start;
        best = taken < best ? taken : best;
        for (int i = 0; i < 100; i++) gtree_tensor_release(outputs[i]);
        gtree_converter_destroy(converter);
    }
    printf("%.0f\n", best * 1e7);
}

static void set_up(uint32_t stream_flags) {
    check(gtree_runtime_create(NULL, &runtime));
    check(gtree_stream_create(runtime, "cpu",
                              &(gtree_stream_desc){GTREE_SIZED(gtree_stream_desc), stream_flags,
                                                   .max_recordings = 2 * MOST, .max_tapes = 2 * MOST},
                              &stream));
    check(gtree_kernel_load(
        gtree_stream_device(stream),
        &(gtree_kernel_desc){GTREE_SIZED(gtree_kernel_desc), "c", "empty", .function = empty_kernel},
        &kernel));
    check(gtree_op_register(
        runtime, &(gtree_op_desc){GTREE_SIZED(gtree_op_desc), "op", 2, 0, 1, .shape_rule = like_the_first}));
    check(gtree_op_implement(
        runtime, &(gtree_op_implementation){GTREE_SIZED(gtree_op_implementation), "op", .emit = emit}));
    for (int i = 0; i < 12; i++) inputs[i] = vector(16);
}

/* Callgrind starts counting here. */
__attribute__((noinline, used)) static void measured(loop run, const workload *load, gtree_function *function,
                                                     long repeats) {
    run(load, function, repeats);
    __asm__ volatile(""); /* Keeps the call from becoming a jump. */
}

static void run_case(loop run, const workload *load, long repeats) {
    gtree_function *function = define(load);
    for (uint32_t i = 0; i < load->shapes; i++) inputs[i] = vector(load->moving ? 16 : i + 1);
    if (load->shapes) outputs[1] = vector(16);
    if (load->twist == SHARED) {
        gtree_stream *loader;
        check(gtree_stream_create(runtime, "cpu", NULL, &loader));
        check(gtree_tensor_create(loader, GTREE_SHAPE(GTREE_F32, 16), NULL, &inputs[1]));
    }
    workload in_order = *load;
    in_order.shuffled = false;
    run(&in_order, function, 3 * (long)(load->shapes + load->depth + (load->outputs ? 4 : LAZY_OPS)));
    measured(run, load, function, repeats);
}

int main(int argc, char **argv) {
    const long number = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; number > 0 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].load.name) != 0) continue;
        set_up(cases[i].stream_flags);
        run_case(cases[i].run, &cases[i].load, number);
        return 0;
    }
    set_up(0);
    if (number > 0 && strcmp(argv[1], "record") == 0) {
        time_recording((uint32_t)number);
    } else if (argc == 2 && strcmp(argv[1], "convert") == 0) {
        time_conversion();
    } else {
        fprintf(stderr, "usage: graphtree-costs CASE REPEATS | record COMMANDS | convert\n");
        return 2;
    }
    return 0;
}
