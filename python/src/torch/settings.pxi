# Reads the global state by which ATen chooses its kernels. Every call does so, and PyTorch's Python functions for it
# would take a tenth of a training step's time here. So it calls the C++ functions behind them.

cdef enum:
    SETTING_WORDS = 2
    MOST_SETTINGS = 8 * SETTING_WORDS  # Each is one byte of a key.

# A member function of ATen's context that gives a bool or a small enum. On Linux's 64-bit calling conventions, one
# that takes no arguments ignores these two.
ctypedef uint8_t (*setting_getter)(void *context, int first, int second) noexcept

cdef struct setting:
    setting_getter get
    int first, second

cdef void *aten_context
cdef setting settings[MOST_SETTINGS]
cdef int setting_count = 0


def connect_settings(uintptr_t context, list getters):
    """Each getter is a function's address, and its two arguments."""
    global aten_context, setting_count
    if len(getters) > MOST_SETTINGS:
        raise ValueError("there are too many settings")
    for index, (address, first, second) in enumerate(getters):
        settings[index] = setting(<setting_getter><uintptr_t>address, first, second)
    aten_context, setting_count = <void *>context, len(getters)


cdef inline void read_settings(uint8_t *values) noexcept:
    cdef int index
    for index in range(setting_count):
        values[index] = settings[index].get(aten_context, settings[index].first, settings[index].second)
