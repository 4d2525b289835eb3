"""The exchange protocols: `__cuda_stream__`, DLPack, `__cuda_array_interface__` and buffers."""

import ctypes
import operator
from collections.abc import Mapping
from typing import Any, Final

from .._ffi import ffi, lib
from . import devices, dtypes
from .devices import HOST
from .errors import check, type_name
from .handles import owning
from .operands import LEGACY, NO_STREAM, Operand, byte_layouts, layouts, read_only_output

_ADDRESS_LIMIT = 2**64


def _python_api(name: str, result: Any, *arguments: Any) -> Any:
    """A function of Python's C API. cffi would release the GIL around it; ctypes does not."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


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


def _read_handle_without_protocol(stream: object) -> object:
    for kind in type(stream).__mro__:
        name = _OLDER_STREAMS.get((kind.__module__.partition(".")[0], kind.__name__))
        if name and hasattr(stream, name):
            return getattr(stream, name)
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
_DLPACK_READ_ONLY = 1
_DLPACK_IS_COPIED = 2

_CAPSULE_KINDS = [
    (b"dltensor_versioned", lib.sp_used_versioned_name, "sp_dlpack_versioned *"),
    (b"dltensor", lib.sp_used_legacy_name, "sp_dlpack_legacy *"),
]

_capsule_is_valid = _python_api("PyCapsule_IsValid", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
_capsule_pointer = _python_api("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
_capsule_rename = _python_api("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_void_p)


def _address_of(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def _consume(capsule: object) -> Any:
    """Takes the tensor out of a capsule. Its deleter runs when the result is dropped."""
    for name, used_name, pointer_type in _CAPSULE_KINDS:
        if _capsule_is_valid(capsule, name):
            tensor = ffi.cast(pointer_type, _capsule_pointer(capsule, name))
            _capsule_rename(capsule, _address_of(used_name))
            return owning(tensor, tensor.deleter) if tensor.deleter else tensor
    raise TypeError(f"__dlpack__ must give an unused DLPack capsule, not {capsule!r}")


def read_dlpack_device(array: Any) -> int:
    """Where a DLPack producer's memory is."""
    return devices.from_dlpack(*array.__dlpack_device__())


def read_dlpack(array: Any, device: int, stream: int | None, writable: bool) -> Operand:
    """Exports `array`, ready for work on `stream`, which is numbered as DLPack has it."""
    keywords = {} if stream is None else {"stream": stream}
    try:
        capsule = array.__dlpack__(max_version=_DLPACK_VERSION, **keywords)
    except TypeError:  # A producer from before DLPack 1.0.
        capsule = array.__dlpack__(**keywords)
    tensor = _consume(capsule)

    if hasattr(tensor, "flags"):
        if tensor.major != _DLPACK_VERSION[0]:
            raise TypeError(f"DLPack version {tensor.major}.{tensor.minor} is not supported")
        if writable and tensor.flags & _DLPACK_READ_ONLY:
            raise read_only_output()
        if writable and tensor.flags & _DLPACK_IS_COPIED:
            raise ValueError("the output array exports a copy of itself, so the result would be lost")

    view = tensor.array
    if devices.from_dlpack(view.device.device_type, view.device.device_id) != device:
        raise ValueError("__dlpack__ and __dlpack_device__ name different devices")
    if not 0 <= view.ndim <= lib.STREAMPOL_MAX_DIMS:
        raise ValueError(f"an array may have 0 to {lib.STREAMPOL_MAX_DIMS} dimensions, not {view.ndim}")
    if view.ndim and not view.shape:
        raise ValueError("the DLPack tensor has no shape")
    dtype = dtypes.from_fields(view.dtype.code, view.dtype.bits, view.dtype.lanes)
    shape = tuple(view.shape[axis] for axis in range(view.ndim))
    strides = None
    if view.strides:
        strides = tuple(_signed_stride(view.strides[axis], dtype.itemsize) for axis in range(view.ndim))
    address = (_address_of(view.data) + view.byte_offset) % _ADDRESS_LIMIT
    return Operand(address, layouts[shape, strides, dtype, device], (tensor, array))


def _signed_stride(stride: int, itemsize: int) -> int:
    """Some CuPy versions export a negative stride as a huge one, which is right modulo 2^64 in bytes."""
    return int(ffi.cast("int64_t", stride * itemsize)) // itemsize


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
        raise TypeError("masked arrays are not supported: __cuda_array_interface__ has a mask")
    if writable and read_only:
        raise read_only_output()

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
    layout = byte_layouts[tuple(shape), None if strides is None else tuple(strides), dtype, device]
    return Operand(address, layout, array, stream)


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

_get_buffer = _python_api("PyObject_GetBuffer", ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)
_release_buffer = _python_api("PyBuffer_Release", None, ctypes.c_void_p)


def read_buffer(view: memoryview, writable: bool) -> Operand:
    """Reads a buffer. While the operand holds `view`, the exporter cannot resize or free the memory."""
    if writable and view.readonly:
        raise read_only_output()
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
    layout = byte_layouts[view.shape or (), view.strides, dtype, HOST]
    return Operand(_buffer_address(view), layout, view)


def _buffer_address(view: memoryview) -> int:
    if view.c_contiguous:  # cffi takes no other.
        return _address_of(ffi.from_buffer(view))
    exported = (ctypes.c_size_t * _PY_BUFFER_WORDS)()
    _get_buffer(view, exported, _PYBUF_STRIDES)
    address: int = exported[0]
    _release_buffer(exported)
    return address
