"""Numba's device arrays."""

from typing import Any

from numba import cuda

from .._core.protocols import LEGACY, read_cuda_array_interface
from .._core.streams import Stream
from .._native import Call, Operand
from .adapter import Adapter, Layout
from .numpy import to_numpy_dtype


class NumbaAdapter(Adapter):
    def read(self, array: Any, call: Call, writable: bool, /) -> Operand:
        # Numba leaves out the strides of a broadcast array, as if it were contiguous.
        interface = {**array.__cuda_array_interface__, "strides": tuple(array.strides)}
        if interface.get("stream") == 0:  # Numba's default_stream() gives the 0 that the protocol forbids.
            interface["stream"] = LEGACY
        return read_cuda_array_interface(array, interface, writable)

    @staticmethod
    def upload(like: Any, array: Any, gpu: int, stream: Stream | None) -> Any:
        with cuda.gpus[gpu]:
            return cuda.to_device(array.copy(), stream=0 if stream is None else stream.to_numba())

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        shape, dtype, gpu = layout
        # The result names the stream that fills it, so Numba's copies and other consumers wait for it.
        numba_stream = 0 if stream is None else stream.to_numba()
        with cuda.gpus[gpu]:
            return cuda.device_array(shape, to_numpy_dtype(dtype), stream=numba_stream)


def adapter_for(kind: type) -> Adapter:
    return NumbaAdapter()
