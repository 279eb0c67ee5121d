# Finds the replay that fits a call. Its key has all that a trace may depend on.

cdef enum:
    ALIGNMENT = 16  # Inductor's kernels and its wrapper look no further into an address than this.
    KEY_NONE = -1, KEY_BOOL = -2, KEY_INTEGER = -3, KEY_REAL = -4, KEY_OTHER = -5

cdef struct words:
    int64_t *items
    Py_ssize_t count, capacity


cdef inline int64_t *extend(words *key, Py_ssize_t count) except NULL:
    cdef void *grown
    if key.count + count > key.capacity:
        grown = PyMem_Realloc(key.items, 2 * (key.count + count) * sizeof(int64_t))
        if grown == NULL:
            raise MemoryError
        key.items, key.capacity = <int64_t *>grown, 2 * (key.count + count)
    key.count += count
    return key.items + key.count - count


cdef int add_tensor(words *key, tensor, uintptr_t *address) except -1:
    """It gives 0 if the tensor's elements are not plainly those in its memory."""
    cdef DLTensor facts
    cdef int axis
    try:
        read_tensor(tensor, &facts)
    except (BufferError, RuntimeError):
        return 0
    cdef int64_t *word = extend(key, 2 + 2 * facts.ndim)
    cdef bint is_empty = False
    address[0] = address_in(&facts)
    word[0] = <int64_t>facts.ndim << 40 | <int64_t>pack_dtype(facts.dtype) << 8 | address[0] % ALIGNMENT
    word[1] = <int64_t>facts.device.device_type << 32 | facts.device.device_id
    for axis in range(facts.ndim):
        word[2 + 2 * axis], word[3 + 2 * axis] = facts.shape[axis], facts.strides[axis]
        is_empty |= facts.shape[axis] == 0
    return (is_empty or facts.data != NULL) and not (facts.dtype.code == kDLComplex and tensor.is_conj())


cdef int add_argument(words *key, value, uintptr_t *address) except -1:
    cdef double real
    kind = type(value)
    if kind is plain_tensor or kind is parameter:
        return add_tensor(key, value, address)
    address[0] = 0
    cdef int64_t *word = extend(key, 2)
    word[0], word[1] = KEY_NONE if value is None else KEY_OTHER, 0
    if kind is bool or kind is int and -(2 ** 63) <= value < 2 ** 63:
        word[0], word[1] = KEY_BOOL if kind is bool else KEY_INTEGER, value
    elif kind is float:
        word[0], real = KEY_REAL, value
        memcpy(word + 1, &real, sizeof(real))
    return word[0] != KEY_OTHER or not isinstance(value, (int, float, plain_tensor))


cdef class Dispatcher:
    """A subclass has `miss(key, stream, arguments)`, `refuse(reason, arguments)`, `on_own_device(arguments)` and
    `run_without_room(arguments, rests)`.

    The work depends on ATen's settings if it `calls_libraries`, and on saved-tensor hooks if it `hides_results`.
    """

    cdef int device
    cdef bint calls_libraries, hides_results
    cdef readonly dict replays
    cdef words key
    cdef bytes latest_key
    cdef Replay latest

    def __init__(self, int device, *, bint calls_libraries, bint hides_results):
        self.device, self.calls_libraries, self.hides_results = device, calls_libraries, hides_results
        self.replays = {}

    def __dealloc__(self):
        PyMem_Free(self.key.items)

    def forget_replays(self):
        self.latest_key = self.latest = None
        self.replays.clear()

    cdef bytes key_of(self, list arguments, void *stream, uintptr_t *addresses):
        """It is None if some argument cannot be described. `addresses` gets one for each argument."""
        cdef bint has_hooks = self.hides_results and saved_tensor_hooks(True) is not None
        # Reading a tensor may let another thread run, so the buffer is this call's own meanwhile.
        cdef words key = self.key
        memset(&self.key, 0, sizeof(self.key))
        try:
            key.count = 0
            memset(extend(&key, 2 + SETTING_WORDS), 0, (2 + SETTING_WORDS) * sizeof(int64_t))
            key.items[0], key.items[1] = <uintptr_t>stream, has_hooks
            if self.calls_libraries:
                read_settings(<uint8_t *>(key.items + 2))
            prefetch_tensors(arguments)
            for value in arguments:
                if not add_argument(&key, value, addresses):
                    return None
                addresses += 1
            if self.latest_key is not None and PyBytes_GET_SIZE(self.latest_key) == key.count * 8 and not memcmp(
                    PyBytes_AS_STRING(self.latest_key), key.items, key.count * 8):
                return self.latest_key
            return PyBytes_FromStringAndSize(<char *>key.items, key.count * 8)
        finally:
            PyMem_Free(self.key.items)
            self.key = key

    def __call__(self, list arguments):
        cdef void *stream = NULL
        if is_in_a_lane:
            return self.refuse("it was called in the middle of another compiled graph", arguments)
        if count_dispatch_modes() and is_watched():
            return self.refuse("a dispatch mode is active", arguments)
        if self.device >= 0:
            if current_device() != self.device:
                return self.on_own_device(arguments)
            exchange.current_work_stream(<DLDeviceType>kDLCUDA, self.device, &stream)
            if stream != NULL and is_capturing():  # CUDA cannot capture its default stream.
                return self.refuse("the stream is being captured", arguments)
        cdef uintptr_t *addresses = <uintptr_t *>alloca(len(arguments) * sizeof(uintptr_t))
        key = self.key_of(arguments, stream, addresses)
        if key is None:
            return self.refuse("an argument is not a plain strided tensor", arguments)
        cdef Replay found = self.latest if key is self.latest_key else self.replays.get(key)
        if found is None:
            return self.miss(key, <uintptr_t>stream, arguments)
        if found.function.lane.handle == NULL:
            return self.refuse("the process was forked during a call", arguments)
        if found is not self.latest:
            previous = self.latest  # Dropping it may run any code, so that waits until both are set.
            self.latest_key, self.latest = key, found
        try:
            return found.run(arguments, addresses)
        except Declined as declined:
            rests = declined.had_no_room
        return self.run_without_room(arguments, rests)
