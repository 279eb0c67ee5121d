#include "capture/lift.h"

#include "capture/declarations.h"
#include "capture/lifetimes.h"
#include "capture/outline.h"
#include "capture/reuse.h"
#include "tape/assemble.h"
#include "tree/tree.h"

/* A place in the base's nodes, and in their uses. */
typedef struct cursor {
    size_t node, use;
} cursor;

typedef struct lifter {
    const inquiry *of;
    const observation *base;
    tape *tape;
    uint32_t *buffers; /* The tape's buffer for each of the base's. */
    ARRAY(uint32_t) marks;
    bool keeps_edges;
    uint32_t undeclared;        /* See locate. */
    cursor *starts;             /* Where each section starts. */
    const seen_section *reuser; /* NULL, or the section for which its original's nodes are being lifted. */
    ARRAY(uint32_t) counters;   /* A buffer for each loop that is open. */
    command_parts parts;        /* Of the command that is being made. */
} lifter;

/* A copy or a fill names its memory as a part of a buffer. All the memory that nobody declared is reached
 * through one outside buffer, which starts near address zero and has no size, so that it overlaps nothing. */
static gtree_status add_undeclared(lifter *self) {
    return tape_add_host_range(self->tape, &self->of->stream->store,
                               (range){UNDECLARED_BASE, UNDECLARED_BASE}, &self->undeclared);
}

/* Turns a place in one of the base's buffers, or an address if `index` is NONE, into a place in one of the
 * tape's. */
static gtree_status locate(lifter *self, uint32_t index, uint64_t offset, buffer_access *place) {
    if (self->reuser) index = reuse_counterpart(self->base, self->reuser, index);
    if (index == NONE && self->undeclared == NONE) GTREE_TRY(add_undeclared(self));
    const seen_buffer *source = index == NONE ? NULL : &self->base->buffers.items[index];
    *place = !source ? (buffer_access){self->undeclared, .offset = offset - UNDECLARED_BASE}
                     : (buffer_access){self->buffers[index],
                                       .offset =
                                           offset + (source->kind == MEMORY_INPUT ? 0 : buffer_skew(source))};
    return GTREE_OK;
}

static gtree_status add_access(lifter *self, seen_range touched) {
    part_access added = {.size = touched.size, .access = touched.access};
    GTREE_TRY(locate(self, touched.buffer, touched.offset, &added.place));
    return ARRAY_PUSH(self->parts.accesses, added);
}

static gtree_status add_address(lifter *self, uint32_t argument, uint32_t at, uint32_t index,
                                uint64_t offset) {
    part_address added = {argument, at};
    GTREE_TRY(locate(self, index, offset, &added.place));
    return ARRAY_PUSH(self->parts.addresses, added);
}

static gtree_status add_command(lifter *self, uint32_t mark, tape_command **made) {
    GTREE_TRY(ARRAY_PUSH(self->marks, mark));
    GTREE_TRY(command_assemble(self->of->stream->device, &self->parts, made));
    return tape_add_command(&self->of->stream->store.queue, self->tape, *made);
}

/* How a node may use a buffer that it has an address in. Only a section says more than that it may read and
 * write it. */
static gtree_access access_to(const lifter *self, const seen_node *user, uint32_t index) {
    unsigned declared = 0;
    const seen_section *section = user->section == NONE ? NULL : &self->base->sections.items[user->section];
    for (size_t i = 0; section && i < section->range_count; i++)
        if (section->ranges[i].buffer == index) declared |= section->ranges[i].access;
    return declared ? (gtree_access)declared : GTREE_READ_WRITE;
}

static gtree_status add_value_uses(lifter *self, const seen_node *from, node_uses uses) {
    for (const value_use *each = uses.first; each != uses.end; each++) {
        if (each->kind == USE_PARAMETER || each->kind == USE_GRID)
            GTREE_TRY(
                ARRAY_PUSH(self->parts.parameters, (part_parameter){each->argument, each->at, each->source,
                                                                    each->dtype, (uint32_t)each->amount}));
        if (each->kind != USE_ADDRESS || from->node->kind != GTREE_NODE_LAUNCH) continue;
        GTREE_TRY(add_address(self, each->argument, each->at, each->source, each->amount));
        GTREE_TRY(add_access(self, (seen_range){each->source, access_to(self, from, each->source), 0,
                                                self->base->buffers.items[each->source].size}));
    }
    return GTREE_OK;
}

static gtree_status add_operand(lifter *self, const gtree_captured_node *from, node_uses uses,
                                uint32_t argument, gtree_access access) {
    seen_range touched = {NONE, access};
    memcpy(&touched.offset, from->values[argument], sizeof touched.offset);
    memcpy(&touched.size, from->values[2], sizeof touched.size);
    for (const value_use *each = uses.first; each != uses.end; each++)
        if (each->kind == USE_ADDRESS && each->argument == argument)
            touched = (seen_range){each->source, access, each->amount, touched.size};
    GTREE_TRY(ARRAY_PUSH(self->parts.values, (part_value){0}));
    return add_access(self, touched);
}

static bool prepare_early_launch(const lifter *self, const seen_node *from) {
    const gtree_device *device = self->of->stream->device;
    const char *code = from->section == NONE ? self->of->function->captured.code
                                             : self->base->sections.items[from->section].code;
    return self->of->stream->tree->launches_early && !device->lost &&
           device->backend.prepare_early_launch(device->handle, from->node->kernel, code);
}

static gtree_status lift_node(lifter *self, cursor *at) {
    const seen_node *from = &self->base->nodes.items[at->node];
    const gtree_captured_node *work = from->node;
    const node_uses uses = findings_uses_of(&self->of->study->findings, at->node, &at->use);
    const gtree_command_kind kind = work->kind == GTREE_NODE_LAUNCH ? GTREE_COMMAND_LAUNCH
                                    : work->kind == GTREE_NODE_COPY ? GTREE_COMMAND_COPY
                                                                    : GTREE_COMMAND_FILL;
    command_parts *parts = &self->parts;
    command_parts_reset(parts,
                        (request){kind, work->name, .attributes = work->attributes, .shape = work->shape});
    parts->kernel = work->kernel;
    if (self->keeps_edges) {
        static const uint32_t no_edges[1];
        parts->predecessors = from->edge_count ? self->base->edges.items + from->first_edge : no_edges;
        parts->predecessor_count = from->edge_count;
    }
    if (kind != GTREE_COMMAND_LAUNCH) GTREE_TRY(add_operand(self, work, uses, 0, GTREE_WRITE));
    if (kind == GTREE_COMMAND_COPY) GTREE_TRY(add_operand(self, work, uses, 1, GTREE_READ));
    const uint32_t value_count = kind == GTREE_COMMAND_LAUNCH ? work->argument_count : 2;
    for (size_t i = parts->values.count; i < value_count; i++)
        GTREE_TRY(ARRAY_PUSH(parts->values, (part_value){work->values[i], work->sizes[i]}));
    GTREE_TRY(add_value_uses(self, from, uses));
    tape_command *made;
    GTREE_TRY(add_command(self, self->reuser ? self->reuser->first_mark : work->mark, &made));
    made->can_start_early = kind == GTREE_COMMAND_LAUNCH && prepare_early_launch(self, from);
    return GTREE_OK;
}

static gtree_status add_native(lifter *self, uint32_t index) {
    static const uint64_t zero;
    const seen_section *section = &self->base->sections.items[index];
    const gtree_native_desc native = {
        .function = section->function, .block = section->block, .block_size = section->block_size};
    command_parts *parts = &self->parts;
    command_parts_reset(parts, (request){GTREE_COMMAND_NATIVE, section->name, .native = &native});
    for (uint32_t i = 0; i < section->range_count; i++) {
        const seen_range *each = &section->ranges[i];
        GTREE_TRY(ARRAY_PUSH(parts->values,
                             (part_value){each->buffer == NONE ? &each->offset : &zero, sizeof(void *)}));
        if (each->buffer != NONE) GTREE_TRY(add_address(self, i, 0, each->buffer, each->offset));
        if (each->buffer != NONE || each->offset)
            GTREE_TRY(
                add_access(self, (seen_range){each->buffer, each->access, each->offset, MAX(each->size, 1)}));
    }
    for (uint64_t bits = section->parameters; bits; bits &= bits - 1) {
        const uint32_t parameter = (uint32_t)__builtin_ctzll(bits);
        const gtree_dtype dtype = self->of->function->captured.parameters[parameter].dtype;
        GTREE_TRY(ARRAY_PUSH(parts->parameters,
                             (part_parameter){(uint32_t)parts->values.count, 0, parameter, dtype}));
        GTREE_TRY(ARRAY_PUSH(parts->values, (part_value){&zero, (uint32_t)gtree_dtype_size(dtype)}));
    }
    tape_command *made;
    GTREE_TRY(add_command(self, section->first_mark, &made));
    if (self->of->study->findings.rungs.items[index] == RUNG_DIRECT) made->capturability = UNCAPTURABLE;
    made->form->is_collective = section->flags & GTREE_CAPTURED_COLLECTIVE;
    return GTREE_OK;
}

static gtree_status add_counter(lifter *self, const seen_marker *marker) {
    if (marker->kind == GTREE_COMMAND_WHILE) {
        GTREE_TRY(ARRAY_PUSH(self->counters, NONE));
        GTREE_TRY(
            tape_add_local(self->tape, sizeof(int64_t), &self->counters.items[self->counters.count - 1]));
    }
    const part_access counter = {
        {self->counters.items[self->counters.count - 1]}, sizeof(int64_t), GTREE_READ_WRITE};
    self->counters.count -= marker->kind == GTREE_COMMAND_END_WHILE;
    return ARRAY_PUSH(self->parts.accesses, counter);
}

static gtree_status add_marker(lifter *self, const seen_section *section) {
    const seen_marker *marker = &section->marker;
    const part_value values[] = {
        {0}, {&marker->mask, sizeof marker->mask}, {0}, {&marker->max_passes, sizeof marker->max_passes}};
    const uint32_t count = marker_value_count(marker->kind);
    command_parts_reset(&self->parts, (request){marker->kind, section->name});
    for (uint32_t i = 0; i < count; i++) GTREE_TRY(ARRAY_PUSH(self->parts.values, values[i]));
    if (count) GTREE_TRY(add_access(self, section->ranges[0]));
    if (count > 2) GTREE_TRY(add_counter(self, marker));
    return add_command(self, section->first_mark, &(tape_command *){NULL});
}

/* A native command or a reused section stands for nodes that are not in the list, so with one the list's own
 * order is used. */
static bool has_forks_to_keep(const study *of) {
    for (size_t i = 0; i < of->base->sections.count; i++)
        if (of->findings.rungs.items[i] != RUNG_LIFTED || of->base->sections.items[i].is_original)
            return false;
    return observation_has_forks(of->base);
}

static gtree_status lift_up_to(lifter *self, cursor *at, uint32_t end_mark) {
    const observation *base = self->base;
    for (; at->node < base->nodes.count && base->nodes.items[at->node].node->mark < end_mark; at->node++)
        if (findings_lift_node(&self->of->study->findings, base, at->node)) GTREE_TRY(lift_node(self, at));
    return GTREE_OK;
}

static gtree_status lift_original(lifter *self, const seen_section *reuser) {
    cursor at = self->starts[reuser->original];
    self->reuser = reuser;
    GTREE_TRY(lift_up_to(self, &at, self->base->sections.items[reuser->original].end_mark));
    self->reuser = NULL;
    return GTREE_OK;
}

static gtree_status add_commands(lifter *self) {
    cursor at = {0};
    for (uint32_t i = 0; i < self->base->sections.count; i++) {
        const seen_section *each = &self->base->sections.items[i];
        GTREE_TRY(lift_up_to(self, &at, each->first_mark));
        self->starts[i] = at;
        GTREE_TRY(lift_up_to(self, &at, each->end_mark));
        if (self->of->study->findings.rungs.items[i] != RUNG_LIFTED)
            GTREE_TRY(each->marker.kind ? add_marker(self, each) : add_native(self, i));
        else if (each->original != NONE)
            GTREE_TRY(lift_original(self, each));
    }
    return lift_up_to(self, &at, NONE);
}

static gtree_status lift(lifter *self) {
    const call *now = self->of->call;
    TRY_ALLOCATE(self->buffers, self->base->buffers.count);
    TRY_ALLOCATE(self->starts, self->base->sections.count);
    GTREE_TRY(
        outline_create(&self->of->stream->store.queue, self->base, now, true, self->buffers, &self->tape));
    GTREE_TRY(add_commands(self));
    GTREE_TRY(lifetimes_set(self->tape, self->base, self->marks.items, self->buffers));
    if (self->of->stream->tree->runs_branches)
        GTREE_TRY(declarations_add(&(lifted_tape){self->tape, &self->of->stream->store, self->base,
                                                  &self->of->study->findings, self->marks.items,
                                                  self->buffers, self->undeclared}));
    return outline_finish(self->tape, now);
}

gtree_status lift_tape(const inquiry *self, tape **made) {
    lifter work = {self, self->study->base, .keeps_edges = has_forks_to_keep(self->study),
                   .undeclared = NONE};
    const gtree_status status = lift(&work);
    if (status == GTREE_OK)
        *made = work.tape;
    else
        tape_free(&self->stream->store.queue, work.tape);
    host_free(work.buffers);
    host_free(work.starts);
    ARRAY_FREE(work.marks);
    ARRAY_FREE(work.counters);
    command_parts_free(&work.parts);
    return status;
}
