"""Ridge regression by SVD in CuPy: four fits in four threads, over the same fits one after another."""

import argparse
import contextlib
import functools
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import streampol as sp
from benchmarks import report

THREADS = 4
# Rows, columns, rounds, and the most that the parallel time may be of the sequential one.
SIZES = [(100_000, 1000, 3, 0.50), (20_000, 500, 7, 0.40)]
MOST_OVER_HAND_MADE = 1.05

_this_thread = threading.local()


def hand_made(non_blocking: bool = False) -> Any:
    """CuPy's default is a blocking stream, like the policy's. Others are not ordered with the legacy one."""
    streams = vars(_this_thread)
    if non_blocking not in streams.setdefault("streams", {}):
        streams["streams"][non_blocking] = cupy.cuda.Stream(non_blocking=non_blocking)
    return streams["streams"][non_blocking]


# Each name's context for one fit, and its `ordering`.
WAYS: dict[str, tuple[Callable[[], Any], str]] = {
    "legacy stream": (contextlib.nullcontext, "explicit"),
    "hand-made streams": (hand_made, "explicit"),
    "hand-made, non-blocking": (functools.partial(hand_made, non_blocking=True), "explicit"),
    "scope()": (sp.scope, "host"),
    "ptds()": (sp.ptds, "host"),
    "scope(), explicit ordering": (sp.scope, "explicit"),
}


def set_ordering(ordering: str) -> None:
    with tempfile.NamedTemporaryFile("w") as file:
        print(f"streaming.ordering = '{ordering}'", file=file, flush=True)
        sp.load_config(file.name)


def fit(context: Callable[[], Any], problem: tuple[Any, Any]) -> Any:
    x, y = problem
    with context():
        u, s, vt = cupy.linalg.svd(x, full_matrices=False)
        return (vt.T @ (s / (s * s + 1) * (u.T @ y))).get()


def seconds_for(fits: Callable[[], Iterator[Any]], weights: Any) -> float:
    cupy.cuda.runtime.deviceSynchronize()
    start = time.perf_counter()
    found = list(fits())
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(found, weights, atol=0.01)
    return seconds


def measure(rows: int, columns: int, rounds: int) -> dict[str, float]:
    """The median seconds of each way. The ways take turns, after a round that warms them up."""
    random = cupy.random.default_rng(0)
    weights = random.standard_normal((THREADS, columns), dtype="float32")
    inputs = [random.standard_normal((rows, columns), dtype="float32") for _ in range(THREADS)]
    problems = [(x, x @ w) for x, w in zip(inputs, weights, strict=True)]
    times: dict[str, list[float]] = {name: [] for name in ["sequential", *WAYS]}
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(1 + rounds):
            for name, samples in times.items():
                context, ordering = WAYS.get(name, WAYS["legacy stream"])
                set_ordering(ordering)
                spread = pool.map if name in WAYS else map
                fits = functools.partial(spread, functools.partial(fit, context), problems)
                samples.append(seconds_for(fits, weights.get()))
    cupy.get_default_memory_pool().free_all_blocks()
    return {name: statistics.median(samples[1:]) for name, samples in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    results, targets, lines = [], [], [("size", "way", "ms", "of sequential")]
    for rows, columns, rounds, most in SIZES:
        size, seconds = f"{rows} x {columns}", measure(rows, columns, rounds)
        for name, each in seconds.items():
            results.append({"size": size, "way": name, "seconds": each})
            lines.append((size, name, f"{each * 1000:7.1f}", f"{each / seconds['sequential']:.3f}"))
        for name in ("scope()", "ptds()"):
            for peer, limit in (("sequential", most), ("hand-made streams", MOST_OVER_HAND_MADE)):
                case = f"ridge {size}, {name} over {peer}"
                targets.append(report.at_most(case, limit, seconds[name] / seconds[peer], "x"))
    report.print_columns(lines)
    report.finish(arguments.json, results, targets, cupy=cupy.__version__)


if __name__ == "__main__":
    main()
