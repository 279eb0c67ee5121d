/* DLPack in and out, with no copy, on cpu and cuda. docs/dlpack.md has the details.
 *
 * All of it is inline over the public interface, so only a host that includes this file needs the upstream
 * header. The versioned functions exist where that header has their struct: #ifdef DLPACK_MAJOR_VERSION. */
#ifndef GRAPHTREE_DLPACK_H
#define GRAPHTREE_DLPACK_H

#include <graphtree/cuda.h>
#include <graphtree/runtime.h>
#include <graphtree/stream.h>
#include <graphtree/tensor.h>

#include <dlpack/dlpack.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The other side's stream, numbered as the protocol does. A larger value is a CUstream. */
enum {
    GTREE_DLPACK_UNORDERED = -1, /* The host orders the work itself. The only value for cpu. */
    GTREE_DLPACK_CUDA_LEGACY = 1,
    GTREE_DLPACK_CUDA_PER_THREAD = 2,
};

/* Fails with GTREE_UNSUPPORTED for a device whose memory DLPack cannot describe. */
static inline gtree_status gtree_dlpack_device(const gtree_device *device, DLDevice *described) {
    if (!device || !described) return gtree_fail(GTREE_INVALID_ARGUMENT, "DLPack: an argument is NULL");
    const char *name = gtree_device_name(device);
    const bool is_cuda = strncmp(name, "cuda:", 5) == 0;
    described->device_type = is_cuda ? kDLCUDA : kDLCPU;
    described->device_id = is_cuda ? (int)strtol(name + 5, NULL, 10) : 0;
    if (is_cuda || strncmp(name, "cpu:", 4) == 0) return GTREE_OK;
    return gtree_fail(GTREE_UNSUPPORTED, "DLPack shares memory on cpu and cuda, not on %s; copy it", name);
}

/* Flushes, and gives the number to pass to a producer, so that it orders its work before this stream's. */
static inline gtree_status gtree_dlpack_stream(gtree_stream *stream, intptr_t *number) {
    DLDevice device = {kDLCPU, 0};
    void *native = NULL;
    if (!number) return gtree_fail(GTREE_INVALID_ARGUMENT, "gtree_dlpack_stream: number is NULL");
    GTREE_TRY(gtree_dlpack_device(gtree_stream_device(stream), &device));
    GTREE_TRY(gtree_stream_native(stream, &native));
    *number = native ? (intptr_t)native : (intptr_t)GTREE_DLPACK_CUDA_LEGACY;
    if (device.device_type == kDLCPU) *number = GTREE_DLPACK_UNORDERED;
    return GTREE_OK;
}

/* Names that start with gtree_dl_ are this file's own. */

/* Makes the later work of one side wait, on the device, for the other's work so far. */
static inline gtree_status gtree_dl_order(gtree_stream *stream, intptr_t theirs, bool ours_first) {
    if (theirs == GTREE_DLPACK_UNORDERED) return GTREE_OK;
    gtree_device *device = gtree_stream_device(stream);
    intptr_t ours = 0;
    GTREE_TRY(gtree_dlpack_stream(stream, &ours));
    if (ours == GTREE_DLPACK_UNORDERED || theirs <= 0)
        return gtree_fail(GTREE_INVALID_ARGUMENT, "DLPack: %" PRIdPTR " names no stream on %s; pass -1%s",
                          theirs, gtree_device_name(device),
                          ours > 0 ? ", 1 (legacy default), 2 (per thread) or a CUstream" : "");
    if (ours == theirs) return GTREE_OK;
    const void *table = NULL;
    void *context = NULL;
    GTREE_TRY(gtree_device_extension(device, GTREE_CUDA_EXTENSION, 1, &table, &context));
    return ((const gtree_cuda_extension *)table)
        ->order(context, (void *)(ours_first ? ours : theirs), (void *)(ours_first ? theirs : ours));
}

static inline DLDataType gtree_dl_type(gtree_dtype dtype) {
    DLDataType type = {kDLFloat, (uint8_t)(gtree_dtype_size(dtype) * 8), 1};
    const char *name = gtree_dtype_name(dtype);
    if (*name == 'i') type.code = kDLInt;
    if (*name == 'u') type.code = kDLUInt;
    if (*name == 'c') type.code = kDLComplex;
    if (dtype == GTREE_BF16) type.code = kDLBfloat;
    if (dtype == GTREE_BOOL) type.code = 6; /* kDLBool, which headers before 0.8 lack. */
    return type;
}

static inline gtree_status gtree_dl_dtype(DLDataType type, gtree_dtype *dtype) {
    if (type.lanes != 1)
        return gtree_fail(GTREE_UNSUPPORTED, "DLPack: the type has %d lanes; make them an axis", type.lanes);
    for (int each = GTREE_BOOL; each <= GTREE_C128; each++) {
        *dtype = (gtree_dtype)each;
        if (gtree_dl_type(*dtype).code == type.code && gtree_dl_type(*dtype).bits == type.bits)
            return GTREE_OK;
    }
    return gtree_fail(GTREE_UNSUPPORTED, "DLPack: no dtype has type code %d and %d bits; convert it first",
                      type.code, type.bits);
}

/* `*repeats` says that every stride is zero by the producer's choice, and not to mean row-major. */
static inline gtree_status gtree_dl_layout(const DLTensor *from, gtree_layout *layout, bool *repeats) {
    memset(layout, 0, sizeof *layout);
    GTREE_TRY(gtree_dl_dtype(from->dtype, &layout->dtype));
    if (from->ndim < 0 || from->ndim > GTREE_MAX_RANK)
        return gtree_fail(from->ndim < 0 ? GTREE_INVALID_ARGUMENT : GTREE_LIMIT_EXCEEDED,
                          "DLPack: ndim is %d, not 0 to %d", from->ndim, GTREE_MAX_RANK);
    if (from->ndim && !from->shape) return gtree_fail(GTREE_INVALID_ARGUMENT, "DLPack: shape is NULL");
    layout->rank = (uint32_t)from->ndim;
    bool is_empty = false, has_several = false, moves = false;
    for (int axis = 0; axis < from->ndim; axis++) {
        layout->shape[axis] = from->shape[axis];
        is_empty |= from->shape[axis] <= 0;
        has_several |= from->shape[axis] > 1;
    }
    if (!from->strides || is_empty || !has_several) return GTREE_OK;
    for (int axis = 0; axis < from->ndim; axis++) {
        if (from->strides[axis] < 0 && from->shape[axis] > 1)
            return gtree_fail(GTREE_UNSUPPORTED,
                              "DLPack: axis %d has the negative stride %" PRId64 "; make a contiguous copy",
                              axis, from->strides[axis]);
        layout->strides[axis] = from->strides[axis] < 0 ? 0 : from->strides[axis];
        moves |= layout->strides[axis] != 0;
    }
    *repeats = !moves;
    return GTREE_OK;
}

static inline gtree_status gtree_dl_check_device(gtree_stream *stream, DLDevice theirs) {
    DLDevice ours = {kDLCPU, 0};
    GTREE_TRY(gtree_dlpack_device(gtree_stream_device(stream), &ours));
    const DLDeviceType type = theirs.device_type;
    if (ours.device_type == kDLCPU
            ? type == kDLCPU || type == kDLCUDAHost
            : (type == kDLCUDA || type == kDLCUDAManaged) && theirs.device_id == ours.device_id)
        return GTREE_OK;
    return gtree_fail(GTREE_INVALID_ARGUMENT,
                      "DLPack: the memory is on device %d of type %d, but the stream is on %s; import it on "
                      "a stream of its own device",
                      theirs.device_id, (int)type, gtree_device_name(gtree_stream_device(stream)));
}

/* Calls `release` exactly once, whatever happens. */
static inline gtree_status gtree_dl_import(gtree_stream *stream, const DLTensor *from, intptr_t producer,
                                           void (*release)(void *), void *managed, gtree_tensor **tensor) {
    gtree_wrap_desc desc = {sizeof desc, from->data, from->byte_offset, 0, release, managed, 0};
    if (from->device.device_type == kDLCUDAManaged) desc.flags = GTREE_WRAP_HOST_MEMORY;
    gtree_layout layout;
    gtree_tensor *base = NULL;
    bool repeats = false;
    gtree_status status = gtree_dl_check_device(stream, from->device);
    if (status == GTREE_OK) status = gtree_dl_layout(from, &layout, &repeats);
    if (status == GTREE_OK) status = gtree_dl_order(stream, producer, false);
    if (status == GTREE_OK) {
        gtree_layout wrapped = layout;
        if (repeats) wrapped.rank = 0;
        status = gtree_tensor_wrap(stream, &wrapped, &desc, repeats ? &base : tensor);
    }
    if (status != GTREE_OK) release(managed);
    if (base) status = gtree_tensor_view(stream, base, &layout, 0, tensor);
    gtree_tensor_release(base);
    return status;
}

/* What an export keeps. It follows the managed struct in one allocation. */
typedef struct gtree_dl_loan {
    gtree_tensor *view;
    int64_t shape[GTREE_MAX_RANK], strides[GTREE_MAX_RANK];
} gtree_dl_loan;

/* A view that belongs to no scope, so that nothing the host releases can end it. */
static inline gtree_status gtree_dl_hold(gtree_stream *stream, gtree_tensor *tensor, gtree_tensor **view) {
    GTREE_TRY(gtree_scope_begin(stream));
    const gtree_status status = gtree_tensor_view(stream, tensor, gtree_tensor_layout(tensor), 0, view);
    if (status == GTREE_OK) gtree_tensor_retain(*view);
    gtree_scope_end(stream, NULL, 0);
    return status;
}

static inline gtree_status gtree_dl_lend(gtree_stream *stream, gtree_tensor *tensor, intptr_t consumer,
                                         DLTensor *to, gtree_dl_loan *loan) {
    if (!tensor) return gtree_fail(GTREE_INVALID_ARGUMENT, "DLPack: tensor is NULL");
    const gtree_layout *layout = gtree_tensor_layout(tensor);
    if (layout->opaque) return gtree_fail(GTREE_UNSUPPORTED, "DLPack cannot describe an opaque layout");
    GTREE_TRY(gtree_dlpack_device(gtree_stream_device(stream), &to->device));
    GTREE_TRY(gtree_tensor_address(stream, tensor, &to->data));
    GTREE_TRY(gtree_dl_order(stream, consumer, true));
    if (!layout->elements) to->data = NULL;
    to->ndim = (int)layout->rank;
    to->dtype = gtree_dl_type(layout->dtype);
    to->shape = (int64_t *)memcpy(loan->shape, layout->shape, sizeof loan->shape);
    to->strides = (int64_t *)memcpy(loan->strides, layout->strides, sizeof loan->strides);
    return gtree_dl_hold(stream, tensor, &loan->view);
}

/* The two managed structs have the same members in different places. */
#define GTREE_DL_DEFINE(name, type)                                                                        \
    static inline void gtree_dl_delete_##name(type *managed) { /* NOLINT(bugprone-macro-parentheses) */    \
        gtree_tensor_release(((gtree_dl_loan *)managed->manager_ctx)->view);                               \
        free(managed);                                                                                     \
    }                                                                                                      \
    static inline void gtree_dl_release_##name(void *managed) {                                            \
        if (((type *)managed)->deleter) ((type *)managed)->deleter((type *)managed);                       \
    }                                                                                                      \
    static inline gtree_status gtree_dl_export_##name(gtree_stream *stream, gtree_tensor *tensor,          \
                                                      intptr_t consumer, struct type **managed) {          \
        if (!managed) return gtree_fail(GTREE_INVALID_ARGUMENT, "DLPack: managed is NULL");                \
        struct type *made = (type *)calloc(1, sizeof *made + sizeof(gtree_dl_loan));                       \
        if (!made) return gtree_fail(GTREE_OUT_OF_MEMORY, "DLPack: no host memory for an export");         \
        made->manager_ctx = made + 1;                                                                      \
        made->deleter = gtree_dl_delete_##name;                                                            \
        const gtree_status status =                                                                        \
            gtree_dl_lend(stream, tensor, consumer, &made->dl_tensor, (gtree_dl_loan *)made->manager_ctx); \
        if (status == GTREE_OK)                                                                            \
            *managed = made;                                                                               \
        else                                                                                               \
            free(made);                                                                                    \
        return status;                                                                                     \
    }

GTREE_DL_DEFINE(plain, DLManagedTensor)

/* Flushes, pins the tensor, and makes the stream `consumer` wait for its contents. The memory lives until the
 * consumer calls the deleter, which it may do on any thread once its device work on the memory is done. */
static inline gtree_status gtree_dlpack_export(gtree_stream *stream, gtree_tensor *tensor, intptr_t consumer,
                                               DLManagedTensor **managed) {
    return gtree_dl_export_plain(stream, tensor, consumer, managed);
}

/* A tensor over the producer's memory, whose uses wait for the work so far of the stream `producer`. It takes
 * `managed` even if it fails: the deleter runs exactly once, on any thread, when no tensor and no device work
 * needs the memory. Refused inside a body. */
static inline gtree_status gtree_dlpack_import(gtree_stream *stream, DLManagedTensor *managed,
                                               intptr_t producer, gtree_tensor **tensor) {
    if (!managed) return gtree_fail(GTREE_INVALID_ARGUMENT, "DLPack: managed is NULL");
    return gtree_dl_import(stream, &managed->dl_tensor, producer, gtree_dl_release_plain, managed, tensor);
}

#ifdef DLPACK_MAJOR_VERSION
GTREE_DL_DEFINE(versioned, DLManagedTensorVersioned)

static inline gtree_status gtree_dlpack_export_versioned(gtree_stream *stream, gtree_tensor *tensor,
                                                         intptr_t consumer,
                                                         struct DLManagedTensorVersioned **managed) {
    GTREE_TRY(gtree_dl_export_versioned(stream, tensor, consumer, managed));
    (*managed)->version.major = DLPACK_MAJOR_VERSION;
    (*managed)->version.minor = DLPACK_MINOR_VERSION;
    return GTREE_OK;
}

/* Any tensor can be written, so read-only memory is refused. A host that will not write it may clear the
 * flag. */
static inline gtree_status gtree_dlpack_import_versioned(gtree_stream *stream,
                                                         struct DLManagedTensorVersioned *managed,
                                                         intptr_t producer, gtree_tensor **tensor) {
    if (!managed) return gtree_fail(GTREE_INVALID_ARGUMENT, "DLPack: managed is NULL");
    const uint32_t major = managed->version.major;
    if (major == DLPACK_MAJOR_VERSION && !(managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY))
        return gtree_dl_import(stream, &managed->dl_tensor, producer, gtree_dl_release_versioned, managed,
                               tensor);
    gtree_dl_release_versioned(managed);
    if (major == DLPACK_MAJOR_VERSION)
        return gtree_fail(GTREE_UNSUPPORTED, "DLPack: the memory is read-only, and no tensor is; copy it");
    return gtree_fail(GTREE_UNSUPPORTED, "DLPack: the major version is %" PRIu32 "; ask the producer for %d",
                      major, DLPACK_MAJOR_VERSION);
}
#endif

#undef GTREE_DL_DEFINE

#endif
