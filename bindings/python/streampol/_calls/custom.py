"""Reductions by the user's own functions."""

import contextlib
import ctypes
import functools
import glob
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .._core.dtypes import parse_dtype
from .._core.errors import check, type_name
from .._core.handles import owning
from .._ffi import ffi, lib


class CustomOp:
    """An associative and commutative function of two values, for the `op` of any reduction.

    The values have the output's type. A kernel is compiled on its first use, and then kept on disk.

    Args:
        source: CUDA C++, the path of a file of it, or LTO-IR as bytes. None if the op is for the host alone.
        name: The device function: `T name(T a, T b)`, or `void name(void *a, void *b, void *result)`.
            LTO-IR has the second form, with C linkage.
        transform: A device function that makes a value of each item: `T transform(Item item)`, or
            `void transform(void *item, void *result)`.
        dtype: The one type that the output may have, and the default of `reduce`. LTO-IR and host functions
            need it, because nothing else tells what they take.
        item_dtype: The same for the input of a transform.
        options: For NVRTC, such as `["-DSCALE=2"]`.
        link: More pieces of LTO-IR, which define what `source` only declares.
        host: For host arrays, a C function of the second form: from ctypes, cffi or `numba.cfunc`, or its
            address.
        host_transform: The same for `transform`.
    """

    __slots__ = ("__weakref__", "_address", "_dtype", "_host_functions", "_name", "_native")

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes | None = None,
        name: str | None = None,
        *,
        transform: str | None = None,
        dtype: object = None,
        item_dtype: object = None,
        options: Iterable[str] = (),
        link: Iterable[bytes] = (),
        host: object = None,
        host_transform: object = None,
    ) -> None:
        texts: dict[str, object] = {"source": source, "combine": name, "transform": transform}
        pieces = [link] if isinstance(link, bytes) else list(link)
        if isinstance(source, os.PathLike):
            texts |= {"source": Path(source).read_text("utf-8-sig"), "source_name": os.fspath(source)}
        elif isinstance(source, bytes):
            texts["source"] = None
            pieces.insert(0, source)
        self._create(
            texts,
            options.split() if isinstance(options, str) else options,
            pieces,
            {"host_combine": host, "host_transform": host_transform},
            {"value_type": dtype, "item_type": item_dtype},
        )
        if host is not None or isinstance(source, bytes):
            has_transform = transform is not None or host_transform is not None
            if dtype is None or (has_transform and item_dtype is None):
                missing = "dtype" if dtype is None else "item_dtype"
                raise TypeError(
                    f"a CustomOp of LTO-IR or of host functions needs {missing}=, to check arrays against"
                )

    def __repr__(self) -> str:
        return f"<streampol.CustomOp {self._name or 'for the host'}>"

    def _create(
        self,
        texts: Mapping[str, object],
        options: Iterable[str],
        pieces: list[bytes],
        host: Mapping[str, object],
        types: Mapping[str, object],
    ) -> None:
        """The keys of `texts`, `host` and `types` are fields of `streampol_custom_op_options`."""
        strings = {field: _c_string(text, field) for field, text in texts.items() if text is not None}
        flags = [_c_string(option, "an option") for option in options]
        for piece in pieces:
            if not isinstance(piece, bytes):
                raise TypeError(f"LTO-IR must be bytes, not {type_name(piece)}")
        lists = {
            "compiler_options": ffi.new("char *[]", flags),
            "lto_ir": ffi.new("streampol_bytes[]", [(ffi.from_buffer(each), len(each)) for each in pieces]),
        }
        fields = {"num_compiler_options": len(flags), "num_lto_ir": len(pieces), **strings, **lists}
        dtypes = {field: parse_dtype(each) for field, each in types.items() if each is not None}
        native = ffi.new(
            "streampol_custom_op_options *", fields | {field: each.fields for field, each in dtypes.items()}
        )
        native.size = ffi.sizeof(native[0])
        for field, function in host.items():
            if function is not None:
                setattr(native, field, ffi.cast("void *", _address_of(function)))
        if texts["combine"] is not None:
            _load_from_wheels("libnvrtc")
        if pieces:
            _load_from_wheels("libnvJitLink")
        made = ffi.new("streampol_custom_op **")
        check(lib.streampol_custom_op_create(native, made))
        self._native = owning(made[0], lib.streampol_custom_op_destroy)
        self._address = int(ffi.cast("uintptr_t", made[0]))  # For the C code of _native.
        self._dtype = dtypes.get("value_type")
        self._name = texts["combine"]
        self._host_functions = host


def generated_op(source: str, names: Mapping[str, str], pieces: list[bytes]) -> CustomOp:
    """An op with any of the C library's functions. `names` has such keys as "combine" and "load"."""
    op = object.__new__(CustomOp)
    op._create({"source": source, "source_name": "generated", **names}, (), pieces, {}, {})
    return op


@functools.cache
def _load_from_wheels(stem: str) -> None:
    """The library finds a compiler that is loaded already, but cannot know where Python has packages."""
    for folder in sys.path:
        for file in glob.glob(f"{glob.escape(folder or '.')}/nvidia/*/lib/{stem}.so.[0-9][0-9]"):
            with contextlib.suppress(OSError):
                ctypes.CDLL(file)


def _c_string(text: object, what: str) -> Any:
    what = "name" if what == "combine" else what
    if not isinstance(text, str):
        raise TypeError(f"{what} of a CustomOp must be a string, not {type_name(text)}")
    if "\0" in text:
        raise ValueError(f"{what} of a CustomOp has a null character")
    return ffi.new("char[]", text.encode(errors="surrogateescape"))


def _address_of(function: Any) -> int:
    if isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        function = ctypes.cast(function, ctypes.c_void_p).value or 0
    elif isinstance(function, ffi.CData):
        function = int(ffi.cast("uintptr_t", function))
    address = getattr(function, "address", function)
    if not isinstance(address, int) or isinstance(address, bool):
        raise TypeError(
            f"a host function must be a C function pointer, not {type_name(function)}: "
            "make one with ctypes, cffi or numba.cfunc"
        )
    if not 0 < address < 2**64:
        raise ValueError(f"a host function's address cannot be {address}")
    return address
