"""All that this package takes from streampol's private parts. Its other files use this, or public names."""

import functools

from .._calls.custom import generated_op
from .._calls.plan import Plan
from .._core.cache import Cache
from .._core.devices import HOST, device_name, to_native
from .._core.dtypes import parse_dtype, struct_of
from .._core.errors import check, text, type_name
from .._core.streams import StreamLike
from .._core.uncompiled import uncompiled
from .._ffi import ffi, lib
from .._libraries.numpy import from_numpy_dtype, numpy_dtypes
from .._native import Call, Operand, read_count

__all__ = [
    "HOST",
    "MAX_CONTEXT_BYTES",
    "Cache",
    "Call",
    "Operand",
    "StreamLike",
    "capability_of",
    "compile_call",
    "device_name",
    "from_numpy_dtype",
    "generated_op",
    "load_entry",
    "numpy_dtypes",
    "parse_dtype",
    "read_count",
    "store_entry",
    "struct_of",
    "type_name",
    "uncompiled",
]

MAX_CONTEXT_BYTES: int = lib.STREAMPOL_MAX_CONTEXT_BYTES
_USUAL_ENTRY_BYTES = 65536


def compile_call(call: Call) -> None:
    """Checks the call and compiles its kernel, and runs nothing."""
    Plan._from_call(call)


@functools.cache
def capability_of(gpu: int) -> tuple[int, int]:
    info = ffi.new("streampol_device_info *", [ffi.sizeof("streampol_device_info")])
    check(lib.streampol_device_get_info(to_native(gpu), info))
    return divmod(int(text(info.architecture).removeprefix("sm_")), 10)


def load_entry(key: bytes) -> bytes:
    """From the disk cache. No bytes if it has none."""
    size = ffi.new("size_t *", _USUAL_ENTRY_BYTES)
    while True:
        room = ffi.new("char[]", size[0])
        check(lib.streampol_cache_load((ffi.from_buffer(key), len(key)), room, len(room), size))
        if size[0] <= len(room):
            return bytes(ffi.buffer(room, size[0]))


def store_entry(key: bytes, entry: bytes) -> None:
    check(lib.streampol_cache_store((ffi.from_buffer(key), len(key)), (ffi.from_buffer(entry), len(entry))))
