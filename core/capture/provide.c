#include "capture/provide.h"

#include "base/timeline.h"
#include "capture/check.h"
#include "capture/lift.h"
#include "capture/only_sections.h"
#include "capture/outline.h"
#include "capture/perform.h"
#include "capture/recapture.h"
#include "capture/signature.h"
#include "tensor/sharing.h"
#include "tree/find.h"
#include "tree/members.h"
#include "tree/reason.h"

#include <stdio.h>

bool capture_verifies_body(const gtree_stream *stream, const gtree_function *function) {
    return stream->tree->verifies && !has_only_sections(function);
}

/* Until it is lifted, a variant's tape is only a signature. The study goes with whichever tape the variant
 * has. */
static gtree_status add_variant(const inquiry *self, call *now) {
    tree *recordings = self->stream->tree;
    tape *empty;
    study *made;
    tree_describe_novelty(recordings, self->owner, now);
    tree_reasons *known = &recordings->reasons;
    if (known->novelty_code == REASON_TAPE_EVICTED && self->function->keyed_parameters) {
        snprintf(known->novelty, sizeof known->novelty, "a parameter has become part of the key");
        known->novelty_code = REASON_PARAMETER_KEYED;
    }
    GTREE_TRY(tape_create(now->inputs, now->input_count, 0, &empty));
    gtree_status status = study_create(self->stream->capture, &self->function->captured, &made);
    if (status == GTREE_OK) empty->attachment = (tape_attachment){made, study_free};
    if (status == GTREE_OK) status = outline_finish(empty, now);
    if (status != GTREE_OK) {
        tape_free(&self->stream->store.queue, empty);
        return status;
    }
    GTREE_TRY(tree_add_variant(recordings, self->owner, now, empty));
    now->variant->why_body_runs = "is captured";
    self->owner->counts.traces++;
    return GTREE_OK;
}

static void count_rungs(const inquiry *self) {
    const study *of = self->study;
    tally *counts = &self->owner->counts;
    counts->lifted_sections++;
    for (size_t i = 0; i < of->base->sections.count; i++) {
        const rung level = of->findings.rungs.items[i];
        counts->lifted_sections += level == RUNG_LIFTED && of->base->sections.items[i].function;
        counts->recaptured_sections += level == RUNG_RECAPTURED;
        counts->direct_sections += level == RUNG_DIRECT && !of->base->sections.items[i].marker.kind;
    }
}

/* Verifying runs the body on every call, and uses the findings only to compare it with. */
static gtree_status adopt_lift(const inquiry *self, variant *target) {
    tree *recordings = self->stream->tree;
    const uint64_t start = timeline_now();
    if (has_only_sections(self->function)) GTREE_TRY(only_sections_finish(self->study->base));
    if (!capture_verifies_body(self->stream, self->function)) {
        tape *lifted;
        GTREE_TRY(lift_tape(self, &lifted));
        GTREE_TRY(tree_replace_tape(recordings, target, lifted));
    }
    timeline_span(start, recordings->track, "lift", self->owner->name, "");
    study_set_stage(self->study, STAGE_LIFTED);
    count_rungs(self);
    /* The tape has their addresses in it. */
    for (const operand *each = self->call->inputs;
         each != END_OF(self->call->inputs, self->call->input_count); each++)
        if (each->tensor && (each->flags & GTREE_INPUT_STATIC)) storage_expose(each->tensor->storage);
    return GTREE_OK;
}

static bool skip_the_same(const observation *a, const observation *b) {
    for (size_t i = 0; i < MIN(a->sections.count, b->sections.count); i++)
        if (a->sections.items[i].was_skipped != b->sections.items[i].was_skipped) return false;
    return true;
}

/* Makes a capture of this call the base, and checks it against the one before. */
static gtree_status examine(const inquiry *self, variant *target, observation *run) {
    observation *earlier = self->study->base;
    const observation *other = only_sections_need_one_call(self->function) ? run : earlier;
    self->study->base = run;
    bool is_liftable = false;
    const uint64_t start = timeline_now();
    gtree_status status =
        other && skip_the_same(other, run) ? check_base(self, other, &is_liftable) : GTREE_OK;
    if (other) timeline_span(start, self->stream->tree->track, "check", self->owner->name, "");
    if (is_liftable) status = adopt_lift(self, target);
    observation_free(&self->stream->store.queue, earlier);
    return status;
}

static void lower_if_never_captured(const inquiry *self, const observation *run) {
    if (only_sections_needs_no_capture(self->stream, self->function)) return;
    if (!self->stream->device->backend.begin_capture) {
        inquiry_lower_body(self, RUNG_DIRECT, "cannot be captured on %s, whose backend reads no nodes",
                           self->stream->device->name);
        return;
    }
    for (size_t i = 0; run && i < run->sections.count && self->study->stage != STAGE_DIRECT; i++)
        if (!run->sections.items[i].function && !run->sections.items[i].marker.kind &&
            (run->sections.items[i].flags & GTREE_CAPTURED_DIRECT))
            inquiry_lower_body(self, RUNG_DIRECT,
                               "has a section, %.80s, that must run directly and has no function of its own",
                               run->sections.items[i].name);
}

static gtree_status first_call(const inquiry *self, gtree_tensor **outputs) {
    observation *run;
    const tree_reasons *known = &self->stream->tree->reasons;
    tree_explain(self->stream->tree, self->owner, *known->novelty ? known->novelty_code : REASON_FIRST_CALL,
                 "%s", *known->novelty ? known->novelty : "first call");
    GTREE_TRY(perform_directly(self, false, outputs, &run));
    study_set_stage(self->study, STAGE_OBSERVING);
    lower_if_never_captured(self, run);
    observation_free(&self->stream->store.queue, run);
    return GTREE_OK;
}

/* Once the call's work is done, a failure to check it only puts the check off. */
static gtree_status observe_call(const inquiry *self, variant *target, gtree_tensor **outputs) {
    observation *run = NULL;
    GTREE_TRY(perform_and_capture(self, outputs, &run));
    if (run) lower_if_never_captured(self, run);
    if (run && run->is_disturbed) study_rely_on_heap(self->study);
    if (self->study->stage != STAGE_OBSERVING || (run && run->is_disturbed))
        observation_free(&self->stream->store.queue, run);
    else if (run && examine(self, target, run) != GTREE_OK)
        variant_back_off(self->stream->tree, target);
    return GTREE_OK;
}

static gtree_status compare_with_lift(const inquiry *self, const observation *run) {
    findings *known = &self->study->findings;
    comparison compared = inquiry_comparison(self, run);
    compared.rules.excuses_stateless = true;
    gtree_status status = compare_captures(&compared);
    const char *what = compared.body_differs        ? compared.of_body.text
                       : compared.of_sections.count ? compared.of_sections.items[0].text
                                                    : NULL;
    for (size_t i = 0; !what && i < self->study->base->sections.count; i++) {
        if (known->rungs.items[i] != RUNG_LIFTED && known->needs_body.items[i])
            what = "gives a section another block or other ranges";
        known->needs_body.items[i] = false;
    }
    if (status == GTREE_OK && what)
        status = FAIL(GTREE_MISMATCH,
                      "unlike its lift, the body %s; make the host state that it depends on a parameter or "
                      "part of the key",
                      what);
    comparison_free(&compared);
    return status;
}

static gtree_status verify_call(const inquiry *self, gtree_tensor **outputs) {
    invocation run = inquiry_invocation(self, true, false);
    gtree_status status = inquiry_capture(self, &run);
    if (status == GTREE_UNSUPPORTED)
        return FAIL(GTREE_MISMATCH, "unlike its lift, the body %s", error_save().text);
    GTREE_TRY(status);
    if (!run.seen->is_disturbed) status = compare_with_lift(self, run.seen);
    if (status == GTREE_OK) status = perform_captured(self, run.seen, outputs);
    observation_free(&self->stream->store.queue, run.seen);
    return status;
}

static gtree_status step(const inquiry *self, variant *target, gtree_tensor **outputs) {
    tree *recordings = self->stream->tree;
    tally *counts = &self->owner->counts;
    const stage now = self->study->stage;
    const bool is_studied = now == STAGE_NEW || now == STAGE_OBSERVING;
    bool is_replay = false, is_warmup = false;
    gtree_status status;
    if (now == STAGE_LIFTED) {
        status = verify_call(self, outputs);
    } else if (now == STAGE_RECAPTURED) {
        status = recapture_call(self, outputs, &is_replay);
    } else if (is_studied && !recordings->is_frozen && !variant_is_waiting(recordings, target)) {
        is_warmup = true;
        status = now == STAGE_NEW ? first_call(self, outputs) : observe_call(self, target, outputs);
    } else {
        if (!is_studied || recordings->is_frozen)
            tree_explain(recordings, self->owner, is_studied ? REASON_FROZEN : REASON_BODY_DIRECT, "%s",
                         is_studied ? "it has not been lifted, and the stream is frozen"
                                    : self->study->reason);
        status = perform_directly(self, false, outputs, NULL);
    }
    if (!is_studied) budget_protect(&recordings->members.tapes, &target->usage);
    if (status == GTREE_OK)
        ++*(is_replay ? &counts->replays : is_warmup ? &counts->warmups : &counts->unreplayed);
    return status;
}

static gtree_status capture_to_prepare(const inquiry *self, invocation *run) {
    *run = inquiry_invocation(self, true, false);
    gtree_status status = inquiry_capture(self, run);
    while (status == GTREE_UNSUPPORTED && only_sections_lower_broken(self, run)) {
        *run = inquiry_invocation(self, true, false);
        status = inquiry_capture(self, run);
    }
    return status == GTREE_UNSUPPORTED
               ? FAIL(GTREE_INVALID_STATE, "it cannot be prepared without running, since the body %s",
                      error_save().text)
               : status;
}

/* None of these captures is launched. Each counts as a call for the host's state, so that any such state
 * shows. */
static gtree_status study_without_running(const inquiry *self, variant *target) {
    study *of = self->study;
    if (of->stage == STAGE_NEW) study_set_stage(of, STAGE_OBSERVING);
    if (of->stage == STAGE_OBSERVING && self->stream->tree->is_frozen)
        return FAIL(GTREE_INVALID_STATE, "the stream is frozen");
    if (of->stage == STAGE_OBSERVING) lower_if_never_captured(self, NULL);
    while (of->stage == STAGE_OBSERVING) {
        invocation run;
        GTREE_TRY(capture_to_prepare(self, &run));
        lower_if_never_captured(self, run.seen);
        if (of->stage != STAGE_OBSERVING || check_lowers_host_work(self, run.seen) || run.seen->is_disturbed)
            observation_free(&self->stream->store.queue, run.seen);
        else
            GTREE_TRY(examine(self, target, run.seen));
    }
    if (of->stage == STAGE_LIFTED || of->stage == STAGE_REPLACED) return GTREE_OK;
    return FAIL(GTREE_INVALID_STATE, "it cannot be prepared: %s", of->reason);
}

/* With no tape to make, preparing only has to find out what the outputs look like. */
static gtree_status describe_outputs(const inquiry *self, gtree_tensor **outputs) {
    if (!self->stream->device->backend.begin_capture)
        return FAIL(GTREE_INVALID_STATE, "it cannot be prepared on %s, whose backend cannot capture",
                    self->stream->device->name);
    invocation run;
    GTREE_TRY(capture_to_prepare(self, &run));
    const gtree_status status = outline_deliver(&self->stream->store, run.seen, self->call, outputs);
    observation_free(&self->stream->store.queue, run.seen);
    return status;
}

static gtree_status find_study(inquiry *self, call *now, variant **target) {
    if (!*target) GTREE_TRY(add_variant(self, now));
    if (!*target) *target = now->variant;
    now->variant = NULL;
    (*target)->usage.last_used = ++self->stream->tree->clock;
    self->study = (*target)->tape->attachment.object;
    return GTREE_OK;
}

static gtree_status find_variant(const inquiry *self, call *now) {
    GTREE_TRY(signature_fill_room(self->stream, self->function, now->inputs, now->parameters));
    signature_use_room(self->stream->capture, now);
    find_by_hash(self->stream->tree, now);
    return GTREE_OK;
}

/* No capture of a body that has only sections is ever launched, so those get a heap that needs little memory.
 */
static gtree_status study_on_its_own_heap(const inquiry *self, variant *target) {
    capture_state *state = self->stream->capture;
    const capture_heap shared = state->heap;
    state->heap = (capture_heap){.is_never_used = true};
    const gtree_status status = study_without_running(self, target);
    heap_destroy(&self->stream->store, &state->heap);
    state->heap = shared;
    return status;
}

static gtree_status lift_without_running(inquiry *self, call *now, variant *target) {
    tree *recordings = self->stream->tree;
    while (!target || target->why_body_runs) {
        GTREE_TRY(find_study(self, now, &target));
        GTREE_TRY(has_only_sections(self->function) ? study_on_its_own_heap(self, target)
                                                    : study_without_running(self, target));
        if (self->study->stage == STAGE_LIFTED) break;
        tree_remove_variant(recordings, target);
        GTREE_TRY(find_variant(self, now));
        target = now->variant;
    }
    now->variant = target;
    return GTREE_OK;
}

static gtree_status prepare(inquiry *self, call *now, variant *target, gtree_tensor **outputs) {
    GTREE_TRY(lift_without_running(self, now, target));
    if (!capture_verifies_body(self->stream, self->function)) return GTREE_OK;
    now->variant = NULL;
    return outline_deliver(&self->stream->store, self->study->base, now, outputs);
}

/* A body that has only sections is lifted at once, or else runs directly. */
static gtree_status lift_or_perform(inquiry *self, call *now, variant *target, gtree_tensor **outputs) {
    const uint64_t body_runs = self->stream->capture->body_runs;
    const gtree_status status = lift_without_running(self, now, target);
    if (status == GTREE_OK || status == GTREE_DEVICE_LOST) return status;
    tree_explain(self->stream->tree, self->owner, REASON_BODY_DIRECT, "%s", error_save().text);
    now->variant = NULL;
    self->owner->counts.unreplayed++;
    return perform_directly(self, self->stream->capture->body_runs != body_runs, outputs, NULL);
}

static gtree_status provide(inquiry *self, call *now, variant *target, gtree_tensor **outputs) {
    tree *recordings = self->stream->tree;
    if (!recordings->device->runtime->replay) {
        if (now->prepare_only) return describe_outputs(self, outputs);
        tree_explain(recordings, self->owner, REASON_REPLAY_OFF, "replay is off");
        self->owner->counts.unreplayed++;
        return perform_directly(self, false, outputs, NULL);
    }
    if (now->prepare_only) return prepare(self, now, target, outputs);
    if (has_only_sections(self->function)) return lift_or_perform(self, now, target, outputs);
    GTREE_TRY(find_study(self, now, &target));
    const gtree_status status = step(self, target, outputs);
    if (self->study->stage == STAGE_REPLACED) tree_remove_variant(recordings, target);
    return status;
}

static gtree_status admit(gtree_stream *stream, const call *now) {
    if (stream->device->lost) return device_report_loss(stream->device);
    if (stream->device->is_meta)
        return FAIL(GTREE_UNSUPPORTED, "a captured function needs memory, and tensors on %s have none",
                    stream->device->name);
    for (uint32_t i = 0; i < now->input_count; i++) {
        const gtree_status status =
            now->inputs[i].tensor
                ? store_use(&stream->store, now->inputs[i].tensor->storage, GTREE_READ_WRITE)
                : GTREE_OK;
        if (status != GTREE_OK) return error_context(status, "input %u", i);
    }
    return GTREE_OK;
}

/* The body has the addresses of the inputs and of the heap, so finding memory meanwhile must move neither. */
static void hold_memory(gtree_stream *stream, const call *now, bool holds) {
    stream->capture->is_busy = holds;
    call_pin_inputs(now, holds);
}

typedef gtree_status (*provider)(inquiry *self, call *now, variant *known, gtree_tensor **outputs);

static gtree_status inquire(provider work, gtree_stream *stream, gtree_function *function, call *now,
                            variant *known, gtree_tensor **outputs) {
    inquiry self = {stream, function, now};
    GTREE_TRY(admit(stream, now));
    if (!known) tree_drop_released(stream->tree);
    GTREE_TRY(tree_function_state(stream->tree, function, &self.owner));
    const size_t unlifted = stream->capture->unlifted;
    hold_memory(stream, now, true);
    const gtree_status status = work(&self, now, known, outputs);
    hold_memory(stream, now, false);
    const bool has_lifted_the_last =
        !stream->capture->unlifted && (unlifted || now->prepare_only || now->variant);
    if (has_lifted_the_last && !capture_verifies_body(stream, function))
        capture_give_back_memory(&stream->store, stream->capture);
    return status;
}

gtree_status capture_provide(gtree_stream *stream, gtree_function *function, call *now, variant *known,
                             gtree_tensor **outputs) {
    return inquire(provide, stream, function, now, known, outputs);
}

static gtree_status lift_only(inquiry *self, call *now, variant *known, gtree_tensor **outputs) {
    (void)outputs;
    if (!self->stream->device->runtime->replay) return FAIL(GTREE_INVALID_STATE, "replay is off");
    return lift_without_running(self, now, known);
}

gtree_status capture_lift(gtree_stream *stream, gtree_function *function, call *now) {
    GTREE_TRY(find_variant(&(inquiry){stream, function, now}, now));
    return inquire(lift_only, stream, function, now, now->variant, NULL);
}

gtree_status capture_run_nested(gtree_stream *stream, gtree_function *function, const call *now,
                                gtree_tensor **outputs) {
    GTREE_TRY(admit(stream, now));
    GTREE_TRY(queue_refuse_capture(&stream->store.queue, "calling a captured function"));
    hold_memory(stream, now, true);
    const gtree_status status = perform_directly(&(inquiry){stream, function, now}, false, outputs, NULL);
    hold_memory(stream, now, false);
    return status;
}
