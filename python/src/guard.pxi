# Keeps Python threads within the C rules while the GIL is released.
#
# Every use of a stream lies between `enter` and `leave`, which hold the stream's lock and then its device's
# gate. The gate is shared, except where one stream's call can reach into another's state:
#   - Using a tensor flushes any stream that has deferred work on it. So the gate is exclusive while a device
#     has a lazy stream, and from the start of a body to the end of its call.
#   - Donation frees a handle. So it is exclusive too, and handles are read only after `enter`.
# A body may use no stream but its own, so no thread waits for one lock while it holds a later one.

cdef object open_streams = weakref.WeakSet()
cdef list postponed = []  # Objects that died where the library could not be called.


cdef inline int refuse_callback() except -1:
    if this_thread().in_library:
        raise InvalidStateError("graphtree cannot be called from a native command, a deleter or a log handler")
    return 0


cdef inline int refuse_late_wait() except -1:
    if not Py_IsInitialized():
        raise InvalidStateError("the interpreter is exiting, and a daemon thread has the stream or its device")
    return 0


cdef inline void release_gate(thread_state *me, pthread_rwlock_t *gate) noexcept nogil:
    if me.has_gate:
        pthread_rwlock_unlock(gate)
    me.has_gate = me.is_alone = False


cdef void become_alone(thread_state *me, pthread_rwlock_t *gate) noexcept nogil:
    if not me.is_alone:
        release_gate(me, gate)
        pthread_rwlock_wrlock(gate)
        me.has_gate = me.is_alone = True


cdef inline int take_gate(thread_state *me, Device device, bint alone) except -1:
    cdef pthread_rwlock_t *gate = &device.gate
    if not alone and not device.lazy_streams:
        if pthread_rwlock_tryrdlock(gate):
            refuse_late_wait()
            with nogil:
                pthread_rwlock_rdlock(gate)
        me.has_gate = True
        if not device.lazy_streams:  # One may have been made during the wait.
            return 0
    elif pthread_rwlock_trywrlock(gate) == 0:
        me.has_gate = me.is_alone = True
        return 0
    refuse_late_wait()
    with nogil:
        become_alone(me, gate)
    return 0


cdef inline int enter(Stream stream, bint alone=False) except -1:
    cdef thread_state *me = this_thread()
    if me.in_library or me.body != NULL:
        refuse_callback()
        refuse_other_stream(stream)
        me.in_library = True
        return 0
    if pthread_mutex_trylock(&stream.lock):
        refuse_late_wait()
        with nogil:
            pthread_mutex_lock(&stream.lock)
    me.held = <void *>stream
    me.in_library = True
    try:
        take_gate(me, stream.device, alone)
        if stream.handle == NULL:
            raise InvalidStateError("the stream is closed")
    except BaseException:
        leave(stream)
        raise
    return 0


cdef int refuse_other_stream(Stream stream) except -1:
    cdef void *body = this_thread().body
    if body != NULL and body != <void *>stream:
        raise InvalidStateError(
            f"a body may use only the stream that called it, on {(<Stream>body).device.name}, since other "
            "work would not be replayed; do this outside the function")
    return 0


cdef inline int leave(Stream stream) except -1:
    cdef thread_state *me = this_thread()
    me.in_library = False
    if me.body == NULL:
        release_gate(me, &stream.device.gate)
        me.held = NULL
        pthread_mutex_unlock(&stream.lock)
    if me.error != NULL:  # The library recovered from it, as from a failed recording.
        take_carried()
    while postponed and me.body == NULL:
        postponed.pop()._finish()
    return 0


cdef int finish_when_safe(dying) except -1:
    """For finalizers, which the collector may run anywhere. At exit, the system reclaims everything."""
    cdef thread_state *me = this_thread()
    if not Py_IsInitialized():
        return 0
    if me.in_library or me.body != NULL:
        postponed.append(dying)
    else:
        dying._finish()
    return 0


def _settle_at_exit():
    """Finishes pending work while its callbacks can still run, and before a driver is torn down under it."""
    cdef Stream stream
    for stream in list(open_streams):
        if stream.handle == NULL or pthread_mutex_trylock(&stream.lock):
            continue  # A daemon thread has it.
        pthread_mutex_unlock(&stream.lock)
        if pthread_rwlock_trywrlock(&stream.device.gate):
            continue
        pthread_rwlock_unlock(&stream.device.gate)
        try:
            stream.synchronize()
        except _errors.Error as error:
            logger.warning("at exit, on %s: %s", stream.device.name, error)


def _recover_in_child():
    """After a fork, closes the streams that other threads were using, and frees their locks."""
    cdef Stream stream
    cdef Device device
    cdef thread_state *me = this_thread()
    for device in set(devices_by_name.values()):
        gate_initialize(&device.gate)
    me.has_gate = me.is_alone = False
    for stream in list(open_streams):
        if <void *>stream == me.held:
            continue
        if pthread_mutex_trylock(&stream.lock):
            stream.handle = NULL
        pthread_mutex_init(&stream.lock, NULL)


atexit.register(_settle_at_exit)
os.register_at_fork(after_in_child=_recover_in_child)
