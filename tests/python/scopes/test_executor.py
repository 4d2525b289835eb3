"""`Executor`. Each race has a control on a plain thread pool, where it must show."""

import asyncio
import concurrent.futures
import functools
import threading

import numpy as np
import pytest
import streampol as sp
from streampol.testing import delay

from support.races import HEAD_START, PATIENCE, Payload

pytestmark = pytest.mark.usefixtures("explicit")


@pytest.fixture(params=[sp.Executor, concurrent.futures.ThreadPoolExecutor], ids=["ours", "control"])
def pool(request):
    with request.param(max_workers=2) as made:
        yield made


def on_current_stream(action):
    return action(sp.current_stream())


def test_a_job_comes_after_its_submitters_work(race, pool):
    with sp.scope(sp.Stream()) as stream:
        race.write(stream)
        job = pool.submit(on_current_stream, race.read)
    job.result()
    race.judge(is_ordered=isinstance(pool, sp.Executor))


@pytest.mark.parametrize("way", ["result", "map", "as_completed", "shutdown", "exception"])
def test_the_caller_comes_after_the_job(race, pool, way):
    def job(_=None):
        on_current_stream(race.write)
        if way == "exception":
            raise KeyError

    if way == "result":
        pool.submit(job).result()
    elif way == "map":
        list(pool.map(job, [0]))
    elif way == "as_completed":
        next(concurrent.futures.as_completed([pool.submit(job)])).result()
    elif way == "shutdown":
        pool.submit(job)
        pool.shutdown()
    else:
        with pytest.raises(KeyError):
            pool.submit(job).result()
    on_current_stream(race.read)
    race.judge(is_ordered=isinstance(pool, sp.Executor))


def test_a_task_comes_after_a_job_that_it_awaits(run, race, pool):
    async def main():
        sp.current_stream()
        await asyncio.get_running_loop().run_in_executor(pool, on_current_stream, race.write)
        on_current_stream(race.read)

    sp.set_policy("per-task")
    run(main())
    race.judge(is_ordered=isinstance(pool, sp.Executor))


def test_a_job_comes_after_a_scope_that_its_submitter_has_ended(race, pool):
    with sp.scope() as stream:
        race.write(stream)
    pool.submit(on_current_stream, race.read).result()
    race.judge(is_ordered=isinstance(pool, sp.Executor))


def test_asyncios_other_way_to_read_a_future_orders_its_caller(race, monkeypatch):
    """Python 3.15 has this method, and `run_in_executor` calls nothing else."""
    monkeypatch.setattr(concurrent.futures.Future, "_get_snapshot", lambda _: "snapshot", raising=False)
    sp.current_stream()
    with sp.Executor(1) as pool:
        (job,), _ = concurrent.futures.wait([pool.submit(on_current_stream, race.write)])
        assert job._get_snapshot() == "snapshot"
        on_current_stream(race.read)
        race.judge(is_ordered=True)


@pytest.mark.parametrize("also_raises", [False, True])
def test_a_jobs_bad_key_comes_from_its_future_alone(also_raises):
    def job(key):
        stream = sp.current_stream("cpu")
        delay(stream, HEAD_START)
        result = sp.reduce(np.ones(2), keys=np.array([0, key]), num_keys=2, stream=stream)
        if also_raises and key == 7:
            raise KeyError
        return result

    with sp.Executor(1) as pool:
        bad, good = pool.submit(job, 7), pool.submit(job, 1)
        with pytest.raises(sp.DeferredError, match=r"keys\[1\] is 7"):
            bad.result()
        assert good.result().tolist() == [1, 1]


def test_jobs_overlap(race):
    both_run = threading.Barrier(2, timeout=PATIENCE)

    def write():
        on_current_stream(race.write)
        both_run.wait()

    def read():
        both_run.wait()
        on_current_stream(race.read)

    with sp.Executor(2) as pool:
        concurrent.futures.wait([pool.submit(write), pool.submit(read)])
        race.judge(is_ordered=False)


def test_a_job_runs_in_a_scope_with_its_arguments():
    with sp.Executor(1, thread_name_prefix="fit") as pool:
        assert "innermost scope" in pool.submit(sp.explain).result()
        assert pool.submit(dict, [(1, 2)], fn=3, self=4).result() == {1: 2, "fn": 3, "self": 4}
        assert pool.submit(threading.current_thread).result().name.startswith("fit")


@pytest.mark.parametrize("use", [len, list.clear], ids=["kept", "popped"])
@pytest.mark.parametrize("is_bound", [False, True])
def test_a_jobs_arguments_live_until_its_work_is_done(race, use, is_bound):
    argument = [Payload()]
    freed = argument[0].freed
    with sp.Executor(1) as pool:
        call = [lambda given: (use(given), on_current_stream(race.write))[1], argument]
        job = pool.submit(functools.partial(*call)) if is_bound else pool.submit(*call)
        del argument, call
    assert not freed.wait(HEAD_START)
    race.release()
    assert freed.wait(PATIENCE) and job.result() is None


def test_timeouts_and_cancelling_work_as_in_any_pool():
    gate = threading.Event()
    with sp.Executor(1) as pool:
        running, queued = pool.submit(gate.wait, PATIENCE), pool.submit(print)
        with pytest.raises(concurrent.futures.TimeoutError):
            running.result(0.01)
        assert queued.cancel()
        gate.set()
        assert running.result() is True
        with pytest.raises(concurrent.futures.CancelledError):
            queued.result()
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(print)
