/* Reads bytes as a sequence of API calls, valid or not, over a few registers. All that a host could observe
 * goes into a journal, which must not depend on replay or deferral. */
#ifndef TESTS_FUZZ_MACHINE_H
#define TESTS_FUZZ_MACHINE_H

#include "ops.h"

#include <graphtree/arena.h>

enum { REGISTERS = 8, MOST_FUNCTIONS = 4, OPERANDS = 2, MOST_ELEMENTS = 64, MOST_INSTRUCTIONS = 400 };
enum { EAGER, LAZY, META, STREAMS };

typedef struct program {
    const uint8_t *next, *end;
} program;

/* Zeros follow the end. */
static inline uint8_t next_byte(program *from) {
    return from->next < from->end ? *from->next++ : 0;
}

typedef struct routine {
    struct machine *machine;
    gtree_function *function;
    program body;
    uint32_t input_flags[OPERANDS];
    gtree_tensor *captured[OPERANDS];
} routine;

typedef struct machine {
    gtree_runtime *runtime;
    gtree_stream *streams[STREAMS];
    gtree_arena *arena;
    routine routines[MOST_FUNCTIONS];
    size_t routine_count;
    uint64_t journal;
} machine;

/* The top level, or one run of a body. */
typedef struct frame {
    machine *machine;
    program code;
    gtree_stream *stream;
    routine *inside; /* NULL at the top level, where each register owns a reference. */
    gtree_tensor *registers[REGISTERS];
} frame;

/* instructions.c: what a body may do too. */
void run_instruction(frame *self);
gtree_tensor **next_register(frame *self);
/* Takes the reference to `tensor`, if the call that made it succeeded. */
void store(frame *self, gtree_status status, gtree_tensor *tensor);
/* Only the top level is noted, since a body may run any number of times. */
void note(frame *self, uint64_t observed);
/* Notes the tensor's elements, and gives its first byte. */
uint8_t read_tensor(frame *self, gtree_tensor *tensor);

#endif
