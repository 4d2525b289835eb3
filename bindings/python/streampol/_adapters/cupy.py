"""CuPy arrays."""

import os
from typing import Any

import cupy

from .. import _direct
from .._choice import Request
from .._operands import LEGACY, PER_THREAD, Cache, Layout, Operand
from .._streams import Stream
from .base import Adapter
from .numpy import from_numpy_dtype, packed_dtypes, to_numpy_dtype

# The stream on which CuPy launches while its current one has the pointer 0.
NULL_HANDLE = PER_THREAD if int(os.environ.get("CUPY_CUDA_PER_THREAD_DEFAULT_STREAM", "0")) else LEGACY

_current_stream = cupy.cuda.get_current_stream
_numpy_dtypes = Cache(to_numpy_dtype)
# By (shape, strides, dtype, GPU).
_layouts: Cache[Any, Layout] = Cache(
    lambda key: Layout.from_byte_strides(key[0], key[1], from_numpy_dtype(key[2]), key[3])
)


def to_cupy_stream(stream: Stream) -> Any:
    """CuPy's object for `stream`."""
    if isinstance(stream._owner, cupy.cuda.Stream):
        return stream._owner
    if stream._handle == LEGACY == NULL_HANDLE:
        return cupy.cuda.Stream.null
    if stream._handle == PER_THREAD:
        return cupy.cuda.Stream.ptds
    if hasattr(cupy.cuda.Stream, "from_external"):
        return cupy.cuda.Stream.from_external(stream)
    external = cupy.cuda.ExternalStream(stream._handle, stream._device)
    external.streampol_stream = stream  # from_external keeps it alive by itself.
    return external


def _lasting_cupy_stream(stream: Stream) -> Any:
    """One that lives as long as `stream`: `malloc_async` frees on the current stream once its own is gone."""
    if not hasattr(stream, "_for_cupy"):
        stream._for_cupy = to_cupy_stream(stream._with_owner(stream._owner))  # A copy makes no cycle.
    return stream._for_cupy


def _current_handle(gpu: int) -> int:
    return _current_stream(gpu).ptr or NULL_HANDLE


_direct.add_reader(
    "cupy", cupy.ndarray, packed_dtypes, _current_stream if NULL_HANDLE == LEGACY else _current_handle
)


class CupyAdapter(Adapter):
    allocates_plainly = True

    def read(self, array: Any, request: Request, writable: bool) -> Operand:
        memory = array.data
        gpu = memory.device_id
        if gpu < 0:  # An empty array has no memory, and so may have no GPU.
            gpu = cupy.cuda.runtime.getDevice()
        layout = _layouts[array.shape, array.strides, array.dtype, gpu]
        return Operand(memory.ptr, layout, array, _current_stream(gpu).ptr or NULL_HANDLE, True)

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        if cupy.cuda.runtime.getDevice() != layout.device:
            with cupy.cuda.Device(layout.device):
                return self.allocate(like, layout, stream, requested)
        dtype = _numpy_dtypes[layout.dtype]
        if stream is None or not requested:
            return cupy.ndarray(layout.shape, dtype)
        # Not `with`: leaving that would undo a caller's own `use()`.
        previous = _current_stream()
        _lasting_cupy_stream(stream).use()
        try:
            return cupy.ndarray(layout.shape, dtype)
        finally:
            previous.use()


ADAPTER = CupyAdapter()


def adapter_for(kind: type) -> Adapter:
    return ADAPTER
