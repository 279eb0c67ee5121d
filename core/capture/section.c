/* The functions by which a captured body divides itself into sections. */
#include "capture/section.h"

#include "capture/reuse.h"
#include "op/scalar.h"

static gtree_status check(const invocation *self, const gtree_section_desc *desc, bool has_function) {
    if (self->is_in_section) return FAIL(GTREE_INVALID_STATE, "sections do not nest");
    if (has_function != (desc->function != NULL))
        return FAIL(GTREE_INVALID_ARGUMENT, has_function
                                                ? "desc->function is NULL"
                                                : "a section with a function needs gtree_section_run");
    if (!has_function && has_only_sections(self->function))
        return FAIL(GTREE_INVALID_STATE,
                    "a function with GTREE_CAPTURED_ONLY_SECTIONS must use gtree_section_run");
    if (desc->flags & ~(uint32_t)(GTREE_CAPTURED_STATELESS | GTREE_CAPTURED_DIRECT |
                                  GTREE_CAPTURED_COLLECTIVE | GTREE_CAPTURED_REUSABLE))
        return FAIL(GTREE_INVALID_ARGUMENT, "flags has bits that a section cannot have: %#x", desc->flags);
    if (!has_function && (desc->flags & GTREE_CAPTURED_COLLECTIVE))
        return FAIL(GTREE_INVALID_ARGUMENT,
                    "a collective needs gtree_section_run, so that it can be left out of captures");
    if (!has_function && (desc->flags & GTREE_CAPTURED_REUSABLE))
        return FAIL(GTREE_INVALID_ARGUMENT, "a reusable section needs gtree_section_run");
    if (desc->range_count && !desc->ranges) return FAIL(GTREE_INVALID_ARGUMENT, "ranges is NULL");
    if (desc->range_count > GTREE_MAX_ARGUMENTS - GTREE_MAX_CAPTURED_PARAMETERS ||
        desc->block_size > GTREE_MAX_ARGUMENT_BYTES)
        return FAIL(GTREE_LIMIT_EXCEEDED, "a section has at most %d ranges, and a block of %d bytes",
                    GTREE_MAX_ARGUMENTS - GTREE_MAX_CAPTURED_PARAMETERS, GTREE_MAX_ARGUMENT_BYTES);
    if (!desc->block != !desc->block_size)
        return FAIL(GTREE_INVALID_ARGUMENT, "block and block_size go together, since the block is copied");
    const uint32_t count = self->seen->parameter_count;
    if (count < GTREE_MAX_CAPTURED_PARAMETERS && desc->parameters >> count)
        return FAIL(GTREE_INVALID_ARGUMENT, "parameters has a bit past the function's %u parameters", count);
    for (size_t i = 0; i < desc->range_count; i++)
        if ((unsigned)desc->ranges[i].access - 1 >= GTREE_READ_WRITE)
            return FAIL(GTREE_INVALID_ARGUMENT, "range %zu has the access %d, which is no gtree_access", i,
                        (int)desc->ranges[i].access);
    return GTREE_OK;
}

static seen_range locate_range(const invocation *self, const gtree_section_range *given) {
    const uint64_t address = (uintptr_t)given->address;
    uint32_t index = address_map_find(&self->live, address);
    if (index == NONE && !given->size) index = address_map_find(&self->live, address - 1);
    return (seen_range){index, given->access,
                        address - (index == NONE ? 0 : self->seen->buffers.items[index].address),
                        given->size};
}

static gtree_status begin(invocation *self, const gtree_section_desc *desc) {
    observation *seen = self->seen;
    GTREE_TRY(ARRAY_RESERVE(seen->sections, seen->sections.count + 1));
    const size_t ranges_size = round_up(desc->range_count * sizeof(seen_range), ARGUMENT_ALIGNMENT),
                 name_size = strlen(desc->name) + 1;
    char *room;
    TRY_ALLOCATE(room, ranges_size + desc->block_size + name_size);
    invocation_mark(self);
    const gtree_captured_desc *whole = &self->function->captured;
    seen_section *added = &seen->sections.items[seen->sections.count++];
    *added = (seen_section){self->mark,
                            NONE,
                            desc->flags | (whole->flags & GTREE_CAPTURED_STATELESS),
                            desc->code ? desc->code : whole->code,
                            desc->function,
                            desc->parameters,
                            (seen_range *)room,
                            desc->range_count,
                            desc->block ? memcpy(room + ranges_size, desc->block, desc->block_size) : NULL,
                            desc->block_size,
                            memcpy(room + ranges_size + desc->block_size, desc->name, name_size),
                            .original = NONE};
    for (size_t i = 0; i < desc->range_count; i++) added->ranges[i] = locate_range(self, &desc->ranges[i]);
    self->is_in_section = true;
    return GTREE_OK;
}

static void end(invocation *self) {
    invocation_mark(self);
    self->seen->sections.items[self->seen->sections.count - 1].end_mark = self->mark;
    self->is_in_section = false;
}

gtree_status section_add_marker(invocation *self, seen_marker marker, gtree_section_range condition) {
    GTREE_TRY(begin(self, &(gtree_section_desc){.name = marker_name(marker.kind),
                                                .ranges = &condition,
                                                .range_count = 1,
                                                .flags = GTREE_CAPTURED_DIRECT}));
    seen_section *added = &self->seen->sections.items[self->seen->sections.count - 1];
    added->marker = marker;
    added->was_skipped = self->seen->has_skipped = true;
    end(self);
    return GTREE_OK;
}

static gtree_status read_and_begin(gtree_stream *stream, const char *caller, gtree_section_desc *desc,
                                   const gtree_section_desc *given, bool has_function, invocation **self) {
    GTREE_TRY(invocation_of_body(stream, caller, self));
    GTREE_TRY(SIZED_READ(gtree_section_desc, *desc, given));
    if (!desc->name) desc->name = "a section";
    /* From here on a collective is always direct, and keeps its own flag only if it may enter a graph. */
    const uint32_t flags = desc->flags;
    if (has_function && (flags & GTREE_CAPTURED_COLLECTIVE))
        desc->flags ^= flags & GTREE_CAPTURED_DIRECT ? GTREE_CAPTURED_COLLECTIVE : GTREE_CAPTURED_DIRECT;
    gtree_status status = check(*self, desc, has_function);
    if (status == GTREE_OK) status = begin(*self, desc);
    return status == GTREE_OK ? status : error_context(status, "%s: %s", caller, desc->name);
}

gtree_status gtree_section_begin(gtree_stream *stream, const gtree_section_desc *desc) {
    REQUIRE(stream);
    REQUIRE(desc);
    gtree_section_desc given;
    invocation *self;
    return read_and_begin(stream, __func__, &given, desc, false, &self);
}

gtree_status gtree_section_end(gtree_stream *stream) {
    REQUIRE(stream);
    invocation *self;
    GTREE_TRY(invocation_of_body(stream, __func__, &self));
    if (!self->is_in_section) return FAIL(GTREE_INVALID_STATE, "gtree_section_end: no section has begun");
    end(self);
    return GTREE_OK;
}

static gtree_status call_own_function(invocation *self, const gtree_section_desc *desc) {
    stored_scalar values[GTREE_MAX_CAPTURED_PARAMETERS];
    void **arguments;
    TRY_ALLOCATE(arguments, desc->range_count + GTREE_MAX_CAPTURED_PARAMETERS);
    size_t count = 0;
    for (; count < desc->range_count; count++) arguments[count] = (void *)&desc->ranges[count].address;
    for (uint64_t bits = desc->parameters; bits; bits &= bits - 1) {
        const int index = __builtin_ctzll(bits);
        scalar_store(self->seen->parameters[index], self->function->captured.parameters[index].dtype,
                     &values[index]);
        arguments[count++] = &values[index];
    }
    self->is_in_callback = true;
    gtree_fail(GTREE_OK, "its function failed");
    const gtree_status status =
        desc->function(&(gtree_native_call){sizeof(gtree_native_call), self->native, arguments, desc->block});
    self->is_in_callback = false;
    host_free(arguments);
    return status == GTREE_OK ? status : error_context(status, "%s", desc->name);
}

gtree_status gtree_section_run(gtree_stream *stream, const gtree_section_desc *desc) {
    REQUIRE(stream);
    REQUIRE(desc);
    gtree_section_desc given;
    invocation *self;
    GTREE_TRY(read_and_begin(stream, __func__, &given, desc, true, &self));
    const uint32_t index = (uint32_t)self->seen->sections.count - 1;
    const bool was_intact = self->marking == GTREE_OK;
    const bool is_direct = (given.flags & GTREE_CAPTURED_DIRECT) ||
                           (index < self->known_sections && self->section_rungs[index] == RUNG_DIRECT);
    gtree_status status = reuse_find_original(self);
    const bool skips = self->skips_sections || (self->captures && is_direct) ||
                       self->seen->sections.items[index].original != NONE;
    self->seen->has_skipped |= self->seen->sections.items[index].was_skipped = skips;
    if (status == GTREE_OK && !skips) status = call_own_function(self, &given);
    const saved_error saved = error_save();
    end(self);
    error_restore(&saved);
    if (was_intact && (status != GTREE_OK || self->marking != GTREE_OK) && self->broken_section == NONE)
        self->broken_section = index;
    return status;
}
