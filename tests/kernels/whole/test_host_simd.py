"""The kernels that this processor would not pick pass the same tests."""

import json
from pathlib import Path

import pytest

from support.build import run_python

FILES = [
    "test_ops",
    "test_sizes",
    "test_special_values",
    "test_accuracy",
    "test_options",
    "test_properties",
    "test_every_shape",
    "../select/test_hard_data",
    "../select/test_results",
]
PRINT_INFO = (
    "import runpy, sys; sys.argv[1:] = ['info', '--json']; runpy.run_module('streampol', None, '__main__')"
)


def cpu_flags():
    return set(Path("/proc/cpuinfo").read_text().split())


@pytest.mark.parametrize(
    ("simd", "needs"),
    [
        ("avx512", {"avx512f", "avx512bw", "avx512dq", "avx512vl"}),
        ("avx2", {"avx2", "fma"}),
        ("portable", set()),
    ],
)
def test_every_instruction_set(simd, needs):
    if not needs <= cpu_flags():
        pytest.skip(f"no {simd} here")
    name = json.dumps(simd)
    assert name in run_python(PRINT_INFO, STREAMPOL_HOST_SIMD=simd)
    if name not in run_python(PRINT_INFO):
        paths = [str(Path(__file__).parent.joinpath(f"{file}.py").resolve()) for file in FILES]
        arguments = ["-q", "--tb=short", "-p", "no:cacheprovider", "-m", "not gpu and not huge", *paths]
        run_python(f"import pytest; raise SystemExit(pytest.main({arguments}))", STREAMPOL_HOST_SIMD=simd)
