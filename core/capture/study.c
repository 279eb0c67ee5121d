#include "capture/study.h"

#include "tree/reason.h"

#include <stdarg.h>
#include <stdio.h>

static bool runs_body(stage of) {
    return of != STAGE_LIFTED && of != STAGE_REPLACED;
}

gtree_status study_create(capture_state *state, const gtree_captured_desc *of, study **made) {
    study *self =
        host_allocate(1, sizeof *self + sizeof(gtree_scalar) * MOST_OBSERVATIONS * of->parameter_count);
    if (!self) return GTREE_OUT_OF_MEMORY;
    self->state = state;
    self->recent_parameters = (gtree_scalar *)(self + 1);
    state->unlifted++;
    *made = self;
    return GTREE_OK;
}

void study_set_stage(study *self, stage next) {
    self->state->unlifted -= runs_body(self->stage) && !runs_body(next);
    self->stage = next;
    if (runs_body(next)) return;
    self->state->dependents -= self->relies_on_heap;
    self->relies_on_heap = false;
}

void study_rely_on_heap(study *self) {
    self->state->dependents += !self->relies_on_heap;
    self->relies_on_heap = true;
}

void study_free(queue *owner, void *object) {
    study *self = object;
    study_set_stage(self, STAGE_REPLACED);
    for (size_t i = 0; i < self->kept.count; i++) observation_free(owner, self->kept.items[i].run);
    ARRAY_FREE(self->kept);
    observation_free(owner, self->base);
    findings_free(&self->findings);
    host_free(self);
}

invocation inquiry_invocation(const inquiry *self, bool captures, bool is_repeat) {
    const bool skips = captures && only_sections_needs_no_capture(self->stream, self->function);
    invocation made = {self->stream,
                       self->function,
                       self->call,
                       .is_repeat = is_repeat,
                       .captures = captures && !skips,
                       .skips_sections = skips};
    if (!self->study) return made;
    made.section_rungs = self->study->findings.rungs.items;
    made.known_sections = self->study->findings.rungs.count;
    made.replaces_notes = self->study->replaces_notes;
    made.reuses_sections =
        made.captures && has_only_sections(self->function) && !self->study->captures_each_section;
    made.earlier = self->study->base;
    return made;
}

gtree_status inquiry_capture(const inquiry *self, invocation *run) {
    self->owner->counts.captures += run->captures;
    GTREE_TRY(invoke(run));
    const gtree_status status =
        self->study ? findings_cover_sections(&self->study->findings, run->seen) : GTREE_OK;
    for (size_t i = 0;
         status == GTREE_OK && self->study && run->skips_sections && i < run->seen->sections.count; i++)
        self->study->findings.rungs.items[i] = MAX(self->study->findings.rungs.items[i], RUNG_RECAPTURED);
    if (status == GTREE_OK) return GTREE_OK;
    observation_free(&self->stream->store.queue, run->seen);
    run->seen = NULL;
    return status;
}

comparison inquiry_comparison(const inquiry *self, const observation *other) {
    return (comparison){
        {self->stream->device, &self->function->captured}, self->study->base, other, &self->study->findings};
}

/* A capture that is launched again uses the addresses that it was made with. The host may have given a noted
 * range to something else by then. */
static bool may_launch_again(const study *self) {
    const observation *base = self->base;
    for (size_t i = 0; base && !self->replaces_notes && i < base->buffers.count; i++)
        if (base->buffers.items[i].kind == MEMORY_NOTED) return false;
    for (size_t i = 0; i < self->findings.rungs.count; i++)
        if (self->findings.rungs.items[i] == RUNG_DIRECT) return false;
    return true;
}

void inquiry_lower_body(const inquiry *self, rung to, const char *format, ...) {
    study *lowered = self->study;
    char why[MESSAGE_SIZE / 3];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    const bool is_direct = to == RUNG_DIRECT || !may_launch_again(lowered);
    snprintf(lowered->reason, sizeof lowered->reason, "the body %s, so it %s", why,
             is_direct ? "runs on every call" : "is captured again for each set of addresses and parameters");
    tree_explain(self->stream->tree, self->owner, is_direct ? REASON_BODY_DIRECT : REASON_BODY_RECAPTURED,
                 "%s", lowered->reason);
    study_set_stage(lowered, is_direct ? STAGE_DIRECT : STAGE_RECAPTURED);
    lowered->replaces_notes &= !is_direct;
    if (!is_direct) study_rely_on_heap(lowered);
    self->owner->counts.direct_sections += is_direct;
    self->owner->counts.recaptured_sections += !is_direct;
}

void inquiry_lower_section(const inquiry *self, const char *name, uint32_t section, rung to,
                           const char *why) {
    uint8_t *known = &self->study->findings.rungs.items[section];
    if (*known >= to) return;
    *known = (uint8_t)to;
    tree_explain(self->stream->tree, self->owner,
                 to == RUNG_DIRECT ? REASON_SECTION_DIRECT : REASON_SECTION_RECAPTURED,
                 "section %u, %.80s, %s, so it %s", section, name, why,
                 to == RUNG_DIRECT ? "runs between graphs" : "is captured again for each recording");
}

void inquiry_key_parameters(const inquiry *self, uint64_t parameters, const char *why) {
    self->function->keyed_parameters |= parameters;
    for (; parameters; parameters &= parameters - 1)
        tree_explain(self->stream->tree, self->owner, REASON_PARAMETER_KEYED,
                     "parameter %d is now part of the key: when it changes, the body %s",
                     __builtin_ctzll(parameters), why);
    study_set_stage(self->study, STAGE_REPLACED);
}
