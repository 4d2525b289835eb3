"""The exchange protocols: `__cuda_stream__`, DLPack, `__cuda_array_interface__` and buffers."""

import ctypes
import operator
import sys
from collections.abc import Mapping
from typing import Any, Final

from .._ffi import ffi, lib
from .._native import Operand, read_capsule
from . import devices, dtypes
from .devices import HOST
from .errors import check, type_name

# Stream handles, as the array protocols number them.
NO_STREAM: Final = 0
LEGACY: Final = 1
PER_THREAD: Final = 2

_READ_ONLY = "the output array is read-only"
_ADDRESS_LIMIT = 2**64


def _as_address(value: Any, what: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be an integer, not {type_name(value)}")
    address = operator.index(value)
    if not 0 <= address < _ADDRESS_LIMIT:
        raise ValueError(f"{what} must be an address, not {address}")
    return address


# ---- __cuda_stream__ ------------------------------------------------------------------------------


# The attribute that has the handle in CuPy before 14 and PyTorch before 2.10, by package and class.
_OLDER_STREAMS = {
    ("cupy", "Stream"): "ptr",
    ("cupy", "ExternalStream"): "ptr",
    ("torch", "Stream"): "cuda_stream",
}


def _is_torch_stream(stream: object) -> bool:
    """`torch.Stream` serves every kind of device, and so has no `__cuda_stream__`."""
    return isinstance(stream, getattr(sys.modules.get("torch"), "Stream", ()))


def is_torch_host_stream(stream: Any) -> bool:
    return _is_torch_stream(stream) and stream.device.type == "cpu"


def _read_handle_without_protocol(stream: Any) -> object:
    for kind in type(stream).__mro__:
        name = _OLDER_STREAMS.get((kind.__module__.partition(".")[0], kind.__name__))
        if name and hasattr(stream, name):
            return getattr(stream, name)
    if _is_torch_stream(stream):
        if stream.device.type != "cuda":
            raise TypeError(f"a torch.Stream on {stream.device} has no CUDA stream; pass a streampol.Stream")
        numbers = {name: getattr(stream, name) for name in ("stream_id", "device_index", "device_type")}
        return sys.modules["torch"].cuda.Stream(**numbers).cuda_stream
    found = "a bare integer" if isinstance(stream, int) else type_name(stream)
    raise TypeError(f"a stream must be a streampol.Stream or have __cuda_stream__, not {found}") from None


def read_stream_handle(stream: Any) -> int:
    """The handle of another library's stream, with LEGACY in place of 0."""
    if getattr(stream, "is_closed", False) is True:
        raise ValueError(f"the stream is closed: close() was called on this {type_name(stream)}")
    try:
        answer = stream.__cuda_stream__
    except AttributeError:
        answer = 0, _read_handle_without_protocol(stream)
    if callable(answer):
        answer = answer()
    if not isinstance(answer, (tuple, list)):
        raise TypeError(f"__cuda_stream__ must give a tuple (0, handle), not {type_name(answer)}")
    if len(answer) != 2:
        raise TypeError(f"__cuda_stream__ must give (0, handle), of length 2, not of length {len(answer)}")
    version, handle = answer
    if version != 0 or isinstance(version, (bool, float)):
        raise TypeError(f"__cuda_stream__ gave version {version!r}; only version 0 is supported")
    return _as_address(handle, "the handle from __cuda_stream__") or LEGACY


# ---- DLPack ---------------------------------------------------------------------------------------

DLPACK_NO_ORDERING: Final = -1

_DLPACK_VERSION = (1, 0)


def read_dlpack_device(array: Any) -> int:
    """Where a DLPack producer's memory is."""
    return devices.from_dlpack(*array.__dlpack_device__())


def read_dlpack(
    array: Any, device: int, told: int | None, writable: bool, stream: int = NO_STREAM
) -> Operand:
    """Exports `array` for work on `stream`. Its producer is `told` a stream, as DLPack numbers them."""
    keywords = {} if told is None else {"stream": told}
    try:
        capsule = array.__dlpack__(max_version=_DLPACK_VERSION, **keywords)
    except TypeError:  # A producer from before DLPack 1.0.
        capsule = array.__dlpack__(**keywords)
    operand = read_capsule(capsule, array, writable, stream)
    if operand.device != device:
        raise ValueError("__dlpack__ and __dlpack_device__ name different devices")
    return operand


# ---- __cuda_array_interface__ ---------------------------------------------------------------------


def read_cuda_array_interface(array: object, interface: Mapping[str, Any], writable: bool) -> Operand:
    """Reads `interface`, which `array` gave."""
    if not isinstance(interface, Mapping):
        raise TypeError(f"__cuda_array_interface__ must be a dict, not {type_name(interface)}")
    try:
        shape, typestr, (pointer, read_only) = interface["shape"], interface["typestr"], interface["data"]
    except KeyError as missing:
        raise TypeError(f"__cuda_array_interface__ has no {missing} entry") from None
    if interface.get("mask") is not None:
        raise TypeError(
            "__cuda_array_interface__ has a mask, which is not read; fill the masked items, or pass where="
        )
    if writable and read_only:
        raise ValueError(_READ_ONLY)

    stream = NO_STREAM
    if interface.get("stream") is not None:
        stream = _as_address(interface["stream"], "the stream in __cuda_array_interface__")
        if stream == 0:
            raise ValueError("__cuda_array_interface__ forbids stream 0: 1 is legacy, and 2 is per-thread")

    dtype = dtypes.from_typestr(str(typestr))
    empty = 0 in shape
    address = 0 if empty else _as_address(pointer, "the pointer in __cuda_array_interface__")
    device = devices.current_gpu() if empty else _gpu_that_reads(address)
    strides = interface.get("strides")
    return Operand(
        address, tuple(shape), None if strides is None else tuple(strides), dtype, device, array, stream
    )


def _gpu_that_reads(address: int) -> int:
    devices.gpu_count()  # Where there is no CUDA, that is the error to give.
    place = ffi.new("streampol_device *")
    check(lib.streampol_pointer_device(ffi.cast("void *", address), place))
    if place.device_type == lib.STREAMPOL_DEVICE_CPU:
        raise ValueError(f"the pointer {address:#x} in __cuda_array_interface__ is not CUDA memory")
    if place.device_type == lib.STREAMPOL_DEVICE_CUDA_HOST:  # Mapped memory, offered for a GPU to read.
        return devices.current_gpu()
    return int(place.device_id)


# ---- The buffer protocol --------------------------------------------------------------------------

_FORMAT_KINDS = {
    "?": "b",
    **dict.fromkeys("bhilqn", "i"),
    **dict.fromkeys("BHILQN", "u"),
    **dict.fromkeys("efd", "f"),
    **dict.fromkeys(("Zf", "Zd", "F", "D"), "c"),
}
_PYBUF_STRIDES = 0x18
_PY_BUFFER_WORDS = 16  # Room for a Py_buffer, whose first field is the address.
_get_buffer, _release_buffer = ctypes.pythonapi["PyObject_GetBuffer"], ctypes.pythonapi["PyBuffer_Release"]
_release_buffer.restype = None


def read_buffer(view: memoryview, writable: bool) -> Operand:
    """Reads a buffer. While the operand holds `view`, the exporter cannot resize or free the memory."""
    if writable and view.readonly:
        raise ValueError(_READ_ONLY)
    if view.suboffsets:
        raise TypeError("buffers with suboffsets are not supported")
    letters = view.format.lstrip("@=<>!")
    if letters in _FORMAT_KINDS:
        byte_order = view.format.removesuffix(letters)
        dtype = dtypes.from_typestr(f"{byte_order}{_FORMAT_KINDS[letters]}{view.itemsize}")
    elif letters.startswith("T{") and not {">", "!"} & set(view.format):
        dtype = dtypes.struct_of(view.itemsize)
    else:
        raise dtypes.unsupported(f"{view.format!r} (a buffer format)")
    return Operand(_buffer_address(view), view.shape or (), view.strides, dtype, HOST, view)


def _buffer_address(view: memoryview) -> int:
    """The limited API has buffers only from Python 3.11 on, and cffi takes only contiguous ones."""
    exported = (ctypes.c_size_t * _PY_BUFFER_WORDS)()
    _get_buffer(ctypes.py_object(view), exported, _PYBUF_STRIDES)
    address: int = exported[0]
    _release_buffer(exported)
    return address
