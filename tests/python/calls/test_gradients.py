"""The gradients of `reduce`, against those of PyTorch's own ops and against finite differences."""

import contextlib
import functools
import itertools
import math
import threading
import time

import numpy as np
import pytest
import streampol as sp
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.utils import checkpoint
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from support.custom_ops import CASES
from support.tensors import on_each_device

SHAPE = (6, 2, 3)
FORMS = {
    "whole": {},
    "whole, keepdims": {"keepdims": True},
    "num_items": {"num_items": 8},
    "no items": {"num_items": 0},
    "axis": {"axis": 1},
    "axes, keepdims": {"axis": (-1, 0), "keepdims": True},
    "no axes": {"axis": ()},
    "offsets": {"offsets": [1, 3, 3, 5]},
    "no segments": {"offsets": [2]},
    "keys": {"keys": [3, -1, 0, 3, -7, 3], "num_keys": 5},
    "no keys": {"keys": [-1] * 6, "num_keys": 0},
}
linear_ops = pytest.mark.parametrize("op", ["sum", "mean"])


def sample(shape, device="cpu", dtype=torch.float64, seed=0):
    values = torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))
    return values.to(device).requires_grad_()


def with_labels(form, device):
    """Of a type that PyTorch cannot index with, and not contiguous."""
    return {
        name: torch.tensor(value, dtype=torch.int16, device=device).repeat_interleave(2)[::2]
        if isinstance(value, list)
        else value
        for name, value in form.items()
    }


def fold(items, op, h_init, skip_nan):
    """One result, by PyTorch's ops on exactly its items."""
    items = items.reshape(-1)
    if h_init is not None:
        items = torch.cat([h_init.reshape(1).to(items.device), items])
    return getattr(items[~items.isnan()] if skip_nan else items, op)()


def expected(x, op, form, h_init=None, skip_nan=False):
    """The results in one line."""
    if "offsets" in form or "keys" in form:
        edges, keys = form.get("offsets"), form.get("keys")
        if edges:
            parts = [x[begin:end] for begin, end in itertools.pairwise(edges)]
        else:
            parts = [x[torch.tensor(keys, device=x.device) == key] for key in range(form["num_keys"])]
        groups = [column for part in parts for column in part.flatten(1).T]
    elif "axis" in form:
        axes = [axis % x.ndim for axis in np.atleast_1d(form["axis"]).tolist()]
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        groups = x.permute(*kept, *axes).reshape(math.prod(x.shape[axis] for axis in kept), -1)
    else:
        groups = [x.reshape(-1)[: form.get("num_items")]]
    results = [fold(group, op, h_init, skip_nan) for group in groups]
    return torch.stack(results) if results else x.reshape(-1)[:0]


def gradients(result, inputs):
    weights = sample(result.numel(), result.device, result.dtype, seed=1).detach()
    return torch.autograd.grad(result.reshape(-1), inputs, weights, materialize_grads=True)


def assert_same_gradients(result, right, inputs):
    torch.testing.assert_close(result.reshape(-1), right.reshape(-1), equal_nan=True)
    torch.testing.assert_close(gradients(result, inputs), gradients(right, inputs))


@on_each_device
@linear_ops
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_shape_and_option(device, op, form):
    options = with_labels(form, device)
    for dtype in (torch.float64, torch.complex128):
        for skip_nan, start in [(False, None), (False, 2.0), (True, None), (True, 2.0), (True, math.nan)]:
            x = sample(SHAPE, device, dtype)
            if skip_nan:
                x.detach()[0, :, 1] = x.detach()[1:3, 0, 0] = math.nan
            h_init = None if start is None else torch.tensor([[start]], dtype=dtype, requires_grad=True)
            result = sp.reduce(x, op, h_init=h_init, skip_nan=skip_nan, **options)
            right = expected(x, op, form, h_init, skip_nan)
            assert_same_gradients(result, right, [x] if h_init is None else [x, h_init])


@on_each_device
@linear_ops
@pytest.mark.parametrize("form", ["whole", "num_items", "axes, keepdims", "offsets", "keys"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_twice_against_finite_differences(device, op, form, dtype):
    options = with_labels(FORMS[form], device)
    inputs = sample((6, 2, 1), device, dtype), sample((), dtype=dtype)
    holes = torch.zeros(6, 2, 1, dtype=dtype, device=device)
    holes[2, 1] = math.nan

    def squares(x, h_init):
        return sp.reduce(x + holes, op, h_init=h_init, skip_nan=True, **options) ** 2

    assert gradcheck(squares, inputs, check_batched_grad=True)
    assert gradgradcheck(squares, inputs, nondet_tol=1e-12)


@on_each_device
@linear_ops
@pytest.mark.parametrize("start", [3, 2.5, math.nan, np.float32(math.nan), np.ones(1)], ids=repr)
def test_an_h_init_that_is_no_tensor_still_counts(device, op, start):
    x = sample(4, device)
    result = sp.reduce(x, op, h_init=start, skip_nan=True)
    assert_same_gradients(result, fold(x, op, torch.tensor(start).double(), True), [x])


@on_each_device
def test_only_h_init_requires_grad(device):
    h_init = torch.tensor(1.0, requires_grad=True)
    for _ in range(2):
        result = sp.reduce(torch.ones(5, 3, device=device), "mean", axis=1, h_init=h_init)
        assert torch.autograd.grad(result.sum(), h_init)[0] == 5 / 4


@on_each_device
@linear_ops
@pytest.mark.parametrize("skip_nan", [False, True])
def test_a_list_of_mixed_types(device, op, skip_nan):
    half, single, wide = (sample(3, device, kind) for kind in (torch.half, torch.float, torch.cdouble))
    empty, constant = sample((0, 2), device), torch.tensor([math.nan if skip_nan else 1, 2], device=device)
    parts = [torch.arange(4, device=device), half, constant, single, empty, wide, single]
    right = fold(torch.cat([part.reshape(-1).to(wide.dtype) for part in parts]), op, None, skip_nan)
    assert_same_gradients(sp.reduce(parts, op, skip_nan=skip_nan), right, [half, single, wide, empty])


@on_each_device
@linear_ops
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("items", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("dtype", [None, torch.float32, torch.float64])
def test_types(device, op, exact, items, dtype):
    """The count of the mean does not fit a float16."""
    x = sample((70_000, 1), device, items)
    result = sp.reduce(x, op, axis=0, dtype=dtype, exact=exact)
    (got,) = torch.autograd.grad(result, x, torch.full_like(result, 1024))
    right = torch.full_like(x, 1024 if op == "sum" else 1024 / 70_000)
    torch.testing.assert_close(got, right, rtol=torch.finfo(items).eps, atol=0)


@on_each_device
def test_real_items_into_a_complex_result(device):
    x = sample(4, device)
    assert_same_gradients(sp.reduce(x, "mean", dtype=torch.cdouble), x.to(torch.cdouble).mean(), [x])


@on_each_device
def test_a_tuple_of_ops(device):
    x = sample((3, 4), device)
    total, largest, spread, where = sp.reduce(x, ("sum", "max", "std", "argmax"), axis=1, ddof=1)
    assert not where.requires_grad
    assert_same_gradients(total * spread + largest, x.sum(1) * x.std(1) + x.amax(1), [x])


@on_each_device
def test_a_float_result_with_no_derivative_is_named(device):
    result = sp.reduce(sample(4, device), "count", dtype="float32")
    with pytest.raises(NotImplementedError, match="gradient for count;"):
        result.backward()


@on_each_device
def test_groups_have_the_gradient_of_their_keys(device):
    groups = sp.Groups.from_ids(torch.tensor([7, -1, 7, 3], device=device))
    assert gradcheck(lambda x: sp.reduce(x, "mean", keys=groups), sample((4, 2), device))


@on_each_device
def test_a_gradient_passes_through_float8(device):
    x = torch.ones(3, device=device, requires_grad=True)
    keys = torch.tensor([0, -1, 1], device=device)
    sp.reduce(x.to(torch.float8_e4m3fn), keys=keys, num_keys=2).sum().backward()
    assert x.grad.tolist() == [1, 0, 1]


@on_each_device
def test_a_custom_op_is_named(device):
    result = sp.reduce(sample(4, device, torch.float32), CASES["float32"].op)
    with pytest.raises(NotImplementedError, match="add_floats"):
        result.backward()


def test_an_undefined_gradient_is_no_gradient():
    class Stop(torch.autograd.Function):
        forward = staticmethod(lambda ctx, value: value.clone())
        backward = staticmethod(lambda ctx, grad: None)

    x = sample(3)
    (Stop.apply(sp.reduce(x, "max")) + x.sum()).backward()
    assert x.grad.tolist() == [1, 1, 1]


@on_each_device
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_modes_without_gradients(device, mode):
    x = sample(3, device)
    with mode():
        for result in (sp.reduce(x), sp.reduce(x, dtype="f8", h_init=sample(()))):
            assert (result.requires_grad, result.is_inference()) == (False, x.sum().is_inference())
    with mode(), torch.enable_grad():
        assert sp.reduce(x).requires_grad == x.sum().requires_grad


@on_each_device
def test_arrays_that_change_before_the_backward(device):
    x, keys = sample(3, device) * 1, torch.tensor([0, 1, 1], device=device)
    plain, by_keys = sp.reduce(x), sp.reduce(x, keys=keys, num_keys=2).sum()
    without_nan = sp.reduce(x, skip_nan=True)
    x.add_(1)
    keys.zero_()
    plain.backward()  # Like x.sum(), it has saved nothing.
    for result in (by_keys, without_nan):
        with pytest.raises(RuntimeError, match="inplace"):
            result.backward()


def test_arrays_that_autograd_cannot_watch_are_copied():
    x, keys, extra = sample(3), np.array([1, 1, 0], "u8")[::-1], np.array([np.nan, 1])
    with torch.inference_mode():
        offsets = torch.tensor([0, 2])
    by_keys, by_offsets = sp.reduce(x, "mean", keys=keys), sp.reduce(x, offsets=offsets)
    of_list = sp.reduce([x, extra], "mean", skip_nan=True)
    keys[:], extra[:] = 0, 0
    assert torch.autograd.grad(by_keys.sum(), x)[0].tolist() == [1, 0.5, 0.5]
    assert torch.autograd.grad(by_offsets.sum(), x)[0].tolist() == [1, 1, 0]
    assert torch.autograd.grad(of_list, x)[0].tolist() == [0.25] * 3


@on_each_device
@pytest.mark.parametrize("labels", [{"keys": [0, 9, 1], "num_keys": 2}, {"offsets": [2, 1, 9]}], ids=str)
def test_a_bad_label_never_becomes_an_index(device, labels):
    x, stream = sample(3, device), sp.Stream(device)
    result = sp.reduce(x, "mean", stream=stream, **with_labels(labels, device))
    with pytest.raises(sp.DeferredError):
        stream.synchronize()
    with torch.autograd.set_multithreading_enabled(False), pytest.raises(ValueError, match=r"key|offset"):
        torch.autograd.grad(result.sum(), x)
        stream.synchronize()
    assert x.sum().isfinite()  # PyTorch's own check of an index would have ruined the context.


@on_each_device
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_forward_mode_is_refused(device):
    x, out = torch.ones(3, device=device), torch.zeros(1, device=device)
    plan = sp.prepare(x, out)
    with forward_ad.dual_level():
        dual, start = (
            forward_ad.make_dual(x.clone(), x.clone()),
            forward_ad.make_dual(torch.ones(1), torch.ones(1)),
        )
        assert sp.reduce(x) == 3
        x.copy_(dual)
        for call in (
            plan,
            lambda: sp.reduce(dual),
            lambda: sp.reduce_into(out, dual[:1]),
            lambda: sp.reduce(out, h_init=start),
        ):
            with pytest.raises(NotImplementedError, match="forward-mode"):
                call()


def _selective(name):
    if not hasattr(checkpoint, "CheckpointPolicy"):
        pytest.skip("this PyTorch has no selective checkpoints")
    policy = checkpoint.CheckpointPolicy[name]
    contexts = functools.partial(checkpoint.create_selective_checkpoint_contexts, lambda *_, **__: policy)
    return {"use_reentrant": False, "context_fn": contexts}


@on_each_device
@pytest.mark.parametrize("kind", [True, False, "MUST_SAVE", "PREFER_RECOMPUTE"])
def test_checkpoints(device, kind):
    options = {"use_reentrant": kind} if isinstance(kind, bool) else _selective(kind)
    x, keys = sample(4, device), torch.tensor([1, 0, 1, 1], device=device)

    def layer(x):
        means = sp.reduce(x.sin(), "mean", keys=keys, num_keys=2, skip_nan=True)
        return sp.reduce(means.cos()).exp() * sp.reduce(x.detach())

    checkpoint.checkpoint(layer, x, **options).backward()
    right = (x[1].sin().cos() + x[[0, 2, 3]].sin().mean().cos()).exp() * x.detach().sum()
    torch.testing.assert_close(x.grad, torch.autograd.grad(right, x)[0])


@on_each_device
@pytest.mark.parametrize("form", ["whole", "num_items", "axis", "offsets", "keys"])
def test_a_backward_neither_waits_nor_outgrows_the_input(device, form):
    seen = {}

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            result = function(*arguments, **(keywords or {}))
            sizes = [each.numel() for each in tree_leaves(result) if isinstance(each, torch.Tensor)]
            seen[function] = max([seen.get(function, 0), *sizes])
            return result

    x = sample(SHAPE, device)
    result = sp.reduce(x, "mean", skip_nan=True, **with_labels(FORMS[form], device))
    ones = torch.ones_like(result)
    with contextlib.ExitStack() as stack:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("error")
            stack.callback(torch.cuda.set_sync_debug_mode, "default")
        with Sizes():
            result.backward(ones)
    assert max(seen.values()) == x.numel()
    waiting = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
    assert not [function for function in seen if waiting & set(function.tags)]


def test_a_backward_comes_after_a_host_stream():
    x, keys, stream, started = (
        sample(3),
        torch.zeros(3, dtype=torch.long),
        sp.Stream("cpu"),
        threading.Event(),
    )
    stream.submit(lambda: (started.wait(), time.sleep(0.05), keys.numpy().fill(1)))
    result = sp.reduce(x, keys=keys, num_keys=2, stream=stream)
    started.set()
    result.backward(torch.tensor([5.0, 7.0], dtype=torch.float64))
    assert x.grad.tolist() == [7, 7, 7]


@pytest.mark.gpu
@pytest.mark.parametrize("owner", ["torch", "streampol"])
def test_a_backward_runs_on_the_stream_of_its_call(owner):
    stream = torch.cuda.Stream() if owner == "torch" else sp.Stream("cuda")
    x, keys, seen = sample(3, "cuda"), torch.tensor([1, 1, 0], device="cuda"), []
    torch.cuda.synchronize()
    result = sp.reduce(x, "mean", keys=keys, num_keys=2, stream=stream)
    result.grad_fn.register_hook(lambda *_: seen.append(torch.cuda.current_stream().cuda_stream))
    result.backward(torch.ones_like(result))
    assert x.grad.tolist() == [0.5, 0.5, 1]
    assert seen == [sp.as_stream(stream).handle]
