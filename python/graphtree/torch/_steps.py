"""A trace: the kernels and ops that one call of a part ran, on buffers that have no addresses yet."""

import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import torch

from graphtree.torch import _native, _private
from graphtree.torch._source import Role, Statement


@dataclasses.dataclass(eq=False)
class Buffer:
    size: int
    argument: int | None = None
    """The argument that it is. Offsets then count from that tensor's first element."""
    constant: Any = None
    is_defined: bool = True
    """It is false for a result that its op never writes."""

    @property
    def is_made(self) -> bool:
        return self.argument is None and self.constant is None


class Layout(NamedTuple):
    dtype: Any
    dtype_code: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    span: int
    """The bytes from its first element to the end of its last."""

    @staticmethod
    def of(tensor: Any) -> "Layout":
        return _layout(tensor.dtype, tensor.shape, tensor.stride())

    @staticmethod
    def of_bytes(size: int) -> "Layout":
        return Layout(torch.uint8, _BYTE, (size,), (1,), size)

    def fits(self, tensor: Any) -> bool:
        return (tensor.dtype, tensor.shape, tensor.stride()) == (self.dtype, self.shape, self.strides)

    def tensor_at(self, address: int, device: int) -> Any:
        if self.span:
            return _native.tensor_at(address, device, self.dtype_code, self.shape, self.strides)
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=torch_device(device))


@functools.cache
def _code_of(dtype: Any) -> int:
    return _native.dtype_code(_private.empty_on_cpu((1,), (1,), dtype))


@functools.lru_cache(4096)
def _layout(dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Layout:
    last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    return Layout(
        dtype, _code_of(dtype), tuple(shape), strides, (last + 1) * dtype.itemsize if math.prod(shape) else 0
    )


_BYTE = 1 | 8 << 8 | 1 << 16  # DLPack's unsigned integer, of 8 bits, in 1 lane.


def torch_device(device: int) -> Any:
    return torch.device("cpu") if device < 0 else torch.device("cuda", device)


@dataclasses.dataclass(eq=False)
class View:
    """A tensor of the traced call. `offset` is in bytes."""

    buffer: Buffer
    offset: int
    layout: Layout


@dataclasses.dataclass(eq=False, slots=True)
class Operand:
    """A tensor that a step takes."""

    view: View
    is_written: bool
    is_bounded: bool = True
    """The step stays within the view. Otherwise it may reach all of the buffer."""
    start: int = dataclasses.field(init=False)
    size: int = dataclasses.field(init=False)
    """These two are the range of the buffer that the step may reach."""

    def __post_init__(self) -> None:
        view = self.view
        self.start, self.size = (view.offset, view.layout.span) if self.is_bounded else (0, view.buffer.size)


@dataclasses.dataclass(frozen=True)
class Scalar:
    """The value of an argument that is a number in a CPU tensor. `dtype` is as Triton spells it."""

    argument: int
    dtype: str


_CONTAINERS = tuple, list, dict


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    if not isinstance(value, _CONTAINERS):
        return change(value)
    if isinstance(value, dict):
        return {name: map_leaves(change, each) for name, each in value.items()}
    items = [map_leaves(change, each) if isinstance(each, _CONTAINERS) else change(each) for each in value]
    return items if isinstance(value, list) else tuple(items)


def leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, value)
    return found


def _describe(items: Iterable[Any]) -> tuple[Hashable, ...]:
    """A literal is given as text, since 1, 1.0 and True are equal in Python."""
    return tuple(
        [
            (each.view.layout, each.view.offset - each.start, each.view.offset % 256)
            if type(each) is Operand
            else _describe(each)
            if isinstance(each, (list, tuple))
            else id(each)
            if isinstance(each, torch.Tensor)
            else repr(each)
            for each in items
        ]
    )


@dataclasses.dataclass(eq=False)
class Step:
    statement: Statement
    role: Role
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    """These two have an Operand or a Scalar wherever the call had a tensor or such a number."""
    operands: list[Operand]
    is_random: bool = False
    code: bytes | None = None
    cpp_function: int | None = None

    def __post_init__(self) -> None:
        self.scalars = list({each: None for each in self.args if type(each) is Scalar})
        self.results: dict[int, View] = {}
        """What the op allocates and returns, by its place among the leaves of its value."""
        self.made: list[Buffer] = []
        """The buffers of those results."""
        self.buffers = [each.view.buffer for each in self.operands]
        """Those of the operands, and then those that it makes."""

    def describe(self) -> Hashable:
        """Steps with equal descriptions do the same work, each on its own buffers."""
        results = [
            (
                index,
                view.layout,
                view.offset,
                view.buffer.size,
                view.buffer.is_defined,
                self.made.index(view.buffer),
            )
            for index, view in self.results.items()
        ]
        return self.function, _describe(self.args), *self.kwargs, _describe(self.kwargs.values()), *results

    def add_result(self, index: int, view: View) -> None:
        self.results[index] = view
        if view.buffer not in self.made:
            self.made.append(view.buffer)
            self.buffers.append(view.buffer)

    def call(self, device: int, stream: int, addresses: list[int], numbers: dict[Scalar, Any]) -> list[Any]:
        """`addresses` has the start of each operand's range. It gives the leaves of the op's value."""
        values: dict[Any, Any] = dict(numbers)
        for operand, address in zip(self.operands, addresses, strict=False):
            view = operand.view
            values[operand] = view.layout.tensor_at(address - operand.start + view.offset, device)

        def fill(leaf: Any) -> Any:
            return values[leaf] if type(leaf) is Operand or type(leaf) is Scalar else leaf

        kwargs = map_leaves(fill, self.kwargs) | ({"stream": stream} if self.role is Role.TRITON else {})
        value = self.function(*map_leaves(fill, self.args), **kwargs)
        return leaves(value) if self.results else []

    def copy_results(self, device: int, found: list[Any], addresses: dict[Buffer, int]) -> None:
        """Puts what the op has allocated for itself where the later steps expect it."""
        for index, view in self.results.items():
            if view.buffer.is_defined:
                view.layout.tensor_at(addresses[view.buffer] + view.offset, device).copy_(found[index])


@dataclasses.dataclass
class Trace:
    device: int
    arguments: list[View | None]
    steps: list[Step]
    outputs: list[Any]
    """Each is a View, or a value that is the same in every call."""
    is_hidden: list[bool]
