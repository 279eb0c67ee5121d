#include "capture/only_sections.h"

gtree_status only_sections_finish(observation *run) {
    for (size_t i = 0; i < run->nodes.count; i++)
        if (run->nodes.items[i].section == NONE)
            return FAIL(GTREE_INVALID_STATE,
                        "the body has GTREE_CAPTURED_ONLY_SECTIONS, but its command %s is "
                        "in no section",
                        run->nodes.items[i].node->name);
    for (size_t i = 0; i < run->sections.count; i++) {
        const seen_section *section = &run->sections.items[i];
        for (size_t k = 0; k < section->range_count; k++) {
            const uint32_t index = section->ranges[k].buffer;
            if (index != NONE && run->buffers.items[index].kind == MEMORY_INPUT)
                run->buffers.items[index].end_mark = section->end_mark;
        }
    }
    return GTREE_OK;
}

bool only_sections_lower_broken(const inquiry *self, const invocation *failed) {
    if (!has_only_sections(self->function) || !self->study || failed->broken_section == NONE) return false;
    const saved_error reason = error_save();
    const uint32_t index = failed->broken_section;
    findings *known = &self->study->findings;
    invocation run = inquiry_invocation(self, false, true);
    run.skips_sections = true;
    const bool lowers = invoke(&run) == GTREE_OK && findings_cover_sections(known, run.seen) == GTREE_OK &&
                        index < run.seen->sections.count && known->rungs.items[index] != RUNG_DIRECT;
    if (lowers)
        inquiry_lower_section(self, run.seen->sections.items[index].name, index, RUNG_DIRECT, reason.text);
    observation_free(&self->stream->store.queue, run.seen);
    error_restore(&reason);
    return lowers;
}
