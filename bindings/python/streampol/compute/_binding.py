"""Reads the arrays and the numbers of one call, and gathers its context."""

import itertools
import math
import struct
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _functions
from ._records import canonical, from_descr, leaves
from ._seam import HOST, MAX_CONTEXT_BYTES, Cache, Call, Operand, StreamLike, device_name, numpy_dtypes
from ._terms import LINE, Captured, Function, Memory
from .op import OpKind, RawOp

_SLOT_BYTES = 16


class Binding:
    """`first` is the array that decides the stream. Each array is read afresh, so nothing is ever stale."""

    __slots__ = ("_first", "call", "context", "lengths", "written")

    def __init__(self, first: object, stream: StreamLike | None, neighbour: object) -> None:
        # An array with no memory may be wrong about its GPU, and then also about the stream's.
        try:
            call = Call(arrays=[first], stream=stream)
        except ValueError:
            call = None
        self.call = (
            call if call and call.inputs[0].address else Call(arrays=[first, neighbour], stream=stream)
        )
        self.context = bytearray()
        self.lengths: dict[Memory, int] = {}
        self.written: set[Memory] = set()
        self._first = first

    def place(self, data: bytes) -> int:
        """Adds `data` to the context, aligned for any type, and gives its offset."""
        at = len(self.context)
        self.context += data + bytes(-len(data) % _SLOT_BYTES)
        if len(self.context) > MAX_CONTEXT_BYTES:
            raise ValueError(
                f"the call's iterators and states take more than {MAX_CONTEXT_BYTES} bytes; "
                f"an array takes {_SLOT_BYTES}"
            )
        return at

    def line_of(self, term: Memory) -> tuple[int, int]:
        """The address at position 0, and the bytes for each step."""
        address, stride = LINE.unpack_from(self.context, term.at)
        return address, stride

    def view(self, term: Memory) -> Any:
        """The items as a NumPy array, which can be read only if they are on the host."""
        address, stride = self.line_of(term)
        if not self.lengths[term]:
            return np.empty(0, term.stored)
        place = {"data": (address, False), "shape": (self.lengths[term],), "strides": (stride,)}
        interface = {"version": 3, "typestr": f"|V{term.stored.itemsize}", **place}
        return np.asarray(SimpleNamespace(__array_interface__=interface)).view(term.stored)

    def refuse_overlaps(self, results: int) -> None:
        """For a generated kernel, whose arrays the library does not see."""
        for output, other in itertools.product(self.written, self.lengths):
            may_overlap = other is not output and self._spans_meet(output, other)
            if may_overlap and np.shares_memory(self.view(output)[:results], self.view(other)):
                raise ValueError("the output overlaps another of the call's arrays")

    def _spans_meet(self, *terms: Memory) -> bool:
        spans: list[tuple[int, int]] = []
        for term in terms:
            address, stride = self.line_of(term)
            low, high = sorted((address, address + stride * (self.lengths[term] - 1)))
            spans.append((low, high + term.stored.itemsize))
        return spans[0][0] < spans[1][1] and spans[1][0] < spans[0][1]

    def read(self, array: object, writes: bool) -> Operand:
        if writes:
            operand = self.call.add_output(array)
        else:
            operand = self.call.inputs[0] if array is self._first else self.call.add_input(array)
        if operand.device != self.call.device:
            raise ValueError(
                f"one array is on {device_name(self.call.device)} and another on "
                f"{device_name(operand.device)}: they are different devices"
            )
        return operand

    def memory(
        self, array: Any, first: int, step: int, writes: bool, from_end: bool = False
    ) -> tuple[Memory, float]:
        """The items `first`, `first + step`, ... of `array`, and how many of those it has."""
        operand = self.read(array, writes)
        stored = _type_of(array, operand)
        size, stride = _lines[operand.shape, operand.strides, stored.itemsize]
        if operand.address % _alignments[stored]:
            raise ValueError(f"an array of {stored} is misaligned: it is at {operand.address:#x}")
        if writes and stride == 0 and size > 1:
            raise ValueError("the output overlaps itself")
        first += size - 1 if from_end else 0
        length = 0 if not 0 <= first < size else (size - first if step > 0 else first + 1)
        address = operand.address + first * stride if abs(first) <= size else 0
        term = Memory(canonical(stored), stored, self.place(LINE.pack(address, step * stride)))
        self.lengths[term] = length
        if writes:
            self.written.add(term)
        return term, length

    def function(self, op: Any, arguments: tuple[Any, ...], result: Any) -> tuple[Function | OpKind, Any]:
        """`op` for these types, and its result's type. If `result` is None, that is the op's own choice."""
        if isinstance(op, OpKind):
            own = np.dtype(bool) if op is OpKind.LOGICAL_NOT else arguments[0]
            return op, own if result is None else result
        if self.call.device == HOST:
            raise TypeError("host arrays take only the operators of OpKind; other operators run on a GPU")
        if isinstance(op, RawOp):
            if result is None:
                raise ValueError("a transform by a RawOp needs its value_type")
            state_at = self.place(op._state) if op._state else None
            return Function(op._name, "void", op._pieces, state_at, arguments[0], result), result
        function = _functions.compiled(op, arguments, result, self.call.device, self._capture)
        return function, function.gives if result is None else result

    def _capture(self, array: Any) -> Captured:
        """For a GPU array that a Python function reads."""
        operand = self.read(array, False)
        numbers = (operand.address, *operand.shape, *operand.strides)
        at = self.place(struct.pack(f"{len(numbers)}q", *numbers))
        return Captured(_type_of(array, operand), len(operand.shape), at)


def _line(layout: tuple[tuple[int, ...], tuple[int, ...], int]) -> tuple[int, int]:
    """The number of items, and the bytes from each to the next. Several axes count in the order of memory."""
    shape, strides, itemsize = layout
    size = math.prod(shape)
    if size <= 1:
        return size, itemsize
    axes = [(extent, stride) for extent, stride in zip(shape, strides, strict=True) if extent > 1]
    axes.sort(key=lambda axis: abs(axis[1]))
    step = axes[0][1]
    if all(stride == step * math.prod(n for n, _ in axes[:i]) for i, (_, stride) in enumerate(axes)):
        return size, step
    raise ValueError(
        f"the items of an array of shape {shape} and strides {strides} are not evenly spaced; "
        "pass a contiguous copy, or use streampol.reduce_into, which takes any strides"
    )


def _alignment(stored: Any) -> int:
    """What the kernel counts on. It reads a field that a packed record misaligns byte by byte."""
    return max(
        1 if (at | stored.itemsize) % leaf.alignment else leaf.alignment for at, leaf in leaves(stored)
    )


_lines = Cache(_line)
_alignments = Cache(_alignment)


def _type_of(array: Any, operand: Operand) -> Any:
    dtype = numpy_dtypes[operand.dtype]
    if dtype.names or not issubclass(dtype.type, np.void):
        return dtype
    if isinstance(getattr(array, "dtype", None), np.dtype):
        return array.dtype
    descr = getattr(array, "__cuda_array_interface__", {}).get("descr")
    described = from_descr(descr) if descr else dtype
    if not described.names or described.itemsize != dtype.itemsize:
        raise TypeError(
            f"an array has structs of {dtype.itemsize} bytes, but does not say what their fields are"
        )
    return described
