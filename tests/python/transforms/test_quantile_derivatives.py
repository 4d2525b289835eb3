"""Medians and quantiles under PyTorch and JAX, beside `torch.quantile` on each result's items."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import streampol as sp
import torch

from support.forms import FORMS, derivatives, expected, operands, options_of
from support.tensors import on_each_device

METHODS = ("linear", "lower", "higher", "nearest", "midpoint")
PLAIN_FORMS = {
    name: form for name, form in FORMS.items() if not {"weights", "h_init", "num_items"} & set(form)
}
PLAIN_FORMS["bags"] = {name: each for name, each in FORMS["bags"].items() if name != "weights"}


def in_torch(form, q, method, x):
    rows = [
        expected(partial(torch.quantile, q=each, interpolation=method), form, x)
        for each in np.atleast_1d(q).tolist()
    ]
    return torch.cat(rows)


@on_each_device
@pytest.mark.parametrize("name", PLAIN_FORMS)
@pytest.mark.parametrize("method", METHODS)
def test_derivatives_in_pytorch(device, name, method):
    form = PLAIN_FORMS[name]
    x, options = (
        torch.tensor(operands("median", form)[0], device=device),
        options_of(form, partial(torch.tensor, device=device)),
    )
    calls = [(partial(sp.quantile, q=q, method=method), q) for q in (0.3, [0, 0.8, 1])]
    for function, q in calls + [(partial(sp.reduce, op="median"), 0.5)] * (method == "linear"):
        right = derivatives(partial(in_torch, form, q, method), x)
        torch.testing.assert_close(derivatives(partial(function, **options), x), right)


@on_each_device
def test_equal_items_share_and_skipped_ones_get_nothing(device):
    x = torch.tensor([1, 5, np.nan, 1, 3], device=device, requires_grad=True)
    median, total = sp.reduce(x, ("median", "sum"), skip_nan=True)
    assert torch.autograd.grad(median, x)[0].tolist() == [0.25, 0, 0, 0.25, 0.5]
    assert torch.autograd.grad(total, x)[0].tolist() == [1, 1, 0, 1, 1]


@on_each_device
@pytest.mark.parametrize("q", [0.3, [0.1, 0.5]], ids=str)
def test_pytorchs_tracers(device, q):
    def function(x, keys):
        return sp.quantile(x, q, keys=keys, num_keys=2) * sp.reduce(x, "median", axis=0)

    torch.compiler.reset()
    x = torch.randn(2, 7, 3, generator=torch.Generator().manual_seed(0)).to(device).requires_grad_()
    keys = torch.tensor([[0, 1, 1, 0, 1, 1, 0], [1, 1, 0, -1, 0, 1, 1]], device=device)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    results = [torch.stack(list(map(each, x, keys))) for each in (function, compiled)]
    right, *others = (
        (each, torch.autograd.grad(each.sum(), x)) for each in [*results, torch.vmap(function)(x, keys)]
    )
    torch.testing.assert_close(others, [right, right])


@pytest.mark.parametrize("platform", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("q", [0.29, [0.5, 0.07, 0.123]], ids=str)
def test_jax_without_float64(platform, q):
    """In float32, 100 * 0.29 is 29 and 100 * 0.07 is 7. In float64 they are just below and above."""
    x = np.random.default_rng(0).normal(size=(2, 101)).astype("f4")
    right = torch.autograd.functional.jacobian(
        lambda x: x.quantile(torch.tensor(q, dtype=x.dtype), 1).sum(), torch.tensor(x).double()
    )
    with jax.default_device(jax.devices(platform)[0]):
        for options in ({}, {"keys": jnp.zeros(101, int), "num_keys": 1}):
            function = jax.jit(
                jax.vmap(jax.value_and_grad(lambda x, options=options: sp.quantile(x, q, **options).sum()))
            )
            values, gradients = function(x)
            np.testing.assert_allclose(values, np.quantile(x, np.atleast_1d(q), 1).sum(0), rtol=1e-5)
            np.testing.assert_allclose(gradients, right, atol=1e-5)


@pytest.mark.parametrize(
    "q", [[0, 1], 1, [0.0, 1], np.float32([0.3, 0.5]), np.float32(0.25), range(2)], ids=repr
)
@pytest.mark.parametrize(
    "x", [torch.tensor([3.0, 1]), torch.tensor([2**60 + 1, 2**60])], ids=["float32", "int64"]
)
def test_a_traced_quantile_has_the_type_of_an_eager_one(q, x):
    function = partial(sp.quantile, q=q)
    torch.testing.assert_close(torch.vmap(function)(x[None])[0], function(x), rtol=0, atol=0)
    assert function(x.to("meta")).dtype == function(x).dtype
