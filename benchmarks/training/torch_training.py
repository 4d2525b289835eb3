"""Training steps on the GPU, beside PyTorch: eager, compiled and in its deterministic mode.

A step is the forward and backward pass of one layer of width 128, to its input and its parameters, on 200,000
nodes and 4M shuffled edges of skewed degree. Ours must have PyTorch's gradients, and the same bits each time.
"""

import argparse
import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import streampol as sp
import streampol.torch
import torch
from benchmarks import report
from benchmarks.kernels.gpu_operands import skewed
from benchmarks.kernels.gpu_timing import DEVICE, seconds_for, seconds_per_call
from benchmarks.training.graph_layers import HEADS, WIDTH, Gat, Sage

NODES, EDGES = 200_000, 4_000_000
TOKENS, EXPERTS_FOR_A_TOKEN, MODEL_WIDTH = 8192, 8, 4096
Figures = Iterator[tuple[str, float]]  # a time in ms, unless its name has another unit
Step = Callable[[], Any]


@contextlib.contextmanager
def deterministic() -> Iterator[None]:
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def milliseconds(step: Step) -> float:
    return seconds_per_call(step) * 1e3


def peak_megabytes(step: Step) -> float:
    torch.cuda.reset_peak_memory_stats()
    step()
    return torch.cuda.max_memory_allocated() / 1e6


def make_graph() -> tuple[torch.Tensor, ...]:
    x = torch.randn(NODES, WIDTH, device=DEVICE, requires_grad=True)
    return x, skewed(EDGES, NODES, 3), skewed(EDGES, NODES, 3)


def step_of(layer: torch.nn.Module, forward: Callable[..., Any], x: torch.Tensor, *edges: Any) -> Step:
    sources, grad = [x, *layer.parameters()], torch.cos(x.detach())
    return lambda: torch.autograd.grad(forward(x, *edges).flatten(1), sources, grad)


def check(step: Step, right: Any) -> None:
    first, second = step(), step()
    for ours, again, theirs in zip(first, second, right, strict=True):
        if not torch.equal(ours, again):
            raise AssertionError("two runs gave different bits")
        if not (ours - theirs).norm() <= 0.01 * theirs.norm():
            raise AssertionError("a gradient is not PyTorch's")


def time_layer(name: str, layer: Any) -> Figures:
    x, src, dst = make_graph()
    edges = src, dst, torch.bincount(dst, minlength=NODES).clamp(min=1).float()[:, None]
    theirs = step_of(layer, layer.in_pytorch, x, *edges)
    compiled = step_of(layer, torch.compile(layer.in_pytorch, fullgraph=True), x, *edges)
    yield f"{name}, PyTorch", milliseconds(theirs)
    yield f"{name}, PyTorch, MB", peak_megabytes(theirs)
    yield f"{name}, PyTorch compiled", milliseconds(compiled)
    with deterministic():
        yield f"{name}, PyTorch compiled, deterministic", milliseconds(compiled)
    for mode, forward in [
        ("", layer.in_streampol),
        (" compiled", torch.compile(layer.in_streampol, fullgraph=True)),
    ]:
        for index, words in [(sp.Groups(src, NODES), ""), (src, ", plain index")]:
            ours = step_of(layer, forward, x, index, sp.Groups(dst, NODES))
            check(ours, theirs())
            yield f"{name}, ours{mode}{words}", milliseconds(ours)
    yield (
        f"{name}, ours, MB",
        peak_megabytes(step_of(layer, layer.in_streampol, x, src, sp.Groups(dst, NODES))),
    )


def time_pyg() -> Figures:
    from torch_geometric.nn import GATConv, SAGEConv  # slow to load

    x, *edges = make_graph()
    for layer in (SAGEConv(WIDTH, WIDTH), GATConv(WIDTH, WIDTH // HEADS, HEADS)):
        name, step = type(layer).__name__, step_of(layer.to(DEVICE), layer, x, torch.stack(edges))
        right = step()
        yield f"{name}, PyTorch", milliseconds(step)
        with deterministic():
            yield f"{name}, PyTorch, deterministic", milliseconds(step)
        with streampol.torch.accelerate():
            check(step, right)
            yield f"{name}, ours", milliseconds(step)


def time_experts() -> Figures:
    """A token's outputs stand together, or where the experts' sort has left them."""
    rows = TOKENS * EXPERTS_FOR_A_TOKEN
    outputs = torch.randn(rows, MODEL_WIDTH, device=DEVICE, dtype=torch.bfloat16)
    gates = torch.rand(rows, device=DEVICE, dtype=torch.bfloat16)
    together, shares = outputs.view(TOKENS, -1, MODEL_WIDTH), gates.view(TOKENS, -1, 1)
    places, offsets = (
        torch.randperm(rows, device=DEVICE),
        torch.arange(0, rows + 1, EXPERTS_FOR_A_TOKEN, device=DEVICE),
    )
    ones = torch.ones(outputs.nbytes // 4, device=DEVICE)
    yield "experts, at the limit", milliseconds(partial(sp.reduce, ones)) * (1 + 1 / EXPERTS_FOR_A_TOKEN)
    yield (
        "experts, ours, gathered",
        milliseconds(partial(sp.reduce, outputs, index=places, weights=gates, offsets=offsets)),
    )
    yield "experts, ours, together", milliseconds(partial(sp.reduce, together, weights=shares, axis=1))
    yield "experts, PyTorch, together", milliseconds(partial(torch.bmm, shares.mT, together))


def time_clipping() -> Figures:
    for name, largest, dtype in [("small", 2**18, torch.float32), ("large", 2**23, torch.bfloat16)]:
        parameters = [torch.empty(largest if i % 2 else 1024, device=DEVICE, dtype=dtype) for i in range(300)]
        for each in parameters:
            each.grad = torch.randn_like(each)
        for who, module in [("PyTorch", torch.nn.utils), ("ours", streampol.torch)]:
            yield f"clipping {name}, {who}", milliseconds(partial(module.clip_grad_norm_, parameters, 1.0))


def time_small_calls() -> Figures:
    x = torch.randn(64, 512, device=DEVICE, requires_grad=True)
    keys = torch.randint(8, (64,), device=DEVICE)
    for name, ours, theirs in [
        ("sum", lambda: sp.reduce(x, axis=1), lambda: x.sum(1)),
        ("max", lambda: sp.reduce(x, "max", axis=1), lambda: x.amax(1)),
        (
            "keys",
            lambda: sp.reduce(x, keys=keys, num_keys=8),
            lambda: x.new_zeros(8, 512).index_add_(0, keys, x),
        ),
    ]:
        for who, call in [("PyTorch", theirs), ("ours", ours)]:
            yield f"small {name}, {who}", min(seconds_for(call, 300) for _ in range(7)) * 1e3


FAMILIES: dict[str, Callable[[], Figures]] = {
    "small": time_small_calls,
    "clipping": time_clipping,
    "experts": time_experts,
    "sage": lambda: time_layer("GraphSAGE", Sage().to(DEVICE)),
    "gat": lambda: time_layer("GAT", Gat().to(DEVICE)),
    "pyg": time_pyg,
}
# The start of our figures' names, the peer's, and the least quotient of the peer's over ours.
TARGETS = [
    ("GraphSAGE, ours", "GraphSAGE, PyTorch compiled", 2),
    ("GraphSAGE, ours", "GraphSAGE, PyTorch compiled, deterministic", 50),
    ("GAT, ours compiled", "GAT, PyTorch compiled", 1.3),
    ("GAT, ours, MB", "GAT, PyTorch, MB", 2),
    *[(f"{name}, ours", f"{name}, PyTorch", 1.2) for name in ("SAGEConv", "GATConv")],
    *[(f"{name}, ours", f"{name}, PyTorch, deterministic", 5) for name in ("SAGEConv", "GATConv")],
    ("experts, ours", "experts, at the limit", 0.8),
    *[(f"clipping {name}, ours", f"clipping {name}, PyTorch", 1) for name in ("small", "large")],
    *[(f"small {name}, ours", f"small {name}, PyTorch", 0.5) for name in ("sum", "max", "keys")],
]


def targets(figures: dict[str, float]) -> Iterator[report.Target]:
    for start, peer, least in TARGETS:
        ours = [
            name for name in figures if name.startswith(start) and name.endswith("MB") == peer.endswith("MB")
        ]
        if ours:
            yield report.at_least(
                f"over {peer}", least, {name: figures[peer] / figures[name] for name in ours}
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=FAMILIES, help="the cases to run")
    parser.add_argument("--json", type=Path, help="write the results here")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    figures = {}
    for family in arguments.only:
        for name, figure in FAMILIES[family]():
            figures[name] = figure
            print(f"{name:48}{figure:10.4f}", flush=True)
    report.finish(arguments.json, list(figures.items()), list(targets(figures)), torch=torch.__version__)


if __name__ == "__main__":
    main()
