"""Custom ops at 1 GiB beside the built-in ones, and a first call in a new process beside cuda.compute's."""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import streampol as sp
from benchmarks import report

ITEMS = 2**28
SOURCE = (
    'extern "C" __device__ void add(void *a, void *b, void *c) { *(float *)c = *(float *)a + *(float *)b; }'
)
PACKAGES = ("streampol.compute", "cuda.compute")
ZERO = np.zeros(1, "f4")


def add(a, b):
    return a + b


def better(a, b):
    return a if a[1] > b[1] else b


def sum_with(package: str, code: str, x: Any, out: Any) -> Callable[[], None]:
    """cuda.compute takes no source, so its time leaves out NVRTC's run on the op itself."""
    compute = importlib.import_module(package)
    op: Any = add
    if code == "CUDA C" and package == "streampol.compute":
        return lambda: sp.reduce_into(x, out, sp.CustomOp(SOURCE, "add"), h_init=ZERO)
    if code == "CUDA C":
        from cuda.core import Program, ProgramOptions

        options = ProgramOptions(
            arch=f"sm_{x.device.compute_capability}",
            link_time_optimization=True,
            relocatable_device_code=True,
        )
        op = compute.op.RawOp(ltoir=Program(SOURCE, "c++", options).compile("ltoir").code, name="add")
    return partial(compute.reduce_into, d_in=x, d_out=out, num_items=len(x), op=op, h_init=ZERO)


def time_first_call(package: str, code: str) -> None:
    """Prints its milliseconds. The package is imported, and the process has a context and its arrays."""
    x, out = cupy.asarray(np.ones(1000, "f4")), cupy.asarray(ZERO)
    call = sum_with(package, code, x, out)
    cupy.cuda.runtime.deviceSynchronize()
    start = time.perf_counter()
    call()
    assert out.item() == len(x)
    print((time.perf_counter() - start) * 1e3)


def first_calls(package: str, code: str) -> list[float] | None:
    """In a first and a second process. None if the package cannot make the call here."""
    with tempfile.TemporaryDirectory() as home:
        caches = {"HOME": home, "XDG_CACHE_HOME": home, "STREAMPOL_CACHE_DIR": "", "CUDA_CACHE_PATH": home}
        command = [sys.executable, "-m", __spec__.name, "--first-call", package, code]
        runs = [
            subprocess.run(command, env=os.environ | caches, capture_output=True, text=True, check=False)
            for _ in range(2)
        ]
    if any(each.returncode for each in runs):
        if package == "streampol.compute":
            raise SystemExit(runs[0].stderr + runs[1].stderr)
        print(f"{package} cannot run {code}: {runs[0].stderr.strip().splitlines()[-1:]}")
        return None
    return [float(each.stdout) for each in runs]


def large_cases() -> dict[str, tuple[Callable[[], object], Callable[[], object]]]:
    """A custom call, and the built-in one that it is compared with."""
    from streampol import compute

    x, out = (
        cupy.asarray(np.resize(np.random.default_rng(0).random(2**20 + 1, "f4"), ITEMS)),
        cupy.asarray(ZERO),
    )
    offsets = cupy.asarray(np.arange(0, ITEMS + 1, 1024, "i4"))
    op, whole = sp.CustomOp(SOURCE, "add"), partial(sp.reduce_into, x, out)
    cases = {
        "sum, in CUDA C": (partial(whole, op), whole),
        "sum, in Python": (sum_with("streampol.compute", "Python", x, out), whole),
    }
    for name, array, options in [
        ("(N, 8) axis 1", x.reshape(-1, 8), {"axis": 1}),
        ("(N, 1024) axis 0", x.reshape(-1, 1024), {"axis": 0}),
        ("(N, 1024) axis 1", x.reshape(-1, 1024), {"axis": 1}),
        ("segments of 1024", x, {"offsets": offsets}),
    ]:
        call = partial(sp.reduce_into, array, sp.reduce(array, **options), h_init=0.0, **options)
        cases[name] = (partial(call, op), call)
    starts, ends, sums = cupy.asarray(offsets.get()[:-1]), offsets[1:], sp.reduce(x, offsets=offsets)
    bounds = {"start_offsets_in": starts, "end_offsets_in": ends}
    cases["separate starts and ends"] = (
        partial(compute.segmented_reduce, d_in=x, d_out=sums, op=compute.OpKind.PLUS, h_init=ZERO, **bounds),
        cases["segments of 1024"][1],
    )
    best, pairs = np.zeros(1, "i4,f4"), compute.ZipIterator(compute.CountingIterator(np.int32(0)), x)
    cases["argmax by a zip"] = (
        partial(compute.reduce_into, d_in=pairs, d_out=cupy.ndarray(1, best.dtype), op=better, h_init=best),
        partial(sp.reduce_into, x, sp.reduce(x, "argmax"), "argmax"),
    )
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    parser.add_argument("--first-call", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.first_call:
        time_first_call(*arguments.first_call)
        return
    from benchmarks.kernels.gpu_timing import (
        seconds_per_call,
    )  # It imports PyTorch, which a first call must not have.

    rows: list[dict[str, Any]] = []
    speeds, targets = {}, []
    for name, calls in large_cases().items():
        custom, built_in = (min(seconds_per_call(call) for _ in range(3)) * 1e6 for call in calls)
        speeds[name] = 100 * built_in / custom
        rows.append({"case": name, "us": custom, "built_in_us": built_in})
        print(f"{name:28}{custom:9.1f} us{speeds[name]:6.0f}% of the built-in op's speed", flush=True)
    sums = {name: speed for name, speed in speeds.items() if name.startswith("sum")}
    targets.append(report.at_least("a custom sum at 1 GiB, of the built-in one", 95, sums, "%"))

    for code in ("CUDA C", "Python"):
        ours, theirs = (first_calls(package, code) for package in PACKAGES)
        rows.append({"case": f"first call, {code}", "ms": ours, "cuda_compute_ms": theirs})
        print(
            f"first call, {code}, in a first and a second process: {ours} ms; cuda.compute: {theirs} ms",
            flush=True,
        )
        if ours and theirs:
            case = f"first call in a second process, {code}, over cuda.compute's"
            targets.append(report.at_most(case, 0.1, ours[1] / theirs[1], "x"))
    report.finish(arguments.json, rows, targets)


if __name__ == "__main__":
    main()
