"""Compares the cost of a call at two commits. Each is built in a temporary worktree, and runs this suite."""

import argparse
import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import report
from benchmarks.calls import overhead

# The commits take turns, so that drift hits them alike.
TURNS = 2


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{done.stdout}{done.stderr}This failed: {' '.join(map(str, command))}")
    return done.stdout.strip()


def commit_of(reference: str) -> str:
    try:
        return run("git", "rev-parse", "--short", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    except SystemExit:
        raise SystemExit(f"{reference!r} names no commit of this repository") from None


@contextlib.contextmanager
def built(commit: str, options: list[str]) -> Iterator[Path]:
    meson = (sys.executable, "-m", "mesonbuild.mesonmain")
    with tempfile.TemporaryDirectory(prefix="streampol-") as folder:
        source, build = Path(folder, "source"), Path(folder, "build")
        run("git", "worktree", "add", "--detach", source, commit)
        try:
            print(f"Building {commit}", flush=True)
            run(*meson, "setup", build, source, "-Dpython=true", *options)
            run(*meson, "compile", "-C", build)
            yield build
        finally:
            run("git", "worktree", "remove", "--force", source)


def print_ratios(base: dict[str, float], new: dict[str, float]) -> None:
    ratios = {name: new[name] / cost for name, cost in base.items() if name in new}
    lines = [
        (name, f"{base[name]:7.2f}", f"{new[name]:7.2f}", f"{ratio:.2f}x") for name, ratio in ratios.items()
    ]
    report.print_columns([("case", "base us", "new us", "new over base"), *lines])
    ours = [ratio for name, ratio in ratios.items() if not name.startswith(("own_sum", "compute[cuda"))]
    print(f"\nThe geometric mean of streampol's cases is {statistics.geometric_mean(ours):.2f}x.")
    print("The cases of other libraries run the same code twice, so they show the noise.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base")
    parser.add_argument("new", nargs="?", default="HEAD")
    parser.add_argument("--meson-option", action="append", default=[], metavar="OPTION")
    arguments = parser.parse_args()
    commits = [commit_of(arguments.base), commit_of(arguments.new)]
    if arguments.new == "HEAD" and run("git", "--no-optional-locks", "status", "--porcelain", "-uno"):
        print("Changes that are not committed are left out.")
    options = (
        arguments.meson_option if shutil.which("nvidia-smi") else ["-Dcuda=disabled", *arguments.meson_option]
    )
    with built(commits[0], options) as base, built(commits[1], options) as new:
        turns = [(overhead.measure(base), overhead.measure(new)) for _ in range(TURNS)]
    print_ratios(
        *({name: min(run[name] for run in runs) for name in runs[0]} for runs in zip(*turns, strict=True))
    )


if __name__ == "__main__":
    main()
