"""These tests run on the default device: on host streams in CI, and behind a spinning kernel on a GPU."""

import functools
import sys

import pytest
import streampol as sp

from support.races import GpuRace, HostRace


@pytest.fixture(autouse=True)
def leaves_nothing_behind():
    sp.set_policy("per-thread")
    before = sp.current_stream()
    yield
    sp.set_policy("per-thread")
    assert sp.current_stream() == before
    assert "no scope is open" in sp.explain()


@pytest.fixture
def race(request):
    made = HostRace() if sp.current_stream().device == "cpu" else GpuRace(request.getfixturevalue("gpu"))
    yield made
    made.release()


@pytest.fixture(params=["asyncio", "uvloop"])
def run(request):
    """`sp.run`, on each kind of loop."""
    if request.param == "asyncio":
        return sp.run
    if sys.version_info < (3, 11):
        pytest.skip("loop_factory needs Python 3.11")
    return functools.partial(sp.run, loop_factory=pytest.importorskip("uvloop").new_event_loop)


@pytest.fixture
def configure(tmp_path):
    """Loads a line of settings for the length of the test."""

    def load(line):
        (tmp_path / "streampol.toml").write_text(f"[streaming]\n{line}\n")
        sp.load_config(tmp_path / "streampol.toml")

    yield load
    load("")
