"""PyTorch's tracers and transforms record a call, and give the results and gradients of an eager one."""

import io
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import streampol as sp
import streampol.torch
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

from support.build import run_python
from support.custom_ops import CASES
from support.forms import FORMS, OPS, SOFTMAX_FORMS, expected, operands, options_of
from support.tensors import on_each_device

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
assert_equal = partial(torch.testing.assert_close, rtol=0, atol=0, equal_nan=True)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, w, src, dst):
        return self.function(x, w, src, dst)


def attention(x, scores, src, dst):
    groups = sp.Groups(dst, x.shape[0])
    weights = sp.softmax(scores + streampol.torch.take(x[..., 0], src), keys=groups)
    mixed = sp.reduce(x, index=src, weights=weights[..., None], keys=groups)
    low, spread = sp.reduce(mixed + x, (sp.Op.MIN, "var"), axis=-1, ddof=1)
    low = low + sp.reduce(scores, keys=src, num_keys=x.shape[0])
    return low * sp.dot(x, x, axis=2) + spread / sp.reduce([x, scores], "norm2")


def attention_in_torch(x, scores, src, dst):
    terms = (scores + x[src, :, 0]).exp()
    weights = terms / torch.zeros_like(x[..., 0]).index_add(0, dst, terms)[dst]
    mixed = x.index_add(0, dst, x[src] * weights[..., None])
    return (
        mixed.amin(-1).index_add(0, src, scores) * (x * x).sum(2)
        + mixed.var(-1) / (x.square().sum() + scores.square().sum()).sqrt()
    )


def graph(device, nodes=6, edges=20, seed=0):
    generator = torch.Generator().manual_seed(seed)
    x, scores = (
        torch.randn(*shape, dtype=torch.float64, generator=generator) for shape in [(nodes, 2, 3), (edges, 2)]
    )
    src, dst = torch.randint(nodes, (2, edges), generator=generator).to(device)
    return x.to(device).requires_grad_(), scores.to(device).requires_grad_(), src.clone(), dst.clone()


def assert_trains_alike(function, arrays, right=attention_in_torch):
    results = [each(*arrays) for each in (function, right)]
    torch.testing.assert_close(
        *[(each, torch.autograd.grad(each.square().sum(), arrays[:2])) for each in results]
    )


TRACERS = {
    "eager": lambda function, _: function,
    "compile": lambda function, _: torch.compile(function, backend="aot_eager", fullgraph=True),
    "make_fx": lambda function, arrays: make_fx(function, pre_dispatch=True)(*arrays),
    "make_fx, symbolic": lambda function, arrays: make_fx(
        function, tracing_mode="symbolic", pre_dispatch=True
    )(*arrays),
    "export": lambda function, arrays: torch.export.export(Model(function), arrays, strict=False).module(),
    "export, strict": lambda function, arrays: torch.export.export(
        Model(function), arrays, strict=True
    ).module(),
    "checkpoint": lambda function, _: partial(checkpoint, function, use_reentrant=False),
}


@on_each_device
@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
def test_a_traced_layer_trains_on_other_data(device, trace):
    assert_trains_alike(trace(attention, graph(device)), graph(device, seed=1))


@on_each_device
@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no TorchScript")
def test_jit_trace(device):
    def layer(x, w, src, dst):
        return sp.reduce(x, "mean", index=src, weights=w[..., None].exp(), keys=dst, num_keys=6, fill=0)

    assert_trains_alike(torch.jit.trace(layer, graph(device)), graph(device, seed=1), layer)


@on_each_device
def test_dynamic_shapes_compile_once(device):
    compiled = torch.compile(attention, backend="aot_eager", fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for nodes, edges in [(6, 20), (9, 31), (40, 17)]:
            assert_trains_alike(compiled, graph(device, nodes, edges))


def test_numbers_that_change_between_compiled_calls():
    def function(x, number):
        return sp.reduce(x, ("var", "max"), where=x > 9, fill=number), sp.reduce(
            x, "var", h_init=number, ddof=number
        )

    compiled, x = (
        torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True),
        torch.arange(9.0),
    )
    for number in (2, 3, 0.5, 1.5):
        assert_equal(compiled(x, number), function(x, number))


@on_each_device
def test_an_exported_program_is_saved_with_dynamic_shapes(device, tmp_path):
    nodes, edges = ({0: torch.export.Dim(name)} for name in ("nodes", "edges"))
    program = torch.export.export(
        Model(attention), graph(device), dynamic_shapes=(nodes, edges, edges, edges)
    )
    saved = io.BytesIO()
    torch.export.save(program, saved)
    saved.seek(0)
    assert_trains_alike(torch.export.load(saved).module(), graph(device, 11, 50))


@pytest.mark.skipif(torch.__version__ < "2.11", reason="PyTorch 2.11 wrote the file")
def test_a_program_that_release_1_1_exported_loads():
    program = torch.export.load(Path(__file__).with_name("saved") / "attention_1_1.pt2")
    assert_trains_alike(program.module(), graph("cpu", 11, 50))


@pytest.mark.parametrize("is_take", [False, True])
def test_numbered_ids_are_no_index(is_take):
    x, _, src, dst = graph("cpu")
    numbered = sp.Groups.from_ids(src)

    def gather(x):
        return (
            streampol.torch.take(x, numbered)
            if is_take
            else sp.reduce(x, index=numbered, keys=dst, num_keys=6)
        )

    for function in (gather, make_fx(gather)):
        with pytest.raises(ValueError, match="from_ids numbers the ids anew"):
            function(x)


def test_an_exported_program_keeps_no_sort():
    x, _, _, dst = arrays = graph("cpu")
    groups = sp.Groups(dst, 6)
    program = torch.export.export(Model(lambda x, w, src, dst: sp.reduce(w, keys=groups)), arrays)
    assert [each.shape for each in program.constants.values()] == [dst.shape]
    assert_equal(program.module()(*arrays), sp.reduce(arrays[1], keys=dst, num_keys=len(x)))


@on_each_device
def test_inductor(device):
    assert_trains_alike(torch.compile(attention, fullgraph=True), graph(device))


@pytest.mark.gpu
@pytest.mark.parametrize("has_groups", [False, True])
def test_cuda_graphs(has_groups):
    def layer(x, w, src, dst):
        return sp.reduce(x, "mean", index=src, weights=w[..., None].exp(), keys=dst, fill=0)

    compiled = torch.compile(layer if has_groups else attention, fullgraph=True, mode="reduce-overhead")
    torch._dynamo.utils.counters.clear()
    for seed in range(5):
        *arrays, dst = graph("cuda", 300, 5000, seed)
        torch.compiler.cudagraph_mark_step_begin()
        arrays.append(sp.Groups(dst, 300) if has_groups else dst)
        assert_trains_alike(compiled, arrays, layer if has_groups else attention_in_torch)
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


@on_each_device
def test_groups_as_arguments_are_not_constants(device):
    def layer(x, w, src, dst):
        return sp.reduce(x, "logsumexp", index=src, weights=w[..., None].exp(), keys=dst, fill=0)

    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True)
    for seed, (nodes, edges) in enumerate([(6, 20), (6, 20), (9, 31), (12, 17)]):
        x, w, src, dst = graph(device, nodes, edges, seed)
        assert_trains_alike(compiled, (x, w, sp.Groups(src, nodes), sp.Groups(dst, nodes)), layer)


def test_a_compiled_call_uses_the_sort_of_its_groups():
    def backend(graph, inputs):
        assert any(each.shape == (20 + 6 + 2,) for each in inputs)
        return graph

    _, w, _, dst = graph("cpu")
    torch.compile(lambda w, groups: sp.reduce(w, keys=groups), backend=backend, fullgraph=True)(
        w, sp.Groups(dst, 6)
    )


@on_each_device
def test_groups_leave_a_compiled_function(device):
    keys = torch.tensor([2, -1, 2, 0], device=device)
    groups = torch.compile(lambda keys: sp.Groups(keys + 0, 3), backend="aot_eager", fullgraph=True)(keys)
    assert (len(groups), groups.counts.tolist(), groups.ids.tolist()) == (3, [1, 0, 2], [0, 1, 2])
    assert sp.reduce(keys, keys=groups).tolist() == [0, 0, 4]


def call_of(op, form, device):
    options = options_of(form, partial(torch.tensor, device=device))
    if "softmax" in op:
        return partial(sp.softmax, log=op == "log_softmax", **options)
    return lambda x, w=None, **more: sp.reduce(x, op, weights=w, **{**options, **more})


def tensors(op, form, device, seed=0):
    return [torch.tensor(each, device=device) for each in operands(op, form, seed=seed) if each is not None]


CALLS = [(op, form) for op, form in zip(OPS * 3, FORMS.values(), strict=False)]
CALLS += [("mean", form) for form in FORMS.values()] + [("softmax", form) for form in SOFTMAX_FORMS.values()]
each_call = pytest.mark.parametrize(
    ("op", "form"), CALLS, ids=lambda each: each if isinstance(each, str) else ""
)


def recorded(function, *arrays):
    """The arguments of each of our ops that it runs."""
    found = []

    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
            if op.namespace == "streampol":
                found.append((op, arguments))
            return op(*arguments, **(keywords or {}))

    with Recorder():
        function(*arrays)
    return found


@on_each_device
@pytest.mark.parametrize(("op", "form"), CALLS[:21:3] + CALLS[-2:])
def test_opcheck(device, op, form):
    arrays = [each.requires_grad_() for each in tensors(op, form, device)]
    ((target, arguments),) = recorded(call_of(op, form, device), *arrays)
    torch.library.opcheck(target, arguments)


@on_each_device
def test_opcheck_of_the_other_ops(device):
    x, _, src, dst = graph(device)
    torch.library.opcheck(torch.ops.streampol.take, (x, src, None))
    torch.library.opcheck(torch.ops.streampol.dot_rows, (x, src, (x * 2).detach().requires_grad_(), dst - 1))
    torch.library.opcheck(torch.ops.streampol.sort_keys, (dst, 6))


@on_each_device
@each_call
def test_shapes_and_types_without_memory(device, op, form):
    result = call_of(op, form, device)(*tensors(op, form, device))
    blank = call_of(op, form, "meta")(*tensors(op, form, "meta"))
    assert (blank.shape, blank.dtype) == (result.shape, result.dtype)


@on_each_device
@each_call
def test_vmap_gives_each_call_its_bits_and_gradient(device, op, form):
    function, calls = call_of(op, form, device), [tensors(op, form, device, seed) for seed in range(3)]
    for dims in [(1,)] if len(calls[0]) == 1 else [(2, 0), (0, None), (None, 1)]:
        own = [
            [first if dim is None else each for each, first, dim in zip(call, calls[0], dims, strict=True)]
            for call in calls
        ]
        batch = [
            each[0] if dim is None else torch.stack(each, dim) for *each, dim in zip(*own, dims, strict=True)
        ]
        is_one_axis = isinstance(form.get("axis"), int) or "keys" in form or "offsets" in form
        check = assert_equal if is_one_axis else torch.testing.assert_close
        check(torch.vmap(function, dims)(*batch), torch.stack([function(*call) for call in own]))

    def gradient(function):
        return torch.func.grad(lambda *arrays: function(*arrays).square().sum(), tuple(range(len(dims))))

    right = [
        torch.autograd.functional.vjp(lambda *a: expected(op, form, *a).square().sum(), tuple(call))[1]
        for call in own
    ]
    torch.testing.assert_close(
        torch.vmap(gradient(function), dims)(*batch), tuple(map(torch.stack, zip(*right, strict=True)))
    )


LABELS = {
    "keys": [[3, -1, 0, 3, 3], [0, 0, 1, -5, 2]],
    "offsets": [[1, 3, 3, 4], [0, 0, 2, 5]],
    "index": [[4, 0, 0, 2, 4], [1, 1, 3, 0, 0]],
}


@on_each_device
@pytest.mark.parametrize(
    "names", [["keys"], ["offsets"], ["index", "keys"], ["index", "offsets"]], ids="+".join
)
@pytest.mark.parametrize("x_dim", [0, None])
def test_vmap_over_labels(device, names, x_dim):
    def function(x, labels):
        labels = {**labels, "num_keys": 4 if "keys" in labels else None, "axis": 1}
        others = () if "index" in labels else (sp.softmax(x, **labels), sp.softmax(x, log=True, **labels))
        weighted = sp.reduce(x, weights=x[0, :, 0], where=x[:1] > -1, **labels)
        return (
            *sp.reduce(x, ("var", "argmax"), ddof=1, **labels),
            sp.reduce(x, "argmin", fill=7, dtype="uint8", **labels),
            weighted,
            *others,
        )

    x = torch.randn(2, 3, 5, 2, generator=torch.Generator().manual_seed(0)).to(device)
    labels = {name: torch.tensor(LABELS[name], device=device) for name in names}
    right = [
        function(x[0 if x_dim is None else i], {name: each[i] for name, each in labels.items()})
        for i in (0, 1)
    ]
    got = torch.vmap(function, (x_dim, 0))(x[0] if x_dim is None else x, labels)
    assert_equal(got, tuple(map(torch.stack, zip(*right, strict=True))))


@pytest.mark.parametrize(
    "bad", [{"keys": [0, 4, 0, 0, 0]}, {"offsets": [0, 0, 0, 6]}, {"index": [0, 5, 0, 0, 0]}], ids=str
)
def test_a_bad_label_does_not_reach_the_next_call_of_a_batch(bad):
    labels = {name: torch.tensor(LABELS[name]) for name in {*bad, "offsets" if "offsets" in bad else "keys"}}
    ((name, row),) = bad.items()
    labels[name] = torch.tensor([row, LABELS[name][0]])
    with pytest.raises(ValueError, match=name[:3]):
        torch.vmap(lambda x, labels: sp.reduce(x, num_keys=4 if "keys" in labels else None, **labels))(
            torch.ones(2, 5), labels
        )


@on_each_device
def test_vmap_over_lists(device):
    x, y = torch.arange(12.0, device=device).view(2, 2, 3), torch.tensor([1, 2], device=device)
    got = torch.vmap(lambda x: (sp.reduce([x, y], "max"), sp.reduce([x, y], each=True)))(x)
    assert [each.tolist() for each in got] == [[5, 11], [[15, 3], [51, 3]]]
    assert got[0].dtype == sp.reduce([x, y], "max").dtype


@on_each_device
def test_a_hessian_by_transforms(device):
    form = FORMS["edges, heads"]
    arrays = tensors("mean", form, device)

    def hessian(function):
        return torch.func.jacrev(torch.func.jacrev(lambda *a: function(*a).square().sum(), (0, 1)), (0, 1))(
            *arrays
        )

    right = torch.autograd.functional.hessian(
        lambda *a: expected("mean", form, *a).square().sum(), tuple(arrays)
    )
    torch.testing.assert_close(hessian(call_of("mean", form, device)), right)


def test_groups_of_plain_keys_inside_a_transform():
    keys = torch.tensor([0, -1, 1])
    assert torch.func.grad(lambda x: sp.reduce(x, keys=sp.Groups(keys, 2)).sum())(torch.ones(3)).tolist() == [
        1,
        0,
        1,
    ]


def test_forward_mode_is_refused():
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(sp.reduce, (torch.ones(2),), (torch.ones(2),))


@on_each_device
@pytest.mark.parametrize("compiles", [False, True])
def test_autocast_gives_the_types_of_pytorch(device, compiles):
    def ours(x, keys):
        plain = sp.reduce(x, ("sum", "prod", "mean", "max", "logsumexp", "norm2"), axis=0)
        return *plain, sp.softmax(x, axis=0), sp.reduce(x, keys=keys, num_keys=3), sp.dot(x[0], x[1])

    def theirs(x, keys):
        plain = x.sum(0), x.prod(0), x.mean(0), x.amax(0), x.logsumexp(0), x.norm(dim=0)
        return *plain, x.softmax(0), torch.zeros_like(x).index_add(0, keys, x), x[0] @ x[1]

    x = torch.linspace(0.5, 2, 6, device=device).view(3, 2).bfloat16().requires_grad_()
    keys, function = (
        torch.tensor([1, 1, 0], device=device),
        torch.compile(ours, backend="aot_eager", fullgraph=True) if compiles else ours,
    )
    for is_enabled in (True, False):
        with torch.autocast(device, torch.bfloat16, enabled=is_enabled):
            results = function(x, keys), theirs(x, keys)
        gradients = [torch.autograd.grad(sum(each.sum() for each in all), x) for all in results]
        torch.testing.assert_close(*zip(results, gradients, strict=True), rtol=0.03, atol=0.03)


OBSTACLES = {
    "pass num_keys": lambda x: sp.reduce(x, keys=x.long()),
    "pass num_keys ": lambda x: sp.reduce(x, keys=sp.Groups(x.long())),
    "leave out stream": lambda x: sp.reduce(x, stream=STREAM),
    "h_init must be a number": lambda x: sp.reduce(x, h_init=x[0]),
    "keys must be an array of the tracer": lambda x: sp.reduce(x, keys=KEYS, num_keys=2),
    "only the built-in ops": lambda x: sp.reduce(x, CASES["float32"].op),
}
STREAM, KEYS = sp.Stream("cpu"), np.array([0, 1, 1])


@pytest.mark.parametrize("advice", OBSTACLES)
def test_what_a_tracer_cannot_do_says_what_to_change(advice):
    function, x = OBSTACLES[advice], torch.tensor([0.0, 1, 1])
    with pytest.raises(ValueError, match=advice.strip()):
        torch.vmap(function)(x[None])
    with pytest.raises(torch._dynamo.exc.TorchDynamoException, match=advice.strip()):
        torch.compile(function, backend="eager", fullgraph=True)(x)
    torch.compiler.reset()
    results = torch.compile(function, backend="eager")(x), function(x)
    STREAM.synchronize()
    assert_equal(*results)


def test_a_wrong_argument_has_its_usual_error():
    for function in (partial(sp.reduce, axis=3), partial(sp.reduce, op="total"), partial(sp.reduce, ddof=1)):
        with pytest.raises(ValueError) as eager:
            function(torch.ones(2))
        with pytest.raises(ValueError) as batched:
            torch.vmap(function)(torch.ones(3, 2))
        assert str(batched.value) == str(eager.value)


def test_no_import_is_needed_and_none_is_made():
    output = run_python("""
        import sys, streampol as sp
        print("torch" in sys.modules, "jax" in sys.modules)
        import torch
        print(torch.compile(lambda x: sp.reduce(x, "max"), backend="eager", fullgraph=True)(torch.arange(3)))
    """)
    assert output == "False False\ntensor(2)\n"
