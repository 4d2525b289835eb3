"""`segment_sum` under `jax.jit` on the GPU, beside `jax.ops` in its default and deterministic modes."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import streampol.jax
from benchmarks import report

ITEMS = 2**24
WIDTHS = (1, 64)
DETERMINISTIC = {"xla_gpu_deterministic_ops": True}
# XLA's deterministic scatter may take a row at a time. Its time for so many is then scaled up.
FEW_ROWS = 2**14
SLOW_SECONDS = 0.02


def seconds_per_call(function: Callable[..., Any], *arrays: Any) -> float:
    def seconds_for(repeats: int) -> float:
        start = time.perf_counter()
        jax.block_until_ready([function(*arrays) for _ in range(repeats)])
        return (time.perf_counter() - start) / repeats

    seconds_for(1)
    once = seconds_for(1)
    return once if once > SLOW_SECONDS else statistics.median(seconds_for(5) for _ in range(3))


def measure(width: int, count: int, is_sorted: bool) -> dict[str, Any]:
    rows = ITEMS if width == 1 else ITEMS * 8 // width
    data = jax.random.normal(jax.random.key(0), (rows, width)).squeeze()
    ids = jax.random.randint(jax.random.key(1), (rows,), 0, count)
    ids = ids.sort() if is_sorted else ids
    ours, theirs = (
        partial(module.segment_sum, num_segments=count, indices_are_sorted=is_sorted)
        for module in (streampol.jax, jax.ops)
    )
    ours, fixed, theirs = jax.jit(ours), jax.jit(theirs, compiler_options=DETERMINISTIC), jax.jit(theirs)
    right = theirs(data, ids)
    if not jnp.abs(ours(data, ids) - right).max() <= 1e-3 * jnp.abs(right).max():
        raise AssertionError("the sums are not JAX's")

    seconds, step = seconds_per_call(ours, data, ids), rows // FEW_ROWS
    of_few = seconds_per_call(fixed, data[::step], ids[::step])
    is_scaled = of_few > SLOW_SECONDS
    row = {
        "case": f"{rows} x {width} in {count} {'sorted' if is_sorted else 'shuffled'} segments",
        "ms": round(seconds * 1e3, 3),
        "jax.ops": round(seconds_per_call(theirs, data, ids) / seconds, 2),
        "deterministic": round(
            (of_few * step if is_scaled else seconds_per_call(fixed, data, ids)) / seconds, 2
        ),
        "scaled": is_scaled,
    }
    print(*row.values(), sep="\t", flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    print("case, ms, speed over jax.ops, over its deterministic mode, whether that was scaled up")
    rows = [
        measure(width, count, is_sorted)
        for width in WIDTHS
        for count in (16, 10**6)
        for is_sorted in (True, False)
    ]
    targets = [
        report.at_least(f"segment_sum over {peer}", least, {row["case"]: row[peer] for row in rows})
        for peer, least in [("jax.ops", 1), ("deterministic", 10)]
    ]
    report.finish(arguments.json, rows, targets, jax=jax.__version__)


if __name__ == "__main__":
    main()
