"""Cuts a graph's function into the parts that can be replayed, and the statements that run between them."""

import ast
import dataclasses
import itertools
import types
from collections.abc import Callable, Iterable
from typing import Any

from graphtree.torch._source import WORK, Source, Statement
from graphtree.torch._syntax import parse_in_place

Call = Callable[[list[Any]], Any]


@dataclasses.dataclass
class Span:
    """Statements in a row that can all be replayed, as a function of its own."""

    arguments: list[str]
    statements: list[Statement]
    results: list[ast.expr]
    is_hidden: list[bool]
    """For each result, whether it is out of reach of the user's code."""
    call: Call


def _aliased_names(source: Source, names: Iterable[str]) -> set[str]:
    """Those names, and every earlier one whose memory they may share."""
    found = set(names)
    for each in reversed(source.statements):
        if each.form.may_alias and each.writes & found:
            found |= each.reads
    return found


def aliases_of_arguments(source: Source) -> set[str]:
    """The arguments, and every later name that may share their memory."""
    found = set(source.arguments)
    for each in source.statements:
        if each.form.may_alias and not found.isdisjoint(each.reads):
            found |= each.writes
    return found


def _visible_names(source: Source, is_saved: list[bool]) -> set[str]:
    shown = [
        source.locals_in(each) for each, saved in zip(source.results, is_saved, strict=True) if not saved
    ]
    shown += [each.reads for each in source.statements if each.obstacle is not None]
    return _aliased_names(source, itertools.chain(*shown))


def _code(text: str) -> list[ast.stmt]:
    return ast.parse(text).body


def _code_of(statements: Iterable[Statement]) -> list[ast.stmt]:
    return parse_in_place((each.line, each.text) for each in statements)


def _listed(names: Iterable[str]) -> str:
    return f"[{', '.join(names)}]"


def _define(source: Source, arguments: list[str], body: list[ast.stmt], **parts: Call) -> Call:
    """A function like Inductor's own. It keeps their lines, so that a traceback shows the real code."""
    parameters = "".join(f", {name}" for name in parts)
    scope = f"torch.cuda._DeviceGuard({source.device})" if source.device >= 0 else "memoryview(b'')"
    module = ast.parse(
        f"def call(args{parameters}):\n {_listed(arguments)} = args\n args.clear()\n with {scope}:\n  pass"
    )
    function = module.body[0]
    assert isinstance(function, ast.FunctionDef) and isinstance(function.body[-1], ast.With)
    if source.device >= 0:
        function.body[-1].body = body
    else:
        function.body[-1:] = body
    code = compile(module, source.filename, "exec")
    (inner,) = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return types.FunctionType(inner, source.namespace, "call", tuple(parts.values()))


def _spread_obstacles(source: Source) -> None:
    """Taking an element of an op's results belongs with the op."""
    outside: set[str] = set()
    for each in source.statements:
        node = each.form.node
        is_element = isinstance(node, ast.Assign) and isinstance(node.value, ast.Subscript)
        if each.obstacle is None and is_element and each.reads & outside:
            each.obstacle = ""
        if each.obstacle is None:
            outside -= each.writes
        else:
            outside |= each.writes


def _cut_out(
    source: Source, run: list[Statement], defined: set[str], needed: set[str], visible: set[str], name: str
) -> tuple[Span, list[ast.stmt]]:
    """The span, and the statements that call it."""
    used = set().union(*(each.reads | each.writes for each in run))
    inside = [each for each in run if not each.deletes or each.deletes <= used]
    arguments: set[str] = set()
    live: set[str] = set()
    for each in inside:
        arguments |= (each.reads | each.deletes) - live
        live = (live | each.writes) - each.deletes
    deleted = set().union(*(each.deletes for each in inside))
    inputs, outputs = sorted(arguments & defined), sorted(live & needed)
    call = _define(source, inputs, _code_of(inside) + _code(f"return {_listed(outputs)}"))
    results: list[ast.expr] = [ast.Name(each, ast.Load()) for each in outputs]
    text = f"args = {_listed(inputs)}\ndel {_listed(sorted(deleted & arguments))}\n"
    calling = _code(f"{text}{_listed(outputs)} = {name}(args)")
    calling += _code_of(each for each in run if each.deletes and not each.deletes <= used)
    return Span(inputs, inside, results, [each not in visible for each in outputs], call), calling


def split(source: Source, is_saved: list[bool], make_part: Callable[[Span], Call]) -> Call:
    """A function that does what the source does, by calling the parts."""
    is_whole = all(each.obstacle is None for each in [*source.statements, source.ending])
    if not is_whole:
        _spread_obstacles(source)
    visible = _visible_names(source, is_saved)
    if is_whole:
        is_hidden = [bool(names) and not names & visible for names in map(source.locals_in, source.results)]
        return make_part(Span(source.arguments, source.statements, source.results, is_hidden, source.call))
    runs = [list(run) for _, run in itertools.groupby(source.statements, lambda each: each.obstacle is None)]
    needed = [source.ending.reads]
    for run in reversed(runs):
        needed.append(needed[-1].union(*(each.reads | each.deletes for each in run)))
    body: list[ast.stmt] = []
    parts: dict[str, Call] = {}
    defined = set(source.arguments)
    for run, later in zip(runs, reversed(needed[:-1]), strict=True):
        if run[0].obstacle is None and any(each.form.roles & WORK for each in run):
            name = f"graphtree_part_{len(parts)}"
            span, calling = _cut_out(source, run, defined, later, visible, name)
            parts[name] = make_part(span)
            body += calling
        else:
            body += _code_of(run)
        defined = defined.union(*(each.writes for each in run))
    return _define(source, source.arguments, body + _code_of([source.ending]), **parts)
