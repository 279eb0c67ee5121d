/* Runs a captured body once, directly or into a capture, and gives the observation. */
#ifndef GTREE_CAPTURE_INVOCATION_H
#define GTREE_CAPTURE_INVOCATION_H

#include "capture/address_map.h"
#include "capture/state.h"
#include "stream/stream.h"
#include "tree/call.h"
#include "tree/function.h"

/* How a body, or one of its sections, is run. docs/capture.md describes them. */
typedef enum rung { RUNG_LIFTED = 1, RUNG_RECAPTURED = 2, RUNG_DIRECT = 3 } rung;

typedef struct invocation {
    /* The caller sets these. */
    gtree_stream *stream;
    const gtree_function *function;
    const call *call;
    const gtree_scalar *parameters; /* NULL for the call's own. */
    bool is_repeat;
    bool captures;
    bool skips_sections; /* No section's function is called, so the run does no work. */
    /* A capture leaves out the functions of those among the first `known_sections` whose rung is RUNG_DIRECT.
     */
    const uint8_t *section_rungs;
    size_t known_sections;
    /* For a capture that is never launched: an earlier run, and where each of its buffers is to lie this
     * time. */
    const observation *model;
    const uint64_t *addresses;
    bool replaces_notes; /* Noted ranges are given memory of the heap. */
    /* See capture/reuse.h. With an earlier capture, each section has the original that it had there. */
    bool reuses_sections;
    const observation *earlier;

    /* These say how it went. */
    observation *seen;
    bool has_begun;          /* The body was called. */
    uint32_t broken_section; /* The section whose function broke the capture, or NONE. */

    /* The functions that the body calls use these. */
    address_map live;
    address_map noted; /* The live noted ranges again, by the addresses that the host had chosen. */
    table originals;   /* The reusable sections that were captured, counted from 1. */
    const gtree_captured_call *given; /* What the body was given. */
    void *native;
    uint32_t open_regions;
    uint32_t
        region_start; /* The buffers from this one on were made inside the innermost region, or else 0. */
    uint32_t mark;
    bool is_in_section, is_in_callback;
    bool has_broken_region;     /* A region has failed after its first marker, so it lacks its last. */
    bool has_freed_past_region; /* A region has freed a buffer that is older than itself. */
    gtree_status marking;       /* A mark has failed with this. */
} invocation;

static inline bool has_only_sections(const gtree_function *function) {
    return function->captured.flags & GTREE_CAPTURED_ONLY_SECTIONS;
}

/* On a backend that cannot capture, a run that skips every section takes the place of a capture, and each
 * section becomes a native command. That needs a backend which gives such a command plain addresses. */
static inline bool only_sections_needs_no_capture(const gtree_stream *stream,
                                                  const gtree_function *function) {
    const gtree_backend *backend = &stream->device->backend;
    return has_only_sections(function) && !backend->begin_capture && backend->run_native &&
           device_has_pointers(stream->device);
}

/* Sets `seen`, which is the caller's, only if it succeeds. If a capture fails with GTREE_UNSUPPORTED, the
 * message reads on from "the body ". No captured work has run. */
gtree_status invoke(invocation *self);

/* The body that this thread is running on the stream, or NULL. The stream may be NULL. */
invocation *invocation_on_this_thread(gtree_stream *stream);

/* The same for the public function `caller`, which only a body may call, and not a section's function. */
gtree_status invocation_of_body(gtree_stream *stream, const char *caller, invocation **found);

/* The address that a pointer of the body's stands for. */
uint64_t invocation_address_of(const invocation *self, const void *pointer);

/* Separates the work so far from what follows. A failure shows when the capture ends. */
void invocation_mark(invocation *self);

/* The address that the model's buffer at `index` is to have, or 0 if there is no such buffer of this kind and
 * size. */
uint64_t invocation_planned_address(const invocation *self, size_t index, memory_kind kind, uint64_t size);

#endif
