/* The loader passes over what it cannot use, says why, and keeps the rest working. PLUGINS is a folder that
 * holds every variant. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <graphtree/graphtree.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OK(call) \
    if ((call) != GTREE_OK) fail_msg("%s", gtree_error_message())

static gtree_runtime *create_runtime(const char *plugin_path) {
    gtree_runtime *runtime = NULL;
    OK(gtree_runtime_create(
        &(gtree_runtime_desc){GTREE_SIZED(gtree_runtime_desc), .plugin_path = plugin_path}, &runtime));
    return runtime;
}

static void expect_text(const char *text, const char *part) {
    if (!strstr(text, part)) fail_msg("\"%s\" lacks \"%s\"", text, part);
}

static const struct {
    const char *name, *reason;
} refused[] = {
    {"text", "not a library"},
    {"no_entry", "no entry symbol"},
    {"declines", "declined"},
    {"major", "major version 2"},
    {"no_slot", "lacks the required slot synchronize"},
    {"too_short", "lacks the required slot launch"},
    {"half_group", "has the slot destroy_graph but lacks build_graph"},
    {"repeats_cpu", "repeats the backend name cpu"},
};
enum { REFUSED = sizeof refused / sizeof *refused };

static void using_a_bad_plugin_says_why(void **state) {
    (void)state;
    gtree_runtime *runtime = create_runtime(PLUGINS);
    gtree_stream *stream;
    for (int i = 0; i < REFUSED; i++) {
        assert_int_equal(gtree_stream_create(runtime, refused[i].name, NULL, &stream), GTREE_NOT_FOUND);
        expect_text(gtree_error_message(), refused[i].reason);
    }
    gtree_runtime_release(runtime);
}

static void note_problem(void *user, const gtree_device_info *info) {
    int *seen = user;
    for (int i = 0; i < REFUSED; i++) {
        const size_t length = strlen(refused[i].name);
        if (strncmp(info->name, refused[i].name, length) != 0) continue;
        assert_string_equal(info->name + length, ".so");
        expect_text(info->problem, refused[i].reason);
        seen[i]++;
    }
    if (strcmp(info->name, "repeats_good.so") != 0) return;
    expect_text(info->problem, "/good.so");
    seen[REFUSED]++;
}

/* Runs a fill, a copy and a read. */
static void expect_working(gtree_runtime *runtime, const char *device) {
    gtree_stream *stream;
    gtree_tensor *first, *second;
    int32_t values[3];
    OK(gtree_stream_create(runtime, device, NULL, &stream));
    OK(gtree_scope_begin(stream));
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_I32, 3), NULL, &first));
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_I32, 3), NULL, &second));
    OK(gtree_fill(stream, first, gtree_integer(7)));
    OK(gtree_copy(stream, second, first));
    OK(gtree_read(stream, second, values, sizeof values));
    assert_memory_equal(values, ((int32_t[]){7, 7, 7}), sizeof values);
    OK(gtree_scope_end(stream, NULL, 0));
    gtree_stream_destroy(stream);
}

static void a_listing_names_each_once_and_the_others_work(void **state) {
    (void)state;
    gtree_runtime *runtime = create_runtime(PLUGINS);
    int seen[REFUSED + 1] = {0};
    OK(gtree_runtime_list_devices(runtime, note_problem, seen));
    for (int i = 0; i <= REFUSED; i++) assert_int_equal(seen[i], 1);
    expect_working(runtime, "good");
    expect_working(runtime, "cpu");
    gtree_runtime_release(runtime);
}

static void shorter_and_longer_structs_work(void **state) {
    (void)state;
    gtree_runtime *runtime = create_runtime(PLUGINS);
    expect_working(runtime, "shorter");
    expect_working(runtime, "longer");
    gtree_runtime_release(runtime);
}

/* In PATH, an empty entry would mean the current directory. */
static void the_current_directory_is_never_searched(void **state) {
    (void)state;
    static const char *const paths[] = {"", ":", "::absent:"};
    assert_int_equal(chdir(PLUGINS), 0);
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        setenv("GRAPHTREE_PLUGIN_PATH", paths[i], 1);
        gtree_runtime *runtime = create_runtime(paths[i]);
        gtree_stream *stream;
        assert_int_equal(gtree_stream_create(runtime, "good", NULL, &stream), GTREE_NOT_FOUND);
        OK(gtree_runtime_load_plugin(runtime, "good.so"));
        expect_working(runtime, "good");
        gtree_runtime_release(runtime);
    }
    unsetenv("GRAPHTREE_PLUGIN_PATH");
}

static float apply_to_two(gtree_runtime *runtime, const char *device, const char *op) {
    gtree_stream *stream;
    gtree_tensor *in, *out;
    float value = 2;
    OK(gtree_stream_create(runtime, device, NULL, &stream));
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_F32, 1), &value, &in));
    OK(gtree_apply(stream,
                   &(gtree_apply_desc){GTREE_SIZED(gtree_apply_desc), op, &in, 1, .outputs = &out, 1}));
    OK(gtree_read(stream, out, &value, sizeof value));
    gtree_tensor_release(in);
    gtree_tensor_release(out);
    gtree_stream_destroy(stream);
    return value;
}

/* Whether its plugin is loaded before nn's or after. */
static void a_vendor_overrides_one_op_on_its_own_backend(void **state) {
    (void)state;
    for (int nn_first = 0; nn_first < 2; nn_first++) {
        gtree_runtime *runtime = create_runtime(PLUGINS);
        if (nn_first) assert_float_equal(apply_to_two(runtime, "cpu", "nn.relu"), 2, 0);
        assert_float_equal(apply_to_two(runtime, "vendor", "nn.relu"), 42, 0);
        assert_float_equal(apply_to_two(runtime, "vendor", "nn.tanh"), 0.96402758, 1e-5);
        assert_float_equal(apply_to_two(runtime, "good", "nn.relu"), 2, 0);
        gtree_runtime_release(runtime);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(using_a_bad_plugin_says_why),
        cmocka_unit_test(a_listing_names_each_once_and_the_others_work),
        cmocka_unit_test(shorter_and_longer_structs_work),
        cmocka_unit_test(the_current_directory_is_never_searched),
        cmocka_unit_test(a_vendor_overrides_one_op_on_its_own_backend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
