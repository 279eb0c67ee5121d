# A spare is a tensor that a replay keeps for a small result which no user sees, such as a saved activation.
#
# Making and dropping such a tensor takes longer than the kernel that fills it. So the same one is handed out in each
# call that finds nothing else referring to it. A call that finds it in use makes an ordinary tensor.

cdef enum:
    MOST_SPARE_BYTES = 32 << 20  # For all replays together.

cdef set spare_addresses = set()
cdef uint64_t spare_bytes = 0


@cython.final
@cython.no_gc
cdef class Spare:
    cdef object tensor, storage
    cdef const storage_part *part
    cdef export *original
    cdef uint64_t size

    def __cinit__(self, Blank blank, int device, uint64_t size):
        global spare_bytes
        self.tensor = blank.make()
        self.storage, self.part = self.tensor.untyped_storage(), part_of(self.tensor).storage
        self.original = describe(address_of(self.tensor), device, dtype_code(self.tensor), blank.form[0], blank.form[1])
        self.size = size
        spare_bytes += size
        spare_addresses.add(<uintptr_t>self.original.managed.dl_tensor.data)

    def __dealloc__(self):
        global spare_bytes
        if self.original != NULL:
            spare_bytes -= self.size
            spare_addresses.discard(<uintptr_t>self.original.managed.dl_tensor.data)
        free(self.original)

    cdef inline void prefetch(self) noexcept:
        prefetch(self.original)
        prefetch(self.part)
        prefetch(<void *>self.storage)
        prefetch(<const char *>part_of(self.tensor) + 128)

    cdef object take(self, uintptr_t *address):
        """It gives None if the tensor is in use, or if someone has reached it through a `grad_fn` and changed it."""
        cdef const DLTensor *original = &self.original.managed.dl_tensor
        cdef DLTensor facts
        cdef bint is_unchanged
        if not is_idle(<PyObject *>self.tensor, <PyObject *>self.storage, self.part):
            return None
        tensor = self.tensor  # From here on, any other thread finds it in use.
        try:
            read_tensor(tensor, &facts)
        except (BufferError, RuntimeError):
            return None
        address[0] = address_in(&facts)
        is_unchanged = part_of(tensor).storage == self.part and address[0] == <uintptr_t>original.data
        return tensor if is_unchanged and have_one_layout(&facts, original) else None


cdef Spare make_spare(Blank blank, int device, uint64_t size):
    """It gives None if there can be no more spares."""
    if not knows_objects or spare_bytes + size > MOST_SPARE_BYTES:
        return None
    with inference_mode(False):  # A later call may be outside that mode.
        return Spare(blank, device, size)
