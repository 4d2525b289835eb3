"""asyncio tasks have streams and scopes of their own."""

import asyncio
import contextvars
import sys

import numpy as np
import pytest
import streampol as sp
from streampol.testing import delay

needs_3_11 = pytest.mark.skipif(sys.version_info < (3, 11), reason="needs Python 3.11")


async def stream_across_waits():
    stream = sp.current_stream()
    await asyncio.sleep(0.001)
    assert sp.current_stream() == stream
    return stream


async def in_scope(stream):
    with sp.scope(stream):
        return await stream_across_waits()


@pytest.mark.parametrize(("policy", "count"), [("per-task", 7), ("per-thread", 1), ("single", 1)])
def test_a_task_and_its_children(run, policy, count):
    async def main():
        return {sp.current_stream(), *await asyncio.gather(*(stream_across_waits() for _ in range(6)))}

    sp.set_policy(policy)
    assert len(run(main())) == count


def test_scopes_reach_no_other_task_and_no_callback(run):
    async def main():
        with sp.scope(sp.Stream()):
            seen = asyncio.get_running_loop().create_future()
            seen.get_loop().call_soon(lambda: seen.set_result(sp.current_stream()))
            return await asyncio.gather(*map(in_scope, streams), stream_across_waits(), seen)

    streams, policy = [sp.Stream(), sp.Stream()], sp.current_stream()
    assert run(main()) == [*streams, policy, policy]


@pytest.mark.usefixtures("explicit")
def test_tasks_do_not_wait_for_each_other(run, race):
    async def read():
        race.read(sp.current_stream())

    async def main():
        race.write(sp.current_stream())
        await asyncio.create_task(read())

    sp.set_policy("per-task")
    run(main())
    race.judge(is_ordered=False)


@needs_3_11
def test_a_task_group_cancels_each_task_in_its_own_scope(run):
    streams, cleaned_up = [sp.Stream() for _ in range(3)], set()

    async def member(stream):
        with sp.scope(stream):
            try:
                await asyncio.sleep(0 if stream is streams[0] else 60)
                raise KeyError
            finally:
                cleaned_up.add(sp.current_stream())

    async def main():
        async with asyncio.TaskGroup() as group:
            for stream in streams:
                group.create_task(member(stream))

    with pytest.raises(Exception, match="TaskGroup") as caught:
        run(main())
    assert [type(error) for error in caught.value.exceptions] == [KeyError]
    assert cleaned_up == set(streams)


@pytest.mark.parametrize("ending", ["return", "raise", "cancel", "leave a scope open"])
def test_a_task_gives_its_stream_back_however_it_ends(run, ending):
    streams = set()

    async def child():
        streams.add(sp.current_stream())
        if ending == "raise":
            raise KeyError
        if ending == "cancel":
            asyncio.current_task().cancel()
        if ending == "leave a scope open":
            sp.scope().__enter__()
        await asyncio.sleep(0)

    async def main():
        # The tasks and their exceptions stay alive, and must not keep the leases.
        return [await asyncio.wait([asyncio.create_task(child())]) for _ in range(10)]

    sp.set_policy("per-task")
    for (task,), _ in run(main()):
        assert task.cancelled() == (ending == "cancel")
        assert task.cancelled() or isinstance(task.exception(), KeyError) == (ending == "raise")
    assert len(streams) == 1


def test_tasks_share_streams_past_the_limit(run, configure):
    async def main():
        return await asyncio.gather(*(stream_across_waits() for _ in range(200)))

    configure("max_streams = 4")
    sp.set_policy("per-task")
    assert len(set(run(main()))) == 4


def test_a_worker_thread_has_its_tasks_stream(run):
    @sp.scope()
    def scoped():
        return sp.current_stream()

    async def child(given):
        own = sp.current_stream()
        assert await asyncio.to_thread(sp.current_stream) == await asyncio.to_thread(scoped) == own
        with sp.scope(given):
            assert await asyncio.to_thread(sp.current_stream) == await asyncio.to_thread(scoped) == given
        return own

    async def main():
        return await asyncio.gather(*(child(sp.Stream()) for _ in range(5)))

    sp.set_policy("per-task")
    assert len(set(run(main()))) == 5


@pytest.mark.parametrize("task_has_scope", [False, True])
@pytest.mark.usefixtures("explicit")
def test_a_workers_scope_is_ordered_with_its_task(race, task_has_scope):
    @sp.scope(sp.Stream()) if task_has_scope else sp.ptds()
    def worker():
        race.write(sp.current_stream())

    async def main():
        await asyncio.to_thread(worker)
        race.read(sp.current_stream())

    sp.set_policy("per-task")
    sp.run(sp.scope()(main)() if task_has_scope else main())
    race.judge(is_ordered=True)


def test_a_workers_host_call_waits_for_its_tasks_host_stream():
    async def main():
        x, stream = np.zeros(4), sp.current_stream("cpu")
        delay(stream, 0.05)
        stream.submit(lambda: x.fill(2))
        return await asyncio.to_thread(sp.reduce, x)

    sp.set_policy("per-task")
    assert sp.run(main()) == 8


def test_a_context_that_outlives_its_task_gets_the_threads_stream():
    async def main():
        with sp.scope(sp.Stream()):
            return contextvars.copy_context()

    assert sp.run(main()).run(sp.current_stream) == sp.current_stream()


def test_install_keeps_the_loops_own_factory_and_works_once():
    made = []

    def factory(loop, coroutine, **options):
        made.append(asyncio.Task(coroutine, loop=loop, **options))
        return made[-1]

    async def main():
        asyncio.get_running_loop().set_task_factory(factory)
        sp.install()
        sp.install()
        tasks = [asyncio.create_task(in_scope(stream)) for stream in streams]
        assert made == tasks
        return await asyncio.gather(*tasks)

    streams = [sp.Stream(), sp.Stream()]
    assert asyncio.run(main()) == streams


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs Python 3.12")
def test_an_eager_task_starts_outside_its_parents_scope():
    async def main():
        with sp.scope(sp.Stream()):
            return await asyncio.create_task(stream_across_waits())

    loop = asyncio.new_event_loop()
    loop.set_task_factory(asyncio.eager_task_factory)
    sp.install(loop)
    try:
        assert loop.run_until_complete(main()) == sp.current_stream()
    finally:
        loop.close()


def test_a_known_task_still_shows_its_name_and_its_stack(run):
    async def main():
        task = asyncio.create_task(stream_across_waits(), name="named")
        await asyncio.sleep(0)
        assert "named" in repr(task) and "stream_across_waits" in repr(task)
        assert task.get_stack()[0].f_code is stream_across_waits.__code__
        await task

    run(main(), debug=True)


def test_a_scope_with_no_await_works_in_an_unknown_task(caplog):
    async def main():
        for _ in range(3):
            with sp.scope(sp.Stream()) as stream, sp.scope():
                assert sp.current_stream() == stream
            await asyncio.sleep(0)

    asyncio.run(main())
    assert caplog.text == ""


def test_a_scope_across_an_await_in_an_unknown_task_names_install(caplog):
    async def main():
        tasks = in_scope(sp.Stream()), in_scope(sp.Stream()), stream_across_waits()
        return await asyncio.gather(*tasks, return_exceptions=True)

    *errors, bystanders = asyncio.run(main())
    assert [(type(error), "sp.install" in str(error)) for error in errors] == [(RuntimeError, True)] * 2
    assert bystanders == sp.current_stream()
    assert "sp.install" in caplog.text


def test_misuse_is_named():
    async def nested():
        inner = stream_across_waits()
        with pytest.raises(RuntimeError, match=r"sp\.install"):
            sp.run(inner)
        await inner

    sp.run(nested())
    with pytest.raises(TypeError, match="needs a coroutine"):
        sp.run(nested)
    with pytest.raises(RuntimeError, match="no event loop is running"):
        sp.install()
    with pytest.raises(TypeError, match="event loop, not str"):
        sp.install("loop")
