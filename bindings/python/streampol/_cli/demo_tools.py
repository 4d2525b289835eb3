"""What the parts of the demo share: arrays on its device, timing, and the rows of its tables."""

import array
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from .._core.dtypes import DType
from .._core.streams import Stream
from .._scopes.current import current_stream
from .gpu_buffer import Driver, GpuBuffer

_SECONDS_FOR_EACH_TIMING = 0.05
_ROW = "{:<8}{:>26}{:>12}{:>9}{:>12}  {}"

# By kind: the array module's letter, and the array interface's name.
_WIDEST = {"b": ("Q", "u8"), "i": ("q", "i8"), "u": ("Q", "u8"), "f": ("d", "f8"), "c": ("d", "c16")}


class Device(NamedTuple):
    """Where the demo runs. The host has no driver."""

    name: str
    driver: Driver | None

    def upload(self, items: Any, shape: tuple[int, ...], typestr: str) -> Any:
        return items if self.driver is None else GpuBuffer(self.driver, memoryview(items), shape, typestr)

    def stream(self) -> Stream:
        return current_stream(self.name)


class Results:
    """Room for results: float32 for that type, else the widest type of their kind."""

    def __init__(self, dtype: DType, device: Device, shape: tuple[int, ...] = ()) -> None:
        letter, typestr = ("f", "f4") if dtype.name == "float32" else _WIDEST[dtype.kind]
        self._is_complex = dtype.kind == "c"
        self._host: Any = array.array(letter, [0] * (1 + self._is_complex) * math.prod(shape))
        self.target = device.upload(self._host, shape, typestr)
        if self._is_complex and device.driver is None:
            import numpy  # Complex data only comes from a file, which NumPy read.

            self.target = numpy.frombuffer(self._host, typestr)

    def fetch(self) -> list[Any]:
        if isinstance(self.target, GpuBuffer):
            self.target.copy_to(memoryview(self._host))
        numbers = list(self._host)
        return list(map(complex, numbers[::2], numbers[1::2])) if self._is_complex else numbers


def seconds_per_call(call: Callable[[], object], finish: Callable[[], object] = lambda: None) -> float:
    calls = 1
    while True:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        finish()
        elapsed = time.perf_counter() - start
        if elapsed >= _SECONDS_FOR_EACH_TIMING:
            return elapsed / calls
        calls *= 2


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def print_heading(title: str, results: str, checker: str) -> None:
    print(f"\n{title}\n" + _ROW.format("op", results, "streampol", "GB/s", checker, "check"))


def print_row(op: str, result: Any, size: int, ours: float, theirs: float, verdict: str) -> None:
    """`size` is in bytes, and the times are in seconds."""
    shown = result if isinstance(result, int) else f"{result:.9g}"
    print(_ROW.format(op, shown, _duration(ours), f"{size / ours / 1e9:.1f}", _duration(theirs), verdict))
