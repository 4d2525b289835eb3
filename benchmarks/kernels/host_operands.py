"""An index, weights and ids on the host, beside SciPy, NumPy and pandas, on one thread each.

Every result is compared with the peer's.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

# It limits the libraries to one thread, before they load.
from benchmarks.kernels.host_cases import Case, speeds_over, time_case  # isort: skip

import numpy as np
import pandas as pd
import scipy.sparse
import streampol as sp
from benchmarks import report

ITEMS = 2**22
TOLERANCE = 1e-4  # of the largest result


def graph_cases(rng: Any) -> Iterator[Case]:
    nodes, edges = 50_000, 1_000_000
    src, dst = (rng.permutation(nodes)[(rng.random(edges) ** 3 * nodes).astype("i8")] for _ in range(2))
    dst.sort()
    weights, offsets = rng.random(edges, "f4"), np.searchsorted(dst, np.arange(nodes + 1))
    matrix = scipy.sparse.csr_array((weights, src.astype("i4"), offsets.astype("i4")), (nodes, nodes))
    for width in (1, 16, 100, 256):
        x = rng.standard_normal((nodes, width), "f4")
        ours = partial(sp.reduce, x, index=matrix.indices, weights=weights)
        for kind, labels in (("offsets", matrix.indptr), ("keys", sp.Groups(dst, nodes))):
            theirs = partial(matrix.__matmul__, x)
            yield Case(
                f"SciPy's CSR product, by {kind}", f"width {width}", partial(ours, **{kind: labels}), theirs
            )


def average_cases(rng: Any) -> Iterator[Case]:
    for dtype in ("float32", "float64"):
        x, w = rng.standard_normal(ITEMS, dtype) + 1, rng.random(ITEMS, dtype)
        for name, items, weights, axis in [
            ("whole", x, w, None),
            ("rows of 1024", x.reshape(-1, 1024), w[:1024], 1),
            ("1024 columns", x.reshape(-1, 1024), w[: ITEMS // 1024], 0),
        ]:
            ours = partial(sp.reduce, items, "mean", axis=axis, weights=weights)
            yield Case("np.average", f"{dtype}, {name}", ours, partial(np.average, items, axis, weights))


def numbers_of(ids: Any) -> Any:
    return sp.Groups.from_ids(ids).keys


def pandas_numbers_of(ids: Any) -> Any:
    return pd.factorize(ids, sort=True)[0]


def id_cases(rng: Any) -> Iterator[Case]:
    for distinct in (1000, 100_000, 1_000_000):
        ids = rng.choice(rng.integers(-(2**62), 2**62, distinct), ITEMS)
        yield Case(
            "pandas.factorize",
            f"{distinct} values",
            partial(numbers_of, ids),
            partial(pandas_numbers_of, ids),
        )


def measure(case: Case) -> dict[str, Any]:
    right = case.theirs()
    np.testing.assert_allclose(case.ours(), right, 0, TOLERANCE * np.abs(right).max(), err_msg=case.name)
    return time_case(case)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    rows = [measure(case) for cases in (graph_cases, average_cases, id_cases) for case in cases(rng)]
    targets = [
        report.at_least(f"over {peer}", 1, speeds_over(peer, rows))
        for peer in dict.fromkeys(row["peer"] for row in rows)
    ]
    report.finish(arguments.json, rows, targets, scipy=scipy.__version__, pandas=pd.__version__)


if __name__ == "__main__":
    main()
