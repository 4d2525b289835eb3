"""Runs the Python package's stream rules and scopes on the driver double."""

from pathlib import Path

import pytest

from support.build import run_python
from support.double import run_on_double, search_path


def test_stream_rules():
    run_on_double(Path(__file__).with_name("stream_rules.py"))


@pytest.mark.parametrize("torch_calls", ["private", "public"])
def test_scope_rules(torch_calls, monkeypatch):
    monkeypatch.setenv("TORCH_CALLS", torch_calls)
    run_on_double(Path(__file__).with_name("scope_rules.py"))


def test_compiling():
    run_on_double(Path(__file__).with_name("compiling.py"))


def test_compiling_iterators_and_python_functions():
    pytest.importorskip("numba_cuda")
    run_on_double(Path(__file__).with_name("compiling_python.py"))


def test_cupy_alone():
    run_on_double(Path(__file__).with_name("cupy_alone.py"))


def test_uploads():
    run_on_double(Path(__file__).with_name("uploads.py"))


@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_scope_says_once_that_the_driver_is_too_old(device):
    source = f"""
        import ctypes, warnings, streampol as sp
        ctypes.CDLL("libcuda.so.1").double_set_version(11080)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(2):
                with sp.scope(device={device!r}) as stream:
                    print(stream.device)
        print([("too old" in str(each.message), each.filename) for each in caught])
    """
    said = [(True, "<string>")] * (device is None)
    assert run_python(source, LD_LIBRARY_PATH=search_path()) == f"cpu\ncpu\n{said}\n"
