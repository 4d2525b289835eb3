"""Scopes with frameworks, two GPUs and faults. test_python.py runs this file."""

import asyncio
import collections
import os
import sys
import threading
from types import SimpleNamespace

import pytest
import streampol as sp

from support import stand_ins
from support.double import run_on_double
from support.producers import StreamHandle
from support.races import PATIENCE, on_new_thread
from support.stand_ins import double, get_device

LEGACY, PER_THREAD = 1, 2

cupy = stand_ins.make_cupy()
torch = stand_ins.make_torch(has_private_calls=os.environ.get("TORCH_CALLS") != "public")
TEST_OF_THIS_PROCESS = os.environ.get("TEST_OF_THIS_PROCESS")
if not TEST_OF_THIS_PROCESS:
    sys.modules.update(cupy=cupy, torch=torch)


def in_its_own_process(test):
    """For a test that changes its process for good. It starts with no framework imported."""

    def start(monkeypatch):
        monkeypatch.setenv("TEST_OF_THIS_PROCESS", test.__name__)
        run_on_double(f"{__file__}::{test.__name__}")

    return test if TEST_OF_THIS_PROCESS else start


@pytest.fixture(autouse=True)
def restores_everything():
    double.set_device(0)
    yield
    double.release_all()
    assert (handles(0), handles(1), get_device(), cupy.state.pushed_on) == ((0, 0), (0, 0), 0, [])


def handles(gpu=0):
    return cupy.cuda.get_current_stream(gpu).ptr, torch.cuda.current_stream(gpu).cuda_stream


@in_its_own_process
def test_a_framework_that_is_imported_inside_a_scope_joins_the_next_one():
    with sp.scope() as stream:
        sys.modules["torch"] = torch
        assert handles() == (0, 0)
        with sp.scope():
            assert handles() == (0, stream.handle)
        assert handles() == (0, 0)


@in_its_own_process
def test_a_framework_that_is_imported_inside_a_task_leaks_nothing():
    sys.modules["torch"] = torch

    async def importer():
        sys.modules["cupy"] = cupy
        (own := cupy.cuda.Stream()).use()
        with sp.scope() as stream:
            await asyncio.sleep(0)
            assert handles() == (stream.handle, stream.handle)
        assert handles() == (own.ptr, 0)

    async def bystander():
        assert handles() == (0, 0)

    async def main():
        await asyncio.gather(importer(), bystander())

    sp.run(main())


def test_a_scope_sets_both_frameworks_on_its_thread_alone():
    with sp.scope() as stream:
        assert handles() == (stream.handle, stream.handle)
        assert on_new_thread(handles) == (0, 0)


@pytest.mark.parametrize(("handle", "expected"), [(0, (0, 0)), (1, (0, 0)), (2, (2, 0))])
def test_pytorch_stays_on_its_default_stream_for_the_special_handles(handle, expected):
    with sp.scope(sp.Stream()), sp.scope(StreamHandle(handle)):
        assert handles() == expected


def test_ptds_leaves_pytorch_on_the_legacy_stream():
    with sp.scope(), sp.ptds() as stream, sp.ptds(), sp.scope():
        assert (stream.handle, *handles()) == (PER_THREAD, PER_THREAD, 0)


def test_a_nested_scope_changes_nothing():
    with sp.scope():
        double.forget_calls()
        with sp.scope():
            assert len(cupy.state.pushed_on) == 1
        assert double.calls(b"cuEventRecord") == 0


def test_a_nested_scope_takes_a_framework_back_from_a_stream_of_its_own():
    with sp.scope() as stream, cupy.cuda.Stream() as side:
        double.hold(side.ptr)
        with sp.scope(outer="order"):
            assert handles() == (stream.handle, stream.handle)
            assert double.is_held_up(stream.handle)
        assert handles() == (side.ptr, stream.handle)


def test_cupys_own_blocks_and_use_both_survive():
    (used := cupy.cuda.Stream()).use()
    with sp.scope() as stream:
        with cupy.cuda.Stream():
            pass
        assert handles()[0] == stream.handle
    assert handles()[0] == used.ptr
    cupy.cuda.Stream.null.use()


@pytest.mark.parametrize("outer", ["order", "respect", "ignore"])
@pytest.mark.usefixtures("explicit")
def test_two_frameworks_on_two_streams_of_their_own(outer):
    pytorchs = torch.cuda.Stream()
    torch.cuda.set_stream(pytorchs)
    with cupy.cuda.Stream() as cupys:
        callers = [cupys.ptr, pytorchs.cuda_stream]
        for late in callers:
            double.hold(late)
            with sp.scope(outer=outer) as stream:
                assert handles() == (stream.handle, stream.handle)
                assert (stream.handle in callers) == (outer == "respect")
                assert double.is_held_up(stream.handle) == (outer != "ignore")
                double.release_all()
                double.hold(stream.handle)
            assert [double.is_held_up(each) for each in handles()] == [outer != "ignore"] * 2
            double.release_all()
        assert list(handles()) == callers
    torch.cuda.set_stream(torch.cuda.default_stream(0))


def test_by_default_a_scope_stays_on_its_callers_stream_unless_it_is_given_one():
    with cupy.cuda.Stream() as cupys:
        for scope in (sp.scope(), sp.scope(device=0)):
            double.hold(LEGACY)  # PyTorch's work so far
            with scope:
                assert handles() == (cupys.ptr, cupys.ptr) and double.is_held_up(cupys.ptr)
                double.release_all()
        with sp.scope(sp.Stream()) as given:
            assert handles() == (given.handle, given.handle) != (cupys.ptr, cupys.ptr)


def test_a_nested_scope_starts_after_one_on_another_gpu():
    with sp.scope() as outer:
        with sp.scope(device=1) as other:
            double.hold(other.handle)
        assert not double.is_held_up(outer.handle)
        with sp.scope():
            assert double.is_held_up(outer.handle)


@pytest.mark.parametrize("named_by", ["device", "stream", "handle"])
def test_a_scope_on_another_gpu_selects_it_until_it_ends(named_by):
    scope = {
        "device": lambda: sp.scope(device=1),
        "stream": lambda: sp.scope(sp.Stream("cuda:1")),
        "handle": lambda: sp.scope(StreamHandle(double.stream_create(1, False))),
    }[named_by]()
    with sp.scope() as outer:
        with scope as inner, sp.scope() as nested:
            assert (inner.device, nested, sp.current_stream(), get_device()) == ("cuda:1", inner, inner, 1)
            assert (handles(0), handles(1)) == ((outer.handle,) * 2, (inner.handle,) * 2)
        assert (get_device(), handles(1)) == (0, (0, 0))


def test_tasks_keep_their_gpus_and_the_frameworks_own_streams():
    async def task(gpu):
        with sp.scope(device=gpu) as stream, cupy.cuda.Stream() as own:
            for _ in range(3):
                await asyncio.sleep(0)
                assert (get_device(), handles(gpu)) == (gpu, (own.ptr, stream.handle))
                assert handles(1 - gpu) == (0, 0)

    async def main():
        await asyncio.gather(*map(task, [0, 1, 1, 0]))

    sp.run(main())


def test_tasks_that_change_their_gpu_keep_their_scopes():
    async def task():
        double.set_device(1)
        with sp.scope() as stream:
            for _ in range(3):
                await asyncio.sleep(0)
                assert (get_device(), handles(1), handles(0)) == (1, (stream.handle,) * 2, (0, 0))
        assert (get_device(), handles(1)) == (1, (0, 0))
        return stream

    async def main():
        return await asyncio.gather(task(), task(), task())

    sp.set_policy("per-task")
    try:
        assert len(set(sp.run(main()))) == 3
    finally:
        sp.set_policy("per-thread")


def test_a_child_task_starts_on_its_parents_gpu():
    async def child():
        await asyncio.sleep(0)
        return get_device(), sp.current_stream().device

    async def main():
        first = asyncio.create_task(child())
        double.set_device(1)
        return await asyncio.gather(first, child())

    assert sp.run(main()) == [(0, "cuda:0"), (1, "cuda:1")]


def test_a_child_task_starts_after_its_parents_side_stream():
    async def child():
        return handles(), double.is_held_up(LEGACY)

    async def main():
        with cupy.cuda.Stream() as side:
            double.hold(side.ptr)
            return await asyncio.create_task(child())

    assert sp.run(main()) == ((0, 0), True)


def test_a_job_runs_on_its_submitters_gpu():
    with sp.Executor(1) as pool, sp.scope(device=1):
        assert pool.submit(lambda: (sp.current_stream().device, get_device())).result() == ("cuda:1", 1)


def test_a_hand_off_covers_the_frameworks_own_streams_on_both_sides():
    on_legacy = double.work_queued(LEGACY)

    def consume():
        with cupy.cuda.Stream() as consumers, sent:
            return double.is_held_up(consumers.ptr)

    with cupy.cuda.Stream() as producers:
        double.hold(producers.ptr)
        sent = sp.handoff(None)
    assert on_new_thread(consume)
    assert double.work_queued(LEGACY) == on_legacy


class Array:
    """Like CuPy's: a view names its base, but other arrays may be built on the same `data`."""

    __cuda_array_interface__ = None

    def __init__(self, base=None, data=None):
        self.base, self.data = base, data or SimpleNamespace(mem=object())


@pytest.mark.usefixtures("explicit")
@pytest.mark.parametrize(
    "unpack",
    [lambda found: found, lambda found: Array(base=found), lambda found: Array(data=found.data)],
    ids=["itself", "a view", "its memory"],
)
def test_freeing_a_jobs_memory_puts_its_makers_stream_after_its_reader(unpack):
    def job():
        return sp.current_stream(), [[[[[collections.deque([SimpleNamespace(weights=Array())])]]]]]

    with sp.Executor(1) as pool, sp.scope() as reader:
        maker, result = pool.submit(job).result()
        pool.submit(int).result()  # The worker has now let go of the first job.
        array = unpack(result[0][0][0][0][0][0].weights)
        del result
        double.hold(reader.handle)
        assert not double.is_held_up(maker.handle)
        del array
    assert double.is_held_up(maker.handle)


def test_memory_that_another_thread_frees_waits_for_its_readers_later_scope():
    with sp.Executor(1) as pool:
        maker, *held = pool.submit(lambda: (sp.current_stream(), Array())).result()
        pool.submit(int).result()
        with sp.scope() as reader:
            double.hold(reader.handle)
            assert not double.is_held_up(maker.handle)
            on_new_thread(held.clear)
            assert double.is_held_up(maker.handle)


def test_captured_work_cannot_be_handed_off_and_the_capture_survives():
    with cupy.cuda.Stream() as stream:
        double.begin_capture(stream.ptr)
        with sp.scope() as taken, pytest.raises(RuntimeError, match="CUDA graph"):
            sp.handoff(None)
        assert double.end_capture(stream.ptr) and taken.handle == stream.ptr


class Library(sp.Framework):
    def __init__(self):
        self.local, self.fails = threading.local(), False

    def get_stream(self, gpu):
        return vars(self.local).get(gpu, StreamHandle(0))

    def set_stream(self, gpu, stream):
        if self.fails:
            raise KeyError
        vars(self.local)[gpu] = stream


@in_its_own_process
def test_a_users_framework_is_switched_ordered_and_survived():
    sys.modules.update(cupy=cupy, torch=torch)
    library, own = Library(), StreamHandle(double.stream_create(0, False))
    sp.register_framework(library)
    library.set_stream(0, own)
    double.hold(own.handle)
    with sp.scope(outer="order") as stream:
        assert library.get_stream(0) == stream and double.is_held_up(stream.handle)
    assert library.get_stream(0) is own

    library.fails = True
    with pytest.raises(KeyError), sp.scope():
        pass
    library.fails = False
    assert "no scope is open" in sp.explain()


@in_its_own_process
def test_a_fault_fails_every_waiter():
    async def main():
        stream = sp.Stream("cuda:1")
        double.hold(stream.handle)
        waiters = asyncio.gather(*(stream.record() for _ in range(3)), return_exceptions=True)
        await asyncio.sleep(0.01)
        double.fault(1)
        return await asyncio.wait_for(waiters, PATIENCE)

    assert [type(error) for error in sp.run(main())] == [sp.CudaError] * 3
