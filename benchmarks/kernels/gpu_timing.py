"""Times queued GPU work, for streampol and its peers alike."""

import statistics
import time
from collections.abc import Callable

import torch

DEVICE = "cuda"
ROUNDS = 3
ROUND_SECONDS = 0.004
SLOW_SECONDS = 0.02
CRAWLING_SECONDS = 0.25  # Far more than loading a kernel takes.


def seconds_for(call: Callable[[], object], repeats: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def seconds_per_call(call: Callable[[], object]) -> float:
    """The median over a few rounds of back-to-back calls. A slow call is timed once, after a warm-up."""
    call()
    once = seconds_for(call, 1)
    if once > SLOW_SECONDS:
        return once
    repeats = max(2, round(ROUND_SECONDS / once))
    return statistics.median(seconds_for(call, repeats) for _ in range(ROUNDS))


def seconds_per_warm_call(call: Callable[[], object]) -> float:
    """The same for a call whose kernels are compiled already. One that takes long runs only once."""
    first = seconds_for(call, 1)
    return first if first > CRAWLING_SECONDS else seconds_per_call(call)
