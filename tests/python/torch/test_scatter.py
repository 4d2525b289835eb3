"""torch_scatter's functions, beside a loop over the items."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
import streampol as sp
import streampol.torch.scatter as torch_scatter
import torch
from streampol.torch import take
from torch.autograd import gradcheck, gradgradcheck

from support.tensors import on_each_device

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
SHAPE, SIZE = (2, 5, 3), 4
# The index's shape, and `dim`.
LAYOUTS = [
    ((5,), 1),
    ((3,), -1),
    ((2,), 0),
    ((2, 5), 1),
    ((1, 5, 3), 1),
    ((2, 1, 3), 2),
    (SHAPE, 0),
    ((2, 1), 1),
]
each_layout = pytest.mark.parametrize(("shape", "dim"), LAYOUTS, ids=str)
FOLDS = {
    "sum": np.sum,
    "mul": np.prod,
    "mean": lambda items: np.mean(items) if items else 0,
    "min": lambda items: min(items, default=0),
    "max": lambda items: max(items, default=0),
    "std": lambda items: (
        math.sqrt(np.var(items) * len(items) / (max(len(items) - 1, 1) + 1e-6)) if items else 0
    ),
    "logsumexp": lambda items: np.logaddexp.reduce(items) if items else 0,
}


def sample(shape, device, dim=0):
    random = np.random.default_rng(0)
    src, index = random.normal(size=SHAPE), random.integers(SIZE - 1, size=shape)
    full = index.reshape(*[1] * (dim % 3) * (index.ndim == 1), *shape)
    full = np.broadcast_to(full.reshape(*full.shape, *[1] * (3 - full.ndim)), SHAPE)
    return torch.tensor(src, device=device), torch.tensor(index, device=device), full


def by_loop(fold, src, full, dim):
    """`fold` gets the items of a result, and their places."""
    shape = list(SHAPE)
    shape[dim] = SIZE
    items = {at: ([], []) for at in np.ndindex(*shape)}
    for at in np.ndindex(*SHAPE):
        target = list(at)
        target[dim] = full[at]
        items[tuple(target)][0].append(src[at].item())
        items[tuple(target)][1].append(at[dim])
    return torch.tensor(
        [float(fold(*each)) for each in items.values()], dtype=src.dtype, device=src.device
    ).view(shape)


def values(result):
    return result[0] if isinstance(result, tuple) else result


@on_each_device
@each_layout
@pytest.mark.parametrize("op", FOLDS)
def test_results_and_derivatives(device, shape, dim, op):
    src, index, full = sample(shape, device, dim)
    function = partial(getattr(torch_scatter, f"scatter_{op}"), index=index, dim=dim, dim_size=SIZE)
    result = function(src)
    torch.testing.assert_close(values(result), by_loop(lambda items, _: FOLDS[op](items), src, full, dim))
    assert values(result).is_contiguous()
    if op in ("min", "max"):
        places = by_loop(
            lambda items, at: at[items.index(FOLDS[op](items))] if items else SHAPE[dim], src, full, dim
        )
        torch.testing.assert_close(result[1], places.long())
    assert gradcheck(lambda src: values(function(src)), src.requires_grad_(), fast_mode=True)
    assert gradgradcheck(lambda src: values(function(src)) ** 2, src, fast_mode=True)


@on_each_device
@each_layout
def test_softmax(device, shape, dim):
    src, index, full = sample(shape, device, dim)
    sums = by_loop(lambda items, _: FOLDS["logsumexp"](items), src, full, dim)
    right = src - sums.gather(dim, torch.tensor(full.copy(), device=device))
    torch.testing.assert_close(torch_scatter.scatter_log_softmax(src, index, dim), right)
    torch.testing.assert_close(torch_scatter.scatter_softmax(src, index.int(), dim), right.exp())
    assert gradgradcheck(
        partial(torch_scatter.scatter_softmax, index=index, dim=dim), src.requires_grad_(), fast_mode=True
    )


WITH_START = {
    "sum": lambda items: sum(items) + 0.5,
    "mul": lambda items: np.prod(items) * 0.5,
    "mean": lambda items: (sum(items) + 0.5) / max(len(items), 1),
    "min": lambda items: min([0.5, *items]),
    "max": lambda items: max([0.5, *items]),
    "logsumexp": lambda items: np.logaddexp.reduce([0.5, *items]),
}


@on_each_device
@pytest.mark.parametrize("op", WITH_START)
def test_an_output_joins_and_gets_the_results(device, op):
    src, index, full = sample((2, 5), device)
    function, start = getattr(torch_scatter, f"scatter_{op}"), src.new_full((2, SIZE, 3), 0.5)
    out = start.clone()
    assert values(function(src, index, 1, out)) is out
    torch.testing.assert_close(out, by_loop(lambda items, _: WITH_START[op](items), src, full, 1))
    arrays = src.requires_grad_(), start.requires_grad_()
    assert gradcheck(
        lambda src, start: values(function(src, index, 1, start.clone())), arrays, fast_mode=True
    )


@on_each_device
@pytest.mark.parametrize("shape", [(2,), (1, 5), (2, 5), SHAPE], ids=str)
@pytest.mark.parametrize("op", ["sum", "add", "mean", "min", "max"])
def test_segments_are_scatters(device, shape, op):
    src, index, _ = sample(shape, device)
    index, dim = index.sort().values, len(shape) - 1
    indptr = torch.searchsorted(
        index, torch.arange(SIZE + 1, device=device).expand(*shape[:-1], -1).contiguous()
    )
    right = getattr(torch_scatter, f"scatter_{op}")(src, index, dim, dim_size=SIZE)
    torch.testing.assert_close(getattr(torch_scatter, f"segment_{op}_coo")(src, index, dim_size=SIZE), right)
    out = torch.ones_like(values(right))
    torch.testing.assert_close(getattr(torch_scatter, f"segment_{op}_csr")(src, indptr, out), right)
    torch.testing.assert_close(out, values(right))
    assert gradcheck(
        partial(torch_scatter.segment_csr, indptr=indptr, reduce=op), src.requires_grad_(), fast_mode=True
    )

    gathered = out.gather(dim, index[(..., *[None] * (2 - dim))].expand(SHAPE))
    for gather in (
        partial(torch_scatter.gather_coo, index=index),
        partial(torch_scatter.gather_csr, indptr=indptr),
    ):
        torch.testing.assert_close(gather(out), gathered)
        assert gradcheck(gather, out.clone().requires_grad_(), fast_mode=True)


@on_each_device
def test_integers_ties_and_items_that_beat_nothing(device):
    tensor = partial(torch.tensor, device=device)
    index, whole = tensor([0, 0, 2]), tensor([-1, -2, 100], dtype=torch.int8)
    assert torch_scatter.scatter_mean(whole, index).tolist() == [-2, 0, 100]
    assert torch_scatter.segment_mean_coo(whole, index).tolist() == [-1, 0, 100]
    assert torch_scatter.scatter_sum(whole, index).dtype == torch.int8
    assert torch_scatter.scatter_sum(whole < 0, index).tolist() == [True, False, False]
    src = tensor([3, 3, math.nan, -math.inf, 1, math.nan], requires_grad=True)
    largest, places = torch_scatter.scatter_max(src, tensor([0, 0, 1, 2, 3, 3]))
    assert (largest.tolist(), places.tolist()) == ([3, 0, 0, 1], [0, 6, 6, 4])
    assert torch.autograd.grad(largest.sum(), src)[0].tolist() == [1, 0, 0, 0, 1, 0]
    out = tensor([7, 7, 7, 7])
    assert torch_scatter.gather_csr(tensor([1, 2]), tensor([1, 2, 3]), out).tolist() == [7, 1, 2, 7]


@on_each_device
@pytest.mark.parametrize("op", FOLDS)
def test_no_items(device, op):
    src, index = (
        torch.zeros(0, 2, device=device, requires_grad=True),
        torch.zeros(0, dtype=int, device=device),
    )
    function = getattr(torch_scatter, f"scatter_{op}")
    assert values(function(src, index, 0)).shape == (0, 2)
    result = values(function(src, index, 0, dim_size=1))
    assert result.tolist() == [[op == "mul"] * 2]
    assert torch.autograd.grad(result.sum(), src)[0].shape == (0, 2)


@pytest.mark.parametrize(("bad", "shape"), itertools.product([-1, 3], [(2,), (2, 2)]))
def test_an_index_outside_is_an_error_and_writes_nothing(bad, shape):
    out = torch.zeros(2, 3)
    with pytest.raises(ValueError, match="key"):
        torch_scatter.scatter_sum(
            torch.ones(2, 2), torch.tensor([0, bad]).expand(shape).contiguous(), out=out
        )
    assert not out.any()


def test_other_mistakes_are_named():
    src, index = torch.ones(2, 2), torch.tensor([0, 1])
    for words, call in {
        "reduce must be": partial(torch_scatter.scatter, src, index, reduce="median"),
        "int64 or int32": partial(torch_scatter.scatter, src, index.float(), dim_size=2),
        "dim is 2": partial(torch_scatter.scatter, src, index, 2),
        "out must": partial(torch_scatter.scatter, src, index, out=torch.ones(3, 2)),
        "takes floats": partial(torch_scatter.scatter_softmax, src.long(), index),
        "boundaries": partial(torch_scatter.gather_csr, src, index),
    }.items():
        with pytest.raises((ValueError, TypeError, IndexError), match=words):
            call()


def layer(src, index):
    largest, _ = torch_scatter.scatter_max(src, index, 1, dim_size=4)
    shares = torch_scatter.scatter_softmax(src, index, 1, 4) * torch_scatter.gather_coo(largest, index)
    return torch_scatter.scatter_mean(shares, index[0], 1, out=largest + 1)


@on_each_device
@pytest.mark.parametrize("tracer", ["compile", "vmap", *["script"] * hasattr(torch.jit, "script")])
def test_tracers(device, tracer):
    src, index, _ = sample((2, 5), device)
    traced = {
        "script": lambda: torch.jit.script(layer),
        "compile": lambda: torch.compile(
            layer, backend="aot_eager" if device == "cpu" else "inductor", fullgraph=True, dynamic=True
        ),
        "vmap": lambda: (
            lambda src, index: torch.vmap(layer)(
                torch.stack([src + 1, src]), torch.stack([index * 0, index])
            )[1]
        ),
    }[tracer]()
    src.requires_grad_()
    results = traced(src, index), layer(src, index)
    torch.testing.assert_close(*[(each, torch.autograd.grad(each.square().sum(), src)) for each in results])


def test_a_tracer_needs_dim_size():
    src, index = torch.ones(2), torch.tensor([0, 2])
    with pytest.raises(torch._dynamo.exc.TorchDynamoException, match="pass dim_size"):
        torch.compile(torch_scatter.scatter_sum, backend="eager", fullgraph=True)(src, index)
    with pytest.raises(ValueError, match="pass dim_size"):
        torch.vmap(torch_scatter.scatter_sum)(src[None], index[None])
    assert torch.compile(torch_scatter.scatter_sum, backend="eager")(src, index).tolist() == [1, 0, 1]


def test_an_exported_program_does_not_count_on_the_strides_of_its_example():
    class Model(torch.nn.Module):
        def forward(self, src, index):
            return torch_scatter.scatter_sum(src, index, 0, dim_size=2)

    src, keys = torch.arange(8.0).view(4, 2), torch.tensor([0, 0, 1, 1])
    program = torch.export.export(Model(), (src, keys[:, None].expand(4, 2))).run_decompositions()
    assert program.module()(src, torch.stack([keys, 1 - keys], 1)).tolist() == [[2, 12], [10, 4]]


@pytest.mark.parametrize("op", [*FOLDS, "softmax", "log_softmax"])
def test_a_result_may_be_changed_in_place(op):
    src, index, _ = sample((5,), "cpu", 1)
    function = partial(getattr(torch_scatter, f"scatter_{op}"), index=index, dim=1)
    assert gradcheck(lambda src: values(function(src)).mul_(2), src.requires_grad_(), fast_mode=True)


def test_take():
    x, index = torch.ones(3, requires_grad=True), torch.tensor([2, 2])
    with torch.inference_mode():
        groups = sp.Groups(index, 3)
    assert torch.autograd.grad(take(x, groups).sum(), x)[0].tolist() == [0, 0, 2]
    for words, arrays in [
        ("integers", (x, index > 0)),
        ("integers", (x, index / 2)),
        ("dimension", (x, index[0])),
        ("rows", (x[0], index)),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            take(*arrays)
