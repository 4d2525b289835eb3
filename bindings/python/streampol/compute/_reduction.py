"""One reduction of iterators: its checks, and the choice between the library's kernels and generated ones."""

import math
from typing import Any

import numpy as np

from . import _functions, _host
from ._binding import Binding
from ._built_in import library_op
from ._records import canonical, widened
from ._seam import (
    HOST,
    Call,
    Operand,
    StreamLike,
    compile_call,
    from_numpy_dtype,
    read_count,
    struct_of,
    type_name,
)
from ._source import Program, custom_ops, sole_array
from ._terms import Memory, Term
from .determinism import Determinism
from .iterators import IteratorBase, _as_iterator
from .op import OpKind

# The rows of an input that has no end.
_ENDLESS = 2**60


def clear_all_caches() -> None:
    """Forgets the compiled functions of this process. The disk cache and the loaded kernels stay."""
    _functions.known.clear()
    custom_ops.clear()


class Reduction:
    """Reads and checks all but the number of items or segments."""

    def __init__(
        self,
        d_in: object,
        d_out: object,
        bounds: tuple[object, object] | None,
        op: Any,
        h_init: object,
        determinism: Determinism,
        stream: StreamLike | None,
    ) -> None:
        inputs, outputs, *edges = map(_as_iterator, (d_in, d_out, *(bounds or ())))
        arrays = [array for each in (inputs, *edges, outputs) for array in each._arrays()]
        if not arrays:
            raise ValueError("the call has no array, so it has no device to run on")
        self._binding = binding = Binding(arrays[0], stream, arrays[-1])
        items, self._rows = inputs._bind(binding)
        self._h_init = _initial_value(h_init, items.dtype)
        values = items.dtype if self._h_init is None else self._h_init.dtype
        results, self._room = outputs._bind(binding, values)
        for term, given, role in ((items, d_in, "input"), (results, d_out, "output")):
            if values.names and not isinstance(given, IteratorBase):
                _check_same_fields(term.dtype, values, role)

        terms, self._edges = None, math.inf
        if edges:
            (begins, begin_count), (ends, end_count) = (each._bind(binding) for each in edges)
            terms, self._edges = (begins, ends), min(begin_count, end_count)
            _check_segments(terms, self._h_init)
        function, _ = binding.function(op, (values, values), values)
        # As the library's own kernels do, a built-in op rounds to 16 bits only once.
        working = widened[values] if isinstance(op, OpKind) else values
        self._program = Program(items, results, terms, function, values, working)

        self._offsets = self._adjacent_offsets()
        name = library_op(op, items.dtype, values, results.dtype) if isinstance(op, OpKind) else ""
        is_plain = isinstance(items, Memory) and isinstance(results, Memory) and (not terms or self._offsets)
        self._library_op = name if is_plain else ""
        self._exact = Determinism(determinism) is Determinism.GPU_TO_GPU and self._needs_exact_sum(op)

    def run(self, count: Any, only_plans: bool) -> None:
        """`count` is the number of items or segments, or None for all. Planning only compiles."""
        count = self._checked_count(count)
        if count == 0 and (self._program.bounds or self._h_init is None):
            return
        binding = self._binding
        if binding.call.device == HOST and not self._library_op:
            if not only_plans:
                binding.call.run(
                    lambda *_: _host.run(binding, self._program, count, self._rows, self._h_init, self._exact)
                )
            return
        if self._program.bounds and not self._library_op:
            binding.refuse_overlaps(count)
        # The binding's call has the user's arrays, and so orders them. This one has the views of them.
        arguments = self._by_library(count) if self._library_op else self._by_generated_op(count)
        views = Call(**arguments, stream=binding.call.stream)
        if only_plans:
            compile_call(views)
        else:
            binding.call.run(lambda *_: views.launch(None))

    def prepare(self) -> None:
        """Compiles what a call on these arrays would, before their number is known."""
        most = min(self._edges, self._room) if self._program.bounds else self._rows
        if self._room > 0:
            self.run(int(min(most, 2)), True)

    def _checked_count(self, given: Any) -> int:
        has_segments = self._program.bounds is not None
        name, most = ("num_segments", self._edges) if has_segments else ("num_items", self._rows)
        if given is None and most == math.inf:
            raise ValueError(f"this iterator has no length, so the call needs {name}")
        count = int(most) if given is None else read_count(given, name)
        if not 0 <= count <= most:
            holder = "there are offsets for" if has_segments else "the input has"
            raise ValueError(
                f"{name} is {count}" + (f", but {holder} {most}" if count > 0 else ", below zero")
            )
        if (count if has_segments else 1) > self._room:
            raise ValueError(f"the output has room for {self._room} results, too few for the call's")
        return count

    def _needs_exact_sum(self, op: object) -> bool:
        values = self._program.values
        if isinstance(op, OpKind) and (values.kind in "biu" or op not in (OpKind.PLUS, OpKind.MULTIPLIES)):
            return False
        if op is not OpKind.PLUS or not (self._library_op or self._binding.call.device == HOST):
            raise ValueError(
                "Determinism.GPU_TO_GPU needs an OpKind that does not round, or PLUS of an array into an "
                "array of h_init's type"
            )
        return True

    def _adjacent_offsets(self) -> Memory | None:
        """The array of n + 1 offsets, where the bounds are its `[:-1]` and its `[1:]`."""
        begins, ends = self._program.bounds or (None, None)
        if not isinstance(begins, Memory) or not isinstance(ends, Memory) or begins.dtype != ends.dtype:
            return None
        address, stride = self._binding.line_of(begins)
        return begins if self._binding.line_of(ends) == (address + stride, stride) else None

    def _view(self, term: Memory, count: float, is_opaque: bool = False) -> Operand:
        address, stride = self._binding.line_of(term)
        size = term.stored.itemsize
        dtype = struct_of(size) if is_opaque else from_numpy_dtype(term.stored)
        return Operand(address, (int(count),), (stride,), dtype, self._binding.call.device)

    def _shapes(self, count: int) -> tuple[float, Operand | None, int]:
        """The input's rows, the offsets if there are any, and the output's."""
        if not self._program.bounds:
            return count, None, 1
        return (
            min(self._rows, _ENDLESS),
            self._view(self._offsets, count + 1) if self._offsets else None,
            count,
        )

    def _by_library(self, count: int) -> dict[str, Any]:
        items, results = self._program.items, self._program.results
        assert isinstance(items, Memory) and isinstance(results, Memory)
        rows, offsets, outputs = self._shapes(count)
        arrays = {"x": self._view(items, rows), "offsets": offsets, "d_out": self._view(results, outputs)}
        return {**arrays, "op": self._library_op, "h_init": self._h_init, "exact": self._exact}

    def _by_generated_op(self, count: int) -> dict[str, Any]:
        program = self._program._replace(bounds=None) if self._offsets else self._program
        rows, offsets, outputs = self._shapes(count)
        value, device = struct_of(program.working.itemsize), self._binding.call.device
        array = sole_array(program.items)
        h_init = self._h_init
        return {
            "x": self._view(array, rows, True) if array else Operand(0, (int(rows),), None, value, device),
            "offsets": offsets,
            "d_out": Operand(0, (outputs,), None, value, device),
            "op": custom_ops[program],
            "h_init": None if h_init is None else h_init.astype(program.working).view(f"V{value.itemsize}"),
            "context": bytes(self._binding.context),
        }


def _initial_value(h_init: Any, items: Any) -> Any:
    """An array of one value. A Python number has no type of its own, so it takes the items' if it can."""
    if h_init is None:
        return None
    if hasattr(h_init, "__cuda_array_interface__"):
        raise ValueError("h_init must be on the host, not on a GPU")
    if type(h_init) in (bool, int, float, complex) and not items.names:
        return np.array([h_init], np.result_type(items, h_init))
    value = np.asarray(h_init)
    if value.dtype.hasobject:
        raise TypeError(f"h_init must be a NumPy array, a number or a struct, not {type_name(h_init)}")
    if value.size != 1:
        raise ValueError(f"h_init must have one item, not {value.size}")
    return value.reshape(1).astype(canonical(value.dtype))


def _check_same_fields(dtype: Any, values: Any, role: str) -> None:
    if (
        dtype.itemsize != values.itemsize
        or not np.can_cast(dtype, values, "safe")
        or not np.can_cast(values, dtype, "safe")
    ):
        raise TypeError(
            f"dtype mismatch: the {role} has items of {dtype} ({dtype.itemsize} bytes), "
            f"but h_init is a struct of {values} ({values.itemsize} bytes)"
        )


def _check_segments(bounds: tuple[Term, Term], h_init: Any) -> None:
    if h_init is None:
        raise ValueError("segments need an h_init, which is the result of an empty one")
    for term in bounds:
        if term.dtype.kind not in "iu":
            raise TypeError(f"offsets must be integers, not {term.dtype}")
