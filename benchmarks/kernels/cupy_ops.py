"""CuPy's equivalent of each op. CuPy compiles a kernel on first use, so they are compiled side by side."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cupy
import cupyx.scipy.special

SAME_NAME = ("sum", "prod", "min", "max", "argmin", "argmax", "mean", "var", "std")
OPS: dict[str, Callable[[Any], object]] = {
    **{name: getattr(cupy, name) for name in (*SAME_NAME, "any", "all", "count_nonzero")},
    "norm1": partial(cupy.linalg.norm, ord=1),
    "norm2": cupy.linalg.norm,
    "logsumexp": cupyx.scipy.special.logsumexp,
}
MOST_PROCESSES = 16  # Each has a CUDA context.
SAMPLE_ITEMS = 1 << 20  # Enough to get the kernels of a large array.


def fill_kernel_cache(type_names: Sequence[str]) -> None:
    """Uses processes, since threads would take turns at the compiler. The cache is on disk."""
    count = min(MOST_PROCESSES, len(os.sched_getaffinity(0)), len(type_names))
    workers = [
        subprocess.Popen([sys.executable, "-m", __spec__.name, *type_names[i::count]]) for i in range(count)
    ]
    for worker in workers:
        worker.wait()


def compile_kernels(type_name: str) -> None:
    x = cupy.ones(SAMPLE_ITEMS, type_name)
    for op in OPS.values():
        with contextlib.suppress(TypeError):
            op(x)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        compile_kernels(name)
