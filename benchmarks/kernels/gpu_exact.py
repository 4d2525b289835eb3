"""Exact sums on the GPU: whole arrays from C beside CUB, and other shapes beside our default sum."""

import argparse
import json
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import streampol as sp
import torch
from benchmarks import report
from benchmarks.kernels.gpu_timing import DEVICE, seconds_per_call

BYTES = 2**30
SMALL_LOG2_ITEMS = 20

Row = dict[str, Any]


def whole_arrays() -> list[Row]:
    done = subprocess.run(
        [report.BUILD / "benchmarks" / "kernels" / "cub_exact"], stdout=subprocess.PIPE, check=True
    )
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    for row in rows:
        row["case"] = f"{row['type']} 2^{row['log2_items']} +-{row['spread']}"
        row["cub"] = round(row["cub_us"] / row["exact_us"], 3)
        row["gpu_to_gpu"] = round(row["gpu_to_gpu_us"] / row["exact_us"], 3)
        print("{case:28}{exact_us:9.1f} us{cub:7.2f}x CUB{gpu_to_gpu:7.2f}x gpu_to_gpu".format(**row))
    return rows


def other_shapes(type_name: str) -> list[Row]:
    dtype = getattr(torch, type_name)
    x = torch.randn(BYTES // dtype.itemsize, dtype=dtype, device=DEVICE)
    offsets = torch.arange(len(x) + 1, dtype=torch.int32, device=DEVICE)
    cases: dict[str, tuple[torch.Tensor, dict[str, Any]]] = {
        "(N, 1024) axis 0": (x.view(-1, 1024), {"axis": 0}),
        "(N, 1024) axis 1": (x.view(-1, 1024), {"axis": 1}),
        "segments of 1024": (x, {"offsets": offsets[::1024].contiguous()}),
        "(N, 8) axis 1": (x.view(-1, 8), {"axis": 1}),
        "1000 keys": (x, {"keys": torch.randint(1000, x.shape, dtype=torch.int32, device=DEVICE)}),
    }
    rows = []
    for name, (array, options) in cases.items():
        out = sp.reduce(array, **options, num_keys=1000 if "keys" in options else None)
        default, exact = (
            seconds_per_call(partial(sp.reduce_into, array, out, exact=is_exact, **options))
            for is_exact in (False, True)
        )
        rows.append(
            {
                "case": f"{type_name} {name}",
                "exact_us": round(exact * 1e6, 1),
                "default": round(default / exact, 3),
            }
        )
        print("{case:28}{exact_us:9.1f} us{default:7.2f}x our default sum".format(**rows[-1]))
    return rows


def targets(whole: list[Row], shapes: list[Row]) -> list[report.Target]:
    def large(type_name: str, peer: str, spread: int | None = None) -> dict[str, float]:
        return {
            row["case"]: row[peer]
            for row in whole
            if row["type"] == type_name
            and row["log2_items"] > SMALL_LOG2_ITEMS
            and spread in (None, row["spread"])
        }

    small = {row["case"]: row["cub"] for row in whole if row["log2_items"] <= SMALL_LOG2_ITEMS}
    of_1024 = {
        row["case"]: row["default"] for row in shapes if "float32" in row["case"] and "1024" in row["case"]
    }
    return [
        report.at_least("exact float32 over CUB", 0.92, large("float32", "cub")),
        report.at_least("exact float32 over gpu_to_gpu", 1.25, large("float32", "gpu_to_gpu")),
        report.at_least("exact float64, +-25, over CUB", 0.85, large("float64", "cub", 25)),
        report.at_least("exact float64, +-25, over gpu_to_gpu", 1, large("float64", "gpu_to_gpu", 25)),
        report.at_least("exact float64, +-300, over CUB", 0.25, large("float64", "cub", 300)),
        report.at_least("exact, 2^14 to 2^20 items, over CUB", 1, small),
        report.at_least("exact axes and segments of 1024, over the default", 0.5, of_1024),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    whole = whole_arrays()
    torch.manual_seed(0)
    with torch.cuda.stream(torch.cuda.Stream()):
        shapes = other_shapes("float32") + other_shapes("float64")
    report.finish(arguments.json, whole + shapes, targets(whole, shapes))


if __name__ == "__main__":
    main()
