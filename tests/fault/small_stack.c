/* Deep trees, long tapes and long chains of views run on a small stack, so nothing recurses over them. */
#include "known.h"
#include "scenario.h"

#include <graphtree/arena.h>
#include <pthread.h>

/* A frame of 16 bytes for each of LONG items would overflow it, as would one of 64 for each of DEEP. */
enum { STACK_BYTES = 256 << 10, LONG = 20000, DEEP = 5000 };

static void *start(void *work) {
    const gtree_status status = (*(gtree_status(**)(void))work)();
    if (status != GTREE_OK) print_error("%s\n", gtree_error_message());
    gtree_stream_destroy(stream);
    stream = NULL;
    return (void *)(uintptr_t)status;
}

static void on_a_small_stack(gtree_status (*work)(void)) {
    pthread_attr_t attributes;
    pthread_t thread;
    void *status;
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, start, &work), 0);
    pthread_join(thread, &status);
    pthread_attr_destroy(&attributes);
    assert_null(status);
}

/* x -> (LONG + 1)x */
static BODY(chain) {
    *out = in[0];
    for (int i = 0; i < LONG; i++) {
        gtree_tensor *before = *out;
        GTREE_TRY(try_mix(on, in[0], gtree_integer(1), before, out));
        if (i) gtree_tensor_release(before);
    }
    return GTREE_OK;
}

static gtree_status call_a_long_tape(void) {
    gtree_function *f = DEFINE(chain, 1, 1);
    known x = {ramp(2, 1), 1, 1}, y;
    for (int i = 0; i < 3; i++) {
        GTREE_TRY(known_call(stream, f, x, LONG + 1, &y));
        GTREE_TRY(known_consume(stream, y));
    }
    return GTREE_OK;
}

static gtree_status run_the_chain_directly(void) {
    gtree_tensor *x = ramp(2, 1), *y;
    for (int i = 0; i < 3; i++) {
        GTREE_TRY(chain(stream, &x, &y, NULL));
        GTREE_TRY(known_consume(stream, (known){y, LONG + 1, LONG + 1}));
    }
    return GTREE_OK;
}

static gtree_status plan_a_long_iteration(void) {
    gtree_arena *arena;
    gtree_tensor *x = ramp(2, 1), *y;
    GTREE_TRY(gtree_arena_create(stream, &arena));
    for (int i = 0; i < 2; i++) {
        GTREE_TRY(gtree_arena_begin(arena));
        GTREE_TRY(chain(stream, &x, &y, NULL));
        GTREE_TRY(known_consume(stream, (known){y, LONG + 1, LONG + 1}));
        GTREE_TRY(gtree_arena_end(arena));
    }
    gtree_arena_destroy(arena);
    return GTREE_OK;
}

static void note_depth(void *user, const gtree_node_info *node) {
    if (node->depth > *(uint64_t *)user) *(uint64_t *)user = node->depth;
}

static void count_bytes(void *user, const char *text, size_t size) {
    (void)text;
    *(size_t *)user += size;
}

/* Each key makes a new tape, whose recording is a child of the last. */
static gtree_status grow_a_deep_tree(void) {
    gtree_function *f = DEFINE(triple, 1, 1);
    known x = {ramp(2, 1), 1, 1};
    for (uint64_t key = 0; key < DEEP; key++) {
        gtree_tensor *before = x.tensor;
        GTREE_TRY(gtree_call_with(stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), f, &before, 1,
                                                             &x.tensor, 1, .key = key}));
        x = known_times(x.tensor, x, 3);
        gtree_tensor_release(before);
    }
    uint64_t depth = 0;
    size_t bytes = 0;
    GTREE_TRY(gtree_stream_walk(stream, note_depth, &depth));
    GTREE_TRY(gtree_stream_write_dot(stream, count_bytes, &bytes));
    if (counting && (depth != DEEP - 1 || bytes < DEEP))
        return gtree_fail(GTREE_MISMATCH, "the tree is not deep");
    return known_check(stream, x);
}

static gtree_status view_each_view(void) {
    gtree_tensor *view = ramp(2, 1);
    for (int i = 0; i < LONG; i++) GTREE_TRY(gtree_tensor_slice(stream, view, 0, 0, 2, &view));
    return known_check(stream, (known){view, 1, 1});
}

/* Calls the function that `user` points at, or is `triple`. */
static BODY(nesting) {
    gtree_function *inner = *(gtree_function **)user;
    return inner ? gtree_call(on, inner, in, 1, out, 1) : triple(on, in, out, NULL);
}

/* The test's scope and the op's are two of the levels. */
static gtree_status nest_to_the_limit(void) {
    gtree_function *functions[GTREE_MAX_NESTING] = {NULL};
    known x = {ramp(2, 1), 1, 1}, y;
    for (size_t i = 1; i < GTREE_MAX_NESTING; i++)
        GTREE_TRY(gtree_function_create(
            runtime,
            &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), "f", nesting, &functions[i - 1], 1, 1},
            &functions[i]));
    if (known_call(stream, functions[GTREE_MAX_NESTING - 1], x, 3, &y) != GTREE_LIMIT_EXCEEDED)
        return gtree_fail(GTREE_MISMATCH, "one level more than the limit was not refused");
    GTREE_TRY(known_call(stream, functions[GTREE_MAX_NESTING - 2], x, 3, &y));
    for (size_t i = 1; i < GTREE_MAX_NESTING; i++) gtree_function_release(functions[i]);
    return known_check(stream, y);
}

static void a_long_tape(void) {
    on_a_small_stack(call_a_long_tape);
}

static void a_long_path_in_the_trie(void) {
    use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY, .max_deferred = LONG});
    on_a_small_stack(run_the_chain_directly);
}

static void a_long_iteration_in_an_arena(void) {
    on_a_small_stack(plan_a_long_iteration);
}

static void a_deep_tree(void) {
    use_stream((gtree_stream_desc){.max_recordings = DEEP, .max_tapes = DEEP});
    on_a_small_stack(grow_a_deep_tree);
}

static void a_long_chain_of_views(void) {
    on_a_small_stack(view_each_view);
}

static void the_deepest_nesting(void) {
    on_a_small_stack(nest_to_the_limit);
}

MAIN(HEAVY_SCENARIO(a_long_tape), HEAVY_SCENARIO(a_long_path_in_the_trie),
     HEAVY_SCENARIO(a_long_iteration_in_an_arena), HEAVY_SCENARIO(a_deep_tree),
     HEAVY_SCENARIO(a_long_chain_of_views), SCENARIO(the_deepest_nesting))
