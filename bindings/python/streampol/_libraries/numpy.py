"""NumPy arrays and scalars."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _direct
from .._core import dtypes
from .._core.cache import Cache
from .._core.devices import HOST
from .._core.dtypes import DType
from .._core.operands import Layout, Operand, read_only_output
from .._core.streams import Stream
from .._ffi import ffi, lib
from .adapter import Adapter, StreamOn


def from_numpy_dtype(dtype: Any) -> DType:
    """The item type that a `numpy.dtype` stands for."""
    if dtype.name == "bfloat16" and dtype.isnative:
        return dtypes.from_name("bfloat16")
    if issubclass(dtype.type, np.void):
        return dtypes.struct_of(dtype.itemsize, dtype)
    if dtype.kind not in "biufc" or dtype.isbuiltin == _USER_DEFINED:
        raise dtypes.unsupported(dtype)
    return dtypes.from_typestr(dtype.str)


def to_numpy_dtype(dtype: DType) -> Any:
    """The `numpy.dtype` for an item type."""
    if dtype.name == "bfloat16":
        try:
            import ml_dtypes
        except ImportError:
            raise TypeError("a bfloat16 result needs the package ml_dtypes") from None
        return np.dtype(ml_dtypes.bfloat16)
    if dtype.code == lib.STREAMPOL_DTYPE_STRUCT:
        return np.dtype(f"V{dtype.itemsize}") if dtype.record is None else dtype.record
    return np.dtype(dtype.name)


def _public_address(array: Any) -> int:
    address: int = array.ctypes.data
    return address


def _pick_address_reader() -> Callable[[Any], int]:
    """The data pointer is the first field of an array, where every compiled extension reads it.

    Reading it there is many times faster than any attribute. The public way stands behind that.
    """
    first_fields = ffi.cast("uintptr_t *", object.__basicsize__)
    word = ffi.sizeof("uintptr_t")

    def direct_address(array: Any) -> int:
        address: int = first_fields[id(array) // word]
        return address

    probe = np.empty(2)[1:]
    return direct_address if direct_address(probe) == _public_address(probe) else _public_address


_USER_DEFINED = 2
_address = _pick_address_reader()
_numpy_dtypes = Cache(to_numpy_dtype)
# By (shape, strides, dtype).
_layouts: Cache[Any, Layout] = Cache(
    lambda key: Layout.from_byte_strides(key[0], key[1], from_numpy_dtype(key[2]), HOST)
)


packed_dtypes: Cache[Any, int] = Cache(lambda dtype: from_numpy_dtype(dtype).packed)

if np.__version__.startswith(("1.", "2.")):  # Another major version may lay its arrays out anew.
    _direct.add_reader("numpy", np.ndarray, packed_dtypes)


class ArrayAdapter(Adapter):
    allocates_plainly = True

    def read(self, array: Any, stream_on: StreamOn, writable: bool) -> Operand:
        if writable and not array.flags.writeable:
            raise read_only_output()
        return Operand(_address(array), _layouts[array.shape, array.strides, array.dtype], array)

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        return np.empty(layout.shape, _numpy_dtypes[layout.dtype])


class ViewAdapter(ArrayAdapter):
    """Scalars, and subclasses, whose attributes may not tell the truth about their memory."""

    def read(self, array: Any, stream_on: StreamOn, writable: bool) -> Operand:
        if writable and isinstance(array, np.generic):
            raise ValueError("a NumPy scalar is read-only, so it cannot be the output; use an array")
        return super().read(np.asarray(array), stream_on, writable)


ADAPTER = ArrayAdapter()


def adapter_for(kind: type) -> Adapter:
    if any(base.__name__ in ("MaskedArray", "MaskedNDArray") for base in kind.__mro__):
        raise TypeError("masked arrays are not supported; pass x.compressed() or x.filled(...)")
    return ADAPTER if kind is np.ndarray else ViewAdapter()
