"""Python's own numbers: in lists, tuples, ranges and arrays of objects.

`numpy.asarray` alone would round huge integers, and strip the units and masks from arrays in a nested list.
"""

import datetime
import itertools
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import type_name
from .._ffi import lib
from .items import Items, check_range

SEQUENCES = (list, tuple, range)
_NUMBERS = (int, float, complex, np.generic)
_NO_ARRAYS = (*SEQUENCES, numbers.Number, np.generic, str, type(None), datetime.date, datetime.timedelta)
_MARKS_OF_MISSING = ("NAType", "MaskedConstant")  # The types of pandas.NA and numpy.ma.masked.


def has_arrays(sequence: Sequence[Any]) -> bool:
    kinds = set(map(type, sequence))
    return not all(issubclass(kind, _NO_ARRAYS) or kind.__name__ in _MARKS_OF_MISSING for kind in kinds)


def from_sequence(sequence: Sequence[Any]) -> Items:
    if isinstance(sequence, range):
        return _from_range(sequence)
    shape, items = [len(sequence)], sequence
    while items and isinstance(items[0], SEQUENCES) and len(shape) < lib.STREAMPOL_MAX_DIMS:
        shape.append(len(items[0]))
        if not all(isinstance(each, SEQUENCES) and len(each) == shape[-1] for each in items):
            raise ValueError(
                "the nested list is ragged; pass a list of arrays, or join the rows and give offsets"
            )
        items = list(itertools.chain.from_iterable(items))
    return _from_numbers(items, _MARKS_OF_MISSING).reshaped(*shape)


def from_objects(array: Any, none_is_missing: bool = False) -> Items:
    marks = _MARKS_OF_MISSING + ("NoneType",) * none_is_missing
    return _from_numbers(array.ravel().tolist(), marks).reshaped(*array.shape)


def _from_range(numbers: range) -> Items:
    """`numpy.arange` finds the length in floats. Unsigned integers wrap to the right bits."""
    dtype = _integer_type([numbers[0], numbers[-1]] if numbers else [0])
    values = np.arange(len(numbers), dtype=np.uint64)
    values *= np.uint64(numbers.step % 2**64)
    values += np.uint64(numbers.start % 2**64)
    return Items(values.view(dtype))


def _integer_type(integers: Sequence[int]) -> Any:
    least, most = min(integers), max(integers)
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= least and most <= np.iinfo(dtype).max:
            return dtype
    raise ValueError("the integers fit no 64-bit type; convert them to floats, if rounding will do")


def _from_numbers(items: Sequence[Any], marks: tuple[str, ...]) -> Items:
    kinds = set(map(type, items))
    missing = {kind for kind in kinds if kind.__name__ in marks}
    if not missing:
        return Items(_as_array(items, kinds))
    present = np.array([type(each) not in missing for each in items])
    kept = _as_array(list(itertools.compress(items, present)), kinds - missing)
    return Items(Items(present, present).spread(kept, 0), present, has_type=kinds != missing)


def _as_array(items: Sequence[Any], kinds: set[type]) -> Any:
    for kind in kinds:
        if not issubclass(kind, _NUMBERS) or issubclass(kind, np.flexible):
            found = type_name(next(each for each in items if type(each) is kind))
            raise TypeError(
                f"an object of type {found} stands where a number should; pass an array or a list of numbers"
            )
    if len(kinds) > 1 and kinds & {np.datetime64, np.timedelta64}:
        raise TypeError("dates, durations and numbers do not mix in one input; reduce them apart")
    values = np.array(items)
    for dtype in {each.dtype for each in items} if values.dtype.kind in "mM" else ():
        check_range(np.array([each for each in items if each.dtype == dtype]), values.dtype)
    if (
        items
        and values.dtype.kind in "fO"
        and all(issubclass(kind, (int, np.integer, np.bool_)) for kind in kinds)
    ):
        integers = list(map(int, items))
        return np.array(integers, _integer_type(integers))
    if values.dtype.kind != "O":
        return values
    try:  # Huge integers beside floats become floats, as they do in Python.
        return values.astype(
            complex if any(issubclass(kind, (complex, np.complexfloating)) for kind in kinds) else float
        )
    except OverflowError:
        raise ValueError("an integer is too large for a float64") from None
