"""Runs cub_sum.cu, and holds its times against the targets."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import report

# CUB launches two kernels for these sizes, and memory does not yet set the pace.
LAUNCH_BOUND_LOG2_ITEMS = range(14, 21)
NOISE = 0.01


def speedup(row: dict[str, Any]) -> float:
    return float(row["cub_us"] / row["streampol_us"])


def print_table(rows: list[dict[str, Any]]) -> None:
    lines = [("type", "items", "streampol", "CUB", "speed-up", "GB/s", "streampol, waited", "CUB, waited")]
    for row in rows:
        size = (4 if row["type"] == "float32" else 8) << row["log2_items"]
        lines.append(
            (
                row["type"],
                f"2^{row['log2_items']}",
                f"{row['streampol_us']:9.2f}",
                f"{row['cub_us']:9.2f}",
                f"{speedup(row):7.2f}x",
                f"{size / row['streampol_us'] / 1000:6.0f}",
                f"{row['streampol_waited_us']:9.2f}",
                f"{row['cub_waited_us']:9.2f}",
            )
        )
    report.print_columns(lines)


def targets(rows: list[dict[str, Any]], first_call_ms: float) -> list[report.Target]:
    def speedups(launch_bound: bool) -> dict[str, float]:
        return {
            f"{row['type']} 2^{row['log2_items']}": speedup(row)
            for row in rows
            if (row["log2_items"] in LAUNCH_BOUND_LOG2_ITEMS) == launch_bound
        }

    return [
        report.at_least("sum over CUB, 2^14 to 2^20 items", 2, speedups(launch_bound=True)),
        report.at_least("sum over CUB, other sizes", 1 - NOISE, speedups(launch_bound=False)),
        report.at_most("first call, given a context", 50, first_call_ms, " ms"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    done = subprocess.run(
        [report.BUILD / "benchmarks" / "kernels" / "cub_sum"], stdout=subprocess.PIPE, check=False
    )
    if done.returncode != 0:
        sys.exit(f"cub_sum failed with status {done.returncode}")
    facts = json.loads(done.stdout)
    rows = facts.pop("rows")
    print(f"Microseconds for each queued call, and for a call that is waited for; CUB {facts['cub_version']}")
    print_table(rows)
    report.finish(arguments.json, rows, targets(rows, facts["first_call_ms"]), **facts)


if __name__ == "__main__":
    main()
