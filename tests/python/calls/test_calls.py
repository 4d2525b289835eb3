"""The arguments of reduce, reduce_into and prepare, on NumPy's arrays."""

import re
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import streampol as sp

from support.build import REPOSITORY


def test_op_has_every_op_of_the_header():
    header = (REPOSITORY / "include" / "streampol.h").read_text()
    assert [op.name for op in sp.Op] == re.findall(r"STREAMPOL_OP_([A-Z]\w+) =", header)
    assert all(op == str(op) == op.name.lower() for op in sp.Op)
    assert sp.reduce(np.arange(4), sp.Op.MAX) == 3


@pytest.mark.parametrize(("op", "error"), [("sum\0", ValueError), ("sümme", ValueError), (0, TypeError)])
def test_bad_ops(op, error):
    with pytest.raises(error, match="op"):
        sp.reduce(np.ones(2), op)


@pytest.mark.parametrize("dtype", ["float32", "f4", "single", np.float32, np.dtype("f4"), float, complex])
def test_dtype_as_numpy_spells_it(dtype):
    result = sp.reduce(np.ones((2, 3), "i2"), dtype=dtype, keepdims=True)
    assert (type(result), result.dtype, result.tolist()) == (np.ndarray, np.dtype(dtype), [[6]])


@pytest.mark.parametrize("dtype", ["no such type", object, "U3", np.longdouble, np.dtype(">f4"), 4])
def test_bad_dtypes(dtype):
    with pytest.raises(TypeError):
        sp.reduce(np.ones(2), dtype=dtype)


def test_bfloat16():
    result = sp.reduce(np.array([1.5, 2, -8], ml_dtypes.bfloat16)[::-1], "min")
    assert (result.dtype, result) == (ml_dtypes.bfloat16, -8)


@pytest.mark.parametrize("scalar", [np.int8(-3), np.float64(2.5), np.True_, ml_dtypes.bfloat16(3)], ids=repr)
def test_numpy_scalars_are_inputs_only(scalar):
    assert sp.reduce(scalar, "max") == scalar
    with pytest.raises(ValueError, match="read-only"):
        sp.reduce_into(np.array([scalar]), scalar, "max")


def test_subclasses(tmp_path):
    mapped = np.memmap(tmp_path / "items", "i8", "w+", shape=3)
    mapped[:] = 4, 5, 0
    sp.reduce_into(mapped[:2], mapped[2:])
    assert mapped.tolist() == [4, 5, 9]


@pytest.mark.parametrize(
    ("x", "error", "words"),
    [
        (np.ones(2, "M8[s]"), TypeError, "datetime64"),
        (np.ones(2, np.longdouble), TypeError, "not supported"),
        (np.ones(2, ml_dtypes.float8_e5m2fnuz), TypeError, "float8"),
    ],
)
def test_arrays_that_would_be_misread(x, error, words):
    with pytest.raises(error, match=words):
        sp.reduce(x)


def test_the_stride_of_a_single_item_does_not_matter():
    assert sp.reduce(np.array([(7, 1)], "i4,i2")["f0"]) == 7


@pytest.mark.parametrize(
    ("dtype", "h_init"),
    [
        ("i8", True),
        ("i8", 2**62 + 1),
        ("u8", 2**64 - 1),
        ("f8", 10**30),
        ("f8", 0.1),
        ("c16", 1 - 2j),
        ("f8", np.float16(0.5)),
        ("i8", np.array([[1, -5]], "i1")[:, 1]),
        ("i8", memoryview(b"\7")),
    ],
)
def test_h_init_keeps_its_value(dtype, h_init):
    assert sp.reduce(np.zeros(2, dtype), h_init=h_init) == np.asarray(h_init).astype(dtype).item()


@pytest.mark.parametrize(
    ("keywords", "error"),
    [
        ({"h_init": 0.5}, TypeError),
        ({"h_init": 2**63}, ValueError),
        ({"h_init": 2**64}, ValueError),
        ({"h_init": -(2**63) - 1}, ValueError),
        ({"h_init": "1"}, TypeError),
        ({"h_init": np.ones(2, "i8")}, ValueError),
        ({"h_init": np.ones(0, "i8")}, ValueError),
        ({"h_init": np.ma.masked}, TypeError),
        ({"num_items": 1.0}, TypeError),
        ({"num_items": -1}, ValueError),
        ({"num_items": 2**64 + 1}, ValueError),
        ({"ddof": "1"}, TypeError),
    ],
    ids=str,
)
def test_a_bad_keyword_is_named(keywords, error):
    out = np.array(99)
    with pytest.raises(error, match=next(iter(keywords))):
        sp.reduce_into(np.arange(3), out, **keywords)
    assert out == 99


def test_a_plan_reads_the_input_anew_and_h_init_once():
    x, out, h_init = np.arange(4), np.array(-1), np.array(100)
    run = sp.prepare(x, out, h_init=h_init)
    assert out == -1
    x[0] = h_init[...] = 10
    run()
    assert out == 116


def test_a_plan_follows_an_input_that_is_resized_in_place():
    x, out = bytearray(b"\1\2"), np.array(0, "u8")
    run = sp.prepare(x, out)
    for _ in range(3):
        x.extend(b"\3" * 100_000)
        run()
        assert out == sum(x)
    del x[1:]
    run()
    assert out == 1


def test_a_plan_refuses_an_output_that_has_changed():
    out = np.zeros(1)
    run = sp.prepare(np.ones(3), out)
    out.resize(2, refcheck=False)
    with pytest.raises(ValueError, match="2 items"):
        run()
    out.resize(1, refcheck=False)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        run()
    assert out[0] == 0


def test_threads_share_layouts_but_not_addresses():
    def sums(value):
        x = np.full(3000, value)
        return [sp.reduce(x[:count]).item() for count in range(3000)]  # More shapes than are cached.

    with ThreadPoolExecutor(4) as pool:
        for value, found in enumerate(pool.map(sums, range(4))):
            assert found == [value * count for count in range(3000)]
