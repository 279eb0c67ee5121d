"""Decides where an op's own allocations lie while it is captured: its results, and its workspaces.

PyTorch asks a pluggable allocator only for whole segments. In a new pool that never splits a segment, each
allocation is one such request. A rehearsal shows which request becomes which result.
"""

import contextlib
import dataclasses
import functools
import threading
import traceback
from collections.abc import Callable
from typing import Any

import torch

from graphtree.torch import _cache, _native, _private
from graphtree.torch._source import Obstacle
from graphtree.torch._steps import Buffer, Step

_AS_IT_IS = contextlib.nullcontext()
_checking = threading.RLock()  # All checks use one address, where PyTorch cannot have two blocks.
_SMALL_SEGMENT = 2 << 20  # What PyTorch asks for, to hold anything up to 1 MiB.


@dataclasses.dataclass(frozen=True)
class Placement:
    sizes: tuple[int, ...] = ()
    """Of the segments that the op asks for, in order."""
    owners: tuple[tuple[int, int], ...] = ()
    """Pairs of a segment and the index in the step's `made` of the buffer that takes its place.

    Any other segment is a temporary of its full size. If there are no pairs, the results are copied from those.
    """

    @functools.cached_property
    def scratch(self) -> list[int]:
        owned = dict(self.owners)
        return [size for index, size in enumerate(self.sizes) if index not in owned]


def on_stream(device: int, stream: int) -> contextlib.AbstractContextManager[Any]:
    is_current = device < 0 or _private.raw_stream(device) == stream
    return _AS_IT_IS if is_current else torch.cuda.stream(torch.cuda.ExternalStream(stream, device))


@functools.cache
def _empty_pool(device: int) -> tuple[int, int]:
    """The pool of the current device in which every allocation is refused."""
    return _cache.new_pool()


def _run_in_new_pool(device: int, segments: _native.Segments, work: Callable[[], None]) -> None:
    """`work` must keep none of the tensors that it makes."""
    pool = _cache.new_pool()
    _private.clear_blas_workspaces()  # So a product asks for a workspace of its own.
    try:
        with segments:
            _native.run_in_pool(device, pool, work)
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)
        raise
    finally:
        _private.clear_blas_workspaces()
        _private.release_pool(device, pool)
        # This makes PyTorch forget the segments. While a pool is in use, torch 2.11 leaves its real memory alone.
        _native.run_in_pool(device, _empty_pool(device), _cache.empty_during_a_capture)


def check_allocator(device: int) -> None:
    """Raises unless this thread's allocations can be placed now."""
    found: list[int] = []
    segments = _native.Segments(planned=[(_SMALL_SEGMENT, _SMALL_SEGMENT)])
    with _checking, contextlib.suppress(RuntimeError):
        _run_in_new_pool(
            device, segments, lambda: found.append(_private.empty_on_cuda(*_cache.ONE_BYTE).data_ptr())
        )
    if found != [_SMALL_SEGMENT]:
        raise Obstacle("PyTorch's allocator does not let graphtree place an op's memory")


def rehearse(step: Step, device: int, body: _native.Body) -> Placement:
    """Captures the op once, on memory of the body's. A failure leaves the capture broken."""
    at = {each: body.allocate(each.size) for each in {operand.view.buffer for operand in step.operands}}
    source = _native.Segments(body=body)
    storages: dict[Buffer, int] = {}

    def work() -> None:
        found = step.call(
            device, body.native, [at[each.view.buffer] + each.start for each in step.operands], {}
        )
        for index, view in step.results.items():
            if view.layout.fits(found[index]) and found[index].untyped_storage().nbytes() == view.buffer.size:
                storages[view.buffer] = found[index].data_ptr() - view.offset

    before = _private.count_allocations(device)
    _run_in_new_pool(device, source, work)
    segments = source.given()
    # A result is smaller than its segment, so it cannot take the place of one that was used twice.
    has_reused = _private.count_allocations(device) - before != len(segments)
    for address in [*at.values(), *segments]:
        body.free(address)
    order = list(segments)
    if has_reused or any(storages.get(each) not in segments for each in step.made):
        return Placement(tuple(segments.values()))
    owners = tuple((order.index(storages[each]), index) for index, each in enumerate(step.made))
    return Placement(tuple(segments.values()), owners)


def run_placed(
    step: Step, placement: Placement, device: int, call: Callable[[], list[Any]], addresses: list[int]
) -> None:
    """Captures the op. `addresses` has those of its results' buffers, and then those of its temporaries."""
    if not placement.sizes and not step.results:
        _native.run_in_pool(device, _empty_pool(device), call)
        return
    made, owners = dict(zip(step.made, addresses, strict=False)), dict(placement.owners)
    scratch = iter(addresses[len(made) :])
    places = [addresses[owners[i]] if i in owners else next(scratch) for i in range(len(placement.sizes))]
    segments = _native.Segments(planned=list(zip(placement.sizes, places, strict=True)))

    def work() -> None:
        found = call()
        is_same = segments.went_as_planned() and all(
            view.layout.fits(found[index]) and found[index].data_ptr() == made[view.buffer] + view.offset
            for index, view in (step.results.items() if owners else ())
        )
        if not is_same:
            raise Obstacle("it allocates in another way than it did before")
        if not owners:
            step.copy_results(device, found, made)

    _run_in_new_pool(device, segments, work)
