/* While the host captures a stream, the library can neither wait nor submit a graph. */
#include "driver.h"
#include "scenario.h"
#include "world.h"

enum { THREAD_LOCAL = 1 };

int cuStreamBeginCapture_v2(void *native, int mode);
int cuStreamEndCapture(void *native, void **graph);
int cuGraphDestroy(void *graph);

static void *begin_capture(void) {
    void *native;
    OK(gtree_stream_native(stream, &native));
    assert_int_equal(DRIVER_FUNCTION(cuStreamBeginCapture_v2)(native, THREAD_LOCAL), 0);
    return native;
}

static void end_capture(void *native) {
    void *graph;
    assert_int_equal(DRIVER_FUNCTION(cuStreamEndCapture)(native, &graph), 0);
    assert_int_equal(DRIVER_FUNCTION(cuGraphDestroy)(graph), 0);
}

/* Work on memory that the host can reach is submitted at once, which a capture forbids. */
static void a_refused_command_leaves_no_deferred_work(void) {
    use_stream((gtree_stream_desc){.flags = GTREE_STREAM_LAZY});
    gtree_tensor *x = ramp(LENGTH, 1), *reachable = ramp(LENGTH, 10);
    void *address;
    OK(gtree_tensor_address(stream, reachable, &address));
    void *native = begin_capture();
    gtree_tensor *y = mix(x, 2, x);
    FAILS(GTREE_INVALID_STATE, "capturing", try_mix_into(stream, reachable, gtree_integer(5), y));
    end_capture(native);
    assert_ramp(y, 3, 3);
    assert_ramp(reachable, 10, 1);
}

static BODY(copying) {
    return copy_natively(on, in[0], 0, out);
}

static void a_tape_outlasts_its_queued_work(void) {
    gtree_function *f;
    OK(gtree_function_create(
        runtime, &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), "f", copying, NULL, 1, 1}, &f));
    gtree_tensor *y = CALL(f, ramp(LENGTH, 1));
    gtree_function_release(f);
    void *native = begin_capture();
    step();
    end_capture(native);
    assert_true(token_is_out(1));
    assert_ramp(y, 1, 1);
    OK(gtree_stream_synchronize(stream));
    assert_int_equal(tokens_settle(), 0);
}

MAIN(SCENARIO(a_refused_command_leaves_no_deferred_work), SCENARIO(a_tape_outlasts_its_queued_work))
