"""CuPy's arrays and its current stream.

CuPy keeps a stack for `with stream:`, and the end of such a block goes back to the top of that stack,
whatever `use()` has set. So a scope pushes its stream, and a task takes its part of the stack with it.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy

from .. import _native
from .._core.devices import is_device_fixed
from .._core.protocols import LEGACY, PER_THREAD
from .._core.streams import Stream
from .adapter import Adapter, Layout
from .framework import Framework
from .numpy import numpy_dtypes

# The stream on which CuPy launches while its current one has the pointer 0.
NULL_HANDLE = PER_THREAD if int(os.environ.get("CUPY_CUDA_PER_THREAD_DEFAULT_STREAM", "0")) else LEGACY

_current_stream = cupy.cuda.get_current_stream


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


_native.connect(
    cupy_stream=_current_stream,
    cupy_null_handle=NULL_HANDLE,
    cupy_device=lambda: cupy.cuda.runtime.getDevice(),
)


def _make(function: Callable[..., Any], arguments: tuple[Any, ...], gpu: int, stream: Stream | None) -> Any:
    """Calls `function` on that GPU, and on `stream` unless that is None."""
    if cupy.cuda.runtime.getDevice() != gpu:
        with cupy.cuda.Device(gpu):
            return _make(function, arguments, gpu, stream)
    if stream is None:
        return function(*arguments)
    # Not `with`: leaving that would undo a caller's own `use()`.
    previous = _current_stream()
    _lasting_cupy_stream(stream).use()
    try:
        return function(*arguments)
    finally:
        previous.use()


class CupyAdapter(Adapter):
    read = staticmethod(_native.read_cupy)

    @staticmethod
    def upload(like: Any, array: Any, gpu: int, stream: Stream | None) -> Any:
        return _make(cupy.asarray, (array,), gpu, stream)

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        shape, dtype, gpu = layout
        if requested or cupy.cuda.runtime.getDevice() != gpu:
            return _make(cupy.ndarray, (shape, numpy_dtypes[dtype]), gpu, stream if requested else None)
        return cupy.ndarray(shape, numpy_dtypes[dtype])  # Most calls, for which a frame more would show.


ADAPTER = CupyAdapter()


def adapter_for(kind: type) -> Adapter:
    return ADAPTER


_pop = cupy.cuda.Stream.null.__exit__
# Lies under a task's part of the stack, which cannot be read except by popping it.
_FLOOR = cupy.cuda.Stream(null=True)


def _pop_back_to(gpu: int, previous: Any) -> None:
    _pop(None, None, None)
    if _current_stream(gpu) is not previous:
        previous.use()


def _pop_from_any_gpu(gpu: int, previous: Any) -> None:
    """CuPy makes the stream below current on the current GPU, which the scope's body may have changed."""
    current_gpu = cupy.cuda.runtime.getDevice()
    if current_gpu == gpu:
        _pop_back_to(gpu, previous)
        return
    cupy.cuda.runtime.setDevice(gpu)
    try:
        _pop_back_to(gpu, previous)
    finally:
        cupy.cuda.runtime.setDevice(current_gpu)


class CupyFramework(Framework):
    get_stream = staticmethod(_current_stream)

    def set_stream(self, gpu: int, stream: Any) -> None:
        stream.use()

    def convert(self, stream: Stream) -> Any:
        return to_cupy_stream(stream)

    def set_device(self, gpu: int) -> None:
        cupy.cuda.runtime.setDevice(gpu)

    def _streampol_handle(self, gpu: int, current: Any) -> int:
        handle: int = current.ptr
        return handle or NULL_HANDLE

    def _streampol_entering(self, gpu: int, stream: Any) -> Callable[[], object]:
        push: Callable[[], object] = stream.__enter__
        return push

    def _streampol_exiting(self, gpu: int, previous: Any) -> Callable[[], object]:
        return partial(_pop_back_to if is_device_fixed() else _pop_from_any_gpu, gpu, previous)

    def _streampol_initial_state(self, stream: Any) -> Any:
        return [stream]

    def _streampol_resume(self, gpu: int, previous: Any, state: Any) -> None:
        _FLOOR.__enter__()
        for stream in reversed(state):
            stream.__enter__()

    def _streampol_suspend(self, gpu: int, previous: Any) -> Any:
        state = []
        try:
            while (stream := _current_stream(gpu)) is not _FLOOR:
                state.append(stream)
                _pop(None, None, None)
        except IndexError:  # CuPy was imported during this step, so the whole stack was the task's.
            if state[-1].ptr > PER_THREAD:
                cupy.cuda.Stream.null.use()
            return state
        _pop_back_to(gpu, previous)
        return state or [previous]


_FRAMEWORK = CupyFramework()


def framework() -> Framework:
    return _FRAMEWORK
