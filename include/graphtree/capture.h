/* Captured functions: the host's own code, replayed as it is.
 *
 * The body enqueues its work on the driver's stream, with its own launches and libraries. graphtree captures
 * that work, finds the addresses and parameters in it, checks what it found, and from then on replays it like
 * any other function. What it cannot check it runs in a slower way that is safe, and it says why.
 * docs/capture.md explains how.
 *
 * The gtree_capture_ and gtree_section_ functions are for a body, on its own thread. They fail with
 * GTREE_INVALID_STATE anywhere else. */
#ifndef GRAPHTREE_CAPTURE_H
#define GRAPHTREE_CAPTURE_H

#include <graphtree/command.h>
#include <graphtree/function.h>

/* The most parameters of a captured function. */
#define GTREE_MAX_CAPTURED_PARAMETERS 64

/* What a body is given. It is valid until the body returns. On a device without addresses, each address in
 * this header is one of the backend's memory handles instead. */
typedef struct gtree_captured_call {
    size_t struct_size;
    gtree_stream
        *stream; /* For the functions of this header. The body may give no graphtree stream any work. */
    /* The driver's stream, whose context is current; NULL on cpu. It is the stream's own native stream,
     * unless that is one which cannot be captured, such as CUDA's legacy default stream. */
    void *native;
    void *const *inputs; /* The address of each input's first element; NULL for an empty one. */
    const gtree_layout *const *layouts; /* Of each input. */
    const gtree_scalar *parameters;     /* Their values, converted to the declared dtypes. */
    uint64_t key;
    /* The body has already run for this call. Host state that advances once for each call must stay as it is.
     */
    bool is_repeat;
    void *user;
} gtree_captured_call;

/* It enqueues work on `call->native`, and on any streams that it makes wait for that one and joins again.
 * Work on another stream is not seen, and would be missing from replays. It runs any number of times, and
 * only its device work counts, so that work must depend on nothing but the inputs' layouts, the parameters
 * and the key. It may read and write its inputs. Device memory that it neither allocates nor notes, such as
 * weights, stays at its address, and is the host's to keep alive. */
typedef gtree_status (*gtree_captured_body)(const gtree_captured_call *call);

/* Declaring a parameter promises that it reaches kernels unchanged, or chooses a grid as its quotient by a
 * constant, rounded up. To find where it goes, the body is captured with other values of the same sign, and
 * that work never runs. A parameter that is seen to do anything else becomes part of the key. */
typedef struct gtree_captured_parameter {
    gtree_dtype dtype; /* An integer dtype, GTREE_F32 or GTREE_F64. */
    /* For an integer, the greatest magnitude that the body accepts. With 0, it may be given up to 2^24, or
     * twice a value that it has been called with. A call that goes past this limit gets a tape of its own. */
    uint64_t limit;
} gtree_captured_parameter;

/* The flags of gtree_captured_desc and gtree_section_desc. */
enum {
    /* The host vouches that the work depends on no host state that changes. Bytes that differ between two
     * captures of the same call are then taken for padding. */
    GTREE_CAPTURED_STATELESS = 1,
    /* For a section only. It must run exactly once for each call. It is never captured.
     */
    GTREE_CAPTURED_DIRECT = 2,
    /* For a function only. Usually, work on the driver's default stream breaks a capture, so that it cannot
     * go missing from replays. That holds for every thread, so the work of another thread may fail while the
     * body is being captured. With this flag the default stream is left alone, and the body must not use it.
     */
    GTREE_CAPTURED_SPARE_DEFAULT_STREAM = 4,
    /* For a function only. The body does all its work through gtree_section_run, touches no memory outside a
     * section's ranges, and calls only libraries that have set themselves up. So the body need not run to be
     * understood: a signature is lifted at its first call, from captures that are never launched and that
     * leave every other stream alone. A backend that cannot capture replays the sections as native commands.
     * A donated input may be reused after the last section that names it. */
    GTREE_CAPTURED_ONLY_SECTIONS = 8,
    /* For gtree_section_run only. As GTREE_NATIVE_COLLECTIVE, where GTREE_CAPTURED_DIRECT takes the place of
     * GTREE_NATIVE_UNCAPTURABLE. */
    GTREE_CAPTURED_COLLECTIVE = 16,
    /* For gtree_section_run only. The host vouches that the work follows from the function, its arguments and
     * the bytes of its block alone. In a function with GTREE_CAPTURED_ONLY_SECTIONS, sections that differ
     * only in which buffers they use, as a model's layers do, are then captured once for all. */
    GTREE_CAPTURED_REUSABLE = 32,
};

/* A captured function, whose body is the host's own code. */
typedef struct gtree_captured_desc {
    size_t struct_size;
    const char *name;
    gtree_captured_body body;
    void *user;
    uint32_t input_count;
    uint32_t output_count;
    uint32_t parameter_count;
    uint32_t max_recordings;                    /* As in gtree_function_desc. */
    const uint32_t *input_flags;                /* NULL, or one entry for each input. */
    const gtree_captured_parameter *parameters; /* One entry for each parameter. */
    /* NULL, or the text of the body's kernels, such as PTX, which must last as long as the function. It shows
     * which bytes of an argument a kernel never reads, so that garbage in a struct's padding does no harm.
     * With early launch, a kernel may be replaced by one that is built from this text, so it must be the text
     * of exactly what is launched. */
    const char *code;
    uint32_t flags;
} gtree_captured_desc;

/* Copies `desc`. The function is called, prepared and released like any other, on any device but meta. It
 * cannot be part of a dry run. gtree_prepare runs none of its work, so a body whose libraries set themselves
 * up on first use must have been called once before. */
GTREE_API gtree_status gtree_function_create_captured(gtree_runtime *runtime, const gtree_captured_desc *desc,
                                                      gtree_function **function);

/* Lifts a call's signature now, and fails if it cannot. Unlike gtree_prepare it makes no recording and no
 * outputs, and gives up no donated input, so the call itself can follow. */
GTREE_API gtree_status gtree_lift(gtree_stream *stream, const gtree_call_desc *desc);

/* Gives the address of a tensor's first element, and keeps its storage there until gtree_tensor_unpin. Unlike
 * after gtree_tensor_address, the storage may then be moved or donated again. So a host can lend a result to
 * its own code for a while. Pins nest. Any thread may unpin, and must do so before the last release. */
GTREE_API gtree_status gtree_tensor_pin(gtree_stream *stream, gtree_tensor *tensor, void **address);

/* Undoes one gtree_tensor_pin. */
GTREE_API void gtree_tensor_unpin(gtree_tensor *tensor);

/* Gives device memory that is aligned to 256 bytes, or NULL for a size of 0. It is in stream order: it may be
 * used by work that is enqueued from now on, until it is freed or the body returns. */
GTREE_API gtree_status gtree_capture_allocate(gtree_stream *stream, uint64_t size, void **address);

/* Work that is already enqueued may still use the memory. As with cudaMallocAsync, the order is that of
 * `call->native`: another stream waits for it after the allocation, and is joined before the free. Freeing
 * NULL does nothing. A result stays valid. */
GTREE_API gtree_status gtree_capture_free(gtree_stream *stream, void *address);

/* Names an output of the call. All of it must lie in one input, or in one allocation or noted range that has
 * not been freed. With no elements, it may have any address. An output that is never named is NULL. Strides
 * that are all zero mean row-major. */
GTREE_API gtree_status gtree_capture_result(gtree_stream *stream, size_t index, void *address,
                                            const gtree_layout *layout);

/* Notes are for a host that keeps its own allocator. Call these two from it, on the thread that is using the
 * stream. Outside a captured body they do nothing, and `stream` may be NULL. Inside one, a noted range is
 * treated like memory from gtree_capture_allocate: it ends with the body at the latest, and replays place it
 * in the stream's pool.
 *
 * Each may change `*address`, which is how graphtree checks what it has found. The allocator must return the
 * address that the first leaves there, and free the one that the second leaves there. Noting a range that
 * overlaps an earlier one frees the earlier one. */
GTREE_API gtree_status gtree_note_allocated(gtree_stream *stream, void **address, uint64_t size);

/* Tells that a noted range has ended. The host's allocator must free the address that this leaves in
 * `*address`. */
GTREE_API gtree_status gtree_note_freed(gtree_stream *stream, void **address);

/* Memory that a section touches, and how. */
typedef struct gtree_section_range {
    void *address;
    uint64_t size;
    gtree_access access;
} gtree_section_range;

/* A section is an optional span of a body, such as one op. Sections do not nest. */
typedef struct gtree_section_desc {
    size_t struct_size;
    const char *name;
    const gtree_section_range *ranges; /* All the memory that it reads and writes, weights included. */
    size_t range_count;
    const char *code; /* As in gtree_captured_desc, whose text it replaces. */
    uint32_t flags;
    /* The rest is for gtree_section_run. The function's arguments are the address of each range, and then
     * each parameter whose bit is set in `parameters`, in its declared dtype. It may become a native command,
     * and must keep that contract, except that it may make notes. */
    gtree_native_function function;
    uint64_t parameters;
    const void *block;
    size_t block_size;
} gtree_section_desc;

/* Begins a section of the body's own code. If it cannot be lifted, neither is the rest of the body. */
GTREE_API gtree_status gtree_section_begin(gtree_stream *stream, const gtree_section_desc *desc);

/* Ends the section that gtree_section_begin began. */
GTREE_API gtree_status gtree_section_end(gtree_stream *stream);

/* Runs a section that has a function of its own. If it cannot be lifted, the rest of the body still is. */
GTREE_API gtree_status gtree_section_run(gtree_stream *stream, const gtree_section_desc *desc);

#endif
