"""`streampol demo`: some reductions, on the GPU if there is one, each checked and timed."""

import array
import cmath
import contextlib
import functools
import math
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from .._calls.ops import result_dtype
from .._calls.reduce import prepare
from .._core import devices
from .._core.devices import HOST
from .._core.dtypes import DType
from .._core.errors import CudaError
from .._scopes.current import current_stream
from . import demo_data
from .demo_data import Data
from .gpu_buffer import Driver, GpuBuffer
from .info import describe_device, device_summary

_OPS = ("sum", "mean", "var", "min", "max", "argmax")
_NEED_ITEMS = ("min", "max", "argmax")
_SECONDS_FOR_EACH_TIMING = 0.05
# A tree of additions stays far inside this many roundings.
_ROUNDINGS = 64
_ROW = "{:<8}{:>26}{:>12}{:>9}{:>12}  {}"

# By kind: the array module's letter, and the array interface's name.
_WIDEST = {"b": ("Q", "u8"), "i": ("q", "i8"), "u": ("Q", "u8"), "f": ("d", "f8"), "c": ("d", "c16")}


class _Limits(NamedTuple):
    epsilon: float
    smallest: float
    largest: float


_FLOAT32 = _Limits(2.0**-23, 2.0**-149, (2 - 2.0**-23) * 2.0**127)
_FLOAT64 = _Limits(sys.float_info.epsilon, math.ulp(0.0), sys.float_info.max)


class _Result:
    """Room for one result: a float32 for that type, else the widest type of its kind."""

    def __init__(self, dtype: DType, driver: Driver | None) -> None:
        letter, typestr = ("f", "f4") if dtype.name == "float32" else _WIDEST[dtype.kind]
        self._is_complex = dtype.kind == "c"
        self._host: Any = array.array(letter, [0] * (1 + self._is_complex))
        self.limits = _FLOAT32 if letter == "f" else _FLOAT64
        self.target: Any = self._host
        if driver is not None:
            self.target = GpuBuffer(driver, memoryview(self._host), (), typestr)
        elif self._is_complex:
            import numpy  # Complex data only comes from a file, which NumPy read.

            self.target = numpy.frombuffer(self._host, typestr)

    def fetch(self) -> Any:
        if isinstance(self.target, GpuBuffer):
            self.target.copy_to(memoryview(self._host))
        return complex(*self._host) if self._is_complex else self._host[0]


def _seconds_per_call(call: Callable[[], object], finish: Callable[[], object] = lambda: None) -> float:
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


def _agrees(op: str, found: Any, data: Data, limits: _Limits) -> bool:
    expected = data.accurate(op)
    if found == expected or op in _NEED_ITEMS or isinstance(found, int):
        return bool(found == expected or (cmath.isnan(found) and cmath.isnan(expected)))
    if not cmath.isfinite(expected):
        return not cmath.isfinite(found)
    # What rounding errors are proportional to.
    scale = data.magnitude()
    if op != "sum":
        scale /= math.prod(data.shape)
    if not cmath.isfinite(found):
        return bool((abs(expected) if op == "var" else data.magnitude()) > limits.largest)
    if op == "var":
        scale = abs(expected) + (abs(expected) ** 0.5 + limits.epsilon * scale) * scale
    return bool(abs(found - expected) <= _ROUNDINGS * limits.epsilon * scale + limits.smallest)


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def _report(op: str, data: Data, source: object, device: int, driver: Driver | None) -> bool:
    """Prints one row, and says whether the result was right."""
    items = math.prod(data.shape)
    if op in _NEED_ITEMS and not items:
        print(f"{op:<8}  undefined with no items")
        return True
    try:
        result = _Result(result_dtype(op, data.dtype), driver)
    except TypeError as error:
        print(f"{op:<8}  {error}")
        return True

    stream = current_stream("cpu" if device == HOST else device)
    run = prepare(source, result.target, op)
    run()
    stream.synchronize()
    found = result.fetch()
    right = _agrees(op, found, data, result.limits)
    ours = _seconds_per_call(run, stream.synchronize)
    theirs = _seconds_per_call(functools.partial(data.plain, op))
    print(
        _ROW.format(
            op,
            found if isinstance(found, int) else f"{found:.9g}",
            _duration(ours),
            f"{items * data.dtype.itemsize / ours / 1e9:.1f}",
            _duration(theirs),
            "ok" if right else f"WRONG: expected {data.accurate(op)}",
        )
    )
    return right


def run(path: str | None) -> int:
    data = demo_data.generate() if path is None else demo_data.load(path)
    try:
        device = devices.current_gpu()
    except CudaError as error:
        print(f"No GPU, so this runs on the host: {error}")
        device = HOST
    print(f"Device: {devices.device_name(device)} ({device_summary(describe_device(device))})")
    print(f"Data:   {path or 'generated'}, {data.dtype.name}, shape {data.shape}\n")

    driver = None if device == HOST else Driver()
    with contextlib.nullcontext() if driver is None else driver.primary_context(device):
        source = data.items
        if driver is not None:
            source = GpuBuffer(driver, memoryview(data.items), data.shape, data.dtype.typestr)
        print(_ROW.format("op", "result", "streampol", "GB/s", data.checker, "check"))
        verdicts = [_report(op, data, source, device, driver) for op in _OPS]
    print(f"\n{'Every' if all(verdicts) else 'NOT every'} result agrees with {data.checker} on the host.")
    return 0 if all(verdicts) else 1
