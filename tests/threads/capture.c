/* One thread allocates, frees, loads and waits while another is in the middle of a capture. */
#include "crew.h"
#include "driver.h"

enum { LENGTH = 8 };

static uint32_t visits;

static gtree_status do_what_a_capture_forbids(uint32_t number) {
    gtree_stream *on;
    gtree_kernel_desc desc;
    gtree_kernel *kernel;
    gtree_tensor *pinned;
    known x, y;
    GTREE_TRY(crew_stream(0, &on));
    GTREE_TRY(known_create(on, LENGTH, number, &x));
    GTREE_TRY(gtree_tensor_create_host(on, GTREE_SHAPE(GTREE_U32, LENGTH), &pinned));
    GTREE_TRY(mix_kernel_desc(on, &desc));
    GTREE_TRY(gtree_kernel_load(gtree_stream_device(on), &desc, &kernel));
    GTREE_TRY(known_mix(on, x, 2, x, &y));
    GTREE_TRY(known_consume(on, y));
    gtree_kernel_release(kernel);
    gtree_tensor_release(pinned);
    gtree_tensor_release(x.tensor);
    GTREE_TRY(gtree_stream_trim(on));
    gtree_stream_destroy(on);
    return GTREE_OK;
}

/* The capture stays open until the other threads have finished. */
static gtree_status copy_after_a_pause(const gtree_native_call *call) {
    visits++;
    run_crew(2, do_what_a_capture_forbids);
    return driver_copy(call, LENGTH * sizeof(uint32_t));
}

static BODY(pausing) {
    gtree_tensor *tripled;
    GTREE_TRY(triple(on, in, &tripled, NULL));
    GTREE_TRY(gtree_tensor_create(on, gtree_tensor_layout(tripled), NULL, out));
    const gtree_argument arguments[] = {gtree_tensor_argument(*out, GTREE_WRITE),
                                        gtree_tensor_argument(tripled, GTREE_READ)};
    return gtree_native(
        on, &(gtree_native_desc){GTREE_SIZED(gtree_native_desc), "pause", copy_after_a_pause, arguments, 2});
}

static void the_capture_survives(void) {
    gtree_function *f = DEFINE(pausing, 1, 1);
    gtree_tensor *x = ramp(LENGTH, 1);
    visits = 0;
    for (int i = 0; i < 4; i++) assert_int_equal(consume(CALL(f, x)), 3);
    EXPECT_EQUAL(counts(f).failed_recordings, 0);
    EXPECT_EQUAL(counts(f).replays, 3);
    /* The warm-up, the trial and the capture; on cpu, the warm-up and each replay. */
    EXPECT_EQUAL(visits, is_backend("cuda") ? 3 : 4);
}

MAIN(SCENARIO(the_capture_survives))
