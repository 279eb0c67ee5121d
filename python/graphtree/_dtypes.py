"""Element types, and the conversion of host data to and from their bits."""

import enum
import numbers
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from graphtree._errors import InvalidArgumentError


class DType(enum.IntEnum):
    """An element type. The values are those of the C library."""

    bool = 1
    int8 = 2
    uint8 = 3
    int16 = 4
    uint16 = 5
    int32 = 6
    uint32 = 7
    int64 = 8
    uint64 = 9
    float16 = 10
    bfloat16 = 11
    float32 = 12
    float64 = 13
    complex64 = 14
    complex128 = 15

    @property
    def itemsize(self) -> int:
        return carrier(self).itemsize

    def __repr__(self) -> str:
        return f"graphtree.{self.name}"

    def __str__(self) -> str:
        return self.name


AnyDType: TypeAlias = DType | DTypeLike

_CARRIERS = {each: np.dtype("uint16" if each is DType.bfloat16 else each.name) for each in DType}
_BY_NUMPY = {held: each for each, held in _CARRIERS.items() if each is not DType.bfloat16}
_FOR_PYTHON_NUMBERS = {"f": DType.float32, "i": DType.int32, "c": DType.complex64}


def carrier(dtype: DType) -> np.dtype[Any]:
    """The NumPy type that holds an element's bits."""
    return _CARRIERS[dtype]


def resolve(dtype: AnyDType) -> DType:
    if isinstance(dtype, DType):
        return dtype
    if isinstance(dtype, str) and dtype in DType.__members__:
        return DType[dtype]
    try:
        return _BY_NUMPY[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError):
        raise TypeError(f"{dtype!r} is no dtype; use one of {', '.join(DType.__members__)}") from None


def check_fits(value: object, dtype: DType) -> None:
    """Refuses an integer that would wrap round."""
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"expected a number, not {type(value).__name__}")
    if isinstance(value, int | np.integer) and "int" in dtype.name:
        limits = np.iinfo(carrier(dtype))
        if not limits.min <= int(value) <= limits.max:
            raise InvalidArgumentError(f"{value} does not fit in {dtype.name}")


def encode(data: object, dtype: AnyDType | None) -> tuple[NDArray[Any], DType]:
    """A row-major array of the elements' bits, and their type."""
    if dtype is not None:
        chosen = resolve(dtype)
    elif hasattr(data, "dtype") and isinstance(data.dtype, DType):
        chosen = data.dtype
    else:
        guess = np.asarray(data).dtype
        narrowed = None if hasattr(data, "dtype") else _FOR_PYTHON_NUMBERS.get(guess.kind)
        chosen = narrowed or resolve(guess)
    if chosen is not DType.bfloat16:
        return np.asarray(data, carrier(chosen), order="C"), chosen
    wide = np.asarray(data, np.float32, order="C")
    bits = wide.view(np.uint32).astype(np.uint64)
    nearest_even = (bits + np.uint64(0x7FFF) + (bits >> np.uint64(16) & np.uint64(1))) >> np.uint64(16)
    return np.where(np.isnan(wide), 0x7FC0, nearest_even).astype(np.uint16), chosen


def decode(bits: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if dtype is not DType.bfloat16:
        return bits
    wide = bits.astype(np.uint32)
    wide <<= np.uint32(16)
    return wide.view(np.float32)
