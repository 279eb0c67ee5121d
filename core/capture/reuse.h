/* A section with GTREE_CAPTURED_REUSABLE that is like an earlier one is left out of captures. It takes the
 * rung of that one, its original, and is lifted from the original's nodes, with its own buffers in their
 * place. */
#ifndef GTREE_CAPTURE_REUSE_H
#define GTREE_CAPTURE_REUSE_H

#include "capture/findings.h"

/* Sets `original` in the section that has just begun, if it has one. */
gtree_status reuse_find_original(invocation *self);

/* Gives each section the rung of its original. */
void reuse_share_rungs(findings *known, const observation *base);

/* Whether the originals can serve. Both sections of a pair must have had the same block and ranges in every
 * capture, or they may be alike only by chance. And an original's nodes may name only buffers that its ranges
 * have, since no other has a counterpart. */
bool reuse_is_sound(const findings *known, const observation *base);

/* The buffer that `section` has in the place of its original's buffer at `index`. */
uint32_t reuse_counterpart(const observation *base, const seen_section *section, uint32_t index);

#endif
