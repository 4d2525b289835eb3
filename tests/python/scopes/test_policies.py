"""Whom a policy's stream belongs to, and where a process gets its policy."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import streampol as sp

from support.races import PATIENCE, on_new_thread


def streams_of_live_threads(count):
    all_have_one = threading.Barrier(count, timeout=PATIENCE)

    def lease():
        with sp.scope() as stream:
            all_have_one.wait()
            return stream

    with ThreadPoolExecutor(count) as pool:
        return {job.result() for job in [pool.submit(lease) for _ in range(count)]}


@pytest.mark.parametrize(("policy", "count"), [("per-thread", 5), ("per-task", 5), ("single", 1)])
def test_live_threads(policy, count):
    sp.set_policy(policy)
    assert len(streams_of_live_threads(5)) == count


def test_past_the_limit_threads_share_only_the_hosts_streams(configure):
    configure("max_streams = 3")
    assert len(streams_of_live_threads(7)) == (3 if sp.current_stream().device == "cpu" else 7)


def test_a_change_of_policy_moves_no_open_scope():
    def change_inside():
        with sp.scope() as own:
            sp.set_policy("single")
            with sp.scope() as nested:
                assert nested == own == sp.current_stream()
        assert sp.current_stream() != own

    on_new_thread(change_inside)


@pytest.mark.parametrize("ordering", ["host", "explicit"])
@pytest.mark.parametrize("is_nested", [False, True])
def test_host_ordering_puts_a_scope_after_those_that_have_ended(race, configure, ordering, is_nested):
    @sp.scope()
    def produce():
        race.write(sp.current_stream())

    configure(f"ordering = '{ordering}'")
    if not is_nested:
        on_new_thread(produce)
    with sp.scope() as stream:
        if is_nested:
            on_new_thread(produce)
        with sp.scope():
            race.read(stream)
    race.judge(is_ordered=ordering == "host")


def test_host_ordering_lets_open_scopes_overlap(race, configure):
    configure("ordering = 'host'")
    with sp.scope() as stream:
        race.write(stream)
        on_new_thread(sp.scope()(lambda: race.read(sp.current_stream())))
    race.judge(is_ordered=False)


def start_process(folder, content, statements="pass", **variables):
    (folder / "streampol.toml").write_bytes(content)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STREAMPOL_")}
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path), **variables}
    command = [sys.executable, "-c", f"import streampol as sp; {statements}; print(sp.get_policy())"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "content",
    [
        "[streaming]\npolicy='single'".encode("utf-8-sig"),
        b"[streaming] # ours\r\npolicy = ' SINGLE ' # for now\r\n",
        b"title = 'app'\n\"streaming\".policy = 'single'\n[other]\npolicy = 'per-task'\n",
        b"help = '''\nstreaming.policy = 'per-task'\n'''\nstreaming = {policy = \"single\"}",
    ],
)
def test_the_file_in_the_working_directory_is_read(tmp_path, content):
    assert start_process(tmp_path, content).stdout == "single\n"


@pytest.mark.parametrize(
    ("statements", "policy"),
    [
        ("sp.load_config('streampol.toml')", "per-task"),
        ("sp.set_policy('per-thread'); sp.load_config('streampol.toml')", "per-thread"),
        ("sp.load_config('streampol.toml'); sp.set_policy('per-thread')", "per-thread"),
    ],
)
def test_a_call_beats_the_environment_which_beats_the_file(tmp_path, statements, policy):
    done = start_process(tmp_path, b"streaming.policy = 'single'", statements, STREAMPOL_POLICY="Per_Task")
    assert done.stdout == f"{policy}\n"


def test_a_bad_file_fails_the_first_scope(tmp_path):
    error = start_process(tmp_path, b"\n\nstreaming.policy = 'singel'", "sp.scope().__enter__()").stderr
    for part in ("ConfigError", "streampol.toml:3", "singel", '"single"'):
        assert part in error.splitlines()[-1]


@pytest.mark.parametrize("policy", list(sp.Policy))
@pytest.mark.parametrize("run", [asyncio.run, sp.run], ids=["unknown task", "known task"])
def test_one_callers_scopes_stay_in_order(policy, run, race):
    """Whether they are decorated coroutines, ptds() or plain, under any policy."""

    @sp.scope()
    async def write():
        await asyncio.sleep(0)
        race.write(sp.current_stream())

    async def main():
        await write()
        with sp.ptds() as stream:
            race.read(stream)

    sp.set_policy(policy)
    on_new_thread(lambda: run(main()))
    race.judge(is_ordered=True)
