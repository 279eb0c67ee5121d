/* A libcuda.so.1 that cannot be used. The argument is what the reason must say. */
#include "common.h"

static const char *reason;

static void count_problems(void *count, const gtree_device_info *info) {
    if (strncmp(info->name, "cuda", 4) != 0) return;
    CONTAINS(info->problem, reason);
    ++*(int *)count;
}

TEST(the_list_says_why_and_other_backends_work) {
    gtree_runtime *runtime;
    gtree_stream *stream;
    int problems = 0;
    OK(gtree_runtime_create(NULL, &runtime));
    OK(gtree_runtime_list_devices(runtime, count_problems, &problems));
    assert_int_equal(problems, 1);
    FAILS(gtree_stream_create(runtime, "cuda:0", NULL, &stream), GTREE_UNAVAILABLE, reason);
    OK(gtree_stream_create(runtime, "cpu", NULL, &stream));
    gtree_stream_destroy(stream);
    gtree_runtime_release(runtime);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_list_says_why_and_other_backends_work)};
    reason = arguments[count - 1];
    return cmocka_run_group_tests(tests, NULL, NULL);
}
