# A lane is the graphtree stream that has adopted one of PyTorch's, with its pool and tree.

cdef gtree_runtime *runtime
cdef void *newest_lane = NULL  # Lanes are never freed, so their list can be walked without the GIL.

# A signal handler or a finalizer can run in the middle of a call. It must not wait for a lock that its own thread holds.
cdef extern from *:
    """
    static _Thread_local int is_in_a_lane;
    """
    bint is_in_a_lane


cdef str text_of(const char *text):
    return text.decode("utf-8", "replace")


cdef object error_for(gtree_status status):
    message = text_of(gtree_error_message())
    if status == <gtree_status>GTREE_OUT_OF_MEMORY:
        return out_of_memory(f"out of memory in graphtree's pool: {message}")
    return _errors.from_status(status, message)


cdef inline int check(gtree_status status) except -1:
    if status != GTREE_OK:
        raise error_for(status)
    return 0


check(gtree_runtime_create(NULL, &runtime))


cdef c_bool ask_for_memory(void *user) noexcept nogil:
    with gil:
        try:
            return (<Lane>user).release_memory()
        except BaseException as error:
            (<Lane>user).keep(error)
            return False


cdef void visit_node(void *found, const gtree_node_info *info) noexcept nogil:
    with gil:
        (<list>found).append(info[0])


@cython.final
@cython.no_gc
cdef class Lane:
    """`device` is -1 for the CPU. `release_memory` asks PyTorch to give its cached memory back.

    A native stream `is_external` if another library owns it, and so may have destroyed it.
    """

    cdef gtree_stream *handle
    cdef pthread_mutex_t lock
    cdef readonly int device
    cdef readonly uintptr_t native
    cdef readonly bint is_external
    cdef bint is_asleep
    cdef void *older
    cdef object release_memory
    cdef object error  # What a callback has raised during the call in progress.

    def __cinit__(self, int device, uintptr_t native, bint is_external, release_memory):
        global newest_lane
        cdef gtree_stream_desc desc
        pthread_mutex_init(&self.lock, NULL)
        self.device, self.native, self.is_external, self.release_memory = device, native, is_external, release_memory
        memset(&desc, 0, sizeof(desc))
        desc.struct_size = sizeof(desc)
        if device >= 0:
            desc.flags = GTREE_STREAM_ADOPT | GTREE_STREAM_PARALLEL
            desc.native = <void *>native
            desc.release_memory, desc.user = ask_for_memory, <void *>self
        name = b"cpu" if device < 0 else b"cuda:%d" % device
        check(gtree_stream_create(runtime, name, &desc, &self.handle))
        Py_INCREF(self)
        self.older = newest_lane
        publish(&newest_lane, <void *>self)

    cdef inline int enter(self) except -1:
        global is_in_a_lane
        if is_in_a_lane:
            raise _errors.InvalidStateError("this thread is in the middle of a compiled graph")
        if pthread_mutex_trylock(&self.lock):
            with nogil:
                pthread_mutex_lock(&self.lock)
        is_in_a_lane = True
        return 0

    cdef inline void leave(self) noexcept:
        global is_in_a_lane
        is_in_a_lane = False
        pthread_mutex_unlock(&self.lock)

    cdef gtree_status keep(self, error) noexcept:
        """An exception cannot pass through C, so it waits here. An interrupt is never replaced."""
        if self.error is None or isinstance(self.error, Exception):
            self.error = error
        message = f"{type(error).__name__}: {error}".partition("\n")[0].encode("utf-8", "replace")
        return gtree_fail(GTREE_HOST_ERROR, "%s", <const char *>message)

    cdef int conclude(self, gtree_status status) except -1:
        """Raises what made a call fail, or an interrupt that the library has recovered from."""
        error, self.error = self.error, None
        if error is not None and (status == GTREE_HOST_ERROR or not isinstance(error, Exception)):
            raise error
        if status != GTREE_OK and isinstance(error, out_of_memory):  # The library reports it as a failed capture.
            raise error
        return check(status)

    cdef void try_to_sleep(self) noexcept nogil:
        """The pool gives back all that holds no loan, and keeps its recordings."""
        if self.is_external or pthread_mutex_trylock(&self.lock):
            return
        if self.handle != NULL and gtree_stream_sleep(self.handle) == GTREE_OK:
            self.is_asleep = True
        pthread_mutex_unlock(&self.lock)

    cdef int wake(self) except -1:
        """The lane is locked. If the pool no longer fits, its recordings are evicted."""
        cdef gtree_status status
        with nogil:
            status = gtree_stream_wake(self.handle)
            if status == <gtree_status>GTREE_OUT_OF_MEMORY and gtree_stream_trim(self.handle) == GTREE_OK:
                status = gtree_stream_wake(self.handle)
        self.is_asleep = status != GTREE_OK
        return self.conclude(status)

    def statistics(self, Function function=None):
        cdef gtree_statistics counts
        counts.struct_size = sizeof(counts)
        self.enter()
        try:
            check(gtree_stream_statistics(self.handle, NULL if function is None else function.handle, &counts))
            return counts
        finally:
            self.leave()

    def nodes(self):
        found = []
        self.enter()
        try:
            check(gtree_stream_walk(self.handle, visit_node, <void *>found))
            return found
        finally:
            self.leave()

    def try_to_trim(self, bint keeps_recordings):
        """Gives idle memory back. A finalizer may call this, so it gives False where it would have to wait."""
        cdef gtree_status status
        if pthread_mutex_trylock(&self.lock):
            return False
        with nogil:
            gtree_stream_step(self.handle)  # This drops the functions that were released.
            gtree_stream_freeze(self.handle, keeps_recordings)
            status = gtree_stream_trim(self.handle)
            gtree_stream_freeze(self.handle, False)
            if self.is_asleep:
                gtree_stream_sleep(self.handle)
        pthread_mutex_unlock(&self.lock)
        return status == GTREE_OK

    def recover_in_child(self):
        """After a fork. If another thread was using the lane, its stream is left as it is, and never used."""
        if pthread_mutex_trylock(&self.lock):
            self.handle = NULL
        pthread_mutex_init(&self.lock, NULL)
