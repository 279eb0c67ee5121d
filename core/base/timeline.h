/* The process's timeline, in the Trace Event format that Perfetto opens. Times are the host's. */
#ifndef GTREE_BASE_TIMELINE_H
#define GTREE_BASE_TIMELINE_H

#include "base/error.h"

/* Does nothing if `path` is NULL or empty, or a timeline is open already. */
gtree_status timeline_open(const char *path);
bool timeline_is_open(void);

/* The start of a span, or 0 if no timeline is open. */
uint64_t timeline_now(void);

/* Ends a span, unless `start` is 0. Each stream is a track. */
void timeline_span(uint64_t start, uint64_t track, const char *phase, const char *name, const char *detail);
void timeline_name_track(uint64_t track, const char *name);

#endif
