/* Reads a CSV table of buffer lifetimes, as programs write it or as spreadsheets save it. */
#ifndef GTREE_TOOLS_LIFETIMES_H
#define GTREE_TOOLS_LIFETIMES_H

#include <graphtree/status.h>

enum { LIFETIMES_MAX_MIB = 64, LIFETIMES_MAX_BYTES = LIFETIMES_MAX_MIB << 20 };

typedef struct lifetimes {
    size_t count;
    char **ids; /* UTF-8. */
    int64_t *lower;
    int64_t *upper;
    uint64_t *sizes;
} lifetimes;

/* Fills `table`, which needs freeing even after a failure. What it accepts, gtree_plan accepts with the same
 * `alignment`, which is not zero. gtree_error_message names the line at fault. */
gtree_status lifetimes_read(const void *bytes, size_t size, uint64_t alignment, lifetimes *table);
void lifetimes_free(lifetimes *table);

#endif
