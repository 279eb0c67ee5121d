/* Forward, backward and update, with the activations given up to the backward pass. */
#include "scenario.h"

enum { LAYERS = 8, WIDTH = 1 << 20 };

/* A tensor of 4 MiB, of which a kernel computes only the first few elements. */
static gtree_status large_mix(gtree_stream *on, gtree_tensor *a, gtree_tensor *b, gtree_tensor **out) {
    gtree_tensor *heads[3], *mixed;
    GTREE_TRY(gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, WIDTH), NULL, out));
    for (int i = 0; i < 3; i++)
        GTREE_TRY(gtree_tensor_slice(on, i == 0 ? a : i == 1 ? b : *out, 0, 0, 8, &heads[i]));
    GTREE_TRY(try_mix(on, heads[0], gtree_integer(3), heads[1], &mixed));
    return gtree_copy(on, heads[2], mixed);
}

static BODY(forward) {
    for (int i = 0; i < LAYERS; i++) GTREE_TRY(large_mix(on, i ? out[i - 1] : in[0], in[0], &out[i]));
    return GTREE_OK;
}

static BODY(backward) {
    for (int i = LAYERS; i-- > 0;)
        GTREE_TRY(large_mix(on, in[i], i + 1 < LAYERS ? out[i + 1] : in[i], &out[i]));
    return GTREE_OK;
}

static BODY(update) {
    (void)out;
    for (int i = 0; i < LAYERS; i++) {
        gtree_tensor *head;
        GTREE_TRY(gtree_tensor_slice(on, in[i], 0, 0, 8, &head));
        GTREE_TRY(try_mix_into(on, user, gtree_integer(5), head));
    }
    return GTREE_OK;
}

typedef struct model {
    gtree_function *forward, *backward, *update;
    gtree_tensor *weights;
} model;

static model make_model(void) {
    uint32_t donated[LAYERS];
    for (int i = 0; i < LAYERS; i++) donated[i] = GTREE_INPUT_DONATED;
    gtree_tensor *weights = ramp(8, 1);
    return (model){DEFINE(forward, 1, LAYERS), DEFINE(backward, LAYERS, LAYERS, .input_flags = donated),
                   DEFINE(update, LAYERS, 0, .input_flags = donated, .user = weights), weights};
}

static void run_forward(const model *net, gtree_tensor **activations) {
    OK(gtree_call(stream, net->forward, &net->weights, 1, activations, LAYERS));
}

static void learn(const model *net, gtree_tensor **activations) {
    OK(gtree_call(stream, net->backward, activations, LAYERS, activations, LAYERS));
    OK(gtree_call(stream, net->update, activations, LAYERS, NULL, 0));
    observe(net->weights);
}

static void donated_activations_are_reused(void) {
    const model net = make_model();
    for (int i = 0; i < 6; i++, step()) {
        gtree_tensor *activations[LAYERS];
        run_forward(&net, activations);
        learn(&net, activations);
    }
    /* At the most, every activation and the first gradient are live. */
    const int64_t most_live = (LAYERS + 1) * (int64_t)WIDTH * 4;
    EXPECT(counts(NULL).pool_bytes, (int64_t)LAYERS * WIDTH * 4, most_live * 11 / 10);
    EXPECT(counts(NULL).replays, 13, 15);
    assert_int_equal(counts(NULL).live_blocks, 0);
}

static void a_donated_input_that_is_held_survives(void) {
    const model net = make_model();
    for (int i = 0; i < 9; i++, step()) {
        gtree_tensor *activations[LAYERS];
        gtree_weak *weak = NULL;
        run_forward(&net, activations);
        gtree_tensor *held = i % 3 == 1 ? slice(activations[LAYERS - 1], 0, 8) : NULL;
        if (i % 3 == 2) OK(gtree_weak_create(activations[LAYERS - 1], &weak));
        const uint32_t before = held ? observe(held) : 0;
        learn(&net, activations);
        if (held) assert_int_equal(consume(held), before);
        assert_null(gtree_weak_lock(weak));
        gtree_weak_destroy(weak);
    }
    if (counting) ASSERT_HAS(logged, "backward: donated input 7 is still held");
}

static void forwards_and_backwards_need_not_pair_up(void) {
    const model net = make_model();
    uint64_t settled = 0;
    for (int i = 0; i < 12; i++, step()) {
        gtree_tensor *first[LAYERS], *second[LAYERS];
        if (i == 8) settled = counts(NULL).recordings;
        run_forward(&net, first);
        run_forward(&net, second);
        learn(&net, i % 2 ? first : second);
        for (int k = 0; k < LAYERS; k++) {
            gtree_tensor *unused = (i % 2 ? second : first)[k];
            consume(slice(unused, 0, 8));
            gtree_tensor_release(unused);
        }
    }
    EXPECT_EQUAL(counts(NULL).recordings, settled);
}

MAIN(HEAVY_SCENARIO(donated_activations_are_reused), HEAVY_SCENARIO(a_donated_input_that_is_held_survives),
     HEAVY_SCENARIO(forwards_and_backwards_need_not_pair_up))
