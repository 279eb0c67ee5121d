/* What the driver sees before and at a device's first use. The tests run in order, in one process. */
#include "common.h"

#include <simulated_cuda.h>
#include <sys/wait.h>
#include <unistd.h>

static gtree_runtime *runtime;

/* Stores a number on the device and reads it back. */
static gtree_status use(const char *device) {
    gtree_stream *stream;
    gtree_tensor *tensor = NULL;
    int32_t value = 0;
    GTREE_TRY(gtree_stream_create(runtime, device, NULL, &stream));
    gtree_status status = gtree_tensor_create(stream, GTREE_SHAPE(GTREE_I32, 1), &(int32_t){42}, &tensor);
    if (status == GTREE_OK) status = gtree_read(stream, tensor, &value, sizeof value);
    gtree_tensor_release(tensor);
    gtree_stream_destroy(stream);
    return status == GTREE_OK && value != 42 ? GTREE_MISMATCH : status;
}

static void expect_in_child(bool (*holds)(void)) {
    const pid_t child = fork();
    if (child == 0) _exit(!holds());
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool cuda_works(void) {
    return use("cuda:0") == GTREE_OK;
}

static bool only_cpu_works(void) {
    return use("cuda:0") != GTREE_OK && strstr(gtree_error_message(), "fork") && use("cuda:1") != GTREE_OK &&
           strstr(gtree_error_message(), "fork") && use("cpu") == GTREE_OK;
}

TEST(using_the_cpu_calls_no_driver_and_a_fork_then_is_harmless) {
    OK(use("cpu"));
    assert_int_equal(simcuda_calls(NULL), 0);
    expect_in_child(cuda_works);
}

TEST(a_driver_that_would_not_start_is_tried_again) {
    simcuda_fail("cuInit", 0, 1, CUDA_ERROR_NO_DEVICE);
    FAILS(use("cuda:0"), GTREE_UNAVAILABLE, "CUDA_ERROR_NO_DEVICE");
    OK(use("cuda:0"));
}

static void count_devices(void *count, const gtree_device_info *info) {
    *(int *)count += strstr(info->description, "Simulated CUDA") && info->memory_bytes > 0 && !info->is_open;
}

TEST(listing_creates_no_context) {
    int count = 0;
    OK(gtree_runtime_list_devices(runtime, count_devices, &count));
    assert_int_equal(count, 2);
    assert_int_equal(simcuda_calls("cuDevicePrimaryCtxRetain"), 0);
}

TEST(using_the_second_device_opens_only_it) {
    OK(use("cuda:1"));
    assert_true(simcuda_context_active(1));
    assert_int_equal(simcuda_calls("cuDevicePrimaryCtxRetain"), 1);
    assert_int_not_equal(use("cuda:2"), GTREE_OK);
    CONTAINS(gtree_error_message(), "cuda:2");
}

TEST(a_child_forked_after_the_first_use_is_told_so) {
    OK(use("cuda:0"));
    expect_in_child(only_cpu_works);
    OK(use("cuda:0"));
}

static int create_runtime(void **state) {
    (void)state;
    simcuda_reset_calls();
    return gtree_runtime_create(NULL, &runtime);
}

static int release_runtime(void **state) {
    (void)state;
    gtree_runtime_release(runtime);
    return simcuda_context_active(0) || simcuda_context_active(1);
}

#define WITH_RUNTIME(name) cmocka_unit_test_setup_teardown(name, create_runtime, release_runtime)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_RUNTIME(using_the_cpu_calls_no_driver_and_a_fork_then_is_harmless),
        WITH_RUNTIME(a_driver_that_would_not_start_is_tried_again),
        WITH_RUNTIME(listing_creates_no_context),
        WITH_RUNTIME(using_the_second_device_opens_only_it),
        WITH_RUNTIME(a_child_forked_after_the_first_use_is_told_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
