# Reads the first few words of PyTorch's own objects, where its functions for them would take much of a call's time.
#
# No interface promises these layouts. So `check_objects` tries them, and nothing relies on them unless that succeeds.

cdef struct storage_part:
    void *methods
    uint32_t count, other_counts
    void *data

cdef struct tensor_part:
    void *methods
    uint64_t counts
    const storage_part *storage

cdef bint knows_objects = False


cdef inline const tensor_part *part_of(tensor) noexcept:
    return (<const tensor_part **>(<PyObject *>tensor + 1))[0]


cdef inline bint is_idle(PyObject *tensor, PyObject *storage, const storage_part *part) noexcept:
    """Whether the caller's one reference to each object is all that leads to the tensor's memory.

    PyTorch adds a reference to an object while its C++ part has another owner, as a storage has in its tensor.
    """
    return Py_REFCNT(tensor) == 1 and Py_REFCNT(storage) == 2 and read_count(&part.count) == 2


cdef bint check_objects(make_sample, handle_of) except -1:
    """Each pointer is compared with the right one before it is followed."""
    tensor, other = make_sample(), make_sample()
    storage = tensor.untyped_storage()
    if <uintptr_t>part_of(tensor) != handle_of(tensor) or <uintptr_t>part_of(tensor).storage != handle_of(storage):
        return False
    cdef const storage_part *part = part_of(tensor).storage
    other.grad = tensor
    if is_idle(<PyObject *>tensor, <PyObject *>storage, part):
        return False
    other = reinterpret(tensor, (1,), (1,), 0)
    if is_idle(<PyObject *>tensor, <PyObject *>storage, part):
        return False
    other = None
    return is_idle(<PyObject *>tensor, <PyObject *>storage, part) and <uintptr_t>part.data == address_of(tensor)


cdef inline uintptr_t address_of_new(tensor) except? 1:
    """For a tensor that has just been allocated."""
    return <uintptr_t>part_of(tensor).storage.data if knows_objects else address_of(tensor)


cdef void prefetch_tensors(list values) noexcept:
    """Reading a tensor mostly waits for memory, so that of all these is asked for at once."""
    if not knows_objects:
        return
    for value in values:
        if type(value) is plain_tensor or type(value) is parameter:
            prefetch(<const char *>part_of(value) + 128)
            prefetch(part_of(value).storage)
            prefetch(<const char *>part_of(value).storage + 63)
