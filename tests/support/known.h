/* Tensors whose values are known without a second run: u32 vectors in arithmetic progression, which the test
 * ops keep so. Nothing here asserts, so it serves other threads and calls that are made to fail. */
#ifndef TESTS_KNOWN_H
#define TESTS_KNOWN_H

#include "ops.h"

/* Element i is first + i * increment. */
typedef struct known {
    gtree_tensor *tensor;
    uint32_t first, increment;
} known;

/* What `tensor` holds if it is a * p + b * q. */
static inline known known_sum(gtree_tensor *tensor, known a, uint32_t p, known b, uint32_t q) {
    return (known){tensor, a.first * p + b.first * q, a.increment * p + b.increment * q};
}

static inline known known_times(gtree_tensor *tensor, known a, uint32_t p) {
    return known_sum(tensor, a, p, a, 0);
}

gtree_status known_create(gtree_stream *on, int64_t length, uint32_t first, known *made);
gtree_status known_mix(gtree_stream *on, known a, uint32_t factor, known b, known *made);

/* Calls a function that multiplies its one input by `factor`. */
gtree_status known_call(gtree_stream *on, gtree_function *function, known x, uint32_t factor, known *made);
/* The same for the bodies `scaled` and `weighted`. */
gtree_status known_scaled(gtree_stream *on, gtree_function *function, known x, uint32_t parameter,
                          known *made);
gtree_status known_weighted(gtree_stream *on, gtree_function *function, known x, known w, known *made);

/* Reads the tensor, and fails with GTREE_MISMATCH if it holds anything else. */
gtree_status known_check(gtree_stream *on, known value);
/* The same, and releases it. */
gtree_status known_consume(gtree_stream *on, known value);

#endif
