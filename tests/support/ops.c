#include "ops.h"

#include "mix.h"

enum { BLOCK = 8 };

atomic_ulong shape_rule_runs;

extern const unsigned char mix_source[], mix_ptx[], mix_spirv[];
extern const size_t mix_spirv_size;

static void mix_on_host(void *const *arguments, const gtree_launch_shape *launch) {
    (void)launch;
    unsigned *out = GTREE_ARGUMENT(unsigned *, arguments, 0);
    const unsigned *a = GTREE_ARGUMENT(unsigned *, arguments, 1),
                   *b = GTREE_ARGUMENT(unsigned *, arguments, 2);
    const unsigned factor = GTREE_ARGUMENT(unsigned, arguments, 3);
    const mix_shape shape = GTREE_ARGUMENT(mix_shape, arguments, 4);
    for (unsigned i = 0; i < shape.rows * shape.columns; i++) MIX_ELEMENT(i);
}

static gtree_kernel_desc kernels[] = {
#ifdef HAVE_SPIRV
    {GTREE_SIZED(gtree_kernel_desc), "spirv", "mix_elements", mix_spirv},
#endif
#ifdef HAVE_PTX
    {GTREE_SIZED(gtree_kernel_desc), "ptx", "mix_elements", mix_ptx},
#endif
    {GTREE_SIZED(gtree_kernel_desc), "opencl-c", "mix_elements", mix_source},
    {GTREE_SIZED(gtree_kernel_desc), "c", "mix_elements", .function = mix_on_host},
};

__attribute__((constructor)) static void set_code_size(void) {
#ifdef HAVE_SPIRV
    kernels[0].code_size = mix_spirv_size;
#endif
}

gtree_status launch_mix(gtree_stream *on, gtree_kernel *kernel, gtree_tensor *out, gtree_tensor *a,
                        gtree_argument factor, gtree_tensor *b) {
    const gtree_layout *layouts[] = {gtree_tensor_layout(out), gtree_tensor_layout(a),
                                     gtree_tensor_layout(b)};
    const uint32_t last = layouts[0]->rank - 1;
    mix_shape shape = {last ? (unsigned)layouts[0]->shape[0] : 1, (unsigned)layouts[0]->shape[last]};
    for (int i = 0; i < 3; i++) {
        shape.strides[i][0] = (unsigned)layouts[i]->strides[0];
        shape.strides[i][1] = (unsigned)layouts[i]->strides[last];
    }
    const gtree_argument arguments[] = {
        gtree_tensor_argument(out, GTREE_WRITE), gtree_tensor_argument(a, GTREE_READ),
        gtree_tensor_argument(b, GTREE_READ), factor, gtree_bytes_argument(&shape, sizeof shape)};
    const uint32_t blocks = (shape.rows * shape.columns + BLOCK - 1) / BLOCK;
    return gtree_launch(on, &(gtree_launch_desc){GTREE_SIZED(gtree_launch_desc), kernel, arguments, 5,
                                                 .shape = {{blocks}, {BLOCK}}});
}

static gtree_status shape_rule(const gtree_op_context *context) {
    shape_rule_runs++;
    const gtree_layout *a = context->input_layouts[0], *b = context->input_layouts[1];
    if (a->dtype != GTREE_U32 || b->dtype != GTREE_U32)
        return gtree_fail(GTREE_INVALID_ARGUMENT, "the inputs must be u32");
    if (a->rank < 1 || a->rank > 2 || a->rank != b->rank || a->shape[0] != b->shape[0] ||
        a->shape[1] != b->shape[1])
        return gtree_fail(GTREE_INVALID_ARGUMENT, "the shapes differ");
    if (context->output_count)
        context->output_layouts[0] = (gtree_layout){GTREE_U32, a->rank, .shape = {a->shape[0], a->shape[1]}};
    return GTREE_OK;
}

static gtree_status emit(const gtree_op_context *context) {
    gtree_tensor *a = context->inputs[0], *b = context->inputs[1];
    if (!context->output_count && gtree_tensor_overlap(a, b) == GTREE_OVERLAPPING)
        GTREE_TRY(try_mix(context->stream, b, gtree_integer(0), b, &b));
    gtree_kernel *kernel;
    GTREE_TRY(gtree_kernel_cached(context->stream, context->user, &kernel));
    return launch_mix(context->stream, kernel, context->output_count ? context->outputs[0] : a, a,
                      gtree_scalar_argument(context->attributes[0], GTREE_U32), b);
}

gtree_status test_ops_register(gtree_runtime *runtime) {
    static const gtree_op_desc ops[] = {
        {GTREE_SIZED(gtree_op_desc), "test.mix", 2, 0, 1, 1, .replaceable_inputs = 3,
         .parameter_attributes = 1, .shape_rule = shape_rule},
        {GTREE_SIZED(gtree_op_desc), "test.mix_into", 2, 0, 0, 1, .written_inputs = 1,
         .parameter_attributes = 1, .shape_rule = shape_rule},
    };
    for (size_t op = 0; op < 2; op++) {
        GTREE_TRY(gtree_op_register(runtime, &ops[op]));
        for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
            GTREE_TRY(gtree_op_implement(
                runtime, &(gtree_op_implementation){GTREE_SIZED(gtree_op_implementation), ops[op].name, NULL,
                                                    kernels[i].format, emit, &kernels[i]}));
    }
    return GTREE_OK;
}

gtree_status try_mix(gtree_stream *on, gtree_tensor *a, gtree_scalar factor, gtree_tensor *b,
                     gtree_tensor **out) {
    return gtree_apply(on, &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), "test.mix",
                                               (gtree_tensor *[]){a, b}, 2, &factor, 1, out, 1});
}

gtree_status try_mix_into(gtree_stream *on, gtree_tensor *a, gtree_scalar factor, gtree_tensor *b) {
    return gtree_apply(on, &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), "test.mix_into",
                                               (gtree_tensor *[]){a, b}, 2, &factor, 1});
}

gtree_status mix_kernel_desc(gtree_stream *on, gtree_kernel_desc *desc) {
    gtree_status status = GTREE_UNSUPPORTED;
    for (size_t i = sizeof kernels / sizeof *kernels; status == GTREE_UNSUPPORTED && i-- > 0;) {
        gtree_kernel *kernel;
        status = gtree_kernel_cached(on, &kernels[i], &kernel);
        *desc = kernels[i];
    }
    return status;
}
