# The Python side of DLPack: capsules, and the arguments of the protocol.

cdef const char *PLAIN = "dltensor"
cdef const char *VERSIONED = "dltensor_versioned"


cdef void delete_unused(capsule) noexcept:
    cdef DLManagedTensor *plain
    cdef DLManagedTensorVersioned *versioned
    if PyCapsule_IsValid(capsule, PLAIN):
        plain = <DLManagedTensor *>PyCapsule_GetPointer(capsule, PLAIN)
        plain.deleter(plain)
    elif PyCapsule_IsValid(capsule, VERSIONED):
        versioned = <DLManagedTensorVersioned *>PyCapsule_GetPointer(capsule, VERSIONED)
        versioned.deleter(versioned)


cdef int check_exchange(gtree_status status) except -1:
    """The protocol asks for BufferError where memory cannot be shared."""
    if status == GTREE_UNSUPPORTED:
        raise BufferError(text_of(gtree_error_message()))
    return check(status)


cdef tuple dlpack_device(Device device):
    cdef DLDevice described = DLDevice(kDLCPU, 0)
    check_exchange(gtree_dlpack_device(device.handle, &described))
    return described.device_type, described.device_id


cdef object export(Tensor tensor, consumer, max_version, dl_device, copy):
    cdef DLManagedTensor *plain = NULL
    cdef DLManagedTensorVersioned *versioned = NULL
    cdef bint is_versioned = max_version is not None and max_version[0] >= DLPACK_MAJOR_VERSION
    cdef gtree_tensor *handle
    cdef gtree_status status
    cdef intptr_t number = GTREE_DLPACK_UNORDERED
    place = dlpack_device(tensor.stream.device)
    if dl_device is not None and tuple(dl_device) != place:
        if tuple(dl_device) != (kDLCPU, 0) or copy is False:
            raise BufferError(f"the tensor is on {tensor.device}, not on DLPack device {dl_device}; use .to()")
        tensor, copy = tensor.to("cpu"), True
    elif copy:
        tensor = tensor.clone()
    if consumer is not None:
        number = operator.index(consumer)
    elif dlpack_device(tensor.stream.device)[0] == kDLCUDA:
        number = GTREE_DLPACK_CUDA_LEGACY
    cdef Stream stream = stream_for(tensor)
    enter(stream)
    try:
        handle = handle_on(tensor, stream)
        with nogil:
            if is_versioned:
                status = gtree_dlpack_export_versioned(stream.handle, handle, number, &versioned)
            else:
                status = gtree_dlpack_export(stream.handle, handle, number, &plain)
        check_exchange(status)
    finally:
        leave(stream)
    if not is_versioned:
        return PyCapsule_New(plain, PLAIN, delete_unused)
    if copy:
        versioned.flags |= DLPACK_FLAG_BITMASK_IS_COPIED
    return PyCapsule_New(versioned, VERSIONED, delete_unused)


cdef object request_capsule(source, Stream stream):
    """Asks the producer to order its work before the stream's."""
    cdef intptr_t number = 0
    cdef gtree_status status
    enter(stream)
    try:
        with nogil:
            status = gtree_dlpack_stream(stream.handle, &number)
        check_exchange(status)
    finally:
        leave(stream)
    consumer = None if number == GTREE_DLPACK_UNORDERED else number
    try:
        return source.__dlpack__(stream=consumer, max_version=(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION))
    except TypeError:  # A producer from before version 1.0.
        return source.__dlpack__(stream=consumer)


cdef Tensor consume(capsule, Stream stream, bint only_read):
    cdef DLManagedTensor *plain = NULL
    cdef DLManagedTensorVersioned *versioned = NULL
    cdef gtree_tensor *made = NULL
    cdef gtree_status status
    enter(stream)
    try:
        if PyCapsule_IsValid(capsule, VERSIONED):
            versioned = <DLManagedTensorVersioned *>PyCapsule_GetPointer(capsule, VERSIONED)
            PyCapsule_SetName(capsule, "used_dltensor_versioned")
            if only_read and versioned.version.major == DLPACK_MAJOR_VERSION:
                versioned.flags &= ~DLPACK_FLAG_BITMASK_READ_ONLY
        elif PyCapsule_IsValid(capsule, PLAIN):
            plain = <DLManagedTensor *>PyCapsule_GetPointer(capsule, PLAIN)
            PyCapsule_SetName(capsule, "used_dltensor")
        else:
            raise BufferError(f"__dlpack__ gave {capsule!r}, not an unused DLPack capsule")
        with nogil:
            if plain != NULL:
                status = gtree_dlpack_import(stream.handle, plain, GTREE_DLPACK_UNORDERED, &made)
            else:
                status = gtree_dlpack_import_versioned(stream.handle, versioned, GTREE_DLPACK_UNORDERED, &made)
        check_exchange(status)
        return adopt(made, stream)
    finally:
        leave(stream)


def from_dlpack(source, /, *, copy=False):
    """A tensor that shares the memory of `source`. Read-only memory is accepted only with `copy=True`."""
    if not hasattr(source, "__dlpack_device__"):
        raise TypeError(f"{type(source).__name__} does not offer DLPack; copy it with graphtree.tensor")
    kind, index = source.__dlpack_device__()
    if kind not in (kDLCPU, kDLCUDAHost, kDLCUDA, kDLCUDAManaged):
        raise BufferError(f"DLPack device type {int(kind)} is neither cpu nor cuda; move the data to one")
    cdef Stream stream = stream_on("cpu" if kind in (kDLCPU, kDLCUDAHost) else f"cuda:{index}")
    cdef Tensor shared = consume(request_capsule(source, stream), stream, copy)
    return shared.clone() if copy else shared
