/* Building, launching and patching graphs. */
#include "slots.h"

static struct bound bound[4];
static const gtree_command *const commands[] = {&bound[0].command, &bound[1].command, &bound[2].command,
                                                &bound[3].command};

static void *build(size_t count) {
    void *graph = NULL;
    size_t culprit;
    OK(cuda->build_graph(device, stream, commands, count, &culprit, &graph));
    return graph;
}

static void patch_and_launch(void *graph, size_t count, uint32_t changed) {
    OK(cuda->patch_graph(device, stream, graph, commands, count, &changed, 1));
    OK(cuda->launch_graph(device, stream, graph));
}

TEST(building_runs_nothing_and_copies_every_argument) {
    bind_fill(&bound[0], range(memory, 0, 8), (uint32_t[]){1, 9}, 8);
    bind_step(&bound[1], 0, 2);
    bind_native(&bound[2], native_step, 0, 3);
    bind_copy(&bound[3], 2, 0);
    void *graph = build(4);
    memset(bound, 0, sizeof bound);
    assert_int_equal(word_at(0), 0);
    OK(cuda->launch_graph(device, stream, graph));
    assert_int_equal(word_at(1), 9);
    assert_int_equal(word_at(2), 123);
    cuda->destroy_graph(device, graph);
}

TEST(a_patch_of_each_kind_leaves_earlier_launches_alone) {
    bind_step(&bound[0], 0, 1);
    bind_copy(&bound[1], 1, 0);
    bind_fill(&bound[2], range(memory, 16, 4), (uint32_t[]){5}, 4);
    bind_fill(&bound[3], range(memory, 32, 8), (uint32_t[]){0, 0}, 8);
    void *graph = build(4);
    OK(cuda->launch_graph(device, stream, graph));
    bind_step(&bound[0], 0, 2);
    patch_and_launch(graph, 4, 0);
    bind_copy(&bound[1], 2, 0);
    patch_and_launch(graph, 4, 1);
    bind_fill(&bound[2], range(memory, 20, 4), (uint32_t[]){6}, 4);
    patch_and_launch(graph, 4, 2);
    bind_fill(&bound[3], range(memory, 40, 8), (uint32_t[]){7, 8}, 8);
    patch_and_launch(graph, 4, 3);
    const uint32_t expected[] = {12222, 12, 12222, 0, 5, 6, 0, 0, 0, 0, 7, 8};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) assert_int_equal(word_at(i), expected[i]);
    cuda->destroy_graph(device, graph);
}

/* The graph's topology follows the digit. */
static gtree_status step_digit_times(const gtree_native_call *call) {
    for (uint32_t i = 0; i < GTREE_ARGUMENT(uint32_t, call->arguments, 1); i++) GTREE_TRY(native_step(call));
    return GTREE_OK;
}

TEST(nodes_stay_patchable_after_a_native_command_changes) {
    bind_native(&bound[0], step_digit_times, 0, 1);
    bind_step(&bound[1], 2, 1);
    void *graph = build(2);
    OK(cuda->launch_graph(device, stream, graph));
    bind_native(&bound[0], step_digit_times, 1, 1);
    patch_and_launch(graph, 2, 0);
    bind_step(&bound[1], 2, 2);
    patch_and_launch(graph, 2, 1);
    bind_native(&bound[0], step_digit_times, 1, 2);
    patch_and_launch(graph, 2, 0);
    bind_step(&bound[1], 2, 3);
    patch_and_launch(graph, 2, 1);
    assert_int_equal(word_at(0), 1);
    assert_int_equal(word_at(1), 112222);
    assert_int_equal(word_at(2), 11223);
    cuda->destroy_graph(device, graph);
}

TEST(a_copy_may_move_to_host_memory) {
    void *pinned;
    OK(cuda->allocate_host(device, 4, &pinned));
    *(uint32_t *)pinned = 31;
    bind_copy(&bound[0], 0, 1);
    void *graph = build(1);
    bound[0].buffers[1] = range(pinned, 0, 4);
    patch_and_launch(graph, 1, 0);
    assert_int_equal(word_at(0), 31);
    cuda->destroy_graph(device, graph);
    cuda->free_host(device, pinned, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_DEVICE(building_runs_nothing_and_copies_every_argument),
        ON_DEVICE(a_patch_of_each_kind_leaves_earlier_launches_alone),
        ON_DEVICE(nodes_stay_patchable_after_a_native_command_changes),
        ON_DEVICE(a_copy_may_move_to_host_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
