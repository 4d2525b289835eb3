"""Sequences that a kernel computes as it goes, for a reduction's input, output or offsets.

`iterator + n` starts n items further on. An iterator holds its arrays, and reads them anew for each call.
"""

import abc
import copy
import inspect
import math
import operator
import typing
from collections.abc import Iterator
from typing import Any, SupportsIndex

import numpy as np

from ._binding import Binding
from ._records import canonical
from ._seam import type_name
from ._terms import LENGTH, LINE, Constant, Count, Discarded, Mapped, Permuted, Term, Zipped
from .op import OpKind, RawOp

__all__ = [
    "CacheModifiedInputIterator",
    "ConstantIterator",
    "CountingIterator",
    "DiscardIterator",
    "IteratorBase",
    "PermutationIterator",
    "ReverseIterator",
    "TransformIterator",
    "TransformOutputIterator",
    "ZipIterator",
]

# A term, and the number of positions that it has, which may be infinite.
_Bound = tuple[Term, float]


class IteratorBase(abc.ABC):
    """The base of this module's iterators. It is not for subclassing."""

    _offset = 0
    _parts: tuple["IteratorBase", ...] = ()

    def __add__(self, offset: SupportsIndex) -> "IteratorBase":
        moved = copy.copy(self)
        moved._offset += operator.index(offset)
        return moved

    def _arrays(self) -> Iterator[object]:
        for part in self._parts:
            yield from part._arrays()

    def _bind(self, binding: Binding, written: Any = None, first: int = 0, step: int = 1) -> _Bound:
        """Its items `first`, `first + step`, ... For an output, `written` is the type of what it gets."""
        return self._bind_from(binding, written, first + self._offset, step)

    @abc.abstractmethod
    def _bind_from(self, binding: Binding, written: Any, first: int, step: int) -> _Bound: ...

    def _refuse(self, role: str) -> TypeError:
        return TypeError(f"a {type(self).__name__} cannot be {role}")


class _Array(IteratorBase):
    def __init__(self, array: object, from_end: bool = False) -> None:
        self._array = array
        self._from_end = from_end

    def _arrays(self) -> Iterator[object]:
        yield self._array

    def _bind_from(self, binding: Binding, written: Any, first: int, step: int) -> _Bound:
        return binding.memory(self._array, first, step, written is not None, self._from_end)


def _as_iterator(items: object, from_end: bool = False) -> IteratorBase:
    return items if isinstance(items, IteratorBase) else _Array(items, from_end)


class CacheModifiedInputIterator(_Array):
    """The items of `array`. The kernels choose how to load them, so `modifier` changes nothing."""

    def __init__(self, array: object, modifier: str = "stream") -> None:
        if modifier not in ("stream", "global", "volatile"):
            raise ValueError(f'modifier must be "stream", "global" or "volatile", not {modifier!r}')
        super().__init__(array)


class _FromValue(IteratorBase):
    def __init__(self, value: object) -> None:
        item = np.asarray(value)
        if item.size != 1:
            raise ValueError(f"an iterator starts from one value, not from {item.size}")
        self._item = item.astype(canonical(item.dtype))

    def _constant(self, binding: Binding, written: Any) -> Constant:
        if written is not None:
            raise self._refuse("an output")
        return Constant(self._item.dtype, binding.place(self._item.tobytes()))


class ConstantIterator(_FromValue):
    """`value` for ever: a number or a struct."""

    def _bind_from(self, binding: Binding, written: Any, first: int, step: int) -> _Bound:
        return self._constant(binding, written), math.inf


class CountingIterator(_FromValue):
    """`start`, `start + 1`, and so on, in the type of `start`."""

    def __init__(self, start: object) -> None:
        super().__init__(start)
        if self._item.dtype.names:
            raise TypeError("a CountingIterator starts from a number, not from a struct")

    def _bind_from(self, binding: Binding, written: Any, first: int, step: int) -> _Bound:
        start = self._constant(binding, written)
        return Count(start.dtype, start, binding.place(LINE.pack(first, step))), math.inf


class DiscardIterator(IteratorBase):
    """An output that keeps nothing."""

    def __init__(self, reference_iterator: object = None) -> None:
        """It takes values of any type, so it has no use for `reference_iterator`."""

    def _bind_from(self, binding: Binding, written: Any, first: int, step: int) -> _Bound:
        if written is None:
            raise self._refuse("an input")
        return Discarded(written), math.inf


class ReverseIterator(IteratorBase):
    """An array from its last item to its first, or an iterator backwards from where it stands."""

    def __init__(self, underlying: object) -> None:
        self._parts = (_as_iterator(underlying, from_end=True),)

    def _bind_from(self, binding: Binding, written: Any, first: int, step: int) -> _Bound:
        return self._parts[0]._bind(binding, written, -first, -step)


class TransformIterator(IteratorBase):
    """`transform_op` of each item of `underlying`.

    The values have the type `value_type`, else that of the function's return annotation, else Numba's choice.
    """

    def __init__(
        self, underlying: object, transform_op: object, value_type: object = None, is_input: bool = True
    ) -> None:
        if not isinstance(transform_op, (OpKind, RawOp)) and not callable(transform_op):
            raise TypeError(
                f"a transform must be a function, an OpKind or a RawOp, not {type_name(transform_op)}"
            )
        if value_type is None:
            value_type = _annotated_type(transform_op, is_input)
        self._parts = (_as_iterator(underlying),)
        self._op = transform_op
        self._dtype = None if value_type is None else canonical(value_type)
        self._is_input = is_input

    def advance(self, offset: SupportsIndex) -> IteratorBase:
        """The same as `self + offset`."""
        return self + offset

    def _bind_from(self, binding: Binding, written: Any, first: int, step: int) -> _Bound:
        if self._is_input != (written is None):
            raise self._refuse("an output" if self._is_input else "an input")
        if self._is_input:
            inner, length = self._parts[0]._bind(binding, None, first, step)
            function, dtype = binding.function(self._op, (inner.dtype,), self._dtype)
        else:
            dtype = written if self._dtype is None else self._dtype
            inner, length = self._parts[0]._bind(binding, dtype, first, step)
            function, _ = binding.function(self._op, (dtype,), inner.dtype)
        return Mapped(dtype, function, inner), length


class TransformOutputIterator(TransformIterator):
    """Writes `transform_op` of each result to `underlying`.

    The function takes `output_value_type`, else the type of its parameter's annotation, else the result's.
    """

    def __init__(self, underlying: object, transform_op: object, output_value_type: object = None) -> None:
        super().__init__(underlying, transform_op, output_value_type, is_input=False)


def _annotated_type(function: Any, of_result: bool) -> object:
    """None unless the annotation is a NumPy type or a struct."""
    function = getattr(function, "py_func", function)
    if not inspect.isfunction(function):
        return None
    try:
        annotations = typing.get_type_hints(function)
    except (NameError, TypeError):
        annotations = function.__annotations__
    names = ["return"] if of_result else function.__code__.co_varnames[:1]
    try:
        return next(canonical(annotations[name]) for name in names if name in annotations)
    except (StopIteration, TypeError):
        return None


class ZipIterator(IteratorBase):
    """Structs with one item of each array or iterator, as `field_0`, `field_1`, ..."""

    def __init__(self, *args: object) -> None:
        parts = args[0] if len(args) == 1 and isinstance(args[0], (list, tuple)) else args
        if not parts:
            raise ValueError("a ZipIterator needs at least one iterator")
        self._parts = tuple(map(_as_iterator, parts))

    def _bind_from(self, binding: Binding, written: Any, first: int, step: int) -> _Bound:
        fields = (
            [None] * len(self._parts) if written is None else [written[name] for name in written.names or ()]
        )
        if len(fields) != len(self._parts):
            raise TypeError(f"a ZipIterator of {len(self._parts)} outputs cannot take a result of {written}")
        bound = [
            part._bind(binding, field, first, step) for part, field in zip(self._parts, fields, strict=True)
        ]
        terms, lengths = zip(*bound, strict=True)
        return Zipped(canonical([(f"field_{i}", term.dtype) for i, term in enumerate(terms)]), terms), min(
            lengths
        )


class PermutationIterator(IteratorBase):
    """`values[indices[0]]`, `values[indices[1]]`, ... An index outside `values` is an error."""

    def __init__(self, values: object, indices: object) -> None:
        self._parts = (_as_iterator(values), _as_iterator(indices))

    def _bind_from(self, binding: Binding, written: Any, first: int, step: int) -> _Bound:
        values, count = self._parts[0]._bind(binding, written)
        indices, length = self._parts[1]._bind(binding, None, first, step)
        if indices.dtype.kind not in "iu":
            raise TypeError(f"the indices of a PermutationIterator must be integers, not {indices.dtype}")
        at = binding.place(LENGTH.pack(min(count, 2**63 - 1)))
        return Permuted(values.dtype, values, indices, at, count > 0), length
