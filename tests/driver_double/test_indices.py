"""Runs compiling_indices.py on the driver double."""

from pathlib import Path

from support.double import run_on_double


def test_compiling_the_checks_of_indices():
    run_on_double(Path(__file__).with_name("compiling_indices.py"))
