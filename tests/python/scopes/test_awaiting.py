"""`await event`."""

import asyncio
import gc
import os
import selectors
import threading

import pytest
import streampol as sp
from streampol.testing import delay

from support.races import PATIENCE


def held_event(race):
    stream = sp.Stream()
    race.write(stream)
    return stream.record()


def test_the_loop_runs_others_until_the_event_is_done(run, race):
    async def main():
        event = held_event(race)
        waiters = asyncio.gather(event, asyncio.ensure_future(event))
        await asyncio.sleep(0.02)
        assert not waiters.done()
        race.release()
        await asyncio.wait_for(waiters, PATIENCE)
        assert event.query()
        await event

    run(main())
    assert race.item.item() == 1


def test_a_timeout_loses_nothing(run, race, caplog):
    async def main():
        event = held_event(race)
        patient = asyncio.ensure_future(event)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(event, 0.01)
        assert race.is_held()
        race.release()
        await asyncio.wait_for(asyncio.gather(patient, event), PATIENCE)

    run(main())
    assert (race.item.item(), caplog.text) == (1, "")


def test_a_late_stream_does_not_hold_up_the_waiters_of_another(run, race):
    async def main():
        late = asyncio.ensure_future(held_event(race))
        await asyncio.sleep(0)
        other = sp.Stream()
        delay(other, 0.01)
        await other.record()
        assert race.is_held() and not late.done()

    run(main())


def test_many_waits_need_no_threads_and_do_not_block_the_loop(run, race):
    async def main():
        stream = sp.Stream()
        delay(stream, 0.2)
        await stream.record()  # The first wait on a GPU starts the threads that all waits share.
        race.write(stream)
        before = len(os.listdir("/proc/self/task"))
        waiters = asyncio.gather(*(stream.record() for _ in range(1000)))
        await asyncio.sleep(0.01)
        assert len(os.listdir("/proc/self/task")) <= before
        assert race.is_held()
        race.release()
        await asyncio.wait_for(waiters, PATIENCE)

    run(main())


def test_waits_on_many_streams_do_not_block_the_loop(run, race):
    async def main():
        streams, event = [sp.Stream() for _ in range(100)], held_event(race)
        for stream in streams:
            stream.wait(event)
        waiters = [asyncio.ensure_future(stream.record()) for stream in streams]
        await asyncio.sleep(0.02)
        assert race.is_held() and not any(waiter.done() for waiter in waiters)
        race.release()
        await asyncio.wait_for(asyncio.gather(*waiters), PATIENCE)

    run(main())


def test_the_loop_sleeps_while_it_waits(race):
    class Counting(selectors.DefaultSelector):
        turns = 0

        def select(self, timeout=None):
            self.turns += 1
            return super().select(timeout)

    selector, event = Counting(), held_event(race)
    loop = asyncio.SelectorEventLoop(selector)
    threading.Timer(0.2, race.release).start()
    try:
        loop.run_until_complete(event)
    finally:
        loop.close()
    assert selector.turns < 8


def test_a_loop_that_closes_with_waits_pending_leaves_no_descriptor(run, race):
    async def main():
        waiter = asyncio.ensure_future(event)
        await asyncio.sleep(0)
        assert not waiter.done()

    def count_after_loops(loops):
        for _ in range(loops):
            run(main())
        gc.collect()
        return len(os.listdir("/proc/self/fd"))

    event = held_event(race)
    assert count_after_loops(1) >= count_after_loops(5)


def test_loops_on_two_threads_wait_for_one_event(race):
    async def wait():
        await asyncio.wait_for(event, PATIENCE)
        woken.append(event.query())

    event, woken = held_event(race), []
    threads = [threading.Thread(target=asyncio.run, args=(wait(),)) for _ in range(2)]
    for thread in [*threads, threading.Timer(0.03, race.release)]:
        thread.start()
    for thread in threads:
        thread.join()
    assert woken == [True, True]
