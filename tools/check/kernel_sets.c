/* The test kernels in each format: built in, or given on the command line. */
#include "check.h"

#include <string.h>

static _Thread_local struct { uint32_t x, y, z; } thread, block_size;

#define KERNEL static void
#define GLOBAL
#define THREAD(axis) thread.axis
#define BLOCK_SIZE(axis) block_size.axis
#include "kernels.h"

#define ARGUMENT(type, index) GTREE_ARGUMENT(type, arguments, index)
#define C_KERNEL(name, ...)                                                                                 \
    static void run_##name(void *const *arguments, const gtree_launch_shape *shape) {                       \
        memcpy(&block_size, shape->block, sizeof block_size);                                               \
        for (thread.z = 0; thread.z < shape->grid[2] * block_size.z; thread.z++)                            \
            for (thread.y = 0; thread.y < shape->grid[1] * block_size.y; thread.y++)                        \
                for (thread.x = 0; thread.x < shape->grid[0] * block_size.x; thread.x++) name(__VA_ARGS__); \
    }
C_KERNEL(check_affine, ARGUMENT(uint32_t *, 0), ARGUMENT(uint32_t *, 1), ARGUMENT(uint32_t, 2),
         ARGUMENT(uint32_t, 3))
C_KERNEL(check_shape, ARGUMENT(uint32_t *, 0), ARGUMENT(check_box, 1))
C_KERNEL(check_slow, ARGUMENT(uint32_t *, 0), ARGUMENT(uint32_t, 1))
C_KERNEL(check_indirect, ARGUMENT(uint64_t, 0), ARGUMENT(uint32_t, 1))

uint32_t run_slow_on_host(uint32_t start, uint32_t rounds) {
    check_slow(&start, rounds);
    return start;
}

extern const unsigned char check_source[], check_ptx[], check_spirv[];
extern const size_t check_source_size, check_ptx_size, check_spirv_size;

static const struct {
    const char *format;
    const void *code;
    const size_t *size;
} built_in[] = {
    {"opencl-c", check_source, &check_source_size},
#ifdef CHECK_HAS_PTX
    {"ptx", check_ptx, &check_ptx_size},
#endif
#ifdef CHECK_HAS_SPIRV
    {"spirv", check_spirv, &check_spirv_size},
#endif
};

bool describe_kernel(const char *format, kernel_name name, gtree_kernel_desc *desc) {
    static const char *const names[] = {"check_affine", "check_shape", "check_slow", "check_indirect"};
    static const gtree_c_kernel functions[] = {run_check_affine, run_check_shape, run_check_slow,
                                               run_check_indirect};
    *desc = (gtree_kernel_desc){GTREE_SIZED(gtree_kernel_desc), format, names[name]};
    if (strcmp(format, "c") == 0) desc->function = functions[name];
    for (size_t i = 0; i < sizeof built_in / sizeof *built_in; i++) {
        if (strcmp(format, built_in[i].format) != 0) continue;
        desc->code = built_in[i].code;
        desc->code_size = *built_in[i].size;
    }
    if (subject.given.format && strcmp(format, subject.given.format) == 0) {
        desc->code = subject.given.code;
        desc->code_size = subject.given.code_size;
    }
    return desc->code || desc->function;
}

const char *choose_format(const gtree_backend *backend) {
    gtree_kernel_desc desc;
    const char *wanted = subject.format ? subject.format : subject.given.format;
    for (const char *const *format = backend->formats; *format; format++)
        if ((!wanted || strcmp(wanted, *format) == 0) && describe_kernel(*format, AFFINE, &desc))
            return *format;
    EXPECT(subject.format || !wanted, "the backend does not list the format \"%s\" of --kernels", wanted);
    if (!wanted) wanted = backend->formats[0];
    EXPECT(wanted, "the backend lists no kernel format");
    if (strcmp(wanted, "native") == 0) conclude(SKIPPED, "only a host can load such a kernel");
    conclude(SKIPPED, "there are no test kernels in this format; give them with --kernels %s=FILE", wanted);
}
