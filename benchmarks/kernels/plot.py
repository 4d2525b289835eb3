"""Draws the results of cub_sum: python -m benchmarks.kernels.plot RESULTS.json docs/cub_sum.svg"""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

LINES = {"cub_us": ("CUB", "#888888"), "streampol_us": ("streampol", "#0b62c4")}


def draw(result: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    gpu = result["machine"]["gpus"][0]
    figure.suptitle(f"Time for each queued sum on an {gpu}, beside CUB {result['cub_version']}", size=11)
    panels = figure.subplots(1, 2, sharey=True)
    for panel, type_name in zip(panels, ("float32", "float64"), strict=True):
        rows = [row for row in result["rows"] if row["type"] == type_name]
        sizes = [row["log2_items"] for row in rows]
        for key, (label, color) in LINES.items():
            panel.plot(sizes, [row[key] for row in rows], label=label, color=color)
        panel.set(yscale="log", xlabel=f"log2 of the number of {type_name} items", xticks=sizes[::2])
        panel.yaxis.set_major_formatter("{x:g}")
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#eeeeee")
    panels[0].set_ylabel("microseconds")
    panels[0].legend(frameon=False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "streampol"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the cub_sum.json that run.py wrote")
    parser.add_argument("picture", type=Path, help="an .svg or .png file")
    arguments = parser.parse_args()
    draw(json.loads(arguments.results.read_text()), arguments.picture)


if __name__ == "__main__":
    main()
