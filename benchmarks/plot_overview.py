"""Draws the README's plot from the results of `make bench BENCH="torch_training gpu_operands"`.

python -m benchmarks.plot_overview build/results/{torch_training,gpu_operands}.json docs/images/speed.svg
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib
from matplotlib.figure import Figure

AHEAD, BEHIND, GREY = "#0b62c4", "#c4560b", "#555555"

# A case in words, its peer in words, and the two rows of torch_training.
TRAINING = [
    (
        "GraphSAGE step",
        "deterministic PyTorch",
        "GraphSAGE, ours",
        "GraphSAGE, PyTorch compiled, deterministic",
    ),
    ("GraphSAGE step", "compiled PyTorch", "GraphSAGE, ours", "GraphSAGE, PyTorch compiled"),
    (
        "Compiled GAT step",
        "deterministic PyTorch",
        "GAT, ours compiled",
        "GAT, PyTorch compiled, deterministic",
    ),
    ("Compiled GAT step", "compiled PyTorch", "GAT, ours compiled", "GAT, PyTorch compiled"),
]
# A case in words, its peer, and the fields of its rows in gpu_operands. It gets their geometric mean.
OPERANDS = [
    ("Masked mean", "PyTorch", {"case": "masked mean"}),
    ("Gather, weigh and sum", "cuSPARSE", {"kind": "groups"}),
    ("Dot product of float32", "cuBLAS", {"kind": "dot", "case": "float32"}),
]


def speedups(training: dict[str, Any], operands: dict[str, Any]) -> dict[str, float]:
    milliseconds = dict(training["rows"])
    bars = {
        f"{case}, over {peer}": milliseconds[theirs] / milliseconds[ours]
        for case, peer, ours, theirs in TRAINING
    }
    for case, peer, fields in OPERANDS:
        rows = [row for row in operands["rows"] if fields.items() <= row.items()]
        bars[f"{case}, over {peer}"] = geometric_mean(row[peer] for row in rows)
    return bars


def draw(bars: dict[str, float], gpu: str, path: Path) -> None:
    figure = Figure(figsize=(8, 2.5), layout="constrained")
    figure.suptitle(f"The speed of streampol over its peer's, on an {gpu}", size=11)
    panel = figure.subplots()
    for place, speedup in enumerate(bars.values()):
        panel.barh(place, speedup - 1, left=1, height=0.65, color=AHEAD if speedup >= 1 else BEHIND)
        label = f"{speedup:.2g}x" if speedup < 100 else f"{speedup:.0f}x"
        panel.annotate(label, (max(speedup, 1), place), (4, 0), textcoords="offset points", va="center")
    panel.axvline(1, color=GREY, linewidth=1)
    panel.set(xscale="log", xlim=(0.8 * min(1, *bars.values()), 1.5 * max(bars.values())))
    panel.xaxis.set_major_formatter("{x:g}x")
    panel.set_yticks(range(len(bars)), list(bars))
    panel.invert_yaxis()
    panel.minorticks_off()
    panel.tick_params(left=False)
    panel.spines[["top", "right", "left"]].set_visible(False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "streampol"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("training", type=Path, help="the results of torch_training")
    parser.add_argument("operands", type=Path, help="the results of gpu_operands")
    parser.add_argument("picture", type=Path, help="an .svg or .png file")
    parser.add_argument("--gpu", help="its model, for results of a benchmark that was run by itself")
    arguments = parser.parse_args()
    training, operands = (json.loads(path.read_text()) for path in (arguments.training, arguments.operands))
    if not arguments.gpu and "machine" not in training:
        parser.error(f"{arguments.training} does not name its GPU: give --gpu")
    draw(speedups(training, operands), arguments.gpu or training["machine"]["gpus"][0], arguments.picture)


if __name__ == "__main__":
    main()
