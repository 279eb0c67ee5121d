/* A study is what a stream knows about one signature of a captured function, and how far it has got with it.
 */
#ifndef GTREE_CAPTURE_STUDY_H
#define GTREE_CAPTURE_STUDY_H

#include "capture/compare.h"
#include "tree/tree.h"

typedef enum stage {
    STAGE_NEW,       /* The first call runs directly, so that libraries can set themselves up. */
    STAGE_OBSERVING, /* Each call is captured and launched, until two in a row agree. */
    STAGE_LIFTED,
    STAGE_RECAPTURED, /* See capture/recapture.h. */
    STAGE_DIRECT,
    STAGE_REPLACED, /* A parameter has become part of the key, so later calls have other signatures. */
} stage;

/* A capture that is launched again for calls with the same addresses and parameters. */
typedef struct kept_capture {
    observation *run;
    bool is_confirmed; /* A second capture of the same call was equal. */
    uint64_t last_used;
} kept_capture;

enum { MOST_OBSERVATIONS = 8 };

typedef struct study {
    stage stage;
    capture_state *state;
    observation *base; /* The latest capture of a call. Once it is lifted, the tape's kernels belong to it. */
    findings findings;
    /* How many pairs of captures have left open what they differ by, and the parameters of those calls. */
    uint32_t undecided;
    gtree_scalar *recent_parameters;
    ARRAY(kept_capture) kept;
    uint32_t misses; /* Calls in a row that no kept capture served. */
    bool replaces_notes;
    bool relies_on_heap;
    bool captures_each_section;    /* Reusing some has proved unsound. */
    char reason[MESSAGE_SIZE / 2]; /* Why it is on a lower rung. */
} study;

gtree_status study_create(capture_state *state, const gtree_captured_desc *of, study **made);

/* The signature suits a tape's attachment. */
void study_free(queue *owner, void *object);

void study_set_stage(study *self, stage next);

/* For as long as this study runs its body, the heap keeps its addresses. */
void study_rely_on_heap(study *self);

/* A study, and the call that it is working on. */
typedef struct inquiry {
    gtree_stream *stream;
    gtree_function *function;
    const call *call;
    function_state *owner;
    study *study;
} inquiry;

/* An invocation of the body for this call, which the caller may adjust. */
invocation inquiry_invocation(const inquiry *self, bool captures, bool is_repeat);

/* invoke, for a capture, with the counting and the entries for its sections. Where a run that skips them
 * takes the capture's place, none of them is lifted. */
gtree_status inquiry_capture(const inquiry *self, invocation *run);

/* A comparison of the base with another capture, which accepts no explanation until the caller allows one. */
comparison inquiry_comparison(const inquiry *self, const observation *other);

/* Each of these gives its reason, which reads on from "the body ", from the section's name, or from
 * "parameter N". The body goes to RUNG_DIRECT in any case if it cannot be captured again safely. */
void inquiry_lower_body(const inquiry *self, rung to, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void inquiry_lower_section(const inquiry *self, const char *name, uint32_t section, rung to, const char *why);
void inquiry_key_parameters(const inquiry *self, uint64_t parameters, const char *why);

#endif
