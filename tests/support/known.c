#include "known.h"

#include <stdlib.h>

gtree_status known_create(gtree_stream *on, int64_t length, uint32_t first, known *made) {
    uint32_t *values = calloc((size_t)length + 1, sizeof *values);
    if (!values) abort();
    for (int64_t i = 0; i < length; i++) values[i] = first + (uint32_t)i;
    *made = (known){NULL, first, 1};
    const gtree_status status =
        gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, length), values, &made->tensor);
    free(values);
    return status;
}

gtree_status known_mix(gtree_stream *on, known a, uint32_t factor, known b, known *made) {
    *made = known_sum(NULL, a, factor, b, 1);
    return try_mix(on, a.tensor, gtree_integer(factor), b.tensor, &made->tensor);
}

gtree_status known_call(gtree_stream *on, gtree_function *function, known x, uint32_t factor, known *made) {
    *made = known_times(NULL, x, factor);
    return gtree_call(on, function, &x.tensor, 1, &made->tensor, 1);
}

gtree_status known_scaled(gtree_stream *on, gtree_function *function, known x, uint32_t parameter,
                          known *made) {
    const gtree_scalar value = gtree_integer(parameter);
    *made = known_times(NULL, x, 2 * parameter + 1);
    return gtree_call_with(on, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), function, &x.tensor, 1,
                                                  &made->tensor, 1, &value, 1});
}

gtree_status known_weighted(gtree_stream *on, gtree_function *function, known x, known w, known *made) {
    *made = known_sum(NULL, x, 6, w, 3);
    return gtree_call(on, function, (gtree_tensor *[]){x.tensor, w.tensor}, 2, &made->tensor, 1);
}

gtree_status known_check(gtree_stream *on, known value) {
    const uint32_t count = (uint32_t)gtree_tensor_layout(value.tensor)->elements;
    uint32_t *values = calloc((size_t)count + 1, sizeof *values);
    if (!values) abort();
    gtree_status status = gtree_read(on, value.tensor, values, count * sizeof *values);
    for (uint32_t i = 0; i < count && status == GTREE_OK; i++)
        if (values[i] != value.first + i * value.increment)
            status = gtree_fail(GTREE_MISMATCH, "element %u is %u, not %u", i, values[i],
                                value.first + i * value.increment);
    free(values);
    return status;
}

gtree_status known_consume(gtree_stream *on, known value) {
    const gtree_status status = known_check(on, value);
    gtree_tensor_release(value.tensor);
    return status;
}
