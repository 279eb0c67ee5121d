"""Works with PyTorch's caching allocator: its private pools, emptying it, and learning when it is emptied."""

import contextlib
import functools
from typing import Any

import torch

from graphtree.torch import _native, _private

ONE_BYTE = (1,), (1,), torch.uint8
"""The arguments of the smallest allocation."""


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


def empty() -> None:
    """Unlike `torch.cuda.empty_cache`, it leaves graphtree's pools awake."""
    _native.without_sleep(_private.empty_cache)


def _place_tripwire(device: int) -> None:
    """If this fails, the pools still give way once PyTorch has raised OutOfMemoryError."""
    with contextlib.suppress(RuntimeError):
        pool = new_pool(_native.TRIPWIRE_ALLOCATOR)
        try:
            _native.run_in_pool(device, pool, functools.partial(_private.empty_on_cuda, *ONE_BYTE))
        finally:
            _private.release_pool(device, pool)


_native.connect_tripwire(_place_tripwire)
