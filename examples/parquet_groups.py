"""From a Parquet file with nulls and sparse ids to statistics for each id, checked against pandas.

It needs pyarrow and pandas. It writes its own file of sensor readings, with gaps in both columns.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import streampol as sp

ROWS, SENSORS = 200_000, 300
STATISTICS = ("count", "mean", "std", "median", "max")


def write_readings(path: Path) -> None:
    rng = np.random.default_rng(0)
    serial_numbers = rng.integers(2**62, size=SENSORS)
    sensor = pa.array(rng.choice(serial_numbers, ROWS), mask=rng.random(ROWS) < 0.01)
    celsius = pa.array(rng.normal(20, 5, ROWS), mask=rng.random(ROWS) < 0.1)
    pq.write_table(pa.table({"sensor": sensor, "celsius": celsius}), path, row_group_size=ROWS // 4)


def summarize(path: Path) -> pd.DataFrame:
    table = pq.read_table(path)
    # A row with no sensor joins no group, and a null reading counts for nothing.
    sensors = sp.Groups.from_ids(table["sensor"])
    results = sp.reduce(table["celsius"], STATISTICS, keys=sensors, ddof=1)
    return pd.DataFrame(dict(zip(STATISTICS, results, strict=True)), index=sensors.ids)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "readings.parquet")
        write_readings(path)
        ours = summarize(path)
        # By default, pandas would round a column of integers with nulls to floats.
        frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    theirs = frame.groupby("sensor")["celsius"].agg(list(STATISTICS))
    assert ours.index.tolist() == theirs.index.tolist()
    np.testing.assert_allclose(ours.to_numpy(float), theirs.to_numpy(float), rtol=1e-12)
    print(ours.head())
    print(f"{len(ours)} sensors and {ours['count'].sum()} readings agree with pandas")


if __name__ == "__main__":
    main()
