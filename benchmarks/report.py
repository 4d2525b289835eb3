"""What every benchmark hands to run.py: its rows of figures, and its targets with their verdicts."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("STREAMPOL_BUILD_DIR", REPOSITORY / "build"))


@dataclass(frozen=True)
class Target:
    case: str
    wanted: str
    measured: str
    met: bool


def at_least(case: str, least: float, figures: Mapping[str, float], unit: str = "x") -> Target:
    """A target that each of the named figures must meet. It shows the worst of them."""
    worst = min(figures, key=figures.__getitem__)
    misses = sum(figure < least for figure in figures.values())
    measured = f"{figures[worst]:.2f}{unit}"
    if len(figures) > 1:
        measured += f" at worst ({worst})" + (f"; {misses} of {len(figures)} miss" if misses else "")
    return Target(case, f"{least:g}{unit} or more", measured, not misses)


def at_most(case: str, most: float, figure: float, unit: str) -> Target:
    return Target(case, f"{most:g}{unit} or less", f"{figure:.2f}{unit}", bool(figure <= most))


def print_columns(lines: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())


def print_targets(targets: Iterable[Target]) -> None:
    lines = [("met" if each.met else "MISSED", each.case, each.wanted, each.measured) for each in targets]
    print()
    print_columns([("", "case", "target", "measured"), *lines])


def finish(path: Path | None, rows: Sequence[object], targets: Sequence[Target], **facts: object) -> None:
    """Prints the targets, and writes everything to `path` as JSON. `facts` are such as a peer's version."""
    if targets:
        print_targets(targets)
    if path:
        result = {**facts, "targets": [asdict(target) for target in targets], "rows": rows}
        path.write_text(json.dumps(result, indent=1) + "\n")
