/* Whole numbers as spreadsheets show them, such as 1048576, 1,048,576.00 and 1 048 576. */
#ifndef GTREE_TOOLS_NUMBER_H
#define GTREE_TOOLS_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct whole_number {
    uint64_t magnitude;
    bool negative; /* Never set for zero. */
} whole_number;

/* Returns NULL, or what is wrong with `text`, worded to follow it. Unless `comma_groups`, 1,024 is refused
 * as 1.024 always is: the mark could be a decimal one. */
const char *number_read(const char *text, bool comma_groups, whole_number *number);

#endif
