"""Bad input gets an error of the right class that names the cause, and nothing is written."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import COMPLEXES, FLOATS, Mirror, Output, download, reduced, upload
from support.reference import BITWISE, EXTREMA


def assert_refused(xp, error, words, x, op="sum", dtype="f4", **options):
    out = Output(xp, dtype)
    operand = upload(xp, x) if type(x) is np.ndarray else x
    for call in (sp.reduce_into, sp.prepare):
        with pytest.raises(error, match=words):
            call(operand, out.array, op, **options)
    assert out.is_untouched()


def test_an_unknown_op_lists_the_known_ones(xp):
    assert_refused(xp, ValueError, "summ.*logsumexp", np.ones(4, "f4"), "summ")
    assert_refused(xp, ValueError, "op", np.ones(4, "f4"), "sum\0")
    assert_refused(xp, TypeError, "op", np.ones(4, "f4"), max)


def test_an_op_that_does_not_take_the_type(xp):
    for op in BITWISE:
        for dtype in FLOATS + COMPLEXES:
            assert_refused(xp, TypeError, op, np.ones(4, dtype), op, dtype)
    for dtype in COMPLEXES:
        assert_refused(xp, TypeError, "logsumexp", np.ones(4, dtype), "logsumexp", dtype)


@pytest.mark.parametrize(
    ("op", "item", "output"),
    [
        ("sum", "f4", "int64"),
        ("max", "f2", "uint8"),
        ("sum", "c8", "float64"),
        ("mean", "i4", "int64"),
        ("norm2", "i4", "int64"),
        ("sum", "?", "bool"),
        ("min", "i1", "bool"),
        ("argmax", "f4", "bool"),
    ],
)
def test_an_output_that_loses_the_kind(xp, op, item, output):
    assert_refused(xp, TypeError, output, np.ones(4, item), op, output)


@pytest.mark.parametrize("op", EXTREMA)
def test_no_items_and_no_identity(xp, op):
    assert_refused(xp, ValueError, op, np.ones((2, 0), "i8"), op, "i8")
    assert_refused(xp, ValueError, op, np.ones(4, "i8"), op, "i8", num_items=0)


def test_an_output_too_narrow_for_the_last_index(xp):
    for dtype, count in (("i1", 128), ("u1", 256), ("i2", 32768)):
        assert reduced(xp, upload(xp, np.arange(count)), "argmax", dtype) == count - 1
        assert_refused(xp, ValueError, "ind", np.arange(count + 1), "argmax", dtype)


def test_bad_num_items(xp):
    x = np.ones((4, 6), "f4")
    for num_items in (-1, 25, 2**63, 2**70):
        assert_refused(xp, ValueError, "num_items", x, num_items=num_items)
    for view in (x.T, x[:, :3]):
        assert_refused(xp, ValueError, "num_items", view, num_items=2)
    for num_items in (2.0, "2"):
        assert_refused(xp, TypeError, "num_items", x, num_items=num_items)


def test_bad_h_init(xp):
    x = np.ones(4, "i4")
    for h_init in (0.5, 2.0, np.float32(1), 1j, "1"):
        assert_refused(xp, TypeError, "h_init", x, "sum", "i8", h_init=h_init)
    for dtype in ("f8", "c16"):
        assert_refused(xp, TypeError, "h_init", x, "sum", dtype, h_init=1j)
    for dtype, h_init in (("i4", 2**31), ("i8", 2**63), ("i8", 2**64), ("i8", np.ones(2, "i8"))):
        assert_refused(xp, ValueError, "h_init", x, "max", dtype, h_init=h_init)
    assert_refused(xp, ValueError, "h_init", x.view("u4"), "sum", "u8", h_init=-1)


def test_bad_ddof(xp):
    assert_refused(xp, ValueError, "ddof", np.ones(4, "f4"), "var", ddof=np.nan)
    assert_refused(xp, TypeError, "ddof", np.ones(4, "f4"), "var", ddof="1")


@pytest.mark.parametrize("shape", [(0,), (2,), (1, 2)])
def test_an_output_of_another_size(xp, shape):
    memory = Mirror(xp, np.full(2, 99, "f4"))
    with pytest.raises(ValueError, match="out"):
        sp.reduce_into(upload(xp, np.ones(4, "f4")), memory.view(memory.base[: shape[-1]].reshape(shape)))
    assert download(memory[:]).tolist() == [99, 99]


@pytest.mark.parametrize(
    ("items", "output"),
    [
        (np.s_[:], lambda x: x[:1]),
        (np.s_[:], lambda x: x[-1:]),
        (np.s_[::-1], lambda x: x[:1]),
        (np.s_[::3], lambda x: x[6:7]),
        (np.s_[3:], lambda x: x[2:4].view("f8")),
        (np.s_[1::4], lambda x: x[4:6].view("f8")),
        (np.s_[::2], lambda x: x[2:3].view("f2")[1:]),
    ],
)
def test_an_output_that_shares_a_byte_with_an_item(xp, items, output):
    memory = Mirror(xp, np.arange(10, dtype="f4"))
    with pytest.raises(ValueError, match="overlap"):
        sp.reduce_into(memory[items], memory.view(output(memory.base)))
    assert download(memory[:]).tolist() == list(range(10))


def test_misaligned_operands(xp):
    memory = Mirror(xp, np.zeros(64, "u1"))
    if xp is not np:  # The host's input is copied.
        assert_refused(xp, ValueError, "align", memory.view(memory.base[1:33].view("f4")))
    with pytest.raises(ValueError, match="align"):
        sp.reduce_into(upload(xp, np.ones(4, "f4")), memory.view(memory.base[2:6].view("f4")))
    assert not download(memory[:]).any()


@pytest.mark.parametrize(
    "protocol", [None, 0, (1, 0), (0,), [0, 0, 0], (0, None), (0, 1.0), (0, "1"), "00"], ids=repr
)
def test_a_stream_that_breaks_the_protocol(xp, protocol):
    x, out = upload(xp, np.ones(4, "f4")), Output(xp, "f4")
    for member in (protocol, lambda _: protocol):
        with pytest.raises(TypeError, match="__cuda_stream__"):
            sp.reduce_into(x, out.array, stream=type("Stream", (), {"__cuda_stream__": member})())
    assert out.is_untouched()


@pytest.mark.parametrize("stream", [0, 7, "default", object()], ids=lambda stream: type(stream).__name__)
def test_a_stream_without_the_protocol(xp, stream):
    out = Output(xp, "f4")
    with pytest.raises(TypeError, match="__cuda_stream__"):
        sp.reduce_into(upload(xp, np.ones(4, "f4")), out.array, stream=stream)
    assert out.is_untouched()


@pytest.mark.parametrize("thing", [None, 3.0, "123", {}], ids=repr)
def test_an_input_that_is_no_array(thing):
    assert_refused(np, TypeError, type(thing).__name__, thing)


def test_a_read_only_output():
    out = np.full(1, 99.0)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        sp.reduce_into(np.ones(4), out)
    assert out[0] == 99


def test_33_dimensions():
    assert_refused(np, ValueError, "32", np.ones((1,) * 33, "f4"))


@pytest.mark.parametrize(
    "x",
    [
        np.ma.array([1.0, 2.0, 4.0], mask=[0, 1, 0]),
        np.array([1, 4], ">f8"),
        np.array([1, 4], np.longdouble),
        np.array([1, 4], object),
        np.array([(0, 1), (0, 4)], "f8,f8")[["f1"]]["f1"],
        np.array([(1, 9), (4, 9)], "f8,u1")["f0"],
    ],
    ids=["masked", "big-endian", "long double", "objects", "a field", "a packed field"],
)
def test_odd_arrays_are_read_rightly_or_refused(x):
    out = Output(np, "f8")
    try:
        sp.reduce_into(x, out.array)
    except (TypeError, ValueError):
        assert out.is_untouched()
    else:
        assert out.read() == 5


@pytest.mark.gpu
def test_operands_on_different_devices():
    cupy = pytest.importorskip("cupy")
    x = np.ones(4, "f4")
    assert_refused(cupy, ValueError, "cpu|host", upload(np, x).data)
    assert_refused(np, ValueError, "cuda", upload(cupy, x))
    assert_refused(cupy, ValueError, "h_init", x, h_init=upload(cupy, x[:1]))
    for xp, elsewhere in ((np, "cuda"), (cupy, "cpu")):
        out = Output(xp, "f4")
        with pytest.raises(ValueError, match="stream"):
            sp.reduce_into(upload(xp, x), out.array, stream=sp.Stream(elsewhere))
        assert out.is_untouched()
