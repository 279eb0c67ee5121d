# Reads PyTorch's tensors, and makes new ones over memory that PyTorch does not own.

cdef const DLPackExchangeAPI *exchange
cdef object plain_tensor, parameter, empty_on_cpu, empty_on_cuda, reinterpret
cdef object count_dispatch_modes, is_watched, current_device, is_capturing, out_of_memory
cdef object inference_mode, saved_tensor_hooks, begin_pool, end_pool, release_pool


def connect(names):
    """Takes what it needs of PyTorch from the module that has checked those names."""
    global exchange, plain_tensor, parameter, empty_on_cpu, empty_on_cuda, reinterpret
    global count_dispatch_modes, is_watched, current_device, is_capturing, out_of_memory
    global inference_mode, saved_tensor_hooks, knows_objects, begin_pool, end_pool, release_pool
    exchange = <const DLPackExchangeAPI *>PyCapsule_GetPointer(names.exchange_api, "dlpack_exchange_api")
    if exchange.header.version.major != DLPACK_MAJOR_VERSION or exchange.dltensor_from_py_object_no_sync == NULL:
        raise ValueError("its DLPack exchange API is of another version")
    plain_tensor, parameter = names.TENSOR_TYPES
    empty_on_cpu, empty_on_cuda, reinterpret = names.empty_on_cpu, names.empty_on_cuda, names.reinterpret
    count_dispatch_modes, is_watched = names.count_dispatch_modes, names.is_watched
    current_device = names.current_device
    is_capturing, out_of_memory = names.is_capturing, names.OutOfMemoryError
    inference_mode, saved_tensor_hooks = names.inference_mode, names.saved_tensor_hooks
    begin_pool, end_pool, release_pool = names.begin_pool, names.end_pool, names.release_pool
    connect_settings(names.aten_context, names.aten_settings)
    knows_objects = check_objects(names.make_sample, names.handle_of)


cdef inline int read_tensor(tensor, DLTensor *facts) except -1:
    return exchange.dltensor_from_py_object_no_sync(<void *>tensor, facts)


cdef inline uintptr_t address_in(const DLTensor *facts) noexcept:
    return <uintptr_t>facts.data + facts.byte_offset


cdef inline uintptr_t address_of(tensor) except? 1:
    cdef DLTensor facts
    read_tensor(tensor, &facts)
    return address_in(&facts)


cdef inline uint32_t pack_dtype(DLDataType dtype) noexcept:
    return dtype.code | dtype.bits << 8 | dtype.lanes << 16


cdef bint have_one_layout(const DLTensor *first, const DLTensor *second) noexcept:
    cdef int axis
    if first.ndim != second.ndim or pack_dtype(first.dtype) != pack_dtype(second.dtype):
        return False
    for axis in range(first.ndim):
        if first.shape[axis] != second.shape[axis] or first.strides[axis] != second.strides[axis]:
            return False
    return True


def dtype_code(tensor):
    """The tensor's dtype as DLPack names it, in one number."""
    cdef DLTensor facts
    read_tensor(tensor, &facts)
    return pack_dtype(facts.dtype)


# A tensor that PyTorch imports. Its shape and strides follow it in memory.
cdef struct export:
    ManagedTensor managed
    gtree_tensor *handle  # The rest is for a loan.
    void *lane
    uint64_t size
    export *next


cdef void free_export(ManagedTensor *managed) noexcept nogil:
    free(managed)


cdef export *describe(uintptr_t address, int device, uint32_t dtype, tuple shape, tuple strides) except NULL:
    """A device of -1 is the CPU."""
    cdef Py_ssize_t rank = len(shape), axis
    cdef export *made = <export *>calloc(1, sizeof(export) + 2 * rank * sizeof(int64_t))
    if made == NULL:
        raise MemoryError
    cdef DLTensor *facts = &made.managed.dl_tensor
    made.managed.version.major = DLPACK_MAJOR_VERSION
    made.managed.deleter = free_export
    facts.data = <void *>address
    facts.device.device_type = kDLCPU if device < 0 else kDLCUDA
    facts.device.device_id = max(device, 0)
    facts.dtype.code, facts.dtype.bits, facts.dtype.lanes = dtype & 255, dtype >> 8 & 255, dtype >> 16
    facts.ndim = rank
    facts.shape = <int64_t *>(made + 1)
    facts.strides = facts.shape + rank
    for axis in range(rank):
        facts.shape[axis], facts.strides[axis] = shape[axis], strides[axis]
    return made


cdef object hand_over(export *made):
    cdef void *tensor = NULL
    exchange.managed_tensor_to_py_object_no_sync(&made.managed, &tensor)
    result = <object>tensor
    Py_DECREF(result)
    return result


def tensor_at(uintptr_t address, int device, uint32_t dtype, tuple shape, tuple strides):
    """A tensor over that memory, which it does not keep alive."""
    return hand_over(describe(address, device, dtype, shape, strides))
