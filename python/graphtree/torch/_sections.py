"""Makes a section of a captured function out of a step. Steps that do the same work share one."""

import functools
from collections.abc import Hashable
from typing import Any

from graphtree.torch import _native, _placing, _private
from graphtree.torch._source import Obstacle, Role
from graphtree.torch._steps import Buffer, Operand, Scalar, Step

# A section on the second rung is captured again whenever its addresses change, and each time leaves a pool's
# object behind. After this many for each of its steps, it runs between graphs.
_MOST_RECAPTURES = 256


class Section:
    def __init__(
        self, step: Step, placement: _placing.Placement, lane: _native.Lane, scalars: list[Scalar]
    ) -> None:
        self.step, self.placement, self.device = step, placement, lane.device
        self.scalars = sorted(step.scalars, key=scalars.index)
        self.writes_destination = False
        """One of the results that it places lies in memory of PyTorch's, except while it is being lifted."""
        self.step_count = 0
        self._is_in_body = False
        self._recaptures = 0
        dtypes = {scalars.index(each): each.dtype for each in self.scalars}
        self._native = _native.Section(lane, step.statement.op, self._run, step.code, dtypes, step.is_random)
        if step.cpp_function:
            arguments = [
                (step.operands.index(each), each.view.offset - each.start)
                if isinstance(each, Operand)
                else (-1, each)
                for each in step.args
            ]
            self._native.call_directly(step.cpp_function, arguments)

    def add_to(self, body: _native.Body, step: Step, at: dict[Buffer, int]) -> None:
        scratch = [(body.allocate(size), size, True) for size in self.placement.scratch]
        ranges = [(at[each.view.buffer] + each.start, each.size, each.is_written) for each in step.operands]
        self._is_in_body = True
        try:
            body.run(self._native, ranges + [(at[each], each.size, True) for each in step.made] + scratch)
        finally:
            self._is_in_body = False
        for address, _, _ in scratch:
            body.free(address)

    def _run(self, stream: int, addresses: list[int], numbers: list[Any]) -> None:
        step, device, rest = self.step, self.device, addresses[len(self.step.operands) :]
        call = functools.partial(
            step.call,
            device,
            stream,
            addresses,
            dict(zip(self.scalars, numbers, strict=True)) if numbers else {},
        )
        with _placing.on_stream(device, stream):
            if device < 0 or not _private.is_capturing():
                step.copy_results(device, call(), dict(zip(step.made, rest, strict=False)))
                return
            self._recaptures += not self._is_in_body and bool(self.placement.sizes)
            # PyTorch's allocator cannot have two blocks at one address.
            if not self._is_in_body and (
                self.writes_destination or self._recaptures > _MOST_RECAPTURES * self.step_count
            ):
                raise Obstacle("it cannot be captured again")
            _placing.run_placed(step, self.placement, device, call, rest)


def first_alike(steps: list[Step]) -> dict[Step, Step]:
    """For each step, the first that does the same work."""
    firsts: dict[Hashable, Step] = {}
    return {step: firsts.setdefault(step.describe(), step) for step in steps}


class CannotCapture(Exception):
    """Some steps cannot be captured. Its argument has the reason for each."""


class _Rehearsed(Exception):
    """It ends a body that only rehearses."""


def find_placements(firsts: dict[Step, Step], lane: _native.Lane) -> dict[Step, _placing.Placement]:
    """Rehearses the first op of each kind, and gives a placement for the first step of each kind."""
    placements = dict.fromkeys(firsts.values(), _placing.Placement())
    pending = [
        step for step in placements if lane.device >= 0 and step.role is Role.OP and not step.is_random
    ]
    failures: dict[Step, Exception] = {}

    def rehearse(body: _native.Body) -> None:
        with _placing.on_stream(lane.device, body.native):
            while pending:
                step = pending.pop()
                try:
                    placements[step] = _placing.rehearse(step, lane.device, body)
                except Exception as error:
                    failures[step] = error
                    raise
        raise _Rehearsed

    while pending:
        left = len(pending)
        try:
            _native.Function(lane, "rehearsal", rehearse, [], 0, []).lift([], [])
        except (RuntimeError, _Rehearsed):
            if len(pending) == left:
                raise
    for error in failures.values():
        if isinstance(error, _private.OutOfMemoryError):
            raise error
    if failures:
        reasons = {
            step: f"cannot be captured: {str(error).splitlines()[0]}" for step, error in failures.items()
        }
        raise CannotCapture(
            {step.statement: reasons[first] for step, first in firsts.items() if first in reasons}
        )
    return placements
