#include "capture/check.h"

#include "capture/elsewhere.h"
#include "capture/left_behind.h"
#include "capture/probe.h"
#include "capture/reuse.h"
#include "capture/signature.h"
#include "op/scalar.h"

#include <stdio.h>

/* Garbage may come out the same in two captures by chance, so padding is looked for in this many more. */
enum { CAPTURES_FOR_PADDING = 2 };

#define HOST_STATE "host state, or garbage in padding, that differs from one run to the next"

static bool is_undecided(const inquiry *self) {
    return self->study->stage == STAGE_OBSERVING;
}

/* A capture leaves out the sections that run directly, so once one more does, the base is out of date. */
static bool is_out_of_date(const inquiry *self) {
    const observation *base = self->study->base;
    for (size_t i = 0; i < base->sections.count; i++)
        if (self->study->findings.rungs.items[i] == RUNG_DIRECT && !base->sections.items[i].was_skipped)
            return true;
    return false;
}

static bool goes_on(const inquiry *self) {
    return is_undecided(self) && !is_out_of_date(self);
}

static void lower_node(const inquiry *self, const observation *run, size_t index, rung to) {
    const gtree_captured_node *odd = run->nodes.items[index].node;
    const uint32_t section = observation_separable_section(run, index);
    char why[MESSAGE_SIZE / 3];
    snprintf(why, sizeof why, "has a command, %.100s, that %s", odd->name, odd->obstacle);
    if (section == NONE)
        inquiry_lower_body(self, to, "%s", why);
    else
        inquiry_lower_section(self, run->sections.items[section].name, section, to, why);
}

static bool has_replaced_notes(const observation *run) {
    for (size_t i = 0; i < run->buffers.count; i++)
        if (run->buffers.items[i].kind == MEMORY_NOTED && run->buffers.items[i].is_in_heap) return true;
    return false;
}

bool check_lowers_host_work(const inquiry *self, const observation *run) {
    const char *obstacle = run->memory_escapes ? run->memory_obstacle : NULL;
    if (has_replaced_notes(run) && observation_has_forks(run))
        obstacle = "cannot be lifted, and uses its own allocator on several streams";
    bool has_any = obstacle != NULL;
    if (has_any) inquiry_lower_body(self, RUNG_DIRECT, "%s", obstacle);
    for (size_t i = 0; i < run->nodes.count && self->study->stage != STAGE_DIRECT; i++) {
        if (!run->nodes.items[i].node->must_run_directly) continue;
        lower_node(self, run, i, RUNG_DIRECT);
        has_any = true;
    }
    return has_any;
}

static void lower_obstacles(const inquiry *self) {
    const observation *base = self->study->base;
    if (base->memory_obstacle) inquiry_lower_body(self, RUNG_RECAPTURED, "%s", base->memory_obstacle);
    for (size_t i = 0; i < base->nodes.count && is_undecided(self); i++)
        if (base->nodes.items[i].node->obstacle) lower_node(self, base, i, RUNG_RECAPTURED);
}

static void lower_differences(const inquiry *self, const comparison *compared, rung to, const char *cause) {
    char why[MESSAGE_SIZE / 2];
    for (size_t i = 0; i < compared->of_sections.count; i++) {
        const difference *each = &compared->of_sections.items[i];
        snprintf(why, sizeof why, "%s with %s", each->text, cause);
        inquiry_lower_section(self, compared->base->sections.items[each->section].name, each->section, to,
                              why);
    }
    if (compared->body_differs) inquiry_lower_body(self, to, "%s with %s", compared->of_body.text, cause);
}

/* Of the changed parameters, those that have come back to an earlier value are the likelier to choose the
 * work, and the only ones that could replay as a key. */
static uint64_t recurring_parameters(const study *self, uint64_t changed) {
    const size_t count = self->base->parameter_count;
    uint64_t recurring = 0;
    for (size_t later = 1; later < MOST_OBSERVATIONS; later++)
        for (size_t earlier = 0; earlier < later; earlier++)
            for (size_t i = 0; i < count; i++)
                if (scalar_same(&self->recent_parameters[later * count + i],
                                &self->recent_parameters[earlier * count + i]))
                    recurring |= UINT64_C(1) << i;
    return changed & recurring ? changed & recurring : changed;
}

/* The work changed along with some parameters. If anything else changed too, more calls may show which is the
 * cause. */
static void blame_parameters(const inquiry *self, const comparison *compared, uint64_t changed) {
    study *of = self->study;
    const size_t count = of->base->parameter_count;
    memcpy(of->recent_parameters + of->undecided++ * count, of->base->parameters,
           count * sizeof(gtree_scalar));
    if (!(changed & (changed - 1)) && observation_same_inputs(compared->base, compared->other))
        inquiry_key_parameters(self, changed, compared->of_body.text);
    else if (of->undecided == MOST_OBSERVATIONS)
        inquiry_key_parameters(self, recurring_parameters(of, changed), compared->of_body.text);
}

/* These two captures are of real calls, so host state shows here without the body having run one time too
 * many. */
static gtree_status compare_calls(const inquiry *self, const observation *earlier, bool *agree) {
    const observation *base = self->study->base;
    const uint64_t changed = observation_changed_parameters(base, earlier);
    comparison compared = inquiry_comparison(self, earlier);
    compared.rules.finds_addresses = compared.rules.excuses_stateless = true;
    compared.rules.finds_parameters = changed;
    compared.ignores_grids = changed != 0;
    const gtree_status status = compare_captures(&compared);
    *agree = !compared.body_differs;
    if (status == GTREE_OK && changed && compared.body_differs)
        blame_parameters(self, &compared, changed);
    else if (status == GTREE_OK && !changed && observation_same_inputs(base, earlier))
        lower_differences(self, &compared, RUNG_DIRECT, HOST_STATE);
    else if (status == GTREE_OK)
        lower_differences(self, &compared, RUNG_RECAPTURED,
                          "its arguments, in a way that is no address or parameter");
    comparison_free(&compared);
    return status;
}

/* Captures the call once more, with the buffers at `addresses`. `*seen` stays NULL if that has lowered
 * something. */
static gtree_status capture_again(const inquiry *self, const uint64_t *addresses, observation **seen) {
    invocation run = inquiry_invocation(self, true, true);
    run.model = self->study->base;
    run.addresses = addresses;
    const gtree_status status = inquiry_capture(self, &run);
    if (status == GTREE_UNSUPPORTED) inquiry_lower_body(self, RUNG_DIRECT, "%s", error_save().text);
    if (status != GTREE_OK) return status == GTREE_UNSUPPORTED ? GTREE_OK : status;
    if (check_lowers_host_work(self, run.seen))
        observation_free(&self->stream->store.queue, run.seen);
    else
        *seen = run.seen;
    return GTREE_OK;
}

static bool same_places(const observation *a, const observation *b) {
    for (size_t i = 0; i < MIN(a->buffers.count, b->buffers.count); i++)
        if (a->buffers.items[i].address != b->buffers.items[i].address) return false;
    return true;
}

/* Finds padding, and the host state of sections whose calls could not be compared. */
static gtree_status compare_repeat(const inquiry *self, const uint64_t *same_addresses) {
    observation *again = NULL;
    GTREE_TRY(capture_again(self, same_addresses, &again));
    if (!again) return GTREE_OK;
    comparison compared = inquiry_comparison(self, again);
    compared.rules.finds_addresses = compared.rules.excuses_stateless = compared.includes_recaptured = true;
    /* If anything has moved, a byte that differs could be an address in disguise. */
    compared.rules.finds_padding = same_places(self->study->base, again);
    gtree_status status = compare_captures(&compared);
    if (status == GTREE_OK) lower_differences(self, &compared, RUNG_DIRECT, HOST_STATE);
    if (status == GTREE_OK) status = findings_add_uses(&self->study->findings, &compared.found);
    comparison_free(&compared);
    observation_free(&self->stream->store.queue, again);
    return status;
}

static bool has_recaptured(const study *self) {
    for (size_t i = 0; i < self->base->sections.count; i++)
        if (self->findings.rungs.items[i] == RUNG_RECAPTURED) return true;
    return false;
}

static size_t repeats_needed(const inquiry *self) {
    const observation *base = self->study->base;
    if (!base->capture) return 0;
    uint32_t flags = self->function->captured.flags;
    for (size_t i = 0; i < base->sections.count; i++) flags |= base->sections.items[i].flags;
    return flags & GTREE_CAPTURED_STATELESS ? CAPTURES_FOR_PADDING : has_recaptured(self->study);
}

static gtree_status judge_moved(const inquiry *self, comparison *compared) {
    study *of = self->study;
    left_behind found;
    GTREE_TRY(findings_add_uses(&of->findings, &compared->found));
    GTREE_TRY(find_left_behind(self, compared, &found));
    /* The host has been seen to use the addresses that its notes are given. With forks, though, only its own
     * allocator knows which stream may reuse a freed range. */
    of->replaces_notes = !found.is_outside_heap && !observation_has_forks(of->base);
    if (*found.place) {
        study_rely_on_heap(of);
        inquiry_lower_body(self, RUNG_RECAPTURED,
                           "keeps an earlier address, or a number that looks like one, in %s", found.place);
    } else {
        lower_differences(self, compared, RUNG_RECAPTURED,
                          "where its memory lies, in a way that is no plain address");
    }
    of->replaces_notes &= of->stage == STAGE_RECAPTURED;
    return GTREE_OK;
}

/* With `may_be_padding`, a difference decides nothing yet, and `*is_judged` is left alone. */
static gtree_status compare_moved(const inquiry *self, bool may_be_padding, bool *is_judged) {
    store *home = &self->stream->store;
    elsewhere places;
    observation *moved = NULL;
    gtree_status status = elsewhere_create(home, self->study->base, &places);
    if (status == GTREE_OK) status = capture_again(self, places.addresses, &moved);
    if (moved) {
        comparison compared = inquiry_comparison(self, moved);
        compared.rules.finds_addresses = true;
        status = compare_captures(&compared);
        if (status == GTREE_OK &&
            !(may_be_padding && (compared.body_differs || compared.of_sections.count))) {
            *is_judged = true;
            status = judge_moved(self, &compared);
        }
        comparison_free(&compared);
    }
    observation_free(&home->queue, moved);
    elsewhere_free(home, &places);
    return status;
}

/* The lift must also account for the earlier call, which is the only other capture that was not a repeat. */
static gtree_status compare_prediction(const inquiry *self, const observation *earlier) {
    comparison compared = inquiry_comparison(self, earlier);
    compared.rules.excuses_stateless = true;
    const gtree_status status = compare_captures(&compared);
    if (status == GTREE_OK) lower_differences(self, &compared, RUNG_DIRECT, HOST_STATE);
    comparison_free(&compared);
    return status;
}

static void lower_if_sections_need_body(const inquiry *self) {
    const study *of = self->study;
    for (size_t i = 0; i < of->base->sections.count && is_undecided(self); i++)
        if (of->findings.rungs.items[i] != RUNG_LIFTED && of->findings.needs_body.items[i])
            inquiry_lower_body(
                self, RUNG_RECAPTURED,
                "gives section %zu, %.80s, another block or other ranges from one run to the next", i,
                of->base->sections.items[i].name);
}

static gtree_status check_with_repeats(const inquiry *self, const observation *earlier,
                                       uint64_t *same_addresses) {
    const observation *base = self->study->base;
    for (size_t i = 0; i < base->buffers.count; i++)
        if (base->buffers.items[i].kind == MEMORY_NOTED) same_addresses[i] = base->buffers.items[i].address;
    /* A framework's body is costly to capture, so there padding is looked for only if something differs. */
    bool is_judged = false;
    if (has_only_sections(self->function) && !has_recaptured(self->study) && goes_on(self))
        GTREE_TRY(compare_moved(self, true, &is_judged));
    for (size_t i = is_judged ? 0 : repeats_needed(self); i > 0 && goes_on(self); i--)
        GTREE_TRY(compare_repeat(self, same_addresses));
    if (!is_judged && goes_on(self)) GTREE_TRY(compare_moved(self, false, &is_judged));
    for (uint32_t i = 0; i < base->parameter_count && goes_on(self); i++)
        if (signature_lets_vary(self->call, i))
            GTREE_TRY(probe_parameter(self, i, observation_changed_parameters(base, earlier) >> i & 1,
                                      same_addresses));
    if (goes_on(self)) GTREE_TRY(compare_prediction(self, earlier));
    return GTREE_OK;
}

gtree_status check_base(const inquiry *self, const observation *earlier, bool *is_liftable) {
    study *of = self->study;
    bool agree;
    of->findings.uses.count = 0;
    GTREE_TRY(compare_calls(self, earlier, &agree));
    if (!agree || !goes_on(self)) return GTREE_OK;
    lower_obstacles(self);
    uint64_t *same_addresses;
    TRY_ALLOCATE(same_addresses, of->base->buffers.count);
    /* A far value of a parameter may make the body allocate far more than any call does. */
    const size_t segments = of->state->heap.segments.count;
    const gtree_status status = check_with_repeats(self, earlier, same_addresses);
    heap_truncate(&self->stream->store, &of->state->heap, segments);
    host_free(same_addresses);
    if (status != GTREE_OK || !goes_on(self)) return status;
    if (!reuse_is_sound(&of->findings, of->base)) {
        of->captures_each_section = true;
        return GTREE_OK;
    }
    reuse_share_rungs(&of->findings, of->base);
    lower_if_sections_need_body(self);
    *is_liftable = goes_on(self);
    return GTREE_OK;
}
