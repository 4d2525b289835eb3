"""The demo's reductions by unsorted keys."""

import functools
import math

from .._calls.reduce import prepare
from .demo_data import Data
from .demo_tools import Device, Results, print_heading, print_row, seconds_per_call

_GROUPS = 1000
# The generated items are near 1, so their sums do not cancel.
_TOLERANCE = 1e-6


def show(data: Data, source: object, device: Device) -> bool:
    """Prints a table, and says whether every result was right."""
    print_heading(f"By {_GROUPS} random keys: sp.reduce(x, op, keys=keys)", "of key 0", data.checker)
    keys, stream = data.random_keys(_GROUPS), device.stream()
    on_device = device.upload(keys, data.shape, "i4")
    size = len(keys) * (data.dtype.itemsize + keys.itemsize)
    wrong = 0
    for op in ("sum", "max"):
        results = Results(data.dtype, device, (_GROUPS,))
        run = prepare(source, results.target, op, keys=on_device)
        run()
        stream.synchronize()
        found, plain = results.fetch(), functools.partial(data.by_keys, op, keys, _GROUPS)
        misses = sum(not math.isclose(*pair, rel_tol=_TOLERANCE) for pair in zip(found, plain(), strict=True))
        times = seconds_per_call(run, stream.synchronize), seconds_per_call(plain)
        print_row(op, found[0], size, *times, f"WRONG for {misses} keys" if misses else "ok")
        wrong += misses
    return not wrong
