/* An observation is all that was seen in one run of a captured body: its memory, its sections, its outputs
 * and, if it was captured, its nodes.
 *
 * Time within a run is counted in marks. There is one before each allocation, free and section boundary, and
 * each node says how many came before it. */
#ifndef GTREE_CAPTURE_OBSERVATION_H
#define GTREE_CAPTURE_OBSERVATION_H

#include "device/queue.h"
#include "tape/command.h"

#include <graphtree/capture.h>

typedef enum memory_kind {
    MEMORY_INPUT,     /* One input, or several that overlap. */
    MEMORY_ALLOCATED, /* By gtree_capture_allocate. */
    MEMORY_NOTED,     /* By the host's own allocator. */
    MEMORY_CAPTURED,  /* All that the capture's own nodes allocate, as with cudaMallocAsync. */
} memory_kind;

typedef struct seen_buffer {
    memory_kind kind;
    uint64_t address, size;
    uint32_t first_mark, end_mark; /* It is live for the nodes from the first of these up to the second. */
    uint32_t input;                /* The input that it starts with. */
    bool is_static;                /* It includes a static input, whose address is part of the signature. */
    bool is_result;
    bool is_freed;
    bool is_in_heap;
    uint64_t host_address; /* What the host's allocator had chosen for a noted range. */
    /* These two are set only on a device without addresses. See capture/handles.h. */
    void *handle;
    gtree_tensor *block;
} seen_buffer;

/* How far the buffer starts past a multiple of 256 bytes. It keeps that wherever it is placed. */
static inline uint64_t buffer_skew(const seen_buffer *self) {
    return self->address % BLOCK_ALIGNMENT;
}

/* A part of a buffer. If `buffer` is NONE, `offset` is an address in memory that nobody declared. */
typedef struct seen_range {
    uint32_t buffer;
    gtree_access access;
    uint64_t offset, size;
} seen_range;

/* A region's marker is noted as an empty section that runs directly, whose one range is the condition. */
typedef struct seen_marker {
    gtree_command_kind kind; /* 0 for a section that is no marker. */
    uint64_t mask;
    int64_t max_passes;
} seen_marker;

typedef struct seen_section {
    uint32_t first_mark, end_mark;
    uint32_t flags;
    const char *code;
    gtree_native_function function; /* NULL unless it has one of its own. */
    uint64_t parameters;
    seen_range *ranges; /* One allocation holds these, the block and the name. */
    size_t range_count;
    void *block;
    size_t block_size;
    char *name;
    bool was_skipped; /* Its function was left out of the capture. */
    seen_marker marker;
    /* See capture/reuse.h. */
    uint32_t original; /* NONE, or the earlier section whose nodes serve for this one. */
    bool is_original;
} seen_section;

typedef struct seen_output {
    bool is_named;
    uint32_t buffer; /* NONE if it has no elements. */
    uint32_t input;  /* NONE, or the input that it is a view of. The offset is then from that input. */
    uint64_t offset;
    gtree_layout layout;
} seen_output;

typedef struct seen_node {
    const gtree_captured_node *node;
    uint32_t section; /* NONE outside any. */
    /* Its part of the observation's `edges`. Each is a distance back in the list of nodes, and they are
     * sorted. */
    uint32_t first_edge, edge_count;
} seen_node;

/* A buffer begins or ends. */
typedef struct memory_event {
    uint32_t mark, buffer;
    bool begins;
} memory_event;

typedef struct observation {
    uint64_t *inputs; /* Their addresses. */
    gtree_scalar *parameters;
    seen_output *outputs;
    uint32_t input_count, parameter_count, output_count;
    ARRAY(seen_buffer) buffers; /* Inputs come first, and the rest are in order of allocation. */
    /* Those of the buffers that the body made, in the order in which they happened. The others are live
     * throughout. */
    ARRAY(memory_event) events;
    size_t most_live; /* The most buffers that were live at once. */
    ARRAY(seen_section) sections;

    void *capture; /* The backend's, or NULL if the body ran directly. */
    bool has_skipped;
    bool has_regions; /* If the body ran directly, its sections are then not those that a capture would have.
                       */
    /* The nodes that do work, in an order that follows their edges and is the same for captures of the same
     * work. */
    ARRAY(seen_node) nodes;
    ARRAY(uint32_t) edges;
    /* NULL, or what is wrong with the capture's own allocations. It reads on from "the body ". */
    const char *memory_obstacle;
    bool memory_escapes; /* That obstacle also forbids launching the capture more than once. */
    /* The heap grew during a capture that also allocates for itself. The new segment may lie among those
     * allocations, so their distances need not be those of other captures. */
    bool is_disturbed;
} observation;

gtree_status observation_create(const gtree_captured_desc *of, observation **made);

/* It accepts NULL. The capture is destroyed once the device has done the stream's work so far. */
void observation_free(queue *owner, observation *self);

/* Whether two runs had their inputs at the same addresses. */
bool observation_same_inputs(const observation *a, const observation *b);

/* A bit for each parameter that differs between two runs. */
uint64_t observation_changed_parameters(const observation *a, const observation *b);

/* Whether any two nodes may run at the same time. */
bool observation_has_forks(const observation *self);

/* The section with a function of its own that a node belongs to, or NONE. */
static inline uint32_t observation_separable_section(const observation *self, size_t index) {
    const uint32_t section = self->nodes.items[index].section;
    return section != NONE && self->sections.items[section].function ? section : NONE;
}

#endif
