/* Draws a plan: time across, offset upwards, and a box for each buffer. */
#ifndef GTREE_TOOLS_SVG_H
#define GTREE_TOOLS_SVG_H

#include "plan/lifetimes.h"

#include <graphtree/plan.h>
#include <stdio.h>

/* The caller checks `out` for errors. */
void svg_write(FILE *out, const lifetimes *table, const uint64_t *offsets, const gtree_plan_summary *summary);

#endif
