"""32 threads and 1000 asyncio tasks mix every feature, on a GPU if there is one, and check each result.

The GPU's memory is that of all processes, so run it alone.
"""

import argparse
import asyncio
import ctypes
import gc
import itertools
import math
import resource
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import streampol as sp
from streampol import compute
from streampol.testing import delay

THREADS, TASKS, JOBS_PER_THREAD = 32, 1000, 30
MOST_GROWTH_MIB = 8
ON_GPU = sp.current_stream().device != "cpu"
if ON_GPU:
    import cupy as xp
else:
    xp = np


@ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_double)] * 3)
def larger(a, b, result):
    result[0] = max(a[0], b[0])


LARGER = sp.CustomOp(
    "__device__ double f(double a, double b) { return fmax(a, b); }", "f", dtype="f8", host=larger
)


# Each feature queues its work on `x`, a copy of `values`, and gives pairs of a result and what it must be.


def whole(x, values, stream):
    return [
        (sp.reduce(x.T[::2], op, stream=stream), getattr(values.T[::2], op)()) for op in ("sum", "argmin")
    ]


def axes(x, values, stream):
    results = sp.reduce(x, ("min", "max"), axis=0, stream=stream)
    return list(zip(results, (values.min(0), values.max(0)), strict=True))


def segments(x, values, stream):
    offsets = np.array([0, 3, len(values)])
    return [(sp.reduce(x, offsets=xp.asarray(offsets), stream=stream), np.add.reduceat(values, offsets[:-1]))]


def keys(x, values, stream):
    labels = np.arange(len(values)) % 5
    sums = sp.reduce(x[:, 0], keys=xp.asarray(labels), num_keys=5, stream=stream)
    return [(sums, np.bincount(labels, values[:, 0]))]


def groups(x, values, stream):
    by_id = sp.Groups.from_ids(x[:, 1].astype("i8") * 1000, stream=stream)
    ids, labels = np.unique(values[:, 1] * 1000, return_inverse=True)
    sums = sp.reduce(x[:, 0], keys=by_id, stream=stream)
    return [(by_id.ids, ids), (sums, np.bincount(labels, values[:, 0]))]


def gathers(x, values, stream):
    rows, wide = np.arange(len(values))[::-1].copy(), xp.tile(x, 8).astype("f4")
    by_parity = {"keys": xp.arange(len(values)) % 2, "num_keys": 2}
    sums = sp.reduce(wide, index=xp.asarray(rows), weights=wide[:, 0] % 3, **by_parity, stream=stream)
    terms = np.tile(values[rows] * (values[:, :1] % 3), 8)
    return [(sums, [terms[::2].sum(0), terms[1::2].sum(0)])]


def masks_and_products(x, values, stream):
    return [
        (sp.reduce(x, "count", axis=0, where=x > 0, stream=stream), (values > 0).sum(0)),
        (sp.dot(x[:, 0], x[:, 1], exact=True, stream=stream), values[:, 0] @ values[:, 1]),
    ]


def quantiles(x, values, stream):
    return [
        (sp.reduce(x, "median", stream=stream), np.median(values)),
        (sp.quantile(x, [0.25, 0.5], axis=0, stream=stream), np.quantile(values, [0.25, 0.5], axis=0)),
    ]


def softmax(x, values, stream):
    """The last row is so far above the others that it gets everything."""
    shares = sp.softmax(xp.vstack([x, xp.full((1, 4), 100)]) * 1000, axis=0, stream=stream)
    return [(shares, np.vstack([0 * values, np.ones(4)]))]


def lists(x, values, stream):
    return [(sp.reduce([x, x[:2]], "norm1", stream=stream), abs(values).sum() + abs(values[:2]).sum())]


def exact(x, values, stream):
    return [(sp.reduce(x * 0.1, exact=True, stream=stream), math.fsum((values * 0.1).flat))]


def plans(x, values, stream):
    out = xp.empty((), "i8")
    sp.prepare(x, out, "count_nonzero")(stream)
    return [(out, np.count_nonzero(values))]


def custom_ops(x, values, stream):
    return [(sp.reduce(x[:9], LARGER, stream=stream), values[:9].max())]


def compute_calls(x, values, stream):
    out = xp.empty(1)
    compute.reduce_into(d_in=x, d_out=out, op=compute.OpKind.PLUS, h_init=np.ones(1), stream=stream)
    return [(out, [values.sum() + 1])]


def accumulators(x, values, stream):
    sums = sp.Accumulator()
    sums.add(x, stream=stream)
    sums.merge(sums, stream=stream)
    return [(sums.result(out=xp.empty(()), stream=stream), 2 * values.sum())]


FEATURES = [whole, axes, segments, keys, groups, gathers, masks_and_products, quantiles, softmax]
FEATURES += [lists, exact, plans, custom_ops, compute_calls, accumulators]


def queue_job(number, stream):
    """Whole numbers, so that every sum is exact. On a GPU the input arrives late, on the scope's stream."""
    random = np.random.default_rng(number)
    values = random.integers(-99, 100, (random.integers(10, 3000), 4)).astype("f8")
    x = xp.asarray(values)
    if number % 13 == 0:
        delay(stream, 0.0002)
    return FEATURES[number % len(FEATURES)](x + 0, values, None if ON_GPU and number % 4 else stream)


def check(pairs):
    for result, expected in pairs:
        np.testing.assert_array_equal(result.get() if ON_GPU else result, expected)
    return 1


def check_handed_off(handoff):
    with handoff as pairs:
        sp.current_stream().synchronize()
        return check(pairs)


def run_thread(first, checkers):
    checked = 0
    for number in range(first, first + JOBS_PER_THREAD):
        with sp.ptds() if number % 7 == 0 else sp.scope() as stream:
            checked += checkers.submit(check_handed_off, sp.handoff(queue_job(number, stream))).result()
    return checked


async def run_task(number):
    with sp.scope() as stream:
        await asyncio.sleep(0)
        pairs = queue_job(number, stream)
        await stream.record()
        assert sp.current_stream() == stream
        return check(pairs)


async def run_tasks(first):
    return sum(await asyncio.gather(*map(run_task, range(first, first + TASKS))))


def run_round(number):
    """The number of jobs that were checked. Its threads are new ones."""
    sp.set_policy(list(sp.Policy)[number % len(sp.Policy)])
    first = number * 2 * TASKS
    with sp.Executor(4) as checkers, ThreadPoolExecutor(THREADS) as pool:
        starts = [first + TASKS + thread * JOBS_PER_THREAD for thread in range(THREADS)]
        by_threads = pool.map(run_thread, starts, itertools.repeat(checkers))
        return sp.run(run_tasks(first)) + sum(by_threads)


def memory_in_mib():
    """What the process and the GPU hold, without what the allocators only keep for later."""
    gc.collect()
    on_gpu = 0
    if ON_GPU:
        xp.cuda.runtime.deviceSynchronize()
        xp.get_default_memory_pool().free_all_blocks()
        xp.get_default_pinned_memory_pool().free_all_blocks()
        free, total = xp.cuda.runtime.memGetInfo()
        on_gpu = total - free
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    return resident / 2**20, on_gpu / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    end = time.monotonic() + parser.parse_args().seconds
    samples = []
    while len(samples) < 9 or time.monotonic() < end:
        checked = run_round(len(samples))
        samples.append(memory_in_mib())
        print(
            f"{checked} jobs are right; {samples[-1][0]:.1f} MiB resident, {samples[-1][1]:.0f} on the GPU",
            flush=True,
        )

    # The first third fills the pools and the caches.
    third = len(samples) // 3
    growths = [
        statistics.median(each[-third:]) - statistics.median(each[third:-third])
        for each in zip(*samples, strict=True)
    ]
    print("Growth from the second third to the last: {:.1f} MiB resident, {:.0f} on the GPU".format(*growths))
    if max(growths) > MOST_GROWTH_MIB:
        sys.exit(
            f"That is over {MOST_GROWTH_MIB} MiB. The GPU's figure counts every process, so run this alone."
        )


if __name__ == "__main__":
    main()
