"""CuPy's current stream.

CuPy keeps a stack for `with stream:`, and the end of such a block goes back to the top of that stack,
whatever `use()` has set. So a scope pushes its stream, and a task takes its part of the stack with it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy

from .._adapters.cupy import NULL_HANDLE, to_cupy_stream
from .._devices import is_device_fixed
from .._operands import PER_THREAD
from .._streams import Stream
from .base import Framework

_current_stream = cupy.cuda.get_current_stream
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


FRAMEWORK = CupyFramework()
