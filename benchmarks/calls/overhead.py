"""Runs the suite of test_overhead.py, and leaves nothing beside it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SUITE = Path(__file__).with_name("test_overhead.py")


def measure(build: Path) -> dict[str, float]:
    """The median microseconds for a call of each case that ran, with the package in `build`."""
    search_path = os.pathsep.join(
        filter(None, [str(build / "bindings" / "python"), os.environ.get("PYTHONPATH")])
    )
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", SUITE]
        done = subprocess.run(
            [*command, f"--benchmark-json={results}"],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": search_path, "STREAMPOL_BUILD_DIR": str(build)},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            raise SystemExit(f"{done.stdout}{done.stderr}The suite failed with {build}")
        cases = json.loads(results.read_text())["benchmarks"]
    return {
        case["name"].removeprefix("test_"): case["stats"]["median"] / case["extra_info"]["calls"] * 1e6
        for case in cases
    }
