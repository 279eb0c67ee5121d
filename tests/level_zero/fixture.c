/* The fixture of the level_zero tests. Its end fails if the driver has reported a broken rule. */
#include "fixture.h"

gtree_plugin_entry_function linked_plugin;
gtree_runtime *runtime;
gtree_stream *stream;
gtree_kernel *shift_kernel;
gtree_tensor *words[WORDS];

void expect(gtree_status got, gtree_status wanted, const char *part, const char *call) {
    if (got != wanted || !strstr(gtree_error_message(), part))
        fail_msg("%s gave %s: %s", call, gtree_status_name(got), gtree_error_message());
}

gtree_status load(const char *name, gtree_kernel **kernel) {
    const gtree_kernel_desc desc = {sizeof desc, "spirv", name, test_kernels, test_kernels_size};
    return gtree_kernel_load(gtree_stream_device(stream), &desc, kernel);
}

int set_up(void **state) {
    (void)state;
    gtree_tensor *all;
    OK(gtree_runtime_create(NULL, &runtime));
    if (linked_plugin) OK(gtree_runtime_add_plugin(runtime, linked_plugin));
    OK(gtree_stream_create(runtime, "level_zero:0", NULL, &stream));
    OK(load("shift", &shift_kernel));
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U32, WORDS), (uint32_t[WORDS]){0}, &all));
    for (int i = 0; i < WORDS; i++) OK(gtree_tensor_slice(stream, all, 0, i, 1, &words[i]));
    gtree_tensor_release(all);
    return 0;
}

int tear_down(void **state) {
    (void)state;
    for (int i = 0; i < WORDS; i++) gtree_tensor_release(words[i]);
    gtree_kernel_release(shift_kernel);
    gtree_stream_destroy(stream);
    gtree_runtime_release(runtime);
    gtree_device *device;
    OK(gtree_runtime_create(NULL, &runtime));
    OK(gtree_device_get(runtime, "level_zero:1", &device));
    OK(gtree_device_open(device));
    gtree_runtime_release(runtime);
    return 0;
}

gtree_status launch_once(gtree_stream *on, gtree_kernel *kernel, const gtree_argument *arguments,
                         size_t count) {
    const gtree_launch_desc desc = {sizeof desc, kernel, arguments, count, .shape = {{1}}};
    return gtree_launch(on, &desc);
}

gtree_status shift(gtree_stream *on, int to, int from, uint32_t digit) {
    const gtree_argument arguments[] = {gtree_tensor_argument(words[to], GTREE_WRITE),
                                        gtree_tensor_argument(words[from], GTREE_READ),
                                        gtree_bytes_argument(&digit, sizeof digit)};
    return launch_once(on, shift_kernel, arguments, 3);
}

uint32_t word(int index) {
    uint32_t value = 0;
    OK(gtree_read(stream, words[index], &value, sizeof value));
    return value;
}

gtree_function *function_of(gtree_body body) {
    gtree_function *function = NULL;
    OK(gtree_function_create(runtime, &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), "body", body},
                             &function));
    return function;
}

uint64_t replays(void) {
    gtree_statistics statistics = {sizeof statistics};
    OK(gtree_stream_statistics(stream, NULL, &statistics));
    return statistics.replays;
}
