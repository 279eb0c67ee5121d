/* One order over eager commands, graphs, uploads, events and the host's own appends. */
#include "fixture.h"

#include <graphtree/level_zero.h>

#include <level_zero/ze_api.h>
#include <stdlib.h>

static gtree_status appends_one(gtree_stream *on, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    (void)in, (void)out, (void)user;
    return shift(on, 0, 0, 1);
}

TEST(graphs_launched_while_pending_keep_their_place_among_eager_work) {
    gtree_function *function = function_of(appends_one);
    for (const char *digit = "112111131"; *digit; digit++)
        OK(*digit == '1' ? gtree_call(stream, function, NULL, 0, NULL, 0)
                         : shift(stream, 0, 0, *digit - '0'));
    assert_int_equal(word(0), 112111131);
    assert_int_equal(replays(), 6);
    gtree_function_release(function);
}

TEST(a_wait_outlives_the_events_next_record_and_its_destruction) {
    gtree_stream *other;
    gtree_event *event;
    OK(gtree_stream_create(runtime, "level_zero:0", NULL, &other));
    OK(gtree_event_create(gtree_stream_device(stream), &event));
    uint32_t expected = 0;
    for (uint32_t turn = 0; turn < 200; turn++) {
        gtree_stream *from = turn % 2 ? other : stream, *to = turn % 2 ? stream : other;
        OK(shift(from, 0, 0, turn % 7));
        OK(gtree_stream_record(from, event));
        OK(gtree_stream_wait(to, event));
        expected = expected * 10 + turn % 7;
    }
    gtree_event_destroy(event);
    assert_int_equal(word(0), expected);
    gtree_stream_destroy(other);
}

TEST(an_upload_larger_than_the_staging_pages_forgets_its_source) {
    enum { COUNT = 3300000, SIZE = 4 * COUNT };
    uint32_t *values = malloc(SIZE), wrong = 0;
    gtree_tensor *tensor;
    for (uint32_t i = 0; i < COUNT; i++) values[i] = ~i;
    OK(gtree_tensor_create(stream, GTREE_SHAPE(GTREE_U32, COUNT), values, &tensor));
    memset(values, 0, SIZE);
    OK(gtree_read(stream, tensor, values, SIZE));
    for (uint32_t i = 0; i < COUNT; i++) wrong += values[i] != ~i;
    assert_int_equal(wrong, 0);
    gtree_tensor_release(tensor);
    free(values);
}

static gtree_status append_copy(void *list, void *to, const void *from) {
    return zeCommandListAppendMemoryCopy(list, to, from, 4, NULL, 0, NULL) ? GTREE_HOST_ERROR : GTREE_OK;
}

static gtree_status native_copy(const gtree_native_call *call) {
    return append_copy(call->stream, GTREE_ARGUMENT(void *, call->arguments, 0),
                       GTREE_ARGUMENT(void *, call->arguments, 1));
}

static void *hosts_list;

static gtree_status stray_copy(const gtree_native_call *call) {
    return native_copy(&(gtree_native_call){sizeof *call, hosts_list, call->arguments});
}

static gtree_native_function copier;

static gtree_status goes_round(gtree_stream *on, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    (void)in, (void)out, (void)user;
    const gtree_argument sides[] = {gtree_tensor_argument(words[1], GTREE_WRITE),
                                    gtree_tensor_argument(words[0], GTREE_READ)};
    GTREE_TRY(shift(on, 0, 2, 1));
    GTREE_TRY(
        gtree_native(on, &(gtree_native_desc){GTREE_SIZED(gtree_native_desc), "copy", copier, sides, 2}));
    return shift(on, 2, 1, 2);
}

TEST(a_native_command_on_the_hosts_list_is_never_left_out) {
    OK(gtree_stream_native(stream, &hosts_list));
    copier = stray_copy;
    gtree_function *function = function_of(goes_round);
    uint32_t expected = 0;
    for (int i = 0; i < 6; i++) {
        OK(gtree_call(stream, function, NULL, 0, NULL, 0));
        if (i == 1) assert_non_null(strstr(gtree_stream_reason(stream), "command 1, copy: its work ran"));
        expected = expected * 100 + 12;
        assert_int_equal(word(2), expected);
    }
    assert_int_equal(replays(), 2);
    gtree_function_release(function);
}

TEST(a_native_command_is_recorded_in_its_place) {
    copier = native_copy;
    gtree_function *function = function_of(goes_round);
    for (int i = 0; i < 4; i++) OK(gtree_call(stream, function, NULL, 0, NULL, 0));
    assert_int_equal(word(2), 12121212);
    assert_int_equal(replays(), 3);
    gtree_function_release(function);
}

TEST(the_host_appends_to_its_adopted_list_without_barriers) {
    const gtree_level_zero_extension *handles;
    void *context, *first, *second;
    OK(gtree_device_extension(gtree_stream_device(stream), GTREE_LEVEL_ZERO_EXTENSION, 1,
                              (const void **)&handles, &context));
    const ze_command_queue_desc_t queue = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                           .ordinal = handles->queue_group(context)};
    ze_command_list_handle_t list;
    assert_int_equal(zeCommandListCreateImmediate(handles->native_context(context),
                                                  handles->native_device(context), &queue, &list),
                     0);
    gtree_stream *adopted;
    gtree_stream_desc desc = {sizeof desc, GTREE_STREAM_ADOPT};
    FAILS(gtree_stream_create(runtime, "level_zero:0", &desc, &adopted), GTREE_INVALID_ARGUMENT, "immediate");
    desc.native = list;
    OK(gtree_stream_create(runtime, "level_zero:0", &desc, &adopted));
    OK(gtree_tensor_address(stream, words[0], &first));
    OK(gtree_tensor_address(stream, words[1], &second));

    gtree_function *function = function_of(appends_one);
    for (int i = 0; i < 3; i++) {
        OK(gtree_call(adopted, function, NULL, 0, NULL, 0));
        OK(append_copy(list, second, first));
        OK(shift(adopted, 1, 1, 2));
        OK(append_copy(list, first, second));
    }
    gtree_stream_destroy(adopted);
    assert_int_equal(zeCommandListDestroy(list), 0);
    assert_int_equal(word(0), 121212);
    gtree_function_release(function);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_DEVICE(graphs_launched_while_pending_keep_their_place_among_eager_work),
        ON_DEVICE(a_wait_outlives_the_events_next_record_and_its_destruction),
        ON_DEVICE(an_upload_larger_than_the_staging_pages_forgets_its_source),
        ON_DEVICE(a_native_command_is_recorded_in_its_place),
        ON_DEVICE(a_native_command_on_the_hosts_list_is_never_left_out),
        ON_DEVICE(the_host_appends_to_its_adopted_list_without_barriers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
