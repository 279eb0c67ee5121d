# Runs a Python body when the library asks for it.
#
# A C function has a fixed count of outputs, but a Python one shows its own only by returning. So a Compiled
# has spare outputs, which stay absent. The last is a marker: if a tape's result has any structure but the
# first that was seen, it is an empty tensor whose shape holds that structure's index.

cdef enum:
    FIRST_CAPACITY = 8

cdef enum Mode:
    CALL, PREPARE, DRY_RUN


@cython.final
@cython.internal
cdef class Compiled:
    """One C function."""

    cdef gtree_function *handle
    cdef tuple flags
    cdef size_t inputs, parameters, capacity
    cdef bint donates
    cdef list results
    cdef Compiled roomier  # Its replacement, once a body has returned more than `capacity` tensors.

    def __dealloc__(self):
        gtree_function_release(self.handle)


@cython.final
@cython.internal
cdef class Form:
    """All that a call's arguments hold besides tensors and parameters."""

    cdef tuple structure
    cdef uint64_t key
    cdef Compiled compiled


cdef struct Call:
    Mode mode
    void *function
    void *form
    void *compiled
    void *stream
    pthread_rwlock_t *gate
    # Owned lists, or NULL. `survivors` keeps other threads from releasing a tensor before its scope has ended.
    PyObject *survivors
    PyObject *overflow  # The structure and the tensors of a result that did not fit.


cdef PyObject *owned(value) noexcept:
    Py_INCREF(value)
    return <PyObject *>value


cdef gtree_status run_body(gtree_stream *stream, gtree_tensor *const *inputs, gtree_tensor **outputs,
                           void *user) noexcept nogil:
    cdef thread_state *me = this_thread()
    cdef Call *call = <Call *>me.call
    become_alone(me, call.gate)
    with gil:
        me.in_library = False
        me.body = call.stream
        try:
            try:
                lend_outputs(call, outputs, call_body(call, inputs))
            finally:
                hand_over(call)
            return GTREE_OK
        except BaseException as error:
            return carry(error)
        finally:
            me.in_library = True
            me.body = NULL


cdef object call_body(Call *call, gtree_tensor *const *inputs):
    cdef Stream stream = <Stream>call.stream
    cdef Compiled compiled = <Compiled>call.compiled
    cdef Parameter parameter
    cdef size_t i
    tensors = [adopt(inputs[i], stream) for i in range(compiled.inputs)]
    parameters = []
    try:
        for i in range(compiled.parameters):
            parameter = Parameter.__new__(Parameter)
            check(gtree_body_parameter(stream.handle, i, &parameter.scalar))
            parameter.stream = stream
            parameters.append(parameter)
        return (<Function>call.function).call_with((<Form>call.form).structure, tensors, parameters)
    finally:
        for parameter in parameters:
            parameter.stream = None


cdef int lend_outputs(Call *call, gtree_tensor **outputs, result) except -1:
    cdef Stream stream = <Stream>call.stream
    cdef Compiled compiled = <Compiled>call.compiled
    cdef list tensors = []
    cdef size_t i
    structure = take_apart(result, tensors, None, False)
    if <size_t>len(tensors) > compiled.capacity:
        return overflow(call, structure, tensors)
    for i in range(<size_t>len(tensors)):
        outputs[i] = lend(tensors[i], stream)
    if structure not in compiled.results:
        compiled.results.append(structure)
    index = compiled.results.index(structure)
    if index:
        outputs[compiled.capacity] = lend(create(stream, GTREE_U8, (0, index)), stream)
    return 0


cdef gtree_tensor *lend(Tensor tensor, Stream stream) except NULL:
    """A handle that the scope keeps alive, even if the object dies now."""
    handle_on(tensor, stream)
    if not tensor.is_scoped:
        tensor = view_of(tensor, tensor.shape, tensor.strides)
    tensor.is_lent = True
    return tensor.handle


cdef int overflow(Call *call, structure, list tensors) except -1:
    """Runs what the body has issued, so that its own tensors can be this call's result. It is never rerun."""
    cdef Compiled compiled = <Compiled>call.compiled
    cdef Tensor each
    if compiled.roomier is None:
        compiled.roomier = (<Function>call.function).compile(compiled.flags, compiled.parameters, len(tensors))
    if call.mode == CALL:
        (<Stream>call.stream).flush()
    tensors = [view_of(each, each.shape, each.strides) for each in tensors]
    call.overflow = owned((structure, tensors))
    return 0


cdef int hand_over(Call *call) except -1:
    """Gives each object that outlives the body a reference of its own."""
    cdef Stream stream = <Stream>call.stream
    cdef Tensor tensor
    cdef list survivors = []
    while stream.scoped:
        tensor = <Tensor><void *><uintptr_t>stream.scoped.pop()
        survivors.append(tensor)
        gtree_tensor_retain(tensor.handle)
        tensor.is_scoped = tensor.is_lent = False
    Py_XDECREF(call.survivors)
    call.survivors = owned(survivors)
    return 0
