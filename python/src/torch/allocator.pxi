# The two functions of a pluggable allocator for PyTorch. They ask a Python function where each segment lies.

import threading

placing = threading.local()  # Its `place` takes a segment's size, and gives an address, or 0 to refuse.


cdef void *allocate_segment(size_t size, int device, void *stream) noexcept nogil:
    with gil:
        place = getattr(placing, "place", None)
        return NULL if place is None else <void *><uintptr_t>place(size)


cdef void free_segment(void *address, size_t size, int device, void *stream) noexcept nogil:
    pass  # The memory was never PyTorch's.


ALLOCATOR = <uintptr_t>allocate_segment, <uintptr_t>free_segment


def keep_forever(value):
    """Its destructor never runs, not even at exit."""
    Py_INCREF(value)
