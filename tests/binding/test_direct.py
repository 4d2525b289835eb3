"""The C shortcut in front of the calls: when it is taken, and that nobody can tell but by the time."""

import gc
import inspect
import pickle
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
import streampol as sp

from support.frames import python_frames


class Indirect(np.ndarray):
    """The shortcut takes no subclass."""


VALUES = np.array([[3, -0.0, np.nan, 1], [2, 8, 5, -4], [7, 6, 9, 0.5]], "f4")
PLAIN_CALLS = [
    ("sum", (), {"skip_nan": True}),
    (sp.Op.ARGMAX, (), {"num_items": 2}),
    ("min", (4,), {"axis": 0, "h_init": 2}),
    ("max", (3,), {"axis": -1, "h_init": 8.5, "skip_nan": True}),
    ("sum", (3, 4), {"axis": (), "h_init": np.array([[-7]], "i1")}),
    ("var", (), {"axis": (1, 0), "ddof": 1, "skip_nan": True}),
    ("std", (3,), {"axis": 1, "ddof": 0.5, "exact": False, "stream": None, "keys": None}),
    ("mean", (2, 4), {"offsets": np.array([0, 1, 3])}),
    ("prod", (2, 4), {"keys": np.array([1, -1, 1], "i2")}),
]


@pytest.mark.parametrize(("op", "shape", "options"), PLAIN_CALLS, ids=str)
def test_plain_calls_run_no_python_and_give_the_same(op, shape, options):
    general, direct, planned = (np.zeros(shape) for _ in range(3))
    assert python_frames(sp.reduce_into, VALUES.view(Indirect), general, op, **options)
    plan = sp.prepare(VALUES, planned, op, **options)
    sp.reduce_into(VALUES, np.zeros(shape), op, **options)
    assert python_frames(sp.reduce_into, VALUES, direct, op=op, **options) == []
    assert python_frames(plan) == []
    assert general.tobytes() == direct.tobytes() == planned.tobytes()
    assert general.any() or op == "argmax"


def test_lists_and_tuples_of_ops_run_no_python():
    parts, outs = [np.full((1,) * (i % 33), i) for i in range(300)], (np.zeros(1), np.zeros(1))
    for _ in range(2):  # Each call meets one more thing for the first time.
        sp.reduce_into(parts[:2], outs, ("sum", "argmax"))
    assert python_frames(sp.reduce_into, parts, outs, ("sum", "argmax")) == []
    assert outs == (sum(range(300)), 299)


def test_unusual_arguments_mean_the_same():
    x, out = np.arange(6).reshape(2, 3), np.zeros(2, "i8")
    computed_name = "".join(["ax", "is"])
    for options, right in [
        ({computed_name: 1}, [3, 12]),
        ({"axis": np.int8(1), "h_init": True, "skip_nan": 1}, [4, 13]),
        ({"axis": [1], "h_init": np.array(2, ">i8").astype("i8")[()]}, [5, 14]),
    ]:
        sp.reduce_into(x, out, **options)
        assert out.tolist() == right
    sp.reduce_into(d_out=out[:1], d_in=x)
    assert out[0] == 15


@pytest.mark.parametrize(
    ("arguments", "options"),
    [(("sum", 3), {}), (("sum",), {"op": "max"}), ((), {"axes": 0}), ((), {"d_in": VALUES}), ((None,), {})],
)
def test_calls_that_do_not_fit_the_signature(arguments, options):
    out = np.zeros(1)
    with pytest.raises(TypeError):
        sp.reduce_into(np.ones(3), out, *arguments, **options)
    assert out == 0


def test_it_looks_like_the_function_that_it_is():
    parameters = inspect.signature(sp.reduce_into).parameters
    expected = inspect.signature(sp.prepare).parameters
    assert list(parameters.values()) == [each.replace(annotation=each.empty) for each in expected.values()]
    assert sp.reduce_into.__doc__.startswith("Reduces `d_in`")
    assert pickle.loads(pickle.dumps(sp.reduce_into)) is sp.reduce_into


def test_a_plan_sees_each_change_in_place():
    x, out = np.arange(4, dtype="i4"), np.zeros(1)
    plan = sp.prepare(x, out, "max")
    x[0] = -1
    x.dtype = "u4"
    plan()
    assert out == 2**32 - 1
    x.resize(100_000, refcheck=False)
    x[:] = np.arange(100_000)
    plan()
    assert out == 99_999
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        plan()


def test_nothing_is_kept_or_leaked():
    x, out, frozen = np.ones((4, 3)), np.zeros(1), np.broadcast_to(0.0, 1)

    def calls():
        sp.reduce_into([x] * 40, (out,), ("sum",), h_init=x[0, :1])
        sp.prepare([x] * 40, out)()
        sp.reduce(x, axis=0)
        for bad in ({"d_out": frozen}, {"d_out": x}, {"d_out": out, "axis": 5}):
            with pytest.raises(ValueError):
                sp.reduce_into([x] * 40, bad.pop("d_out"), **bad)

    def in_use():
        for _ in range(50):
            calls()
        gc.collect()
        return [sys.getrefcount(each) for each in (x, out, frozen, x.dtype)], tracemalloc.get_traced_memory()[
            0
        ]

    tracemalloc.start()
    try:
        (counts_before, bytes_before), (counts, size) = in_use(), in_use()
    finally:
        tracemalloc.stop()
    assert counts == counts_before
    assert size - bytes_before < 10_000
    alive = weakref.ref(x)
    x = None
    assert alive() is None


def test_tensors():
    torch = pytest.importorskip("torch")
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        pytest.skip("this PyTorch has no C exchange API")
    x, out = torch.arange(12.0).view(3, 4)[1:, ::2], torch.zeros(2)
    for _ in range(2):  # The first call imports the adapter, and the second learns the type.
        sp.reduce_into(x, out, axis=0)
    with torch.no_grad():
        assert python_frames(sp.reduce_into, torch.nn.Parameter(x), out, axis=1) == []
    assert out.tolist() == [10, 18]
    plan = sp.prepare(x, out, axis=0)
    x.t_()
    out.zero_()
    plan()
    assert out.tolist() == [10, 18]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"axis": (1,)}, {"axis": (True,)}),
        ({"axis": 1}, {"axis": 1.0}),
        ({"num_keys": 1}, {"num_keys": True}),
        ({"num_keys": 1}, {"num_keys": 1.0}),
    ],
)
def test_an_equal_argument_of_a_wrong_type_is_refused_after_the_right_one(good, bad):
    x = np.arange(6.0).reshape(3, 2)
    keys = np.zeros(3, "i4") if "num_keys" in good else None
    right = x.sum(1) if keys is None else x.sum(0, keepdims=True)
    np.testing.assert_array_equal(sp.reduce(x, keys=keys, **good), right, strict=True)
    with pytest.raises(TypeError, match="must be an integer"):
        sp.reduce(x, keys=keys, **bad)
