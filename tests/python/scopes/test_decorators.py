"""A decorated function of any kind has the scope exactly while its body runs."""

import asyncio
import contextlib
import gc
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import streampol as sp

from support.races import PATIENCE, on_new_thread

any_runner = pytest.mark.parametrize("runner", [sp.run, asyncio.run], ids=["known", "unknown"])


def function(x, *, y=1):
    """Its words."""


def generator(x, *, y=1):
    yield


async def coroutine(x, *, y=1):
    pass


async def async_generator(x, *, y=1):
    yield


@pytest.mark.parametrize("original", [function, generator, coroutine, async_generator])
def test_the_function_keeps_its_kind_and_its_description(original):
    decorated = sp.ptds()(original)
    for ask in (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction):
        assert ask(decorated) == ask(original)
    assert (decorated.__name__, decorated.__doc__) == (original.__name__, original.__doc__)
    assert inspect.signature(decorated) == inspect.signature(original)


def test_methods():
    stream = sp.Stream()

    class Model:
        plain = sp.scope(stream)(lambda self: (self, sp.current_stream()))
        of_class = sp.scope(stream)(classmethod(lambda cls: (cls, sp.current_stream())))
        static = sp.scope(stream)(staticmethod(sp.current_stream))

    model = Model()
    assert (model.plain(), model.of_class(), model.static()) == ((model, stream), (Model, stream), stream)


@pytest.mark.parametrize("kind", [sp.scope, sp.ptds])
def test_one_decorator_serves_threads_and_recursion(kind):
    at_the_bottom = threading.Barrier(4, timeout=PATIENCE)

    @kind()
    def descend(depth):
        before = sp.current_stream().id
        if depth == 0:
            at_the_bottom.wait()
        found = descend(depth - 1) if depth else set()
        return found | {before, sp.current_stream().id}

    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(descend, [3, 10, 30, 0]))
    assert [len(each) for each in ids] == [1] * 4
    assert len(set.union(*ids)) == 4


def test_a_generator_has_its_scopes_only_while_it_runs():
    callers, own, inner, seen = sp.current_stream(), sp.Stream(), sp.Stream(), []

    @sp.scope(own)
    def steps():
        seen.append((yield sp.current_stream()))
        with sp.scope(inner):
            with contextlib.suppress(KeyError):
                yield sp.current_stream()
            yield sp.current_stream()
        return sp.current_stream()

    running = steps()
    assert (next(running), sp.current_stream()) == (own, callers)
    assert (running.send("sent"), sp.current_stream()) == (inner, callers)
    assert (running.throw(KeyError()), sp.current_stream()) == (inner, callers)
    with pytest.raises(StopIteration) as end:
        next(running)
    assert (end.value.value, seen) == (own, ["sent"])


@pytest.mark.parametrize("how", ["closed", "dropped"])
def test_a_generator_cleans_up_in_its_scope(how):
    own, seen = sp.Stream(), []

    @sp.scope(own)
    def steps():
        try:
            yield
        finally:
            seen.append(sp.current_stream())

    running = steps()
    next(running)
    if how == "closed":
        running.close()
    del running
    assert seen == [own]


@pytest.mark.parametrize("kind", [sp.scope, sp.ptds])
def test_a_generators_work_stays_in_order_across_threads(race, kind):
    @kind()
    def steps():
        yield race.write(sp.current_stream())
        yield race.read(sp.current_stream())

    running = steps()
    next(running)
    on_new_thread(lambda: list(running))
    race.judge(is_ordered=True)


def test_each_step_of_a_generator_is_ordered_with_its_caller(race):
    @sp.scope(sp.Stream())
    def steps():
        yield
        yield race.write(sp.current_stream())

    running = steps()
    next(running)
    with sp.scope(sp.Stream()) as callers:
        next(running)
        race.read(callers)
    race.judge(is_ordered=True)


@any_runner
def test_a_coroutine_keeps_its_stream_across_await_in_any_task(runner):
    async def body():
        before = sp.current_stream()
        await asyncio.sleep(0)
        return before, sp.current_stream()

    async def main():
        return await asyncio.gather(*(sp.scope(stream)(body)() for stream in streams), body())

    streams, policy = [sp.Stream() for _ in range(3)], sp.current_stream()
    assert runner(main()) == [(stream, stream) for stream in [*streams, policy]]


@any_runner
def test_an_async_generator_has_its_scope_only_while_it_runs(runner):
    own, callers, seen = sp.Stream(), sp.current_stream(), []

    @sp.scope(own)
    async def steps():
        try:
            await asyncio.sleep(0)
            seen.append((yield sp.current_stream()))
            with contextlib.suppress(KeyError):
                yield sp.current_stream()
            yield sp.current_stream()
        finally:
            await asyncio.sleep(0)
            seen.append(sp.current_stream())

    async def main():
        running = steps()
        assert (await anext(running), sp.current_stream()) == (own, callers)
        assert await running.asend("sent") == await running.athrow(KeyError()) == own
        assert [stream async for stream in steps()] == [own] * 3
        return running  # The loop closes it.

    runner(main())
    assert seen == ["sent", None, own, own]


def test_an_abandoned_coroutine_does_not_end_another_block_of_its_decorator():
    scope = sp.scope(sp.Stream())

    @scope
    async def abandoned():
        await asyncio.sleep(0)

    cycle = [abandoned()]
    cycle.append(cycle)
    cycle[0].send(None)
    with scope as stream:
        del cycle
        gc.collect()
        assert sp.current_stream() == stream
