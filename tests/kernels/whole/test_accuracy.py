"""Nothing cancels, overflows or underflows on the way to a result that fits."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from support.arrays import BFLOAT16, FLOATS, reduced, upload
from support.reference import check
from support.samples import sample

WIDE_RANGE = [BFLOAT16, np.dtype("f4"), np.dtype("f8")]


def true_variance(values):
    values = [Fraction(value) for value in values]
    mean = sum(values) / len(values)
    return sum((value - mean) ** 2 for value in values) / len(values)


@pytest.mark.parametrize("dtype", ["f2", BFLOAT16], ids=str)
def test_half_floats_accumulate_in_float32(xp, dtype):
    assert check(xp, np.ones(8192, dtype), "sum") == 8192
    big = np.array([49152, 49152, -49152, -49152], dtype)
    assert check(xp, big, "sum") == check(xp, np.repeat(big, 64), "sum") == 0
    assert check(xp, np.full(1000, 49152, dtype), "mean") == 49152


def test_a_wider_output_widens_the_accumulator(xp):
    x = np.tile(np.array([2**30, 1, -(2**30)], "f4"), 5000)
    assert reduced(xp, upload(xp, x), "sum", "f8") == 5000
    assert reduced(xp, upload(xp, x.astype("c8")), "sum", "c16") == 5000


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::2]], ids=["adjacent", "strided"])
def test_a_long_sum_is_as_good_as_a_tree(xp, view):
    x = np.full(2**23, 0.1, "f4")[view]  # a running sum is off by 4% or more
    assert reduced(xp, upload(xp, x), "sum", "f4") == pytest.approx(float(x[0]) * x.size, rel=2e-6)


@pytest.mark.parametrize(("dtype", "centre"), [("f4", 1e6), ("f8", 1e15), ("i8", 2**62), ("u8", 2**64 - 50)])
@pytest.mark.parametrize("count", [4, 3001])
def test_variance_far_from_zero(xp, dtype, centre, count):
    values = [centre + int(step) for step in np.random.default_rng(5).integers(0, 17, count)]
    x, right = upload(xp, np.array(values, dtype)), float(true_variance(values))
    out_dtype, tolerance = ("f4", 1e-5) if dtype == "f4" else ("f8", 1e-13)
    assert reduced(xp, x, "var", out_dtype) == pytest.approx(right, rel=tolerance)
    assert reduced(xp, x, "std", out_dtype) == pytest.approx(math.sqrt(right), rel=tolerance)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "i4", "i8"])
def test_variance_wherever_an_outlier_is(xp, dtype):
    for place in (0, 1, 50_000, 100_002):
        x = (sample("var", "f8", 100_003) * 3 + 1000).astype(dtype)
        x[place] = 10**7
        check(xp, x, "var")


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_equal_items_have_no_variance(xp, dtype):
    for value in (0.1, ml_dtypes.finfo(dtype).max):
        assert reduced(xp, upload(xp, np.full(30_001, value, dtype)), "var", dtype) == 0


@pytest.mark.parametrize("op", ["var", "std", "norm2"])
@pytest.mark.parametrize("dtype", [*WIDE_RANGE, np.dtype("c8"), np.dtype("c16")], ids=str)
def test_squares_may_leave_the_range(xp, op, dtype):
    limits = ml_dtypes.finfo(dtype)
    largest, smallest = float(limits.max), float(limits.smallest_normal)
    for scale in (largest / 1024, largest**0.5 / 4, smallest**0.5 * 4, smallest, smallest / 8):
        for count in (2, 9001):
            values = sample(op, "c16" if dtype.kind == "c" else "f8", count) * scale
            check(xp, values.astype(dtype), op)
    check(xp, np.array([0.6 * largest, -0.6 * largest], dtype), op)
    check(xp, np.array([smallest, 1, 0.5 * largest, 0] * 2, dtype).repeat([700, 700, 1, 700] * 2), op)


def test_the_magnitude_of_a_complex_item_may_need_scaling(xp):
    for dtype, scale in (("c8", 1e30), ("c8", 1e-30), ("c16", 1e300), ("c16", 1e-300)):
        check(xp, np.full(100, (3 + 4j) * scale, dtype), "norm1")


@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("c8"), np.dtype("c16")], ids=str)
def test_a_product_may_leave_the_range_and_return(xp, dtype):
    big = 2.0 ** (ml_dtypes.finfo(dtype).maxexp - 2)
    for repeats in (2, 3000):
        for factors in ([big, 1 / big], [1 / big, big]):
            for arrange in (np.repeat, np.tile):
                x = np.append(arrange(factors, repeats), -3).astype(dtype)
                assert reduced(xp, upload(xp, x), "prod", dtype) == -3


@pytest.mark.parametrize("dtype", WIDE_RANGE, ids=str)
def test_a_product_that_ends_out_of_range(xp, dtype):
    for factor, right in ((1e30, np.inf), (1e-30, 0)):
        assert reduced(xp, upload(xp, np.full(5001, -factor, dtype)), "prod", dtype) == -right
    assert reduced(xp, upload(xp, np.array([1e30] * 500 + [0], dtype)), "prod", dtype) == 0


@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("i4")], ids=str)
def test_logsumexp_far_from_zero(xp, dtype):
    for centre in (1000, -1000, 60_000):
        check(xp, (sample("logsumexp", "f8", 3001) * 2 + centre).astype(dtype), "logsumexp")
    ramp = np.linspace(-2000, 2000, 20_001).astype(dtype)
    check(xp, ramp, "logsumexp")
    check(xp, ramp[::-1].copy(), "logsumexp")


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_logsumexp_at_the_ends_of_the_range(xp, dtype):
    top = float(ml_dtypes.finfo(dtype).max)
    for values in ([top, top], [-top, top], [-top, -top]):
        check(xp, np.repeat(np.array(values, dtype), 150), "logsumexp")


@pytest.mark.parametrize(("dtype", "value"), [("i8", 2**63 - 1), ("i8", -(2**63)), ("u8", 2**64 - 1)])
def test_integers_do_not_wrap_on_the_way_to_a_float(xp, dtype, value):
    many, few = upload(xp, np.full(5001, value, dtype)), upload(xp, np.full(3, value, dtype))
    for x, op, right in [
        (many, "mean", value),
        (many, "sum", 5001 * value),
        (many, "norm1", 5001 * abs(value)),
        (many, "norm2", math.sqrt(5001) * abs(value)),
        (few, "prod", value**3),
    ]:
        assert reduced(xp, x, op, "f8") == pytest.approx(right, rel=1e-14), op


def test_variance_of_integers_that_span_their_type(xp):
    for dtype in ("i1", "u2", "i4", "i8", "u8"):
        values = [int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)] * 2000
        got = reduced(xp, upload(xp, np.array(values, dtype)), "var", "f8")
        assert got == pytest.approx(float(true_variance(values)), rel=1e-14), dtype
