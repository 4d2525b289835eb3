"""`clip_grad_norm_`, beside PyTorch's."""

import math

import pytest
import torch
from streampol.torch import clip_grad_norm_

from support.tensors import on_each_device


def parameters(device, dtypes):
    generator = torch.Generator().manual_seed(0)
    made = [
        torch.zeros(shape, dtype=dtype, device=device) for dtype in dtypes for shape in [(3, 4), (), (5,)]
    ]
    for each in made:
        each.grad = torch.randn(each.shape, dtype=each.dtype, generator=generator).to(device)
    return [*made, torch.zeros(2, device=device)]


@on_each_device
@pytest.mark.parametrize("norm_type", [1, 2.0, "inf", 3])
@pytest.mark.parametrize("max_norm", [0.5, 1000])
@pytest.mark.parametrize(
    "dtypes", [[torch.float32], [torch.bfloat16], [torch.float32, torch.float64, torch.complex64]], ids=str
)
def test_it_does_what_pytorch_does(device, norm_type, max_norm, dtypes):
    ours, theirs = parameters(device, dtypes), parameters(device, dtypes)
    norms = (
        clip_grad_norm_(iter(ours), max_norm, norm_type),
        torch.nn.utils.clip_grad_norm_(theirs, max_norm, norm_type),
    )
    tolerance = {"rtol": 4 * torch.finfo(dtypes[0]).eps, "atol": 0}
    torch.testing.assert_close(*norms, **tolerance)
    torch.testing.assert_close([each.grad for each in ours], [each.grad for each in theirs], **tolerance)


def test_one_tensor_or_none():
    x = torch.zeros(2)
    assert clip_grad_norm_([x], 1) == 0
    x.grad = torch.tensor([3.0, 4])
    assert clip_grad_norm_(x, 1) == 5
    torch.testing.assert_close(x.grad.tolist(), [0.6, 0.8])


def test_a_norm_that_is_not_finite():
    x = torch.zeros(2)
    x.grad = torch.tensor([math.inf, 4])
    with pytest.raises(RuntimeError, match="non-finite"):
        clip_grad_norm_(x, 1, error_if_nonfinite=True)
    assert x.grad[1] == 4
    assert clip_grad_norm_(x, 1) == math.inf


def test_it_compiles():
    ours, theirs = (parameters("cpu", [torch.float32]) for _ in range(2))
    torch.compile(clip_grad_norm_, backend="aot_eager", fullgraph=True)(ours, 0.5)
    torch.nn.utils.clip_grad_norm_(theirs, 0.5)
    torch.testing.assert_close([each.grad for each in ours], [each.grad for each in theirs])


@pytest.mark.gpu
def test_it_does_not_wait_for_the_gpu():
    made, done = parameters("cuda", [torch.float32, torch.float16]), torch.cuda.Event()
    clip_grad_norm_(made, 1)
    torch.cuda._sleep(10**9)
    done.record()
    clip_grad_norm_(made, 0.5)
    assert not done.query()
    assert clip_grad_norm_(made, 1).item() == pytest.approx(0.5, rel=1e-2)
