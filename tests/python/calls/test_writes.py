"""To autograd, a call that writes a tensor is an in-place op, like `out.copy_(x.sum())`."""

import gc
import weakref

import numpy as np
import pytest
import streampol as sp
import torch

from support.tensors import DIFFERENTIABLE, WRITERS, Subclass, on_each_device

pytestmark = on_each_device
each_writer = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
each_differentiable = pytest.mark.parametrize("write", DIFFERENTIABLE.values(), ids=DIFFERENTIABLE)


@pytest.fixture
def x(device):
    return torch.tensor([1.0, 2.0, 4.0], device=device)


@pytest.fixture
def w(x):
    return torch.nn.Parameter(x.clone())


@pytest.fixture
def out(device):
    return torch.zeros(1, device=device)


@each_writer
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("view", [lambda out: out, torch.detach, lambda out: out.as_subclass(Subclass)])
def test_a_saved_tensor_that_is_overwritten_is_noticed(write, mode, view, x, w, out):
    loss = (w * out).sum()
    with mode():
        write(x, view(out))
    assert (out.item(), x._version) == (7, 0)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_each_run_counts_each_output(x, w, out):
    where, total = torch.zeros_like(out, dtype=torch.long), torch.zeros_like(out)
    plan, of_weights = sp.prepare(x, (out, where), ("max", "argmax")), sp.prepare(w, total)
    sp.reduce_into(w, where, "argmin")
    plan()
    plan()
    sp.reduce_into(w, where, "argmax")
    with torch.no_grad():
        of_weights()
        sp.reduce_into(x, w, axis=())
    assert [each._version for each in (out, where, total, w)] == [2, 4, 1, 1]


def test_an_accumulators_state_is_a_write(device):
    state = torch.tensor(sp.Accumulator().state(), device=device)
    sp.Accumulator().state(out=state)
    assert state._version == 1


@each_writer
def test_inference_tensors(write, x, out):
    with torch.inference_mode():
        x, out = x.clone(), out.clone()
        write(x[:2], out)
    assert out.item() == 3
    write(x, out)
    assert out.item() == 7


@each_differentiable
def test_the_output_carries_the_gradient(write, w, out):
    for step in (1, 2):
        write(w * step, out)
        assert torch.autograd.grad((3 * out).sum(), w)[0].tolist() == [3 * step] * 3


@each_differentiable
def test_a_part_of_a_tensor_with_a_history(write, x, w):
    def loss(write, source):
        whole = w * 2
        write(source, whole[1:2])
        return (whole * x).sum()

    for source in (w, x):
        right = loss(lambda source, out: out.copy_(source.sum()), source)
        assert torch.autograd.grad(loss(write, source), w)[0].equal(torch.autograd.grad(right, w)[0])


def test_an_output_with_its_reduced_axes(device):
    w, out = torch.ones(2, 4, device=device, requires_grad=True), torch.zeros(2, 1, device=device)
    sp.reduce_into(w, out, "mean", axis=1)
    out.backward(torch.tensor([[4.0], [8.0]], device=device))
    assert w.grad.tolist() == [[1] * 4, [2] * 4]


def test_an_output_that_is_used_for_logging_keeps_no_old_graph(x, w, out):
    activation = w.exp()
    sp.reduce_into(activation, out, "norm2")
    first = weakref.ref(out.grad_fn)
    plan = sp.prepare(w, out, "max")
    plan()
    gc.collect()
    assert (out.item(), first()) == (4, None)
    sp.reduce_into(x, out)
    assert (out.item(), out.requires_grad) == (7, False)


def test_a_plan_follows_grad_mode_and_its_input(x, out):
    plan = sp.prepare(x, out)
    plan()
    x.requires_grad_()
    with torch.no_grad():
        plan()
    assert not out.requires_grad
    plan()
    out.backward()
    assert x.grad.tolist() == [1, 1, 1]


def test_a_plan_reaches_the_h_init_that_it_copied(x, out):
    leaf = torch.ones(1, requires_grad=True)
    h_init = leaf + 1
    plan = sp.prepare(x, out, "mean", h_init=h_init)
    h_init.mul_(10)
    for _ in range(2):
        plan()
        assert (out.item(), torch.autograd.grad(out, leaf)[0].item()) == (9 / 4, 1 / 4)


@pytest.mark.parametrize("name", ["compute", "compute, iterators"])
def test_compute_has_no_gradient(name, w, out):
    WRITERS[name](w, out)
    assert out.item() == 7
    with pytest.raises(NotImplementedError, match=r"streampol\.compute"):
        out.backward()


def _view_without_grad(base):
    with torch.no_grad():
        return base[:1]


@pytest.mark.parametrize("write", [*DIFFERENTIABLE.values(), WRITERS["compute"]])
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda out: out.requires_grad_(), "leaf"),
        (lambda out: out.requires_grad_()[:1], "leaf"),
        (lambda out: out.split(1)[0], "split"),
        (_view_without_grad, "no_grad"),
        (torch.inference_mode()(torch.clone), "inference"),
    ],
)
def test_an_output_that_cannot_carry_the_gradient(write, make, words, w, out):
    target = make(out)
    with pytest.raises(ValueError, match=words):
        write(w, target)
    assert (target.item(), out._version, out.grad_fn) == (0, 0, None)
    with torch.no_grad():
        write(w, target)
    assert target.item() == 7


def test_a_refused_call_changes_nothing(x, w, out):
    leaf = torch.zeros_like(out, requires_grad=True)
    for source in (x, w):
        for call in (
            lambda source: sp.reduce_into(source, out, axis=3),
            lambda source: sp.reduce_into(source, (out, leaf), ("sum", "max")),
        ):
            with pytest.raises(ValueError):
                call(source)
    assert (out.item(), out._version, out.grad_fn) == (0, 0, None)


def test_no_tensor_to_carry_the_gradient(w):
    total, host, values, where = sp.Accumulator(), w.cpu(), np.zeros(1), np.zeros(1, "i8")
    for call in (
        lambda: total.add(w),
        lambda: sp.reduce_into(host, values),
        sp.prepare(host, values),
        lambda: sp.reduce([values, host]),
        lambda: sp.reduce(values, h_init=host[0]),
    ):
        with pytest.raises(ValueError, match=r"requires grad.*detach\(\)"):
            call()
    assert (total.result(), values) == (0, 0)
    sp.reduce_into(host, where, "argmax")
    total.add(w.detach())
    with torch.no_grad():
        total.add(w)
    assert (total.result(), where) == (14, 2)
