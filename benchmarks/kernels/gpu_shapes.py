"""Axes, segments, keys, several ops and lists on the GPU, beside PyTorch, CuPy and CUB: 512 MiB of float32.

"The limit" is the bytes per second of our whole-array sum. A case's bytes are all that it reads and writes.
Every result is compared with PyTorch's in float64.
"""

import argparse
import fnmatch
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import streampol as sp
import torch
from benchmarks import report
from benchmarks.kernels.gpu_timing import DEVICE, seconds_per_call, seconds_per_warm_call
from benchmarks.kernels.shape_cases import CASES, Case, Work

ITEMS = 2**27
PEERS = ("PyTorch", "CuPy", "CUB", "hinted CUB", "deterministic")
WARM_UP_SHARE = 128  # On this part of the data a peer compiles its kernels, and even the slowest is quick.
TOLERANCE = {torch.float16: 1e-3, torch.bfloat16: 1e-2}  # of the largest result; for other types 1e-4
NOISE = 0.03
GROWTH = 10
GROWN = (
    "matrix-3-C-*",
    "matrix-1000-C-*",
    "images-64*",
    "statistics-*",
    "segments-*",
    "keys-1000*",
    "growing-keys",
)
SPEED_OF_SUM = {"max": 0.8, "argmax": 0.4, "var": 0.33}  # by 1000 keys
GROWN_BYTES_PER_ITEM = 48  # Room for the keys, and for sorting them.

Row = dict[str, Any]


def matches(case: Case, patterns: Sequence[str]) -> bool:
    return any(
        fnmatch.fnmatch(case.name, pattern) or case.name.startswith(f"{pattern}-") for pattern in patterns
    )


def as_list(arrays: Any) -> list[Any]:
    return list(arrays) if isinstance(arrays, (tuple, list)) else [arrays]


def our_call(
    work: Work, function: Callable[..., Any] = sp.reduce_into
) -> tuple[Callable[[], Any], list[Any]]:
    """`function` with the work's arguments, and its outputs."""
    outs = sp.reduce(work.x, work.op, **work.options)
    options = {name: value for name, value in work.options.items() if name != "num_keys"}
    return partial(function, work.x, outs, work.op, **options), as_list(outs)


def is_right(work: Work, outs: Sequence[torch.Tensor]) -> bool:
    return all(
        out.shape == right.shape
        and bool((out - right).abs().max() <= TOLERANCE.get(out.dtype, 1e-4) * right.abs().max())
        for out, right in zip(outs, work.right(), strict=True)
    )


def measure(case: Case, noise: torch.Tensor, limit: float, peers: Sequence[str]) -> Row:
    work = case.make(noise)
    call, outs = our_call(work)
    seconds = seconds_per_call(call)
    labels = [value for value in work.options.values() if isinstance(value, torch.Tensor)]
    size = sum(array.nbytes for array in [*as_list(work.x), *labels, *outs])
    row = {
        "case": case.name,
        "group": case.group,
        "us": round(seconds * 1e6, 1),
        "share": round(100 * size / seconds / limit, 1),
        "right": is_right(work, outs),
        "plan": repr(our_call(work, sp.prepare)[0]()),
    }
    for name in set(peers) & set(work.peers):
        if warm_up := case.make(noise[: len(noise) // WARM_UP_SHARE]).peers.get(name):
            warm_up()()
        row[name] = round(seconds_per_warm_call(work.peers[name]()) / seconds, 3)
    return row


def measure_growth(cases: Sequence[Case], items: int) -> dict[str, float]:
    """For each case, how much longer it takes on GROWTH times the items."""
    noise = torch.randn(items * GROWTH, device=DEVICE)
    ratios = {}
    for case in cases:
        small, large = (seconds_per_call(our_call(case.make(part))[0]) for part in (noise[:items], noise))
        ratios[case.name] = round(large / small, 2)
    return ratios


def print_row(row: Row, with_plan: bool) -> None:
    speedups = "".join(f"{row[name]:13.2f}x" if name in row else " " * 14 for name in PEERS)
    kernel = row["plan"].removesuffix(">").partition(": " if with_plan else "kernel: ")[2]
    verdict = "" if row["right"] else "WRONG RESULT; "
    print(f"{row['case']:26}{row['us']:9.1f}{row['share']:7.0f}%{speedups}  {verdict}{kernel}", flush=True)


def targets(rows: Sequence[Row], growth: dict[str, float]) -> list[report.Target]:
    segments = ("short segments", "long segments")
    table = [
        ("sums of (N, K), of the limit", ["matrix"], "share", 80),
        ("sums of (N, K), over PyTorch", ["matrix"], "PyTorch", 1 - NOISE),
        ("sums of (N, K), over CuPy", ["matrix"], "CuPy", 1 - NOISE),
        ("float16 and bfloat16, of the limit", ["halves"], "share", 80),
        ("max with argmax, of the limit", ["pairs"], "share", 85),
        ("middle axes and image batches, of the limit", ["block"], "share", 75),
        ("several statistics, of the limit", ["statistics"], "share", 80),
        ("several statistics, over PyTorch", ["statistics"], "PyTorch", 2),
        ("segments, of the limit", segments, "share", 60),
        ("segments, over CUB", segments, "CUB", 1),
        ("segments, over CUB with the longest's length", segments, "hinted CUB", 1),
        ("16 and 1000 keys, of the limit", ["few keys"], "share", 60),
        (
            "10^6 keys, over deterministic index_add_",
            ["many keys, uniform", "many keys, zipf"],
            "deterministic",
            5,
        ),
        (
            "10^6 keys, over atomic PyTorch",
            ["many keys, uniform", "many keys, zipf", "many keys, max"],
            "PyTorch",
            1,
        ),
        ("norm of 300 tensors, over _foreach_norm", ["list"], "PyTorch", 1),
    ]
    found = []
    for words, groups, column, least in table:
        if figures := {row["case"]: row[column] for row in rows if row["group"] in groups and column in row}:
            found.append(report.at_least(words, least, figures, "%" if column == "share" else "x"))
    times = {row["case"]: row["us"] for row in rows}
    for op, least in SPEED_OF_SUM.items():
        if (case := f"{op}-keys-1000") in times and "keys-1000-uniform" in times:
            found.append(
                report.at_least(
                    f"{op} by keys, over sum", least, {case: times["keys-1000-uniform"] / times[case]}
                )
            )
    if others := [ratio for case, ratio in growth.items() if case != "growing-keys"]:
        found.append(report.at_most(f"time for {GROWTH}x the input", GROWTH + 1, max(others), "x"))
    if "growing-keys" in growth:
        found.append(report.at_most(f"time for {GROWTH}x the rows and keys", 15, growth["growing-keys"], "x"))
    return found


def run(cases: Sequence[Case], arguments: argparse.Namespace) -> None:
    noise = torch.randn(ITEMS, device=DEVICE)
    limit = noise.nbytes / seconds_per_call(partial(sp.reduce_into, noise, noise.new_empty(1)))
    print(f"The limit is {limit / 1e9:.0f} GB/s. A peer's column is its time over ours.")
    print(f"{'case':26}{'us':>9}{'limit':>8}" + "".join(f"{name:>14}" for name in PEERS) + "  kernel")
    rows = []
    for case in cases:
        rows.append(measure(case, noise, limit, arguments.peers))
        print_row(rows[-1], arguments.plans)

    growth = {}
    if grown := [case for case in cases if matches(case, GROWN) and not arguments.no_growth]:
        torch.cuda.empty_cache()
        growth = measure_growth(
            grown, min(ITEMS, torch.cuda.mem_get_info()[0] // GROWN_BYTES_PER_ITEM // GROWTH)
        )
        print(f"\nTime for {GROWTH}x the input: " + ", ".join(f"{name} {x}x" for name, x in growth.items()))
    facts = {"limit_gb_per_s": round(limit / 1e9), "growth": growth, "torch": torch.__version__}
    report.finish(arguments.json, rows, targets(rows, growth), **facts)
    if wrong := [row["case"] for row in rows if not row["right"]]:
        sys.exit(f"These gave wrong results: {', '.join(wrong)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="CASE", help="names, first words of names, or globs")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="with no name, time none")
    parser.add_argument("--no-growth", action="store_true", help="skip the runs on ten times the input")
    parser.add_argument("--plans", action="store_true", help="print each whole plan, not only its kernel")
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    for name in arguments.names:
        if not any(matches(case, [name]) for case in CASES):
            parser.error(f"no case matches {name!r}: the cases are {', '.join(case.name for case in CASES)}")
    torch.manual_seed(0)
    with torch.cuda.stream(torch.cuda.Stream()):
        run([case for case in CASES if matches(case, arguments.names or ["*"])], arguments)


if __name__ == "__main__":
    main()
