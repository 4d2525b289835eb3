"""`softmax` against NumPy in long double."""

import numpy as np
import pytest
import streampol as sp

from support import groups
from support.arrays import download, upload
from support.layouts import STYLES, lay_out
from support.operands import each_grouping, gather, on_device


def softmax(xp, x, **options):
    return download(sp.softmax(upload(xp, x), **on_device(xp, options)))


def true_logarithms(x, grouping):
    places, _ = gather(np.arange(x.size).reshape(x.shape), grouping)
    items = x.ravel()[places.items].astype(np.longdouble)
    items -= places.spread(places.fold(np.maximum, items))
    logarithms = np.full(x.size, -np.inf, np.longdouble)
    logarithms[places.items] = items - np.log(places.spread(places.fold(np.add, np.exp(items))))
    return logarithms.reshape(x.shape)


def check(xp, x, **grouping):
    right = true_logarithms(x, grouping)
    limits = np.finfo(x.dtype if x.dtype.kind == "f" else "f8")
    allowed = float(limits.eps) * (1 if x.dtype == "f2" else 32)
    got, logarithms = softmax(xp, x, **grouping), softmax(xp, x, log=True, **grouping)
    assert got.dtype == logarithms.dtype == limits.dtype
    np.testing.assert_allclose(got, np.exp(right), allowed, float(limits.smallest_subnormal))
    np.testing.assert_allclose(logarithms, right, allowed, allowed)
    return got


def sample(dtype, shape):
    return (np.random.default_rng(shape).standard_normal(shape) * 3).astype(dtype)


@pytest.mark.parametrize(("shape", "grouping"), [pytest.param(*c[1:], id=c[0]) for c in each_grouping(900)])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2"])
def test_every_shape(xp, dtype, shape, grouping):
    check(xp, sample(dtype, shape), **grouping)


@pytest.mark.parametrize("length", [1, 2, 7, 32, 33, 100, 1000, 4097, 8192, 20_001, 32_768, 70_000])
def test_a_row_has_the_same_bits_in_any_batch(xp, length):
    x = sample("f4", (max(3, min(300, 5_000_000 // length)), length))
    rows = check(xp, x, axis=1)
    np.testing.assert_array_equal(softmax(xp, x[1]), rows[1])
    np.testing.assert_array_equal(softmax(xp, x[:3].T.copy(), axis=0).T, rows[:3])
    segments = softmax(xp, x[:3].ravel(), offsets=np.arange(4) * length)
    np.testing.assert_array_equal(segments, rows[:3].ravel())


@pytest.mark.parametrize("style", STYLES)
def test_layouts(xp, style):
    x = sample("f4", (5, 70, 6))
    for axis in (0, 1, 2):
        np.testing.assert_array_equal(check(xp, lay_out(x, style), axis=axis), softmax(xp, x, axis=axis))


@pytest.mark.parametrize("columns", [(), (4,), (8,)], ids=str)
def test_groups_equal_their_keys(xp, columns):
    x, keys = sample("f4", (9000, *columns)), groups.random_keys(9000, 500, "zipf") - 1
    got = download(sp.softmax(upload(xp, x), keys=sp.Groups(upload(xp, keys), 500)))
    np.testing.assert_array_equal(got, check(xp, x, keys=keys, num_keys=500))


def test_rows_outside_the_offsets_get_zero(xp):
    got = check(xp, sample("f4", (3000, 2)), offsets=groups.offsets_of([0, 5, 0, 0, 900, 1, 0], start=1100))
    assert not got[:1100].any()
    assert not got[2006:].any()
    assert not softmax(xp, np.ones(4), offsets=np.array([2])).any()


@pytest.mark.parametrize("shift", [-1e30, -1e4, 1e4, 1e30])
def test_large_items_lose_nothing(xp, shift):
    check(xp, sample("f4", (4, 50)) + np.float32(shift), axis=1)


def test_items_that_are_not_finite(xp):
    x = np.array([[0, -np.inf, 0], [-np.inf] * 3, [1, np.inf, 2], [1, np.nan, 2]], "f4")
    right = [[0.5, 0, 0.5], *[[np.nan] * 3] * 3]
    np.testing.assert_array_equal(softmax(xp, x, axis=1), right)
    np.testing.assert_array_equal(softmax(xp, x.astype("f8").T, axis=0).T, right)


def test_no_items(xp):
    assert softmax(xp, np.ones((3, 0), "f4"), axis=1).shape == (3, 0)
    assert softmax(xp, np.ones(0), keys=np.zeros(0, "i4"), num_keys=3).shape == (0,)
