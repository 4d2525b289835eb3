"""Times every op and type on the host beside NumPy's best equivalent, on one thread each.

    python -m benchmarks.kernels.host_reduce [--layouts] [--ops sum max] [--dtypes float32] [--json PATH]

The contenders take turns, and each keeps its best processor time, so other programs' load matters little.
"""

import os

# These are read when the libraries load.
os.environ.update(
    STREAMPOL_HOST_THREADS="1", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1"
)
# BLAS must be free to pick its best kernel.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import argparse
import statistics
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import streampol as sp
from benchmarks import report

Array = Any
Call = Callable[[], object]

DTYPES = [
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "complex64", "complex128"),
]
try:
    import ml_dtypes  # noqa: F401 (gives NumPy its bfloat16)

    DTYPES.insert(DTYPES.index("float32"), "bfloat16")
except ImportError:
    pass

PATTERN_ITEMS = 1 << 20  # Larger arrays repeat a pattern, which is far quicker to make.
SAMPLE_SECONDS = 3e-4  # Short enough to fit between interruptions, long enough for the clock.
ROUND_SECONDS = 0.02  # A case takes turns for this long, and for ten times as long while it is close.
CLOSE = 1.5


def logsumexp(x: Array) -> Array:
    peak = x.max()
    return peak + np.log(np.exp(np.subtract(x, peak, dtype=None if is_inexact(x.dtype) else "f8")).sum())


# The ufuncs' own methods, which spare NumPy the Python wrappers of np.sum and the like.
NUMPY: dict[str, Callable[[Array], object]] = {
    "sum": lambda x: np.add.reduce(x, None),
    "prod": lambda x: np.multiply.reduce(x, None),
    "min": lambda x: np.minimum.reduce(x, None),
    "max": lambda x: np.maximum.reduce(x, None),
    "argmin": lambda x: x.argmin(),
    "argmax": lambda x: x.argmax(),
    "mean": lambda x: x.mean(),
    "var": lambda x: x.var(),
    "std": lambda x: x.std(),
    "norm1": lambda x: np.add.reduce(x if x.dtype.kind in "bu" else np.abs(x), None),
    "norm2": lambda x: np.linalg.norm(x),
    "absmax": lambda x: np.maximum.reduce(x if x.dtype.kind in "bu" else np.abs(x), None),
    "logsumexp": logsumexp,
    "any": lambda x: np.logical_or.reduce(x, None),
    "all": lambda x: np.logical_and.reduce(x, None),
    "count_nonzero": lambda x: np.count_nonzero(x),
    "bit_and": lambda x: np.bitwise_and.reduce(x, None),
    "bit_or": lambda x: np.bitwise_or.reduce(x, None),
    "bit_xor": lambda x: np.bitwise_xor.reduce(x, None),
}
NUMPY_SKIPPING_NAN: dict[str, Callable[[Array], object]] = {
    "sum": lambda x: np.nansum(x),
    "max": lambda x: np.fmax.reduce(x, None),
    "argmax": lambda x: np.nanargmax(x),
    "var": lambda x: np.nanvar(x),
}
VIEWS: dict[str, Callable[[Array], Array]] = {
    "x[::2]": lambda x: x[::2],
    "x[::3]": lambda x: x[::3],
    "x[::-1]": lambda x: x[::-1],
    "x[:, :3] of 4": lambda x: x.reshape(-1, 4)[:, :3],
    "x[:, :20] of 32": lambda x: x.reshape(-1, 32)[:, :20],
    "x[:, :1000] of 1024": lambda x: x.reshape(-1, 1024)[:, :1000],
    "x.T of 4": lambda x: x.reshape(-1, 4).T,
    "x.T of 256": lambda x: x.reshape(-1, 256).T,
}


def is_inexact(dtype: Any) -> bool:
    return dtype.kind not in "biu"


def takes(op: str, dtype: Any) -> bool:
    return not is_inexact(dtype) if op.startswith("bit_") else op != "logsumexp" or dtype.kind != "c"


def contents_for(op: str, dtype: Any) -> str:
    """Data that makes both sides read every item."""
    if op == "any" or (dtype.kind == "b" and op in ("max", "argmax", "bit_or")):
        return "zeros"
    if dtype.kind == "b" and op in ("all", "min", "argmin", "bit_and", "prod"):
        return "ones"
    return "factors" if op == "prod" and is_inexact(dtype) else "random"


def make_pattern(contents: str, dtype: Any, size: int) -> Array:
    rng = np.random.default_rng(0)
    if contents in ("zeros", "ones"):
        return np.full(size, contents == "ones")
    if contents == "factors":  # Each is followed by its inverse, so the product stays near 1.
        factors = rng.choice([2, -2, 0.5, 2j if dtype.kind == "c" else -0.5], size // 2)
        return np.stack([factors, 1 / factors], axis=1).ravel()
    if dtype.kind == "b":
        return rng.random(size) < 0.5
    if not is_inexact(dtype):  # Odd, and short of the type's ends: no product, extreme or bit is final.
        return rng.integers(0, 50, size) * 2 + 1
    values = rng.uniform(0.25, 2, (2, size)) * rng.choice([-1, 1], (2, size))
    if contents == "nans":
        values[0, rng.random(size) < 0.01] = np.nan
    return values[0] + 1j * values[1] if dtype.kind == "c" else values[0]


def fill(x: Array, contents: str) -> None:
    size = min(x.size, PATTERN_ITEMS)
    x.reshape(-1, size)[:] = make_pattern(contents, x.dtype, size).astype(x.dtype)


@dataclass
class Case:
    op: str
    variant: str  # empty for a full scan of contiguous items
    contents: str


@dataclass
class Row:
    op: str
    dtype: str
    items: int
    variant: str
    numpy_seconds: float
    streampol_seconds: float
    prepared_seconds: float
    speedup: float
    prepared_speedup: float


def list_cases(ops: Sequence[str], dtype: Any, layouts: bool) -> list[Case]:
    ops = [op for op in ops if takes(op, dtype)]
    if layouts:
        cases = [Case(op, view, contents_for(op, dtype)) for op in ops for view in VIEWS]
        cases += [
            Case(op, "skip_nan", "nans") for op in ops if op in NUMPY_SKIPPING_NAN and is_inexact(dtype)
        ]
    else:
        cases = [Case(op, "", contents_for(op, dtype)) for op in ops]
        early = {"any": "ones", "all": "zeros"}
        if dtype.kind == "b":
            early |= {"argmax": "ones", "argmin": "zeros"}
        cases += [Case(op, "early exit", early[op]) for op in ops if op in early]
    return sorted(cases, key=lambda case: case.contents)


def sample(call: Call, repeats: int) -> float:
    start = time.process_time()
    for _ in range(repeats):
        call()
    return (time.process_time() - start) / repeats


def race(calls: Sequence[Call]) -> list[float]:
    """The best seconds for each call. The first is NumPy's."""
    start = time.process_time()
    best = [sample(call, 1) for call in calls]
    while time.process_time() - start < ROUND_SECONDS * (10 if best[0] < CLOSE * max(best[1:]) else 1):
        for i, call in enumerate(calls):
            best[i] = min(best[i], sample(call, 1 + int(SAMPLE_SECONDS / max(best[i], 1e-7))))
    if best[0] < CLOSE * max(best[1:]):  # Long calls have had a single turn.
        for _ in range(2):
            best = [min(seconds, sample(call, 1)) for seconds, call in zip(best, calls, strict=True)]
    return best


def measure(case: Case, array: Array) -> Row:
    x = VIEWS[case.variant](array) if case.variant in VIEWS else array
    skip_nan = case.variant == "skip_nan"
    out = sp.reduce(x.flat[:1], case.op)
    theirs = (NUMPY_SKIPPING_NAN if skip_nan else NUMPY)[case.op]
    numpy, direct, prepared = race(
        [
            partial(theirs, x),
            partial(sp.reduce_into, x, out, case.op, **({"skip_nan": True} if skip_nan else {})),
            sp.prepare(x, out, case.op, skip_nan=skip_nan),
        ]
    )
    return Row(
        case.op,
        x.dtype.name,
        array.size,
        case.variant,
        numpy,
        direct,
        prepared,
        numpy / direct,
        numpy / prepared,
    )


def run(ops: Sequence[str], dtypes: Sequence[str], items: int, layouts: bool) -> Iterator[Row]:
    for dtype in dtypes:
        array = np.empty(items, dtype)
        contents = None
        for case in list_cases(ops, array.dtype, layouts):
            if case.contents != contents:
                fill(array, contents := case.contents)
            yield measure(case, array)


def print_table(rows: Sequence[Row]) -> None:
    dtypes = list(dict.fromkeys(row.dtype for row in rows))
    speedups = {(row.op, row.variant, row.dtype): row.speedup for row in rows}
    lines = sorted(
        {(row.op, row.variant) for row in rows}, key=lambda line: (line[1], list(NUMPY).index(line[0]))
    )
    width = max(len(f"{op} {variant}") for op, variant in lines)
    print(
        " " * width + "".join(f"{dtype.replace('complex', 'c').replace('float', 'f'):>8}" for dtype in dtypes)
    )
    for op, variant in lines:
        cells = (speedups.get((op, variant, dtype)) for dtype in dtypes)
        texts = ("-" if cell is None else f"{cell:.2f}" if cell < 100 else f"{cell:.0f}" for cell in cells)
        print(f"{op} {variant}".ljust(width) + "".join(f"{text:>8}" for text in texts))


def print_summary(rows: Sequence[Row]) -> None:
    # NumPy has no early exit for most types, and those ratios would swamp the mean.
    scans = [row for row in rows if row.variant != "early exit"]
    print(
        f"\nGeometric mean of {len(scans)} full scans:"
        f" {statistics.geometric_mean(row.speedup for row in scans):.2f}x,"
        f" prepared {statistics.geometric_mean(row.prepared_speedup for row in scans):.2f}x."
        f" Behind NumPy in {sum(row.speedup < 1 for row in rows)} of all {len(rows)} cases,"
        f" prepared in {sum(row.prepared_speedup < 1 for row in rows)}. The worst:"
    )
    ranked = sorted(rows, key=lambda row: row.speedup)
    for row in ranked[: max(5, sum(row.speedup < 1 for row in rows))]:
        print(
            f"  {row.op + ' ' + row.dtype + ' ' + row.variant:<40}{row.speedup:5.2f}x"
            f"  NumPy {row.numpy_seconds * 1e6:9.2f} us, reduce_into {row.streampol_seconds * 1e6:9.2f} us,"
            f" prepared {row.prepared_seconds * 1e6:9.2f} us"
        )


def targets(rows: Sequence[Row]) -> list[report.Target]:
    speedups = {f"{row.op} {row.dtype} {row.variant}".strip(): row.speedup for row in rows}
    mean = statistics.geometric_mean(row.speedup for row in rows if row.variant != "early exit")
    size = f"2^{rows[0].items.bit_length() - 1} items"
    return [
        report.at_least(f"every op over NumPy, {size}", 1, speedups),
        report.at_least(f"their geometric mean, {size}", 2, {"": mean}),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--layouts", action="store_true", help="time strided views and skip_nan instead")
    parser.add_argument("--ops", nargs="+", choices=NUMPY, metavar="OP")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, metavar="DTYPE")
    parser.add_argument("--log2-items", nargs="+", type=int, choices=range(10, 31), metavar="N")
    parser.add_argument("--json", type=Path, metavar="PATH", help="write the results here")
    options = parser.parse_args()
    ops = options.ops or (["sum", "max", "argmax", "var"] if options.layouts else list(NUMPY))
    dtypes = options.dtypes or (["int8", "int32", "float32", "float64"] if options.layouts else DTYPES)

    warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's float16 sums overflow.
    all_rows: list[Row] = []
    all_targets: list[report.Target] = []
    for log2_items in options.log2_items or (16, 24 if options.layouts else 26):
        rows = list(run(ops, dtypes, 1 << log2_items, options.layouts))
        if not rows:
            parser.error("none of these ops takes any of these types")
        print(f"\n2^{log2_items} items: NumPy {np.__version__}'s time over sp.reduce_into's\n")
        print_table(rows)
        print_summary(rows)
        all_rows += rows
        all_targets += [] if options.layouts else targets(rows)
    report.finish(options.json, [asdict(row) for row in all_rows], all_targets, numpy=np.__version__)


if __name__ == "__main__":
    main()
