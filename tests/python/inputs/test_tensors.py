"""Conversions beside PyTorch's and JAX's gradients and tracers."""

import numpy as np
import pytest
import streampol as sp
import torch

from support.tensors import import_pyg


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.mark.parametrize("view", [torch.conj, lambda z: z.conj().imag], ids=["conjugated", "negated"])
def test_lazy_views_have_their_values_and_gradients(device, view):
    z = torch.tensor([1 + 2j, 3 - 5j], device=device, requires_grad=True)
    ours, theirs = sp.dot(view(z), view(z) * 1j), (view(z) * view(z) * 1j).sum()
    assert ours == theirs
    torch.testing.assert_close(*(torch.autograd.grad(each.real + each.imag, z)[0] for each in (ours, theirs)))


def test_a_plan_follows_a_lazy_view_and_never_writes_to_one(device):
    z, out = torch.tensor([1j, 2j], device=device), torch.zeros(1, dtype=torch.complex64, device=device)
    plan = sp.prepare(z.conj(), out)
    z *= 2
    plan()
    assert out.item() == -6j
    with pytest.raises(ValueError, match="conjugated"):
        sp.reduce_into(z, out.conj())


def test_a_misaligned_tensor():
    x = torch.frombuffer(bytearray(b"\0" + np.array([1, 2], "f4").tobytes()), dtype=torch.float32, offset=1)
    assert sp.reduce(x) == 3


def test_parameters(device):
    model = torch.nn.Linear(3, 2, device=device)
    norm = sp.reduce(model.parameters(), "norm2")
    norm.backward()
    for each in model.parameters():
        torch.testing.assert_close(each.grad, each.detach() / norm.detach())


@pytest.mark.parametrize("kind", ["list", "bools", "masked", "host tensor", "Index"])
def test_gradients_by_converted_keys(device, kind):
    keys = {
        "list": lambda: [1, 0, 1],
        "bools": lambda: torch.tensor([True, False, True], device=device),
        "masked": lambda: np.ma.array([1, 0, 1], mask=False),
        "host tensor": lambda: torch.tensor([1, 0, 1]),
        "Index": lambda: import_pyg().Index([1, 0, 1], device=device),
    }[kind]()
    x, weights = (
        torch.tensor([1.0, 2, 4], device=device, requires_grad=True),
        torch.ones(3, requires_grad=True),
    )
    sums = sp.reduce(x, keys=keys, num_keys=2, weights=weights)
    assert type(sums) is torch.Tensor and sums.tolist() == [2, 5]
    sums.backward(torch.tensor([10.0, 100], device=device))
    assert (x.grad.tolist(), weights.grad.tolist()) == ([100, 10, 100], [100, 20, 400])
    assert sp.Groups(keys).counts.tolist() == [1, 2]


def test_a_missing_weight_gives_no_gradient(device):
    x = torch.ones(3, dtype=torch.float64, device=device, requires_grad=True)
    sp.dot(x, np.ma.masked_invalid([2, np.nan, 3])).backward()
    assert x.grad.tolist() == [2, 0, 3]


def test_no_gradient_is_lost_in_silence():
    x = torch.ones(2, requires_grad=True)
    with pytest.raises(ValueError, match="requires grad"):
        sp.reduce([x, np.ma.array([1.0], mask=True)])
    with pytest.raises(ValueError, match="requires grad"):
        sp.dot([1.0, 2.0], x)
    with pytest.raises(TypeError, match="Tensor stands"):
        sp.dot(x, list(x))


def test_a_stream_of_the_host():
    assert sp.reduce(torch.ones(3), stream=torch.Stream("cpu")) == 3


def test_pytorchs_tracers():
    pytest.importorskip("streampol.torch")
    x, keys = torch.arange(6.0).view(2, 3), torch.tensor([True, False, True])
    for by in (keys, lambda: sp.Groups(keys, 2)):
        batched = torch.vmap(lambda row, by=by: sp.reduce(row, keys=by() if callable(by) else by, num_keys=2))
        assert batched(x).tolist() == [[1, 2], [4, 8]]
    assert torch.func.grad(lambda x: sp.reduce(row for row in x))(x).tolist() == torch.ones(2, 3).tolist()
    with pytest.raises(ValueError, match="keys must be an array of the tracer's library"):
        torch.vmap(lambda row: sp.reduce(row, keys=[0, 1, 0], num_keys=2))(x)


def test_jaxs_tracers():
    jax = pytest.importorskip("jax")
    x = jax.numpy.array([1.0, 2, 4])
    assert sp.reduce(x, keys=[1, 0, 1]).tolist() == [2, 5]
    assert jax.jit(lambda x: sp.reduce(x, keys=x != 2, num_keys=2))(x).tolist() == [2, 5]
    with pytest.raises(ValueError, match="MaskedArray"):
        jax.jit(lambda x: sp.dot(x, np.ma.masked_less([1.0, 2, 3], 2)))(x)
