"""Every call that takes tensors, in one form. A missing PyTorch is an error here, not a reason to skip."""

import pytest
import streampol as sp
import torch
from streampol import compute

on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


class Subclass(torch.Tensor):
    """Its methods go through `__torch_function__`."""


def _through_accumulator(x, out):
    total = sp.Accumulator(1)
    total.add(x)
    total.result(out=out)


def _through_compute(x, out):
    compute.reduce_into(d_in=x, d_out=out, op=compute.OpKind.PLUS, h_init=0.0)


def _through_iterators(x, out):
    items = compute.TransformIterator(x, compute.OpKind.IDENTITY)
    compute.reduce_into(d_in=items, d_out=out, op=compute.OpKind.PLUS, h_init=0.0)


# Each puts the sum of a vector into an output of one item.
WRITERS = {
    "reduce_into": sp.reduce_into,
    "a list": lambda x, out: sp.reduce_into([x[:1], x[1:]], out),
    "a tuple of ops": lambda x, out: sp.reduce_into(x, (out,), ("sum",)),
    "a plan": lambda x, out: sp.prepare(x, out)(),
    "compute": _through_compute,
    "compute, iterators": _through_iterators,
    "an accumulator": _through_accumulator,
}
DIFFERENTIABLE = {
    name: write for name, write in WRITERS.items() if not name.startswith(("compute", "an accumulator"))
}


def import_pyg():
    if not hasattr(torch.jit, "script"):
        pytest.skip("PyG needs TorchScript, which this PyTorch lacks")
    return pytest.importorskip("torch_geometric")
