/* Functions: host callbacks that are traced once for each signature, then recorded and replayed. */
#ifndef GRAPHTREE_FUNCTION_H
#define GRAPHTREE_FUNCTION_H

#include <graphtree/types.h>

/* A body issues commands on `stream`, and these may depend only on its signature. It runs in a scope, and
 * lends its outputs: tensors that it made, inputs, outside tensors, views of any of these, or NULL. A tensor
 * that it made is of no use afterwards, even if retained. A body that reads a value, takes an address,
 * synchronizes or uses another stream runs on every call, and the pieces in between replay. */
typedef gtree_status (*gtree_body)(gtree_stream *stream, gtree_tensor *const *inputs, gtree_tensor **outputs,
                                   void *user);

/* The flags of a function's input. */
enum {
    /* Never copied. Each of its addresses gets a recording. For weights and caches. */
    GTREE_INPUT_STATIC = 1,
    /* A call releases the caller's reference, even if it fails after its arguments were accepted. They are
     * not if an input is on another device, or if the stream or an input's is asleep. If that was the last
     * reference, the call may reuse the memory. */
    GTREE_INPUT_DONATED = 2,
    /* For a function with GTREE_CAPTURED_ONLY_SECTIONS. While it is being lifted, the body is given other
     * memory in this input's place. It is for a result that the host's allocator has already provided. */
    GTREE_INPUT_DESTINATION = 4,
};

/* A declared function, whose body issues commands and ops. */
typedef struct gtree_function_desc {
    size_t struct_size;
    const char *name;
    gtree_body body;
    void *user;
    uint32_t input_count;
    uint32_t output_count;
    uint32_t parameter_count; /* Scalars that change without a new tape. */
    /* For each signature on each stream; default 32. At the limit, results are delivered outside the pool. */
    uint32_t max_recordings;
    const uint32_t *input_flags; /* NULL, or one entry for each input. */
} gtree_function_desc;

/* Makes a function from a copy of `desc`. Any number of streams may call it, from their own threads. */
GTREE_API gtree_status gtree_function_create(gtree_runtime *runtime, const gtree_function_desc *desc,
                                             gtree_function **function);

/* The body is never called again. Each stream drops the function's tapes, and the tensors that they keep, at
 * its next step mark, trace, trim or synchronize. */
GTREE_API void gtree_function_release(gtree_function *function);

/* Calls a function. The caller owns the outputs, which no later call overwrites. `outputs` may be the same
 * array as `inputs`, and is untouched on failure. If a command fails, tensors that the function writes in
 * place may be partly written. Inside a body, the function is traced into the caller's tape. */
GTREE_API gtree_status gtree_call(gtree_stream *stream, gtree_function *function, gtree_tensor *const *inputs,
                                  size_t input_count, gtree_tensor **outputs, size_t output_count);

/* The host's own device memory, as an input of one call. It needs no tensor, and the call neither keeps it
 * nor orders it: as with a plain launch, it must be ready, and stay valid, in the order of the stream. */
typedef struct gtree_borrowed_input {
    void *address;
    uint64_t size; /* The body sees it as this many elements of GTREE_U8. */
} gtree_borrowed_input;

/* One call of a function. */
typedef struct gtree_call_desc {
    size_t struct_size;
    gtree_function *function;
    gtree_tensor *const *inputs;
    size_t input_count;
    gtree_tensor **outputs;
    size_t output_count;
    const gtree_scalar *parameters;
    size_t parameter_count;
    uint64_t key; /* Part of the signature: any host state that chooses the body's commands. */
    /* NULL, or one entry for each input, which is used where `inputs` has NULL. It is for a captured function
     * on a device with addresses, outside any body. No output may be a view of a borrowed input. */
    const gtree_borrowed_input *borrowed;
    /* NULL, or a flag that a failing call sets if it has accepted its arguments, and so has released the
     * donated inputs. Otherwise the flag is left alone. */
    bool *was_accepted;
    /* NULL, or a flag for a host that has its own way to do the work. A call whose tape would run command by
     * command, as when the pool cannot grow, is then declined. It sets the flag and fails with
     * GTREE_INVALID_STATE, having run nothing and released no input. Otherwise the flag is left alone. */
    bool *was_declined;
} gtree_call_desc;

/* gtree_call, with parameters and a key. */
GTREE_API gtree_status gtree_call_with(gtree_stream *stream, const gtree_call_desc *desc);

/* Traces and records a call, and runs none of it. The outputs have undefined contents, and serve to prepare
 * the calls that follow. Donated inputs are given up as in a call, so prepare with stand-ins. Inputs that are
 * neither static nor in the pool may be anywhere later; but if the host will know their addresses, as with
 * wrapped memory, prepare with such a one. Fails if no recording can be made. */
GTREE_API gtree_status gtree_prepare(gtree_stream *stream, const gtree_call_desc *desc);

/* Inside a body, gives one of its parameters, to pass on as an attribute or an argument. */
GTREE_API gtree_status gtree_body_parameter(gtree_stream *stream, size_t index, gtree_scalar *parameter);

/* Inside a body, gives the key of its call. */
GTREE_API uint64_t gtree_body_key(const gtree_stream *stream);

#endif
