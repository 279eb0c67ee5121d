"""The streams that PyTorch has used, each with its pool, and when their memory is given back."""

import collections
import dataclasses
import os
import threading

import torch

from graphtree import _reports
from graphtree.torch import _cache, _native, _private

_native.connect(_private)
_lanes: dict[tuple[int, int], _native.Lane] = {}
_lock = threading.RLock()

plain_calls: collections.Counter[str] = collections.Counter()
"""The calls that never reached a lane, as "warmups" and "unreplayed"."""

lifting: set[int] = set()
"""The threads that are capturing. No memory may be freed under them."""


def _empty_pytorch_cache() -> bool:
    before = torch.cuda.memory_reserved()
    _cache.empty()
    return bool(torch.cuda.memory_reserved() < before)


def lane_for(device: int, stream: int) -> _native.Lane:
    with _lock:
        if (device, stream) not in _lanes:
            if device >= 0 and all(each < 0 for each, _ in _lanes):
                _private.watch_out_of_memory(lambda *details: trim(keeps_recordings=False))
            # PyTorch's own streams have small numbers, and any other is numbered by its handle.
            is_external = device >= 0 and 0 != stream == torch.cuda.current_stream(device).stream_id
            _lanes[device, stream] = _native.Lane(device, stream, is_external, _empty_pytorch_cache)
        return _lanes[device, stream]


def all_lanes() -> list[_native.Lane]:
    return list(_lanes.values())


def trim(*, keeps_recordings: bool) -> None:
    """Gives the pools' idle memory back. A finalizer may call this, so it skips a lane that is in use."""
    if not keeps_recordings:
        _native.drop_spares()
    for lane in all_lanes():
        if lane.is_external and _private.raw_stream(lane.device) != lane.native:
            continue
        if lane.device < 0 or not (lifting or _private.is_capturing()):
            lane.try_to_trim(keeps_recordings)


def statistics() -> _reports.Statistics:
    counts = [lane.statistics() for lane in all_lanes()] + [{**plain_calls, "calls": plain_calls.total()}]
    names = [field.name for field in dataclasses.fields(_reports.Statistics)]
    combine = {name: max if name in ("order_depth", "order_width") else sum for name in names}
    return _reports.Statistics(
        **{name: combine[name]([each.get(name, 0) for each in counts]) for name in names}
    )


def _recover_in_child() -> None:
    global _lock
    _lock = threading.RLock()
    for lane in all_lanes():
        lane.recover_in_child()


os.register_at_fork(after_in_child=_recover_in_child)
