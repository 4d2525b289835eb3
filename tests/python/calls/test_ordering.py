"""Calls are ordered with their operands' producers, both ways, and never make the host wait."""

import time

import numpy as np
import pytest
import streampol as sp
from streampol.testing import delay

from support import dlpack
from support.build import run_python
from support.producers import InterfaceArray, StreamHandle
from support.races import on_new_thread

pytestmark = pytest.mark.gpu

# In the control the producer names no stream, so nothing orders the two and the race must show.
with_control = pytest.mark.parametrize("names_stream", [True, False], ids=["ordered", "control"])


def produced_on(stream, x, names_stream=True):
    return InterfaceArray(x.data.ptr, x, stream.ptr if names_stream else None)


def let_unordered_work_finish():
    time.sleep(0.03)


@with_control
@pytest.mark.parametrize("planned", [False, True])
def test_the_call_waits_for_the_inputs_producer(gpu, names_stream, planned):
    producer, consumer = gpu.side_stream(), gpu.side_stream()
    x, out = gpu.array(np.zeros(1024)), gpu.array([-1])
    operand = produced_on(producer, x, names_stream)
    run = sp.prepare(operand, out) if planned else lambda stream: sp.reduce_into(operand, out, stream=stream)
    with gpu.held(producer):
        gpu.fill(producer, x, 1)
        run(stream=consumer)
        let_unordered_work_finish()
    assert gpu.read(consumer, out) == (1024 if names_stream else 0)


@with_control
def test_the_inputs_producer_waits_for_the_call(gpu, names_stream):
    producer, consumer = gpu.side_stream(), gpu.side_stream()
    x, out = gpu.array(np.ones(1024)), gpu.array([-1])
    with gpu.held(consumer):
        sp.reduce_into(produced_on(producer, x, names_stream), out, stream=consumer)
        gpu.fill(producer, x, 7)
        let_unordered_work_finish()
    assert gpu.read(consumer, out) == (1024 if names_stream else 7168)


@with_control
def test_the_call_waits_for_the_outputs_producer(gpu, names_stream):
    producer, consumer = gpu.side_stream(), gpu.side_stream()
    x, out = gpu.array(np.ones(1024)), gpu.array([-1])
    with gpu.held(producer):
        gpu.fill(producer, out, 5)
        sp.reduce_into(x, produced_on(producer, out, names_stream), stream=consumer)
        let_unordered_work_finish()
    gpu.synchronize()
    assert gpu.peek(out) == (1024 if names_stream else 5)


@with_control
def test_the_outputs_producer_waits_for_the_call(gpu, names_stream):
    producer, consumer = gpu.side_stream(), gpu.side_stream()
    x, out = gpu.array(np.ones(1024)), gpu.array([-1])
    gpu.spin(consumer)
    sp.reduce_into(x, produced_on(producer, out, names_stream), stream=consumer)
    assert gpu.read(producer, out) == (1024 if names_stream else -1)


def test_a_dlpack_producer_orders_its_work_before_the_call(gpu):
    class OnlyDLPack:
        def __dlpack__(self, **options):
            with producer:
                return x.__dlpack__(**options)

        def __dlpack_device__(self):
            return x.__dlpack_device__()

    producer, consumer = gpu.side_stream(), gpu.side_stream()
    x, out = gpu.array(np.zeros(1024)), gpu.array([-1])
    with gpu.held(producer):
        gpu.fill(producer, x, 1)
        sp.reduce_into(OnlyDLPack(), out, stream=consumer)
        let_unordered_work_finish()
    assert gpu.read(consumer, out) == 1024


def test_an_output_of_another_library_is_ordered_with_that_librarys_stream(gpu):
    torch = pytest.importorskip("torch")
    x, out = gpu.array(np.ones(1024)), gpu.array([-1])
    tensor, pytorchs = torch.from_dlpack(out), torch.cuda.Stream()
    gpu.synchronize()
    with gpu.side_stream() as cupys, torch.cuda.stream(pytorchs):
        gpu.spin(cupys)
        sp.reduce_into(x, tensor)
        assert gpu.read(pytorchs, out) == 1024


@pytest.mark.parametrize(("handle", "told"), [(0, 1), (1, 1), (2, 2)])
def test_a_dlpack_producer_is_never_told_stream_zero(gpu, handle, told):
    x, out = gpu.array([1, 2, 3]), gpu.array([-1])
    producer = dlpack.DLPackArray(x.data.ptr, np.empty(3, "f4"), (dlpack.CUDA, x.device.id), x)
    sp.reduce_into(producer, out, stream=StreamHandle(handle))
    assert gpu.read(StreamHandle(handle), out) == 6
    assert set(producer.consumer_streams) == {told}


def test_no_call_waits_for_the_gpu(gpu):
    x, out, stream = gpu.array(np.ones(2**20)), gpu.array([-1]), gpu.side_stream()
    with stream:
        sp.reduce(x)  # CuPy's pool now has a block for this stream
    gpu.synchronize()
    with gpu.held(stream), stream:
        sp.reduce_into(x, out, h_init=np.array([1], "f4"))
        sp.prepare(x, out, h_init=2)()
        result = sp.reduce(x)
        borrowed = sp.as_stream(stream)
        event = borrowed.record()
        sp.Stream("cuda").wait(event)
        assert not borrowed.query()
        assert not event.query()
    event.synchronize()
    assert (gpu.peek(out), gpu.peek(result)) == (2**20 + 2, 2**20)


@pytest.mark.parametrize("wait", ["stream", "event", "control"])
def test_one_stream_waits_for_another(gpu, wait):
    first, second = sp.Stream("cuda"), sp.Stream("cuda")
    x, out = gpu.array(np.zeros(1024)), gpu.array([-1])
    with gpu.held(first):
        gpu.fill(first, x, 1)
        if wait != "control":
            second.wait(first if wait == "stream" else first.record())
        sp.reduce_into(x, out, stream=second)
        let_unordered_work_finish()
    second.synchronize()
    assert gpu.peek(out) == (0 if wait == "control" else 1024)


def test_a_host_stream_waits_for_a_gpu_stream(gpu):
    producer, host, seen = sp.Stream("cuda"), sp.Stream("cpu"), []
    with gpu.held(producer):
        host.wait(producer)
        host.submit(lambda: seen.append("ran"))
        let_unordered_work_finish()
        assert seen == []
    host.synchronize()
    assert seen == ["ran"]


@pytest.mark.parametrize("call", [lambda wait: wait(), on_new_thread], ids=["main thread", "another"])
def test_waiting_for_the_legacy_stream_waits_for_the_policys_too(gpu, call):
    """The driver's manual does not say that its own call does."""
    stream, legacy = sp.current_stream(), sp.as_stream(StreamHandle(1))
    delay(stream, 0.3)
    event = stream.record()
    call(legacy.synchronize)
    assert event.query()


def test_a_queued_upload_has_read_its_source_before_that_is_freed():
    """The driver's manual does not promise it. MALLOC_PERTURB_ overwrites what is freed."""
    output = run_python(
        """
        import cupy, numpy as np, streampol as sp
        from streampol.testing import delay
        for count in (1, 1, 100, 10_000):  # The first loads the kernels, which waits for the GPU.
            sums = sp.Accumulator((count,), "cuda")
            sums.add(np.ones((3, count)), axis=0)
            delay(sp.current_stream(), 0.2)
            print(bool((sums.result() == 3).all()))
        """,
        MALLOC_PERTURB_="165",
    )
    assert output.split() == ["True"] * 4
