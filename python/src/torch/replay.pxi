# A settled call: it finds a tensor for each result, replays, and builds the outputs.

cdef object replays_with_spares = weakref.WeakSet()


class Declined(Exception):
    """The call has done nothing, and its list has all the arguments again.

    Either it could not be recorded, or PyTorch `had_no_room` for its results.
    """

    def __init__(self, *, had_no_room):
        self.had_no_room = had_no_room


cdef struct indices:
    const int32_t *items
    Py_ssize_t count


@cython.final
cdef class Replay:
    """It works on one list of values: the arguments, constants, destinations, loans and views, in that order.

    `operands` has the index of each input of the function among those values, and `donations` has the inputs
    that may be given up, each with its form as a loan. `scalars` are the arguments that hold parameters. A
    destination is a Blank, and the first ones may have spares, whose sizes are in `spare_sizes`. A view is a
    function, the index of its base, and the function's other arguments.
    """

    cdef readonly Function function
    cdef list constants, destinations, spare_sizes, spares, loans, views, scalars
    cdef indices operands, donations, outputs
    cdef dict donated_forms
    cdef object __weakref__

    def __init__(self, Function function, *, list constants, list destinations, list spare_sizes, list loans,
                 list views, list operands, dict donations, list scalars, list outputs):
        self.function, self.constants, self.destinations, self.loans = function, constants, destinations, loans
        self.spare_sizes, self.views, self.scalars = spare_sizes, views, scalars
        self.operands, self.outputs = self.pack(operands), self.pack(outputs)
        self.donations, self.donated_forms = self.pack(list(donations)), donations

    cdef indices pack(self, list numbers) except *:
        cdef int32_t *items = <int32_t *>self.function.array(len(numbers), sizeof(int32_t))
        cdef Py_ssize_t index
        for index in range(len(numbers)):
            items[index] = numbers[index]
        return indices(items, len(numbers))

    def __call__(self, list arguments):
        cdef uintptr_t *addresses = <uintptr_t *>alloca(len(arguments) * sizeof(uintptr_t))
        cdef Py_ssize_t index
        memset(addresses, 0, len(arguments) * sizeof(uintptr_t))
        for index in range(self.operands.count):
            if self.operands.items[index] < len(arguments):
                addresses[self.operands.items[index]] = address_of(arguments[self.operands.items[index]])
        return self.run(arguments, addresses)

    def lift(self, list arguments):
        """The destinations are real, so that the inputs are aligned and apart as they will be in a call."""
        values = arguments + self.constants + [blank() for blank in self.destinations]
        numbers = [values[index].item() for index in self.scalars]
        operands = [values[self.operands.items[place]] for place in range(self.operands.count)]
        return self.function.lift([address_of(each) for each in operands], numbers)

    cdef list make_spares(self):
        cdef int device = self.function.lane.device
        spares = [make_spare(blank, device, size) for blank, size in zip(self.destinations, self.spare_sizes)]
        self.spares = spares
        replays_with_spares.add(self)
        return spares

    cdef int add_destinations(self, list values, uintptr_t *addresses) except -1:
        """`addresses` gets one for each."""
        cdef list spares = self.make_spares() if self.spares is None else self.spares
        cdef Py_ssize_t index
        for spare in spares:
            if spare is not None:
                (<Spare>spare).prefetch()
        for index in range(len(self.destinations)):
            spare = spares[index] if index < len(spares) else None
            tensor = None if spare is None else (<Spare>spare).take(addresses + index)
            if tensor is None:
                tensor = (<Blank>self.destinations[index]).make()
                addresses[index] = address_of_new(tensor)
            values.append(tensor)
        return 0

    cdef int take_back_donations(self, list values) except -1:
        cdef Function function = self.function
        cdef Py_ssize_t index
        try:
            for index, form in self.donated_forms.items():
                if function.handles[index] != NULL:
                    values[self.operands.items[index]] = lend(function.lane, function.handles[index], form)
        finally:
            for index in self.donated_forms:
                gtree_tensor_release(function.handles[index])
        return 0

    cdef int submit(self, list values, const uintptr_t *addresses, list numbers) except -1:
        """The lane is locked. `values` has the only references to the arguments that the caller has given up."""
        cdef Function function = self.function
        cdef gtree_stream *stream = function.lane.handle
        cdef gtree_status status
        cdef Py_ssize_t index, place
        if function.lane.is_asleep:
            function.lane.wake()
        for index in range(self.operands.count):
            function.borrowed[index].address = <void *>addresses[self.operands.items[index]]
            function.handles[index] = NULL
        function.set_parameters(numbers)
        # If PyTorch has no other use for a loan, dropping the tensor ends it. The call then has the last
        # reference, and the core reuses the memory. Otherwise the loan is still pinned, and stays as it is.
        for place in range(self.donations.count if has_loans() else 0):
            index = self.donations.items[place]
            function.handles[index] = retain_loan(
                function.lane, <uintptr_t>function.borrowed[index].address, function.borrowed[index].size)
            if function.handles[index] != NULL:
                values[self.operands.items[index]] = None
        with nogil:
            status = gtree_call_with(stream, <gtree_call_desc *>&function.call)
        if function.was_declined:
            function.was_declined = False
            self.take_back_donations(values)
            function.lane.conclude(GTREE_OK)
            raise Declined(had_no_room=False)
        try:
            function.lane.conclude(status)
            for index in range(len(self.loans)):
                values.append(lend(function.lane, function.call.outputs[index], self.loans[index]))
        finally:
            for index in range(len(self.loans) if status == GTREE_OK else 0):
                gtree_tensor_release(function.call.outputs[index])
        return 0

    cdef tuple run(self, list arguments, const uintptr_t *argument_addresses):
        cdef Lane lane = self.function.lane
        cdef Py_ssize_t index, first_constant = len(arguments), first_made = first_constant + len(self.constants)
        cdef uintptr_t *addresses = <uintptr_t *>alloca((first_made + len(self.destinations)) * sizeof(uintptr_t))
        cdef list values = arguments + self.constants
        cdef list numbers = [values[each].item() for each in self.scalars]
        cdef tuple view, results
        memcpy(addresses, argument_addresses, first_constant * sizeof(uintptr_t))
        for index in range(first_constant, first_made):
            addresses[index] = address_of(values[index]) if isinstance(values[index], plain_tensor) else 0
        try:
            self.add_destinations(values, addresses + first_made)
        except out_of_memory:  # Inductor makes each result only when it is needed.
            raise Declined(had_no_room=True) from None
        del arguments[:]
        lane.enter()
        try:
            self.submit(values, addresses, numbers)
        except Declined:
            arguments.extend(values[:first_constant])
            raise
        finally:
            lane.leave()
            keep_tripwire(lane.device)
        for view in self.views:
            values.append(view[0](values[<Py_ssize_t>view[1]], *view[2]))
        results = PyTuple_New(self.outputs.count)
        for index in range(self.outputs.count):
            each = values[self.outputs.items[index]]
            Py_INCREF(each)
            PyTuple_SET_ITEM(results, index, each)
        return results


def drop_spares():
    """The next call of each replay makes new ones."""
    for each in list(replays_with_spares):
        (<Replay>each).spares = None
