"""Numba's device arrays."""

from typing import Any

from numba import cuda

from .._choice import Request
from .._operands import LEGACY, Layout, Operand
from .._protocols import read_cuda_array_interface
from .._streams import Stream
from .base import Adapter
from .numpy import to_numpy_dtype


def to_numba_stream(stream: Stream) -> Any:
    """Numba's object for `stream`, which it keeps alive."""
    with cuda.gpus[stream._device]:
        external = cuda.external_stream(stream._handle)
    external.streampol_stream = stream
    return external


class NumbaAdapter(Adapter):
    def read(self, array: Any, request: Request, writable: bool) -> Operand:
        # Numba leaves out the strides of a broadcast array, as if it were contiguous.
        interface = {**array.__cuda_array_interface__, "strides": tuple(array.strides)}
        if interface.get("stream") == 0:  # Numba's default_stream() gives the 0 that the protocol forbids.
            interface["stream"] = LEGACY
        return read_cuda_array_interface(array, interface, writable)

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        # The result names the stream that fills it, so Numba's copies and other consumers wait for it.
        numba_stream = 0 if stream is None else to_numba_stream(stream)
        with cuda.gpus[layout.device]:
            return cuda.device_array(layout.shape, to_numpy_dtype(layout.dtype), stream=numba_stream)


def adapter_for(kind: type) -> Adapter:
    return NumbaAdapter()
