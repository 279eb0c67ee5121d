"""Runs a call both as Inductor would and by replay, and names the first op whose result differs."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

from graphtree._errors import MismatchError
from graphtree.torch import _native, _private
from graphtree.torch._program import Program
from graphtree.torch._source import Role, Statement
from graphtree.torch._steps import Buffer, Layout, Operand, Step, Trace, View, torch_device


def _bits(tensor: Any) -> Any:
    """A copy of the elements as bytes, so that NaNs and the two zeros compare exactly."""
    return tensor.detach().clone(memory_format=torch.contiguous_format).reshape(-1).view(torch.uint8)


def _written_views(step: Step) -> list[View]:
    views = [each.view for each in step.operands if each.is_written] + list(step.results.values())
    return [each for each in views if each.layout.span and each.buffer.is_defined]


class _Start:
    """What a call changes besides its results: some of its arguments, and the random generator."""

    def __init__(self, trace: Trace, arguments: list[Any]) -> None:
        self.trace, self.arguments = trace, arguments
        self.written = {view.buffer for step in trace.steps for view in _written_views(step)}
        self.memory = [
            Layout.of_bytes(each.size).tensor_at(self.tensor_of(each).data_ptr(), trace.device)
            for each in self.written
            if not each.is_made
        ]
        self.contents = [each.clone() for each in self.memory]
        self.generator = (
            torch.default_generator if trace.device < 0 else torch.cuda.default_generators[trace.device]
        )
        self.random_state = self.generator.get_state()

    def tensor_of(self, buffer: Buffer) -> Any:
        return buffer.constant if buffer.argument is None else self.arguments[buffer.argument]

    def restore(self) -> list[Any]:
        for memory, contents in zip(self.memory, self.contents, strict=True):
            memory.copy_(contents)
        self.generator.set_state(self.random_state)
        return list(self.arguments)

    def run(self, call: Callable[[list[Any]], Any]) -> tuple[Any, list[Any]]:
        """The call's results, and the bits of all that it has written."""
        results = call(self.restore())
        pairs = zip(results, self.trace.outputs, strict=True)
        defined = [each for each, view in pairs if isinstance(view, View) and view.buffer in self.written]
        return results, [_bits(each) for each in defined + self.memory]


def _run_step_by_step(trace: Trace, start: _Start) -> list[Any]:
    """The trace's outputs, with each buffer from PyTorch's allocator and no graph."""
    arguments, device = start.restore(), trace.device
    stream = _private.raw_stream(device) if device >= 0 else 0
    memory = {
        each: torch.empty(each.size, dtype=torch.uint8, device=torch_device(device))
        if each.is_made
        else start.tensor_of(each)
        for step in trace.steps
        for each in step.buffers
    }
    at = {buffer: tensor.data_ptr() for buffer, tensor in memory.items()}
    for step in trace.steps:
        numbers = {each: arguments[each.argument].item() for each in step.scalars}
        found = step.call(
            device, stream, [at[each.view.buffer] + each.start for each in step.operands], numbers
        )
        step.copy_results(device, found, at)
    return [_bits(each.layout.tensor_at(at[each.buffer], device)) for each in trace.outputs]


def _first_difference(program: Program, start: _Start) -> Step | None:
    """Lifts the trace again with a copy of what each step writes, and compares those."""
    steps, copies = [], {}
    for step in program.trace.steps:
        steps.append(step)
        for view in _written_views(step):
            copy = View(Buffer(view.layout.span), 0, view.layout)
            operands = [Operand(copy, True), Operand(view, False)]
            steps.append(Step(step.statement, Role.METHOD, torch.Tensor.copy_, tuple(operands), {}, operands))
            copies[copy] = step
    watched = dataclasses.replace(
        program.trace, steps=steps, outputs=list(copies), is_hidden=[False] * len(copies)
    )
    expected = _run_step_by_step(watched, start)
    replay = Program(watched, program.lane, program.name, start.restore()).replay
    for _ in range(2):  # A recording's first run does not use its graph.
        found = replay(start.restore())
        for step, ours, theirs in zip(copies.values(), found, expected, strict=True):
            if not torch.equal(_bits(ours), theirs):
                return step
    return None


def run_both_ways(
    program: Program,
    plain: Callable[[list[Any]], Any],
    arguments: list[Any],
    locate: Callable[[Statement], str],
) -> Any:
    """It gives Inductor's results, and leaves the arguments and the generator as Inductor would."""
    start = _Start(program.trace, list(arguments))
    _, found = start.run(program.replay)
    arguments.clear()
    results, expected = start.run(plain)
    differs = [not torch.equal(*pair) for pair in zip(found, expected, strict=True)]
    if not any(differs):
        return results
    results, again = start.run(plain)
    if not all(map(torch.equal, expected, again)):
        raise MismatchError(
            f"{program.name}: Inductor alone gives other values from one run to the next, so replay cannot be "
            "compared with it; try torch.use_deterministic_algorithms(True)"
        )
    otherwise = "agrees when each op is watched, but otherwise differs"
    try:
        step = _first_difference(program, start)
    except _native.Declined:  # There is no room for a copy of each op's result.
        step, otherwise = None, "differs"
    where = "first differs at"
    if step is None:
        outputs = [each.buffer for each in program.trace.outputs if isinstance(each, View)]
        buffers = [each for each in outputs if each in start.written] + [
            each for each in start.written if not each.is_made
        ]
        wrong = {buffer for buffer, is_wrong in zip(buffers, differs, strict=True) if is_wrong}
        step = next(
            each for each in program.trace.steps if wrong & {view.buffer for view in _written_views(each)}
        )
        where = f"{otherwise} no later than"
    start.run(plain)
    raise MismatchError(f"{program.name}: replay {where} {step.statement.op}, from {locate(step.statement)}")
