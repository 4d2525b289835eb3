"""Seeded random shapes, strides, types, axes and ops on the GPU: lists the worst cases beside PyTorch.

"The limit" is the bytes per second of our whole-array sum. A case's bytes are those that the memory must
move: its output, and every 32-byte sector that holds an item.
"""

import argparse
import math
import random
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import streampol as sp
import torch
from benchmarks import report
from benchmarks.kernels.gpu_timing import DEVICE, seconds_per_call, seconds_per_warm_call

BYTES = 2**28
SECTOR_BYTES = 32
LISTED = 15
TOLERANCE = {"float16": 4e-3, "bfloat16": 3e-2}  # of the largest result; for other types 1e-3

FLOATS = ["float32", "float32", "float32", "float64", "float16", "bfloat16"]
INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]


class Reducer(NamedTuple):
    in_torch: Callable[..., torch.Tensor]  # takes x and dim=
    types: list[str]
    one_axis: bool = False  # PyTorch takes no more


OPS = {
    "sum": Reducer(torch.sum, [*FLOATS, *INTEGERS, "bool", "complex64"]),
    "min": Reducer(torch.amin, FLOATS + INTEGERS),
    "max": Reducer(torch.amax, FLOATS + INTEGERS),
    "argmin": Reducer(torch.argmin, FLOATS + INTEGERS, one_axis=True),
    "argmax": Reducer(torch.argmax, FLOATS + INTEGERS, one_axis=True),
    "mean": Reducer(torch.mean, [*FLOATS, "complex64"]),
    "var": Reducer(partial(torch.var, correction=0), FLOATS),
    "norm1": Reducer(partial(torch.linalg.vector_norm, ord=1), ["float32", "float64", "bfloat16"]),
    "norm2": Reducer(torch.linalg.vector_norm, FLOATS),
    "logsumexp": Reducer(torch.logsumexp, ["float32", "float64", "bfloat16"]),
    "any": Reducer(torch.any, ["bool", "float32"]),
    "count_nonzero": Reducer(torch.count_nonzero, ["bool", "int32", "float32"]),
}

Row = dict[str, Any]


class Case(NamedTuple):
    op: str
    type_name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    axes: tuple[int, ...]

    def __str__(self) -> str:
        start = f" from item {self.offset}" if self.offset else ""
        return f"{self.op} {self.type_name} {self.shape} strides {self.strides}{start} axes {self.axes}"


def random_shape(rng: random.Random, items: int) -> list[int]:
    """Extents that are spread evenly on a log scale, and powers of two as often as not."""
    weights = sorted(rng.expovariate(1) for _ in range(rng.choice([2, 2, 3, 3, 4, 5])))
    shape = []
    for weight in weights[:-1]:
        log2 = max(1, math.log2(items) * weight / sum(weights))
        shape.append(2 ** round(log2) if rng.random() < 0.5 else round(2**log2))
    shape.append(max(2, items // math.prod(shape)))
    rng.shuffle(shape)
    return shape


def random_case(seed: int, number: int) -> Case:
    rng = random.Random(f"{seed} {number}")
    op = "sum" if rng.random() < 0.25 else rng.choice(list(OPS))
    type_name = rng.choice(OPS[op].types)
    shape = random_shape(rng, BYTES // getattr(torch, type_name).itemsize)
    inner_first = list(reversed(range(len(shape))))
    if rng.random() < 0.4:
        rng.shuffle(inner_first)
    gap = rng.choice(["none", "none", "none", "step", "pad", "offset"])
    with_gap = rng.choice(inner_first)
    strides, packed = [0] * len(shape), 1
    for axis in inner_first:
        strides[axis] = packed * (2 if (gap, axis) == ("step", with_gap) else 1)
        packed = strides[axis] * (shape[axis] + ((gap, axis) == ("pad", with_gap)))
    count = 1 if OPS[op].one_axis else rng.randint(1, len(shape) - 1)
    axes = sorted(rng.sample(range(len(shape)), count))
    return Case(op, type_name, tuple(shape), tuple(strides), int(gap == "offset"), tuple(axes))


def make_input(case: Case) -> torch.Tensor:
    dtype = getattr(torch, case.type_name)
    count = (
        case.offset + 1 + sum((n - 1) * stride for n, stride in zip(case.shape, case.strides, strict=True))
    )
    if dtype.is_floating_point or dtype.is_complex:
        memory = torch.randn(count, dtype=dtype, device=DEVICE)
    else:
        memory = torch.randint(2 if dtype == torch.bool else 100, (count,), dtype=dtype, device=DEVICE)
    return memory.as_strided(case.shape, case.strides, case.offset)


def bytes_read(x: torch.Tensor) -> float:
    """Gaps shorter than a sector are read with the items."""
    run, runs = x.itemsize, 1
    for stride, extent in sorted(zip(x.stride(), x.shape, strict=True)):
        if runs == 1 and stride * x.itemsize - run < SECTOR_BYTES:
            run = stride * x.itemsize * extent
        else:
            runs *= extent
    return runs * max(run, SECTOR_BYTES)


def agree(ours: torch.Tensor, theirs: torch.Tensor, type_name: str) -> bool:
    if not (ours.is_floating_point() or ours.is_complex()):
        return ours.shape == theirs.shape and bool((ours.long() == theirs.long()).all())
    allowed = TOLERANCE.get(type_name, 1e-3) * float(theirs.abs().max())
    return ours.shape == theirs.shape and float((ours - theirs).abs().max()) <= allowed


def measure(number: int, case: Case, limit: float) -> Row:
    x, reducer = make_input(case), OPS[case.op]
    theirs = partial(reducer.in_torch, x, dim=case.axes[0] if reducer.one_axis else case.axes)
    out = sp.reduce(x, case.op, axis=case.axes)
    seconds = seconds_per_call(partial(sp.reduce_into, x, out, case.op, axis=case.axes))
    return {
        "number": number,
        "case": str(case),
        "right": agree(out, theirs(), case.type_name),
        "us": round(seconds * 1e6, 1),
        "share": round(100 * (bytes_read(x) + out.nbytes) / seconds / limit, 1),
        "speedup": round(seconds_per_warm_call(theirs) / seconds, 3),
        "plan": repr(sp.prepare(x, out, case.op, axis=case.axes)).removesuffix(">").partition("; ")[2],
    }


def print_rows(title: str, rows: Sequence[Row]) -> None:
    print(f"\n{title}\nnumber       us  limit  PyTorch")
    for row in rows:
        print(f"{row['number']:6}{row['us']:9.1f}{row['share']:6.0f}%{row['speedup']:8.2f}x  {row['case']}")
        print(f"{'':33}{row['plan']}")


def run(arguments: argparse.Namespace) -> None:
    noise = torch.randn(BYTES // 4, device=DEVICE)
    limit = noise.nbytes / seconds_per_call(partial(sp.reduce_into, noise, noise.new_empty(1)))
    deadline = time.monotonic() + arguments.seconds
    rows = []
    for number in arguments.only or range(arguments.cases):
        rows.append(measure(number, random_case(arguments.seed, number), limit))
        if time.monotonic() > deadline:
            break

    print_rows("The worst beside PyTorch", sorted(rows, key=lambda row: row["speedup"])[: arguments.list])
    print_rows("The furthest from the limit", sorted(rows, key=lambda row: row["share"])[: arguments.list])
    print(
        f"\n{len(rows)} cases of {BYTES >> 20} MiB, seed {arguments.seed}."
        f" The limit is {limit / 1e9:.0f} GB/s."
        f" Median {statistics.median(row['share'] for row in rows):.0f}% of the limit; geometric mean"
        f" {statistics.geometric_mean(row['speedup'] for row in rows):.2f}x PyTorch,"
        f" behind it in {sum(row['speedup'] < 1 for row in rows)}."
    )
    facts = {"seed": arguments.seed, "limit_gb_per_s": round(limit / 1e9), "torch": torch.__version__}
    shares = {f"case {row['number']}": row["share"] for row in rows}
    targets = [
        report.at_least("the median, of the limit", 85, {"": statistics.median(shares.values())}, "%"),
        report.at_least("each case, of the limit", 40, shares, "%"),
        report.at_most(
            "over 3% behind PyTorch", 2, 100 * sum(row["speedup"] < 0.97 for row in rows) / len(rows), "%"
        ),
    ]
    report.finish(arguments.json, rows, targets, **facts)
    if wrong := [row for row in rows if not row["right"]]:
        print_rows("These differ from PyTorch's results", wrong)
        sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--only", type=int, nargs="+", metavar="NUMBER", help="run only these cases")
    parser.add_argument("--seconds", type=float, default=22, help="start no case after this long")
    parser.add_argument("--list", type=int, default=LISTED, metavar="COUNT", help="how many of the worst")
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    with torch.cuda.stream(torch.cuda.Stream()):
        run(arguments)


if __name__ == "__main__":
    main()
