"""No tracer makes a graph that lacks a call. It records `reduce`, and refuses what writes into an array."""

import pickle

import numpy as np
import pytest
import streampol as sp
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from support.build import run_python
from support.tensors import WRITERS, on_each_device

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*trace the builtin")


class Recorder(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        return function(*arguments, **(keywords or {}))


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def record(function, x):
    with FlopCounterMode(display=False), Recorder():
        function(x)


def trace_with_fx(**options):
    return lambda function, x: make_fx(function, _allow_non_fake_inputs=True, **options)(x)


TRACERS = {
    "make_fx": trace_with_fx(),
    "make_fx, fake": trace_with_fx(tracing_mode="fake"),
    "make_fx, symbolic": trace_with_fx(tracing_mode="symbolic"),
    "make_fx, pre_dispatch": trace_with_fx(pre_dispatch=True),
    **({"jit.trace": torch.jit.trace} if hasattr(torch.jit, "trace") else {}),
    "export": lambda function, x: torch.export.export(Model(function), (x,), strict=False),
    "a dispatch mode": record,
}
each_call = pytest.mark.parametrize("call", WRITERS.values(), ids=WRITERS)
each_tracer = pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)


@pytest.fixture
def x(device):
    return torch.tensor([1.0, 2.0, 4.0], device=device)


@pytest.fixture
def out(device):
    return torch.zeros(1, device=device)


def summing(call):
    def function(x):
        out = x.new_zeros(1)
        call(x * 2, out)
        return out + 1

    return function


@on_each_device
@each_tracer
@each_call
def test_traced_tensors_are_refused(trace, call, x):
    assert summing(call)(x) == 15
    with pytest.raises(RuntimeError, match="cannot record a streampol call"):
        trace(summing(call), x)


@on_each_device
@each_tracer
def test_plain_tensors_are_refused_too(trace, x, out):
    items, values, h_init, keys = (
        np.ones(3, "f4"),
        np.zeros(1),
        torch.ones(1),
        torch.zeros(3, dtype=torch.long),
    )
    host_out, state, total = torch.zeros(1), torch.tensor(sp.Accumulator().state()), sp.Accumulator()
    for call in (
        sp.prepare(x, out),
        sp.prepare(items, host_out),
        lambda: sp.prepare(x, out),
        lambda: sp.reduce_into(x, out),
        lambda: sp.reduce_into(items, host_out),
        lambda: sp.reduce_into(items, values, h_init=h_init),
        lambda: sp.reduce_into(items, values, keys=keys),
        lambda: WRITERS["compute"](items, host_out),
        lambda: total.add(x),
        lambda: total.result(out=out),
        lambda: total.state(out=state),
        lambda: sp.Accumulator.from_state(state),
    ):
        with pytest.raises(RuntimeError, match="cannot record a streampol call"):
            trace(_after(call), x)
    assert [(each.item(), each._version) for each in (out, host_out)] == [(0, 0)] * 2


def _after(call):
    def function(given):
        call()
        return given + 1

    return function


REFUSALS = (TypeError, RuntimeError, torch.fx.proxy.TraceError)


@each_call
def test_symbolic_trace(call):
    with pytest.raises(REFUSALS, match=r"torch\.fx traces|symbolic(ally)? trac"):
        torch.fx.symbolic_trace(summing(call))


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_symbolic_trace_of_the_output_alone(write):
    x = torch.ones(3)
    with pytest.raises(REFUSALS, match=r"torch\.fx traces|symbolic(ally)? trac"):
        torch.fx.symbolic_trace(lambda out: write(x, out))


TRANSFORMS = {
    "vmap": lambda function, x: torch.vmap(function)(x[None]),
    "grad": lambda function, x: torch.func.grad(lambda x: function(x).sum())(x),
    "jvp": lambda function, x: torch.func.jvp(function, (x,), (x,)),
    "functionalize": lambda function, x: torch.func.functionalize(function)(x),
}


@on_each_device
@each_call
@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_transformed_tensors_are_refused(transform, call, x, out):
    with pytest.raises(TypeError, match=r"torch\.func"):
        transform(summing(call), x)
    items = x.numpy() if x.is_cpu else x
    with pytest.raises(TypeError, match=r"torch\.func"):
        transform(lambda out: call(items, out), out)


@on_each_device
def test_vmap_over_other_tensors(x):
    assert torch.vmap(lambda item: item * sp.reduce(x))(x).tolist() == [7, 14, 28]
    w = x.clone().requires_grad_()
    torch.vmap(lambda item: item * sp.reduce(w))(x).sum().backward()
    assert w.grad.tolist() == [7, 7, 7]


@on_each_device
@each_call
def test_modes_that_record_nothing(call, x, device):
    with FlopCounterMode(display=False), torch.device(device):
        assert summing(call)(x) == 15


@on_each_device
@each_call
def test_compile_breaks_its_graph(call, x):
    torch.compiler.reset()
    compiled = torch.compile(summing(call), backend="aot_eager")
    for items in (x, x + 1, torch.cat([x, x])):
        assert compiled(items) == 2 * items.sum() + 1
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.TorchDynamoException):
        torch.compile(summing(call), backend="eager", fullgraph=True)(x)


@on_each_device
def test_compile_keeps_no_constant_and_no_gradient_is_lost(x, out):
    torch.compiler.reset()
    w, plan = torch.ones_like(x, requires_grad=True), sp.prepare(x, out)

    @torch.compile(backend="aot_eager")
    def loss(w):
        plan()
        return sp.reduce(w * 2) * out.sum() + w.sum() * sp.reduce(x, "max")

    for total, largest in [(7, 4), (14, 8)]:
        assert torch.autograd.grad(loss(w), w)[0].tolist() == [2 * total + largest] * 3
        x.mul_(2)


def test_the_first_calls_of_a_process_are_under_compile():
    """Only the program's own ops are compiled, and none of the package's."""
    output = run_python("""
        import numpy as np, torch, streampol as sp
        ops, items, values = [], np.ones(2, "i2"), np.zeros(1)

        def backend(graph, inputs):
            ops.extend(node.target.__name__ for node in graph.graph.nodes if node.op == "call_function")
            return graph

        @torch.compile(backend=backend)
        def function(x, out):
            total = sp.reduce(x * 2)
            sp.reduce_into(x, out, "max")
            sp.reduce_into(items, values, "prod")
            return total + out

        out = torch.zeros(1)
        print([function(torch.full((3,), value), out).item() for value in (1.0, 5.0)], values, ops)
    """)
    assert output == "[7.0, 35.0] [1.] ['mul', 'reduce.default', 'getitem', 'add']\n"


def test_the_calls_still_act_as_functions():
    total = sp.Accumulator()
    assert pickle.loads(pickle.dumps(sp.reduce)) is sp.reduce
    assert (sp.reduce.__name__, repr(sp.reduce)[:16]) == ("reduce", "<function reduce")
    sp.Accumulator.add(total, np.ones(3))
    assert pickle.loads(pickle.dumps(total.result))() == 3
