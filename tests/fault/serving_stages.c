/* The stages of a server. Each has a stream of its own, which a failure may leave asleep. */
#include "scenario.h"
#include "world.h"

static gtree_status add_stream(const world *self, const char *on, gtree_stream **made) {
    GTREE_TRY(gtree_stream_create(self->runtime, on, NULL, made));
    return gtree_scope_begin(*made);
}

/* Whichever of these fails, the held result must be there after the next wake. */
static gtree_status sleep_and_wake(gtree_stream *on, known held) {
    gtree_status status = gtree_stream_sleep(on);
    if (status == GTREE_OK) status = gtree_stream_sleep(on);
    if (status == GTREE_OK) status = gtree_stream_trim(on);
    if (status == GTREE_OK) status = gtree_stream_wake(on);
    if (status == GTREE_OK || status == GTREE_DEVICE_LOST) return status;
    char message[1024];
    snprintf(message, sizeof message, "%s", gtree_error_message());
    const gtree_status again = gtree_stream_wake(on);
    assert_true(again == GTREE_OK || again == status); /* One kind of fault lasts until the stage ends. */
    if (again == GTREE_OK) GTREE_TRY(known_check(on, held));
    return gtree_fail(status, "%s", message);
}

static void ignore_text(void *user, const char *text, size_t size) {
    (void)user, (void)text, (void)size;
}

static gtree_status sleep_and_statistics(world *self) {
    GTREE_TRY(add_stream(self, self->device, &self->scratch.stream));
    gtree_stream *on = self->scratch.stream;
    known held, y;
    GTREE_TRY(known_call(on, self->functions[TRIPLE], self->weights, 3, &held));
    for (int i = 0; i < 3; i++) {
        if (i == 2) GTREE_TRY(sleep_and_wake(on, held));
        GTREE_TRY(known_call(on, self->functions[TRIPLE], held, 3, &y));
        GTREE_TRY(known_consume(on, y));
    }
    GTREE_TRY(gtree_runtime_write_statistics(self->runtime, ignore_text, NULL));
    return gtree_stream_sleep(on);
}

static gtree_status transfers_and_downloads(world *self) {
    static uint32_t values[LENGTH];
    scratch *own = &self->scratch;
    GTREE_TRY(add_stream(self, self->second_device, &own->stream));
    GTREE_TRY(gtree_event_create(gtree_stream_device(own->stream), &own->event));
    gtree_tensor *there, *even;
    GTREE_TRY(gtree_tensor_view(self->eager, self->weights.tensor,
                                &(gtree_layout){GTREE_U32, 1, .shape = {2}, .strides = {2}}, 0, &even));
    GTREE_TRY(gtree_tensor_create(own->stream, GTREE_SHAPE(GTREE_U32, 2), NULL, &there));
    GTREE_TRY(gtree_transfer(own->stream, there, self->eager, even));
    values[1] = 0;
    GTREE_TRY(gtree_download(own->stream, there, values, 2 * sizeof *values, own->event));
    GTREE_TRY(gtree_event_synchronize(own->event));
    return values[1] == self->weights.first + 2 * self->weights.increment
               ? GTREE_OK
               : gtree_fail(GTREE_MISMATCH, "the download has other values");
}

static BODY(exchanges) {
    gtree_tensor *copy;
    GTREE_TRY(copy_natively(on, in[0], GTREE_NATIVE_COLLECTIVE, &copy));
    return triple(on, &copy, out, NULL);
}

static gtree_status a_prepared_collective(world *self) {
    const gtree_function_desc desc = {GTREE_SIZED(gtree_function_desc), "exchanges", exchanges,
                                      .input_count = 1, .output_count = 1};
    known x, y;
    GTREE_TRY(gtree_function_create(self->runtime, &desc, &self->scratch.function));
    GTREE_TRY(known_create(self->eager, LENGTH, 4, &x));
    GTREE_TRY(gtree_prepare_collective(self->eager, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc),
                                                                       self->scratch.function, &x.tensor, 1,
                                                                       &y.tensor, 1}));
    GTREE_TRY(known_call(self->eager, self->scratch.function, x, 3, &y));
    return known_check(self->eager, y);
}

const stage serving_stages[SERVING_STAGES] = {{"sleep_and_statistics", sleep_and_statistics},
                                              {"transfers_and_downloads", transfers_and_downloads},
                                              {"a_prepared_collective", a_prepared_collective}};
