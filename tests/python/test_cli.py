"""The streampol command."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import streampol as sp
from streampol._cli import demo_groups, demo_scopes, demo_tools, demo_whole, main

from support.build import run_python


@pytest.fixture
def run_demo(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(demo_tools, "_SECONDS_FOR_EACH_TIMING", 0)

    def run(items):
        path = tmp_path / "items.npy"
        if isinstance(items, bytes):
            path.write_bytes(items)
        elif items is not None:
            np.save(path, items)
        return main(["demo", str(path)]), *capsys.readouterr()

    return run


def command(*arguments, stdout=subprocess.PIPE, **environment):
    return subprocess.run(
        [sys.executable, "-m", "streampol", *arguments],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment},
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_has_gone_ends_the_command_quietly(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        done = command("info", stdout=pipe, PYTHONUNBUFFERED=unbuffered)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_gives_one_line(unbuffered):
    with open("/dev/full", "w") as full:
        done = command("info", stdout=full, PYTHONUNBUFFERED=unbuffered)
    assert (done.returncode, done.stderr) == (1, "streampol: [Errno 28] No space left on device\n")


def test_info_says_where_settings_came_from():
    report = json.loads(command("info", "--json", STREAMPOL_MAX_STREAMS="5").stdout)
    assert report["version"] == sp.__version__
    assert report["settings"]["max_streams"] == {"value": 5, "origin": "STREAMPOL_MAX_STREAMS"}
    assert report["settings"]["policy"] == {"value": "per-thread", "origin": "default"}


def test_info_says_why_there_is_no_gpu_and_what_setting_is_bad():
    done = command("info", CUDA_VISIBLE_DEVICES="", STREAMPOL_POLICY="all")
    rows = {line[:12].strip(): line[13:] for line in done.stdout.splitlines()}
    assert done.returncode == 1
    assert ("host-only" in rows["no GPU"]) == (rows["build"] == "host-only")
    assert "STREAMPOL_POLICY" in rows["bad setting"]


def test_config_needs_a_flag():
    assert command("config").returncode == 2


def test_the_demo_needs_no_numpy():
    output = run_python("""
        import sys
        sys.modules["numpy"] = None
        from streampol._cli import main
        sys.exit(main(["demo"]))
    """)
    assert output.count("  ok\n") == 10


def test_the_demo_notices_wrong_groups_and_jobs(monkeypatch, capsys):
    monkeypatch.setattr(demo_tools, "_SECONDS_FOR_EACH_TIMING", 0)
    monkeypatch.setattr(demo_groups, "prepare", lambda x, out, op, keys: sp.prepare(x, out, "max", keys=keys))
    monkeypatch.setattr(demo_scopes, "reduce_into", lambda *_, **__: None)
    assert main(["demo"]) == 1
    output = capsys.readouterr().out
    assert (output.count("WRONG for 1000 keys"), output.count("WRONG in 4 threads")) == (1, 2)
    assert output.count("  ok\n") == 7


@pytest.mark.parametrize(
    "items",
    [
        np.arange(12, dtype=">i2").reshape(3, 4).T,
        np.random.default_rng(0).normal(1e9, 1, 5000),
        np.random.default_rng(0).normal(0, 1, 5000).astype("f4"),
        np.array([60000, 60000], "f2"),
        np.array([3e38, 3e38, -1], "f4"),
        np.array([1, np.nan, np.inf]),
        np.array([2**63 - 1, 1]),
        np.array([1 + 2j, 3j], "c8"),
        np.array([True, False]),
        np.array(2.5),
        np.zeros((0, 3)),
    ],
    ids=lambda items: f"{items.dtype}{items.shape}",
)
def test_the_demo_takes_any_numeric_file(run_demo, items):
    status, output, _ = run_demo(items)
    assert status == 0, output
    assert output.count("  ok\n") >= 3


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_the_demo_notices_a_wrong_result(run_demo, monkeypatch, dtype):
    monkeypatch.setattr(demo_whole, "prepare", lambda x, out, op: sp.prepare(x, out, op, num_items=999))
    status, output, _ = run_demo(np.arange(1000, dtype=dtype))
    assert (status, output.count("WRONG")) == (1, 5)  # The minimum is the same.


@pytest.mark.parametrize(
    ("items", "words"),
    [
        (None, "No such file"),
        (b"", "not a .npy file"),
        (b"1,2,3\n", "not a .npy file"),
        (b"\x93NUMPY\x01\x00\x76\x00{'descr'", "header"),
        (np.array([{}]), "Object arrays"),
        (np.array(["text"]), "not supported"),
    ],
)
def test_a_bad_file_gets_one_clear_line(run_demo, items, words):
    status, output, error = run_demo(items)
    assert (status, output, error.count("\n")) == (1, "", 1)
    assert "items.npy" in error
    assert words in error
