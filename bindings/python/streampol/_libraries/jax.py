"""JAX arrays, which are immutable.

A result is written into a private buffer. Importing that again through DLPack gives an array that JAX
orders after the work.
"""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import jax
import jax.dlpack
import numpy as np

from .. import _native
from .._core.config import library_version
from .._core.devices import HOST
from .._core.errors import TracedError
from .._core.protocols import LEGACY
from .._core.streams import Stream, wrappers
from .._native import Call, Operand
from .adapter import Adapter, Layout
from .generic import export
from .numpy import to_numpy_dtype

# Without it JAX would cut a 64-bit result, such as a sum of int32, down to 32 bits.
_enable_x64: Any = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64


@functools.cache
def _target(name: str) -> str:
    """With the version in it, since JAX keeps compiled programs on disk."""
    target = f"streampol_{name}_{library_version().replace('.', '_')}"
    for platform, handler in zip(("cpu", "CUDA"), _native.xla_handlers()[name], strict=True):
        jax.ffi.register_ffi_target(target, handler, platform=platform)
    return target


def call_handler(name: str, results: Sequence[Any], *arrays: Any, **attributes: Any) -> Any:
    """One of `_native.xla_handlers`, as a step of XLA's program."""
    return jax.ffi.ffi_call(_target(name), results)(*arrays, **attributes)


_noting = threading.Lock()


@functools.cache
def _compute_stream(device: Any) -> int:
    """The stream of XLA's programs on a GPU. It tells only a handler."""
    with _noting, jax.ensure_compile_time_eval(), jax.transfer_guard("allow"):
        byte = jax.device_put(np.uint8(0), device)
        jax.block_until_ready(call_handler("note_stream", [jax.ShapeDtypeStruct((), np.uint8)], byte))
        return _native.noted_xla_stream()


class _FilledBuffer:
    """A DLPack producer for a buffer that work on `stream` is filling."""

    def __init__(self, buffer: Any, stream: Stream | None) -> None:
        self._buffer = buffer
        self._stream = stream

    def __dlpack_device__(self) -> Any:
        return self._buffer.__dlpack_device__()

    def __dlpack__(self, *, stream: int | None = None, **_: object) -> Any:
        filling = self._stream
        if filling is not None and filling._device == HOST:
            filling.synchronize()  # JAX has no host stream that could wait in the caller's place.
        elif filling is not None:
            wrappers[stream or LEGACY, filling._device].wait(filling)
        return self._buffer.__dlpack__(stream=stream)


def _publish(result: Any, stream: Stream | None) -> Any:
    with _enable_x64(True), jax.ensure_compile_time_eval():
        return jax.dlpack.from_dlpack(_FilledBuffer(result, stream))


class JaxAdapter(Adapter):
    publish = staticmethod(_publish)

    def read(self, array: Any, call: Call, writable: bool, /) -> Operand:
        if writable:
            raise ValueError("a JAX array is immutable, so read-only, and cannot be the output; use reduce()")
        if len(array.devices()) != 1:
            raise ValueError("the JAX array is sharded over several devices; reduce each shard")
        # JAX would take DLPack's -1 for a handle. Given None, it waits on the host.
        exported = export(array, call, False, no_ordering=None)
        if exported.device == HOST or (call.stream is not None and call.stream._is_capturing()):
            return exported
        # JAX will not donate an exported array. So the export ends here, and XLA waits for the call.
        place = exported.address, exported.shape, exported.strides, exported.dtype, exported.device
        return Operand(*place, array, _compute_stream(*array.devices()))

    @staticmethod
    def upload(like: Any, array: Any, gpu: int, stream: Stream | None) -> Any:
        with _enable_x64(True), jax.ensure_compile_time_eval():
            return jax.device_put(array.copy(), *like.devices())  # JAX may read it after this returns.

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        shape, dtype, place = layout
        (device,) = like.devices()
        if place == HOST and device.platform != "cpu":  # Pinned memory.
            device = jax.devices("cpu")[0]
        # Under jit, even an op on a concrete array would otherwise give a tracer.
        with _enable_x64(True), jax.ensure_compile_time_eval():
            return jax.device_put(np.zeros(shape, to_numpy_dtype(dtype)), device)


def adapter_for(kind: type) -> Adapter:
    if issubclass(kind, jax.core.Tracer):
        raise TracedError("a traced JAX value has no memory; use reduce(), or make the call outside", "jax")
    return JaxAdapter()
