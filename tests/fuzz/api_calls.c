/* Fuzzes sequences of API calls on cpu and meta. Each runs once with replay off and nothing deferred, and
 * once with both, under budgets that the input chooses. */
#include "machine.h"

#include <graphtree/meta.h>
#include <stdio.h>
#include <stdlib.h>

enum { BODY_BYTES = 24, BODY_INSTRUCTIONS = 5 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void must(gtree_status status) {
    if (status == GTREE_OK) return;
    fprintf(stderr, "%s\n", gtree_error_message());
    abort();
}

static gtree_status run_body(gtree_stream *stream, gtree_tensor *const *in, gtree_tensor **out, void *user) {
    routine *own = user;
    frame inner = {own->machine,
                   own->body,
                   stream,
                   own,
                   {in[0], in[1], own->captured[0], own->captured[1], in[0], in[1], in[0]}};
    const uint8_t head = next_byte(&inner.code);
    for (uint64_t i = gtree_body_key(stream); i <= head % BODY_INSTRUCTIONS; i++) run_instruction(&inner);
    out[0] = inner.registers[0];
    out[1] = inner.registers[head / 32];
    return GTREE_OK;
}

static void define_function(frame *self) {
    machine *whole = self->machine;
    if (whole->routine_count == MOST_FUNCTIONS) return;
    routine *made = &whole->routines[whole->routine_count++];
    const uint8_t choice = next_byte(&self->code);
    *made = (routine){whole, .input_flags = {choice % 4, choice / 4 % 4}};
    for (size_t i = 0; i < OPERANDS; i++) made->captured[i] = gtree_tensor_retain(*next_register(self));
    made->body.next = self->code.next;
    for (int i = 0; i < BODY_BYTES; i++) next_byte(&self->code);
    made->body.end = self->code.next;
    must(gtree_function_create(whole->runtime,
                               &(gtree_function_desc){GTREE_SIZED(gtree_function_desc), "fuzzed", run_body,
                                                      made, OPERANDS, OPERANDS, 1, choice / 64,
                                                      made->input_flags},
                               &made->function));
}

static void release_last_function(machine *whole) {
    if (!whole->routine_count) return;
    const routine *last = &whole->routines[--whole->routine_count];
    gtree_function_release(last->function);
    for (size_t i = 0; i < OPERANDS; i++) gtree_tensor_release(last->captured[i]);
}

static int64_t next_number(program *code) {
    static const int64_t extremes[] = {
        -1, -4, INT64_MIN, INT64_MAX, INT32_MAX, INT64_C(1) << 32, INT64_C(1) << 54, 1 << 20};
    const uint8_t choice = next_byte(code);
    return choice < 224 ? choice % 9 : extremes[choice % 8];
}

/* Any layout at all: as a view, or as a new tensor on meta. */
static void use_any_layout(frame *self, bool is_view) {
    gtree_tensor *source = *next_register(self), *made = NULL;
    const uint8_t dtype = next_byte(&self->code), rank = next_byte(&self->code);
    gtree_layout layout = {dtype < 128 ? GTREE_U32 : dtype % 17, rank < 224 ? 1 + rank % 2 : rank % 10,
                           dtype % 2};
    for (uint32_t axis = 0; axis < layout.rank && axis < GTREE_MAX_RANK; axis++) {
        layout.shape[axis] = next_number(&self->code);
        layout.strides[axis] = next_number(&self->code);
    }
    const int64_t offset = (int64_t)((uint64_t)next_number(&self->code) * (rank % 4 < 2 ? 4 : 1));
    const gtree_status status = is_view
                                    ? gtree_tensor_view(self->stream, source, &layout, offset, &made)
                                    : gtree_tensor_create(self->machine->streams[META], &layout, NULL, &made);
    if (status == GTREE_OK && is_view && gtree_tensor_layout(made)->elements > MOST_ELEMENTS)
        gtree_tensor_release(made);
    else
        store(self, status, made);
}

static void release_source(void *source) {
    gtree_tensor_release(source);
}

/* A second storage over the same bytes. */
static void wrap_an_address(frame *self) {
    gtree_tensor *source = *next_register(self), *alias = NULL;
    gtree_wrap_desc desc = {GTREE_SIZED(gtree_wrap_desc), .release = release_source, .user = source};
    /* A wrap takes strides of zero as row-major, and must then be refused if that is longer. */
    if (source) desc.size = gtree_tensor_layout(source)->bytes;
    gtree_status status = gtree_tensor_address(self->stream, source, &desc.memory);
    if (status == GTREE_OK)
        status = gtree_tensor_wrap(self->stream, gtree_tensor_layout(source), &desc, &alias);
    if (status == GTREE_OK) gtree_tensor_retain(source);
    store(self, status, alias);
}

/* Neither leaves a value, and whether a call can be prepared depends on the budgets. */
static void prepare_or_dry_run(frame *self, bool prepares) {
    machine *whole = self->machine;
    if (!whole->routine_count) return;
    const routine *callee = &whole->routines[next_byte(&self->code) % whole->routine_count];
    gtree_tensor *inputs[OPERANDS], *outputs[OPERANDS] = {NULL};
    for (size_t i = 0; i < OPERANDS; i++)
        if (!(inputs[i] = *next_register(self))) return;
    for (size_t i = 0; i < OPERANDS && prepares; i++)
        if (callee->input_flags[i] & GTREE_INPUT_DONATED) gtree_tensor_retain(inputs[i]);
    const gtree_call_desc desc = {GTREE_SIZED(gtree_call_desc),
                                  callee->function,
                                  inputs,
                                  OPERANDS,
                                  outputs,
                                  OPERANDS,
                                  &(gtree_scalar){0},
                                  1};
    gtree_dry_run_report report = {GTREE_SIZED(gtree_dry_run_report)};
    if (prepares)
        gtree_prepare(self->stream, &desc);
    else
        note(self, gtree_dry_run(whole->streams[META], "cpu", &desc, NULL, &report));
    note(self, report.peak_bytes);
    for (size_t i = 0; i < OPERANDS; i++) gtree_tensor_release(outputs[i]);
}

static void watch(frame *self) {
    gtree_weak *weak;
    gtree_tensor *base = NULL;
    const gtree_status status = gtree_weak_create(*next_register(self), &weak);
    if (status == GTREE_OK) base = gtree_weak_lock(weak);
    if (status == GTREE_OK) gtree_weak_destroy(weak);
    store(self, status, base);
}

/* Runs the instruction that follows several times, so that it is recorded and replayed. */
static void repeat(frame *self, uint8_t choice) {
    const program start = self->code;
    for (int i = 0; i < 4; i++) {
        self->code = start;
        for (int k = 0; k <= choice / 32 % 4; k++) run_instruction(self);
        if (choice >= 128) note(self, gtree_stream_step(self->stream));
    }
}

static void run_top_instruction(frame *self) {
    machine *whole = self->machine;
    const uint8_t choice = next_byte(&self->code);
    switch (choice % 32) {
    case 0: self->stream = whole->streams[choice / 32 % STREAMS]; break;
    case 1: define_function(self); break;
    case 2: release_last_function(whole); break;
    case 3: use_any_layout(self, choice < 192); break;
    case 4: wrap_an_address(self); break;
    case 5: prepare_or_dry_run(self, choice < 128); break;
    case 6: watch(self); break;
    case 7: note(self, gtree_stream_step(self->stream)); break;
    case 8:
        note(self, choice < 128 ? gtree_stream_flush(self->stream) : gtree_stream_trim(self->stream));
        break;
    case 9: note(self, gtree_stream_freeze(self->stream, choice >= 128)); break;
    case 10:
        note(self, choice < 128 ? gtree_arena_begin(whole->arena) : gtree_arena_end(whole->arena));
        break;
    case 11:
    case 12:
    case 13: repeat(self, choice); break;
    default: run_instruction(self); break;
    }
}

static void start(machine *whole, program *code, bool is_reference) {
    const uint8_t settings = next_byte(code), budget = settings / 32;
    const uint32_t flags = is_reference        ? GTREE_RUNTIME_NO_REPLAY
                           : settings % 8 == 7 ? GTREE_RUNTIME_VERIFY
                                               : 0;
    must(
        gtree_runtime_create(&(gtree_runtime_desc){GTREE_SIZED(gtree_runtime_desc), flags}, &whole->runtime));
    must(test_ops_register(whole->runtime));
    for (size_t i = 0; i < STREAMS; i++) {
        const bool is_lazy = !is_reference && (i == LAZY || (i == META && settings & 8));
        const gtree_stream_desc desc = {GTREE_SIZED(gtree_stream_desc),
                                        is_lazy ? GTREE_STREAM_LAZY : 0,
                                        .max_pool_bytes = settings & 16 ? 1024 : 1 << 20,
                                        .max_recordings = budget,
                                        .max_tapes = budget,
                                        .max_trie_nodes = 4U * budget};
        must(gtree_stream_create(whole->runtime, i == META ? "meta" : "cpu", &desc, &whole->streams[i]));
    }
    must(gtree_arena_create(whole->streams[EAGER], &whole->arena));
}

/* The reference fills `journals` in, and the other run is held to it. */
static void run(program code, uint64_t journals[MOST_INSTRUCTIONS + 1], bool is_reference) {
    machine whole = {0};
    start(&whole, &code, is_reference);
    frame top = {&whole, code, whole.streams[EAGER]};
    for (uint32_t i = 0; i < REGISTERS / 2; i++)
        must(gtree_tensor_create(top.stream, GTREE_SHAPE(GTREE_U32, 4), (uint32_t[]){i, 5, 8, 13},
                                 &top.registers[i]));
    for (size_t i = 0, is_last = false; !is_last; i++) {
        is_last = i == MOST_INSTRUCTIONS || top.code.next == top.code.end;
        if (is_last) top.stream = whole.streams[EAGER];
        for (size_t k = 0; is_last && k < REGISTERS; k++) read_tensor(&top, top.registers[k]);
        if (!is_last) run_top_instruction(&top);
        if (is_reference) journals[i] = whole.journal;
        if (journals[i] != whole.journal)
            must(gtree_fail(GTREE_MISMATCH, "instruction %zu has another outcome", i));
    }
    gtree_arena_destroy(whole.arena);
    for (size_t i = 0; i < STREAMS; i++) gtree_stream_destroy(whole.streams[i]);
    while (whole.routine_count) release_last_function(&whole);
    for (size_t i = 0; i < REGISTERS; i++) gtree_tensor_release(top.registers[i]);
    gtree_runtime_release(whole.runtime);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    uint64_t journals[MOST_INSTRUCTIONS + 1] = {0};
    run((program){bytes, bytes + size}, journals, true);
    run((program){bytes, bytes + size}, journals, false);
    return 0;
}
