"""Takes the calls of a span that no replay fits yet: it traces one, and lifts the trace at the next."""

import dataclasses
import threading
from typing import Any, Protocol

import torch

from graphtree.torch import _lanes, _native, _private, _verify
from graphtree.torch._program import Program
from graphtree.torch._sections import CannotCapture
from graphtree.torch._source import Role, Source, Statement
from graphtree.torch._split import Span
from graphtree.torch._steps import Trace
from graphtree.torch._trace import Tracer

MOST_PROGRAMS = 128
_MOST_SIGHTINGS = 4096


class Owner(Protocol):
    """The graph that a part belongs to."""

    name: str
    verifies: bool

    def leave_out(self, obstacles: dict[Statement, str]) -> None: ...
    def count_refusal(self, reason: str) -> None: ...
    def watch(self, arguments: list[Any]) -> None: ...
    def rest(self) -> None: ...
    def sits_out(self) -> bool: ...
    def locate(self, statement: Statement) -> str: ...


@dataclasses.dataclass
class _Traced:
    trace: Trace
    thread: int


class Part(_native.Dispatcher):
    def __init__(self, owner: Owner, source: Source, span: Span) -> None:
        calls_libraries = source.device >= 0 and any(Role.OP in each.form.roles for each in span.statements)
        super().__init__(source.device, calls_libraries=calls_libraries, hides_results=any(span.is_hidden))
        self.owner, self.source, self.span = owner, source, span
        self.known: dict[bytes, _Traced | Program | str] = {}
        """For each key, its trace, its program, or why it has neither."""
        self._seen_once: set[bytes] = set()
        self._lock = threading.Lock()

    @property
    def programs(self) -> list[Program]:
        return [each for each in list(self.known.values()) if isinstance(each, Program)]

    def forget(self) -> None:
        self.forget_replays()
        self.known.clear()
        self._seen_once.clear()

    def refuse(self, reason: str, arguments: list[Any]) -> Any:
        self.owner.count_refusal(reason)
        return self.span.call(arguments)

    def run_without_room(self, arguments: list[Any], rests: bool) -> Any:
        if rests:
            self.owner.rest()
        return self.refuse("there was no room for its recording, or for all its results at once", arguments)

    def on_own_device(self, arguments: list[Any]) -> Any:
        with torch.cuda.device(self.source.device):
            return self(arguments)

    def miss(self, key: bytes, stream: int, arguments: list[Any]) -> Any:
        if self.owner.sits_out():
            return self.run_without_room(arguments, rests=False)
        if not self._lock.acquire(blocking=False):
            return self.refuse("another thread was tracing or lifting it", arguments)
        try:
            known = self.known.get(key)
            if isinstance(known, _Traced) and known.thread == threading.get_ident():
                known = self._lift(key, stream, known.trace, arguments)
            elif not isinstance(known, Program | str):
                return self._trace(key, stream, arguments)
        finally:
            self._lock.release()
        if known is None:
            return self.run_without_room(arguments, rests=True)
        if isinstance(known, str):
            return self.refuse(known, arguments)
        try:
            if self.owner.verifies:
                return _verify.run_both_ways(known, self.span.call, arguments, self.owner.locate)
            self.replays[key] = known.replay
            return known.replay(arguments)
        except _native.Declined as declined:
            rests = declined.had_no_room
        return self.run_without_room(arguments, rests)

    def _trace(self, key: bytes, stream: int, arguments: list[Any]) -> Any:
        if key not in self.known and len(self.known) >= MOST_PROGRAMS:
            return self.refuse(f"it already has {MOST_PROGRAMS} shapes", arguments)
        # A size that changes on every call is not worth tracing.
        if self.known and key not in self.known and key not in self._seen_once:
            if len(self._seen_once) >= _MOST_SIGHTINGS:
                self._seen_once.clear()
            self._seen_once.add(key)
            return self.refuse("it had not seen these sizes before", arguments)
        # Libraries set themselves up for each thread, so a trace is lifted by the thread that made it. If
        # another thread has made one already, this one may not come back either.
        kept = list(arguments) if key in self.known else None
        if self.source.device >= 0 and not self.known:
            _private.clear_blas_workspaces()  # Each thread has one, and a backward runs on another thread.
            _private.empty_cache()
        tracer = Tracer(self.source, self.span)
        with _private.without_dispatch_modes():  # One that comes this far only looks for custom ops.
            results, trace = tracer.run(arguments)
        _lanes.plain_calls["warmups"] += 1
        if tracer.obstacles:
            self.owner.leave_out(tracer.obstacles)
            return results
        if any(trace.is_hidden) and _private.has_saved_tensor_hooks():  # They show the user what is saved.
            trace.is_hidden = [False] * len(trace.is_hidden)
        self.known[key] = _Traced(trace, threading.get_ident())
        if kept is not None:
            self._lift(key, stream, trace, kept)
        return results

    def _lift(self, key: bytes, stream: int, trace: Trace, arguments: list[Any]) -> Program | str | None:
        """It gives None if memory was short. The trace then stays, for a later call."""
        made: Program | str | None
        _lanes.lifting.add(threading.get_ident())
        try:
            made = Program(trace, _lanes.lane_for(trace.device, stream), self.owner.name, arguments)
        except CannotCapture as error:
            self.owner.leave_out(error.args[0])
            made = "an op had just been found that cannot be captured"
        except _private.OutOfMemoryError:
            made = None
        except Exception as error:  # noqa: BLE001 (Inductor alone would run this call)
            made = f"it could not be lifted: {error}"
        finally:
            _lanes.lifting.discard(threading.get_ident())
        _native.keep_tripwire(trace.device)
        if made is not None:
            self.known[key] = made
        if isinstance(made, Program):
            self.owner.watch(arguments)
        else:
            _lanes.trim(keeps_recordings=True)
        return made
