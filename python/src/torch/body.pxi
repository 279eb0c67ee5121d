# A captured function whose body and sections are written in Python.

CALLS_CPP_KERNELS = CPP_KERNEL_MOST_ARGUMENTS if cpp_kernel_caller() != NULL else 0
DONATED, DESTINATION = GTREE_INPUT_DONATED, GTREE_INPUT_DESTINATION
cdef dict parameter_dtypes = {"i32": GTREE_I32, "i64": GTREE_I64, "fp32": GTREE_F32, "fp64": GTREE_F64}
PARAMETER_DTYPES = frozenset(parameter_dtypes)


cdef void *room_for(bytearray owner) noexcept:
    return <char *>owner


@cython.final
cdef class Section:
    """`run` takes the driver's stream, the address of each range, and the value of each parameter."""

    cdef Lane lane
    cdef bytes name, code
    cdef object run
    cdef list dtypes  # Of its parameters.
    cdef uint64_t parameters
    cdef uint32_t flags
    cdef Py_ssize_t range_count
    cdef cpp_kernel kernel

    def __init__(self, Lane lane, str name, run, bytes code, dict parameters, bint is_direct):
        """`parameters` gives the dtype of each of the function's parameters that it takes, by index."""
        self.lane, self.name, self.run, self.code = lane, name.encode(), run, code
        self.dtypes = [parameter_dtypes[parameters[index]] for index in sorted(parameters)]
        self.parameters = sum([1 << index for index in parameters])
        self.flags = GTREE_CAPTURED_DIRECT if is_direct else GTREE_CAPTURED_REUSABLE

    def call_directly(self, uintptr_t function, list arguments):
        """Makes it a C++ kernel. Each argument is a range's index, or -1, and a number to add to that."""
        self.kernel.function = <void *>function
        for index, (position, value) in enumerate(arguments):
            self.kernel.ranges[index], self.kernel.values[index] = position + 1, value

    cdef int call(self, const gtree_native_call *call) except -1:
        cdef const void *value
        cdef Py_ssize_t index
        addresses = [(<const uintptr_t *>call.arguments[index])[0] for index in range(self.range_count)]
        values = []
        for index, dtype in enumerate(self.dtypes):
            value = call.arguments[self.range_count + index]
            if dtype == GTREE_I32 or dtype == GTREE_I64:
                values.append((<const int32_t *>value)[0] if dtype == GTREE_I32 else (<const int64_t *>value)[0])
            else:
                values.append((<const float *>value)[0] if dtype == GTREE_F32 else (<const double *>value)[0])
        self.run(<uintptr_t>call.stream, addresses, values)
        return 0


cdef gtree_status run_section(const gtree_native_call *call) noexcept nogil:
    with gil:
        section = <Section>(<void *const *>call.block)[0]
        try:
            section.call(call)
            return GTREE_OK
        except BaseException as error:
            return section.lane.keep(error)


@cython.final
cdef class Body:
    """What one run of a body may do."""

    cdef Lane lane
    cdef readonly uintptr_t native
    cdef readonly list inputs

    def allocate(self, uint64_t size):
        cdef void *address = NULL
        check(gtree_capture_allocate(self.lane.handle, size, &address))
        return <uintptr_t>address

    def free(self, uintptr_t address):
        check(gtree_capture_free(self.lane.handle, <void *>address))

    def name_result(self, size_t index, uintptr_t address, int64_t size):
        cdef gtree_layout layout
        memset(&layout, 0, sizeof(layout))
        layout.dtype, layout.rank, layout.shape[0] = GTREE_U8, 1, size
        check(gtree_capture_result(self.lane.handle, index, <void *>address, &layout))

    def run(self, Section section, list ranges):
        """Each range is an address, a size, and whether it is written."""
        cdef gtree_section_desc desc
        cdef void *block = <void *>section
        cdef bytearray room = bytearray(len(ranges) * sizeof(gtree_section_range))
        cdef gtree_section_range *given = <gtree_section_range *>room_for(room)
        cdef Py_ssize_t index
        for index, (address, size, is_written) in enumerate(ranges):
            given[index].address, given[index].size = <void *><uintptr_t>address, size
            given[index].access = GTREE_READ_WRITE if is_written else GTREE_READ
        section.range_count = len(ranges)
        memset(&desc, 0, sizeof(desc))
        desc.struct_size = sizeof(desc)
        desc.name, desc.flags, desc.parameters = section.name, section.flags, section.parameters
        desc.ranges, desc.range_count = given, len(ranges)
        if section.code is not None:
            desc.code = section.code
        if section.kernel.function == NULL:
            desc.function, desc.block, desc.block_size = run_section, &block, sizeof(block)
        else:
            desc.function, desc.block, desc.block_size = cpp_kernel_caller(), &section.kernel, sizeof(cpp_kernel)
        cdef gtree_status status = gtree_section_run(self.lane.handle, &desc)
        if status != GTREE_OK:
            self.lane.conclude(status)


cdef gtree_status run_body(const body_call *call) noexcept nogil:
    cdef size_t index
    with gil:
        function = <Function>call.user
        try:
            body = <Body>Body.__new__(Body)
            body.lane, body.native = function.lane, <uintptr_t>call.native
            body.inputs = [<uintptr_t>call.inputs[index] for index in range(function.call.input_count)]
            function.body(body)
            return GTREE_OK
        except BaseException as error:
            return function.lane.keep(error)


@cython.final
cdef class Function:
    """Each input is its size and its flags. The body must keep its sections alive."""

    cdef gtree_function *handle
    cdef readonly Lane lane
    cdef object body
    cdef list rooms  # They own the arrays of the call, which only the holder of the lane's lock may use.
    cdef borrowing_call call
    cdef gtree_tensor **handles
    cdef gtree_borrowed_input *borrowed
    cdef gtree_scalar *parameters
    cdef c_bool was_declined

    def __cinit__(self, Lane lane, str name, body, list inputs, uint32_t output_count, list parameters):
        cdef body_desc desc
        cdef Py_ssize_t index
        self.lane, self.body, self.rooms = lane, body, []
        cdef uint32_t *flags = <uint32_t *>self.array(len(inputs), sizeof(uint32_t))
        cdef gtree_captured_parameter *declared = <gtree_captured_parameter *>self.array(
            len(parameters), sizeof(gtree_captured_parameter))
        self.borrowed = <gtree_borrowed_input *>self.array(len(inputs), sizeof(gtree_borrowed_input))
        self.parameters = <gtree_scalar *>self.array(len(parameters), sizeof(gtree_scalar))
        for index, (size, each) in enumerate(inputs):
            self.borrowed[index].size, flags[index] = size, each
        for index, dtype in enumerate(parameters):
            declared[index].dtype = parameter_dtypes[dtype]
        encoded = name.encode()
        memset(&desc, 0, sizeof(desc))
        desc.struct_size = sizeof(desc)
        desc.name, desc.body, desc.user = encoded, run_body, <void *>self
        desc.input_count, desc.output_count, desc.parameter_count = len(inputs), output_count, len(parameters)
        desc.input_flags, desc.parameters = flags, declared
        desc.flags = GTREE_CAPTURED_ONLY_SECTIONS | GTREE_CAPTURED_STATELESS
        check(gtree_function_create_captured(runtime, <gtree_captured_desc *>&desc, &self.handle))
        self.call.struct_size, self.call.function = sizeof(self.call), self.handle
        self.call.input_count, self.call.output_count = len(inputs), output_count
        self.call.inputs = self.handles = <gtree_tensor **>self.array(len(inputs), sizeof(void *))
        self.call.outputs = <gtree_tensor **>self.array(output_count, sizeof(void *))
        self.call.parameters, self.call.parameter_count = self.parameters, len(parameters)
        self.call.borrowed, self.call.was_declined = self.borrowed, &self.was_declined

    def __dealloc__(self):
        gtree_function_release(self.handle)

    cdef void *array(self, size_t count, size_t size) except NULL:
        self.rooms.append(bytearray(count * size + 1))
        return room_for(self.rooms[-1])

    cdef int set_parameters(self, list values) except -1:
        cdef Py_ssize_t index
        for index, value in enumerate(values):
            self.parameters[index] = gtree_real(value) if isinstance(value, float) else gtree_integer(value)
        return 0

    def lift(self, list addresses, list values):
        """Gives the latest reason, which says why a section went down a rung if one did."""
        cdef gtree_status status
        cdef Py_ssize_t index
        self.lane.enter()
        try:
            if self.lane.is_asleep:
                self.lane.wake()
            for index, address in enumerate(addresses):
                self.handles[index], self.borrowed[index].address = NULL, <void *><uintptr_t>address
            self.set_parameters(values)
            with nogil:
                status = gtree_lift(self.lane.handle, <gtree_call_desc *>&self.call)
            self.lane.conclude(status)
            return text_of(gtree_stream_reason(self.lane.handle))
        finally:
            self.lane.leave()
