"""An index, weights, masks, softmax and ids on the GPU, beside PyTorch, cuSPARSE and cuBLAS.

Each call makes its own output. Its result is compared with that of its first peer.
"""

import argparse
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import streampol as sp
import torch
from benchmarks import report
from benchmarks.kernels.gpu_timing import DEVICE, seconds_per_call

ITEMS = 2**27
TOLERANCE = 0.01  # of the largest result, which suits bfloat16
# Nodes, edges, width, and the power of a uniform number that picks each end of an edge.
GRAPHS = [
    (170_000, 2_400_000, 128, 3),
    (1_000_000, 20_000_000, 64, 3),
    (1_000_000, 20_000_000, 128, 1),
    (233_000, 20_000_000, 256, 3),
    (1_000_000, 20_000_000, 16, 3),
    (500_000, 10_000_000, 100, 3),
    (233_000, 4_000_000, 602, 3),
]

Call = Callable[[], Any]
Row = dict[str, Any]


class Case(NamedTuple):
    kind: str
    name: str
    ours: Call
    peers: dict[str, Call]
    right: Call | None = None  # if the first peer gives something else
    bytes_moved: int = 0


def skewed(count: int, limit: int, power: int) -> torch.Tensor:
    picks = (torch.rand(count, device=DEVICE) ** power * limit).long().clamp(max=limit - 1)
    return torch.randperm(limit, device=DEVICE)[picks]


def offsets_of(sorted_keys: torch.Tensor, count: int) -> torch.Tensor:
    return torch.searchsorted(sorted_keys, torch.arange(count + 1, device=DEVICE))


def cases_of_a_graph(nodes: int, edges: int, width: int, power: int) -> Iterator[Case]:
    name = f"{nodes}x{width}, {edges} edges"
    src, dst = skewed(edges, nodes, power), skewed(edges, nodes, power)
    x, w = torch.randn(nodes, width, device=DEVICE), torch.rand(edges, device=DEVICE)
    order = dst.argsort(stable=True)
    in_order = {"index": src[order].int(), "weights": w[order]}
    offsets = offsets_of(dst[order], nodes).int()
    matrix = torch.sparse_csr_tensor(offsets, *in_order.values(), (nodes, nodes), check_invariants=False)
    cusparse: dict[str, Call] = {"cuSPARSE": lambda: matrix @ x}

    def scattered(op: str, weights: torch.Tensor | None = None) -> torch.Tensor:
        terms, out = x[src], torch.zeros_like(x)
        if weights is not None:
            return out.index_add_(0, dst, terms * weights[:, None])
        return out.index_reduce_(0, dst, terms, op, include_self=False)

    by_groups = partial(sp.reduce, index=src, keys=sp.Groups(dst, nodes))
    weighted, unweighted = partial(by_groups, x, weights=w), partial(by_groups, x)
    yield Case("groups", name, weighted, cusparse)
    yield Case("sorted", name, partial(sp.reduce, x, keys=sp.Groups(dst[order], nodes), **in_order), cusparse)
    yield Case("offsets", name, partial(sp.reduce, x, offsets=offsets, **in_order), cusparse)
    by_keys = partial(sp.reduce, x, index=src, weights=w, keys=dst, num_keys=nodes)
    yield Case("keys", name, by_keys, {"index_add_": partial(scattered, "sum", w)})
    yield Case(
        "bfloat16", name, partial(by_groups, x.bfloat16(), weights=w.bfloat16()), {"float32": weighted}
    )
    for op, theirs in (("mean", "mean"), ("max", "amax")):
        yield Case(
            op, name, partial(by_groups, x, op, fill=0), {"sum": unweighted}, partial(scattered, theirs)
        )


def graph_cases() -> Iterator[Case]:
    for graph in GRAPHS:
        yield from cases_of_a_graph(*graph)


def bag_cases() -> Iterator[Case]:
    table, lookups = torch.randn(2_000_000, 128, device=DEVICE), 4_000_000
    index = torch.randint(len(table), (lookups,), device=DEVICE)
    for rows in (8, 40, 200):
        offsets = torch.arange(0, lookups + 1, rows, device=DEVICE)
        theirs = partial(torch.nn.functional.embedding_bag, index, table, offsets[:-1], mode="sum")
        ours = partial(sp.reduce, table, index=index, offsets=offsets)
        yield Case("bags", f"{rows} rows", ours, {"embedding_bag": theirs})


def dot_cases() -> Iterator[Case]:
    for name in ("float32", "float64"):
        u, v = (torch.rand(ITEMS, dtype=getattr(torch, name), device=DEVICE) - 0.25 for _ in range(2))
        cublas: dict[str, Call] = {"cuBLAS": partial(torch.dot, u, v)}
        yield Case("dot", name, partial(sp.dot, u, v), cublas)
        yield Case(f"exact dot {name}", name, partial(sp.dot, u, v, exact=True), cublas)


def streaming_cases() -> Iterator[Case]:
    x, w = torch.randn(ITEMS, device=DEVICE) + 1, torch.rand(ITEMS, device=DEVICE)
    mask = w < 0.7

    def variance() -> torch.Tensor:
        total = w.sum()
        return torch.dot(w, (x - torch.dot(w, x) / total).square_()) / total

    def case(name: str, ours: Call, theirs: Call, *operands: torch.Tensor) -> Case:
        return Case("streaming", name, ours, {"PyTorch": theirs}, None, sum(each.nbytes for each in operands))

    mean = partial(sp.reduce, x, "mean", where=mask)
    yield case("masked mean", mean, lambda: torch.where(mask, x, 0).sum() / mask.sum(), x, mask)
    yield case("weighted variance", partial(sp.reduce, x, "var", weights=w), variance, x, w)
    yield case("absmax", partial(sp.reduce, x, "absmax"), partial(torch.linalg.vector_norm, x, torch.inf), x)
    tokens, kept = x.view(256, 512, 1024), mask[: 256 * 512].view(256, 512, 1)
    pooled = partial(sp.reduce, tokens, "mean", axis=1, where=kept)
    yield case("masked mean of tokens", pooled, lambda: (tokens * kept).sum(1) / kept.sum(1), x)


def scatter_softmax(x: torch.Tensor, keys: torch.Tensor, count: int) -> torch.Tensor:
    """The steps that PyG's `softmax` takes, in PyTorch's own ops."""
    spread, sums = keys[:, None].expand_as(x), x.new_zeros(count, x.shape[1])
    peaks = torch.zeros_like(sums).scatter_reduce_(0, spread, x, "amax", include_self=False)
    terms = (x - peaks.index_select(0, keys)).exp_()
    return terms / sums.scatter_add_(0, spread, terms).index_select(0, keys)


def softmax_cases() -> Iterator[Case]:
    noise = torch.randn(ITEMS, device=DEVICE)
    for length in (32, 128, 1024, 4096, 32768, 131072):
        x = noise.view(-1, length)
        peers: dict[str, Call] = {"torch.softmax": partial(torch.softmax, x, 1)}
        yield Case("softmax", f"rows of {length}", partial(sp.softmax, x, axis=1), peers)
    count, rows = 1_000_000, 2**24
    shuffled = skewed(rows, count, 3)
    rising = shuffled.sort().values
    for columns in (1, 4, 8):
        x = noise[: rows * columns].view(rows, columns)
        for kind, keys, ours in (
            ("softmax of segments", rising, partial(sp.softmax, x, offsets=offsets_of(rising, count))),
            ("softmax of groups", shuffled, partial(sp.softmax, x, keys=sp.Groups(shuffled, count))),
        ):
            yield Case(kind, f"{columns} columns", ours, {"PyG": partial(scatter_softmax, x, keys, count)})


def id_cases() -> Iterator[Case]:
    values = torch.randint(-(2**62), 2**62, (100_000,), device=DEVICE)
    ids = values[torch.randint(len(values), (2**26,), device=DEVICE)]
    peers: dict[str, Call] = {"torch.unique": lambda: torch.unique(ids, return_inverse=True)[1]}
    yield Case("from_ids", "2^26 int64, 10^5 values", lambda: sp.Groups.from_ids(ids).keys, peers)


FAMILIES = {
    "graphs": graph_cases,
    "bags": bag_cases,
    "dot": dot_cases,
    "streaming": streaming_cases,
    "softmax": softmax_cases,
    "ids": id_cases,
}


def measure(case: Case, limit: float) -> Row:
    right = (case.right or next(iter(case.peers.values())))()
    error = float((case.ours() - right).abs().max() / right.abs().max())
    if not error <= TOLERANCE:
        raise AssertionError(f"{case.kind}, {case.name}: off by {error:.3g} of the largest result")
    seconds = seconds_per_call(case.ours)
    speeds = {name: round(seconds_per_call(call) / seconds, 3) for name, call in case.peers.items()}
    if case.bytes_moved:
        speeds["the limit"] = round(case.bytes_moved / seconds / limit, 3)
    ratios = "".join(f"{speed:8.2f}x {name}" for name, speed in speeds.items())
    print(f"{case.kind:21}{case.name:30}{seconds * 1e3:8.3f} ms{ratios}", flush=True)
    return {"kind": case.kind, "case": case.name, "ms": round(seconds * 1e3, 4), **speeds}


def targets(rows: list[Row]) -> Iterator[report.Target]:
    for kind, peer, least in [
        ("groups", "cuSPARSE", 1),
        ("sorted", "cuSPARSE", 1),
        ("keys", "index_add_", 10),
        ("bfloat16", "float32", 1.5),
        ("mean", "sum", 0.85),
        ("max", "sum", 0.85),
        ("bags", "embedding_bag", 1),
        ("dot", "cuBLAS", 0.97),
        ("exact dot float32", "cuBLAS", 0.9),
        ("exact dot float64", "cuBLAS", 0.6),
        ("streaming", "the limit", 0.85),
        ("softmax", "torch.softmax", 0.97),
        ("softmax of segments", "PyG", 5),
        ("softmax of groups", "PyG", 5),
        ("from_ids", "torch.unique", 4),
    ]:
        if figures := {row["case"]: row[peer] for row in rows if row["kind"] == kind}:
            yield report.at_least(f"{kind} over {peer}", least, figures)
            if peer == "cuSPARSE":
                mean = statistics.geometric_mean(figures.values())
                yield report.at_least(f"{kind} over {peer}, geometric mean", 1.3, {"mean": mean})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=FAMILIES, help="the cases to run")
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    with torch.cuda.stream(torch.cuda.Stream()):
        ones = torch.ones(ITEMS, device=DEVICE)
        limit = ones.nbytes / seconds_per_call(partial(sp.reduce, ones))
        rows = [measure(case, limit) for name in arguments.only for case in FAMILIES[name]()]
    report.finish(arguments.json, rows, list(targets(rows)), torch=torch.__version__)


if __name__ == "__main__":
    main()
