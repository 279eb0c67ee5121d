"""Works with PyTorch's caching allocator: its private pools, emptying it, and learning when it is emptied."""

import contextlib
import ctypes
import functools

import torch

from graphtree.torch import _native, _private

_RELAXED = 2  # CU_STREAM_CAPTURE_MODE_RELAXED

ONE_BYTE = (1,), (1,), torch.uint8
"""The arguments of the smallest allocation."""


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def new_pool(functions: tuple[int, int] = _native.ALLOCATOR) -> tuple[int, int]:
    """A pool's destructor ends the process if any other pool is in use, so its small object is never freed.

    Each has an allocator of its own, because one cannot have two segments at the same address.
    """
    allocator = _private.custom_allocator(*functions)
    pool = _private.MemPool(allocator, no_split=True)
    _native.keep_forever((pool, allocator))
    identity: tuple[int, int] = pool.id
    return identity


def empty() -> None:
    """Unlike `torch.cuda.empty_cache`, it leaves graphtree's pools awake."""
    _native.without_sleep(_private.empty_cache)


def empty_during_a_capture() -> None:
    """Freeing real memory would break this thread's capture, unless the thread's mode is relaxed."""
    exchange, mode = _driver().cuThreadExchangeStreamCaptureMode, ctypes.c_int(_RELAXED)
    exchange(ctypes.byref(mode))
    try:
        empty()
    finally:
        exchange(ctypes.byref(mode))


def _place_tripwire(device: int) -> None:
    """If this fails, the pools still give way once PyTorch has raised OutOfMemoryError."""
    with contextlib.suppress(RuntimeError):
        pool = new_pool(_native.TRIPWIRE_ALLOCATOR)
        try:
            _native.run_in_pool(device, pool, functools.partial(_private.empty_on_cuda, *ONE_BYTE))
        finally:
            _private.release_pool(device, pool)


_native.connect_tripwire(_place_tripwire)
