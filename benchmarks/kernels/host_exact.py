"""The exact sum of 1 GiB of float64 on one thread, beside `numpy.sum` and `math.fsum`.

`fsum` gets a list, which is its fastest input, and only a part of the items.
"""

import argparse
import math
import sys
from functools import partial
from pathlib import Path

# It limits the libraries to one thread, before they load.
from benchmarks.kernels.host_reduce import race  # isort: skip

import numpy as np
import streampol as sp
from benchmarks import report

ITEMS = 2**27
PART_ITEMS = 2**20
TARGET_SPREAD = 25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    x, out, rows = np.empty(ITEMS), np.empty(()), []
    for spread in (0, TARGET_SPREAD, 300):
        part = np.ldexp(rng.standard_normal(PART_ITEMS), rng.integers(-spread, spread + 1, PART_ITEMS))
        x.reshape(-1, PART_ITEMS)[:] = part
        listed = part.tolist()
        numpy, ours = race([x.sum, partial(sp.reduce_into, x, out, exact=True)])
        fsum = min(race([partial(math.fsum, listed)] * 2)) * ITEMS / PART_ITEMS
        if out != math.fsum(listed) * (ITEMS // PART_ITEMS):
            sys.exit("The exact sum differs from fsum's")
        rows.append({"spread": spread, "ms": ours * 1e3, "numpy": numpy / ours, "fsum": fsum / ours})
        print(
            "exponents +-{spread:<4}{ms:7.1f} ms{numpy:7.2f}x numpy.sum{fsum:7.1f}x math.fsum".format(
                **rows[-1]
            )
        )
    ordinary = {f"+-{row['spread']}": row for row in rows if row["spread"] <= TARGET_SPREAD}
    targets = [
        report.at_least(
            f"exact float64 over {name}", least, {case: row[peer] for case, row in ordinary.items()}
        )
        for name, peer, least in (("numpy.sum", "numpy", 0.4), ("math.fsum", "fsum", 20))
    ]
    report.finish(arguments.json, rows, targets, numpy=np.__version__)


if __name__ == "__main__":
    main()
