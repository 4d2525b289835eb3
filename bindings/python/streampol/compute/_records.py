"""The types of values. Each is a `numpy.dtype`: a number, or a record of numbers and other records."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ._seam import Cache, from_numpy_dtype, numpy_dtypes, parse_dtype


def _canonical(dtype: Any) -> Any:
    if dtype.names:
        return np.dtype([(name, _canonicals[dtype[name]]) for name in dtype.names], align=True)
    if issubclass(dtype.type, np.void):
        raise TypeError(f"the fields of a struct must be numbers or structs, and {dtype} is neither")
    return numpy_dtypes[from_numpy_dtype(dtype)]


_canonicals: Cache[Any, Any] = Cache(_canonical)


def canonical(dtype: Any) -> Any:
    """The type in which functions see a value of `dtype`: a record is laid out as C would."""
    if str(type(dtype).__module__) == "torch":
        dtype = numpy_dtypes[parse_dtype(dtype)]
    return _canonicals[np.dtype(dtype)]


def leaves(dtype: Any, start: int = 0) -> Iterator[tuple[int, Any]]:
    """The byte offset and the type of each number in a value."""
    if not dtype.names:
        yield start, dtype
    for name in dtype.names or ():
        yield from leaves(dtype[name], start + dtype.fields[name][1])


def is_real_float(dtype: Any) -> bool:
    return bool(dtype.kind == "f" or dtype.name == "bfloat16")


def _widened(dtype: Any) -> Any:
    if dtype.names:
        return canonical([(name, widened[dtype[name]]) for name in dtype.names])
    return np.dtype(np.float32) if is_real_float(dtype) and dtype.itemsize == 2 else dtype


# With float32 for each 16-bit float. Numba's code for those cannot be linked twice into one kernel.
widened: Cache[Any, Any] = Cache(_widened)


def describe(dtype: Any) -> Any:
    """A canonical type as lists and strings, which `rebuild` takes."""
    return [[name, describe(dtype[name])] for name in dtype.names] if dtype.names else dtype.name


def rebuild(description: Any) -> Any:
    if isinstance(description, str):
        return numpy_dtypes[parse_dtype(description)]
    return canonical([(name, rebuild(field)) for name, field in description])


def from_descr(descr: Any) -> Any:
    """The record that the array interface describes. Its padding comes as fields with no name."""
    names, formats, offsets, size = [], [], [], 0
    for name, kind, *shape in descr:
        field = np.dtype((from_descr(kind) if isinstance(kind, list) else kind, *(shape or [()])))
        if name:
            names.append(name)
            formats.append(field)
            offsets.append(size)
        size += field.itemsize
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
