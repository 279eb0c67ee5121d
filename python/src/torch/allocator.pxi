# A pluggable allocator for PyTorch, by which graphtree chooses where each segment of a private pool lies.
#
# PyTorch calls its two functions with its allocator locked, and another thread may hold the GIL while it waits for that lock. So
# they never take the GIL.

cdef struct segment:
    uint64_t size
    uintptr_t address

cdef extern from *:
    """
    static _Thread_local void *current_segments;
    """
    void *current_segments


@cython.final
cdef class Segments:
    """While it is entered, it gives out all the segments that this thread asks for.

    With a body, they are new memory of that body's. Otherwise they are those `planned`, each a size and an address.
    """

    cdef gtree_stream *stream
    cdef segment *items
    cdef Py_ssize_t count, planned_count
    cdef bint has_strayed

    def __cinit__(self, *, list planned=None, Body body=None):
        self.stream = NULL if body is None else body.lane.handle
        self.planned_count = len(planned or ())
        self.items = <segment *>calloc(self.planned_count + 1, sizeof(segment))
        if self.items == NULL:
            raise MemoryError
        for index, (size, address) in enumerate(planned or ()):
            self.items[index] = segment(size, address)

    def __dealloc__(self):
        free(self.items)

    def __enter__(self):
        global current_segments
        current_segments = <void *>self

    def __exit__(self, *error):
        global current_segments
        current_segments = NULL

    def given(self):
        """The size of each by its address, in order."""
        return {self.items[index].address: self.items[index].size for index in range(self.count)}

    def went_as_planned(self):
        return self.count == self.planned_count and not self.has_strayed

    cdef uintptr_t give_planned(self, uint64_t size) noexcept nogil:
        self.has_strayed |= self.count == self.planned_count or self.items[self.count].size != size
        if self.has_strayed:
            return 0
        self.count += 1
        return self.items[self.count - 1].address

    cdef uintptr_t give_new(self, uint64_t size) noexcept nogil:
        cdef void *address = NULL
        cdef void *grown = realloc(self.items, (self.count + 1) * sizeof(segment))
        if grown == NULL:
            return 0
        self.items = <segment *>grown
        if gtree_capture_allocate(self.stream, size, &address) != GTREE_OK:
            return 0
        self.items[self.count] = segment(size, <uintptr_t>address)
        self.count += 1
        return <uintptr_t>address


cdef void *allocate_segment(size_t size, int device, void *stream) noexcept nogil:
    if current_segments == NULL:
        return NULL
    if (<Segments>current_segments).stream == NULL:
        return <void *>(<Segments>current_segments).give_planned(size)
    return <void *>(<Segments>current_segments).give_new(size)


cdef void free_segment(void *address, size_t size, int device, void *stream) noexcept nogil:
    pass  # The memory was never PyTorch's.


ALLOCATOR = <uintptr_t>allocate_segment, <uintptr_t>free_segment


def run_in_pool(int device, tuple pool, work):
    """Gives the result of `work`, whose allocations come from that pool.

    torch 2.11 ends the process if any MemPool is destroyed meanwhile. So the garbage collector waits, and if `work`
    is a C function that keeps the GIL, other threads do too.
    """
    cdef bint was_collecting = PyGC_Disable()
    try:
        begin_pool(device, pool)
        try:
            return work()
        finally:
            end_pool(device, pool)
            release_pool(device, pool)
    finally:
        if was_collecting:
            PyGC_Enable()


def keep_forever(value):
    """Its destructor never runs, not even at exit."""
    Py_INCREF(value)
