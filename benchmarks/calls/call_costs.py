"""What a small call costs from Python, beside each library's own sum, cuda.compute and the call from C."""

import argparse
from pathlib import Path

from benchmarks import report
from benchmarks.calls import overhead

# What is compared, our case, the other, and the most that their ratio may be.
TARGETS = [
    ("reduce_into over torch.sum", "reduce_into[torch-default]", "own_sum[torch]", 0.6),
    ("the same with keywords", "keywords[torch]", "own_sum[torch]", 0.6),
    ("reduce_into over cupy.sum", "reduce_into[cupy-default]", "own_sum[cupy]", 0.45),
    ("reduce_into over cuda.compute's", "reduce_into[cupy-default]", "compute[cuda.compute-cupy]", 0.5),
    ("prepared on CuPy arrays, over C", "prepared[cupy-default]", "from_c[cupy]", 1.2),
    ("prepared on tensors, over C", "prepared[torch-default]", "from_c[cupy]", 1.2),
    ("reduce_into over numpy.sum", "reduce_into[numpy-default]", "own_sum[numpy]", 1.5),
    ("prepared over numpy.sum", "prepared[numpy-default]", "own_sum[numpy]", 0.5),
    *(
        (
            f"reduce by {name}, over its peer",
            f"spelling[{name}-ours-torch]",
            f"spelling[{name}-peer-torch]",
            most,
        )
        for name, most in {"axis": 1, "axes": 1, "dtype": 1, "ops": 1, "keys": 1.2, "list": 1.2}.items()
    ),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    costs = overhead.measure(report.BUILD.resolve())
    report.print_columns([("case", "us"), *((name, f"{cost:7.2f}") for name, cost in costs.items())])
    targets = [
        report.at_most(name, most, costs[ours] / costs[other], "x")
        for name, ours, other, most in TARGETS
        if ours in costs and other in costs
    ]
    report.finish(arguments.json, [{"case": name, "us": cost} for name, cost in costs.items()], targets)


if __name__ == "__main__":
    main()
