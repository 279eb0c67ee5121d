/* Sums of counts. */
#ifndef GTREE_TREE_STATISTICS_H
#define GTREE_TREE_STATISTICS_H

#include "tree/tree.h"

/* Adds the fields that each function has. */
void statistics_add(gtree_statistics *sum, const gtree_statistics *part);
void statistics_measure_pool(const gtree_stream *stream, gtree_statistics *statistics);

#endif
