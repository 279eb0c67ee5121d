# Makes the new tensors that a call writes its results into, which is most of the host's time in a training step.
#
# A fifth of PyTorch's Python function for that goes to parsing sizes and to making the current device current. So on
# cuda the C++ functions behind it are called, for each dtype on which the two were seen to agree.

cdef tensor_maker cuda_maker


def connect_maker(uintptr_t make, uintptr_t wrap, uintptr_t allocator, uint64_t keys):
    global cuda_maker
    cuda_maker = tensor_maker(<void *>make, <void *>wrap, <void *>allocator, keys)


@cython.final
@cython.no_gc
cdef class Blank:
    """Calling it gives an uninitialized tensor on the CPU, or else on the current device.

    `form` is the shape, the strides and the dtype. `is_direct` asks for the C++ functions.
    """

    cdef tuple form
    cdef object allocate
    cdef int64_t *sizes  # It is NULL unless the tensors are made directly.
    cdef size_t rank
    cdef int8_t scalar_type

    def __cinit__(self, tuple form, int device, bint is_direct):
        self.form, self.allocate = form, empty_on_cpu if device < 0 else empty_on_cuda
        shape, strides, dtype = form
        if not (is_direct and has_new_tensor() and cuda_maker.make != NULL):
            return
        self.rank, self.scalar_type = len(shape), (<const int8_t *>(<PyObject *>dtype + 1))[0]
        self.sizes = <int64_t *>calloc(2 * self.rank + 1, sizeof(int64_t))
        if self.sizes == NULL:
            raise MemoryError
        for index, size in enumerate(shape + strides):
            self.sizes[index] = size

    def __dealloc__(self):
        free(self.sizes)

    def __call__(self):
        return self.make()

    cdef object make(self):
        cdef void *made = NULL if self.sizes == NULL else new_tensor(&cuda_maker, self.sizes, self.rank, self.scalar_type)
        if made == NULL:  # This also turns a failure into PyTorch's own exception.
            return self.allocate(*self.form)
        tensor = <object>made
        Py_DECREF(tensor)
        return tensor
