/* Says why a recording was made or a call was not replayed, in words that a person can act on. */
#include "tree/match.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* A function is restless if this many recordings go by with fewer than four replays for each. */
enum { RESTLESS_RECORDINGS = 16 };

const char *gtree_stream_reason(const gtree_stream *stream) {
    return stream ? stream->tree->reason : "";
}

void tree_explain(gtree_stream *stream, const routine *about, const char *format, ...) {
    char text[MESSAGE_SIZE / 2], caller[CALLER_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    runtime_describe_caller(stream->device->runtime, caller);
    snprintf(stream->tree->reason, sizeof stream->tree->reason, "%.150s: %s%s", about->name, text, caller);
    runtime_log(stream->device->runtime, GTREE_LOG_REASON, "%s", stream->tree->reason);
}

void tree_describe_novelty(gtree_stream *stream, const routine *about, const call *now) {
    char *text = stream->tree->novelty;
    const size_t size = sizeof stream->tree->novelty;
    /* The nearest signature is one that differs only in where the inputs lie, or else the latest. */
    const variant *before;
    size_t cursor = 0;
    while ((before = table_next(&stream->tree->variants, call_hash(now), &cursor)) &&
           !variant_matches(before, now)) {
    }
    if (!before) before = about->latest;
    if (!before || before->identity != now->identity) {
        snprintf(text, size, about->counts.traces ? "its tape was evicted" : "first call");
        return;
    }
    snprintf(text, size, "its inputs overlap in a new way");
    if (before->key != now->key)
        snprintf(text, size, "the key is %" PRIu64 ", not %" PRIu64, now->key, before->key);
    for (uint32_t i = now->input_count; before->key == now->key && i-- > 0;) {
        const tape_input *traced = &before->tape->inputs[i];
        const gtree_tensor *input = now->inputs[i];
        if (!layout_equal(&traced->layout, &input->layout)) {
            snprintf(text, size, "input %u is %s, not %s", i, layout_describe(&input->layout).text,
                     layout_describe(&traced->layout).text);
            return;
        }
        if (traced->alignment != tensor_alignment(input))
            snprintf(text, size, "input %u is aligned to %u bytes, not %u", i, tensor_alignment(input),
                     traced->alignment);
    }
}

static void describe_obstacle(const gtree_stream *stream, const node *blocked, const call *now, char *text,
                              size_t size) {
    live_cursor cursor = {0};
    const slot *live;
    while ((live = slots_next_live(&stream->tree->slots, &cursor)) && !node_is_blocked_by(blocked, live)) {
    }
    const uint32_t misplaced = node_misplaced_input(blocked, now),
                   uncopyable = node_uncopyable_input(blocked, now),
                   held = node_unconsumable_input(stream, blocked, now);
    if (misplaced != NONE)
        snprintf(text, size, "%sinput %u moved",
                 call_input_flags(now, misplaced) & GTREE_INPUT_STATIC ? "static " : "", misplaced);
    else if (uncopyable != NONE)
        snprintf(text, size, "input %u cannot be copied, since the host has its address", uncopyable);
    else if (held != NONE)
        snprintf(text, size, "donated input %u is still held or pinned", held);
    else if (live)
        snprintf(text, size, "output %u of %.150s is still held%s", live->output,
                 live->producer ? live->producer->name : "a released function",
                 storage_is_pinned(live->tenant) ? ", and pinned" : "");
    else
        snprintf(text, size,
                 now->prepare_only ? "it is being prepared for inputs that move" : "a result was still held");
}

void tree_explain_miss(gtree_stream *stream, const variant *wanted, const call *now,
                       const char *consequence) {
    /* The node that came closest: one whose inputs are in place, and of those the latest used. */
    const node *closest = NULL;
    uint64_t best = 0;
    for (size_t i = 0; i < wanted->nodes.count; i++) {
        const node *each = wanted->nodes.items[i];
        const uint64_t closeness = (uint64_t)(node_misplaced_input(each, now) == NONE) << 63 | each->used;
        if (closeness < best) continue;
        best = closeness;
        closest = each;
    }
    char cause[MESSAGE_SIZE / 2];
    snprintf(cause, sizeof cause, "%s",
             *stream->tree->novelty ? stream->tree->novelty : "it has no recording, or that was evicted");
    if (closest) describe_obstacle(stream, closest, now, cause, sizeof cause);
    tree_explain(stream, wanted->routine, "%s%s", cause, consequence);
}

void tree_warn_if_restless(gtree_stream *stream, routine *about) {
    if (about->counts.warnings || about->counts.recordings % RESTLESS_RECORDINGS) return;
    const uint64_t replays = about->counts.replays - about->replays_at_last_look;
    about->replays_at_last_look = about->counts.replays;
    if (replays >= (uint64_t)4 * RESTLESS_RECORDINGS) return;
    about->counts.warnings++;
    runtime_log(stream->device->runtime, GTREE_LOG_WARNING,
                "%s keeps recording: %" PRIu64 " recordings for %" PRIu64 " replays. The latest reason: %s",
                about->name, about->counts.recordings, about->counts.replays, stream->tree->reason);
}
