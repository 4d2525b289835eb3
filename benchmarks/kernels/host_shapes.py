"""Axes, segments, keys, several ops and lists on the host, beside NumPy, on one thread each: float32.

Every result is compared with NumPy's in float64.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

# It limits the libraries to one thread, before they load.
from benchmarks.kernels.host_reduce import race  # isort: skip

import numpy as np
import streampol as sp
from benchmarks import report

WIDTHS = (2, 3, 8, 32, 100, 128, 1000, 1024, 65536, 2**24)
TOLERANCE = 1e-4  # of the largest result

Array = Any


class Case(NamedTuple):
    name: str
    x: Any
    op: str | tuple[str, ...]
    options: dict[str, Any]
    in_numpy: Callable[[Any], Any]


def shaped(noise: Array, *trailing: int) -> Array:
    rows = len(noise) // math.prod(trailing)
    return noise[: rows * math.prod(trailing)].reshape(rows, *trailing)


def sum_along(name: str, x: Array, axis: int | tuple[int, ...]) -> Case:
    return Case(name, x, "sum", {"axis": axis}, partial(np.add.reduce, axis=axis))


def axis_cases(noise: Array) -> Iterator[Case]:
    for width in WIDTHS:
        x = shaped(noise, min(width, len(noise) // 2))
        for order, view in (("C", x), ("F", x.reshape(x.shape[::-1]).T)):
            for axis in (1, 0):
                yield sum_along(f"matrix-{width}-{order}-axis{axis}", view, axis)
    for trailing in ((512, 512), (64, 8), (5, 100)):
        yield sum_along(f"middle-{'x'.join(map(str, trailing))}", shaped(noise, *trailing), 1)
    for image in ((3, 224, 224), (64, 56, 56), (2048, 7, 7)):
        yield sum_along(f"images-{'x'.join(map(str, image))}", shaped(noise, *image), (0, 2, 3))
    ops = ("min", "max", "mean", "var")
    yield Case("statistics-whole", noise, ops, {}, lambda x: (x.min(), x.max(), x.mean(), x.var()))
    yield Case(
        "statistics-columns", shaped(noise, 1000), ops[2:], {"axis": 0}, lambda x: (x.mean(0), x.var(0))
    )


def segment_cases(noise: Array, rng: np.random.Generator) -> Iterator[Case]:
    ends = np.minimum(1 / rng.random(len(noise) // 8), len(noise) // 16).astype("int64").cumsum()
    for name, starts in (
        ("8", np.arange(0, len(noise), 8)),
        ("1024", np.arange(0, len(noise), 1024)),
        ("zipf", np.append(0, ends[ends < len(noise)])),
    ):
        options = {"offsets": np.append(starts, len(noise))}
        yield Case(f"segments-{name}", noise, "sum", options, partial(np.add.reduceat, indices=starts))


def key_cases(noise: Array, rng: np.random.Generator) -> Iterator[Case]:
    for count in (16, 1000, 10**6):
        zipf = np.expm1(rng.random(len(noise)) * math.log(count + 1)).astype("int64").clip(max=count - 1)
        for skew, keys in (("uniform", rng.integers(count, size=len(noise))), ("zipf", zipf)):
            options = {"keys": keys, "num_keys": count}
            yield Case(
                f"keys-{count}-{skew}", noise, "sum", options, partial(np.bincount, keys, minlength=count)
            )


def list_case(noise: Array) -> Case:
    parts = np.array_split(noise, 300)
    return Case("list-300", parts, "norm2", {}, lambda parts: math.hypot(*map(np.linalg.norm, parts)))


def measure(case: Case) -> dict[str, Any]:
    out = sp.reduce(case.x, case.op, **case.options)
    options = {name: value for name, value in case.options.items() if name != "num_keys"}
    theirs, ours = race(
        [partial(case.in_numpy, case.x), partial(sp.reduce_into, case.x, out, case.op, **options)]
    )
    wide = [part.astype("f8") for part in case.x] if isinstance(case.x, list) else case.x.astype("f8")
    right = np.asarray(case.in_numpy(wide))
    return {
        "case": case.name,
        "ms": round(ours * 1e3, 2),
        "speedup": round(theirs / ours, 2),
        "right": bool(np.abs(np.asarray(out) - right).max() <= TOLERANCE * np.abs(right).max()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="CASE", help="the starts of the names to run")
    parser.add_argument("--log2-items", type=int, default=25, choices=range(19, 31), metavar="N")
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(1 << arguments.log2_items, "float32")

    print(f"{'case':28}{'ms':>8}{'NumPy':>9}")
    rows = []
    for cases in (axis_cases(noise), segment_cases(noise, rng), key_cases(noise, rng), [list_case(noise)]):
        for case in cases:
            if case.name.startswith(tuple(arguments.names or [""])):
                rows.append(measure(case))
                print("{case:28}{ms:8.2f}{speedup:8.2f}x".format(**rows[-1]), flush=True)
    if not rows:
        parser.error("no case has such a name")
    target = report.at_least("every shape over NumPy", 1, {row["case"]: row["speedup"] for row in rows})
    report.finish(arguments.json, rows, [target], numpy=np.__version__)
    if wrong := [row["case"] for row in rows if not row["right"]]:
        sys.exit(f"These gave wrong results: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
