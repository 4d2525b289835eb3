"""Every op and real type at 1 GiB on the GPU, beside PyTorch and CuPy, in GB/s of input."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import streampol as sp
import torch
from benchmarks import report
from benchmarks.kernels import cupy_ops
from benchmarks.kernels.gpu_timing import seconds_for, seconds_per_call

BYTES = 1 << 30
PROBE_SHARE = 32
CRAWLING_BYTES_PER_SECOND = 30e9  # The probe then takes over a millisecond.
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
OPS = [op for op in sp.Op if op not in (sp.Op.MEDIAN, sp.Op.QUANTILE)]  # Those take several reads.
TYPES = ["float32", "float64", "float16", "bfloat16", *INTEGERS, "bool"]

Reducer = Callable[[Any], object]
TORCH: dict[str, Reducer] = {
    **{name: getattr(torch, name) for name in ("sum", "prod", "min", "max", "argmin", "argmax", "mean")},
    **{name: getattr(torch, name) for name in ("any", "all", "count_nonzero")},
    "var": partial(torch.var, correction=0),
    "std": partial(torch.std, correction=0),
    "norm1": partial(torch.linalg.vector_norm, ord=1),
    "norm2": torch.linalg.vector_norm,
    "absmax": partial(torch.linalg.vector_norm, ord=torch.inf),
    "logsumexp": partial(torch.logsumexp, dim=0),
}


def noise(type_name: str, size: int) -> torch.Tensor:
    dtype = getattr(torch, type_name)
    if dtype.is_floating_point:
        return torch.randn(size // dtype.itemsize, dtype=dtype, device="cuda")
    return torch.randint(2 if dtype == torch.bool else 256, (size,), dtype=torch.uint8, device="cuda").view(
        dtype
    )


def as_cupy(x: torch.Tensor) -> Any:
    return None if x.dtype == torch.bfloat16 else cupy.from_dlpack(x)


def speed(reducer: Reducer, x: Any) -> float:
    """In GB/s. A reducer so slow that its launches cannot matter is timed on a part of the array."""
    part = x[: len(x) // PROBE_SHARE]
    reducer(part)
    probed = BYTES / PROBE_SHARE / min(seconds_for(partial(reducer, part), 1) for _ in range(2))
    rate = probed if probed < CRAWLING_BYTES_PER_SECOND else BYTES / seconds_per_call(partial(reducer, x))
    return round(rate / 1e9, 1)


def peer_speed(reducer: Reducer | None, x: Any) -> float | None:
    """None where the peer lacks the op or the type."""
    if reducer is None or x is None:
        return None
    try:
        return speed(reducer, x)
    except torch.OutOfMemoryError:
        raise
    except (TypeError, RuntimeError):
        return None


def measure(type_name: str, *, peers: bool) -> list[dict[str, Any]]:
    x = noise(type_name, BYTES)
    rows = []
    for op in OPS:
        if op.value.startswith("bit_") and x.is_floating_point():
            continue
        out = sp.reduce(x, op)
        rows.append(
            {
                "op": op.value,
                "type": type_name,
                "streampol": speed(partial(sp.reduce_into, d_out=out, op=op), x),
                "torch": peer_speed(TORCH.get(op.value), x) if peers else None,
                "cupy": peer_speed(cupy_ops.OPS.get(op.value), as_cupy(x)) if peers else None,
            }
        )
    return rows


def print_table(rows: list[dict[str, Any]]) -> None:
    cell = {(row["op"], row["type"]): row for row in rows}
    limit = cell["sum", "float32"]["streampol"]
    print(f"1 GiB, as a percentage of our float32 sum ({limit:.0f} GB/s): streampol/the faster peer")
    print(f"{'':14}" + "".join(f"{name:>9}" for name in TYPES))

    def text(row: dict[str, Any] | None) -> str:
        if row is None:
            return ""
        peer = max(row["torch"] or 0, row["cupy"] or 0)
        return f"{100 * row['streampol'] / limit:.0f}" + (f"/{100 * peer / limit:.0f}" if peer else "")

    for op in OPS:
        print(f"{op.value:14}" + "".join(f"{text(cell.get((op.value, name))):>9}" for name in TYPES))


def targets(rows: list[dict[str, Any]]) -> list[report.Target]:
    cases = {f"{row['op']} {row['type']}": row for row in rows}
    limit = cases["sum float32"]["streampol"]
    shares = {name: 100 * row["streampol"] / limit for name, row in cases.items()}
    logsumexp = {name: shares.pop(name) for name, row in cases.items() if row["op"] == "logsumexp"}
    found = [
        report.at_least("every op at 1 GiB, of our float32 sum", 90, shares, "%"),
        report.at_least("logsumexp, of our float32 sum", 70, logsumexp, "%"),
    ]
    for key, peer in (("torch", "PyTorch"), ("cupy", "CuPy")):
        if speedups := {name: row["streampol"] / row[key] for name, row in cases.items() if row[key]}:
            found.append(report.at_least(f"every op at 1 GiB, over {peer}", 1, speedups))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    parser.add_argument("--no-peers", action="store_true", help="time streampol alone")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers warn of overflow in float16
    torch.manual_seed(0)
    if not arguments.no_peers:
        cupy_ops.fill_kernel_cache([name for name in TYPES if name != "bfloat16"])
    with torch.cuda.stream(torch.cuda.Stream()):
        rows = [row for name in TYPES for row in measure(name, peers=not arguments.no_peers)]
    print_table(rows)
    report.finish(arguments.json, rows, targets(rows), torch=torch.__version__, cupy=cupy.__version__)


if __name__ == "__main__":
    main()
