"""The compiled part of the backend, from python/src/torch, where each name is explained."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, final

ALLOCATOR: tuple[int, int]
CALLS_CPP_KERNELS: int
DESTINATION: int
DONATED: int
PARAMETER_DTYPES: frozenset[str]
TRIPWIRE_ALLOCATOR: tuple[int, int]

def connect(names: ModuleType) -> None: ...
def dtype_code(tensor: Any) -> int: ...
def tensor_at(
    address: int, device: int, dtype: int, shape: tuple[int, ...], strides: tuple[int, ...]
) -> Any: ...
def keep_forever(value: object) -> None: ...
def is_lent(address: int) -> bool: ...
def drop_spares() -> None: ...
def connect_tripwire(place: Callable[[int], None]) -> None: ...
def keep_tripwire(device: int) -> int: ...
def without_sleep(work: Callable[[], object]) -> None: ...

class Declined(Exception):
    had_no_room: bool

@final
class Segments:
    def __init__(self, *, planned: list[tuple[int, int]] | None = None, body: Body | None = None) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *error: object) -> None: ...
    def given(self) -> dict[int, int]: ...
    def went_as_planned(self) -> bool: ...

@final
class Lane:
    device: int
    native: int
    is_external: bool
    def __init__(
        self, device: int, native: int, is_external: bool, release_memory: Callable[[], bool]
    ) -> None: ...
    def statistics(self, function: Function | None = None) -> dict[str, int]: ...
    def nodes(self) -> list[dict[str, Any]]: ...
    def try_to_trim(self, keeps_recordings: bool) -> bool: ...
    def recover_in_child(self) -> None: ...

@final
class Section:
    def __init__(
        self,
        lane: Lane,
        name: str,
        run: Callable[[int, list[int], list[Any]], None],
        code: bytes | None,
        parameters: dict[int, str],
        is_direct: bool,
    ) -> None: ...
    def call_directly(self, function: int, arguments: list[tuple[int, int]]) -> None: ...

@final
class Body:
    native: int
    inputs: list[int]
    def allocate(self, size: int) -> int: ...
    def free(self, address: int) -> None: ...
    def name_result(self, index: int, address: int, size: int) -> None: ...
    def run(self, section: Section, ranges: list[tuple[int, int, bool]]) -> None: ...

@final
class Function:
    lane: Lane
    def __init__(
        self,
        lane: Lane,
        name: str,
        body: Callable[[Body], None],
        inputs: list[tuple[int, int]],
        output_count: int,
        parameters: list[str],
    ) -> None: ...
    def lift(self, addresses: list[int], values: list[Any]) -> str: ...

@final
class Replay:
    function: Function
    def __init__(
        self,
        function: Function,
        *,
        constants: list[Any],
        destinations: list[tuple[Any, ...]],
        spare_sizes: list[int],
        loans: list[tuple[Any, ...]],
        views: list[tuple[Any, int, tuple[Any, ...]]],
        operands: list[int],
        donations: dict[int, tuple[Any, ...]],
        scalars: list[int],
        outputs: list[int],
    ) -> None: ...
    def __call__(self, arguments: list[Any]) -> tuple[Any, ...]: ...
    def lift(self, arguments: list[Any]) -> str: ...

class Dispatcher:
    replays: dict[bytes, Replay]
    def __init__(self, device: int, *, calls_libraries: bool, hides_results: bool) -> None: ...
    def __call__(self, arguments: list[Any]) -> Any: ...
    def forget_replays(self) -> None: ...
