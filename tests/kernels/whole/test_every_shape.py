"""Results that are hard to get right, from every kernel. Fractions and decimals give the true values."""

import decimal
import math
from collections import Counter
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import streampol as sp

from support.arrays import BFLOAT16, COMPLEXES, FLOATS, reduced, upload
from support.reference import result_dtype, widen
from support.shapes import in_every_shape

# Within a batch, a few batches, and several tiles. The last is more than a GPU's warp reads at once.
COUNTS = [2, 3, 6, 40, 300, 2500]


def assert_everywhere(xp, items, op, right, dtype=None, epsilons=4, **options):
    """Each part of each result is within `epsilons` of `right`, relative to that part."""
    limits = ml_dtypes.finfo(dtype or result_dtype(op, items.dtype))
    for name, results in in_every_shape(xp, items, op, dtype, **options):
        for part in (np.real, np.imag):
            np.testing.assert_allclose(
                part(widen(results)),
                part(right),
                rtol=float(limits.eps) * (1 if limits.bits == 16 else epsilons),
                atol=float(limits.smallest_subnormal) if part(right) else 0,
                err_msg=name,
            )


def largest(dtype):
    return float(ml_dtypes.finfo(dtype).max)


def true_sum(items):
    return sum(Fraction(value) * times for value, times in Counter(map(float, items)).items())


def true_mean(items):
    return float(true_sum(items) / len(items))


def true_logsumexp(items):
    with decimal.localcontext(decimal.Context(prec=150)):
        counts = Counter(map(float, items))
        return float(sum(decimal.Decimal(value).exp() * times for value, times in counts.items()).ln())


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("count", COUNTS)
def test_the_mean_of_huge_items(xp, dtype, count):
    top = largest(dtype)
    for pattern in ([top], [-top / 4], [top, top, top, -top], [top, -top / 2], [top, 1, 0.3 * top]):
        for items in (np.resize(pattern, count), np.sort(np.resize(pattern, count))):
            assert_everywhere(xp, items.astype(dtype), "mean", true_mean(items.astype(dtype)), epsilons=16)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("count", COUNTS)
def test_a_sum_may_leave_the_range_and_return(xp, dtype, count):
    big = 2.0 ** (ml_dtypes.finfo(dtype).maxexp - 1)
    for arrange in (np.repeat, np.tile):
        items = np.append(arrange([big, -big], count), big).astype(dtype)
        assert_everywhere(xp, items, "sum", big, epsilons=0)
    assert_everywhere(xp, np.full(count, -big, dtype), "sum", -np.inf)


@pytest.mark.parametrize("dtype", [BFLOAT16, np.dtype("f4"), np.dtype("f8")], ids=str)
@pytest.mark.parametrize("count", [6, 300])
def test_the_mean_of_huge_items_with_options(xp, dtype, count):
    top = largest(dtype)
    items = np.full(count, top, dtype)
    assert_everywhere(xp, items, "mean", top, "f8")
    assert_everywhere(xp, items, "mean", top, h_init=top)
    assert_everywhere(xp, items[:1], "mean", top, h_init=top)
    assert_everywhere(xp, items, "mean", true_mean([*items, -top]), h_init=-top)
    items[1::5] = np.nan
    assert_everywhere(xp, items, "mean", top, skip_nan=True)
    assert_everywhere(xp, items, "mean", np.nan)
    items[1::5] = top
    items[-1] = -np.inf
    assert_everywhere(xp, items, "mean", -np.inf)


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
@pytest.mark.parametrize("count", [6, 300])
def test_a_huge_part_costs_a_tiny_one_nothing(xp, dtype, count):
    tiny = 100 * float(np.finfo(dtype).smallest_subnormal)
    for value in (complex(largest(dtype), tiny), complex(tiny, -largest(dtype))):
        items = np.full(count, value, dtype)
        assert_everywhere(xp, items, "mean", value)
        items[1] = np.nan
        assert_everywhere(xp, items, "mean", value, skip_nan=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_huge_mean_costs_a_tiny_neighbour_nothing(xp, dtype):
    means = np.resize([largest(dtype), 3 * np.finfo(dtype).smallest_subnormal, 1], 50).astype(dtype)
    x = np.stack([means] * 16)
    for view, axis in ((x, 0), (x.T.copy(), 1)):
        out = xp.empty(means.size, dtype)
        sp.reduce_into(upload(xp, view), out, "mean", axis=axis)
        assert out.tolist() == means.tolist()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_long_mean_of_huge_items_does_not_drift(xp, dtype):
    value = np.dtype(dtype).type(0.1 * largest(dtype))
    assert_everywhere(xp, np.full(20_000, value), "mean", value)
    for x in (np.full(2**21 + 1, value), np.broadcast_to(np.array([value]), 10**6)):
        assert reduced(xp, upload(xp, x), "mean", dtype) == pytest.approx(
            value, rel=4 * float(np.finfo(dtype).eps)
        )


@pytest.mark.parametrize(("dtype", "value"), [("i8", 2**63 - 1), ("i8", -(2**63)), ("u8", 2**64 - 1)])
def test_the_mean_of_huge_integers(xp, dtype, value):
    for count in (6, 300):
        assert_everywhere(xp, np.full(count, value, dtype), "mean", float(value))
        assert_everywhere(xp, np.full(count, value, dtype), "var", 0)


@pytest.mark.parametrize("dtype", [BFLOAT16, np.dtype("f4"), np.dtype("f8")], ids=str)
def test_the_spread_of_huge_items(xp, dtype):
    top = largest(dtype)
    for count in (6, 300):
        assert_everywhere(xp, np.full(count, top, dtype), "var", 0)
        assert_everywhere(xp, np.repeat([top / 2, top], count).astype(dtype), "std", top / 4, epsilons=16)
        assert_everywhere(xp, np.tile([-top / 2, top], count).astype(dtype), "std", 0.75 * top, epsilons=16)


def test_the_variance_of_tight_clusters_far_apart(xp):
    x = np.repeat([2.0**502, -(2.0**502)], 2**20)
    x[5::32768] *= 1 - 2.0**-53
    assert reduced(xp, upload(xp, x), "var", "f8") == pytest.approx(2.0**1004, rel=1e-14)


@pytest.mark.parametrize(
    ("dtype", "low"),
    [
        ("f8", -45),
        ("f8", -700),
        ("f8", -np.inf),
        ("f4", -12),
        ("f4", -85),
        ("f4", -np.inf),
        ("f2", -12),
        (BFLOAT16, -60),
        ("i1", -45),
        ("i1", -128),
        ("i2", -700),
        ("i4", -100),
        ("i4", -(2**31)),
        ("i8", -700),
    ],
    ids=str,
)
def test_logsumexp_near_zero(xp, dtype, low):
    for count in COUNTS:
        for place in {0, count // 3, count - 1}:
            items = np.full(count, low, dtype)
            items[place] = 0
            assert_everywhere(xp, items, "logsumexp", math.log1p((count - 1) * math.exp(low)))


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 10), ("f8", 40), ("i1", 40), ("i8", 200)])
def test_logsumexp_of_many_different_items_near_zero(xp, dtype, scale):
    rng = np.random.default_rng(scale)
    for count in (7, 70):
        items = rng.permutation(np.append(-scale * rng.uniform(1, 3, count), 0)).astype(dtype)
        assert_everywhere(xp, items, "logsumexp", true_logsumexp(items), epsilons=8)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i4", "u1", "u8", "?"])
def test_logsumexp_with_ties(xp, dtype):
    for count in (1, 2, 7, 300, 2500):
        assert_everywhere(xp, np.zeros(count, dtype), "logsumexp", math.log(count))
        items = np.resize([1, 0, 0], count).astype(dtype)
        assert_everywhere(xp, items, "logsumexp", true_logsumexp(items))
    if np.dtype(dtype).kind == "f":
        assert_everywhere(xp, np.array([-0.0, -50, 0.0], dtype), "logsumexp", math.log(2))


@pytest.mark.parametrize(("dtype", "low"), [("f4", -20), ("f8", -50), ("i4", -50)])
def test_logsumexp_near_zero_with_options(xp, dtype, low):
    for count in (1, 300):
        items = np.full(count, low, dtype)
        right = true_logsumexp([*items, 0])
        assert_everywhere(xp, items, "logsumexp", right, h_init=0.0)
        assert_everywhere(xp, np.append(items[1:], 0).astype(dtype), "logsumexp", right, h_init=float(low))
        for out in ("f4", "f8"):
            assert_everywhere(xp, np.append(items, 0).astype(dtype), "logsumexp", right, out)
        if items.dtype.kind == "f":
            with_nans = np.append(items, [np.nan, 0, np.nan]).astype(dtype)
            assert_everywhere(xp, with_nans, "logsumexp", right, skip_nan=True)


@pytest.mark.parametrize(("dtype", "low"), [("f4", -100), ("f8", -740), ("i4", -740)])
def test_logsumexp_may_be_subnormal(xp, dtype, low):
    assert_everywhere(xp, np.array([low, 0], dtype), "logsumexp", math.exp(low))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_logsumexp_of_log_probabilities(xp, dtype):
    """The peak cancels, so the error is relative to that, however small it is."""
    for count in (2, 40):
        for rest in (0.5, 1e-3, 1e-6):
            items = np.log(np.append(np.full(count, rest / count), 1 - rest)).astype(dtype)
            allowed = 16 * np.finfo(dtype).eps * abs(items.max())
            right = true_logsumexp(items)
            for name, results in in_every_shape(xp, items, "logsumexp"):
                np.testing.assert_allclose(results, right, rtol=0, atol=allowed, err_msg=name)


@pytest.mark.parametrize("op", ["var", "std"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16", "i4"])
@pytest.mark.parametrize("skip_nan", [False, True])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_few_degrees_of_freedom_give_what_numpy_gives(xp, op, dtype, skip_nan):
    cases = [[2, 6], [3, 3]]
    cases += [[2, np.nan, 6, np.nan], [np.nan, np.nan]] if dtype != "i4" else []
    cases += [[1 + 2j, 1 + 6j]] if dtype[0] == "c" else []
    function = getattr(np, "nan" + op if skip_nan else op)
    for values in cases:
        items = np.array(values, dtype)
        for ddof, extra in [(1.5, {}), (2, {}), (2.5, {}), (2, {"h_init": 4}), (3, {"h_init": 4})]:
            right = function(np.array([*extra.values(), *values], dtype), ddof=ddof)
            assert_everywhere(xp, items, op, float(right), ddof=ddof, skip_nan=skip_nan, **extra)
