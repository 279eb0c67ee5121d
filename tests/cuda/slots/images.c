/* Cubins and fatbins, which only a real driver loads. Each is built here for the GPU that is present. */
#include "slots.h"

#include <stdio.h>

static void expect_to_run(const char *format) {
    char command[4096], path[32];
    static char image[1 << 20];
    snprintf(path, sizeof path, "step.%s", format);
    snprintf(command, sizeof command, "'%s' -%s -arch=sm_%d%d '%s' -o %s", NVCC, format,
             properties.compute_major, properties.compute_minor, SOURCE, path);
    assert_int_equal(system(command), 0);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    gtree_kernel_desc desc = {sizeof desc, format, "step", image, fread(image, 1, sizeof image, file)};
    fclose(file);

    struct bound bound;
    bind_step(&bound, 0, 7);
    OK(cuda->load_kernel(device, &desc, NULL, &bound.command.kernel));
    OK(cuda->launch(device, stream, &bound.command));
    assert_int_equal(word_at(0), 7);
    cuda->unload_kernel(device, bound.command.kernel);
    desc.code_size /= 2;
    FAILS(cuda->load_kernel(device, &desc, NULL, &bound.command.kernel), GTREE_INVALID_ARGUMENT,
          "not a whole");
}

TEST(a_cubin_runs) {
    expect_to_run("cubin");
}

TEST(a_fatbin_runs) {
    expect_to_run("fatbin");
}

int main(void) {
    const struct CMUnitTest tests[] = {ON_DEVICE(a_cubin_runs), ON_DEVICE(a_fatbin_runs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
