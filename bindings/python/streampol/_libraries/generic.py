"""Arrays of any other library, through the exchange protocols."""

import importlib
import importlib.util
import math
import sys
from typing import Any

from .._core import protocols
from .._core.devices import HOST
from .._core.errors import type_name
from .._core.protocols import LEGACY, PER_THREAD
from .._core.streams import Stream
from .._native import Call, Operand
from .adapter import Adapter, Layout
from .units import refuse_units_in_list

_MEMORYVIEW_FORMATS = {
    "bool": "?",
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
    "float32": "f",
    "float64": "d",
}


def export(array: Any, call: Call, writable: bool, no_ordering: int | None) -> Operand:
    """Reads `array` through DLPack. `no_ordering` is the stream to name when no wait may be queued."""
    device = protocols.read_dlpack_device(array)
    if device == HOST:
        return protocols.read_dlpack(array, device, None, writable)
    stream = call.stream_on(device)
    assert stream is not None
    if stream._is_capturing():  # A capture cannot wait for work outside it.
        return protocols.read_dlpack(array, device, no_ordering, writable)
    try:
        return protocols.read_dlpack(array, device, stream._handle, writable, stream._handle)
    except BufferError:
        if stream._handle != PER_THREAD:
            raise
        # PyTorch refuses this handle. CUDA orders the per-thread stream after the legacy one.
        return protocols.read_dlpack(array, device, LEGACY, writable, stream._handle)


class GenericAdapter(Adapter):
    def read(self, array: Any, call: Call, writable: bool, /) -> Operand:
        refuse_units_in_list(array, call)
        if hasattr(getattr(array, "mask", None), "shape"):  # A wrapper's protocols would leave it behind.
            raise TypeError(
                f"this {type_name(array)} has a mask; pass its data, and the mask's inverse as where="
            )
        interface = getattr(array, "__cuda_array_interface__", None)
        has_dlpack = hasattr(array, "__dlpack__") and hasattr(array, "__dlpack_device__")
        # Only an interface that names its stream lets the producer be ordered after the call too.
        if interface is not None and (not has_dlpack or interface.get("stream") is not None):
            return protocols.read_cuda_array_interface(array, interface, writable)
        if has_dlpack:
            return export(array, call, writable, protocols.DLPACK_NO_ORDERING)
        try:
            view = memoryview(array)
        except TypeError:
            raise TypeError(
                f"expected an array, not {type_name(array)}, which has no DLPack, __cuda_array_interface__ "
                "or buffer; convert it to an array of NumPy, CuPy or PyTorch"
            ) from None
        return protocols.read_buffer(view, writable)

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        if hasattr(like, "__array_namespace__"):
            shape, dtype, _ = layout
            namespace = like.__array_namespace__()
            if not hasattr(namespace, dtype.name):
                raise TypeError(f"the library of {type_name(like)} has no {dtype.name}; give dtype=")
            return namespace.empty(shape, dtype=getattr(namespace, dtype.name), device=like.device)

        return allocate_in_any_library(layout, stream, requested)


def _libraries_on(device: int) -> list[str]:
    return ["numpy"] if device == HOST else ["cupy", "torch"]


def adapter_of_any_library(device: int) -> Adapter | None:
    """NumPy's, CuPy's or PyTorch's. One that is imported comes first."""
    for name in sorted(_libraries_on(device), key=lambda name: name not in sys.modules):
        if importlib.util.find_spec(name) is not None:
            adapter: Adapter = importlib.import_module(f".{name}", __package__).ADAPTER
            return adapter
    return None


def allocate_in_any_library(layout: Layout, stream: Stream | None, requested: bool) -> Any:
    """An array of NumPy, CuPy or PyTorch, or else a memoryview."""
    shape, dtype, device = layout
    if adapter := adapter_of_any_library(device):
        return adapter.allocate(None, layout, stream, requested)

    if device != HOST or dtype.name not in _MEMORYVIEW_FORMATS:
        raise TypeError(
            f"cannot allocate a {dtype.name} result; "
            f"give an output array, or install {' or '.join(_libraries_on(device))}"
        )
    item_format: Any = _MEMORYVIEW_FORMATS[dtype.name]
    memory = memoryview(bytearray(math.prod(shape) * dtype.itemsize))
    # A memoryview takes no shape with a zero in it.
    return memory.cast(item_format, shape) if math.prod(shape) else memory.cast(item_format)
