"""The demo's reductions of a whole array, of any type."""

import cmath
import functools
import math
import sys
from typing import Any, NamedTuple

from .._calls.ops import result_dtype
from .._calls.reduce import prepare
from .demo_data import Data
from .demo_tools import Device, Results, print_heading, print_row, seconds_per_call

_OPS = ("sum", "mean", "var", "min", "max", "argmax")
_NEED_ITEMS = ("min", "max", "argmax")
# A tree of additions stays far inside this many roundings.
_ROUNDINGS = 64


class _Limits(NamedTuple):
    epsilon: float
    smallest: float
    largest: float


_FLOAT32 = _Limits(2.0**-23, 2.0**-149, (2 - 2.0**-23) * 2.0**127)
_FLOAT64 = _Limits(sys.float_info.epsilon, math.ulp(0.0), sys.float_info.max)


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


def _report(op: str, data: Data, source: object, device: Device) -> bool:
    items = math.prod(data.shape)
    if op in _NEED_ITEMS and not items:
        print(f"{op:<8}  undefined with no items")
        return True
    try:
        dtype = result_dtype(op, data.dtype)
    except TypeError as error:
        print(f"{op:<8}  {error}")
        return True

    result, stream = Results(dtype, device), device.stream()
    run = prepare(source, result.target, op)
    run()
    stream.synchronize()
    (found,) = result.fetch()
    right = _agrees(op, found, data, _FLOAT32 if dtype.name == "float32" else _FLOAT64)
    ours = seconds_per_call(run, stream.synchronize)
    theirs = seconds_per_call(functools.partial(data.plain, op))
    verdict = "ok" if right else f"WRONG: expected {data.accurate(op)}"
    print_row(op, found, items * data.dtype.itemsize, ours, theirs, verdict)
    return right


def show(data: Data, source: object, device: Device) -> bool:
    """Prints a table, and says whether every result was right."""
    print_heading("The whole array", "result", data.checker)
    verdicts = [_report(op, data, source, device) for op in _OPS]
    return all(verdicts)
