"""Small requests in eight threads: scopes over none, and `Executor` and streams over a plain pool."""

import argparse
import contextlib
import dataclasses
import functools
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import streampol as sp
import torch
from benchmarks import report

THREADS, REQUESTS, ROUNDS = 8, 400, 9
NARROW_KERNELS, NARROW_CYCLES = 5, 800_000  # One block for about 0.4 ms.
LAYERS, WIDTH, BATCH = 12, 1024, 8

Way = tuple[ThreadPoolExecutor, Callable[[Any], object]]


def narrow_request(context: Callable[[], Any], reads_inside: bool, x: Any) -> object:
    with context():
        for _ in range(NARROW_KERNELS):
            torch.cuda._sleep(NARROW_CYCLES)
        result, stream = x[0, :8] * 2, torch.cuda.current_stream()
        if reads_inside:
            return result.cpu()
    with torch.cuda.stream(stream):
        return result.cpu()


@dataclasses.dataclass
class Predictor:
    model: Any
    reads_inside: bool

    @torch.no_grad()
    def __call__(self, x: Any) -> object:
        return self.model(x).cpu() if self.reads_inside else self.model(x)


class StreamOfThread(threading.local):
    """What a PyTorch user writes in place of `Executor`. It orders nothing with the submitter."""

    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()

    def run(self, request: Predictor, x: Any) -> object:
        with torch.cuda.stream(self.stream):
            return request(x)


def requests_a_second(ways: list[Way], x: Any) -> list[float]:
    """The median for each way. They take turns, after a round that warms them up."""
    rates: list[list[float]] = [[] for _ in ways]
    for _ in range(1 + ROUNDS):
        for (pool, request), samples in zip(ways, rates, strict=True):
            start = time.perf_counter()
            list(pool.map(request, [x] * REQUESTS))
            torch.cuda.synchronize()
            samples.append(REQUESTS / (time.perf_counter() - start))
    return [statistics.median(samples[1:]) for samples in rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    layers = [each for _ in range(LAYERS) for each in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU())]
    model, x = torch.nn.Sequential(*layers).cuda(), torch.rand(BATCH, WIDTH, device="cuda")

    rows, targets = [], []
    with ThreadPoolExecutor(THREADS) as plain, sp.Executor(THREADS) as ours:
        cases: list[tuple[str, float | None, list[Way]]] = []
        for inside, where in ((True, "read in the job"), (False, "read afterwards")):
            contexts = contextlib.nullcontext, sp.scope
            narrow: list[Way] = [
                (plain, functools.partial(narrow_request, each, inside)) for each in contexts
            ]
            request = Predictor(model, inside)
            cases.append((f"narrow kernels in scopes, {where}", 5 if inside else None, narrow))
            cases.append((f"an MLP on Executor, {where}", 0.9, [(plain, request), (ours, request)]))
            by_hand = functools.partial(StreamOfThread().run, request)
            cases.append(
                (f"an MLP on PyTorch's streams, {where}", None, [(plain, request), (plain, by_hand)])
            )
        for case, least, ways in cases:
            without, with_streams = requests_a_second(ways, x)
            rows.append({"case": case, "without": without, "with": with_streams})
            if least is not None:
                targets.append(report.at_least(case, least, {case: with_streams / without}))

    lines = [
        (row["case"], f"{row['without']:.0f}", f"{row['with']:.0f}", f"{row['with'] / row['without']:.2f}x")
        for row in rows
    ]
    report.print_columns([("requests a second", "without", "with", "gain"), *lines])
    report.finish(arguments.json, rows, targets, torch=torch.__version__)


if __name__ == "__main__":
    main()
