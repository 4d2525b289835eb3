"""The mean, variance and count of 20M rows by 1000 sparse ids, beside pandas and Arrow, on one thread each.

Each contender starts from the table, and so has to find the groups. Every result is compared with pandas'.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

# It limits the libraries to one thread, before they load.
from benchmarks.kernels.host_reduce import sample  # isort: skip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import streampol as sp
from benchmarks import report

ROWS, IDS, ROUNDS = 20_000_000, 1000, 5


def with_streampol(table: Any) -> Any:
    groups = sp.Groups.from_ids(table["id"])
    return groups.ids, *sp.reduce(table["value"], ("mean", "var", "count"), keys=groups, ddof=1)


def with_pandas(frame: Any) -> Any:
    return frame.groupby("id")["value"].agg(["mean", "var", "count"])


def with_arrow(table: Any) -> Any:
    ops = [("value", "mean"), ("value", "variance", pc.VarianceOptions(ddof=1)), ("value", "count")]
    return table.group_by("id", use_threads=False).aggregate(ops)


def measure(case: str, table: Any) -> list[dict[str, Any]]:
    frame = table.to_pandas(
        types_mapper={pa.float64(): pd.Float64Dtype()}.get if table["value"].null_count else None
    )
    expected = with_pandas(frame).reset_index().to_numpy(float)
    rows = []
    for peer, theirs, data in [("pandas", with_pandas, frame), ("Arrow", with_arrow, table)]:
        np.testing.assert_allclose(np.stack(with_streampol(data), 1), expected, 1e-9)
        turns = [[sample(partial(each, data), 1) for each in (with_streampol, theirs)] for _ in range(ROUNDS)]
        ours, other = np.min(turns, axis=0)
        print(f"{case:14}{ours * 1e3:7.0f} ms, {peer:7}{other * 1e3:5.0f} ms{other / ours:7.2f}x", flush=True)
        rows.append({"peer": peer, "case": case, "ms": round(ours * 1e3, 1), "speed": round(other / ours, 3)})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    ids, values = rng.integers(-(2**52), 2**52, IDS)[rng.integers(IDS, size=ROWS)], rng.normal(10, 2, ROWS)
    cases = {"no nulls": None, "a tenth null": rng.random(ROWS) < 0.1}
    rows = [
        row
        for case, nulls in cases.items()
        for row in measure(case, pa.table({"id": ids, "value": pa.array(values, mask=nulls)}))
    ]
    targets = [
        report.at_least(f"over {peer}", 1, {row["case"]: row["speed"] for row in rows if row["peer"] == peer})
        for peer in ("pandas", "Arrow")
    ]
    report.finish(arguments.json, rows, targets, pandas=pd.__version__, pyarrow=pa.__version__)


if __name__ == "__main__":
    main()
