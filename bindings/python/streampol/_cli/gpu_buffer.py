"""GPU memory straight from the driver, so that the demo needs no array library to reach the GPU."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

from .._core.errors import CudaError
from .._ffi import ffi


def _host_pointer(data: memoryview) -> ctypes.c_void_p:
    return ctypes.c_void_p(int(ffi.cast("uintptr_t", ffi.from_buffer(data))))


class Driver:
    """The few driver calls that copy to and from a GPU."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")

    def call(self, name: str, *arguments: object) -> None:
        result = self._library[name](*arguments)
        if result:
            error_name = ctypes.c_char_p(b"an unknown error")
            self._library.cuGetErrorName(result, ctypes.byref(error_name))
            raise CudaError(f"{name} failed with {(error_name.value or b'').decode()} ({result})")

    @contextlib.contextmanager
    def primary_context(self, gpu: int) -> Iterator[None]:
        """Makes the context that streampol works in current. The library has initialised the driver."""
        device, context = ctypes.c_int(), ctypes.c_void_p()
        self.call("cuDeviceGet", ctypes.byref(device), gpu)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        self.call("cuCtxPushCurrent_v2", context)
        try:
            yield
        finally:
            self.call("cuCtxPopCurrent_v2", ctypes.byref(context))


class GpuBuffer:
    """A copy of C-contiguous host data on the GPU. The demo's exit frees it."""

    def __init__(self, driver: Driver, data: memoryview, shape: tuple[int, ...], typestr: str) -> None:
        self._driver = driver
        self._pointer = ctypes.c_uint64()
        if data.nbytes:
            size = ctypes.c_size_t(data.nbytes)
            driver.call("cuMemAlloc_v2", ctypes.byref(self._pointer), size)
            # On the legacy stream, with which the policy's streams stay ordered.
            driver.call("cuMemcpyHtoD_v2", self._pointer, _host_pointer(data), size)
        self.__cuda_array_interface__: dict[str, Any] = {
            "version": 3,
            "shape": shape,
            "typestr": typestr,
            "data": (self._pointer.value, False),
        }

    def copy_to(self, data: memoryview) -> None:
        self._driver.call("cuMemcpyDtoH_v2", _host_pointer(data), self._pointer, ctypes.c_size_t(data.nbytes))
