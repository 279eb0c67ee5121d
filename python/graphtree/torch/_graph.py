"""One graph that Inductor has compiled, with its parts, and the compilation that it came from."""

import collections
import itertools
import os
import weakref
from collections.abc import Iterable
from typing import Any

import torch

from graphtree.torch import _lanes, _native, _private
from graphtree.torch._lines import Lines
from graphtree.torch._part import Part
from graphtree.torch._report import GraphReport, Reason
from graphtree.torch._source import Obstacle, Source, Statement
from graphtree.torch._split import Call, Span, aliases_of_arguments, split

_LONGEST_REST = 4096
_numbers = itertools.count()
graphs: "weakref.WeakKeyDictionary[Graph, None]" = weakref.WeakKeyDictionary()
"""The live graphs, in the order of compilation."""


class Compilation:
    """What Dynamo has handed over at once: a graph for inference, or a forward and its backward."""

    def __init__(self, module: Any, verifies: bool) -> None:
        self.number, self.lines, self.verifies = next(_numbers), Lines(module), verifies
        self.graphs: weakref.WeakSet[Graph] = weakref.WeakSet()
        self._weights: dict[int, weakref.ref[Any]] = {}
        self._earlier_weights: set[int] = set()
        self._calls_to_sit_out = self._latest_rest = 0

    def watch(self, arguments: list[Any]) -> None:
        """Compiled code outlives a model, so it is the death of a weight's storage that frees the recordings.

        A weak reference to the weight itself would make `swap_tensors` fail. A weight that has outlived one
        storage may get a new one in every step, so it is not watched again.
        """
        known = self._weights.keys() | self._earlier_weights
        for each in arguments:
            if isinstance(each, torch.nn.Parameter) and id(each) not in known:
                self._weights[id(each)] = weakref.ref(each.untyped_storage(), self._forget)

    def rest(self) -> None:
        """Stops replay for a while, and for longer each time, since running out of memory on every step is slow.

        The forward rests too, so that its saved activations are PyTorch's own.
        """
        self._calls_to_sit_out = self._latest_rest = min(2 * self._latest_rest + 2, _LONGEST_REST)
        for part in [part for each in list(self.graphs) for part in each.parts]:
            part.forget_replays()

    def sits_out(self) -> bool:
        """Whether this call of a part falls in a rest."""
        is_resting = self._calls_to_sit_out > 0
        self._calls_to_sit_out -= is_resting
        return is_resting

    def _forget(self, _: object) -> None:
        self._earlier_weights = set(self._weights)
        self._weights.clear()
        for each in list(self.graphs):
            each.forget()
        _lanes.trim(keeps_recordings=True)


def _device_of(compiled: _private.Compiled) -> int:
    if compiled.device_types <= {"cpu"}:
        return -1
    if compiled.device_types <= {"cpu", "cuda"} and len(compiled.device_indices) == 1:
        if (allocator := torch.cuda.get_allocator_backend()) != "native":
            raise Obstacle(
                f"PyTorch's allocator is {allocator}, which does not let graphtree place an op's memory"
            )
        return int(next(iter(compiled.device_indices)))
    raise Obstacle("it uses several devices, or one that is neither cuda nor cpu")


def _out_of_the_pool(results: Iterable[Any], candidates: Iterable[int]) -> list[Any]:
    """Copies those results that the pool has lent. What shared a storage, or was one tensor, still is."""
    found = list(results)
    storages: dict[int, Any] = {}
    copies: dict[int, tuple[Any, Any]] = {}  # Each also keeps its original, so that no id is used twice.
    for index in candidates:
        value = found[index]
        address = value.untyped_storage().data_ptr() if isinstance(value, torch.Tensor) else 0
        if not _native.is_lent(address):
            continue
        if address not in storages:
            storages[address] = value.untyped_storage().clone()
        if id(value) not in copies:
            whole = value.new_empty(0).set_(storages[address])
            copies[id(value)] = (
                value,
                _private.reinterpret(whole, tuple(value.shape), value.stride(), value.storage_offset()),
            )
        found[index] = copies[id(value)][1]
    return found


def _with_ordinary_gradients(source: Source, call: Call) -> Call:
    """Inductor may compute a gradient in the place of a saved activation, which the pool has only lent."""
    aliases = aliases_of_arguments(source)
    may_be_lent = [index for index, each in enumerate(source.results) if source.locals_in(each) & aliases]
    return (lambda values: _out_of_the_pool(call(values), may_be_lent)) if may_be_lent else call


class Graph:
    def __init__(self, compilation: Compilation, compiled: _private.Compiled) -> None:
        self.compilation, self.compiled, self.verifies = compilation, compiled, compilation.verifies
        self.name = f"{compiled.kind} {compilation.number}"
        self.parts: list[Part] = []
        self.source: Source | None = None
        self.refusals: collections.Counter[str] = collections.Counter()
        self._obstacle = ""
        graphs[self] = None
        compilation.graphs.add(self)
        try:
            if os.environ.get("GRAPHTREE_REPLAY") == "0":
                raise Obstacle("replay is off")
            self.source = Source(compiled.source, compiled.call, _device_of(compiled))
            self.leave_out({})
        except Exception as error:  # noqa: BLE001 (Inductor alone would run this graph)
            self._obstacle = (
                str(error) if isinstance(error, Obstacle) else f"graphtree cannot read it: {error!r}"
            )
            self.source, self.parts = None, []
            compiled.replace_call(self._run_plainly)

    def _run_plainly(self, arguments: list[Any]) -> Any:
        _lanes.plain_calls["unreplayed"] += 1
        results = self.compiled.call(arguments)
        return _out_of_the_pool(results, range(len(results))) if self.compiled.kind == "backward" else results

    def leave_out(self, obstacles: dict[Statement, str]) -> None:
        """Cuts the graph into parts again, around those statements too."""
        source, parts = self.source, []
        assert source is not None

        def make_part(span: Span) -> Part:
            parts.append(Part(self, source, span))
            return parts[-1]

        for statement, reason in obstacles.items():
            statement.obstacle = reason
        is_saved = self.compiled.is_saved
        call = split(
            source,
            is_saved if len(is_saved) == len(source.results) else [False] * len(source.results),
            make_part,
        )
        self.forget()
        self.parts = parts
        if self.compiled.kind == "backward":
            call = _with_ordinary_gradients(source, call)
        self.compiled.replace_call(call if parts else self._run_plainly)

    def forget(self) -> None:
        for each in self.parts:
            each.forget()

    def watch(self, arguments: list[Any]) -> None:
        self.compilation.watch(arguments)

    def rest(self) -> None:
        self.compilation.rest()

    def sits_out(self) -> bool:
        return self.compilation.sits_out()

    def count_refusal(self, reason: str) -> None:
        _lanes.plain_calls["unreplayed"] += 1
        self.refusals[reason] += 1

    def locate(self, statement: Statement) -> str:
        assert self.source is not None
        return self.compilation.lines.find(statement.op, self.source.lines, statement.line)

    def report(self) -> GraphReport:
        here = self.compilation.lines.first
        outside = [each for each in self.source.statements if each.obstacle] if self.source else []
        reasons = [Reason(self._obstacle, here)] if self._obstacle else []
        reasons += [Reason(f"{each.op} {each.obstacle}".strip(), self.locate(each)) for each in outside]
        reasons += [
            Reason(f"{count} call{'s' * (count > 1)} ran without replay, because {why}", here)
            for why, count in self.refusals.items()
        ]
        totals: collections.Counter[str] = collections.Counter()
        for program in [program for part in self.parts for program in part.programs]:
            counts = program.counts()
            totals.update(counts | {"lifted_sections": counts["lifted_sections"] - counts["tapes"]})
            draws = [step.statement for step in program.trace.steps if step.is_random]
            if program.trace.device >= 0:
                reasons += [
                    Reason(f"{each.op} draws random numbers outside the graph", self.locate(each))
                    for each in draws
                ]
            if program.trace.device >= 0 and counts["recaptured_sections"] + counts["direct_sections"] > len(
                draws
            ):
                reasons.append(Reason(program.reason, here))
        rungs = totals["lifted_sections"], totals["recaptured_sections"], totals["direct_sections"]
        return GraphReport(
            self.name,
            here,
            len(self.parts),
            totals["replays"],
            *rungs,
            len(outside),
            tuple(dict.fromkeys(reasons)),
        )
