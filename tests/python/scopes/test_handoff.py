"""`handoff`."""

import asyncio
import contextlib
import threading

import numpy as np
import pytest
import streampol as sp

from support.races import HEAD_START, PATIENCE, Payload, on_new_thread

pytestmark = pytest.mark.usefixtures("explicit")

# In the control there is no hand-off, so the race must show.
with_control = pytest.mark.parametrize("hands_off", [True, False], ids=["handoff", "control"])


def send(value, hands_off=True):
    return sp.handoff(value) if hands_off else contextlib.nullcontext(value)


@with_control
@pytest.mark.parametrize("producers", [contextlib.nullcontext, sp.scope, sp.ptds])
@pytest.mark.parametrize("consumers", [contextlib.nullcontext, sp.scope, sp.ptds])
def test_between_threads(race, producers, consumers, hands_off):
    def consume():
        with consumers(), sent as value:
            assert value is race
            race.read(sp.current_stream())

    with producers():
        race.write(sp.current_stream())
        sent = send(race, hands_off)
    on_new_thread(consume)
    race.judge(is_ordered=hands_off)


@with_control
def test_between_tasks(run, race, hands_off):
    async def consume(sent):
        with sent:
            await asyncio.sleep(0)
            race.read(sp.current_stream())

    async def main():
        race.write(sp.current_stream())
        await asyncio.create_task(consume(send(None, hands_off)))

    sp.set_policy("per-task")
    run(main())
    race.judge(is_ordered=hands_off)


@with_control
def test_after_a_ptds_scope_has_ended(race, hands_off):
    def consume():
        with sent:
            race.read(sp.current_stream())

    with sp.ptds() as stream:
        race.write(stream)
    sent = send(None, hands_off)
    on_new_thread(consume)
    race.judge(is_ordered=hands_off)


@pytest.mark.parametrize("is_inside", [True, False])
def test_only_scopes_that_open_inside_the_block_are_ordered_too(race, is_inside):
    race.write(producers := sp.Stream())
    read = sp.scope(sp.Stream(), outer="ignore")(lambda: race.read(sp.current_stream()))
    with sp.handoff(None, stream=producers):
        if is_inside:
            read()
    if not is_inside:
        read()
    race.judge(is_ordered=is_inside)


def test_later_work_of_the_producer_is_not_waited_for(race):
    with sp.scope(sp.Stream()) as stream:
        sent = sp.handoff(None)
        race.write(stream)
    with sent:
        race.read(sp.current_stream())
    race.judge(is_ordered=False)


def test_one_hand_off_serves_many_consumers(race):
    with sp.scope(sp.Stream()) as stream:
        race.write(stream)
        sent = sp.handoff(None)
    for _ in range(3):
        with sp.scope(sp.Stream()) as stream, sent, sent:
            race.read(stream)
    race.judge(is_ordered=True)


def test_many_unfinished_hand_offs_make_no_thread_wait(race):
    with sp.scope(sp.Stream()) as stream:
        race.write(stream)
        for _ in range(200):
            with sp.handoff(Payload()):
                pass
        race.read(stream)
    race.judge(is_ordered=True)


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("scope", [contextlib.nullcontext, lambda: sp.scope(sp.Stream())], ids=["no", "own"])
def test_the_value_lives_until_the_blocks_work_is_done(race, scope, fails):
    with contextlib.suppress(KeyError), sp.handoff(Payload()) as value, scope():
        race.write(sp.current_stream())
        freed = value.freed
        del value
        if fails:
            raise KeyError
    assert not freed.wait(HEAD_START)
    race.release()
    assert freed.wait(PATIENCE)


def test_so_does_a_part_that_the_block_takes_out(race):
    with sp.handoff([Payload()]) as value:
        freed = value.pop().freed
        race.write(sp.current_stream())
    assert not freed.wait(HEAD_START)
    race.release()
    assert freed.wait(PATIENCE)


def test_an_error_of_queued_work_stays_with_its_stream_and_the_value_lives_on():
    stream, may_fail, may_end = sp.Stream("cpu"), threading.Event(), threading.Event()
    with sp.scope(stream), sp.handoff(Payload()) as value:
        freed = value.freed
        del value
        stream.submit(lambda: may_fail.wait(PATIENCE))
        on_new_thread(lambda: sp.reduce_into(np.ones(2), np.empty(1), keys=np.array([0, 7]), stream=stream))
        failed = stream.record()
        stream.submit(lambda: may_end.wait(PATIENCE))
        may_fail.set()
        failed.synchronize()
    assert not freed.wait(HEAD_START)
    may_end.set()
    assert freed.wait(PATIENCE)
    with pytest.raises(sp.DeferredError, match="key"):
        stream.synchronize()
