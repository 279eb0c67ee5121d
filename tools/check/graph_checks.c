/* The graph and patching groups. */
#include "bench.h"

static void *build(const gtree_command *const *commands, size_t count) {
    void *graph;
    size_t culprit = SIZE_MAX;
    CALL(build_graph, bench.stream, commands, count, &culprit, &graph);
    return graph;
}

static void check_graph(void) {
    OPEN_WITH(build_graph);
    const gtree_buffer out = counting_block(0), in = counting_block(100);
    uint32_t expected[WORDS], actual[WORDS];
    bound launch;
    void *graph = build((const gtree_command *[]){bind_affine(&launch, out, in, 5)}, 1);
    count_from(0, expected);
    expect_block(out, expected, "build_graph ran its commands");
    AFFINE_SHIFT(&launch) = 9;
    count_from(200, expected);
    upload(in, expected);
    CALL(launch_graph, bench.stream, graph);
    download(actual, out);
    EXPECT(actual[0] != 3 * expected[0] + 9,
           "the graph reads arguments at replay, instead of at record time");
    affine(expected, expected, 5, WORDS);
    expect_words(actual, expected, WORDS, "the graph gave a wrong value");
    SLOT(destroy_graph, graph);
    bench_close();
}

/* Each command depends on the one before, and the graph is launched again while it is pending. */
static void check_graph_order(void) {
    enum { HALF = WORDS / 2, LAUNCHES = 4 };
    OPEN_WITH(build_graph);
    const gtree_buffer block = counting_block(1), low = words_of(block, 0, HALF),
                       high = words_of(block, HALF, HALF);
    const uint32_t pattern = 42;
    bound slow, first, fill, copy, second, between;
    bind_begin(&copy, GTREE_COMMAND_COPY, "copy");
    bind_buffer(&copy, low, GTREE_WRITE);
    bind_buffer(&copy, high, GTREE_READ);
    const gtree_command *commands[5] = {bind_slow(&slow, block), bind_affine(&first, high, low, 1)};
    size_t count = 2;
    if (bench.backend->fill)
        commands[count++] = bind_fill(&fill, words_of(high, 3, 4), &pattern, sizeof pattern);
    commands[count++] = &copy.command;
    commands[count++] = bind_affine(&second, low, low, 2);
    void *graph = build(commands, count);
    uint32_t expected[WORDS];
    count_from(1, expected);
    for (uint32_t round = 0; round < LAUNCHES; round++) {
        CALL(launch_graph, bench.stream, graph);
        if (round == 1) CALL(launch, bench.stream, bind_affine(&between, block, block, 7));
    }
    for (uint32_t round = 0; round < LAUNCHES; round++) {
        expected[0] = slow_result(expected[0]);
        affine(expected + HALF, expected, 1, HALF);
        for (int i = 3; i < 7 && bench.backend->fill; i++) expected[HALF + i] = pattern;
        affine(expected, expected + HALF, 2, HALF);
        if (round == 1) affine(expected, expected, 7, WORDS);
    }
    expect_block(block, expected, "a graph's commands ran out of order, share arguments, or ignore offsets");
    SLOT(destroy_graph, graph);
    bench_close();
}

static void check_patch(void) {
    OPEN_WITH(patch_graph);
    const gtree_buffer busy = counting_block(0), in = counting_block(100);
    const gtree_buffer outs[] = {counting_block(0), counting_block(0), counting_block(0)};
    bound slow, launch;
    const gtree_command *const commands[] = {bind_slow(&slow, busy), &launch.command};
    void *graph = NULL;
    for (uint32_t i = 0; i < 3; i++) {
        bind_affine(&launch, outs[i], in, i);
        launch.command.patchable = true;
        if (i == 0)
            graph = build(commands, 2);
        else
            CALL(patch_graph, bench.stream, graph, commands, 2, &(uint32_t){1}, 1);
        AFFINE_SHIFT(&launch) = 9;
        CALL(launch_graph, bench.stream, graph);
    }
    for (uint32_t i = 0; i < 3; i++) {
        uint32_t expected[WORDS];
        count_from(100, expected);
        affine(expected, expected, i, WORDS);
        expect_block(outs[i], expected, "a patch was lost, or changed a launch that was already made");
    }
    SLOT(destroy_graph, graph);
    bench_close();
}

const check graph_checks[] = {
    {"graph", "launch", check_graph},
    {"graph order", "graph", check_graph_order},
    {"patch_graph", "graph", check_patch},
    {NULL},
};
