"""Host streams and their events, and the lifetime of what is queued on them."""

import array
import contextlib
import queue
import threading
import weakref

import numpy as np
import pytest
import streampol as sp

from support import dlpack

PATIENCE = 20


@contextlib.contextmanager
def held(stream):
    """Work queued in the block does not start until the block ends."""
    gate = threading.Event()
    stream.submit(lambda: gate.wait(PATIENCE))
    try:
        yield
    finally:
        gate.set()


def freed(value):
    """An event that is set when `value` is freed."""
    event = threading.Event()
    weakref.finalize(value, event.set)
    return event


@pytest.fixture
def stream():
    return sp.Stream("cpu")


@pytest.fixture
def reported(monkeypatch):
    errors = queue.Queue()
    monkeypatch.setattr(threading, "excepthook", lambda report: errors.put(report.exc_value))
    return errors


def test_identity(stream):
    assert (stream.device, stream.handle) == ("cpu", None)
    assert sp.as_stream(stream) is stream
    assert len({stream, sp.current_stream("cpu"), sp.current_stream("cpu")}) == 2
    assert len({sp.Stream("cpu").id for _ in range(50)}) == 50
    with pytest.raises(TypeError, match="host stream"):
        stream.__cuda_stream__()


@pytest.mark.parametrize(
    ("device", "error"),
    [("gpu", ValueError), ("cuda:x", ValueError), (-1, ValueError), (2**40, ValueError), (0.0, TypeError)],
)
def test_bad_devices(device, error):
    for make in (sp.Stream, sp.current_stream):
        with pytest.raises(error):
            make(device)


def test_work_is_queued_and_runs_in_order(stream):
    x, out, seen = np.zeros(8), np.array(-1.0), []
    with held(stream):
        stream.submit(lambda: x.fill(2))
        sp.reduce_into(x, out, stream=stream)
        stream.submit(lambda: seen.append(out.item()))
        event = stream.record()
        assert (stream.query(), event.query(), out) == (False, False, -1)
    event.synchronize()
    assert (event.query(), seen) == (True, [16])


def test_a_call_with_no_stream_waits_for_the_current_one():
    x = np.zeros(8)
    sp.current_stream("cpu").submit(lambda: (threading.Event().wait(0.05), x.fill(2)))
    assert sp.reduce(x) == 16


@pytest.mark.parametrize("on_event", [True, False])
def test_wait(stream, on_event):
    other, ran = sp.Stream("cpu"), threading.Event()
    with held(stream):
        other.wait(stream.record() if on_event else stream)
        other.submit(ran.set)
        assert not ran.wait(0.05)
    assert ran.wait(PATIENCE)


def test_a_plan_has_a_default_stream_and_takes_another(stream):
    out, other = np.array(0.0), sp.Stream("cpu")
    run = sp.prepare(np.ones(3), out, stream=stream)
    with held(stream):
        run()
        assert out == 0
        run(other)
        other.synchronize()
        assert out == 3
        out[...] = 0
    stream.synchronize()
    assert out == 3


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("protocol", ["numpy", "buffer", "dlpack"])
def test_queued_arrays_live_until_the_work_has_run_and_no_longer(stream, protocol, planned):
    x = array.array("d", [1] * 100) if protocol == "buffer" else np.ones(100)
    gone, out = freed(x), np.array(0.0)
    if protocol == "dlpack":
        x = dlpack.DLPackArray(x.ctypes.data, x, (dlpack.CPU, 0))
    with held(stream):
        if planned:
            sp.prepare(x, out)(stream)
        else:
            sp.reduce_into(x, out, stream=stream)
        del x
        assert not gone.wait(0.02)
    assert gone.wait(PATIENCE)
    assert out == 100


def test_a_dropped_result_lives_until_it_is_written(stream):
    with held(stream):
        gone = freed(sp.reduce(np.ones(3), stream=stream))
        assert not gone.wait(0.02)
    assert gone.wait(PATIENCE)


def test_a_queued_buffer_cannot_be_resized(stream):
    x = bytearray(8)
    with held(stream):
        sp.reduce(x, stream=stream)
        with pytest.raises(BufferError):
            x.clear()


def test_work_outlives_its_stream():
    stream, ran = sp.Stream("cpu"), threading.Event()
    with held(stream):
        stream.submit(ran.set)
        del stream
    assert ran.wait(PATIENCE)


def test_callbacks_run_once_on_one_helper_thread(stream):
    calls = queue.Queue()
    with held(stream):
        events = [stream.record() for _ in range(600)]
        for event in events:
            event.add_done_callback(lambda done: calls.put((done, done.query(), threading.get_ident())))
        assert calls.empty()
    called, states, threads = zip(*(calls.get(timeout=PATIENCE) for _ in events), strict=True)
    assert (set(called), set(states)) == (set(events), {True})
    assert len(set(threads) - {threading.get_ident()}) == 1

    events[0].add_done_callback(calls.put)
    assert calls.get(timeout=PATIENCE) is events[0]


def test_exceptions_are_reported_and_work_goes_on(stream, reported):
    ran = threading.Event()
    stream.submit(lambda: 1 / 0)
    stream.record().add_done_callback(lambda _: int("x"))
    stream.record().add_done_callback(lambda _: ran.set())
    assert ran.wait(PATIENCE)
    assert [type(reported.get(timeout=PATIENCE)) for _ in range(2)] == [ZeroDivisionError, ValueError]


def test_a_stream_cannot_wait_for_itself(stream, reported):
    stream.submit(stream.synchronize)
    assert type(reported.get(timeout=PATIENCE)) is RuntimeError


def test_wrong_kinds_of_argument(stream):
    for call in (sp.Event, lambda: stream.submit(3), lambda: stream.wait(3)):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(TypeError, match="callable"):
        stream.record().add_done_callback(None)


def test_h_init_is_copied_at_the_call_but_a_list_is_read_in_the_streams_order():
    stream, x, part = sp.Stream("cpu"), np.arange(5.0), np.ones(1)
    with held(stream):
        sp.reduce_into(x, part, stream=stream)
        copied = sp.reduce(x, h_init=part, stream=stream)
        ordered = sp.reduce([part, x], stream=stream)
    stream.synchronize()
    assert (copied, ordered) == (11, 20)


def test_a_query_after_an_await_gives_a_task_the_error_of_its_own_work():
    async def request(key):
        with sp.scope(device="cpu") as stream:
            sp.reduce_into(np.ones(1), np.empty(1), keys=np.array([key]), stream=stream)
            await stream.record()
            return stream.query()

    with pytest.raises(sp.DeferredError, match="key"):
        sp.run(request(7))
    assert sp.run(request(0))
