# The process's one runtime, its hooks, its devices, and the passage of errors between C and Python.

cdef gtree_runtime *runtime
cdef object logger = logging.getLogger("graphtree")
cdef str package_folder = os.path.dirname(_errors.__file__) + os.sep
cdef dict devices_by_name = {}


cdef str text_of(const char *text):
    return text.decode("utf-8", "replace")


cdef bytes c_string(text, str what):
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise InvalidArgumentError(f"{what} {text!r} contains a NUL")
    return text.encode("utf-8", "replace")


cdef gtree_status carry(error) noexcept:
    """Keeps a callback's exception for `check`, and gives the status that takes it through C."""
    take_carried()
    Py_INCREF(error)
    this_thread().error = <void *>error
    return gtree_fail(GTREE_HOST_ERROR, "a Python callback raised an exception")


cdef object take_carried():
    cdef thread_state *me = this_thread()
    if me.error == NULL:
        return None
    error = <object>me.error
    Py_XDECREF(<PyObject *>me.error)
    me.error = NULL
    return error


cdef int fail(gtree_status status) except -1:
    message = text_of(gtree_error_message())
    carried = take_carried()
    if status == GTREE_HOST_ERROR and carried is not None:
        raise carried
    raise _errors.from_status(status, message) from carried


cdef inline int check(gtree_status status) except -1:
    return 0 if status == GTREE_OK else fail(status)


cdef void log_line(void *user, gtree_log_level level, const char *text) noexcept nogil:
    if not Py_IsInitialized():
        return
    with gil:
        logger.log(
            logging.WARNING if level == GTREE_LOG_WARNING
            else logging.INFO if level == GTREE_LOG_REASON
            else logging.DEBUG,
            "%s", text_of(text))


cdef bytes caller_line():
    try:
        frame = sys._getframe()  # Compiled code has no frames, so this is its caller's.
    except ValueError:  # The interpreter itself called, as it does at exit.
        frame = None
    while frame is not None and frame.f_code.co_filename.startswith(package_folder):
        frame = frame.f_back
    if frame is None:
        return b""
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}".encode("utf-8", "replace")


cdef void describe_caller(void *user, char *text, size_t size) noexcept nogil:
    text[0] = 0
    if not Py_IsInitialized():
        return
    with gil:
        line = caller_line()
        snprintf(text, size, "%s", <const char *>line)


cdef int start_runtime() except -1:
    cdef gtree_runtime_desc desc
    memset(&desc, 0, sizeof(desc))
    desc.struct_size = sizeof(desc)
    desc.describe_caller = describe_caller
    desc.log = log_line
    logger.addHandler(logging.NullHandler())
    return check(gtree_runtime_create(&desc, &runtime))


start_runtime()
version = text_of(gtree_version())


@cython.final
cdef class Device:
    """A device, from `graphtree.device`. Nothing is loaded or opened before its first use."""

    cdef gtree_device *handle
    cdef readonly str name
    cdef Stream default
    cdef pthread_rwlock_t gate
    cdef Py_ssize_t streams, lazy_streams

    def __init__(self, *args, **kwargs):
        raise TypeError("get a Device from graphtree.device(name)")

    @property
    def is_open(self):
        return gtree_device_is_open(self.handle)

    def __str__(self):
        return self.name

    def __repr__(self):
        return f"graphtree.device({self.name!r})"


cdef Device device_of(name):
    cdef gtree_device *handle = NULL
    cdef gtree_status status
    if isinstance(name, Device):
        return name
    if isinstance(name, str) and name in devices_by_name:
        return devices_by_name[name]
    refuse_callback()
    encoded = c_string(name, "the device")
    cdef const char *text = encoded
    with nogil:
        status = gtree_device_get(runtime, text, &handle)
    check(status)
    cdef Device made = Device.__new__(Device)
    made.handle = handle
    made.name = text_of(gtree_device_name(handle))
    gate_initialize(&made.gate)
    return devices_by_name.setdefault(name, devices_by_name.setdefault(made.name, made))


def device(name):
    """The device named "backend:index", or "backend" for index 0."""
    return device_of(name)


cdef void visit_device(void *found, const gtree_device_info *info) noexcept nogil:
    with gil:
        (<list>found).append(
            (text_of(info.name), text_of(info.description), text_of(info.problem), info.memory_bytes))


def devices():
    """Lists every device, and each backend that has none with the reason. It opens no device."""
    cdef gtree_status status
    found = []
    refuse_callback()
    with nogil:
        status = gtree_runtime_list_devices(runtime, visit_device, <void *>found)
    check(status)
    return [_reports.DeviceInfo(*each) for each in found]


def load_plugin(path):
    """Loads a plugin from a file. Those on GRAPHTREE_PLUGIN_PATH need no call."""
    cdef gtree_status status
    encoded = c_string(os.fsdecode(path), "the path")
    cdef const char *text = encoded
    refuse_callback()
    with nogil:
        status = gtree_runtime_load_plugin(runtime, text)
    check(status)
