/* A graph has a barrier where two commands conflict, and none elsewhere. The driver reports a missing one. */
#include "fixture.h"

#include <sys/wait.h>
#include <unistd.h>

/* Two writes of one word, both declared as reads. */
static gtree_status hides_a_conflict(gtree_stream *on, gtree_tensor *const *in, gtree_tensor **out,
                                     void *user) {
    (void)in, (void)out, (void)user;
    const gtree_argument read = gtree_tensor_argument(words[0], GTREE_READ);
    const gtree_argument arguments[] = {read, read, gtree_bytes_argument(&(uint32_t){1}, 4)};
    GTREE_TRY(launch_once(on, shift_kernel, arguments, 3));
    GTREE_TRY(shift(on, 1, 1, 1));
    GTREE_TRY(shift(on, 2, 2, 1));
    return launch_once(on, shift_kernel, arguments, 3);
}

static bool only_the_replay_races(void) {
    set_up(NULL);
    gtree_function *function = function_of(hides_a_conflict);
    return gtree_call(stream, function, NULL, 0, NULL, 0) == GTREE_OK &&
           gtree_stream_synchronize(stream) == GTREE_OK &&
           gtree_call(stream, function, NULL, 0, NULL, 0) == GTREE_OK &&
           gtree_stream_synchronize(stream) == GTREE_DEVICE_LOST;
}

/* In a child, because a race loses the device; and first, so that the child starts its own driver. */
TEST(commands_that_declare_no_conflict_get_no_barrier) {
    const pid_t child = fork();
    if (child == 0) _exit(!only_the_replay_races());
    int outcome = -1;
    waitpid(child, &outcome, 0);
    assert_int_equal(outcome, 0);
}

static gtree_status has_each_conflict(gtree_stream *on, gtree_tensor *const *in, gtree_tensor **out,
                                      void *user) {
    (void)in, (void)out, (void)user;
    GTREE_TRY(gtree_fill(on, words[0], gtree_integer(1)));
    GTREE_TRY(gtree_fill(on, words[3], gtree_integer(8)));
    GTREE_TRY(shift(on, 1, 0, 2));                         /* Reads what the last command but one wrote. */
    GTREE_TRY(gtree_fill(on, words[0], gtree_integer(3))); /* Writes what was read. */
    GTREE_TRY(gtree_copy(on, words[0], words[3]));         /* Writes what was written. */
    return shift(on, 2, 0, 4);
}

TEST(each_kind_of_conflict_gets_one) {
    gtree_function *function = function_of(has_each_conflict);
    for (int i = 0; i < 3; i++) OK(gtree_call(stream, function, NULL, 0, NULL, 0));
    assert_int_equal(replays(), 2);
    assert_int_equal(word(1), 12);
    assert_int_equal(word(2), 84);
    gtree_function_release(function);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commands_that_declare_no_conflict_get_no_barrier),
        ON_DEVICE(each_kind_of_conflict_gets_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
