"""With default settings, only scopes that are open at the same time are concurrent.

Each race has a control under ordering = "explicit", where it must show.
"""

import asyncio
import contextlib
import threading

import numpy as np
import pytest
import streampol as sp
from streampol.testing import delay

from support.races import HEAD_START, on_new_thread

places = pytest.mark.parametrize("place", [contextlib.nullcontext, sp.scope, sp.ptds])


@pytest.fixture(params=[True, False], ids=["default", "control"])
def is_ordered(request):
    if not request.param:
        request.getfixturevalue("explicit")
    return request.param


def write(race):
    race.write(sp.current_stream())


def read(race):
    race.read(sp.current_stream())


@places
@pytest.mark.parametrize("kind", [sp.scope, sp.ptds])
def test_later_work_comes_after_a_scope_that_has_ended(race, is_ordered, kind, place):
    def consume():
        with place():
            read(race)

    kind()(write)(race)
    on_new_thread(consume)
    race.judge(is_ordered)


@pytest.mark.parametrize("kind", [sp.scope, sp.ptds])
def test_so_does_that_of_a_scope_that_is_open(race, is_ordered, kind):
    """The read is queued with no call into streampol, as a framework's work is."""
    with kind() as stream:
        on_new_thread(lambda: sp.scope()(write)(race))
        race.read_by_hand(stream)
        race.judge(is_ordered)


@places
@pytest.mark.parametrize("call", [sp.reduce, sp.Accumulator.add], ids=["reduce", "add"])
def test_a_call_outside_any_scope_counts_as_one(race, is_ordered, call, place):
    def consume():
        with place():
            race.read(sp.current_stream())

    arguments = [race.item] if call is sp.reduce else [sp.Accumulator(), race.item]
    call(*arguments, stream=sp.current_stream())  # It loads its kernels, which may wait for the GPU.
    write(race)
    call(*arguments, stream=sp.current_stream())
    on_new_thread(consume)
    race.judge(is_ordered)


def test_so_does_a_thread_that_has_been_joined(race, is_ordered):
    with sp.scope() as stream:
        thread = threading.Thread(target=write, args=[race])
        thread.start()
        thread.join()
        race.read_by_hand(stream)
        race.judge(is_ordered)


def test_so_does_a_task(run, race, is_ordered):
    async def child():
        write(race)

    async def main():
        with sp.scope() as stream:
            await asyncio.create_task(child())
            race.read_by_hand(stream)
            race.judge(is_ordered)

    sp.set_policy("per-task")
    run(main())


@places
@pytest.mark.parametrize("policy", ["per-task", "per-thread"])
def test_a_child_task_starts_after_its_creators_work(run, race, is_ordered, policy, place):
    async def child():
        with place():
            read(race)

    async def main():
        with sp.scope(sp.Stream()):
            write(race)
            await asyncio.create_task(child())
            race.judge(is_ordered)

    sp.set_policy(policy)
    run(main())


def test_but_not_after_what_its_creator_queues_later(run, race):
    async def child():
        read(race)

    async def main():
        with sp.scope():
            task = asyncio.create_task(child())
            write(race)
            await task
            race.judge(is_ordered=False)

    sp.set_policy("per-task")
    run(main())


@pytest.mark.parametrize("worker", [read, sp.scope()(read)], ids=["no scope", "scope"])
def test_to_thread_starts_after_its_tasks_work(run, race, is_ordered, worker):
    async def main():
        write(race)
        await asyncio.to_thread(worker, race)
        race.judge(is_ordered)

    run(main())


def test_open_scopes_overlap_whatever_is_nested_in_them(race):
    with sp.scope():
        sp.scope()(write)(race)
        on_new_thread(lambda: sp.scope()(read)(race))
        race.judge(is_ordered=False)


def test_a_host_call_waits_for_a_scope_that_has_ended():
    x = np.zeros(4)
    with sp.scope(sp.Stream("cpu")) as stream:
        delay(stream, HEAD_START)
        stream.submit(lambda: x.fill(2))
    assert on_new_thread(lambda: sp.reduce(x)) == 8


def test_a_bad_key_stays_with_its_coroutine_in_a_loop_that_streampol_does_not_know():
    @sp.scope(device="cpu")
    async def request(key):
        stream = sp.current_stream("cpu")
        result = sp.reduce(np.ones(2), keys=np.array([0, key]), num_keys=2, stream=stream)
        await asyncio.sleep(HEAD_START * key)
        stream.synchronize()
        return result.tolist()

    async def main():
        return await asyncio.gather(request(7), request(1), return_exceptions=True)

    bad, good = asyncio.run(main())
    assert isinstance(bad, sp.DeferredError) and good == [1, 1]


def test_a_generators_bad_key_reaches_its_consumer():
    @sp.scope(device="cpu")
    def results():
        yield sp.reduce(np.ones(2), keys=np.array([0, 7]), num_keys=2, stream=sp.current_stream("cpu"))

    (result,) = results()
    with pytest.raises(sp.DeferredError, match="is 7"):
        sp.current_stream("cpu").synchronize()
    assert np.isnan(result).all()
