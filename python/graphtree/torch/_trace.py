"""Runs a span once, as Inductor would, and notes what each statement does to which memory.

A tensor is known by how it was made, not by where it lies. So arguments that happen to share memory in this call
need not do so in the next.
"""

import ast
import functools
import operator
import os
import types
import weakref
from typing import Any

import torch

from graphtree.torch import _native, _private
from graphtree.torch._effects import Effects
from graphtree.torch._source import Obstacle, Role, Source, Statement
from graphtree.torch._split import Span
from graphtree.torch._steps import (
    Buffer,
    Layout,
    Operand,
    Scalar,
    Step,
    Trace,
    View,
    leaves,
    map_leaves,
    torch_device,
)
from graphtree.torch._syntax import dotted_name, nodes_in

_NUMBERS = (bool, int, float, type(None))
_LITERALS = (*_NUMBERS, complex, str, torch.dtype, torch.device, torch.layout, torch.memory_format)
_STEP_ARGUMENTS = (Operand, *_LITERALS, Scalar, torch.Tensor)
_MOST_OPERANDS, _MOST_SCALARS = 900, 64


@functools.lru_cache(4096)
def _sizes(text: str) -> tuple[int, ...]:
    return tuple(map(int, text[1:-1].replace(",", " ").split()))


def _call_method(name: str, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    return getattr(tensor, name)(*args, **kwargs)


def _aligned_copy(tensor: Any) -> Any:
    """What `copy_if_misaligned` does when it copies. That function ends the process if it is refused memory."""
    flat = _private.reinterpret(tensor, (Layout.of(tensor).span // tensor.itemsize,), (1,), 0)
    return _private.reinterpret(flat.clone(), tuple(tensor.shape), tensor.stride(), 0)


class Tracer:
    def __init__(self, source: Source, span: Span) -> None:
        self.source, self.span, self.device = source, span, torch_device(source.device)
        self.obstacles: dict[Statement, str] = {}
        self.steps: list[Step] = []
        self.values: dict[str, Any] = {}
        self.statement = source.ending
        self._views: dict[int, tuple[weakref.ref[Any], View]] = {}
        self._host_arguments: dict[int, tuple[Any, int]] = {}
        self._unused_seeds: list[Any] = []
        self._scalars: set[Scalar] = set()
        self._opaque: set[str] = set()
        self._constants: dict[str, Any] = {}
        self._expressions: dict[ast.expr, tuple[types.CodeType, list[ast.Name]]] = {}
        self._effects: dict[str, Effects] = {}
        self._kernels: dict[Any, tuple[list[tuple[str, str]], bytes | None]] = {}

    def run(self, arguments: list[Any]) -> tuple[tuple[Any, ...], Trace]:
        """It gives the span's results. The trace is of use only if there are no obstacles."""
        # A tensor that is given twice gets a second object, so that each is known as its own argument.
        first = {id(each): index for index, each in reversed(list(enumerate(arguments)))}
        arguments[:] = [
            each.detach() if first[id(each)] != index and isinstance(each, torch.Tensor) else each
            for index, each in enumerate(arguments)
        ]
        views = [self._add_argument(index, each) for index, each in enumerate(arguments)]
        self.values = dict(zip(self.span.arguments, arguments, strict=True))
        self._opaque = {
            name for name, each in self.values.items() if not isinstance(each, (torch.Tensor, *_NUMBERS))
        }
        arguments.clear()
        for statement in self.span.statements:
            self._execute(statement)
        results, outputs = [], []
        for node in self.span.results:
            self.statement = self.source.ending
            results.append(self._evaluate(node))
            try:
                outputs.append(self._describe_output(results[-1]))
            except Obstacle as error:
                names = self.source.locals_in(node)
                makers = (each for each in reversed(self.span.statements) if each.writes & names)
                self.obstacles.setdefault(next(makers, self.source.ending), str(error))
        self.values = {}
        return tuple(results), Trace(self.source.device, views, self.steps, outputs, self.span.is_hidden)

    def _is_plain(self, tensor: Any) -> bool:
        is_strided = type(tensor) in _private.TENSOR_TYPES and tensor.layout is torch.strided
        is_stored = is_strided and not (tensor.is_conj() or tensor.is_neg() or tensor.is_quantized)
        return bool(is_stored and not tensor.is_nested and tensor.device == self.device)

    def _register(self, tensor: Any, buffer: Buffer, offset: int) -> View:
        if not self._is_plain(tensor):
            raise Obstacle(f"makes a tensor that is not a plain one on {self.device}")
        try:
            view = View(buffer, offset, Layout.of(tensor))
        except (BufferError, RuntimeError) as error:
            raise Obstacle(f"makes a tensor that DLPack cannot describe: {error}") from None
        if view.layout.span and not 0 <= offset <= buffer.size - view.layout.span:
            raise Obstacle("reaches outside the tensor that it is given")
        self._views[id(tensor)] = weakref.ref(tensor), view
        return view

    def _add_argument(self, index: int, value: Any) -> View | None:
        if isinstance(value, torch.Tensor) and self._is_plain(value):
            layout = Layout.of(value)
            view = View(Buffer(layout.span, argument=index), 0, layout)
            self._views[id(value)] = weakref.ref(value), view
            return view
        if isinstance(value, torch.Tensor):
            self._host_arguments[id(value)] = value, index
        return None

    def _view_of(self, tensor: Any) -> View:
        reference, view = self._views.get(id(tensor), (None, None))
        if view is not None and reference is not None and reference() is tensor:
            return view
        if not self._is_plain(tensor):
            raise Obstacle(f"takes a tensor that is not a plain one on {self.device}")
        if not self.obstacles:
            raise Obstacle("takes a tensor whose origin graphtree has not seen")
        return self._register(tensor, Buffer(Layout.of(tensor).span), 0)  # An obstacle has made it.

    def _describe_output(self, value: Any) -> Any:
        if isinstance(value, _NUMBERS) or any(value is each for each in self._unused_seeds):
            return value
        if id(value) in self._host_arguments:
            return Scalar(self._host_arguments[id(value)][1], "")
        if not isinstance(value, torch.Tensor):
            raise Obstacle("gives something that is no tensor")
        return self._view_of(value)

    def _execute(self, statement: Statement) -> None:
        self.statement, form = statement, statement.form
        for name in form.deletes:
            del self.values[statement.spell(name)]
        if not form.deletes:
            assert isinstance(form.node, (ast.Assign, ast.Expr))
            value = self._evaluate(form.node.value)
            for name in form.writes:
                self.values[statement.spell(name)] = value

    def _object(self, reason: str) -> None:
        self.obstacles.setdefault(self.statement, reason)

    def _evaluate(self, node: ast.expr) -> Any:
        if type(node) is ast.Name:
            name = self.statement.spell(node.id)
            if name not in self.source.locals:
                return _sizes(name) if name[0] == "(" else self._global(name)
            if name in self._opaque:
                self._object(f"takes a {type(self.values[name]).__name__}")
            return self.values[name]
        if type(node) is ast.Constant:
            return node.value
        if type(node) is ast.Call:
            return self._call(node)
        if type(node) is ast.Attribute:
            name = dotted_name(node)
            if name.partition(".")[0] not in self.source.locals and name[0] != "?":
                return self._global(name)
        elif type(node) is ast.Tuple or type(node) is ast.List:
            items = map(self._evaluate, node.elts)
            return tuple(items) if type(node) is ast.Tuple else list(items)
        elif type(node) is ast.Subscript and type(node.slice) is ast.Constant:
            whole = self._evaluate(node.value)
            if isinstance(whole, torch.Tensor):
                self._object("indexes a tensor")
            return operator.getitem(whole, node.slice.value)
        return self._compute(node)

    def _global(self, name: str) -> Any:
        value = self.source.resolve(name)
        if not isinstance(value, torch.Tensor) or not self._is_plain(value):
            return value
        if name not in self._constants:
            own = self._constants[name] = value.detach()
            self._register(own, Buffer(Layout.of(own).span, constant=own), 0)
        return self._constants[name]

    def _compute(self, node: ast.expr) -> Any:
        """Arithmetic on sizes, which are part of the key."""
        if node not in self._expressions:
            names = [each for each in nodes_in(node) if type(each) is ast.Name]
            self._expressions[node] = compile(ast.Expression(node), "<sizes>", "eval"), names
        code, names = self._expressions[node]
        values = {each.id: self._evaluate(each) for each in names}
        for name, value in values.items():
            if self.statement.spell(name) in self.source.locals and not isinstance(value, _NUMBERS):
                self._object("computes on the host with something that is no size")
        return eval(code, {}, values)

    def _call(self, node: ast.Call) -> Any:
        role, function = self.source.calls[node]
        args = tuple(map(self._evaluate, node.args))
        kwargs = (
            {str(each.arg): self._evaluate(each.value) for each in node.keywords} if node.keywords else {}
        )
        if function is None:
            assert isinstance(node.func, ast.Attribute)
            function = functools.partial(_call_method, node.func.attr)
            args = (self._evaluate(node.func.value), *args)
        value = function(*args, **kwargs)
        if role is Role.PURE:
            return value
        try:
            if role is Role.ALLOCATE:
                self._register(value, Buffer(value.untyped_storage().nbytes()), 0)
            elif role is Role.VIEW:
                self._add_view(value, args[0])
            elif role is Role.TRITON:
                self._add_triton(node, function, args, kwargs)
            elif role is Role.CPP:
                self._add_cpp(dotted_name(node.func), function, args)
            elif role in (Role.OP, Role.METHOD):
                name = dotted_name(node.func)
                self._add_op(
                    name, _aligned_copy if name == "copy_if_misaligned" else function, args, kwargs, value
                )
        except Obstacle as error:
            self._object(str(error))
        except Exception as error:  # noqa: BLE001 (the statement itself has succeeded)
            self._object(f"could not be traced: {error!r}")
        return value

    def _add_view(self, tensor: Any, base: Any) -> None:
        source = self._view_of(base)
        distance = tensor.storage_offset() * tensor.itemsize - base.storage_offset() * base.itemsize
        self._register(tensor, source.buffer, source.offset + distance)

    def _add_step(self, role: Role, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Step:
        found = leaves((args, kwargs))
        for kind in set(map(type, found)):
            if not issubclass(kind, _STEP_ARGUMENTS):
                raise Obstacle(f"takes a {kind.__name__}")
        operands = [each for each in found if type(each) is Operand]
        if len(operands) > _MOST_OPERANDS:
            raise Obstacle(f"takes more than {_MOST_OPERANDS} tensors")
        self.steps.append(Step(self.statement, role, function, args, kwargs, operands))
        return self.steps[-1]

    def _scalar(self, node: ast.Call, dtype: str) -> Scalar:
        assert isinstance(node.func, ast.Attribute)
        tensor, index = self._host_arguments.get(id(self._evaluate(node.func.value)), (None, 0))
        if tensor is None or not tensor.is_cpu or dtype not in _native.PARAMETER_DTYPES:
            raise Obstacle("reads a value on the host")
        self._scalars.add(Scalar(index, dtype))
        if len(self._scalars) > _MOST_SCALARS:
            raise Obstacle(f"takes one of more than {_MOST_SCALARS} numbers from CPU tensors")
        return Scalar(index, dtype)

    def _add_triton(self, node: ast.Call, run: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        kernel = run.__self__
        if kernel not in self._kernels:
            # A kernel's code serves only to launch it early, and reading it takes long.
            code = (
                _private.triton_code(kernel, self.source.device)
                if "GRAPHTREE_EARLY_LAUNCH" in os.environ
                else None
            )
            self._kernels[kernel] = _private.triton_arguments(kernel), code
        declared, code = self._kernels[kernel]
        inner = nodes_in(node) if Role.ITEM in self.statement.form.roles else []
        items = [each for each in inner if type(each) is ast.Call and self.source.calls[each][0] is Role.ITEM]
        if any(each not in node.args for each in items) or set(kwargs) != {"stream"}:
            raise Obstacle("is launched in a way that graphtree does not read")
        changed: list[Any] = []
        for index, (argument, value) in enumerate(zip(node.args, args, strict=True)):
            name, kind = declared[index] if index < len(declared) else ("", "")
            if isinstance(argument, ast.Call) and argument in items:
                value = self._scalar(argument, kind)
            elif isinstance(value, torch.Tensor):
                value = Operand(
                    self._view_of(value), not name.startswith("in_ptr"), name.startswith("out_ptr")
                )
            elif type(value) is not int and any(isinstance(each, torch.Tensor) for each in leaves(value)):
                raise Obstacle("takes tensors in a tuple")
            changed.append(value)
        step = self._add_step(Role.TRITON, run, tuple(changed), {})
        step.code = code

    def _add_cpp(self, name: str, function: Any, args: tuple[Any, ...]) -> None:
        kinds = self.source.cpp_types[name]
        changed = [
            Operand(self._view_of(each), not kind.startswith("const "), False) if kind.endswith("*") else each
            for each, kind in zip(args, kinds, strict=True)
        ]
        step = self._add_step(Role.CPP, function, tuple(changed), {})
        if len(kinds) <= _native.CALLS_CPP_KERNELS and all(each.endswith(("*", "int64_t")) for each in kinds):
            step.cpp_function = _private.cpp_kernel_address(function)

    def _add_op(
        self, name: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], value: Any
    ) -> None:
        effects = self._effects.get(name) or self._effects.setdefault(name, Effects(name, function))
        ignores_seed, written = (
            effects.has_no_dropout(args, kwargs),
            set(map(id, effects.written(args, kwargs))),
        )
        tensors = []

        def convert(leaf: Any) -> Any:
            if not isinstance(leaf, torch.Tensor) or (ignores_seed and leaf.device != self.device):
                return leaf
            view = self._view_of(leaf)
            if (leaf.shape, leaf.stride()) != (view.layout.shape, view.layout.strides):
                raise Obstacle("changes a tensor's layout or storage")
            tensors.append(leaf)
            return Operand(view, id(leaf) in written)

        step = self._add_step(Role.OP, function, map_leaves(convert, args), map_leaves(convert, kwargs))
        step.is_random = effects.is_seeded and not ignores_seed
        is_view = self._add_results(step, leaves(value), tensors, ignores_seed)
        if not step.results and not any(each.is_written for each in step.operands):
            self.steps.pop()
            if not is_view:
                raise Obstacle("only has an effect on the host")

    def _add_results(self, step: Step, results: list[Any], tensors: list[Any], ignores_seed: bool) -> bool:
        """It says whether the op gave any tensor."""
        made: dict[int, Buffer] = {}
        for index, each in enumerate(results):
            if each is None or any(each is tensor for tensor in tensors):
                continue
            if ignores_seed and isinstance(each, torch.Tensor) and each.device != self.device:
                self._unused_seeds.append(each)
                continue
            if not isinstance(each, torch.Tensor) or not self._is_plain(each):
                raise Obstacle(f"gives something that is not a plain tensor on {self.device}")
            storage = each.untyped_storage()
            bases = [tensor for tensor in tensors if tensor.untyped_storage() is storage]
            if len({self._view_of(base).buffer for base in bases}) > 1:
                raise Obstacle("gives a view of one of several tensors that share a storage")
            if bases:
                self._add_view(each, bases[0])
                continue
            if any(size > 1 and not stride for size, stride in zip(each.shape, each.stride(), strict=True)):
                raise Obstacle("gives a broadcast tensor")
            buffer = made.setdefault(storage.data_ptr(), Buffer(storage.nbytes()))
            buffer.is_defined = not ignores_seed or each.is_floating_point()
            view = self._register(each, buffer, each.storage_offset() * each.itemsize)
            if view.layout.span:
                step.add_result(index, view)
        return any(each is not None for each in results)
