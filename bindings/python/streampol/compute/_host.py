"""Calls on host arrays that no op of the library takes as they are. NumPy lays out the iterators' items."""

from typing import Any

import numpy as np

from .. import current_stream, reduce_into
from ._binding import Binding
from ._built_in import library_op, meaning_of
from ._source import Program, check_conversion
from ._terms import LENGTH, LINE, Constant, Count, Mapped, Memory, Permuted, Term
from .op import OpKind

_UNARY = {
    OpKind.IDENTITY: np.asarray,
    OpKind.NEGATE: np.negative,
    OpKind.LOGICAL_NOT: np.logical_not,
    OpKind.BIT_NOT: np.invert,
}


def _check_places(places: Any, length: float, what: str) -> None:
    if places.size and not 0 <= places.min() <= places.max() < length:
        raise ValueError(f"{what} reach from {places.min()} to {places.max()}, outside the {length} items")


def _locate(binding: Binding, term: Term, positions: Any) -> tuple[Term, Any]:
    """`positions` is an array, or a slice from 0. The term has them all."""
    while isinstance(term, Permuted):
        positions = _read(binding, term.indices, positions)
        _check_places(positions, LENGTH.unpack_from(binding.context, term.at)[0], "the indices")
        term = term.values
    if not isinstance(term, (Memory, Constant, Count, Mapped)):
        raise TypeError("on host arrays, zip and discard iterators are not supported")
    return term, positions


def _transformed(term: Mapped, values: Any, dtype: Any) -> Any:
    assert isinstance(term.function, OpKind)
    meaning_of(term.function, values.dtype, 1)
    check_conversion(values.dtype, dtype)
    return _UNARY[term.function](values).astype(dtype)


def _write(binding: Binding, term: Term, positions: Any, values: Any) -> None:
    term, positions = _locate(binding, term, positions)
    if isinstance(term, Mapped):
        _write(
            binding, term.inner, positions, _transformed(term, values.astype(term.dtype), term.inner.dtype)
        )
    else:
        assert isinstance(term, Memory)
        binding.view(term)[positions] = values.astype(term.dtype)


def _read(binding: Binding, term: Term, positions: Any) -> Any:
    term, positions = _locate(binding, term, positions)
    if isinstance(term, Memory):
        return binding.view(term)[positions]
    if isinstance(term, Mapped):
        return _transformed(term, _read(binding, term.inner, positions), term.dtype)
    count = positions.stop if isinstance(positions, slice) else len(positions)
    if isinstance(term, Count):
        first, step = LINE.unpack_from(binding.context, term.at)
        steps = first + step * (
            np.arange(count) if isinstance(positions, slice) else positions.astype(np.int64)
        )
        return _read(binding, term.start, positions) + steps.astype(term.dtype)
    assert isinstance(term, Constant)
    return np.broadcast_to(np.frombuffer(bytes(binding.context), term.dtype, 1, term.at), count)


def _rows_of_segments(
    binding: Binding, bounds: tuple[Term, Term], count: int, rows: float
) -> tuple[Any, Any]:
    """The rows of all the segments, one after another, and the offsets among those."""
    begins, ends = (_read(binding, term, slice(count)).astype(np.int64) for term in bounds)
    has_rows = begins < ends
    _check_places(np.concatenate((begins[has_rows], ends[has_rows] - 1)), rows, "the rows of the offsets")
    lengths = np.where(has_rows, ends - begins, 0)
    offsets = np.concatenate(([0], np.cumsum(lengths)))
    return np.repeat(begins - offsets[:-1], lengths) + np.arange(offsets[-1]), offsets


def run(binding: Binding, program: Program, count: int, length: float, h_init: Any, exact: bool) -> None:
    """`count` is the number of items, or with bounds that of segments. The input has `length`.

    It is finished on return.
    """
    assert isinstance(program.op, OpKind)
    values = program.values
    check_conversion(program.items.dtype, values)
    check_conversion(values, program.results.dtype)
    (binding.call.stream or current_stream("cpu")).synchronize()
    rows, offsets = (
        _rows_of_segments(binding, program.bounds, count, length) if program.bounds else (slice(count), None)
    )
    items = _read(binding, program.items, rows).astype(values, copy=False)
    results = np.empty(count if program.bounds else 1, values)
    op = library_op(program.op, values, values, values)
    if op:
        reduce_into(items, results, op, h_init=h_init, offsets=offsets, exact=exact)
    else:  # A logical op on numbers. It leaves a lone value as it is.
        truths = np.empty(len(results), bool)
        reduce_into(
            items, truths, library_op(program.op, *[truths.dtype] * 3), h_init=h_init, offsets=offsets
        )
        results[:] = truths
        if offsets is not None:
            results[offsets[1:] == offsets[:-1]] = h_init
        elif count + (h_init is not None) == 1:
            results[:] = items if count else h_init
    _write(binding, program.results, slice(len(results)), results)
