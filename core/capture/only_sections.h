/* What follows from a body's promise that all its work is in sections with functions of their own. */
#ifndef GTREE_CAPTURE_ONLY_SECTIONS_H
#define GTREE_CAPTURE_ONLY_SECTIONS_H

#include "capture/study.h"

/* Checks that a capture kept the promise, and ends the life of each input with its last section. */
gtree_status only_sections_finish(observation *run);

/* Whether the check can do without the capture of an earlier call. That one is there to show host state. If
 * the host vouches that the body has none, the capture at other addresses shows all that it would. */
static inline bool only_sections_need_one_call(const gtree_function *function) {
    return has_only_sections(function) && (function->captured.flags & GTREE_CAPTURED_STATELESS);
}

/* After a capture has failed in a section's function, puts that section between graphs. It says whether
 * another capture is worth trying. */
bool only_sections_lower_broken(const inquiry *self, const invocation *failed);

#endif
