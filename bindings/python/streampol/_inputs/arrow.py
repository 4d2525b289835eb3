"""Columns and tables of any library, through Arrow's PyCapsule interface and its C structs."""

import ctypes
import sys
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int32, c_int64, c_void_p
from typing import Any

import numpy as np

from .items import Items, as_table, decode, join, keeping_rows, view_memory

_DICTIONARY_ORDERED = 1
_TIME_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_TYPES = {
    **dict(
        zip("cCsSiIlLefg", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"], strict=True)
    ),
    **{f"ts{letter}:": f"M8[{unit}]" for letter, unit in _TIME_UNITS.items()},
    **{f"tD{letter}": f"m8[{unit}]" for letter, unit in _TIME_UNITS.items()},
    "tdm": "M8[ms]",
}
# By the start of a format.
_REFUSALS = {
    (
        "u",
        "U",
        "vu",
        "z",
        "Z",
        "vz",
        "w:",
    ): "strings; to group by them, pass the indices of dictionary_encode()",
    ("d:",): "decimals, which a float would round; cast them to float64 if that will do",
    ("ts",): "times with a zone, which the result would lose; cast them to a timestamp with none, for UTC",
    ("+l", "+L", "+vl", "+vL"): "lists of any length; pass their values, with their offsets as offsets=",
}


class _Schema(ctypes.Structure):
    pass


class _Array(ctypes.Structure):
    pass


_RELEASE: list[Any] = [("release", CFUNCTYPE(None, c_void_p)), ("private_data", c_void_p)]
_Schema._fields_ = [
    ("format", c_char_p),
    ("name", c_char_p),
    ("metadata", c_void_p),
    ("flags", c_int64),
    ("n_children", c_int64),
    ("children", POINTER(POINTER(_Schema))),
    ("dictionary", POINTER(_Schema)),
    *_RELEASE,
]
_Array._fields_ = [
    *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", POINTER(c_void_p)),
    ("children", POINTER(POINTER(_Array))),
    ("dictionary", POINTER(_Array)),
    *_RELEASE,
]


class _Stream(ctypes.Structure):
    _fields_ = (
        ("get_schema", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_next", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_last_error", CFUNCTYPE(c_char_p, c_void_p)),
        *_RELEASE,
    )


class _Owner:
    """Releases a struct that a stream has filled, as a capsule does its own."""

    def __init__(self, struct: Any) -> None:
        self.struct, self.address = struct, ctypes.addressof(struct)

    def __del__(self) -> None:
        if self.struct.release:
            self.struct.release(self.address)


_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_arrow(value: object) -> bool:
    """It asks no `__getattr__`, with which a proxy claims to have everything."""
    names = ("__arrow_c_array__", "__arrow_c_stream__")
    return any(hasattr(type(value), name) or name in getattr(value, "__dict__", ()) for name in names)


def from_arrow(value: Any) -> Items:
    """One chunk of numbers is read in place. Several are joined."""
    if not hasattr(value, "__arrow_c_array__"):
        return _from_stream(value.__arrow_c_stream__())
    schema, array = value.__arrow_c_array__()
    return _read(
        _Schema.from_address(_capsule_pointer(schema, b"arrow_schema")),
        _Array.from_address(_capsule_pointer(array, b"arrow_array")),
        array,
    )


def _from_stream(capsule: object) -> Items:
    address = _capsule_pointer(capsule, b"arrow_array_stream")
    stream = _Stream.from_address(address)

    def take(function: Any, struct: Any) -> _Owner:
        owner = _Owner(struct)
        if code := function(address, owner.address):
            cause = (stream.get_last_error(address) or b"no message").decode(errors="replace")
            raise OSError(code, f"the Arrow stream failed: {cause}")
        return owner

    schema, chunks = take(stream.get_schema, _Schema()), []
    while (chunk := take(stream.get_next, _Array())).struct.release:
        chunks.append(_read(schema.struct, chunk.struct, chunk))
    if len(chunks) > 1:
        return join(chunks)
    return chunks[0] if chunks else _read(schema.struct, _Array(), None)


def _read(
    schema: _Schema, array: _Array, owner: object, skipped: int = 0, length: int | None = None
) -> Items:
    """`length` items after the first `skipped`, or all. A blank `array` has none."""
    if extension := _extension_name(schema.metadata):
        raise TypeError(f"the Arrow extension type {extension} gives its numbers a meaning; pass its storage")
    if (schema.name or b"").startswith(b"__index_level_"):
        raise TypeError(
            f"the Arrow column {schema.name.decode()} is the index of a pandas frame; select the others"
        )
    form, start = schema.format.decode(), array.offset + skipped
    count: int = array.length if length is None else length

    def buffer(number: int, dtype: str, first: int, size: int) -> Any:
        address = array.buffers[number] + first * np.dtype(dtype).itemsize if count else 0
        return view_memory(address, (size if count else 0,), None, dtype, owner)

    def bits(number: int) -> Any:
        octets = buffer(number, "u1", start // 8, (start % 8 + count + 7) // 8)
        return np.unpackbits(octets, bitorder="little")[start % 8 :][:count].view(bool)

    def child(number: int, width: int) -> Items:
        its_array = array.children[number][0] if array.children else _Array()
        return _read(schema.children[number][0], its_array, owner, start * width, count * width)

    if form == "n":
        return Items(np.zeros(count), has_type=False).keeping(np.zeros(count, bool))
    if form in _TYPES:
        items = Items(buffer(1, _TYPES[form], start, count))
    elif form == "b":
        items = Items(bits(1))
    elif form == "tdD":
        items = Items(buffer(1, "i4", start, count).astype("M8[D]"))
    elif form == "+s":
        items = as_table([child(number, 1) for number in range(schema.n_children)], count)
    elif form.startswith("+w:"):
        flat = child(0, int(form[3:]))
        items = flat.reshaped(count, int(form[3:]), *flat.values.shape[1:])
    else:
        causes = (cause for starts, cause in _REFUSALS.items() if form.startswith(starts))
        raise TypeError(f"the Arrow array holds {next(causes, f'the format {form!r}; cast it to numbers')}")
    items = keeping_rows(items, bits(0) if array.null_count and array.buffers[0] else None)
    if not schema.dictionary:
        return items
    dictionary = _read(schema.dictionary[0], array.dictionary[0] if array.dictionary else _Array(), owner)
    return decode(items, dictionary, bool(schema.flags & _DICTIONARY_ORDERED))


def _extension_name(metadata: int | None) -> str | None:
    """Metadata is a count of pairs, and then each key and value after its length."""
    if not metadata:
        return None
    texts, at = [], metadata + 4
    for _ in range(2 * c_int32.from_address(metadata).value):
        length = int.from_bytes(ctypes.string_at(at, 4), sys.byteorder)
        texts.append(ctypes.string_at(at + 4, length).decode(errors="replace"))
        at += 4 + length
    return dict(zip(texts[::2], texts[1::2], strict=True)).get("ARROW:extension:name")
