"""`explain`, the log and `streampol.testing`."""

import asyncio
import itertools
import logging
import re
import subprocess
import sys
import time

import numpy as np
import pytest
import streampol as sp
from streampol import testing

from support.build import run_python


def test_explain_names_the_stream_and_the_rule():
    x, given = np.zeros(3), sp.Stream("cpu")
    assert re.match(rf"stream {sp.current_stream('cpu').id} on cpu: .*per-thread policy", sp.explain(x))
    assert "finished on return" in sp.explain(x)
    assert sp.explain(x, given).startswith(f"stream {given.id} on cpu: the stream= argument")
    with sp.scope(given):
        assert sp.explain(x).startswith(f"stream {given.id} on cpu: the innermost scope of this thread")
    with pytest.raises(TypeError):
        sp.explain("no array")


def test_explain_in_a_task_and_its_worker():
    async def main():
        return sp.current_stream(), sp.explain(), await asyncio.to_thread(sp.explain)

    sp.set_policy("per-task")
    stream, in_task, in_worker = sp.run(main())
    assert re.match(rf"stream {stream.id} .*to this task alone", in_task)
    assert re.match(rf"stream {stream.id} .*works for a task", in_worker)


@pytest.fixture
def log(caplog):
    yield caplog
    sp.disable_logging()
    logging.getLogger("streampol").setLevel(logging.NOTSET)


def test_the_log_reaches_logging_until_it_is_disabled(log):
    sp.enable_logging()
    with sp.scope(sp.Stream(name="100% loader")) as stream:
        pass
    assert "100% loader" in log.text
    scopes = [record for record in log.records if record.getMessage().startswith("a scope")]
    assert [(record.name, record.levelname) for record in scopes] == [("streampol", "DEBUG")] * 2
    assert f"stream {stream.id} " in scopes[0].getMessage()
    log.clear()
    sp.disable_logging()
    with sp.scope():
        assert log.records == []


@pytest.mark.parametrize("level", ["INFO", logging.WARNING, logging.ERROR])
def test_a_higher_level_leaves_scopes_out(log, level):
    sp.enable_logging(level)
    with sp.scope():
        assert "a scope" not in log.text


def test_a_bad_log_level_is_named():
    with pytest.raises(ValueError, match="debug, info, warning"):
        sp.enable_logging("loud")
    with pytest.raises(TypeError, match="not bool"):
        sp.enable_logging(True)


def test_the_variable_logs_to_standard_error():
    source = "import os, streampol as sp; os.dup2(1, 2); sp.scope().__enter__()"
    assert "a scope opens" in run_python(source, STREAMPOL_LOG="debug")
    assert run_python(source, STREAMPOL_LOG="") == ""


def test_a_delay_holds_up_the_stream_and_not_the_caller():
    stream, start = sp.Stream(), time.monotonic()
    testing.delay(stream, 0.2)
    assert not stream.query()
    stream.synchronize()
    assert time.monotonic() - start >= 0.19


@pytest.mark.usefixtures("explicit")
def test_some_round_delays_each_stream_and_not_each_other():
    late_rounds = [set() for _ in range(6)]
    for round in testing.ROUNDS:
        with testing.delay_scopes(0.3, round=round):
            for rounds in late_rounds:
                with sp.scope(sp.Stream()) as stream:
                    if not stream.query():
                        rounds.add(round)
    assert all(first - second for first, second in itertools.permutations(late_rounds, 2))
    with sp.scope(sp.Stream()) as stream:
        assert stream.query()


def test_many_scopes_do_not_add_up_their_delays():
    stream = sp.Stream()
    with testing.delay_scopes(0.1):
        for _ in range(1000):
            with sp.scope(stream):
                pass
    sp.run(asyncio.wait_for(stream.record(), 20))


@pytest.mark.parametrize(("seconds", "round"), [(-1, 0), (61, 0), (float("nan"), 0), (0.1, 4)])
def test_a_bad_delay_is_refused(seconds, round):
    with pytest.raises(ValueError, match="must be"), testing.delay_scopes(seconds, round=round):
        pass


USERS_TESTS = """
import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import streampol as sp

pytest_plugins = ["streampol.testing"]
xp = pytest.importorskip("numpy" if sp.current_stream().device == "cpu" else "cupy")

def on_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()

@pytest.mark.parametrize("send", [sp.handoff, contextlib.nullcontext], ids=["right", "wrong"])
def test_pipeline(delayed_scopes, send):
    ones, total, seen = xp.ones(4), xp.zeros(1), xp.zeros(1)
    sp.reduce(ones).item()

    @sp.scope()
    def consume():
        with sent as value:
            sp.reduce_into(value, seen, stream=sp.current_stream())
        sp.current_stream().synchronize()

    with sp.scope() as stream:  # It is still open, so nothing but a hand-off orders the consumer.
        sp.reduce_into(ones, total, stream=stream)
        sent = send(total)
        on_new_thread(consume)
    stream.synchronize()
    assert seen.item() == 4
"""


def test_the_fixture_fails_a_missing_hand_off_and_passes_the_right_code(tmp_path, monkeypatch):
    (tmp_path / "test_user.py").write_text(USERS_TESTS)
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    command = [sys.executable, "-m", "pytest", "-rA", "--tb=line", "-W", "error"]
    output = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=False).stdout
    assert len(re.findall(r"^PASSED .*right", output, re.MULTILINE)) == len(testing.ROUNDS), output
    assert re.search(r"^FAILED .*wrong.*assert 0", output, re.MULTILINE), output
