"""Runs policy_costs.c, and holds its times against the target."""

import argparse
import json
import subprocess
from pathlib import Path

from benchmarks import report

MOST_OVER_BARE_READ = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    facts = json.loads(subprocess.check_output([report.BUILD / "benchmarks" / "policy" / "policy_costs"]))
    rows = [{"device": device, **facts.pop(device)} for device in ("cpu", "cuda:0") if device in facts]
    report.print_columns([[key, *(str(row[key]) for row in rows)] for key in rows[0]])
    report.print_columns([(key, str(value)) for key, value in facts.items()])
    targets = [
        report.at_most(
            f"current stream of {row['device']} over a bare read",
            MOST_OVER_BARE_READ,
            row["over_bare_read"],
            "x",
        )
        for row in rows
    ]
    report.finish(arguments.json, rows, targets, **facts)


if __name__ == "__main__":
    main()
