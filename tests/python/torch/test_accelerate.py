"""Under `accelerate()`, PyTorch's scatters keep their results and errors, and repeat their bits."""

import concurrent.futures
import math
import threading

import pytest
import streampol as sp
import torch
from streampol.torch import _updates, accelerate

from support.build import run_python
from support.tensors import import_pyg, on_each_device

pytestmark = pytest.mark.filterwarnings("ignore:index_reduce")


@pytest.fixture
def served(monkeypatch, request):
    """Lists the calls that reach streampol. Small ones count as large, and the CPU stands in for a GPU."""
    monkeypatch.setattr(_updates, "_DEVICE", "cuda" if request.node.get_closest_marker("gpu") else "cpu")
    calls, reduce_by = [], _updates.reduce_by
    monkeypatch.setattr(_updates, "_FEW_ITEMS", 0)
    monkeypatch.setattr(_updates, "reduce_by", lambda *a, **k: calls.append(a[4]) or reduce_by(*a, **k))
    return calls


def arrays(device, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    target, source = (torch.randn(2, rows, 3, generator=generator, dtype=dtype).to(device) for rows in (5, 7))
    return target, torch.tensor([3, 0, 0, 3, 1, 3, 0], device=device), source


def wide(index):
    return index[:, None].expand(2, 7, 3)


def mixed(index):
    return (wide(index) + torch.arange(3, device=index.device)) % 5


CALLS = {
    "index_add": lambda t, i, s: t.index_add(1, i, s),
    "index_add_, alpha": lambda t, i, s: (
        t.clone().transpose(0, 1).index_add_(0, i.int(), s.transpose(0, 1), alpha=-2)
    ),
    "index_add, out": lambda t, i, s: (
        torch.index_add(t.detach(), -2, i, s.detach(), out=t.new_empty(0)) + 0 * t + 0 * s.sum()
    ),
    "scatter_add": lambda t, i, s: t.scatter_add(1, wide(i), s),
    "scatter_add_, a corner": lambda t, i, s: t.clone().scatter_add_(1, wide(i)[:1, :, :2], s[:1, :, :2]),
    "index_put_": lambda t, i, s: t[0].clone().index_put_((i - 2,), s[0], accumulate=True),
    "index_put, broadcast": lambda t, i, s: t[0].index_put((i[:6].view(2, 3),), s[0, 0], accumulate=True),
    "the backward of indexing": lambda t, i, s: t[:, i] * s,
    "the backward of index_select": lambda t, i, s: t.index_select(1, i) * s,
    "the backward of gather": lambda t, i, s: t.gather(1, wide(i)) * s,
    "index_reduce": lambda t, i, s: t.index_reduce(1, i, s, "amax", include_self=False),
    **{
        f"scatter_reduce, {op}, {own}": lambda t, i, s, op=op, own=own: t.scatter_reduce(
            1, wide(i), s, op, include_self=own
        )
        for op in ("sum", "mean", "prod", "amax", "amin")
        for own in (True, False)
    },
    "scatter_add, any index": lambda t, i, s: t.scatter_add(1, mixed(i), s),
    "scatter_reduce, any index": lambda t, i, s: t.scatter_reduce(1, mixed(i), s, "mean"),
}
OTHER_CALLS = {
    "a large target": lambda t, i, s: t.repeat(1, 30, 1).index_add(1, i, s),
    "a large target, any index": lambda t, i, s: t.repeat(1, 30, 1).scatter_add(1, mixed(i), s),
    "two indices": lambda t, i, s: t.float().index_put((i % 2, i), s[0].float(), accumulate=True),
    "a mask": lambda t, i, s: t.float().index_put((t > 0,), s[0, 0, 0].float(), accumulate=True),
    "no accumulation": lambda t, i, s: t.index_put((i[:2] % 2,), s[:, :5]),
    "integers": lambda t, i, s: t.long().index_add(1, i, s.long()) + t + s.sum(),
    "no items": lambda t, i, s: t.index_add(1, i[:0], s[:, :0]),
    "no axes": lambda t, i, s: t[0, 0, 0].index_add(0, i[1], s[0, 0, 0]),
}


@on_each_device
@pytest.mark.parametrize("name", {**CALLS, **OTHER_CALLS})
def test_results_and_gradients_are_pytorchs(device, name, served):
    def run():
        target, index, source = arrays(device)
        result = {**CALLS, **OTHER_CALLS}[name](target.requires_grad_(), index, source.requires_grad_())
        return result, torch.autograd.grad(result.square().sum(), (target, source))

    right = run()
    with accelerate():
        torch.testing.assert_close(run(), right)
    assert served or name in OTHER_CALLS


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.complex64])
def test_other_types(device, dtype, served):
    target, index, source = arrays(device, dtype)
    wide_type = torch.promote_types(dtype, torch.float64)
    with accelerate():
        got = target.index_add(1, index, source)
    torch.testing.assert_close(got, target.to(wide_type).index_add(1, index, source.to(wide_type)).to(dtype))
    assert served == ["sum"]


@on_each_device
def test_places_with_no_item_keep_their_bits(device, served):
    target = torch.tensor([-0.0, math.inf, math.nan, 1], device=device)
    with accelerate():
        got = target.index_add(
            0, torch.tensor([3, 3], device=device), torch.ones(2, device=device), alpha=-math.inf
        )
    assert (str(got.tolist()), served) == ("[-0.0, inf, nan, -inf]", ["sum"])


@pytest.mark.parametrize(
    "call",
    [
        lambda t, i, s: t.index_add_(1, i[1:], s),
        lambda t, i, s: t.index_add_(1, i, s.float()),
        lambda t, i, s: t.index_add_(3, i, s),
        lambda t, i, s: t.index_add_(1, i[:5], t),
        lambda t, i, s: t[:1].expand(2, 5, 3).index_add_(1, i, s),
        lambda t, i, s: t.scatter_reduce_(1, wide(i), s, "median"),
        lambda t, i, s: t.requires_grad_().index_add_(1, i, s),
    ],
)
def test_errors_are_pytorchs(call, served):
    with pytest.raises((RuntimeError, IndexError)) as right:
        call(*arrays("cpu"))
    with accelerate(), pytest.raises(right.type):
        call(*arrays("cpu"))


@pytest.mark.parametrize(
    "call",
    [
        lambda t, i, s: t.index_put((i % 2, i - 5), s[0], accumulate=True),
        lambda t, i, s: t.transpose(0, 2).index_put_((i % 3, i), s[0, :, :2], accumulate=True),
        lambda t, i, s: torch.ops.aten.index_put(t, [None, i], s, True),
        lambda t, i, s: t.index_put((t > 0,), s[0, 0, 0], accumulate=True),
    ],
)
def test_index_put_on_the_cpu(call, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    right = call(*arrays("cpu", torch.float32))
    with accelerate():
        torch.testing.assert_close(call(*arrays("cpu", torch.float32)), right)
        with pytest.raises(IndexError):
            torch.zeros(2).index_put((torch.tensor([-3]),), torch.ones(1), accumulate=True)


def test_index_put_on_the_cpu_adds_in_order():
    source, index = (
        torch.randn(2**18, generator=torch.Generator().manual_seed(0)),
        torch.zeros(2**18, dtype=int),
    )
    with accelerate():
        assert (
            torch.zeros(1).index_put((index,), source, accumulate=True).item() == source.numpy().cumsum()[-1]
        )


@pytest.mark.gpu
def test_a_negative_index_on_a_gpu_is_not_dropped():
    target, index, source = arrays("cuda")
    with accelerate():
        assert target.index_add(1, index - 1, source).isnan().all()
    with pytest.raises(sp.DeferredError):
        sp.current_stream().synchronize()


def test_a_write_is_counted_once(served):
    target, index, source = arrays("cpu")
    with accelerate():
        assert target.index_add_(1, index, source) is target
    assert (target._version, served) == (1, ["sum"])


def test_it_lasts_while_anyone_wants_it(served):
    def is_on():
        served.clear()
        CALLS["index_add"](*arrays("cpu"))
        return bool(served)

    switch = accelerate()
    with switch, concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert pool.submit(is_on).result()
        with pytest.raises(KeyError), accelerate():
            raise KeyError
        assert is_on()
    assert not is_on()
    assert accelerate()(is_on)()
    switch.enable().enable()
    with accelerate():
        pass
    assert is_on()
    accelerate().disable()
    switch.disable()
    assert not is_on()


@on_each_device
def test_threads_switch_it_while_others_scatter(device, served):
    target, index, source = arrays(device)
    right, barrier = target.index_add(1, index, source), threading.Barrier(4)

    def work(_):
        barrier.wait()
        for _ in range(100):
            with accelerate():
                torch.testing.assert_close(target.index_add(1, index, source), right)
            torch.testing.assert_close(target.index_add(1, index, source), right)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(served) >= 400


def test_tracers_still_see_pytorchs_op(served):
    with accelerate():
        torch.compiler.reset()
        result = torch.compile(CALLS["index_add"], backend="aot_eager", fullgraph=True)(*arrays("cpu"))
        assert CALLS["index_add"](*arrays("meta")).shape == result.shape
    torch.testing.assert_close(result, CALLS["index_add"](*arrays("cpu")))


def test_the_compiler_never_reads_the_kernels(served):
    graphs, x = [], torch.ones(2, requires_grad=True)
    loss = x[torch.tensor([0, 0, 1])].sum()
    with accelerate():
        torch.compile(lambda loss: loss.backward(), backend=lambda graph, _: graphs.append(graph) or graph)(
            loss
        )
    assert (x.grad.tolist(), served, graphs) == ([2, 1], ["sum"], [])


@on_each_device
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_forward_mode_still_works(device, served):
    target, index, source = arrays(device)

    def run():
        hessian = torch.func.hessian(lambda each: target.index_add(1, index, each)[:, index].square().sum())
        return hessian(source), torch.func.jvp(
            lambda each: target.index_add(1, index, each), (source,), (source,)
        )

    right = run()
    with accelerate():
        torch.testing.assert_close(run(), right)
    assert served


@pytest.mark.gpu
def test_a_compiled_scatter_in_deterministic_mode_runs_on_streampol(served):
    torch.use_deterministic_algorithms(True)
    try:
        with accelerate():
            result = torch.compile(CALLS["index_add"])(*arrays("cuda"))
    finally:
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(result, CALLS["index_add"](*arrays("cuda")))
    assert served == ["sum"]


def test_it_prints_nothing():
    output = run_python("""
        import os, warnings
        os.dup2(1, 2)
        import torch, streampol.torch
        warnings.simplefilter("error")
        streampol.torch.accelerate().enable()
        index = torch.zeros(1024, dtype=int)
        print(torch.zeros(1).index_put((index,), torch.ones(1024), accumulate=True).item())
    """)
    assert output == "1024.0\n"


@on_each_device
@pytest.mark.parametrize("name", ["SAGEConv", "GATConv", "GCNConv"])
def test_a_graph_layer_has_the_same_bits_every_time(device, name):
    layers = import_pyg().nn
    torch.manual_seed(0)
    layer, x = (
        getattr(layers, name)(16, 16).to(device),
        torch.randn(300, 16, device=device, requires_grad=True),
    )
    edges = (torch.rand(2, 40_000, device=device) ** 3 * 300).long()

    def step():
        result = layer(x, edges)
        return result, torch.autograd.grad(result.square().mean(), [x, *layer.parameters()])

    right = step()
    with accelerate():
        first = step()
        for _ in range(3):
            torch.testing.assert_close(step(), first, rtol=0, atol=0)
    torch.testing.assert_close(first, right, rtol=1e-3, atol=1e-4)
