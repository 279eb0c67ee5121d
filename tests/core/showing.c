/* The log, the caller's place, the picture of the tree and the timeline. */
#include "scenario.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define AWKWARD "a\"b\\c\n<&>\xff\xc3\xa9"

static char text[1 << 16];

static void append(void *user, const char *part, size_t size) {
    (void)user;
    strncat(text, part, size);
}

static void describe_caller(void *user, char *place, size_t size) {
    snprintf(place, size, "train.py:%d", *(const int *)user);
}

static gtree_status refuse(const gtree_native_call *call) {
    (void)call;
    return gtree_fail(GTREE_HOST_ERROR, "no");
}

/* x = f(x), six times. */
static void run_a_loop(const gtree_runtime_desc *desc) {
    gtree_function *f;
    OK(gtree_runtime_create(desc, &runtime));
    OK(test_ops_register(runtime));
    use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY});
    OK(gtree_function_create(
        runtime, &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), AWKWARD, triple, NULL, 1, 1}, &f));
    gtree_tensor *x = ramp(8, 1);
    for (int i = 0; i < 6; i++) {
        gtree_tensor *y = CALL(f, x);
        gtree_tensor_release(x);
        x = y;
    }
    text[0] = '\0';
    OK(gtree_stream_write_dot(stream, append, NULL));
    gtree_function_release(f);
}

static int tear_down(void **state) {
    (void)state;
    gtree_stream_destroy(stream);
    gtree_runtime_release(runtime);
    stream = NULL;
    runtime = NULL;
    return 0;
}

static void the_picture_has_counts_reasons_and_names_as_text(void **state) {
    (void)state;
    run_a_loop(NULL);
    ASSERT_HAS(
        text,
        "n2 [label=\"a\\\"b\\\\c?<&amp;>?\xc3\xa9\\n2 replays of 2 commands\\nwrites 256 B, leaves 256 B\"]");
    ASSERT_HAS(text, "n0 -> n1 [label=\" first call \"]");
    ASSERT_HAS(text, "n1 -> n2 [label=\" input 0 moved \"]");
    ASSERT_HAS(text, "n3 -> n2 [style=dashed");
}

static void reasons_and_errors_name_the_hosts_line(void **state) {
    (void)state;
    int line = 40;
    run_a_loop(&(gtree_runtime_desc){GTREE_SIZED(gtree_runtime_desc), .describe_caller = describe_caller,
                                     .user = &line});
    ASSERT_HAS(gtree_stream_reason(stream), "input 0 moved (at train.py:40)");
    line = 41;
    gtree_tensor *x = ramp(1, 0), *y = mix(x, 1, x);
    OK(gtree_native(stream, &(gtree_native_desc){GTREE_SIZED(gtree_native_desc), "refusal", refuse}));
    line = 42;
    FAILS(GTREE_HOST_ERROR, "refusal (at train.py:41)", gtree_stream_flush(stream));
    FAILS(GTREE_INVALID_STATE, "the deferred work that computes it failed",
          gtree_read(stream, y, &line, sizeof line));
    assert_ramp(mix(x, 1, x), 0, 0);
}

/* Runs the loop in a child with one variable set, to the path of a file if `value` is NULL, and reads that
 * file, which is also its standard error. */
static void capture(const char *variable, const char *value) {
    char path[] = "showing-XXXXXX";
    const int file = mkstemp(path);
    fflush(NULL);
    const pid_t child = fork();
    if (!child) {
        dup2(file, STDERR_FILENO);
        setenv(variable, value ? value : path, 1);
        run_a_loop(NULL);
        exit(tear_down(NULL));
    }
    int status = -1;
    waitpid(child, &status, 0);
    const ssize_t length = pread(file, text, sizeof text - 1, 0);
    close(file);
    unlink(path);
    assert_int_equal(status, 0);
    text[length > 0 ? length : 0] = '\0';
}

static void it_prints_only_when_asked(void **state) {
    (void)state;
    capture("GRAPHTREE_LOG", "0");
    assert_string_equal(text, "");
    capture("GRAPHTREE_LOG", "1");
    ASSERT_HAS(text, ": input 0 moved\ngraphtree: ");
}

static void the_timeline_has_each_phase(void **state) {
    (void)state;
    capture("GRAPHTREE_TRACE", NULL);
    const char *const parts[] = {"\"cat\":\"trace\"",
                                 "\"cat\":\"plan\"",
                                 "\"cat\":\"warm-up\"",
                                 "\"cat\":\"record\"",
                                 "\"name\":\"replay a\\\"b\\\\c?<&>?\xc3\xa9\"",
                                 "stream on cpu:0",
                                 "}\n]\n"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) ASSERT_HAS(text, parts[i]);
    setenv("GRAPHTREE_TRACE", "no-such-folder/trace.json", 1);
    FAILS(GTREE_INVALID_ARGUMENT, "cannot write no-such-folder", gtree_runtime_create(NULL, &runtime));
    unsetenv("GRAPHTREE_TRACE");
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void) {
    device = "cpu";
    const struct CMUnitTest tests[] = {TEST(the_picture_has_counts_reasons_and_names_as_text),
                                       TEST(reasons_and_errors_name_the_hosts_line),
                                       TEST(it_prints_only_when_asked), TEST(the_timeline_has_each_phase)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
