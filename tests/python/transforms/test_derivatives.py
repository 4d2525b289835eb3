"""Every op's derivatives in every form, beside those of PyTorch's own ops and finite differences."""

import gc
import math
import weakref
from functools import partial

import pytest
import streampol as sp
import torch
from streampol._transforms import derivatives as rules
from torch.autograd import gradcheck, gradgradcheck
from torch.utils._python_dispatch import TorchDispatchMode

from support.forms import EDGES, FORMS, OPS, SOFTMAX_FORMS, derivatives, expected, operands, options_of
from support.tensors import on_each_device

each_op = pytest.mark.parametrize("op", OPS)


def tensors(op, form, device, dtype="f8"):
    return [None if each is None else torch.tensor(each, device=device) for each in operands(op, form, dtype)]


def ours(op, form, device, **more):
    options = {**options_of(form, partial(torch.tensor, device=device)), **more}
    if "softmax" in op:
        return partial(sp.softmax, log=op == "log_softmax", **options)
    return lambda x, w=None: sp.reduce(x, op, weights=w, **options)


def assert_same_derivatives(function, right, *arrays):
    torch.testing.assert_close(derivatives(function, *arrays), derivatives(right, *arrays))


@on_each_device
@each_op
def test_every_form(device, op):
    for name, form in FORMS.items():
        for dtype in ["f8"] if op in ("min", "max", "logsumexp") else ["f8", "c16"]:
            print(name, dtype)
            arrays = tensors(op, form, device, dtype)
            assert_same_derivatives(ours(op, form, device), partial(expected, op, form), *arrays)


@on_each_device
@pytest.mark.parametrize("op", ["softmax", "log_softmax"])
@pytest.mark.parametrize("form", SOFTMAX_FORMS.values(), ids=SOFTMAX_FORMS)
def test_softmax(device, op, form):
    x, _ = tensors(op, form, device)
    assert_same_derivatives(ours(op, form, device), partial(expected, op, form), x)
    if "keys" in form:
        groups = sp.Groups(torch.tensor(form["keys"], device=device), form["num_keys"])
        for labels in [{"keys": groups, "num_keys": None}, {"num_keys": None}][: 1 + (device == "cpu")]:
            assert_same_derivatives(ours(op, form, device, **labels), partial(expected, op, form), x)


@on_each_device
@each_op
@pytest.mark.parametrize("name", ["axes, weights", "edges, heads"])
def test_against_finite_differences(device, op, name):
    form = FORMS[name]
    arrays = [each.requires_grad_() for each in tensors(op, form, device) if each is not None]
    function = ours(op, form, device, **({"ddof": 0.25} if op in ("var", "std") else {}))
    if op == "std":  # It has no derivative where it is 0.
        function = ours(op, {**form, "h_init": 0.5}, device, ddof=0.25)
    assert gradcheck(function, arrays, fast_mode=True, check_batched_grad=True)
    assert gradgradcheck(function, arrays, fast_mode=True)


@on_each_device
@each_op
def test_columns_in_slices(device, op, monkeypatch):
    monkeypatch.setattr(rules, "_MOST_ITEMS_AT_ONCE", 0)
    for name, form in FORMS.items():
        if "index" in form:
            print(name)
            assert_same_derivatives(
                ours(op, form, device), partial(expected, op, form), *tensors(op, form, device)
            )


@on_each_device
@each_op
def test_groups_as_keys_and_index(device, op):
    form = FORMS["edges, weights"]
    keys, index = (torch.tensor(EDGES[name], device=device) for name in ("keys", "index"))
    for rows in (5, 9):  # An index that was sorted for other rows serves too.
        function = ours(
            op, form, device, keys=sp.Groups(keys, 4), index=sp.Groups(index, rows), num_keys=None
        )
        assert_same_derivatives(function, partial(expected, op, form), *tensors(op, form, device))


@on_each_device
@each_op
@pytest.mark.parametrize("name", ["axis, weights", "keys, all weights", "edges, weights"])
@pytest.mark.parametrize("how", ["skip_nan", "where"])
def test_a_nan_that_is_left_out_does_not_spread(device, op, name, how):
    form = {"fill": 0, **FORMS[name]}
    x, w = tensors(op, form, device)
    is_kept = torch.ones_like(x, dtype=torch.bool)
    is_kept[4, 0] = is_kept[0, 1, 1] = False
    mask = is_kept[form["index"]] if "index" in form else is_kept
    function = ours(op, form, device, **{how: mask if how == "where" else True})
    holes = torch.zeros_like(x).masked_fill(~is_kept, math.nan)
    right = partial(expected, op, {**form, "where": mask.tolist()})
    assert_same_derivatives(lambda x, *w: function(x + holes, *w), right, x, w)


@on_each_device
@each_op
def test_an_output_that_is_used_again(device, op):
    x, out = (
        tensors(op, {}, device)[0].requires_grad_(),
        torch.zeros(5, 3, dtype=torch.float64, device=device),
    )
    sp.reduce_into(x, out, op, axis=1)
    loss = out.sum()
    sp.reduce_into(x.detach() * 2, out, op, axis=1)
    torch.testing.assert_close(
        *[torch.autograd.grad(each, x) for each in (loss, expected(op, {"axis": 1}, x).sum())]
    )


@on_each_device
@each_op
def test_lists(device, op):
    x, _ = tensors(op, {}, device)
    whole = partial(expected, op, {})
    assert_same_derivatives(lambda x: sp.reduce([x[:1], x[1:, 0], x[1:, 1].T], op), whole, x)
    each = partial(expected, op, {"axis": (1, 2), "h_init": 0.5})
    assert_same_derivatives(lambda x: sp.reduce(list(x), op, each=True, h_init=0.5), each, x)


@on_each_device
@each_op
def test_a_tensor_as_h_init(device, op):
    def right(x, start):
        items = torch.cat([x, start.to(device).expand(1, 2, 3)[:, :, :]])
        return expected(op, {"axis": 0}, items)

    x, start = tensors(op, {}, device)[0], torch.tensor([[1.25]], dtype=torch.float64)
    assert_same_derivatives(lambda x, start: sp.reduce(x, op, axis=0, h_init=start), right, x, start)


@on_each_device
@pytest.mark.parametrize(
    ("op", "items", "right"),
    [
        ("max", [2, 1, 2, 2], [1 / 3, 0, 1 / 3, 1 / 3]),
        ("min", [math.inf, math.inf], [0.5, 0.5]),
        ("max", [1, math.nan], [0, 1]),
        ("absmax", [-2, 1, 2], [-0.5, 0, 0.5]),
        ("prod", [0, 2, 3], [6, 0, 0]),
        ("prod", [0, 0, 3], [0, 0, 0]),
        ("norm1", [0, -2], [0, -1]),
        ("norm2", [0, 0], [0, 0]),
        ("norm2", [3e-40, 4e-40], [0.6, 0.8]),
        ("norm2", [3e30, 4e30], [0.6, 0.8]),
        ("std", [3, 3], [0, 0]),
        ("var", [2**20 - 1, 2**20 + 1], [-1, 1]),
        ("logsumexp", [-math.inf, 1000], [0, 1]),
    ],
)
def test_special_values(device, op, items, right):
    x, zeros = (
        torch.tensor(items, device=device).float().requires_grad_(),
        torch.zeros(len(items), dtype=int, device=device),
    )
    for options in ({}, {"keys": zeros, "num_keys": 2, "index": torch.arange(len(items), device=device)}):
        (got,) = torch.autograd.grad(sp.reduce(x, op, **options).flatten()[0], x)
        torch.testing.assert_close(got.tolist(), [float(each) for each in right], rtol=1e-4, atol=0)


@on_each_device
@pytest.mark.parametrize("items", [[0, 2, 3], [0, 0, 3], [0, 0, 0, 5]])
def test_a_product_with_zeros_twice(device, items):
    x = torch.tensor(items, dtype=torch.float64, device=device, requires_grad=True)
    assert gradgradcheck(partial(sp.reduce, op="prod"), x)


@on_each_device
def test_an_item_of_no_weight_in_a_logsumexp(device):
    x = torch.tensor([1000.0, 1], device=device, requires_grad=True)
    sp.reduce(x, "logsumexp", weights=torch.tensor([0.0, 3], device=device)).backward()
    torch.testing.assert_close(x.grad.tolist(), [0.0, 1.0])


@on_each_device
def test_dot(device):
    u, v = tensors("sum", FORMS["keys, all weights"], device, "c16")
    assert_same_derivatives(partial(sp.dot, axis=1), lambda u, v: (u * v).sum(1), u, v)


@on_each_device
@each_op
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_narrow_types(device, op, dtype):
    for name in ("axes, weights", "edges, heads"):
        form = FORMS[name]
        arrays = [each.to(dtype).requires_grad_() for each in tensors(op, form, device) if each is not None]
        got = torch.autograd.grad(ours(op, form, device)(*arrays).sum(), arrays)
        right = torch.autograd.grad(expected(op, form, *[each.double() for each in arrays]).sum(), arrays)
        for ours_, theirs in zip(got, right, strict=True):
            most = 16 * torch.finfo(dtype).eps * float(theirs.abs().max())
            torch.testing.assert_close(ours_, theirs, rtol=0, atol=most)


@on_each_device
@each_op
def test_a_backward_builds_no_array_of_edges_times_features(device, op):
    class Largest(TorchDispatchMode):
        items = 0

        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            result = function(*arguments, **(keywords or {}))
            for each in result if isinstance(result, (list, tuple)) else [result]:
                if isinstance(each, torch.Tensor):
                    self.items = max(self.items, each.untyped_storage().nbytes() // each.itemsize)
            return result

    nodes, edges, width = 100, 2**15 + 8, 128
    generator = torch.Generator().manual_seed(0)
    src, dst = torch.randint(nodes, (2, edges), generator=generator).to(device)
    x = torch.rand(nodes, 4, width // 4, device=device, requires_grad=True)
    w = torch.rand(edges, 4, 1, device=device, requires_grad=True) if op in OPS[:5] else None
    result = sp.reduce(x, op, index=src, weights=w, keys=dst, num_keys=nodes)
    with Largest() as largest:
        result.backward(torch.ones_like(result))
    assert edges <= largest.items <= edges * (4 if op in ("sum", "mean") else width // 16)


@pytest.mark.parametrize("op", ["mean", "max", "var"])
def test_a_backward_leaves_no_cycle_that_holds_its_tensors(op):
    form = FORMS["edges, weights"]
    x, w = tensors(op, form, "cpu")
    gc.collect()
    gc.disable()
    try:
        hidden = x.requires_grad_() * 2
        ours(op, form, "cpu")(hidden, w).sum().backward()
        watched = weakref.ref(hidden)
        del hidden
        assert watched() is None
        assert not any(type(each) is rules.Items for each in gc.get_objects())
    finally:
        gc.enable()


@on_each_device
@pytest.mark.parametrize("op", ["sum", "mean", "max", "var"])
@pytest.mark.parametrize(("nodes", "edges", "groups"), [(3, 0, 2), (0, 0, 0), (0, 0, 2), (3, 2, 0)])
def test_empty_graphs(device, op, nodes, edges, groups):
    x = torch.ones(nodes, 4, device=device, requires_grad=True)
    w = None if op == "max" else torch.ones(edges, device=device, requires_grad=True)
    index = torch.zeros(edges, dtype=int, device=device)
    sp.reduce(x, op, index=index, weights=w, keys=index - 1, num_keys=groups, fill=0).sum().backward()
    assert not x.grad.any()
    assert w is None or not w.grad.any()
