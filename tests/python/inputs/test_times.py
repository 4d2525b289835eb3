"""Dates and durations, against NumPy."""

import numpy as np
import pytest
import streampol as sp

rng = np.random.default_rng(0)
WAITS = rng.integers(-(2**56), 2**56, (6, 7)).view("m8[ns]")  # A float64 would round them.
DATES = np.datetime64("2024-02-29", "ns") + WAITS
OF_BOTH = ["min", "max", "argmin", "argmax", "any", "all", "count_nonzero"]
SECOND = np.timedelta64(1, "s")


def with_nat(x):
    x = x.copy()
    x[1, 2] = x[1, 4] = x[3, 0] = "NaT"
    return x


def assert_same(result, expected):
    np.testing.assert_array_equal(result, np.asarray(expected), strict=True)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("change", [np.copy, with_nat, lambda x: x.astype(x.dtype.newbyteorder(">"))])
def test_the_ops_of_numpy(axis, change):
    for x, ops in ((WAITS, [*OF_BOTH, "sum", "mean", "median"]), (DATES, OF_BOTH)):
        given = change(x)
        for op, result in zip(ops, (sp.reduce(given, op, axis=axis) for op in ops), strict=True):
            assert_same(result, getattr(np, op)(given.astype(x.dtype), axis))


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest", "midpoint"])
@pytest.mark.parametrize("x", [WAITS, with_nat(DATES)], ids=["durations", "dates"])
def test_quantiles(x, method):
    for q in (0.3, [0, 0.125, 0.5, 0.9, 1]):
        assert_same(sp.quantile(x, q, axis=1, method=method), np.quantile(x, q, 1, method=method))


def test_skip_nan_leaves_nat_out():
    x = with_nat(WAITS)
    for op in ("sum", "mean", "median", "min", "max"):
        expected = [getattr(np, op)(row[~np.isnat(row)]) for row in x]
        assert_same(sp.reduce(x, op, axis=1, skip_nan=True), expected)
    assert sp.reduce(x, "count", skip_nan=True) == 39


def test_a_mean_does_not_overflow():
    ticks = [2**62 + 1, 2**62 + 3, 2**62 + 7]
    for sign in (1, -1):
        x = sign * np.array(ticks, "m8[ns]")
        assert sp.reduce(x, "mean").view("i8") == sign * (sum(ticks) // 3)
        lazy = pytest.importorskip("dask.array").from_array(x, 2)
        assert pytest.importorskip("streampol.dask").mean(lazy).compute(scheduler="sync") == sp.reduce(
            x, "mean"
        )


def test_empty_keys_fill_and_h_init():
    x, keys = np.array([5, 90, "NaT"], "m8[s]"), [0, 0, 2]
    sums, peaks = sp.reduce(x, ("sum", "max"), keys=keys)
    assert_same(sums, np.array([95, 0, "NaT"], "m8[s]"))
    assert_same(peaks, np.array([90, "NaT", "NaT"], "m8[s]"))
    minute = np.timedelta64(1, "m")
    assert_same(sp.reduce(x, "min", keys=keys, fill=minute), np.array([5, 60, "NaT"], "m8[s]"))
    assert_same(sp.reduce(x, "mean", keys=keys, h_init=minute), np.array([51, 60, "NaT"], "m8[s]"))
    for first in (1, np.timedelta64(1, "ms"), np.datetime64(1, "s")):
        with pytest.raises(TypeError, match="h_init"):
            sp.reduce(x, h_init=first)


def test_outputs():
    x, out = np.array([1, 2, 4], "m8[s]"), np.zeros(3, "m8[ms]")
    plan = sp.prepare(x, out, keys=[0, 1, 0])
    x[0] = 3
    plan()
    assert out.view("i8").tolist() == [7000, 2000, 0]
    for wrong in (np.zeros(1, "i8"), np.zeros(1, "m8[m]"), np.zeros(1, "M8[s]"), np.zeros(2, "m8[s]")):
        for call in (sp.reduce_into, sp.prepare):
            with pytest.raises((TypeError, ValueError), match="output"):
                call(x, wrong)
        assert not wrong.view("i8").any()
    with pytest.raises(TypeError, match="output"):
        sp.reduce_into(np.arange(3), out[:1])


def test_lists_meet_in_the_finer_unit():
    assert sp.reduce([np.array([1], "m8[m]"), np.array([5], "m8[s]")]) == 65 * SECOND
    assert sp.reduce([np.timedelta64(1, "m"), SECOND]) == 61 * SECOND


def test_dates_as_ids():
    groups = sp.Groups.from_ids(np.array(["2024-03-01", "NaT", "1969-01-01", "2024-03-01"], "M8[D]"))
    assert_same(groups.ids, np.array(["1969-01-01", "2024-03-01"], "M8[D]"))
    assert groups.keys.tolist() == [1, -1, 0, 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: sp.reduce(DATES),
        lambda: sp.reduce(WAITS, "var"),
        lambda: sp.reduce(WAITS, dtype="float64"),
        lambda: sp.softmax(WAITS),
        lambda: sp.dot(WAITS[0], np.ones(7)),
        lambda: sp.dot(np.ones(7), WAITS[0]),
        lambda: sp.reduce(np.ones(7), keys=WAITS[0]),
        lambda: sp.Accumulator().add(WAITS),
    ],
)
def test_what_would_lose_the_unit(call):
    with pytest.raises(TypeError, match=r"time"):
        call()


def test_no_time_wraps_into_a_finer_unit():
    far, near, out = np.array(["9999-12-31"], "M8[D]"), DATES[0, :1], DATES[0, :1].copy()
    for call in (
        lambda: sp.reduce([far, near], "max"),
        lambda: sp.reduce([far[0], near[0]], "max"),
        lambda: sp.reduce(near, "min", h_init=far),
        lambda: sp.reduce(near[:0], "min", fill=far),
        lambda: sp.reduce_into(far, out, op="max"),
    ):
        with pytest.raises((ValueError, OverflowError), match=r"range|[Oo]verflow"):
            call()
    assert out == near
    assert sp.reduce([np.ma.array(far, mask=True), near.astype("M8[D]"), near], "max") == near
    assert sp.reduce([far, near.astype("M8[us]")], "max") == far


def test_a_masked_h_init_is_refused():
    with pytest.raises(TypeError, match="h_init"):
        sp.reduce(WAITS, "max", h_init=np.ma.array(WAITS[0, :1], mask=True))
