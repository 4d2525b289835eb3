"""NumPy arrays and scalars."""

from typing import Any

import numpy as np

from .. import _native
from .._core import dtypes
from .._core.cache import Cache
from .._core.dtypes import DType
from .._core.protocols import read_buffer
from .._core.streams import Stream
from .._ffi import lib
from .._native import Call, Operand
from .adapter import Adapter, Layout
from .units import refuse_units_in_list

_USER_DEFINED = 2
_FROM_ML_DTYPES = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


def from_numpy_dtype(dtype: Any) -> DType:
    """The item type that a `numpy.dtype` stands for."""
    if dtype.name in _FROM_ML_DTYPES and dtype.isnative:
        return dtypes.from_name(dtype.name)
    if issubclass(dtype.type, np.void):
        return dtypes.struct_of(dtype.itemsize, dtype)
    if dtype.kind not in "biufc" or dtype.isbuiltin == _USER_DEFINED:
        raise dtypes.unsupported(dtype)
    return dtypes.from_typestr(dtype.str)


def to_numpy_dtype(dtype: DType) -> Any:
    """The `numpy.dtype` for an item type."""
    if dtype.name in _FROM_ML_DTYPES:
        try:
            import ml_dtypes
        except ImportError:
            raise TypeError(f"a {dtype.name} result needs the package ml_dtypes") from None
        return np.dtype(getattr(ml_dtypes, dtype.name))
    if dtype.code == lib.STREAMPOL_DTYPE_STRUCT:
        return np.dtype(f"V{dtype.itemsize}") if dtype.record is None else dtype.record
    return np.dtype(dtype.name)


numpy_dtypes = Cache(to_numpy_dtype)
_native.connect(numpy_dtypes=Cache(from_numpy_dtype))


def _read_as_buffer(array: Any, call: Call, writable: bool, /) -> Operand:
    return read_buffer(memoryview(array), writable)


class ArrayAdapter(Adapter):
    # Another major version may lay its arrays out anew.
    read = staticmethod(_native.read_numpy if np.__version__.startswith(("1.", "2.")) else _read_as_buffer)

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        shape, dtype, _ = layout
        return np.empty(shape, numpy_dtypes[dtype])


ADAPTER = ArrayAdapter()


class ScalarAdapter(ArrayAdapter):
    def read(self, array: Any, call: Call, writable: bool, /) -> Operand:
        if writable:
            raise ValueError("a NumPy scalar is read-only, so it cannot be the output; use an array")
        return ADAPTER.read(np.asarray(array), call, writable)


class SubclassAdapter(ArrayAdapter):
    def read(self, array: Any, call: Call, writable: bool, /) -> Operand:
        refuse_units_in_list(array, call)
        return ADAPTER.read(array, call, writable)


def is_masked(kind: type) -> bool:
    """NumPy's and Astropy's."""
    return any(base.__name__ in ("MaskedArray", "MaskedNDArray") for base in kind.__mro__)


def adapter_for(kind: type) -> Adapter:
    if is_masked(kind):
        raise TypeError("a masked array cannot be read in place; pass x.filled(...)")
    if not issubclass(kind, np.ndarray):
        return ScalarAdapter()
    return ADAPTER if kind is np.ndarray else SubclassAdapter()
