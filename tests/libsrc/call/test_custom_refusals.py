"""Mistakes with custom ops that need no compiler to be found. Each names its cause and writes nothing."""

import ctypes
import gc
import threading
import weakref

import numpy as np
import pytest
import streampol as sp

from support.arrays import upload
from support.custom_ops import CASES, COLOR, PAIR, RANGE, SOURCE, host_functions, op_of
from support.layouts import GuardedOutput

FLOATS = np.ones(6, "f4")
COMBINE = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_float)] * 3)


@pytest.mark.parametrize(
    ("x", "dtype", "shape", "options", "error", "words"),
    [
        (np.zeros(6, RANGE), PAIR, (), {}, TypeError, "struct of 12 bytes.*transform.*struct of 16 bytes"),
        (FLOATS, RANGE, (), {}, TypeError, "float32.*transform.*struct of 12 bytes"),
        (FLOATS, "i4", (), {}, TypeError, "float32.*transform.*int32"),
        (np.zeros(6, RANGE), RANGE, (), {"h_init": 0}, TypeError, "h_init is int64.*struct of 12 bytes"),
        (
            np.zeros(6, RANGE),
            RANGE,
            (),
            {"h_init": np.zeros((), COLOR)},
            TypeError,
            "h_init is a struct of 3",
        ),
        (np.zeros(6, "V257"), "V257", (), {}, TypeError, "257 bytes"),
        (np.ones(6, "u1"), "u1", (), {"h_init": 256}, ValueError, "does not fit"),
        (np.ones(6, "i4"), "i4", (), {"h_init": 0.5}, TypeError, "h_init is float64"),
        (FLOATS[:0], "f4", (), {}, ValueError, "empty input.*h_init"),
        (FLOATS, "f4", (2,), {"offsets": np.array([0, 2, 6])}, ValueError, "needs an h_init"),
        (FLOATS, "f4", (2,), {"keys": np.zeros(6, "i4")}, ValueError, "needs an h_init"),
        (FLOATS, "f4", (), {"exact": True}, ValueError, "custom op cannot be exact"),
        (FLOATS, "f4", (), {"skip_nan": True}, ValueError, "cannot skip NaNs"),
        (FLOATS, "f4", (), {"ddof": 1}, ValueError, "ddof"),
        (FLOATS, "f4", (2,), {}, ValueError, "wrong shape"),
    ],
)
def test_bad_calls(xp, x, dtype, shape, options, error, words):
    out = GuardedOutput(xp, dtype, shape)
    op = op_of("add_floats", None, "f4" if dtype == "V257" else dtype, None)
    options = {
        name: upload(xp, each) if name in ("offsets", "keys") else each for name, each in options.items()
    }
    with pytest.raises(error, match=words):
        sp.reduce_into(upload(xp, x), out.array, op, **options)
    assert out.is_untouched()


def test_arrays_must_have_the_types_that_the_op_names(xp):
    doubles = xp.asarray(np.arange(10.0))
    assert sp.reduce(doubles, CASES["float32"].op).tolist() == 45
    with pytest.raises(TypeError, match=r"output is float64.*op is for float32"):
        sp.reduce(doubles, CASES["float32"].op, dtype="f8")
    with pytest.raises(TypeError, match=r"input is float64.*op is for float32"):
        sp.reduce(doubles, CASES["transform"].op)
    with pytest.raises(TypeError, match=r"struct of 16 bytes.*op is for a struct of 12"):
        sp.reduce(upload(xp, np.zeros(3, PAIR)), CASES["12 bytes"].op, dtype=PAIR)


def test_bad_offsets_and_keys_on_the_host():
    out = GuardedOutput(np, "f4", (2,))
    for labels in ({"offsets": np.array([0, 2, 7])}, {"keys": np.array([0, 0, 1, 1, 2, 0])}):
        with pytest.raises(ValueError, match=r"offsets\[2\] is 7|keys\[4\] is 2"):
            sp.reduce_into(FLOATS, out.array, CASES["float32"].op, h_init=0, **labels)
    assert out.is_untouched()


def test_a_custom_op_stands_alone():
    op = CASES["float32"].op
    with pytest.raises(ValueError, match="one array"):
        sp.reduce([FLOATS, FLOATS], op)
    with pytest.raises(TypeError, match="by itself"):
        sp.reduce(FLOATS, ("sum", op))


def test_structs_that_would_be_misread():
    with pytest.raises(TypeError, match="not supported"):
        sp.reduce(np.zeros(3, [("any", "O")]), CASES["12 bytes"].op)


def test_built_in_ops_take_no_structs():
    with pytest.raises(TypeError, match="only a custom op"):
        sp.reduce_into(np.zeros(3, RANGE), np.zeros(1), "sum")


def test_an_op_needs_a_function_for_the_arrays_device(xp):
    op = (
        sp.CustomOp(SOURCE, "add_floats")
        if xp is np
        else sp.CustomOp(host=host_functions().add_floats, dtype="f4")
    )
    with pytest.raises(ValueError, match="host function"):
        sp.reduce(xp.asarray(FLOATS), op)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({}, ValueError, "needs source, LTO-IR or a host function"),
        ({"source": "int x;"}, ValueError, "the name of its function"),
        ({"name": "add"}, ValueError, "its code"),
        ({"source": "int x;", "name": ""}, ValueError, "one line"),
        ({"source": "a\0b", "name": "add"}, ValueError, "null character"),
        ({"source": 5, "name": "add"}, TypeError, "must be a string"),
        ({"source": b"", "name": "add"}, ValueError, "LTO-IR is empty"),
        ({"source": "int x;", "name": "add", "link": ["text"]}, TypeError, "must be bytes"),
        ({"source": "int x;", "name": "add", "transform": "f", "host": 8}, ValueError, "transform function"),
        ({"host": lambda a, b: a + b}, TypeError, "C function pointer"),
        ({"host": 0}, ValueError, "address"),
        ({"host": 8}, TypeError, "needs dtype="),
        ({"source": b"code", "name": "add", "transform": "f", "dtype": "f4"}, TypeError, "needs item_dtype="),
        ({"source": "int x;", "name": "add", "item_dtype": "f4"}, ValueError, "has a transform"),
    ],
)
def test_bad_ops(arguments, error, words):
    with pytest.raises(error, match=words):
        sp.CustomOp(**arguments)


def test_a_queued_call_keeps_its_host_function():
    def add(a, b, result):
        result[0] = a[0] + b[0]

    stream, gate, out = sp.Stream("cpu"), threading.Event(), np.zeros(1, "f4")
    op = sp.CustomOp(host=COMBINE(add), dtype="f4")
    alive = weakref.ref(op)
    stream.submit(gate.wait)
    sp.reduce_into(FLOATS, out, op, h_init=1, stream=stream)
    del op
    gc.collect()
    was_kept = alive() is not None
    gate.set()
    stream.synchronize()
    assert was_kept and out[0] == 7


def test_an_array_of_ctypes_structures():
    class Range(ctypes.Structure):
        _fields_ = (("low", ctypes.c_float), ("high", ctypes.c_float), ("count", ctypes.c_int))

    out = Range()
    sp.reduce_into((Range * 2)((1, 2, 3), (0, 1, 4)), out, CASES["12 bytes"].op, h_init=Range(5, 5, 10))
    assert (out.low, out.high, out.count) == (0, 5, 17)
