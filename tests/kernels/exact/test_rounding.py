"""Small sums whose rounding, signs and special values are known, on every path."""

import itertools
from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest
import streampol as sp

from support.arrays import BFLOAT16, FLOATS, download
from support.exact import check, rounded, spelled
from support.reference import OPS

LARGEST = float(np.finfo("f8").max)


def on_every_path(xp, values, op="sum", **options):
    count = len(values)
    x, twice = xp.asarray(values), xp.asarray(np.stack([values, values], axis=1))
    paths = [
        (x, {}),
        (twice[:, 1], {}),
        (twice, {"axis": 0}),
        ([x[:1], x[1:]], {}),
        (x, {"offsets": xp.asarray([0, count])}),
        (x, {"keys": xp.asarray([0] * count), "num_keys": 1}),
        (xp.asarray(np.stack([values] * 5, axis=1)), {"keys": xp.asarray([0] * count), "num_keys": 1}),
    ]
    return [download(sp.reduce(x, op, exact=True, **path, **options)).flat[0] for x, path in paths]


@pytest.mark.parametrize(
    ("values", "dtype", "right"),
    [
        ([3e200, 7, -3e200], "f8", 7),
        ([3, 2**-52], "f8", 3),  # a tie, down to even
        ([3 + 2**-51, 2**-52], "f8", 3 + 2**-50),  # and up
        ([3, 2**-52, 5e-324], "f8", 3 + 2**-51),
        ([3 + 2**-51, 2**-52, -5e-324], "f8", 3 + 2**-51),
        ([4, -(2**-52), -5e-324], "f8", 4 - 2**-51),  # the last place shrinks below a power of two
        ([3, 2**-23, 2**-149], "f4", 3 + 2**-22),  # float64 on the way would give 3
        ([2048, 1, 2**-24], "f2", 2050),
        ([LARGEST, LARGEST, -LARGEST], "f8", LARGEST),
        ([LARGEST, 2.0**970], "f8", inf),
        ([LARGEST, 2.0**970, -5e-324], "f8", LARGEST),
        ([-3e38, -3e38], "f4", -inf),
        ([5e-324, 2**-1022, -(2**-1073)], "f8", 2**-1022 - 5e-324),
        ([-0.0, -0.0, -0.0], "f4", -0.0),
        ([-0.0, -0.0], "f8", -0.0),
        ([-0.0, -0.0], "f2", -0.0),
        ([-0.0, 0.0], "f8", 0.0),
        ([-2, 2, -0.0], "f4", 0.0),
        ([-inf, LARGEST, LARGEST], "f8", -inf),
        ([inf, 1, -inf], "f4", nan),
        ([nan, inf], "f8", nan),
    ],
)
def test_known_sums(xp, values, dtype, right):
    for order in itertools.permutations(values):
        results = on_every_path(xp, np.array(order, dtype))
        assert spelled(results) == spelled([float(right)] * len(results))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("count", [40, 5000])
def test_special_values_among_many(xp, dtype, count):
    for background, needles in itertools.product([-0.0, 1.5], [[], [0.0], [inf], [-inf], [inf, -inf], [nan]]):
        x = np.full(count, background, dtype)
        x[3 : 3 + 17 * len(needles) : 17] = needles
        for op, skip_nan in itertools.product(["sum", "mean", "norm1"], [False, True]):
            check(xp, x, op, skip_nan=skip_nan)
            check(xp, x.reshape(2, -1), op, axis=1, skip_nan=skip_nan)
            check(xp, x, op, keys=np.arange(count) % 2, num_keys=3, skip_nan=skip_nan)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nothing_but_nans_or_no_items(xp, dtype):
    for count, op in itertools.product([0, 3, 3000], ["sum", "mean"]):
        check(xp, np.full(count, nan, dtype), op, skip_nan=True)
    check(xp, np.array([0.0] * 63 + [nan], dtype))


@pytest.mark.parametrize("h_init", [2**-300, -0.0, 2**63 + 1, -(2**62) - 1, inf, nan, -3])
def test_h_init_joins_before_the_rounding(xp, h_init):
    for values, op in itertools.product([[3, 2**-23], [-0.0], [], [-(2.0**63)]], ["sum", "mean", "norm1"]):
        x = np.array(values, "f4")
        check(xp, x, op, h_init=h_init)
        check(xp, x, op, "f8", h_init=h_init, offsets=np.array([0, 0, len(x)]))
        check(xp, x, op, h_init=h_init, keys=np.zeros(len(x), "i4"), num_keys=2)


def test_an_h_init_that_would_be_rounded_is_refused():
    assert sp.reduce(np.array([-(2.0**80), 1]), exact=True, h_init=2**80) == 1
    with pytest.raises(ValueError, match="h_init"):
        sp.reduce(np.array([-(2.0**80)]), exact=True, h_init=2**80 + 1)


def test_the_result_is_rounded_straight_to_the_output(xp):
    for dtype, last_place in [("f2", 2**-10), (BFLOAT16, 2**-7), ("f4", 2**-23)]:
        check(xp, np.array([1, last_place / 2, 2**-400]), dtype=dtype)
        assert rounded(1 + Fraction(last_place) / 2 + Fraction(1, 2**400), dtype) == 1 + last_place
    check(xp, np.array([-5e-324]), dtype="f4")
    check(xp, np.array([1, 2**-30], "f4"), dtype="c16")


def test_an_integer_mean_is_exact(xp):
    values = np.array([2**62 + 1, 2**62 + 1025, 2**62 + 511, -5, 4], "i8")
    assert set(on_every_path(xp, values, "mean")) == {sum(values.tolist()) / len(values)}
    assert set(on_every_path(xp, np.full(3, 2**64 - 1, "u8"), "mean")) == {2.0**64}
    assert set(on_every_path(xp, np.full(3, 2**64 - 1, "u8"))) == {2**64 - 3}


@pytest.mark.parametrize("op", [op for op in OPS if op not in ("sum", "mean", "norm1", "norm2")])
def test_other_ops_name_those_that_are_exact(xp, op):
    with pytest.raises(ValueError, match="sum, mean, norm1 and norm2"):
        sp.reduce(xp.asarray([1, 2]), op, exact=True)


def test_a_complex_norm_cannot_be_exact(xp):
    with pytest.raises(TypeError, match="real types"):
        sp.reduce(xp.asarray([1j]), "norm1", exact=True)


@pytest.mark.parametrize(("dtype", "out"), [("f4", "f2"), ("f4", "f4"), ("f8", "f4"), ("f8", "f8")])
def test_short_results_beside_a_tie(xp, dtype, out):
    """Each sum is a tie, or off one by too little for float64 to hold, and so is each mean."""
    half = float(np.finfo(out).eps) / 2
    rows = [
        [
            sign * count * (1 + odd * 2 * half),
            sign * count * half,
            nudge,
            *[0] * (count - 3),
            *[np.nan] * (5 - count),
        ]
        for count in (3, 4, 5)
        for odd in (0, 1)
        for sign in (1, -1)
        for nudge in (0, 2.0**-45, -(2.0**-45), 2.0**-51, -(2.0**-51), 2.0**-80, -(2.0**-80), 2.0**-140)
    ]
    for op in ("sum", "mean"):
        check(xp, np.array(rows, dtype), op, axis=1, dtype=out, skip_nan=True)
