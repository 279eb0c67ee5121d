#include "scenario.h"

atomic_int body_runs;

/* x -> (factor + 2)x, by way of a temporary. */
static gtree_status twice_mixed(gtree_stream *on, gtree_tensor *x, int factor, gtree_tensor **out) {
    body_runs++;
    gtree_tensor *temporary;
    GTREE_TRY(try_mix(on, x, gtree_integer(factor), x, &temporary));
    return try_mix(on, temporary, gtree_integer(1), x, out);
}

BODY(triple) {
    return twice_mixed(on, in[0], 1, out);
}

BODY(fivefold) {
    return twice_mixed(on, in[0], 3, out);
}

BODY(weighted) {
    body_runs++;
    gtree_tensor *temporary;
    GTREE_TRY(try_mix(on, in[0], gtree_integer(3), in[1], &temporary));
    return try_mix(on, temporary, gtree_integer(2), in[1], out);
}

BODY(two_results) {
    GTREE_TRY(try_mix(on, in[0], gtree_integer(1), in[0], &out[0]));
    return twice_mixed(on, in[0], 1, &out[1]);
}

BODY(scaled) {
    body_runs++;
    gtree_scalar factor;
    gtree_tensor *doubled;
    GTREE_TRY(gtree_body_parameter(on, 0, &factor));
    GTREE_TRY(try_mix(on, in[0], gtree_integer(1), in[0], &doubled));
    return try_mix(on, doubled, factor, in[0], out);
}
