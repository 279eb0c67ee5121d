# The parts of the C interface that the binding uses.
from libc.stdint cimport int64_t, intptr_t, uint32_t, uint64_t

cdef extern from "<stdbool.h>":
    ctypedef bint c_bool "bool"

cdef extern from "<graphtree/graphtree.h>" nogil:
    enum:
        GTREE_MAX_RANK, GTREE_MAX_OP_INPUTS, GTREE_MAX_OP_OUTPUTS, GTREE_MAX_OP_ATTRIBUTES
        GTREE_STREAM_LAZY, GTREE_STREAM_DEFER_HOST_MEMORY, GTREE_STREAM_ADOPT
        GTREE_STREAM_PARALLEL, GTREE_STREAM_EARLY_LAUNCH
        GTREE_INPUT_STATIC, GTREE_INPUT_DONATED, GTREE_NATIVE_UNCAPTURABLE
        GTREE_NATIVE_COLLECTIVE, GTREE_CAPTURED_COLLECTIVE, GTREE_CAPTURED_REUSABLE
        GTREE_MAX_CAPTURED_PARAMETERS, GTREE_CAPTURED_STATELESS, GTREE_CAPTURED_DIRECT
        GTREE_CAPTURED_SPARE_DEFAULT_STREAM
    ctypedef enum gtree_status:
        GTREE_OK, GTREE_UNSUPPORTED, GTREE_HOST_ERROR
    ctypedef enum gtree_dtype:
        GTREE_U8, GTREE_I32, GTREE_I64, GTREE_F32, GTREE_F64
    ctypedef enum gtree_log_level:
        GTREE_LOG_WARNING, GTREE_LOG_REASON
    ctypedef enum gtree_access:
        GTREE_READ, GTREE_WRITE, GTREE_READ_WRITE
    ctypedef enum gtree_scalar_kind:
        GTREE_SCALAR_REAL
    ctypedef struct gtree_runtime
    ctypedef struct gtree_device
    ctypedef struct gtree_stream
    ctypedef struct gtree_event
    ctypedef struct gtree_tensor
    ctypedef struct gtree_kernel
    ctypedef struct gtree_function

    const char *gtree_version()
    const char *gtree_error_message()
    gtree_status gtree_fail(gtree_status, const char *, ...)
    size_t gtree_dtype_size(gtree_dtype)

    ctypedef struct gtree_layout:
        gtree_dtype dtype
        uint32_t rank
        int64_t elements
        int64_t shape[8]
        int64_t strides[8]
    ctypedef union scalar_value:  # In C it has no name, so nothing may be declared with it.
        int64_t integer
        double real
    ctypedef struct gtree_scalar:
        gtree_scalar_kind kind
        scalar_value value
    gtree_scalar gtree_integer(int64_t)
    gtree_scalar gtree_real(double)

    ctypedef struct gtree_runtime_desc:
        size_t struct_size
        void (*log)(void *, gtree_log_level, const char *) noexcept nogil
        void (*describe_caller)(void *, char *, size_t) noexcept nogil
    ctypedef struct gtree_device_info:
        char name[64]
        char description[192]
        char problem[512]
        uint64_t memory_bytes
    gtree_status gtree_runtime_create(const gtree_runtime_desc *, gtree_runtime **)
    gtree_status gtree_runtime_load_plugin(gtree_runtime *, const char *)
    gtree_status gtree_runtime_list_devices(
        gtree_runtime *, void (*)(void *, const gtree_device_info *) noexcept nogil, void *)
    gtree_status gtree_device_get(gtree_runtime *, const char *, gtree_device **)
    const char *gtree_device_name(const gtree_device *)
    bint gtree_device_is_open(const gtree_device *)

    ctypedef struct gtree_stream_desc:
        size_t struct_size
        uint32_t flags
        void *native
        uint64_t max_pool_bytes
        uint32_t max_recordings, max_tapes, max_trie_nodes, max_deferred
        c_bool (*release_memory)(void *) noexcept nogil
        void *user
    gtree_status gtree_stream_create(gtree_runtime *, const char *, const gtree_stream_desc *, gtree_stream **)
    void gtree_stream_destroy(gtree_stream *)
    gtree_status gtree_stream_flush(gtree_stream *)
    gtree_status gtree_stream_synchronize(gtree_stream *)
    gtree_status gtree_stream_step(gtree_stream *)
    gtree_status gtree_stream_trim(gtree_stream *)
    gtree_status gtree_stream_native(gtree_stream *, void **)
    gtree_status gtree_stream_freeze(gtree_stream *, bint)
    gtree_status gtree_event_create(gtree_device *, gtree_event **)
    void gtree_event_destroy(gtree_event *)
    gtree_status gtree_stream_record(gtree_stream *, gtree_event *)
    gtree_status gtree_stream_wait(gtree_stream *, gtree_event *)
    gtree_status gtree_event_query(gtree_event *, c_bool *)
    gtree_status gtree_event_synchronize(gtree_event *)

    ctypedef struct gtree_statistics:
        size_t struct_size
        uint64_t calls, replays, warmups, unreplayed, traces, recordings, failed_recordings
        uint64_t checkpoint_restores, evictions, moved_out, bytes_copied, patches, warnings, nodes, tapes
        uint64_t live_blocks, live_bytes, pool_bytes, allocated_bytes, cached_bytes, device_allocations
        uint64_t trie_nodes, trie_hits, trie_misses, trie_forks
        uint64_t captures, lifted_sections, recaptured_sections, direct_sections, order_depth, order_width
    ctypedef struct gtree_node_info:
        uint64_t id, parent
        const char *name
        const char *reason
        uint64_t commands, graphs, replays, output_bytes, written_bytes
        uint64_t order_depth, order_width, true_depth, serial_bytes
        int form
        c_bool is_timing
    gtree_status gtree_stream_walk(gtree_stream *, void (*)(void *, const gtree_node_info *) noexcept nogil, void *)
    gtree_status gtree_stream_write_order_dot(
        gtree_stream *, uint64_t, void (*)(void *, const char *, size_t) noexcept nogil, void *)
    gtree_status gtree_stream_statistics(gtree_stream *, const gtree_function *, gtree_statistics *)
    const char *gtree_stream_reason(const gtree_stream *)
    gtree_status gtree_stream_write_dot(
        gtree_stream *, void (*)(void *, const char *, size_t) noexcept nogil, void *)

    ctypedef struct gtree_tensor_info:
        size_t struct_size
        c_bool pinned
    gtree_status gtree_tensor_create(gtree_stream *, const gtree_layout *, const void *, gtree_tensor **)
    gtree_tensor *gtree_tensor_retain(gtree_tensor *)
    void gtree_tensor_release(gtree_tensor *)
    gtree_status gtree_tensor_view(gtree_stream *, gtree_tensor *, const gtree_layout *, int64_t, gtree_tensor **)
    const gtree_layout *gtree_tensor_layout(const gtree_tensor *)
    gtree_status gtree_tensor_inspect(const gtree_tensor *, gtree_tensor_info *)
    gtree_status gtree_write(gtree_stream *, gtree_tensor *, const void *, size_t)
    gtree_status gtree_read(gtree_stream *, gtree_tensor *, void *, size_t)
    gtree_status gtree_tensor_address(gtree_stream *, gtree_tensor *, void **)
    gtree_status gtree_copy(gtree_stream *, gtree_tensor *, gtree_tensor *)
    gtree_status gtree_fill(gtree_stream *, gtree_tensor *, gtree_scalar)

    ctypedef struct gtree_op_desc:
        size_t struct_size
        uint32_t output_count
    ctypedef struct gtree_apply_desc:
        size_t struct_size
        const char *op
        gtree_tensor **inputs
        size_t input_count
        const gtree_scalar *attributes
        size_t attribute_count
        gtree_tensor **outputs
        size_t output_count
    gtree_status gtree_op_describe(gtree_runtime *, const char *, gtree_op_desc *)
    gtree_status gtree_apply(gtree_stream *, const gtree_apply_desc *)

    ctypedef gtree_status (*gtree_body)(
        gtree_stream *, gtree_tensor *const *, gtree_tensor **, void *) noexcept nogil
    ctypedef struct gtree_function_desc:
        size_t struct_size
        const char *name
        gtree_body body
        uint32_t input_count, output_count, parameter_count, max_recordings
        const uint32_t *input_flags
    ctypedef struct gtree_call_desc:
        size_t struct_size
        gtree_function *function
        gtree_tensor **inputs
        size_t input_count
        gtree_tensor **outputs
        size_t output_count
        const gtree_scalar *parameters
        size_t parameter_count
        uint64_t key
    ctypedef struct gtree_dry_run_report:
        size_t struct_size
        uint64_t peak_bytes, output_bytes, commands, copy_bytes, constant_bytes
    gtree_status gtree_function_create(gtree_runtime *, const gtree_function_desc *, gtree_function **)
    void gtree_function_release(gtree_function *)
    gtree_status gtree_call_with(gtree_stream *, const gtree_call_desc *)
    gtree_status gtree_prepare(gtree_stream *, const gtree_call_desc *)
    gtree_status gtree_prepare_collective(gtree_stream *, const gtree_call_desc *)
    gtree_status gtree_stream_sleep(gtree_stream *)
    gtree_status gtree_stream_wake(gtree_stream *)
    gtree_status gtree_download(gtree_stream *, gtree_tensor *, void *, size_t, gtree_event *)
    gtree_status gtree_transfer(gtree_stream *, gtree_tensor *, gtree_stream *, gtree_tensor *)
    const char *gtree_stream_reason_code(const gtree_stream *)
    gtree_status gtree_runtime_write_statistics(
        gtree_runtime *, void (*)(void *, const char *, size_t) noexcept nogil, void *)
    gtree_status gtree_body_parameter(gtree_stream *, size_t, gtree_scalar *)
    gtree_status gtree_dry_run(gtree_stream *, const char *, const gtree_call_desc *, void *, gtree_dry_run_report *)

    ctypedef struct gtree_launch_shape:
        uint32_t grid[3]
        uint32_t block[3]
        uint32_t shared_bytes
    ctypedef void (*gtree_c_kernel)(void *const *, const gtree_launch_shape *) noexcept nogil
    ctypedef struct gtree_kernel_desc:
        size_t struct_size
        const char *format
        const char *name
        const void *code
        size_t code_size
        gtree_c_kernel function
    ctypedef struct gtree_argument:
        pass
    ctypedef struct gtree_launch_desc:
        size_t struct_size
        gtree_kernel *kernel
        const gtree_argument *arguments
        size_t argument_count
        gtree_launch_shape shape
    ctypedef struct gtree_native_call:
        void *stream
        void *const *arguments
        const void *block
    ctypedef struct gtree_native_desc:
        size_t struct_size
        const char *name
        gtree_status (*function)(const gtree_native_call *) noexcept nogil
        const gtree_argument *arguments
        size_t argument_count
        const void *block
        size_t block_size
        void (*destroy)(void *) noexcept nogil
        uint32_t flags
    gtree_argument gtree_tensor_argument(gtree_tensor *, gtree_access)
    gtree_argument gtree_bytes_argument(const void *, size_t)
    gtree_argument gtree_scalar_argument(gtree_scalar, gtree_dtype)
    gtree_argument gtree_grid_argument(uint32_t, gtree_scalar, uint32_t)
    gtree_status gtree_kernel_load(gtree_device *, const gtree_kernel_desc *, gtree_kernel **)
    void gtree_kernel_release(gtree_kernel *)
    gtree_status gtree_launch(gtree_stream *, const gtree_launch_desc *)
    gtree_status gtree_native(gtree_stream *, const gtree_native_desc *)

    ctypedef struct gtree_captured_call:
        void *native
        void *const *inputs
        const gtree_layout *const *layouts
        const gtree_scalar *parameters
        c_bool is_repeat
        void *user
    ctypedef struct gtree_captured_parameter:
        gtree_dtype dtype
        uint64_t limit
    ctypedef struct gtree_captured_desc:
        size_t struct_size
        const char *name
        gtree_status (*body)(const gtree_captured_call *) noexcept nogil
        uint32_t input_count, output_count, parameter_count, max_recordings
        const uint32_t *input_flags
        const gtree_captured_parameter *parameters
        const char *code
        uint32_t flags
    ctypedef struct gtree_section_range:
        void *address
        uint64_t size
        gtree_access access
    ctypedef struct gtree_section_desc:
        size_t struct_size
        const char *name
        const gtree_section_range *ranges
        size_t range_count
        const char *code
        uint32_t flags
        gtree_status (*function)(const gtree_native_call *) noexcept nogil
        uint64_t parameters
        const void *block
        size_t block_size
    gtree_status gtree_function_create_captured(gtree_runtime *, const gtree_captured_desc *, gtree_function **)
    gtree_status gtree_capture_allocate(gtree_stream *, uint64_t, void **)
    gtree_status gtree_capture_free(gtree_stream *, void *)
    gtree_status gtree_capture_result(gtree_stream *, size_t, void *, const gtree_layout *)
    gtree_status gtree_note_allocated(gtree_stream *, void **, uint64_t)
    gtree_status gtree_note_freed(gtree_stream *, void **)
    gtree_status gtree_section_begin(gtree_stream *, const gtree_section_desc *)
    gtree_status gtree_section_end(gtree_stream *)
    gtree_status gtree_section_run(gtree_stream *, const gtree_section_desc *)

cdef extern from "<graphtree/dlpack.h>" nogil:
    enum:
        DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION, kDLCPU, kDLCUDA, kDLCUDAHost, kDLCUDAManaged, kDLROCMHost
        kDLOpenCL, kDLOneAPI, kDLExtDev, GTREE_DLPACK_UNORDERED, GTREE_DLPACK_CUDA_LEGACY
    const char *GTREE_CUDA_EXTENSION
    ctypedef struct gtree_cuda_extension:
        gtree_status (*enter)(void *) noexcept nogil
        void (*leave)(void *) noexcept nogil
    gtree_status gtree_device_extension(gtree_device *, const char *, uint32_t, const void **, void **)
    const uint64_t DLPACK_FLAG_BITMASK_READ_ONLY, DLPACK_FLAG_BITMASK_IS_COPIED
    ctypedef struct DLDevice:
        int device_type
        int device_id
    ctypedef struct DLPackVersion:
        uint32_t major
    cdef struct DLManagedTensor:
        void (*deleter)(DLManagedTensor *) noexcept nogil
    cdef struct DLManagedTensorVersioned:
        DLPackVersion version
        void (*deleter)(DLManagedTensorVersioned *) noexcept nogil
        uint64_t flags
    gtree_status gtree_dlpack_device(const gtree_device *, DLDevice *)
    gtree_status gtree_dlpack_stream(gtree_stream *, intptr_t *)
    gtree_status gtree_dlpack_export(gtree_stream *, gtree_tensor *, intptr_t, DLManagedTensor **)
    gtree_status gtree_dlpack_import(gtree_stream *, DLManagedTensor *, intptr_t, gtree_tensor **)
    gtree_status gtree_dlpack_export_versioned(
        gtree_stream *, gtree_tensor *, intptr_t, DLManagedTensorVersioned **)
    gtree_status gtree_dlpack_import_versioned(
        gtree_stream *, DLManagedTensorVersioned *, intptr_t, gtree_tensor **)

cdef extern from "threads.h" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_rwlock_t:
        pass
    ctypedef struct thread_state:
        c_bool in_library, has_device_lock, is_exclusive
        void *held
        void *body
        void *call
        void *captured_call
        void *errors
        void *log_lines
    thread_state *this_thread()
    void device_lock_initialize(pthread_rwlock_t *)
    int pthread_mutex_init(pthread_mutex_t *, void *)
    int pthread_mutex_lock(pthread_mutex_t *)
    int pthread_mutex_trylock(pthread_mutex_t *)
    int pthread_mutex_unlock(pthread_mutex_t *)
    int pthread_rwlock_rdlock(pthread_rwlock_t *)
    int pthread_rwlock_wrlock(pthread_rwlock_t *)
    int pthread_rwlock_tryrdlock(pthread_rwlock_t *)
    int pthread_rwlock_trywrlock(pthread_rwlock_t *)
    int pthread_rwlock_unlock(pthread_rwlock_t *)

cdef extern from "Python.h" nogil:
    bint Py_IsInitialized()  # False from the moment when other threads can no longer take the GIL.

cdef extern from "Python.h":
    bint PyObject_IS_GC(object)
    bint PyObject_GC_IsTracked(object)
    object PyObject_GenericGetDict(object, void *)


cdef extern from "graphtree/region.h" nogil:
    ctypedef gtree_status (*gtree_captured_body)(const gtree_captured_call *) noexcept nogil
    ctypedef struct gtree_region_desc:
        size_t struct_size
        gtree_body body
        gtree_body else_body
        void *user
        gtree_tensor **carried
        size_t carried_count
        gtree_tensor **outputs
    ctypedef struct gtree_capture_region_desc:
        size_t struct_size
        gtree_captured_body body
        gtree_captured_body else_body
        void *user
        void *condition
        gtree_dtype dtype
    gtree_status gtree_if(gtree_stream *, gtree_tensor *, const gtree_region_desc *)
    gtree_status gtree_while(gtree_stream *, gtree_scalar, const gtree_region_desc *)
    gtree_status gtree_capture_if(gtree_stream *, const gtree_capture_region_desc *)
    gtree_status gtree_capture_while(gtree_stream *, int64_t, const gtree_capture_region_desc *)
