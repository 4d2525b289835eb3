"""Exact weighted sums and means and the exact norm2, against `fractions`."""

import math
from fractions import Fraction

import numpy as np
import pytest

from support.arrays import BFLOAT16
from support.exact import hard_data, rounded
from support.operands import each_grouping, random_index, random_mask, run, what_is_left

CASES = each_grouping(150)


def root(square):
    """A fraction that rounds as the root does: the root itself, or a point between two that enclose it."""
    scale = 2**2400
    whole = math.isqrt(int(square * scale**2))
    return Fraction(whole, scale) if whole**2 == square * scale**2 else Fraction(2 * whole + 1, 2 * scale)


def fractions_of(values):
    return [
        Fraction(value) for value in (values if values.dtype.kind in "iu" else values.astype("f8")).tolist()
    ]


def true_result(op, items, weights, dtype):
    total = sum(item * weight for item, weight in zip(items, weights, strict=True))
    if op == "mean" and sum(weights) == 0:
        return math.nan if total == 0 else math.inf if total > 0 else -math.inf
    total = root(total) if op == "norm2" else total / sum(weights) if op == "mean" else total
    return rounded(total, dtype) if total else 0.0


def check(xp, x, op, dtype=None, **options):
    got = run(xp, x, op, dtype, exact=True, **options)
    gathered, weights, arrange = what_is_left(x, options)
    items = fractions_of(gathered.items)
    weights = items if weights is None else fractions_of(weights)
    spans = [slice(start, start + n) for start, n in zip(gathered.starts(), gathered.counts, strict=True)]
    right = np.array([true_result(op, items[span], weights[span], got.dtype) for span in spans])
    np.testing.assert_array_equal(got.astype("f8"), arrange(right))


@pytest.mark.parametrize(("shape", "grouping"), [pytest.param(*case[1:], id=case[0]) for case in CASES])
@pytest.mark.parametrize(("dtype", "spread"), [("f4", 8), ("f4", None), ("f8", 30), ("f8", None)])
def test_every_shape(xp, dtype, spread, shape, grouping):
    x, weights = hard_data(dtype, shape, spread), hard_data(dtype, shape, spread, seed=1)
    check(xp, x, "sum", weights=weights, **grouping)
    check(xp, x, "mean", weights=weights, where=random_mask(shape), **grouping)
    check(xp, x, "norm2", **grouping)


@pytest.mark.parametrize("dtype", ["f2", BFLOAT16, "f4", "f8"], ids=str)
def test_long_arrays_whose_products_cancel(xp, dtype):
    x, weights = hard_data(dtype, 20_000, 7), hard_data(dtype, 20_000, 7, seed=1)
    x, weights = np.concatenate([x, -x[3:]]), np.concatenate([weights, weights[3:]])
    check(xp, x, "sum", weights=weights)
    check(xp, x, "sum", "f8", weights=weights)
    check(xp, x, "norm2", "f8")


@pytest.mark.parametrize(
    ("x", "weights"),
    [
        ([1e308, 1e308, 3], [1e308, -1e308, 1]),
        ([5e-324, 5e-324, 5e-324], [0.5, 0.5, 5e-324]),
        ([5e-324, 5e-324], [0.5, 5e-324]),
        ([1, 2.0**-53, 5e-324], [1, 1, 5e-324]),
        ([1, 2.0**-53, 5e-324], [1, 1, -5e-324]),
        ([1e308, 1e308], [1e308, 1e308]),
        ([1e-200, 3e-200], [1e-200, 1e-200]),
        ([3, 4], [1, -1]),
    ],
)
def test_products_beyond_the_range_of_float64(xp, x, weights):
    x, weights = np.array(x, "f8"), np.array(weights, "f8")
    check(xp, x, "sum", weights=weights)
    check(xp, x, "mean", weights=weights)
    check(xp, x, "norm2")


def test_infinities_and_nans_follow_ieee_754(xp):
    x = np.array([[np.inf, 1], [np.inf, 1], [np.inf, np.inf], [np.nan, 1], [2, 1]])
    weights = np.array([[-2.0, 1], [0, 1], [1, -1], [0, 1], [np.inf, 1]])
    got = run(xp, x, "sum", axis=1, weights=weights, exact=True)
    np.testing.assert_array_equal(got, [-np.inf, np.nan, np.nan, np.nan, np.inf])
    got = run(xp, -x, "norm2", axis=1, exact=True)
    np.testing.assert_array_equal(got, [np.inf, np.inf, np.inf, np.nan, math.sqrt(5)])


@pytest.mark.parametrize("dtype", ["i2", "i4", "i8", "u8"])
def test_integers_lose_no_digit(xp, dtype):
    x, weights = hard_data(dtype, 300), hard_data(dtype, 300, seed=1)
    check(xp, x, "mean", weights=weights)
    check(xp, x, "sum", "f8", weights=weights)
    check(xp, x, "sum", "f8", weights=hard_data("f4", 300, 5))
    check(xp, x, "norm2")


def test_the_norm_of_complex_items_is_that_of_their_parts(xp):
    x = hard_data("c16", 500, 20)
    assert run(xp, x, "norm2", exact=True) == true_result("norm2", *[fractions_of(x.view("f8"))] * 2, "f8")


def test_the_edges_of_a_graph(xp):
    edges = {"index": random_index(150, 20), "weights": hard_data("f4", 150), **CASES[9][2]}
    check(xp, hard_data("f4", (20, 16)), "sum", sort=True, **edges)
