"""Each way to spell a call's arguments."""

import copy
import gc
import inspect
import pickle
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
import streampol as sp

from support.build import run_python

X = np.array([[3, -0.0, np.nan, 1], [2, 8, 5, -4], [7, 6, 9, 0.5]])
CALLS = [
    ("sum", {"skip_nan": True}, np.nansum(X)),
    (sp.Op.ARGMIN, {"num_items": 2}, 1),
    ("min", {"axis": 0, "h_init": 2}, X.min(0, initial=2)),
    ("max", {"axis": -1, "h_init": 8.5, "skip_nan": True}, np.nanmax(X, -1, initial=8.5)),
    ("sum", {"axis": (), "h_init": np.array([[-7]], "i1")}, X - 7),
    ("var", {"axis": range(2), "ddof": 1, "skip_nan": True}, np.nanvar(X, ddof=1)),
    ("std", {"axis": 1, "ddof": 0.5, "exact": False, "stream": None, "keys": None}, X.std(1, ddof=0.5)),
    ("mean", {"offsets": np.array([0, 1, 3])}, [X[0], X[1:].mean(0)]),
    ("prod", {"keys": np.array([1, -1, 1], "i2")}, [np.ones(4), X[0] * X[2]]),
]


@pytest.mark.parametrize(
    ("op", "options", "right"), CALLS, ids=[f"{op}-{'-'.join(each)}" for op, each, _ in CALLS]
)
def test_each_function_takes_the_same_arguments(op, options, right):
    by_position, by_name, planned = (np.zeros(np.shape(right)) for _ in range(3))
    sp.reduce_into(X, by_position, op, **options)
    sp.reduce_into(op=op, d_out=by_name, d_in=X, **options)
    sp.prepare(X, planned, op, **options)()
    for result in (
        by_position,
        by_name,
        planned,
        sp.reduce(X, op, **options),
        sp.reduce(op=op, x=X, **options),
    ):
        np.testing.assert_allclose(result, right, rtol=1e-15)


def test_a_long_list_with_every_number_of_dimensions():
    parts = [np.full((1,) * (i % 33), i) for i in range(300)]
    assert sp.reduce(parts, ("sum", "argmax")) == (sum(range(300)), 299)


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
    [(("sum", 3), {}), (("sum",), {"op": "max"}), ((), {"axes": 0}), ((), {"d_in": X}), ((None,), {})],
)
def test_calls_that_do_not_fit_the_signature(arguments, options):
    out = np.zeros(1)
    with pytest.raises(TypeError):
        sp.reduce_into(np.ones(3), out, *arguments, **options)
    assert out == 0


@pytest.mark.parametrize("arguments", [{}, {"x": X, "d_out": X}, {"d_in": X}, {"x": X, "context": b""}])
def test_reduce_takes_only_its_own_parameters(arguments):
    with pytest.raises(TypeError, match=r"reduce\(\) (missing|got an unexpected)"):
        sp.reduce(**arguments)


def test_it_looks_like_the_function_that_it_is():
    assert inspect.signature(sp.reduce_into).parameters == inspect.signature(sp.prepare).parameters
    assert sp.reduce_into.__doc__.startswith("Reduces `d_in`")
    assert pickle.loads(pickle.dumps(sp.reduce_into)) is sp.reduce_into


def test_it_works_from_a_class_and_when_unwrapped():
    holder = type("Holder", (), {"reduce": sp.reduce})
    assert [each(np.ones(3)) for each in (holder.reduce, holder().reduce, inspect.unwrap(sp.reduce))] == [
        3
    ] * 3


def test_scalars_that_are_equal_name_their_own_types():
    for scalar in (np.int8(1), np.float32(1)):
        assert sp.reduce(np.ones(3, "i1"), dtype=scalar).dtype == scalar.dtype


@pytest.mark.parametrize("ddof", [np.complex64(1), np.array(1.0), "1", None], ids=repr)
def test_ddof_is_a_real_number(ddof):
    with pytest.raises(TypeError, match="ddof must be a real number"):
        sp.reduce(X, "var", ddof=ddof)


def test_a_plan_can_be_copied():
    out = np.zeros(1)
    copy.copy(sp.prepare(np.ones(3), out))()
    assert out == 3


def test_a_plan_in_a_cycle_is_collected():
    x = np.ones(3).view(type("Subclass", (np.ndarray,), {}))
    x.plan, alive = sp.prepare(x, np.zeros(1)), weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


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


@pytest.mark.parametrize("change", ["pass", "del torch.Tensor.__dlpack_c_exchange_api__"])
def test_tensors_with_and_without_the_c_exchange_api(change):
    output = run_python(f"""
        import contextlib, streampol as sp, torch
        with contextlib.suppress(AttributeError):
            {change}
        x, out = torch.arange(12.0).view(3, 4)[1:, ::2], torch.zeros(2)
        plan = sp.prepare(x, out, axis=0)
        x.t_()
        plan()
        print(out.tolist(), sp.reduce(torch.nn.Parameter(x), axis=1).tolist())
        try:
            sp.reduce_into(x, torch._neg_view(out), axis=0)
        except ValueError as error:
            print("lazily negated" in str(error))
    """)
    assert output == "[10.0, 18.0] [12.0, 16.0]\nTrue\n"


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
