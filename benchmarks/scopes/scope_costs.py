"""What it costs to enter and leave a scope from Python, with CuPy and PyTorch both loaded."""

import argparse
import asyncio
import contextlib
import statistics
import time
import timeit
from pathlib import Path

import cupy
import streampol as sp
import torch
from benchmarks import report

ROUNDS, CALLS = 15, 2000

PEER = "with torch.cuda.stream(s)"
# Each name's statement, and whether it runs inside a scope.
CASES = {
    PEER: ("with torch.cuda.stream(pytorchs): pass", False),
    "with a CuPy stream": ("with cupys: pass", False),
    "scope()": ("with sp.scope(): pass", False),
    "ptds()": ("with sp.ptds(): pass", False),
    "scope(), nested": ("with sp.scope(): pass", True),
    "scope(s)": ("with sp.scope(ours): pass", False),
    "scope(s), ordered with its caller": ("with sp.scope(ours): pass", True),
    "current_stream()": ("sp.current_stream()", False),
    "handoff and its block": ("with sp.handoff(None): pass", True),
}


def measure_statements() -> dict[str, float]:
    """The median microseconds of each case. The cases take turns, so that drift hits them alike."""
    streams = {"pytorchs": torch.cuda.Stream(), "cupys": cupy.cuda.Stream(), "ours": sp.Stream()}
    samples: dict[str, list[float]] = {name: [] for name in CASES}
    for _ in range(ROUNDS):
        for name, (statement, is_nested) in CASES.items():
            with sp.scope() if is_nested else contextlib.nullcontext():
                seconds = timeit.timeit(statement, number=CALLS, globals=globals() | streams)
            samples[name].append(seconds / CALLS * 1e6)
            torch.cuda.synchronize()
    return {name: statistics.median(each) for name, each in samples.items()}


async def measure_steps() -> float:
    samples = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for _ in range(CALLS):
            await asyncio.sleep(0)
        samples.append((time.perf_counter() - start) / CALLS * 1e6)
    return statistics.median(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    costs = measure_statements()
    costs["a task's step, asyncio.run"] = asyncio.run(measure_steps())
    costs["a task's step, sp.run"] = sp.run(measure_steps())
    report.print_columns([("case", "us"), *((name, f"{cost:6.2f}") for name, cost in costs.items())])
    targets = [
        report.at_most(f"{name} over PyTorch's `with`", most, costs[name] / costs[PEER], "x")
        for name, most in (("scope()", 0.5), ("ptds()", 0.5), ("scope(), nested", 0.1))
    ]
    rows = [{"case": name, "us": cost} for name, cost in costs.items()]
    report.finish(arguments.json, rows, targets, cupy=cupy.__version__, torch=torch.__version__)


if __name__ == "__main__":
    main()
