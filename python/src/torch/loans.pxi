# A loan is a result in the pool that PyTorch holds as a tensor, such as a saved activation.
#
# It is pinned until PyTorch's storage dies. That may happen on any thread and without the GIL, so the table of
# loans, which is keyed by address, has a lock of its own.

cdef enum:
    LOAN_BUCKETS = 4096

cdef export *loans[LOAN_BUCKETS]
cdef Py_ssize_t loan_count = 0
cdef pthread_mutex_t loans_lock


cdef void lock_loans() noexcept nogil:
    pthread_mutex_lock(&loans_lock)


cdef void unlock_loans() noexcept nogil:
    pthread_mutex_unlock(&loans_lock)


pthread_mutex_init(&loans_lock, NULL)
pthread_atfork(lock_loans, unlock_loans, unlock_loans)


cdef export **bucket_of(const void *address) noexcept nogil:
    return &loans[(<uint64_t>address * <uint64_t>0x9E3779B97F4A7C15ULL >> 52) % LOAN_BUCKETS]


cdef export *find_loan(uintptr_t address) noexcept nogil:
    """One of the loans that start there, or NULL."""
    cdef export *loan = bucket_of(<void *>address)[0]
    while loan != NULL and <uintptr_t>loan.managed.dl_tensor.data != address:
        loan = loan.next
    return loan


cdef void end_loan(ManagedTensor *managed) noexcept nogil:
    global loan_count
    cdef export *loan = <export *>managed
    cdef export **link = bucket_of(managed.dl_tensor.data)
    lock_loans()
    loan_count -= 1
    while link[0] != loan:
        link = &link[0].next
    link[0] = loan.next
    unlock_loans()
    gtree_tensor_unpin(loan.handle)
    gtree_tensor_release(loan.handle)
    if (<Lane>loan.lane).is_asleep:  # Its pool has kept this memory only for the loan.
        (<Lane>loan.lane).try_to_sleep()
    free(loan)


cdef object lend(Lane lane, gtree_tensor *handle, tuple form):
    """The loan has a reference of its own. `form` is the size in bytes, the dtype, the shape and the strides."""
    global loan_count
    cdef export *loan = describe(0, lane.device, form[1], form[2], form[3])
    cdef gtree_status status = gtree_tensor_pin(lane.handle, handle, &loan.managed.dl_tensor.data)
    if status != GTREE_OK:
        free(loan)
        raise error_for(status)
    loan.handle, loan.lane, loan.size = gtree_tensor_retain(handle), <void *>lane, form[0]
    loan.managed.deleter = end_loan
    cdef export **bucket = bucket_of(loan.managed.dl_tensor.data)
    lock_loans()
    loan.next = bucket[0]
    bucket[0] = loan
    loan_count += 1
    unlock_loans()
    return hand_over(loan)


cdef bint has_loans() noexcept:
    lock_loans()
    cdef bint found = loan_count != 0
    unlock_loans()
    return found


cdef gtree_tensor *retain_loan(Lane lane, uintptr_t address, uint64_t size) noexcept:
    """A new reference to the lane's loan of exactly that range, or NULL."""
    lock_loans()
    cdef export *loan = find_loan(address)
    cdef bint fits = loan != NULL and loan.lane == <void *>lane and loan.size == size
    cdef gtree_tensor *handle = gtree_tensor_retain(loan.handle) if fits else NULL
    unlock_loans()
    return handle


def is_lent(uintptr_t address):
    """Whether a loan or a spare starts at the address."""
    lock_loans()
    cdef bint found = find_loan(address) != NULL
    unlock_loans()
    return found or address in spare_addresses
