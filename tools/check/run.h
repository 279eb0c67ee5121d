/* Runs every check on the subject, and prints the report. */
#ifndef GTREE_TOOLS_CHECK_RUN_H
#define GTREE_TOOLS_CHECK_RUN_H

#include <stdbool.h>

/* False if a check failed. */
bool run_all_checks(void);

#endif
