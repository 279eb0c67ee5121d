"""Lifts a trace: it becomes a captured function with one section for each step."""

import dataclasses
from typing import Any

from graphtree.torch import _cache, _native, _placing
from graphtree.torch._outputs import Outputs
from graphtree.torch._sections import Section, find_placements, first_alike
from graphtree.torch._steps import Buffer, Step, Trace


def _with_draws_first(steps: list[Step]) -> list[Step]:
    """A random op runs between graphs. Inductor's one draw of seeds needs nothing, so it need not split one."""
    first: list[Step] = []
    touched: set[Buffer] = set()
    for step in steps:
        if step.is_random and any(each in touched or not each.is_made for each in step.buffers):
            break
        if step.is_random:
            first.append(step)
        else:
            touched.update(step.buffers)
    return first + [step for step in steps if not (step.is_random and step in first)]


class _Body:
    """The captured function's body. It is apart from Program so that nothing here leads back to the function."""

    def __init__(
        self, sections: dict[Step, Section], inputs: list[Buffer], loans: list[Buffer], device: int
    ) -> None:
        self.sections, self.inputs, self.loans, self.device = sections, inputs, loans, device
        kept = {*inputs, *loans}
        last_users = {buffer: each for each in sections for buffer in each.buffers if buffer not in kept}
        self.freed_after: dict[Step, list[Buffer]] = {}
        for buffer, step in last_users.items():
            self.freed_after.setdefault(step, []).append(buffer)

    def __call__(self, body: _native.Body) -> None:
        at = dict(zip(self.inputs, body.inputs, strict=True))
        with _placing.on_stream(self.device, body.native):
            for step, section in self.sections.items():
                for buffer in step.buffers:
                    if buffer not in at:
                        at[buffer] = body.allocate(buffer.size)
                section.add_to(body, step, at)
                for buffer in self.freed_after.get(step, ()):
                    body.free(at[buffer])
        for index, buffer in enumerate(self.loans):
            body.name_result(index, at[buffer], buffer.size)


class Program:
    """It raises CannotCapture if some steps must be left out, and any other error if the trace is of no use."""

    def __init__(self, trace: Trace, lane: _native.Lane, name: str, arguments: list[Any]) -> None:
        self.trace, self.lane, self.name = trace, lane, name
        self._outputs = Outputs(trace)
        self._steps = _with_draws_first(trace.steps)
        if trace.device >= 0:
            _cache.empty()  # The first call's temporaries are cached there, and the pool will need room.
            _placing.check_allocator(trace.device)
        self._firsts = first_alike(self._steps)
        placements = find_placements(self._firsts, lane)
        places_destination = self._lift(placements, arguments, False)
        if places_destination and self.counts()["recaptured_sections"]:
            self._lift(placements, arguments, True)

    def counts(self) -> dict[str, int]:
        return self.lane.statistics(self.replay.function)

    def _lift(self, placements: dict[Step, _placing.Placement], arguments: list[Any], copies: bool) -> bool:
        """With `copies`, no op allocates a destination. It says whether any does."""
        outputs, destinations = self._outputs, set(self._outputs.destinations)
        scalars = list(dict.fromkeys(each for step in self._steps for each in step.scalars))
        shared: dict[tuple[Step, bool], Section] = {}
        sections, placed = {}, set()
        for step, first in self._firsts.items():
            placement = placements[first]
            own = destinations.intersection(step.made) if placement.owners else set()
            kind = first, bool(own)
            if kind not in shared:
                chosen = dataclasses.replace(placement, owners=()) if own and copies else placement
                shared[kind] = Section(first, chosen, self.lane, scalars)
                shared[kind].writes_destination = bool(own and not copies)
            sections[step] = shared[kind]
            sections[step].step_count += 1
            placed |= own
        used = dict.fromkeys(buffer for step in self._steps for buffer in step.buffers if buffer.size)
        inputs = [each for each in used if not each.is_made or each in destinations]
        flags = [
            _native.DESTINATION * (each in placed)
            | _native.DONATED * (each.argument is not None and each not in outputs.views_of)
            for each in inputs
        ]
        function = _native.Function(
            self.lane,
            self.name,
            _Body(sections, inputs, outputs.loans, self.trace.device),
            [(each.size, flag) for each, flag in zip(inputs, flags, strict=True)],
            len(outputs.loans),
            [each.dtype for each in scalars],
        )
        self.replay = _native.Replay(
            function,
            constants=outputs.constants,
            destinations=outputs.blanks(self.trace.device),
            spare_sizes=list(outputs.spares.values()),
            loans=[outputs.loan_form(each) for each in outputs.loans],
            views=outputs.views,
            operands=[outputs.index_of[each] for each in inputs],
            donations={
                index: outputs.loan_form(inputs[index])
                for index, flag in enumerate(flags)
                if flag & _native.DONATED
            },
            scalars=[each.argument for each in scalars],
            outputs=outputs.indices,
        )
        self.reason = self.replay.lift(arguments)
        """Why a section went down a rung, if one did."""
        return bool(placed)
