"""Arrays of a library that is on the legacy stream, as threads arrive. test_python.py runs this, in order."""

import contextlib
import logging
import os
import queue
import sys
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import streampol as sp
from streampol import _completion, _legacy_pool

from support import stand_ins
from support.double import OUT_OF_MEMORY
from support.frames import python_frames
from support.producers import InterfaceArray
from support.races import PATIENCE, on_new_thread
from support.stand_ins import double

cupy = sys.modules["cupy"] = stand_ins.make_cupy()


class CupyArray:
    shape, strides, dtype = (1,), (4,), np.dtype("f4")

    def __init__(self):
        self.data = SimpleNamespace(ptr=double.allocate(0, 4, False), device_id=0)


CupyArray.__module__, CupyArray.__name__, cupy.ndarray = "cupy", "ndarray", CupyArray


def reduce_and_drop(call=sp.reduce_into):
    """Returns a weak reference to the input."""
    x = CupyArray()
    call(x, CupyArray())
    return weakref.ref(x)


def through_python(x, out):
    assert "enqueue" in python_frames(sp.reduce_into, x, out, skip_nan=1)


def wait_until_dropped(references):
    deadline = time.monotonic() + PATIENCE
    while any(each() is not None for each in references):
        assert time.monotonic() < deadline
        time.sleep(0.001)


def finishes_on_a_new_thread():
    return on_new_thread(lambda: reduce_and_drop() and double.launch_is_done())


@pytest.mark.parametrize("options", [{}, {"skip_nan": 1}], ids=["plain", "through Python"])
def test_a_mark_made_just_before_a_launch_does_not_stand_for_it(options, monkeypatch):
    """The log's handler runs between the choice of the stream and the launch, as another thread may."""
    reduce_and_drop()
    marks = []
    monkeypatch.setattr(
        logging.getLogger("streampol"), "log", lambda *_: marks.append(_legacy_pool.mark_unheld())
    )
    sp.enable_logging()
    sp.reduce_into(CupyArray(), CupyArray(), **options)
    sp.disable_logging()
    assert marks and _legacy_pool.unheld


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_childs_scope_leaves_the_parents_calls_alone():
    reduce_and_drop()
    if (child := os.fork()) == 0:
        try:
            with sp.scope():
                os._exit(int(sp.reduce(b"ab")))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == sum(b"ab")


def test_a_second_thread_waits_for_the_calls_that_held_nothing():
    reduce_and_drop()
    double.hold(sp.current_stream().handle)
    assert reduce_and_drop()() is None
    assert not finishes_on_a_new_thread()
    double.release_all()


@pytest.mark.parametrize(
    "call",
    [
        sp.reduce_into,
        lambda x, out: sp.prepare(x, out)(),
        through_python,
    ],
    ids=["plain", "prepared", "through Python"],
)
def test_from_then_on_calls_hold_their_arrays_and_threads_overlap(call):
    double.hold(sp.current_stream().handle)
    inputs = [reduce_and_drop(call) for _ in range(3)]
    assert finishes_on_a_new_thread()
    assert all(each() is not None for each in inputs)
    double.release_all()
    wait_until_dropped(inputs)
    assert double.work_queued(1) == 0


def test_a_call_that_arrives_as_a_batch_ends_is_held_until_its_own_work_is_done():
    for _ in range(20):
        wait_until_dropped([reduce_and_drop()])
        double.hold(sp.current_stream().handle)
        late = reduce_and_drop()
        time.sleep(0.01)
        assert late() is not None
        double.release_all()
        wait_until_dropped([late])


def test_calls_share_the_helpers_wake_ups(monkeypatch):
    monkeypatch.setattr(_completion, "_PAUSE_SECONDS", 0.5)
    wait_until_dropped([reduce_and_drop()])
    watches = []
    monkeypatch.setattr(_legacy_pool, "when_done", lambda *each: watches.append(_completion.when_done(*each)))
    inputs = [(reduce_and_drop(), time.sleep(0.001))[0] for _ in range(50)]
    monkeypatch.setattr(_completion, "_PAUSE_SECONDS", 0)
    wait_until_dropped(inputs)
    assert 1 <= len(watches) <= 10


def begin_a_pause():
    """The helper lets go of a batch, and does not look for the next until the result is called."""
    _completion._watcher.drain()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_legacy_pool, "after_a_pause", (due := queue.SimpleQueue()).put)
        reduce_and_drop()
        return due.get(timeout=PATIENCE)


@pytest.fixture
def in_a_pause():
    resume = begin_a_pause()
    yield
    resume()


@pytest.mark.parametrize("call", [sp.reduce_into, lambda x, out: sp.prepare(x, out)(), through_python])
def test_a_batch_of_256_mib_does_not_wait_for_the_pause(call, in_a_pause):
    def reduce_100_mib(x, out):
        x.shape, x.strides = (25 << 20,), (0,)
        call(x, out)

    inputs = [reduce_and_drop(reduce_100_mib) for _ in range(4)]
    wait_until_dropped(inputs[:3])
    assert inputs[3]() is not None


def test_the_wait_at_exit_covers_a_batch_that_gathers_in_a_pause(monkeypatch):
    _completion._watcher.drain()
    monkeypatch.setattr(_completion, "_PAUSE_SECONDS", 0.2)
    wait_until_dropped([reduce_and_drop()])
    late = reduce_and_drop()
    monkeypatch.setattr(_completion, "_draining", True)
    monkeypatch.setattr(_legacy_pool, "after_a_pause", (later_pauses := []).append)
    _completion._watcher.drain()
    assert (late(), later_pauses) == (None, [])


@pytest.mark.parametrize("function", ["cuEventRecord", "cuEventQuery"])
def test_a_call_that_cannot_hold_its_arrays_waits_and_says_why(function):
    _completion._watcher.drain()
    double.forget_calls()
    double.fail(function.encode(), 0, OUT_OF_MEMORY)
    with pytest.raises(sp.CudaError, match=function):
        reduce_and_drop()
    assert double.calls(b"cuStreamSynchronize") == 1
    wait_until_dropped([reduce_and_drop()])


def test_a_failure_on_the_helper_thread_does_not_end_the_watch():
    resume = begin_a_pause()
    reduce_and_drop()
    double.fail(b"cuEventQuery", 0, OUT_OF_MEMORY)
    with pytest.raises(sp.CudaError):
        resume()
    wait_until_dropped([reduce_and_drop()])


def test_ctrl_c_strands_no_arrays(monkeypatch):
    def interrupt(keeper):
        raise KeyboardInterrupt

    _completion._watcher.drain()
    monkeypatch.setattr(_legacy_pool.Keeper, "_watch_next", interrupt)
    alive = weakref.ref(x := CupyArray())
    with contextlib.suppress(KeyboardInterrupt):
        sp.reduce_into(x, CupyArray())
    del x
    assert alive() is None


def test_a_scope_holds_nothing():
    with sp.scope() as stream:
        double.hold(stream.handle)
        assert reduce_and_drop()() is None
    double.release_all()


def test_one_threads_default_stream_does_not_release_anothers_arrays():
    def call():
        with sp.ptds():
            x = InterfaceArray(double.allocate(0, 4, False), np.empty(1, "f4"))
            sp.reduce_into(x, CupyArray())
        return weakref.ref(x)

    def call_held_up():
        double.hold(2)
        return call()

    first, second = call_held_up(), on_new_thread(call)
    wait_until_dropped([second])
    assert first() is not None
    double.release_all()
