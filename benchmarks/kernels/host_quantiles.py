"""Medians and quantiles on the host, beside NumPy, on one thread. Every result is compared with NumPy's."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

# It limits the libraries to one thread, before they load.
from benchmarks.kernels.host_cases import Case, speeds_over, time_case  # isort: skip

import numpy as np
import streampol as sp
from benchmarks import report

ITEMS = 2**23
LEADS = {"np.median": 2, "np.nanquantile": 10}


def along_axes(x: Any, lengths: list[int]) -> Iterator[tuple[str, Any, int]]:
    for length in lengths:
        yield f"{x.dtype}, rows of {length}", x.reshape(-1, length), 1
        yield f"{x.dtype}, columns of {length}", x.reshape(length, -1), 0


def cases(x: Any, rng: Any) -> Iterator[Case]:
    for name, items, axis in [(f"{x.dtype}, whole", x, None), *along_axes(x, [8, 64, 1024, 2**17])]:
        ours = partial(sp.reduce, items, "median", axis=axis)
        yield Case("np.median", name, ours, partial(np.median, items, axis))
    with_nans = np.where(rng.random(ITEMS // 4) < 0.1, np.nan, x[: ITEMS // 4])
    for name, items, axis in along_axes(with_nans, [128, 1024, 2**14]):
        ours = partial(sp.quantile, items, 0.25, axis=axis, skip_nan=True)
        yield Case("np.nanquantile", name, ours, partial(np.nanquantile, items, 0.25, axis))


def measure(case: Case) -> dict[str, Any]:
    np.testing.assert_allclose(case.ours(), case.theirs(), 1e-6, err_msg=case.name)
    return time_case(case)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    inputs = (rng.standard_normal(ITEMS, dtype) for dtype in ("float32", "float64"))
    rows = [measure(case) for x in inputs for case in cases(x, rng)]
    targets = [
        report.at_least(f"over {peer}", least, speeds_over(peer, rows)) for peer, least in LEADS.items()
    ]
    report.finish(arguments.json, rows, targets, numpy=np.__version__)


if __name__ == "__main__":
    main()
