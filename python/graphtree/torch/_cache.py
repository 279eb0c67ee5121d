"""Works with PyTorch's caching allocator: its private pools, emptying it, and learning when it is emptied."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch

from graphtree.torch import _native, _private


@functools.cache
def _allocator(functions: tuple[int, int]) -> Any:
    allocator = _private.custom_allocator(*functions)
    _native.keep_forever(allocator)
    return allocator


def new_pool(functions: tuple[int, int] = _native.ALLOCATOR) -> tuple[int, int]:
    """A pool's destructor ends the process if any other pool is in use, so its small object is never freed."""
    pool = _private.MemPool(_allocator(functions), no_split=True)
    _native.keep_forever(pool)
    identity: tuple[int, int] = pool.id
    return identity


def run_in_pool(device: int, pool: tuple[int, int], work: Callable[[], object]) -> None:
    _private.begin_pool(device, pool)
    try:
        work()
    finally:
        _private.end_pool(device, pool)
        _private.release_pool(device, pool)


def allocate_a_byte() -> int:
    """It is freed at once, and gives its address."""
    return int(_private.empty_on_cuda((1,), (1,), torch.uint8).data_ptr())


def empty() -> None:
    """Unlike `torch.cuda.empty_cache`, it leaves graphtree's pools awake."""
    _native.without_sleep(_private.empty_cache)


def _place_tripwire(device: int) -> None:
    """If this fails, the pools still give way once PyTorch has raised OutOfMemoryError."""
    with contextlib.suppress(RuntimeError):
        pool = new_pool(_native.TRIPWIRE_ALLOCATOR)
        try:
            run_in_pool(device, pool, allocate_a_byte)
        finally:
            _private.release_pool(device, pool)


_native.connect_tripwire(_place_tripwire)
