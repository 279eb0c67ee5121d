/* Cubins and fatbins, built here for the device that is present. Only a real driver loads them: on the
 * simulated one this shows no more than that a whole image reaches the driver and half of one does not. */
#include "slots.h"

#include <stdio.h>

static void expect_only_whole_to_load(const char *format) {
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
#ifdef SIMULATED
    FAILS(cuda->load_kernel(device, &desc, NULL, &bound.command.kernel), GTREE_UNSUPPORTED,
          "NO_BINARY_FOR_GPU");
#else
    OK(cuda->load_kernel(device, &desc, NULL, &bound.command.kernel));
    OK(cuda->launch(device, stream, &bound.command));
    assert_int_equal(word_at(0), 7);
    cuda->unload_kernel(device, bound.command.kernel);
#endif
    desc.code_size /= 2;
    FAILS(cuda->load_kernel(device, &desc, NULL, &bound.command.kernel), GTREE_INVALID_ARGUMENT,
          "not a whole");
}

TEST(a_cubin_loads_only_when_whole) {
    expect_only_whole_to_load("cubin");
}

TEST(a_fatbin_loads_only_when_whole) {
    expect_only_whole_to_load("fatbin");
}

int main(void) {
    const struct CMUnitTest tests[] = {ON_DEVICE(a_cubin_loads_only_when_whole),
                                       ON_DEVICE(a_fatbin_loads_only_when_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
