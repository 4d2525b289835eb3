"""Medians and quantiles of 2^27 float32 on the GPU, beside PyTorch and CuPy.

Each call makes its own output, and is checked against a sort. PyTorch's time is that of its quickest form,
though its `median` gives only the lower of the two middle items.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import streampol as sp
import torch
from benchmarks import report
from benchmarks.kernels.gpu_timing import DEVICE, seconds_per_call

ITEMS = 2**27
FIVE = [0.05, 0.25, 0.5, 0.75, 0.95]
ROW_LENGTHS = [
    8,
    32,
    64,
    100,
    256,
    1024,
    1100,
    2048,
    4096,
    5000,
    8192,
    8200,
    10_000,
    2**14,
    2**15,
    2**17,
    2**20,
]
COLUMN_LENGTHS = [8, 64, 1024, 2048, 2**14, 2**17, 2**20]

Call = Callable[[], Any]
Row = dict[str, Any]


class Case(NamedTuple):
    kind: str
    name: str
    ours: Call
    right: Call
    torch_forms: tuple[Call, ...] = ()
    cupy_form: Call | None = None


def sorted_median(x: torch.Tensor, axis: int) -> torch.Tensor:
    ordered, length = x.sort(axis).values, x.shape[axis]
    return (ordered.select(axis, (length - 1) // 2) + ordered.select(axis, length // 2)) / 2


def sorted_quantiles(x: torch.Tensor) -> torch.Tensor:
    ordered = x.sort().values
    places = torch.tensor(FIVE, dtype=torch.float64, device=DEVICE) * (len(x) - 1)
    return torch.lerp(ordered[places.long()].double(), ordered[places.ceil().long()].double(), places.frac())


def sorted_group_medians(x: torch.Tensor, keys: torch.Tensor, count: int) -> torch.Tensor:
    """One sort of words that hold a key above an item's ordered bits, which beats two stable sorts."""
    bits = x.view(torch.int32)
    words = (keys.long() << 32).add_(bits ^ (bits >> 31 & 0x7FFFFFFF)).sort().values
    offsets = torch.searchsorted(words, (torch.arange(count + 1, device=DEVICE) << 32) - 2**31)
    ends = offsets[:-1] + offsets[1:]
    middles = words[torch.stack([(ends - 1) // 2, ends // 2]).clamp(0, len(x) - 1)].int()
    medians = (middles ^ (middles >> 31 & 0x7FFFFFFF)).view(torch.float32).mean(0)
    return medians.where(offsets.diff() > 0, torch.nan)


def whole_cases(x: torch.Tensor) -> Iterator[Case]:
    on_cupy, by_sort = cupy.from_dlpack(x), partial(sorted_median, x, 0)
    ours = partial(sp.reduce, x, "median")
    yield Case("whole", "median", ours, by_sort, (x.median, by_sort), partial(cupy.median, on_cupy))
    by_sort = partial(sorted_quantiles, x)
    ours = partial(sp.quantile, x, FIVE)
    yield Case("five", "five quantiles", ours, by_sort, (by_sort,), partial(cupy.quantile, on_cupy, FIVE))
    for kind, items in (("tenth", x[: ITEMS // 10]), ("other", x[: ITEMS // 2].double())):
        name = f"median of {len(items)} {str(items.dtype).removeprefix('torch.')}"
        yield Case(kind, name, partial(sp.reduce, items, "median"), partial(sorted_median, items, 0))


def axis_case(x: torch.Tensor, length: int, axis: int) -> Case:
    items = x[: ITEMS // length * length].view((-1, length) if axis else (length, -1))
    by_sort = partial(sorted_median, items, axis)
    forms: list[Call] = [partial(items.median, axis), by_sort]
    if axis == 0:
        forms.append(lambda: items.T.contiguous().median(1))
    name = f"{'rows' if axis else 'columns'} of {length}"
    ours = partial(sp.reduce, items, "median", axis=axis)
    return Case(
        "axis", name, ours, by_sort, tuple(forms), partial(cupy.median, cupy.from_dlpack(items), axis)
    )


def axis_cases(x: torch.Tensor) -> Iterator[Case]:
    yield from (axis_case(x, length, 1) for length in ROW_LENGTHS)
    yield from (axis_case(x, length, 0) for length in COLUMN_LENGTHS)


def group_cases(x: torch.Tensor) -> Iterator[Case]:
    for count in (1000, 100_000, 4_000_000):
        # A few segments have most of the items, and they stand anywhere among the others.
        cuts = (torch.rand(count, dtype=torch.float64, device=DEVICE) ** -0.9).cumsum(0)
        offsets = torch.cat([cuts.new_zeros(1), cuts / cuts[-1] * ITEMS]).round().long()
        by_sort = partial(sorted_group_medians, x, torch.repeat_interleave(offsets.diff()), count)
        ours = partial(sp.reduce, x, "median", offsets=offsets)
        yield Case("groups", f"{count} skewed segments", ours, by_sort, (by_sort,))
    keys = torch.randint(1000, (ITEMS,), dtype=torch.int32, device=DEVICE)
    by_sort = partial(sorted_group_medians, x, keys, 1000)
    for name, labels in (("1000 keys", keys), ("a Groups of 1000", sp.Groups(keys, 1000))):
        ours = partial(sp.reduce, x, "median", keys=labels, num_keys=1000)
        yield Case("groups", name, ours, by_sort, (by_sort,))


def sorted_nanmedian(x: torch.Tensor) -> torch.Tensor:
    ordered, counts = x.sort().values, (~x.isnan()).sum(-1, keepdim=True)
    return ((ordered.gather(-1, (counts - 1) // 2) + ordered.gather(-1, counts // 2)) / 2).squeeze(-1)


def data_cases(x: torch.Tensor) -> Iterator[Case]:
    for pattern, items in {
        "normal": x,
        "uniform": torch.rand_like(x),
        "all equal": torch.full_like(x, 1.5),
        "sorted": x.sort().values,
        "half NaN": x.where(torch.rand_like(x) < 0.5, torch.nan),
    }.items():
        for shape in [(-1,), (-1, 64), (-1, 1024), (-1, 2**17)]:
            name = f"{pattern}, " + (f"rows of {shape[-1]}" if len(shape) > 1 else "whole")
            ours = partial(sp.reduce, items.view(shape), "median", axis=-1, skip_nan=True)
            yield Case("data", name, ours, partial(sorted_nanmedian, items.view(shape)))


FAMILIES = {"whole": whole_cases, "axes": axis_cases, "groups": group_cases, "data": data_cases}


def measure(case: Case, read: float, *, peers: bool) -> Row:
    torch.testing.assert_close(case.ours(), case.right(), rtol=1e-6, atol=0, equal_nan=True, msg=case.name)
    ours = seconds_per_call(case.ours)
    row: Row = {"kind": case.kind, "case": case.name, "ms": ours * 1e3, "reads": ours / read}
    if peers and case.torch_forms:
        row["PyTorch"] = min(map(seconds_per_call, case.torch_forms)) / ours
    if peers and case.cupy_form:
        row["CuPy"] = seconds_per_call(case.cupy_form) / ours
    leads = "".join(f"{row[peer]:8.1f}x {peer}" for peer in ("PyTorch", "CuPy") if peer in row)
    print(f"{case.name:32}{row['ms']:7.3f} ms{row['reads']:6.1f} reads{leads}", flush=True)
    return row


def targets(rows: list[Row]) -> Iterator[report.Target]:
    by_name = {row["case"]: row for row in rows}
    for kind, most in (("whole", 4), ("five", 6)):
        yield from (report.at_most(r["case"], most, r["reads"], " reads") for r in rows if r["kind"] == kind)
    for kind, peer, least in [
        ("whole", "CuPy", 7),
        ("axis", "PyTorch", 5),
        ("axis", "CuPy", 20),
        ("groups", "PyTorch", 5),
    ]:
        if figures := {row["case"]: row[peer] for row in rows if row["kind"] == kind and peer in row}:
            yield report.at_least(f"medians ({kind}) over {peer}", least, figures)
    if "PyTorch" in (row := by_name.get("rows of 1024", {})):
        yield report.at_least("medians of rows of 1024 over PyTorch", 15, {"": row["PyTorch"]})
    for row in rows:
        if row["kind"] == "tenth":
            yield report.at_most(
                "the median of ten times the items", 12, by_name["median"]["ms"] / row["ms"], "x"
            )
    if slowdowns := [
        row["ms"] / by_name["normal, " + row["case"].partition(", ")[2]]["ms"]
        for row in rows
        if row["kind"] == "data"
    ]:
        yield report.at_most("medians of other data, in the time of normal data", 2, max(slowdowns), "x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=FAMILIES, help="the cases to run")
    parser.add_argument("--no-peers", action="store_true", help="time only streampol")
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    x = torch.randn(ITEMS, device=DEVICE)
    read = seconds_per_call(partial(sp.reduce, x))
    print(f"{torch.cuda.get_device_name()}: one read takes {read * 1e3:.3f} ms")
    cases = (case for name in arguments.only for case in FAMILIES[name](x))
    rows = [measure(case, read, peers=not arguments.no_peers) for case in cases]
    report.finish(arguments.json, rows, list(targets(rows)), torch=torch.__version__, cupy=cupy.__version__)


if __name__ == "__main__":
    main()
