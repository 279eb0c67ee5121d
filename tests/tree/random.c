/* Random numbers keep their state on the device, so a replay draws new ones. */
#include <graphtree/nn.h>
/* After it, since its parameters would shadow the globals here. */
#include "scenario.h"

static BODY(noise) {
    (void)in;
    gtree_tensor *numbers;
    GTREE_TRY(gtree_tensor_create(on, GTREE_SHAPE(GTREE_F32, 8), NULL, &numbers));
    GTREE_TRY(gtree_nn_uniform(on, numbers, user));
    return gtree_tensor_view(on, numbers, &(gtree_layout){GTREE_U32, 1, .shape = {8}, .strides = {1}}, 0,
                             out);
}

static void each_replay_draws_anew_and_reseeding_repeats_them(void) {
    const uint64_t seed[] = {42, 0};
    gtree_tensor *state;
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U64, 2), seed, &state));
    gtree_function *f = DEFINE(noise, 0, 1, .user = state);
    uint32_t drawn[6];
    for (int i = 0; i < 6; i++) {
        drawn[i] = consume(call_for_one(f, NULL, 0));
        for (int k = 0; k < i; k++) assert_int_not_equal(drawn[i], drawn[k]);
    }
    OK(gtree_write(stream, state, seed, sizeof seed));
    for (int i = 0; i < 6; i++) assert_int_equal(consume(call_for_one(f, NULL, 0)), drawn[i]);
    EXPECT_EQUAL(counts(f).replays, 11);
}

MAIN(SCENARIO(each_replay_draws_anew_and_reseeding_repeats_them))
