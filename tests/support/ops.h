/* Exact integer ops for tests, on u32 tensors of rank 1 or 2 with any strides. */
#ifndef TESTS_OPS_H
#define TESTS_OPS_H

#include <graphtree/graphtree.h>
#include <stdatomic.h>

/* How often either op's shape rule has run. */
extern atomic_ulong shape_rule_runs;

gtree_status test_ops_register(gtree_runtime *runtime);

/* "test.mix": out = a * factor + b. */
gtree_status try_mix(gtree_stream *on, gtree_tensor *a, gtree_scalar factor, gtree_tensor *b,
                     gtree_tensor **out);

/* "test.mix_into": a = a * factor + b, as if b were read first. */
gtree_status try_mix_into(gtree_stream *on, gtree_tensor *a, gtree_scalar factor, gtree_tensor *b);

/* The kernel's description in the best format that the device takes, and a raw launch of it. */
gtree_status mix_kernel_desc(gtree_stream *on, gtree_kernel_desc *desc);
gtree_status launch_mix(gtree_stream *on, gtree_kernel *kernel, gtree_tensor *out, gtree_tensor *a,
                        gtree_argument factor, gtree_tensor *b);

#endif
