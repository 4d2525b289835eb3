"""A call can be captured in a CUDA graph, and the graph owns its scratch memory."""

import contextlib
import ctypes
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import streampol as sp

from support.build import run_python
from support.races import HEAD_START, PATIENCE

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu

COUNT = 2**22
KERNEL_NODE = 0


def node_types(graph):
    driver = ctypes.CDLL("libcuda.so.1")
    nodes, count, kind = (ctypes.c_void_p * 16)(), ctypes.c_size_t(16), ctypes.c_int()
    assert driver.cuGraphGetNodes(ctypes.c_void_p(graph.graph), nodes, ctypes.byref(count)) == 0
    for node in nodes[: count.value]:
        assert driver.cuGraphNodeGetType(ctypes.c_void_p(node), ctypes.byref(kind)) == 0
        yield kind.value


@contextlib.contextmanager
def copies_of(graph):
    """Two instances of `graph`, one of a clone and one of a parent graph, as functions that launch them."""
    library = ctypes.CDLL("libcuda.so.1")

    def driver(name, *arguments):
        assert getattr(library, name)(*arguments) == 0, name

    def make(name, *arguments):
        made = ctypes.c_void_p()
        driver(name, ctypes.byref(made), *arguments)
        return made

    original = ctypes.c_void_p(graph.graph)
    clone, parent = make("cuGraphClone", original), make("cuGraphCreate", 0)
    make("cuGraphAddChildGraphNode", parent, None, ctypes.c_size_t(0), original)
    instances = [
        make("cuGraphInstantiateWithFlags", each, ctypes.c_uint64(0))
        for each in (original, original, clone, parent)
    ]
    yield [
        lambda stream, each=each: driver("cuGraphLaunch", each, ctypes.c_void_p(stream.ptr))
        for each in instances
    ]
    for each in instances:
        driver("cuGraphExecDestroy", each)
    for each in (clone, parent):
        driver("cuGraphDestroy", each)


def test_the_first_call_of_a_process():
    output = run_python(f"""
        import cupy, numpy as np, streampol as sp
        small, large = cupy.asarray(np.array([1, 2, 3], "f4")), cupy.asarray(np.ones({COUNT}, "i4"))
        out, stream = cupy.asarray(np.zeros(2, "f4")), cupy.cuda.Stream(non_blocking=True)
        cupy.cuda.runtime.deviceSynchronize()
        stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
        sp.reduce_into(small, out[:1], stream=stream)
        sp.reduce_into(large, out[1:], "count_nonzero", stream=stream)
        graph = stream.end_capture()
        print(out.get().tolist())
        small.set(np.array([4, 5, 6], "f4"))
        cupy.cuda.runtime.deviceSynchronize()
        graph.launch(stream)
        stream.synchronize()
        print(out.get().tolist())
    """)
    assert output.splitlines() == ["[0.0, 0.0]", f"[15.0, {COUNT}.0]"]


@pytest.mark.parametrize("op", ["sum", "argmax", "var"])
@pytest.mark.parametrize("items", [np.s_[:5], np.s_[:], np.s_[::3]], ids=["small", "large", "strided"])
def test_a_call_is_one_kernel_node(gpu, op, items):
    x, out, stream = gpu.array(np.zeros(COUNT)), gpu.array([-1], "f8"), gpu.side_stream()
    graph = gpu.capture(stream, lambda: sp.reduce_into(x[items], out, op))
    assert list(node_types(graph)) == [KERNEL_NODE]
    values = np.zeros(COUNT, "f4")
    for place in (3, 0):
        values[place] = 10 - place
        x.set(values)
        gpu.synchronize()
        graph.launch(stream)
        assert gpu.read(stream, out) == pytest.approx(getattr(np, op)(values[items].astype("f8")), rel=1e-9)


def test_a_graph_outlives_its_plan_and_its_stream(gpu):
    x, out, other = gpu.array(np.ones(COUNT)), gpu.array([-1]), gpu.side_stream()
    graph = gpu.capture(gpu.side_stream(), sp.prepare(x, out, h_init=5))
    graph.launch(other)
    assert gpu.read(other, out) == COUNT + 5


def test_replays_overlap_with_live_calls_and_with_each_other(gpu):
    rounds, first = 200, gpu.side_stream()
    inputs = [gpu.array(np.full(COUNT, value)) for value in (1, 2, 3)]
    outputs = [gpu.array(np.zeros(rounds)) for _ in inputs]

    def calls(k):
        for i in range(rounds):
            sp.reduce_into(inputs[k], outputs[k][i : i + 1], stream=first)

    calls(0)
    gpu.fill(first, outputs[0], 0)
    graphs = [(gpu.capture(first, lambda k=k: calls(k)), gpu.side_stream()) for k in (1, 2)]
    stop = gpu.spin(first, 0.5)
    opened = first.record()
    calls(0)
    for graph, stream in graphs:
        stream.wait_event(opened)
        graph.launch(stream)
    stop()
    gpu.synchronize()
    assert [set(out.get().tolist()) for out in outputs] == [{COUNT}, {2 * COUNT}, {3 * COUNT}]


@pytest.mark.parametrize("count", [2**17 + 5, 2**23 + 5], ids=["few blocks", "a full grid"])
@pytest.mark.parametrize("kind", ["plain", "strided", "exact", "custom"])
def test_instances_of_one_graph_run_at_once(gpu, kind, count):
    calls, random = 50, np.random.default_rng(7)
    step = 2 if kind == "strided" else 1
    op = "sum"
    if kind == "custom":
        op = sp.CustomOp("__device__ double add(double a, double b) { return a + b; }", "add")
    x, out = gpu.array(np.zeros(count), "f8"), gpu.array(np.zeros(calls), "f8")
    streams = [gpu.side_stream() for _ in range(4)]
    seen = [gpu.array(np.zeros(calls), "f8") for _ in streams]

    def reduce_to(places):
        for i in range(places):
            sp.reduce_into(x[::step], out[i : i + 1], op, exact=kind == "exact", stream=streams[0])

    reduce_to(1)
    gpu.synchronize()
    graph = gpu.capture(streams[0], lambda: reduce_to(calls))
    with copies_of(graph) as launches:
        # New items show a stale partial result, and the last, lone launch any damage that stays.
        for together in (4, 4, 3, 2, 1):
            values = random.random(count)
            x.set(values)
            gpu.synchronize()
            reduce_to(1)
            uncaptured = gpu.read(streams[0], out)
            assert uncaptured == pytest.approx(values[::step].sum(), rel=1e-12)
            out.set(np.zeros(calls))
            gpu.synchronize()

            gpu.spin(streams[0])
            opened = streams[0].record()
            for launch, stream, copy in zip(launches[:together], streams, seen, strict=False):
                stream.wait_event(opened)
                launch(stream)
                copy.data.copy_from_device_async(out.data, out.nbytes, stream)
            gpu.synchronize()
            assert [set(copy.get().tolist()) for copy in seen[:together]] == [{uncaptured}] * together


def test_another_threads_first_calls_leave_a_capture_valid(gpu):
    x, out, stream = gpu.array(np.ones(COUNT)), gpu.array([0, 0]), gpu.side_stream()
    others = [gpu.side_stream() for _ in range(40)]

    def live_calls():
        for other in others:
            sp.reduce_into(x, out[1:], "norm1", stream=other)

    def captured():
        sp.reduce_into(x, out[:1])
        with ThreadPoolExecutor(1) as pool:
            pool.submit(live_calls).result()

    gpu.capture(stream, captured).launch(stream)
    gpu.synchronize()
    assert out.get().tolist() == [COUNT, COUNT]


def test_watches_of_a_streams_earlier_work_leave_its_capture_valid(gpu):
    x, out, stream = gpu.array(np.ones(COUNT)), gpu.array([0]), gpu.side_stream()
    stops, woken = [], threading.Semaphore(0)
    for _ in range(3):
        stops.append(gpu.spin(stream, gpu.HOLD_SECONDS))
        sp.as_stream(stream).record().add_done_callback(lambda _: woken.release())

    def captured():
        sp.reduce_into(x, out)
        for stop in stops:
            assert not woken.acquire(timeout=HEAD_START)
            stop()
            assert woken.acquire(timeout=PATIENCE)

    gpu.capture(stream, captured).launch(stream)
    assert gpu.read(stream, out) == COUNT


def test_destroyed_graphs_give_their_scratch_back(gpu):
    x, out, stream = gpu.array(np.ones(COUNT)), gpu.array([0]), gpu.side_stream()

    def many_graphs():
        for _ in range(100):
            gpu.capture(stream, lambda: [sp.reduce_into(x, out) for _ in range(4)]).launch(stream)
            stream.synchronize()
        time.sleep(0.02)  # the driver releases a graph's objects from a thread of its own
        return gpu.free_bytes()

    def growth():
        before = many_graphs()
        many_graphs()
        return before - many_graphs()

    # Other processes may allocate on the GPU meanwhile, but not every time. A leak would take 12 MiB.
    assert any(growth() <= 2**22 for _ in range(20))
    assert gpu.peek(out) == COUNT


def test_pytorch_graphs(gpu):
    torch = pytest.importorskip("torch")
    x = gpu.array(np.ones(COUNT))
    tensor, graph = torch.from_dlpack(x), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = sp.reduce(tensor)
    gpu.fill(cupy.cuda.Stream.null, x, 2)
    graph.replay()
    assert result.item() == 2 * COUNT
