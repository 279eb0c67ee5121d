/* Visits a walk on the host as runs along its fastest axis, with no division. */
#ifndef NN_CPU_CURSOR_H
#define NN_CPU_CURSOR_H

#include "kernels/walk.h"

#include <stdbool.h>

/* Zeroed, it is at the first run. A walk that is launched has one. */
typedef struct nn_cursor {
    nn_long at[NN_OPERANDS];
    nn_long index[NN_AXES];
} nn_cursor;

/* Moves to the next run, if there is one. */
static inline bool nn_cursor_next(nn_cursor *cursor, const nn_walk *walk) {
    for (nn_long number = 1; number < walk->rank; number++) {
        const nn_axis *axis = &walk->axes[number];
        const bool wraps = ++cursor->index[number] == axis->size;
        for (int i = 0; i < NN_OPERANDS; i++) cursor->at[i] += axis->stride[i] * (wraps ? 1 - axis->size : 1);
        if (!wraps) return true;
        cursor->index[number] = 0;
    }
    return false;
}

/* The initializer of nn_item.at, for item `index` of the cursor's run. */
#define NN_AT(cursor, stride, index)                                                       \
    {                                                                                      \
        (cursor).at[0] + (index) * (stride)[0], (cursor).at[1] + (index) * (stride)[1],    \
            (cursor).at[2] + (index) * (stride)[2], (cursor).at[3] + (index) * (stride)[3] \
    }

#endif
