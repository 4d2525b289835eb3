"""Item types, and the names that libraries and protocols give them."""

import ctypes
import sys
from typing import Any, NamedTuple

from .._ffi import lib
from .cache import Cache


class DType(NamedTuple):
    """An item type: NumPy's name for it, and DLPack's code, width and lanes, which `_native` reads."""

    name: str
    code: int
    bits: int
    lanes: int = 1
    record: Any = None  # A struct's `numpy.dtype`, if it has one.

    @property
    def itemsize(self) -> int:
        return self.bits // 8 * self.lanes

    @property
    def fields(self) -> tuple[int, int, int]:
        """The fields of a `streampol_dtype`."""
        return self.code, self.bits, self.lanes

    @property
    def kind(self) -> str:
        """NumPy's letter for the kind of type, or "" for bfloat16 and float8, which have none."""
        return _KIND_LETTERS.get(self.code, "")

    @property
    def typestr(self) -> str:
        """The type as the array interface writes it, less the byte order."""
        return f"{self.kind}{self.itemsize}"


_ALL = [
    DType("bool", lib.STREAMPOL_DTYPE_BOOL, 8),
    *(DType(f"int{bits}", lib.STREAMPOL_DTYPE_INT, bits) for bits in (8, 16, 32, 64)),
    *(DType(f"uint{bits}", lib.STREAMPOL_DTYPE_UINT, bits) for bits in (8, 16, 32, 64)),
    DType("float8_e4m3fn", lib.STREAMPOL_DTYPE_FLOAT8_E4M3FN, 8),
    DType("float8_e5m2", lib.STREAMPOL_DTYPE_FLOAT8_E5M2, 8),
    *(DType(f"float{bits}", lib.STREAMPOL_DTYPE_FLOAT, bits) for bits in (16, 32, 64)),
    DType("bfloat16", lib.STREAMPOL_DTYPE_BFLOAT, 16),
    *(DType(f"complex{bits}", lib.STREAMPOL_DTYPE_COMPLEX, bits) for bits in (64, 128)),
]
_KIND_LETTERS = {
    lib.STREAMPOL_DTYPE_BOOL: "b",
    lib.STREAMPOL_DTYPE_INT: "i",
    lib.STREAMPOL_DTYPE_UINT: "u",
    lib.STREAMPOL_DTYPE_FLOAT: "f",
    lib.STREAMPOL_DTYPE_COMPLEX: "c",
}
_BY_NAME = {dtype.name: dtype for dtype in _ALL}
_BY_FIELDS = {dtype.fields: dtype for dtype in _ALL}
_BY_TYPESTR = {dtype.typestr: dtype for dtype in _ALL if dtype.kind}
_PYTHON_NAMES = {"int": "int64", "float": "float64", "complex": "complex128"}
_FOREIGN_BYTE_ORDER = (">", "!") if sys.byteorder == "little" else ("<",)


def unsupported(description: object) -> TypeError:
    """The error for an item type that streampol does not take."""
    return TypeError(f"items of type {description} are not supported; the types are {', '.join(_BY_NAME)}")


def struct_of(size: int, record: Any = None) -> DType:
    """The type of structs of `size` bytes, which only a custom op takes."""
    if record is not None and (record.hasobject or not record.isnative):
        raise unsupported(record)
    if not 0 < size <= lib.STREAMPOL_MAX_STRUCT_BYTES:
        most = lib.STREAMPOL_MAX_STRUCT_BYTES
        raise TypeError(f"structs of {size} bytes are not supported; a struct may have 1 to {most}")
    return DType(f"a struct of {size} bytes", lib.STREAMPOL_DTYPE_STRUCT, 8, size, record)


def from_name(name: str) -> DType:
    """The type that NumPy calls `name`."""
    if name not in _BY_NAME:
        raise unsupported(name)
    return _BY_NAME[name]


def from_fields(code: int, bits: int, lanes: int) -> DType:
    """The type with DLPack's code, width and lanes."""
    if (code, bits, lanes) not in _BY_FIELDS:
        raise unsupported(f"(DLPack code {code}, {bits} bits, {lanes} lanes)")
    return _BY_FIELDS[code, bits, lanes]


def from_typestr(typestr: str) -> DType:
    """The type that the array interface writes like "<f4"."""
    if typestr.startswith("|V") and typestr[2:].isdigit():
        return struct_of(int(typestr[2:]))
    dtype = _BY_TYPESTR.get(typestr.lstrip("<>!=|@"))
    if dtype is None:
        raise unsupported(repr(typestr))
    if dtype.itemsize > 1 and typestr.startswith(_FOREIGN_BYTE_ORDER):
        order = "big" if sys.byteorder == "little" else "little"
        raise TypeError(f"{order}-endian items ({typestr!r}) are not supported; convert to native byte order")
    return dtype


def parse_dtype(dtype: object) -> DType:
    """The type that a `dtype=` argument names: a string, a Python type, or any library's own object."""
    try:
        return _parsed[type(dtype), dtype]
    except TypeError:  # It may have no hash, like a list of fields.
        pass
    return _parse(dtype)


def _parse(dtype: object) -> DType:
    if isinstance(dtype, type) and issubclass(dtype, ctypes.Structure):
        return struct_of(ctypes.sizeof(dtype))
    name = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2]
    name = _PYTHON_NAMES.get(name, name)
    known = _BY_NAME.get(name) or _BY_TYPESTR.get(name)
    if known is not None:
        return known
    numpy = sys.modules.get("numpy")
    if numpy is None:
        raise unsupported(repr(dtype))
    parsed = numpy.dtype(dtype)
    return struct_of(parsed.itemsize, parsed) if parsed.names else from_typestr(parsed.str)


# By the type too, because scalars of different types may be equal.
_parsed: Cache[tuple[type, object], DType] = Cache(lambda key: _parse(key[1]))
