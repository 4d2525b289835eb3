"""Which stream a Python call runs on, and what it is ordered with. test_python.py runs this file."""

import gc
import sys
import threading
import time
import weakref
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import streampol as sp

import support.double
from support import dlpack
from support.build import run_python
from support.double import OUT_OF_MEMORY
from support.producers import InterfaceArray, StreamHandle

LEGACY, PER_THREAD = 1, 2
ITEMS, ONE_ITEM = np.empty(2**16, "f4"), np.empty(1, "f4")

double = support.double.load()


class CupyArray:
    """As much of a CuPy array as a reader needs."""

    def __init__(self, like, device=0):
        self.shape, self.strides, self.dtype = like.shape, like.strides, like.dtype
        self.data = SimpleNamespace(ptr=double.allocate(device, like.nbytes, False), device_id=device)


CupyArray.__module__, CupyArray.__name__ = "cupy", "ndarray"
cupys_stream = SimpleNamespace(ptr=0)
cupy = SimpleNamespace(
    ndarray=CupyArray,
    cuda=SimpleNamespace(get_current_stream=lambda device=-1: cupys_stream, Stream=mock.MagicMock()),
)


@pytest.fixture(autouse=True)
def idle_gpus(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    yield
    cupys_stream.ptr = 0
    double.release_all()


def side_stream(device=0):
    return double.stream_create(device, False)


def interface(like, stream=None, device=0):
    return InterfaceArray(double.allocate(device, like.nbytes, False), like, stream)


def dlpack_array(like):
    return dlpack.DLPackArray(double.allocate(0, like.nbytes, False), like, (dlpack.CUDA, 0))


def ran_on(handle):
    return double.launch_stream_id() == double.stream_id(handle)


def test_the_argument_comes_first_and_adds_no_waits_for_cupy():
    cupys_stream.ptr, chosen = side_stream(), side_stream()
    sp.reduce_into(CupyArray(ITEMS), CupyArray(ONE_ITEM), stream=StreamHandle(chosen))
    assert ran_on(chosen)
    assert (double.work_queued(cupys_stream.ptr), double.work_queued(chosen)) == (0, 1)


def call_directly(x, out, stream):
    sp.reduce_into(x, out, stream=stream)


def call_a_plan(x, out, stream):
    sp.prepare(x, out)(stream=stream)


@pytest.mark.parametrize("call", [call_directly, call_a_plan])
@pytest.mark.parametrize("handle", [0, PER_THREAD, None])
def test_the_inputs_library_comes_next_and_its_arrays_are_not_held(call, handle):
    cupys_stream.ptr = side_stream() if handle is None else handle
    x = CupyArray(ITEMS)
    alive = weakref.ref(x)
    double.hold(cupys_stream.ptr or LEGACY)
    call(x, CupyArray(ONE_ITEM), None)
    del x
    assert ran_on(cupys_stream.ptr or LEGACY)
    assert alive() is None


def test_the_current_stream_covers_a_call_on_the_legacy_stream():
    stream = sp.current_stream()
    double.hold(LEGACY)
    sp.reduce_into(CupyArray(ITEMS), CupyArray(ONE_ITEM))
    assert not stream.query() and not stream.record().query()
    threading.Timer(0.05, double.release_all).start()
    stream.synchronize()
    assert double.launch_is_done()


def test_memory_from_the_legacy_streams_pool_is_not_reused_before_the_call():
    other = double.stream_create(0, True)
    double.hold(sp.current_stream().handle)
    sp.reduce_into(interface(ITEMS), CupyArray(ONE_ITEM))
    assert double.is_held_up(other)


def test_the_outputs_library_does_not_choose_but_is_ordered():
    cupys_stream.ptr, policy = side_stream(), sp.current_stream().handle
    double.hold(policy)
    sp.reduce_into(interface(ITEMS), CupyArray(ONE_ITEM))
    assert ran_on(policy)
    assert double.is_held_up(cupys_stream.ptr)


@pytest.mark.parametrize("make", [interface, dlpack_array, lambda like: interface(like, LEGACY)])
def test_the_policy_comes_last_and_leaves_the_legacy_stream_alone(make):
    before = double.work_queued(LEGACY)
    sp.reduce_into(make(ITEMS), make(ONE_ITEM))
    assert ran_on(sp.current_stream().handle)
    assert double.work_queued(LEGACY) == before


def produced_on(operand, producer):
    return [
        interface(like, producer if name == operand else None)
        for name, like in [("in", ITEMS), ("out", ONE_ITEM)]
    ]


@pytest.mark.parametrize("call", [call_directly, call_a_plan])
@pytest.mark.parametrize("operand", ["in", "out", "control"])
@pytest.mark.parametrize("handle", [None, LEGACY, PER_THREAD])
def test_an_operands_stream_is_ordered_both_ways(call, operand, handle):
    producer, consumer = handle or side_stream(), side_stream()
    double.hold(producer)
    call(*produced_on(operand, producer), StreamHandle(consumer))
    assert ran_on(consumer)
    assert double.launch_is_done() == (operand == "control")
    double.release_all()

    double.hold(consumer)
    call(*produced_on(operand, producer), StreamHandle(consumer))
    assert double.is_held_up(producer) == (operand != "control")


def test_a_call_on_cupys_stream_needs_no_event():
    cupys_stream.ptr = side_stream()
    double.forget_calls()
    sp.reduce_into(CupyArray(ITEMS), CupyArray(ONE_ITEM))
    assert (double.calls(b"cuLaunchKernelEx"), double.calls(b"cuEventRecord")) == (1, 0)


@pytest.mark.parametrize("handle", [0, LEGACY, PER_THREAD, None])
def test_a_dlpack_producer_is_told_the_stream_and_never_zero(handle):
    handle = side_stream() if handle is None else handle
    x, out = dlpack_array(ITEMS), dlpack_array(ONE_ITEM)
    sp.reduce_into(x, out, stream=StreamHandle(handle))
    assert x.consumer_streams == out.consumer_streams == [handle or LEGACY]
    assert ran_on(handle or LEGACY)


@pytest.mark.parametrize("make", [interface, dlpack_array])
def test_an_operand_lives_until_its_work_has_run(make):
    stream, x = side_stream(), make(ITEMS)
    alive = weakref.ref(x)
    double.hold(stream)
    sp.reduce_into(x, CupyArray(ONE_ITEM), stream=StreamHandle(stream))
    del x
    gc.collect()
    time.sleep(0.02)
    assert alive() is not None
    double.release_all()
    deadline = time.monotonic() + 30
    while alive() is not None:
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.parametrize("make", [CupyArray, dlpack_array, lambda like: interface(like, side_stream())])
def test_a_capture_is_one_node_whoever_made_the_operands(make):
    stream, x, out = side_stream(), make(ITEMS), make(ONE_ITEM)
    double.begin_capture(stream)
    sp.reduce_into(x, out, stream=StreamHandle(stream))
    assert double.graph_kernels(double.end_capture(stream)) == 1


def test_the_call_runs_on_the_gpu_that_has_the_arrays():
    sp.reduce_into(interface(ITEMS, device=1), CupyArray(ONE_ITEM, device=1))
    assert ran_on(sp.current_stream("cuda:1").handle)
    sp.reduce_into(CupyArray(ITEMS, device=1), CupyArray(ONE_ITEM, device=1), stream=StreamHandle(PER_THREAD))
    assert double.launch_device() == 1


def test_an_empty_array_goes_to_the_others_gpu():
    compute, stream = pytest.importorskip("streampol.compute"), sp.Stream("cuda:1")
    empty, out = interface(np.empty(0, "f4")), interface(ONE_ITEM, device=1)
    sp.reduce_into(empty, out, stream=stream)
    assert ran_on(stream.handle)
    compute.reduce_into(d_in=empty, d_out=out, op=compute.OpKind.PLUS, h_init=0.0, stream=stream)
    assert ran_on(stream.handle)


def test_a_handle_that_moves_to_another_gpu():
    for device in (0, 1, 0):
        stream = side_stream(device)
        sp.reduce_into(CupyArray(ITEMS, device), CupyArray(ONE_ITEM, device), stream=StreamHandle(stream))
        assert ran_on(stream)
        double.stream_destroy(stream)


def test_a_refused_call_launches_nothing():
    x, out = interface(ITEMS), interface(ONE_ITEM)
    double.forget_calls()
    for words, operands, stream in [
        ("cuda:1", (x, interface(ONE_ITEM, device=1)), None),
        ("cuda:1", (x, out), StreamHandle(side_stream(1))),
        ("cpu", (x, ONE_ITEM), None),
        ("cpu", (ITEMS, out), None),
        ("stream 0", (interface(ITEMS, stream=0), out), None),
        ("not CUDA memory", (InterfaceArray(ITEMS.ctypes.data, ITEMS), out), None),
    ]:
        with pytest.raises(ValueError, match=words):
            sp.reduce_into(*operands, stream=stream)
    assert double.calls(b"cuLaunchKernelEx") == 0


def test_a_driver_error_is_named_and_the_next_call_works():
    x, out, stream = interface(ITEMS, side_stream()), interface(ONE_ITEM), side_stream()
    for function in (b"cuEventRecord", b"cuStreamWaitEvent", b"cuLaunchKernelEx"):
        double.fail(function, 0, OUT_OF_MEMORY)
        with pytest.raises(sp.CudaError, match=f"{function.decode()}.*CUDA_ERROR_OUT_OF_MEMORY"):
            sp.reduce_into(x, out, stream=StreamHandle(stream))
    sp.reduce_into(x, out, stream=StreamHandle(stream))
    assert ran_on(stream)


USES_OF_A_STREAM = [
    lambda stream: stream.synchronize(),
    lambda stream: stream.record(),
    lambda stream: stream.handle,
    lambda stream: stream.__cuda_stream__(),
    lambda stream: sp.Stream().wait(stream),
    lambda stream: sp.reduce_into(CupyArray(ITEMS), CupyArray(ONE_ITEM), stream=stream),
    lambda stream: sp.reduce_into(interface(ITEMS), interface(ONE_ITEM), stream=stream),
    lambda stream: sp.reduce(CupyArray(ITEMS), stream=stream),
    lambda stream: sp.scope(stream).__enter__(),
    lambda stream: sp.handoff(None, stream=stream),
]


@pytest.mark.parametrize("use", USES_OF_A_STREAM)
@pytest.mark.parametrize("sign", [("is_closed", True), ("handle", 0)])
def test_a_borrowed_stream_that_its_owner_has_closed(use, sign, monkeypatch):
    monkeypatch.delitem(sys.modules, "cupy")  # The stand-in has no streams for a scope to set.
    owner = StreamHandle(side_stream())
    borrowed = sp.as_stream(owner)
    double.stream_destroy(owner.handle)
    setattr(owner, *sign)
    with pytest.raises(ValueError, match="the stream is closed"):
        use(borrowed)


def test_a_plan_whose_stream_was_closed():
    owner = StreamHandle(side_stream())
    plan = sp.prepare(CupyArray(ITEMS), CupyArray(ONE_ITEM), stream=owner)
    double.stream_destroy(owner.handle)
    owner.is_closed = True
    with pytest.raises(ValueError, match="the stream is closed"):
        plan()


@pytest.mark.parametrize(
    ("module", "name", "attribute"),
    [
        ("cupy.cuda.stream", "Stream", "ptr"),
        ("cupy.cuda.stream", "ExternalStream", "ptr"),
        ("torch.cuda.streams", "Stream", "cuda_stream"),
    ],
)
def test_a_stream_from_before_the_protocol(module, name, attribute):
    handle = side_stream()
    stream = type(name, (), {"__module__": module, attribute: handle})()
    sp.reduce_into(CupyArray(ITEMS), CupyArray(ONE_ITEM), stream=stream)
    assert ran_on(handle)


def test_cupy_whose_null_stream_is_the_per_thread_one():
    source = f"""
        import sys
        sys.path.append({str(Path(__file__).parent)!r})
        from stream_rules import *
        sys.modules["cupy"] = cupy
        for d_in in (CupyArray(ITEMS), [CupyArray(ITEMS), interface(ITEMS)]):
            sp.reduce_into(d_in, CupyArray(ONE_ITEM))
            assert ran_on(PER_THREAD)
    """
    run_python(source, CUPY_CUDA_PER_THREAD_DEFAULT_STREAM="1")


def test_a_deferred_error_is_raised_once_the_work_is_done():
    stream, x, out, offsets = sp.Stream(), interface(ITEMS), interface(ONE_ITEM), interface(np.empty(2, "i4"))
    double.spoil_offset(1, -5)
    sp.reduce_into(x, out, offsets=offsets, stream=stream)
    double.hold(stream.handle)
    threading.Timer(0.05, double.release_all).start()
    with pytest.raises(sp.DeferredError, match=r"offsets\[1\]"):
        stream.synchronize()
    assert stream.query()
