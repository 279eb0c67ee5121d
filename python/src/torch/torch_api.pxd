# The parts of the C interfaces that only the PyTorch backend uses.
from cpython.object cimport PyObject
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from c_api cimport *

cdef extern from "<graphtree/graphtree.h>" nogil:
    enum:
        GTREE_INPUT_DESTINATION, GTREE_CAPTURED_ONLY_SECTIONS, GTREE_OUT_OF_MEMORY, GTREE_ROW_MAJOR
    ctypedef struct gtree_borrowed_input:
        void *address
        uint64_t size
    ctypedef struct borrowing_call "gtree_call_desc":
        size_t struct_size
        gtree_function *function
        gtree_tensor **inputs
        size_t input_count
        gtree_tensor **outputs
        size_t output_count
        const gtree_scalar *parameters
        size_t parameter_count
        const gtree_borrowed_input *borrowed
        c_bool *was_declined
    ctypedef struct body_call "gtree_captured_call":
        gtree_stream *stream
        void *native
        void *const *inputs
        void *user
    ctypedef struct body_desc "gtree_captured_desc":
        size_t struct_size
        const char *name
        gtree_status (*body)(const body_call *) noexcept nogil
        void *user
        uint32_t input_count, output_count, parameter_count
        const uint32_t *input_flags
        const gtree_captured_parameter *parameters
        uint32_t flags
    gtree_status gtree_lift(gtree_stream *, const gtree_call_desc *)
    gtree_status gtree_tensor_pin(gtree_stream *, gtree_tensor *, void **)
    void gtree_tensor_unpin(gtree_tensor *)

cdef extern from "<dlpack/dlpack.h>" nogil:
    ctypedef enum DLDeviceType:
        pass
    ctypedef struct DLDataType:
        uint8_t code, bits
        uint16_t lanes
    enum:
        kDLComplex
    ctypedef struct DLTensor:
        void *data
        DLDevice device
        int32_t ndim
        DLDataType dtype
        int64_t *shape
        int64_t *strides
        uint64_t byte_offset
    ctypedef struct ManagedTensor "DLManagedTensorVersioned":
        DLPackVersion version
        void (*deleter)(ManagedTensor *) noexcept nogil
        DLTensor dl_tensor
    ctypedef struct DLPackExchangeAPIHeader:
        DLPackVersion version
    ctypedef struct DLPackExchangeAPI:
        DLPackExchangeAPIHeader header
        int (*managed_tensor_to_py_object_no_sync)(ManagedTensor *, void **) except -1
        int (*dltensor_from_py_object_no_sync)(void *, DLTensor *) except -1
        int (*current_work_stream)(DLDeviceType, int32_t, void **) except -1

cdef extern from "cpp_kernel.h" nogil:
    enum:
        CPP_KERNEL_MOST_ARGUMENTS
    ctypedef struct cpp_kernel:
        void *function
        int64_t values[64]
        int32_t ranges[64]
    gtree_status (*cpp_kernel_caller())(const gtree_native_call *) noexcept nogil

cdef extern from "new_tensor.h":
    ctypedef struct tensor_maker:
        void *make
        void *wrap
        void *allocator
        uint64_t keys
    void *new_tensor(const tensor_maker *, const int64_t *, size_t, int8_t)
    bint has_new_tensor()

cdef extern from "<Python.h>":
    Py_ssize_t Py_REFCNT(PyObject *)
    int PyGC_Disable()
    int PyGC_Enable()

cdef extern from *:
    """
    #define read_count(count) __atomic_load_n(count, __ATOMIC_ACQUIRE)
    #define publish(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
    """
    uint32_t read_count(const uint32_t *)
    void publish(void **, void *)
    void prefetch "__builtin_prefetch"(const void *)

cdef extern from "<alloca.h>" nogil:
    void *alloca(size_t)

cdef extern from "<pthread.h>" nogil:
    int pthread_atfork(void (*)() noexcept nogil, void (*)() noexcept nogil, void (*)() noexcept nogil)
