"""Many hand-offs, tasks and threads: no stale read, no more streams than allowed, and no growth."""

import argparse
import asyncio
import contextlib
import gc
import importlib
import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import streampol as sp
from benchmarks import report
from streampol.testing import delay

ON_GPU = sp.current_stream().device != "cpu"
xp = importlib.import_module("cupy" if ON_GPU else "numpy")

HAND_OFFS, TASKS, THREADS = 10_000, 100_000, 10_000
DELAY_SECONDS = 200e-6
# More than the default max_streams are alive at once.
TASKS_AT_ONCE, THREADS_AT_ONCE = 1000, 200
MOST_GROWTH_MIB = 4


def count_stale_reads(send: Callable[[Any], Any]) -> int:
    one, written, seen = xp.ones(1), xp.zeros(HAND_OFFS), xp.zeros(HAND_OFFS)
    sp.reduce(one).item()  # Loading a kernel may wait for the GPU, which would hide the race.
    mailbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def consume() -> None:
        with sp.scope() as stream:
            for at in range(HAND_OFFS):
                with mailbox.get(timeout=60) as item:
                    sp.reduce_into(item, seen[at : at + 1], stream=stream)
            stream.synchronize()

    with sp.scope() as stream, ThreadPoolExecutor(1) as pool:
        consumer = pool.submit(consume)
        for at in range(HAND_OFFS):
            delay(stream, DELAY_SECONDS)
            sp.reduce_into(one, written[at : at + 1], stream=stream)
            mailbox.put(send(written[at : at + 1]))
        consumer.result()
        stream.synchronize()
    return int((seen != 1).sum())


def memory_mib() -> tuple[float, float]:
    """In use on the host and on the GPU."""
    gc.collect()
    free = total = 0
    if ON_GPU:
        xp.cuda.runtime.deviceSynchronize()
        free, total = xp.cuda.runtime.memGetInfo()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / 2**20, (total - free) / 2**20


class Load:
    """Short tasks and threads, each of which allocates, reduces and waits on its own stream."""

    def __init__(self) -> None:
        self.x = xp.ones(1024)
        self.streams: set[int] = set()
        sp.reduce(self.x).item()

    def queue_work(self, stream: sp.Stream) -> sp.Event:
        self.streams.add(stream.id)
        sp.reduce(self.x, stream=stream)
        return stream.record()

    async def task(self) -> None:
        with sp.scope() as stream:
            event = self.queue_work(stream)
            await asyncio.sleep(0)
            await event

    def wave_of_tasks(self) -> None:
        async def gather() -> None:
            await asyncio.gather(*(self.task() for _ in range(TASKS_AT_ONCE)))

        sp.run(gather())

    def wave_of_threads(self) -> None:
        all_started = threading.Barrier(THREADS_AT_ONCE, timeout=60)

        def thread(_: int) -> None:
            with sp.scope() as stream:
                event = self.queue_work(stream)
                all_started.wait()
                event.synchronize()

        with ThreadPoolExecutor(THREADS_AT_ONCE) as pool:
            list(pool.map(thread, range(THREADS_AT_ONCE)))


def measure_waves(case: str, wave: Callable[[Load], None], count: int) -> dict[str, Any]:
    """Growth is counted from the end of the first fifth, which fills the pools."""
    load, start = Load(), time.perf_counter()
    for _ in range(count // 5):
        wave(load)
    before = memory_mib()
    for _ in range(count - count // 5):
        wave(load)
    host, gpu = (late - early for early, late in zip(before, memory_mib(), strict=True))
    seconds = time.perf_counter() - start
    return {"case": case, "streams": len(load.streams), "host_mib": host, "gpu_mib": gpu, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    sp.set_policy("per-task")
    stale, control = count_stale_reads(sp.handoff), count_stale_reads(contextlib.nullcontext)
    rows = [
        measure_waves(f"{TASKS:,} tasks", Load.wave_of_tasks, TASKS // TASKS_AT_ONCE),
        measure_waves(f"{THREADS:,} threads", Load.wave_of_threads, THREADS // THREADS_AT_ONCE),
    ]
    targets = [
        report.Target(f"stale reads in {HAND_OFFS:,} hand-offs", "0", str(stale), stale == 0),
        report.Target("stale reads without the hand-offs", "some", str(control), control > 0),
    ]
    slots = sp.config()["max_streams"]
    # Threads share no stream of a GPU.
    for row, most in zip(rows, (slots, max(slots, THREADS_AT_ONCE) if ON_GPU else slots), strict=True):
        case, streams = row["case"], row["streams"]
        print(f"{case} took {row['seconds']:.1f} s")
        targets.append(report.Target(f"streams of {case}", f"{most} or less", str(streams), streams <= most))
        for side in ("host", "gpu") if ON_GPU else ("host",):
            growth = row[f"{side}_mib"]
            targets.append(report.at_most(f"{side} memory growth, {case}", MOST_GROWTH_MIB, growth, " MiB"))
    report.finish(arguments.json, rows, targets, stale_reads=stale, stale_reads_without=control)


if __name__ == "__main__":
    main()
