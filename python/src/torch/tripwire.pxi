# Puts the pools of a device to sleep whenever PyTorch empties its own cache there.
#
# PyTorch does that when it finds the device full, just before its last try. It tells an observer only after that try.
# So each device has a tripwire: an idle segment in PyTorch's cache, with no memory behind it, which PyTorch frees by
# calling the function here. As in allocator.pxi, that must not take the GIL.

cdef enum:
    MOST_DEVICES = 128  # PyTorch numbers a device with one signed byte.

cdef bint has_tripwire[MOST_DEVICES]
cdef object place_tripwire

cdef extern from *:
    """
    static _Thread_local int leaves_pools_alone;
    """
    bint leaves_pools_alone


cdef void *allocate_tripwire(size_t size, int device, void *stream) noexcept nogil:
    return <void *>(<uintptr_t>(device + 2) << 21)


cdef void free_tripwire(void *address, size_t size, int device, void *stream) noexcept nogil:
    cdef void *lane = newest_lane
    has_tripwire[device] = False
    while lane != NULL and not (is_in_a_lane or leaves_pools_alone):
        if (<Lane>lane).device == device:
            (<Lane>lane).try_to_sleep()
        lane = (<Lane>lane).older


TRIPWIRE_ALLOCATOR = <uintptr_t>allocate_tripwire, <uintptr_t>free_tripwire


def connect_tripwire(place):
    """`place` takes the current device, and leaves a segment of that allocator in its cache."""
    global place_tripwire
    place_tripwire = place


cpdef int keep_tripwire(int device) except -1:
    """It follows anything that may leave a lane of the current device awake."""
    if device >= 0 and not has_tripwire[device]:
        has_tripwire[device] = True
        place_tripwire(device)
    return 0


def without_sleep(work):
    """Calls a function that empties PyTorch's cache for graphtree's own sake."""
    global leaves_pools_alone
    leaves_pools_alone = True
    try:
        work()
    finally:
        leaves_pools_alone = False
