"""Reads the Python function that Inductor generates for a graph, and says what each statement does.

Only a statement whose every call is recognized can be replayed. Any other runs as it was written.
"""

import ast
import dataclasses
import enum
import re
from typing import Any

import torch

from graphtree.torch import _private
from graphtree.torch._syntax import Pattern, dotted_name, nodes_in, parse_pattern, pattern_of, statements_of


class Obstacle(Exception):
    """Why something cannot be replayed. For a statement, it reads on from the name of its op."""


class Role(enum.Enum):
    """What a call does."""

    PURE = enum.auto()  # It computes a number, checks a layout or names the stream.
    ALLOCATE = enum.auto()
    VIEW = enum.auto()
    ITEM = enum.auto()
    TRITON = enum.auto()
    CPP = enum.auto()
    OP = enum.auto()
    METHOD = enum.auto()


WORK = {Role.TRITON, Role.CPP, Role.OP, Role.METHOD}
_PURE = {"abs", "align", "bool", "device", "float", "get_raw_stream", "int", "max", "min", "pow", "round"}
_PURE |= {"torch.cuda.set_device", "torch.device"}
_METHODS = {"copy_": Role.METHOD, "fill_": Role.METHOD, "zero_": Role.METHOD, "item": Role.ITEM}
_METHODS |= {"size": Role.PURE, "stride": Role.PURE}
_READABLE = {ast.Name, ast.Tuple, ast.List, ast.Attribute, ast.Subscript, ast.Call}
_READABLE |= {ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp}
_CPP_BINDING = re.compile(r"^(\w+) = async_compile\.cpp_pybinding\((\[.*?\]), ", re.MULTILINE)
_OTHER_NAMESPACES = {"fsdp", "inductor", "mkl", "mkldnn", "onednn", "profiler", "quantized", "streams"}
_TAG_OBSTACLES = {
    "data_dependent_output": "reads a value on the host",
    "dynamic_output_shape": "has a shape that depends on its data",
    "inplace_view": "changes a tensor's layout or storage",
    "cudagraph_unsafe": "is marked as unsafe in a graph",
}


@dataclasses.dataclass(eq=False)
class Form:
    """What the statements of one pattern do."""

    node: ast.stmt
    holes: dict[str, int]
    """The names in the node that stand for atoms, each with its atom's index."""
    reads: list[str] = dataclasses.field(default_factory=list)
    writes: list[str] = dataclasses.field(default_factory=list)
    deletes: list[str] = dataclasses.field(default_factory=list)
    """These three have names as the node spells them."""
    roles: set[Role] = dataclasses.field(default_factory=set)
    op: str = ""
    may_alias: bool = False
    """What it assigns may share memory with what it reads."""
    obstacle: str | None = None


@dataclasses.dataclass(eq=False, slots=True)
class Statement:
    form: Form
    atoms: list[str]
    line: int
    text: str
    locals: set[str]
    """Those of the whole function."""
    obstacle: str | None
    """It is empty for a statement that only serves another one's obstacle."""

    def spell(self, name: str) -> str:
        """What this statement has in the place of a name in its form."""
        holes = self.form.holes
        return self.atoms[holes[name]] if name in holes else name

    @property
    def op(self) -> str:
        return self.form.op

    @property
    def reads(self) -> set[str]:
        return self.locals.intersection(map(self.spell, self.form.reads))

    @property
    def writes(self) -> set[str]:
        return self.locals.intersection(map(self.spell, self.form.writes))

    @property
    def deletes(self) -> set[str]:
        return self.locals.intersection(map(self.spell, self.form.deletes))


def has_tag(function: Any, tag: str) -> bool:
    return any(getattr(torch.Tag, tag) in each.tags for each in _private.overloads_of(function))


def _may_give_an_alias(function: Any) -> bool:
    returns = [each for schema in _private.schemas_of(function) for each in schema.returns]
    return not returns or any(each.alias_info for each in returns)


def _check_op(name: str, function: Any) -> None:
    namespace, _, op = _private.schemas_of(function)[0].name.partition("::")
    if "c10d" in namespace:
        raise Obstacle("is a collective, which runs exactly once for each call")
    if namespace in _OTHER_NAMESPACES and op != "_mm_plus_mm":
        raise Obstacle("is an op of PyTorch's that graphtree does not record")
    if namespace not in ("aten", "prims", "inductor"):
        raise Obstacle("is a custom op, which may have effects on the host")
    if "as_strided" in name or "record_stream" in name:
        raise Obstacle("depends on a tensor's storage")
    for tag, reason in _TAG_OBSTACLES.items():
        if has_tag(function, tag):
            raise Obstacle(reason)


def _take_arguments(body: list[tuple[int, str]]) -> list[str]:
    listed, _, origin = body[0][1].partition(" = ")
    names = listed.replace(",", " ").split()
    is_unpacking = origin == "args" and "," in listed and all(map(str.isidentifier, names))
    if not is_unpacking or body[1][1] != "args.clear()":
        return []
    del body[:2]
    return names


class Source:
    """The function's arguments, statements and results. `device` is -1 for the CPU."""

    def __init__(self, text: str, call: Any, device: int) -> None:
        self.call, self.device, self.lines = call, device, text.split("\n")
        function = getattr(call, "__func__", call)
        body = statements_of(function, self.lines, f"with torch.cuda._DeviceGuard({device}):")
        if not body:
            raise Obstacle("Inductor has generated a kind of wrapper that graphtree does not read")
        self.namespace: dict[str, Any] = function.__globals__
        self.filename: str = function.__code__.co_filename
        self.locals = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
        bindings = _CPP_BINDING.findall(text) if "cpp_pybinding" in text else []
        self.cpp_types: dict[str, list[str]] = {name: ast.literal_eval(types) for name, types in bindings}
        self.calls: dict[ast.Call, tuple[Role, Any]] = {}
        self._callees: dict[str, tuple[Role, Any]] = {}
        self._forms: dict[Pattern, Form] = {}
        body = [each for each in body if each[1] != "pass" and not each[1].startswith("global ")]
        self.arguments = _take_arguments(body)
        line, last = body.pop()
        ending, _ = parse_pattern((last,))
        if not isinstance(ending, ast.Return) or not isinstance(ending.value, ast.Tuple):
            raise Obstacle("Inductor's wrapper does not end by returning a tuple")
        self.results = ending.value.elts
        self.statements = [self._read(*each) for each in body]
        form = self._read_form(ast.Expr(ending.value), {})
        self.ending = Statement(form, [], line, last, self.locals, form.obstacle)

    def locals_in(self, node: ast.expr) -> set[str]:
        """For a node among the results, which has no atoms."""
        return self.locals.intersection(each.id for each in nodes_in(node) if type(each) is ast.Name)

    def resolve(self, name: str) -> Any:
        """The global that a dotted name stands for."""
        root, *attributes = name.split(".")
        found = self.namespace[root] if root in self.namespace else self.namespace["__builtins__"][root]
        for each in attributes:
            found = getattr(found, each)
        return found

    def _classify(self, name: str) -> tuple[Role, Any]:
        root, _, rest = name.partition(".")
        if root in self.locals or root == "?":
            if rest not in _METHODS:
                raise Obstacle("is a method that graphtree does not know")
            return _METHODS[rest], None
        try:
            function = self.resolve(name)
        except (AttributeError, KeyError):
            raise Obstacle("is not defined yet") from None
        if name in _PURE or root == "math" or name.startswith("assert_"):
            return Role.PURE, function
        if function is (_private.empty_on_cpu if self.device < 0 else _private.empty_on_cuda):
            return Role.ALLOCATE, function
        if function is _private.reinterpret or name == "alloc_from_pool":
            return Role.VIEW, function
        if rest == "run" and _private.is_triton_kernel(self.namespace.get(root)) and self.device >= 0:
            return Role.TRITON, function
        if name in self.cpp_types and self.device < 0:
            return Role.CPP, function
        if _private.schemas_of(function):
            _check_op(name, function)
        elif name.endswith("_rng_state"):
            raise Obstacle("saves or restores the random generator")
        elif root != "extern_kernels" and name != "copy_if_misaligned":
            known = "runs on the CPU" if name in self.cpp_types else "is a call that graphtree does not know"
            raise Obstacle("" if name.startswith("empty_strided") else known)
        return Role.OP, function

    def _read_call(self, form: Form, node: ast.Call) -> None:
        name = dotted_name(node.func)
        label = name.removeprefix("torch.ops.").removesuffix(".run")
        form.op = form.op or label
        if name not in self._callees:
            try:
                self._callees[name] = self._classify(name)
            except Obstacle:
                form.op = label
                raise
        role, function = self.calls[node] = self._callees[name]
        form.roles.add(role)
        if isinstance(form.node, ast.Assign) and form.node.value is node:
            makes_new = role is Role.ALLOCATE or name.startswith("extern_kernels.")
            form.may_alias = role is Role.VIEW or (not makes_new and _may_give_an_alias(function))
        if any(each.arg is None for each in node.keywords):
            raise Obstacle("unpacks its arguments")

    def _read_form(self, node: ast.stmt, holes: dict[str, int]) -> Form:
        form = Form(node, holes)
        inner = nodes_in(node)
        names = {ast.Load: form.reads, ast.Store: form.writes, ast.Del: form.deletes}
        for each in inner:
            if type(each) is ast.Name:
                names[type(each.ctx)].append(each.id)
        if not {"self", "args"}.isdisjoint(form.reads + form.writes + form.deletes):
            raise Obstacle("Inductor's wrapper takes its arguments in a way that graphtree does not read")
        form.may_alias = bool(form.writes)
        try:
            targets = node.targets if isinstance(node, ast.Assign | ast.Delete) else []
            if not isinstance(node, ast.Assign | ast.Expr | ast.Delete) or not all(
                isinstance(each, ast.Name) for each in targets
            ):
                form.reads += form.writes + form.deletes  # It may do either only sometimes.
                form.op = type(node).__name__.lower()
                raise Obstacle("decides something on the host")
            for each in inner:
                if type(each) is ast.Call:
                    self._read_call(form, each)
                elif type(each) not in _READABLE and isinstance(each, ast.expr):
                    raise Obstacle("has an argument that graphtree does not read")
            if Role.ITEM in form.roles and Role.TRITON not in form.roles:
                form.op = "item"
                raise Obstacle("reads a value on the host")
        except Obstacle as error:
            form.obstacle = str(error)
        return form

    def _read(self, line: int, text: str) -> Statement:
        pattern, atoms = pattern_of(text)
        form = self._forms.get(pattern)
        if form is None:
            form = self._forms[pattern] = self._read_form(*parse_pattern(pattern))
        return Statement(form, atoms, line, text, self.locals, form.obstacle)
