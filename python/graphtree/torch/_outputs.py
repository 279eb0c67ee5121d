"""Decides where each result of a trace lies, and how a call builds its outputs from that memory."""

import functools
from typing import Any

import torch

from graphtree.torch import _native, _private
from graphtree.torch._steps import Buffer, Layout, Scalar, Trace, View

LARGEST_SPARE = 64 << 10
MOST_SPARE_BYTES = 2 << 20
"""For one trace."""
_BLOCK = 512  # PyTorch's allocator rounds each size up to a multiple of this.


@functools.cache
def can_make_directly(dtype: Any, device: int) -> bool:
    """Whether PyTorch's C++ functions give the same tensor as its Python function. The device is current."""
    maker = _private.find_cuda_maker() if device >= 0 else None
    if maker is None:
        return False
    _native.connect_maker(*maker)
    plain, direct = (_native.Blank(((2, 3), (1, 4), dtype), device, each)() for each in (False, True))
    return _private.describe_new(plain) == _private.describe_new(direct)


def _retype(base: Any, layout: Layout, offset: int) -> Any:
    start = (base.storage_offset() * base.itemsize + offset) // layout.dtype.itemsize
    view = torch.empty(0, dtype=layout.dtype, device=base.device)
    return view.set_(base.untyped_storage(), start, layout.shape, layout.strides)


def _base_layout(buffer: Buffer, views: list[View]) -> Layout:
    """The tensor that is made with the buffer. Where it can, that is one of the outputs."""
    for each in views:
        if not each.offset and each.layout.span == buffer.size:
            return each.layout
    first = views[0].layout
    count, rest = divmod(buffer.size, first.dtype.itemsize)
    return (
        Layout.of_bytes(buffer.size)
        if rest
        else first._replace(shape=(count,), strides=(1,), span=buffer.size)
    )


def _choose_spares(hidden: list[Buffer]) -> dict[Buffer, int]:
    """The smallest of the buffers, each with the bytes that it will take."""
    chosen, total = {}, 0
    for each in sorted(hidden, key=lambda each: each.size):
        size = -(-each.size // _BLOCK) * _BLOCK
        total += size
        if size <= LARGEST_SPARE and total <= MOST_SPARE_BYTES:
            chosen[each] = size
    return chosen


class Outputs:
    """A result that the user can see is a destination, from PyTorch's allocator.

    Any other is lent by the pool, unless it is small. It is then a destination for which the replay keeps a spare.
    """

    def __init__(self, trace: Trace) -> None:
        used = dict.fromkeys(buffer for step in trace.steps for buffer in step.buffers)
        self.views_of: dict[Buffer, list[View]] = {}
        visible = set()
        for each, is_hidden in zip(trace.outputs, trace.is_hidden, strict=True):
            if isinstance(each, View):
                self.views_of.setdefault(each.buffer, []).append(each)
                if not is_hidden or not each.buffer.size or each.buffer not in used:
                    visible.add(each.buffer)
        self._layouts = {
            each: _base_layout(each, views) for each, views in self.views_of.items() if each.is_made
        }
        hidden = [each for each in self._layouts if each not in visible]
        self.spares = _choose_spares(hidden)
        self.destinations = [*self.spares, *(each for each in self._layouts if each in visible)]
        self.loans = [each for each in hidden if each not in self.spares]
        constants = [each for each in used | self.views_of if each.constant is not None]
        literals = [each for each in trace.outputs if not isinstance(each, View | Scalar)]
        self.constants = [each.constant for each in constants] + literals
        self._layouts |= {each: Layout.of(each.constant) for each in constants}
        self._layouts |= {each.buffer: each.layout for each in trace.arguments if each}
        self.index_of = {each.buffer: index for index, each in enumerate(trace.arguments) if each}
        """Where each buffer's tensor is in the list of a call's values, which _native.Replay describes."""
        self.index_of |= {each: index for index, each in enumerate(constants, len(trace.arguments))}
        first_made = len(trace.arguments) + len(self.constants)
        self.index_of |= {
            each: index for index, each in enumerate(self.destinations + self.loans, first_made)
        }
        self._first_view = first_made + len(self.destinations) + len(self.loans)
        self._view_indices: dict[View, int] = {}
        self.views: list[tuple[Any, int, tuple[Any, ...]]] = []
        literal_indices = iter(range(first_made - len(literals), first_made))
        self.indices = [
            self._index_of_view(each)
            if isinstance(each, View)
            else each.argument
            if isinstance(each, Scalar)
            else next(literal_indices)
            for each in trace.outputs
        ]

    def _index_of_view(self, view: View) -> int:
        if view in self._view_indices:
            return self._view_indices[view]
        base, whole, layout = self.index_of[view.buffer], self._layouts[view.buffer], view.layout
        index = self._first_view + len(self.views)
        # Two outputs are one object only if they were in the trace.
        if (view.offset, layout) == (0, whole) and base not in self._view_indices.values():
            index = base
        elif layout.dtype == whole.dtype and not view.offset % layout.dtype.itemsize:
            arguments = layout.shape, layout.strides, view.offset // layout.dtype.itemsize
            self.views.append((_private.reinterpret, base, arguments))
        else:
            self.views.append((_retype, base, (layout, view.offset)))
        self._view_indices[view] = index
        return index

    def blanks(self, device: int) -> list[_native.Blank]:
        """One for each destination. Equal ones are one object, since a call finds little of this in the processor's cache."""
        layouts = [self._layouts[each] for each in self.destinations]
        blanks = {
            each: _native.Blank(
                (each.shape, each.strides, each.dtype), device, can_make_directly(each.dtype, device)
            )
            for each in set(layouts)
        }
        return [blanks[each] for each in layouts]

    def loan_form(self, buffer: Buffer) -> tuple[Any, ...]:
        layout = self._layouts[buffer]
        return layout.span, layout.dtype_code, layout.shape, layout.strides
