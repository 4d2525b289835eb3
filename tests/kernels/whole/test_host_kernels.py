"""What only the host can get wrong: the ends of memory, the caller's float mode and stack, early exits."""

import ctypes
import ctypes.util
import mmap
import os
import platform
import struct
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import streampol as sp

from support.build import run_python

DTYPES = ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8", "c16"]
LIBC = ctypes.CDLL(None)


def ops_for(dtype):
    kind = np.dtype(dtype).kind
    refused = {"f": ("bit_",), "c": ("bit_", "logsumexp", "median", "quantile")}.get(kind, ())
    return [op for op in sp.Op if not op.value.startswith(refused)]


def fenced_bytes(size):
    """Memory with an unreadable page on each side."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), "u1")
    for fence in (memory[:page], memory[-page:]):
        assert LIBC.mprotect(ctypes.c_void_p(fence.ctypes.data), ctypes.c_size_t(page), 0) == 0
    return memory[page:-page]


def check_reads_stay_inside():
    for dtype in DTYPES:
        memory = fenced_bytes(1 << 16).view(dtype)
        memory[:] = 1
        for count in (1, 7, 64, 65, 513):
            for step in (1, 2, 3, 4, 5, -1):
                span = (count - 1) * abs(step) + 1
                for x in (memory[:span][::step], memory[-span:][::step]):
                    for op in ops_for(dtype):
                        sp.reduce(x, op)
                    assert sp.reduce(x, "sum", skip_nan=True) == count
                    assert sp.reduce(x, "norm1", dtype="f8") == count
        for height in (1, 3, 13, 37, 100):
            for width in (2, 3, 19, 37):
                for x in (memory[: height * width], memory[-height * width :]):
                    check_matrix_is_read_inside(x.reshape(height, width))


def check_matrix_is_read_inside(x):
    rows = np.arange(len(x))
    for grouping in ({"axis": 0}, {"axis": 1}, {"offsets": np.array([0, len(x)])}, {"keys": rows % 2}):
        for op in ("sum", "prod", "var", "max"):
            for skip_nan in (False, True):
                sp.reduce(x, op, skip_nan=skip_nan, **grouping)


@pytest.mark.parametrize("simd", ["avx512", "avx2", "portable"])
def test_no_load_passes_the_ends_of_the_array(simd):
    program = f"import runpy; runpy.run_path({__file__!r})['check_reads_stay_inside']()"
    run_python(program, STREAMPOL_HOST_SIMD=simd)


@contextmanager
def mxcsr_with(bits):
    """Sets bits in the last field of x86-64's fenv_t."""
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    original, changed, after = (ctypes.create_string_buffer(32) for _ in range(3))
    libm.fegetenv(original)
    libm.fegetenv(changed)
    struct.pack_into("I", changed, 28, struct.unpack_from("I", original, 28)[0] | bits)
    libm.fesetenv(changed)
    try:
        yield
        libm.fegetenv(after)
    finally:
        libm.fesetenv(original)
    assert struct.unpack_from("I", after, 28)[0] & bits == bits


@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets x86's MXCSR")
@pytest.mark.parametrize("bits", [0x8040, 0x4000], ids=["flush to zero", "round up"])
def test_the_callers_float_mode_changes_nothing(bits):
    normal = np.random.default_rng(0).standard_normal(1 << 20).astype("f4")
    inputs = [normal, normal[:1000] * np.float32(1e-40)]

    def results():
        return [sp.reduce(x, op).tobytes() for x in inputs for op in ops_for("f4")]

    numpy_sums = [x.sum().tobytes() for x in inputs]
    expected = results()
    with mxcsr_with(bits):
        assert [x.sum().tobytes() for x in inputs] != numpy_sums
        assert results() == expected


def test_a_small_stack_is_enough():
    x = np.arange(1 << 21, dtype="c16")[::3]
    results = []
    previous = threading.stack_size(max(64 << 10, os.sysconf("SC_THREAD_STACK_MIN")))
    try:
        thread = threading.Thread(target=lambda: results.append(sp.reduce(x, "std", skip_nan=True)))
        thread.start()
    finally:
        threading.stack_size(previous)
    thread.join()
    assert results == [pytest.approx(x.std())]


@pytest.mark.parametrize("first", [0, 300_000, 3_000_000, 4_999_998])
def test_an_early_exit_keeps_the_first_index(first):
    for dtype, rest, winner in [("?", False, True), ("i1", 5, 127), ("f4", 5, np.nan)]:
        x = np.full(5_000_000, rest, dtype)
        x[first:] = winner
        assert sp.reduce(x, "argmax") == first
        transposed = x.reshape(-1, 1000).T
        assert sp.reduce(transposed, "argmax") == transposed.argmax()


def test_a_broadcast_is_not_walked():
    x = np.broadcast_to(np.array([0.5, 1.5], "f2"), (3**37, 2))
    assert sp.reduce(x, "count_nonzero") == 2 * 3**37
    assert sp.reduce(x, "var") == 0.25
    assert sp.reduce(x, "argmax") == 1
    assert sp.reduce(np.broadcast_to(np.float32(1e-38), (2**60,)), "prod") == 0
