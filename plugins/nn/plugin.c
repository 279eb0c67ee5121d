/* The plugin's entry: every op, implemented once for each kernel format that was built. */
#include "op.h"

#include <pthread.h>

extern const unsigned char nn_source[], nn_ptx[], nn_spirv[];
extern const size_t nn_spirv_size;

enum { MOST_OPS = 48, DEVICE_FORMATS = 3, MOST_IMPLEMENTATIONS = MOST_OPS * (1 + DEVICE_FORMATS) };

const gtree_host *nn_host;

/* Written once, by `describe`. */
static const nn_op *ops[MOST_OPS];
static const gtree_op_desc *descs[MOST_OPS + 1];
static gtree_kernel_desc device_kernels[DEVICE_FORMATS][NN_KERNEL_COUNT];
static nn_binding bindings[MOST_IMPLEMENTATIONS];
static gtree_op_implementation implementations[MOST_IMPLEMENTATIONS];
static const gtree_op_implementation *implementation_list[MOST_IMPLEMENTATIONS + 1];
static size_t op_count, format_count, implementation_count;

static void implement(const gtree_kernel_desc *kernels, const nn_loops *loops) {
    for (size_t i = 0; i < op_count; i++, implementation_count++) {
        bindings[implementation_count] = (nn_binding){ops[i], kernels, loops};
        implementations[implementation_count] = (gtree_op_implementation){
            GTREE_SIZED(gtree_op_implementation), .op = ops[i]->desc.name, .format = kernels->format,
            .emit = ops[i]->desc.written_inputs ? nn_emit_in_place : ops[i]->emit,
            .user = &bindings[implementation_count]};
        implementation_list[implementation_count] = &implementations[implementation_count];
    }
}

#define KERNEL_NAME(name, tensors, reals, integers) "nn_" #name,

static void implement_module(const char *format, const void *code, size_t size) {
    static const char *const names[] = {NN_KERNELS(KERNEL_NAME)};
    gtree_kernel_desc *kernels = device_kernels[format_count++];
    for (size_t i = 0; i < NN_KERNEL_COUNT; i++)
        kernels[i] = (gtree_kernel_desc){GTREE_SIZED(gtree_kernel_desc), .format = format, .name = names[i],
                                         .code = code, .code_size = size};
    implement(kernels, NULL);
}

static void describe(void) {
    const nn_op *const lists[] = {nn_elementwise_ops, nn_row_ops, nn_indexed_ops, nn_product_ops,
                                  nn_attention_ops};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        for (const nn_op *op = lists[i]; op->desc.name && op_count < MOST_OPS; op++) {
            ops[op_count] = op;
            descs[op_count++] = &op->desc;
        }
    }
    const nn_loops *loops = nn_loops_choose();
    implement(loops->kernels, loops);
    implement_module("opencl-c", nn_source, 0);
#ifdef NN_HAVE_PTX
    implement_module("ptx", nn_ptx, 0);
#endif
#ifdef NN_HAVE_SPIRV
    implement_module("spirv", nn_spirv, nn_spirv_size);
#endif
}

const gtree_plugin *gtree_plugin_entry(const gtree_host *host) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static const gtree_plugin plugin = {GTREE_PLUGIN_HEAD, .ops = descs,
                                        .implementations = implementation_list};
    if (host->abi_major != GTREE_ABI_MAJOR) return NULL;
    nn_host = host;
    pthread_once(&once, describe);
    return &plugin;
}
