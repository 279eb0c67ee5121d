"""One exception for each status of the C library."""


class Error(RuntimeError):
    """The base of every exception that stands for a status."""


class InvalidArgumentError(Error, ValueError):
    """The message names the argument."""


class InvalidStateError(Error):
    """A valid call at the wrong time, such as a step mark inside a body."""


class NotFoundError(Error, LookupError):
    """No such backend, device, op or kernel."""


class UnsupportedError(Error):
    """The backend lacks this feature, or the op lacks this case."""


class UnavailableError(Error):
    """A driver or device would not start. A later call tries again."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory."""


class LimitExceededError(Error):
    """A fixed limit, or a size that overflows."""


class DeviceError(Error):
    """The driver refused a call. The device is still usable."""


class DeviceLostError(Error):
    """The device is unusable until the process ends."""


class MismatchError(Error):
    """GRAPHTREE_VERIFY found a difference."""


_BY_STATUS: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidStateError,
    3: NotFoundError,
    4: UnsupportedError,
    5: UnavailableError,
    6: OutOfMemoryError,
    7: LimitExceededError,
    8: DeviceError,
    9: DeviceLostError,
    10: MismatchError,
}


def from_status(status: int, message: str) -> Error:
    return _BY_STATUS.get(status, Error)(message)
