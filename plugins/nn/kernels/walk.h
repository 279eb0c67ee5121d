/* The first argument of every kernel: its work items, and where each one's operands are. */
#ifndef NN_KERNELS_WALK_H
#define NN_KERNELS_WALK_H

#ifdef __OPENCL_C_VERSION__
typedef long nn_long;
typedef unsigned long nn_ulong;
#else
typedef long long nn_long;
typedef unsigned long long nn_ulong;
#endif

enum { NN_OPERANDS = 4, NN_AXES = 8 };

/* Strides are in elements. An operand with no tensor behind it serves as a counter. */
typedef struct nn_axis {
    nn_long size;
    nn_long stride[NN_OPERANDS];
} nn_axis;

typedef struct nn_walk {
    nn_long count;             /* Work items: the product of the axes' sizes. */
    nn_long rank;              /* At least 1. */
    nn_long length;            /* Of the row that one item loops over. */
    nn_long limit;             /* An index that comes from data must be below this. */
    nn_long step[NN_OPERANDS]; /* Each operand's stride along that row, or for that index. */
    nn_axis axes[NN_AXES];     /* The fastest first. */
} nn_walk;

/* What one work item sees of the walk. */
typedef struct nn_item {
    nn_long length;
    nn_long limit;
    nn_long step[NN_OPERANDS];
    nn_long at[NN_OPERANDS];
} nn_item;

#endif
