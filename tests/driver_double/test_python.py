"""Runs the Python package's stream rules and scopes on the driver double."""

from pathlib import Path

import pytest

from support.double import run_on_double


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
