"""The demo's threads, whose work takes turns on one stream and overlaps in scopes."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from .._calls.reduce import reduce_into
from .._core.streams import Stream
from .._scopes.scope import scope
from ..testing import delay
from .demo_data import Data
from .demo_tools import Device, Results

_THREADS, _ITEMS = 4, 1000
_JOB_MS, _MS_PER_MARK = 100, 10


def _run_jobs(source: object, results: list[Results], device: Device, shared: Stream | None) -> list[float]:
    """The time at which each thread's job was done, in ms."""
    all_are_open, turn = threading.Barrier(len(results), timeout=60), threading.Lock()

    def job(result: Results) -> float:
        with scope(shared, None if shared else device.name) as stream:
            all_are_open.wait()
            with turn:  # Jobs that share a stream must not interleave.
                delay(stream, _JOB_MS / 1000)
                reduce_into(source, result.target, "max", num_items=_ITEMS, stream=stream)
                done = stream.record()
            done.synchronize()
            return (time.perf_counter() - start) * 1000

    with ThreadPoolExecutor(len(results)) as pool:
        start = time.perf_counter()
        return sorted(pool.map(job, results))


def show(data: Data, source: object, device: Device) -> bool:
    """Prints two timelines, and says whether every result was right."""
    print(f"\n{_THREADS} threads each queue a {_JOB_MS} ms delay, in place of a small kernel, and then a max")
    wrong = 0
    for title, shared in [("on one stream", Stream(device.name)), ("each under `with sp.scope():`", None)]:
        results = [Results(data.dtype, device) for _ in range(_THREADS)]
        ends = _run_jobs(source, results, device, shared)
        misses = _THREADS - [each.fetch() for each in results].count([max(data.items[:_ITEMS])])
        print(f"{title}: {ends[-1]:.0f} ms  {f'WRONG in {misses} threads' if misses else 'ok'}")
        for end in ends:
            print("  |" + ("#" * (_JOB_MS // _MS_PER_MARK)).rjust(round(end / _MS_PER_MARK), "."))
        wrong += misses
    return not wrong
