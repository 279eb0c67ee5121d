/* Misuse gets a status that names the argument, and changes nothing. */
#include "scenario.h"

#include <stdlib.h>

#define INVALID(part, call) FAILS(GTREE_INVALID_ARGUMENT, part, call)
#define TOO_MUCH(part, call) FAILS(GTREE_LIMIT_EXCEEDED, part, call)

static void runtimes_devices_and_streams(void) {
    gtree_runtime *other;
    gtree_stream *made;
    const char *const names[] = {
        "", ":0", "cpu:", "cpu:-1", "cpu:0:0", "CPU", "cpu 0", "../cpu", "cpu:99999999999999999999"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        INVALID("is not a device name", gtree_stream_create(runtime, names[i], NULL, &made));
    FAILS(GTREE_NOT_FOUND, "no backend named \"tpu\"", gtree_stream_create(runtime, "tpu", NULL, &made));
    INVALID("runtime is NULL", gtree_stream_create(NULL, "cpu", NULL, &made));
    INVALID("GTREE_SIZED(gtree_stream_desc)",
            gtree_stream_create(runtime, "cpu", &(gtree_stream_desc){0}, &made));
    INVALID(
        "unknown bits",
        gtree_stream_create(runtime, "cpu", &(gtree_stream_desc){GTREE_SIZED(gtree_stream_desc), 64}, &made));
    INVALID("GTREE_STREAM_ADOPT",
            gtree_stream_create(runtime, "cpu",
                                &(gtree_stream_desc){GTREE_SIZED(gtree_stream_desc), .native = &made},
                                &made));
    FAILS(GTREE_UNSUPPORTED, "no native streams",
          gtree_stream_create(runtime, "cpu",
                              &(gtree_stream_desc){GTREE_SIZED(gtree_stream_desc), GTREE_STREAM_ADOPT, &made},
                              &made));
    INVALID("unknown bits",
            gtree_runtime_create(&(gtree_runtime_desc){GTREE_SIZED(gtree_runtime_desc), 64}, &other));
    setenv("GRAPHTREE_REPLAY", "off", 1);
    INVALID("GRAPHTREE_REPLAY is \"off\"", gtree_runtime_create(NULL, &other));
    unsetenv("GRAPHTREE_REPLAY");
    const void *functions;
    void *context;
    FAILS(GTREE_NOT_FOUND, "no extension",
          gtree_device_extension(gtree_stream_device(stream), "com.example.thing", 1, &functions, &context));
    OK(gtree_stream_attach(stream, names, malloc(1), free));
    INVALID("attached already", gtree_stream_attach(stream, names, &made, NULL));
    for (int status = GTREE_OK; status <= GTREE_HOST_ERROR; status++)
        assert_string_not_equal(gtree_status_name((gtree_status)status), gtree_status_name((gtree_status)99));
}

static void layouts_and_views(void) {
    gtree_tensor *x = ramp(8, 0), *y;
    INVALID("layout is NULL", gtree_tensor_create(stream, NULL, NULL, &y));
    INVALID("no dtype", gtree_tensor_create(stream, GTREE_SHAPE((gtree_dtype)99, 1), NULL, &y));
    INVALID("negative length on axis 1",
            gtree_tensor_create(stream, GTREE_SHAPE(GTREE_F32, 1, -1), NULL, &y));
    TOO_MUCH("rank is 9", gtree_tensor_create(stream, &(gtree_layout){GTREE_F32, 9}, NULL, &y));
    TOO_MUCH("too large", gtree_tensor_create(
                              stream, GTREE_SHAPE(GTREE_F32, INT64_C(1) << 32, INT64_C(1) << 32), NULL, &y));
    TOO_MUCH("too large", gtree_tensor_create(stream, GTREE_SHAPE(GTREE_F32, INT64_C(1) << 55), NULL, &y));
    TOO_MUCH("too large",
             gtree_tensor_view(stream, x,
                               &(gtree_layout){GTREE_U32, 1, .shape = {5}, .strides = {INT64_C(1) << 62}}, 0,
                               &y));
    const gtree_layout four = {GTREE_U32, 1, .shape = {4}, .strides = {1}};
    INVALID("outside the 32 bytes of its storage", gtree_tensor_view(stream, x, &four, 20, &y));
    INVALID("outside", gtree_tensor_view(stream, x, &four, -4, &y));
    INVALID("outside", gtree_tensor_view(stream, x, &four, INT64_MIN, &y));
    INVALID("not aligned for u32", gtree_tensor_view(stream, x, &four, 2, &y));
    INVALID("outside axis 0", gtree_tensor_slice(stream, x, 0, 5, INT64_MAX, &y));
    INVALID("axis is 1", gtree_tensor_select(stream, x, 1, 0, &y));
    INVALID("cannot reshape", gtree_tensor_reshape(stream, matrix(x, 2, 4, 1, 2), 1, (int64_t[]){8}, &y));
    INVALID("size is 4, but u32[8] has 32", gtree_write(stream, x, &y, 4));
    INVALID("data is NULL", gtree_read(stream, x, NULL, 32));
    INVALID("to is u32[8], but from is u32[4]", gtree_copy(stream, x, slice(x, 0, 4)));
    INVALID("broadcast", gtree_copy(stream, matrix(x, 2, 2, 0, 1), matrix(x, 2, 2, 2, 1)));
    TOO_MUCH("use a kernel", gtree_fill(stream, matrix(ramp(200000, 0), 1, 100000, 0, 2), gtree_integer(0)));
    INVALID("memory is NULL",
            gtree_tensor_wrap(stream, &four, &(gtree_wrap_desc){GTREE_SIZED(gtree_wrap_desc)}, &y));
    INVALID("desc.size is 8",
            gtree_tensor_wrap(stream, &four, &(gtree_wrap_desc){GTREE_SIZED(gtree_wrap_desc), &y, 0, 8}, &y));
    INVALID("not aligned",
            gtree_tensor_wrap(stream, &four, &(gtree_wrap_desc){GTREE_SIZED(gtree_wrap_desc), &y, 1}, &y));
    assert_ramp(x, 0, 1);
}

static void launches(void) {
    gtree_kernel_desc kernel = {0};
    gtree_argument arguments[2] = {gtree_bytes_argument(&kernel, 8)};
    gtree_launch_desc launch = {GTREE_SIZED(gtree_launch_desc), NULL, arguments, 2, .shape = {{1}}};
    INVALID("kernel is NULL", gtree_launch(stream, &launch));
    OK(mix_kernel_desc(stream, &kernel));
    OK(gtree_kernel_load(gtree_stream_device(stream), &kernel, &launch.kernel));
    const struct {
        gtree_argument argument;
        const char *message;
    } bad[] = {{{0}, "argument 1: its kind is 0"},
               {gtree_tensor_argument(NULL, GTREE_READ), "tensor is NULL"},
               {gtree_tensor_argument(ramp(1, 0), (gtree_access)0), "access is 0"},
               {gtree_bytes_argument(NULL, 4), "bytes are NULL"},
               {gtree_scalar_argument(gtree_integer(0), (gtree_dtype)0), "no dtype"},
               {gtree_scalar_argument((gtree_scalar){.parameter = 1}, GTREE_U32), "outside its body"},
               {gtree_embedded_argument(ramp(1, 0), GTREE_READ, 4), "does not fit"}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        arguments[1] = bad[i].argument;
        INVALID(bad[i].message, gtree_launch(stream, &launch));
    }
    arguments[1] = gtree_bytes_argument(&kernel, SIZE_MAX);
    TOO_MUCH("more than 65536 bytes", gtree_launch(stream, &launch));
    launch.argument_count = GTREE_MAX_ARGUMENTS + 1;
    TOO_MUCH("argument_count", gtree_launch(stream, &launch));
    launch.argument_count = 0;
    gtree_attribute attribute = {GTREE_SIZED(gtree_attribute), .name = "com.example.turbo"};
    launch.attributes = &attribute;
    FAILS(GTREE_UNSUPPORTED, "com.example.turbo", gtree_launch(stream, &launch));
    attribute.next = &attribute;
    TOO_MUCH("attributes", gtree_launch(stream, &launch));
    gtree_kernel_release(launch.kernel);
}

static gtree_status accept(const gtree_op_context *context) {
    (void)context;
    return GTREE_OK;
}

static gtree_status emit_a_wait(const gtree_op_context *context) {
    return gtree_stream_synchronize(context->stream);
}

static void ops(void) {
    gtree_tensor *x = ramp(8, 0), *y;
    const gtree_scalar one = gtree_integer(1), placeholder = {.parameter = 1};
    INVALID("input 1 is NULL", try_mix(stream, x, one, NULL, &y));
    INVALID("input_count is 1, not 2",
            gtree_apply(stream, &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), "test.mix", &x, 1, &one, 1,
                                                    &y, 1}));
    INVALID("attribute_count is 0",
            gtree_apply(stream, &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), "test.mix", &x, 1, NULL, 0,
                                                    &y, 1}));
    INVALID("output_count is 0",
            gtree_apply(stream, &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), "test.mix"}));
    FAILS(GTREE_NOT_FOUND, "no op named \"test.blend\"",
          gtree_apply(stream, &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), "test.blend"}));
    INVALID("repeats the op name", test_ops_register(runtime));
    INVALID("no shape_rule",
            gtree_op_register(runtime, &(gtree_op_desc){GTREE_SIZED(gtree_op_desc), "ruleless"}));
    TOO_MUCH("32 inputs", gtree_op_register(runtime, &(gtree_op_desc){GTREE_SIZED(gtree_op_desc), "wide", 33,
                                                                      .shape_rule = accept}));
    OK(gtree_op_register(runtime, &(gtree_op_desc){GTREE_SIZED(gtree_op_desc), "waits", .attribute_count = 1,
                                                   .shape_rule = accept}));
    gtree_apply_desc waits = {GTREE_SIZED(gtree_apply_desc), "waits", .attributes = &one,
                              .attribute_count = 1};
    FAILS(GTREE_UNSUPPORTED, "no implementation for the backend cpu", gtree_apply(stream, &waits));
    OK(gtree_op_implement(runtime, &(gtree_op_implementation){GTREE_SIZED(gtree_op_implementation), "waits",
                                                              "cpu", .emit = emit_a_wait}));
    FAILS(GTREE_INVALID_STATE, "an op may not", gtree_apply(stream, &waits));
    waits.attributes = &placeholder;
    INVALID("cannot be a parameter", gtree_apply(stream, &waits));
    gtree_op_desc described = {GTREE_SIZED(gtree_op_desc)};
    OK(gtree_op_describe(runtime, "test.mix_into", &described));
    assert_int_equal(described.written_inputs, 1);
}

static BODY(recursive) {
    return gtree_call(on, *(gtree_function **)user, in, 1, out, 1);
}

static BODY(leaky) {
    GTREE_TRY(triple(on, in, out, NULL));
    gtree_tensor_release(*(gtree_tensor **)user);
    *(gtree_tensor **)user = gtree_tensor_retain(out[0]);
    return GTREE_OK;
}

static BODY(trespassing) {
    INVALID("bytes of its input", gtree_tensor_view(on, in[0], &(gtree_layout){GTREE_U32}, 16, out));
    INVALID("has 0 parameters", gtree_body_parameter(on, 0, &(gtree_scalar){0}));
    FAILS(GTREE_INVALID_STATE, "inside a body", gtree_stream_step(on));
    FAILS(GTREE_INVALID_STATE, "inside a body", gtree_tensor_create_host(on, GTREE_SHAPE(GTREE_U32, 1), out));
    FAILS(GTREE_INVALID_STATE, "inside a body",
          gtree_prepare(on, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), user, in, 1, out, 1}));
    FAILS(GTREE_INVALID_STATE, "no scope", gtree_scope_end(on, NULL, 0));
    for (int depth = 2; depth < GTREE_MAX_NESTING; depth++) OK(gtree_scope_begin(on));
    TOO_MUCH("nested more than 64", triple(on, in, out, NULL));
    return GTREE_OK;
}

static void functions(void) {
    gtree_tensor *x = ramp(8, 0), *y, *escaped = NULL;
    gtree_function *f = DEFINE(triple, 1, 1), *itself = DEFINE(recursive, 1, 1, .user = &itself), *made;
    for (int i = 0; i < 3; i++) consume(CALL(f, x)); /* The settled path checks too. */
    INVALID("function is NULL", gtree_call(stream, NULL, &x, 1, &y, 1));
    INVALID("triple: input_count is 2, not 1", gtree_call(stream, f, &x, 2, &y, 1));
    INVALID("outputs is NULL", gtree_call(stream, f, &x, 1, NULL, 1));
    INVALID("input 0 is NULL", gtree_call(stream, f, &escaped, 1, &y, 1));
    FAILS(GTREE_INVALID_STATE, "calls itself", gtree_call(stream, itself, &x, 1, &y, 1));
    FAILS(GTREE_INVALID_STATE, "no body is running", gtree_body_parameter(stream, 0, &(gtree_scalar){0}));
    INVALID("body is NULL",
            gtree_function_create(runtime, &(gtree_function_desc){GTREE_SIZED(gtree_function_desc)}, &made));
    TOO_MUCH("at most 65536",
             gtree_function_create(
                 runtime, &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), "f", triple, NULL, 65537},
                 &made));
    assert_null(CALL(DEFINE(trespassing, 1, 1, .user = f), slice(x, 0, 4)));
    consume(CALL(DEFINE(leaky, 1, 1, .user = &escaped), x));
    uint32_t values[8];
    INVALID("escaped from a trace", gtree_read(stream, escaped, values, sizeof values));
    INVALID("escaped from a trace", try_mix(stream, x, gtree_integer(1), escaped, &y));
    INVALID("input 0: it escaped from a trace", gtree_call(stream, f, &escaped, 1, &y, 1));
    INVALID("escaped from a trace",
            try_mix(another_stream("cpu", GTREE_STREAM_LAZY), x, gtree_integer(1), escaped, &y));
    gtree_tensor_release(escaped);
}

static BODY(endless) {
    (void)out;
    for (;;) GTREE_TRY(gtree_fill(on, in[0], gtree_integer(0)));
}

static void a_tape_has_a_limit(void) {
    gtree_tensor *x = ramp(1, 5);
    if (counting)
        TOO_MUCH("at most 1048576 commands", gtree_call(stream, DEFINE(endless, 1, 0), &x, 1, NULL, 0));
    assert_ramp(x, 5, 0);
}

/* A host built against an earlier or a later release. */
static void structs_of_other_sizes_work(void) {
    struct {
        gtree_statistics known;
        uint64_t later;
    } longer = {{sizeof longer}, 7};
    gtree_statistics shorter = {offsetof(gtree_statistics, warmups), .warmups = 99};
    gtree_tensor *x = ramp(8, 1), *y;
    OK(gtree_call_with(stream, &(gtree_call_desc){offsetof(gtree_call_desc, parameters), DEFINE(triple, 1, 1),
                                                  &x, 1, &y, 1, .parameter_count = 99}));
    OK(gtree_stream_statistics(stream, NULL, &longer.known));
    OK(gtree_stream_statistics(stream, NULL, &shorter));
    assert_int_equal(longer.known.calls + shorter.calls, 2);
    assert_int_equal(longer.later, 0);
    assert_int_equal(shorter.warmups, 99);
}

MAIN(SCENARIO(runtimes_devices_and_streams), SCENARIO(layouts_and_views), SCENARIO(launches), SCENARIO(ops),
     SCENARIO(functions), HEAVY_SCENARIO(a_tape_has_a_limit), SCENARIO(structs_of_other_sizes_work))
