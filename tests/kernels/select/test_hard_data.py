"""Ties, NaNs, infinities, no items, and data that defeats a histogram or a pivot."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import BFLOAT16, FLOAT8S, INTEGERS, download, upload
from support.quantiles import METHODS, check, check_into, sample

# For a thread, a team, a block and several blocks. The host copies all but the last.
LENGTHS = [30, 1000, 12_000, 2**20 + 6]


def neighbours(dtype, steps):
    """Floats that are so many steps above 1."""
    return (np.ones(1, dtype).view(f"i{np.dtype(dtype).itemsize}") + steps.astype("i4")).view(dtype)


PATTERNS = {
    "equal": lambda dtype, n: np.full(n, -2.5, dtype),
    "sorted": lambda dtype, n: np.arange(n, dtype=dtype),
    "organ pipe": lambda dtype, n: np.abs(np.arange(n) - n // 2).astype(dtype),
    "two far values": lambda dtype, n: np.where(np.arange(n) % 2, 1e30, -1e-30).astype(dtype),
    "few values": lambda dtype, n: sample(dtype, n).round(),
    "last bits and outliers": lambda dtype, n: np.r_[neighbours(dtype, np.arange(n - 2) % 600), -9e9, 9e9],
    "every exponent": lambda dtype, n: np.ldexp(sample(dtype, n), np.arange(n) % 250 - 149),
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_patterns(xp, dtype, pattern):
    for length in LENGTHS:
        x = PATTERNS[pattern](dtype, length).astype(dtype)
        check(xp, x, [0.5, 0.5001, 0, 1, 1 - 0.5 / length, 0.3])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_more_keys_in_one_bin_than_the_host_copies(xp, dtype):
    x = neighbours(dtype, np.arange(4_300_000) % 30_000)
    x[:2] = -1e30, 1e30
    ordered, q = np.sort(x), [0, 0.5, 0.77]
    got = sp.quantile(upload(xp, x), q, method="lower")
    assert download(got).tolist() == [ordered[int((len(x) - 1) * each)] for each in q]


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_the_ends_of_an_integer_type(xp, dtype):
    least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
    for length in (7, 999, 20_001):
        x = np.array([greatest, least, greatest - 1], dtype)[np.arange(length) % 3]
        check(xp, x, [0, 0.5, 0.8, 1], method="lower")
        check(xp, x, [0.4, 1], method="higher", where=np.arange(length) % 5 > 0)
        check(xp, (np.arange(length) % 9 - (least < 0) * 4).astype(dtype), [0.1, 0.5])
    ends = upload(xp, np.array([least, greatest], dtype))
    assert download(sp.quantile(ends, 0.25)) == pytest.approx(least + (greatest - least) / 4, rel=1e-15)


def test_any_byte_but_zero_is_true(xp):
    x = np.array([0, 2, 255, 128, 0, 7], "u1").view("?")
    assert download(sp.quantile(upload(xp, x), [0, 0.3, 0.5, 1])).tolist() == [0, 0.5, 1, 1]


@pytest.mark.parametrize(
    "dtype", [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8"), *FLOAT8S], ids=str
)
def test_nans_of_either_sign(xp, dtype):
    for length in LENGTHS[:3] if dtype != "f4" else LENGTHS:
        x = sample(dtype, (4 if length < 2**20 else 2, length))
        x[0, ::2], x[1, -1], x[2:3] = np.nan, -np.nan, np.nan
        for skip_nan in (False, True):
            check_into(xp, x, 0.5, dtype, axis=1, method="lower", skip_nan=skip_nan, fill=3)
        check_into(xp, x, 0.75, "f8" if dtype == "f8" else "f4", axis=1, skip_nan=True)
    check_into(xp, x[:2, :999], 1, dtype, axis=1, where=~np.isnan(x[:2, :999].astype("f4")))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_infinities_and_the_largest_numbers(xp, dtype):
    top, inf = float(np.finfo(dtype).max), np.inf
    pairs = np.array([[1, inf], [-inf, 1], [inf, inf], [-inf, inf], [-top, top], [top, top]], dtype)
    x = upload(xp, pairs)
    np.testing.assert_array_equal(download(sp.reduce(x, "median", axis=1)), [inf, -inf, inf, np.nan, 0, top])
    got = download(sp.quantile(x, [0, 0.25, 1], axis=1))
    np.testing.assert_array_equal(got[::2], pairs.T)
    np.testing.assert_allclose(got[1], [inf, -inf, inf, np.nan, -top / 2, top], 1e-15)


def test_an_item_keeps_its_bits(xp):
    x = np.array([0.0, -0.0, 1e-45, -1e-45], "f4")
    got = download(sp.quantile(upload(xp, x), [0, 0.4, 0.7, 1], method="lower"))
    assert got.tobytes() == x[[3, 1, 0, 2]].tobytes()


@pytest.mark.parametrize("method", METHODS)
def test_no_items(xp, method):
    none = upload(xp, np.ones((2, 0), "f4"))
    assert np.isnan(download(sp.quantile(none, [0, 0.5], axis=1, method=method))).all()
    assert download(sp.quantile(none, 0.5, method=method, fill=4)) == 4
    assert sp.quantile(none, [0.1, 0.2], axis=0, method=method).shape == (2, 0)
    no_keys = upload(xp, np.zeros(0, "i4"))
    assert np.isnan(download(sp.quantile(none, 0.5, keys=no_keys, num_keys=3, axis=1, method=method))).all()


def test_no_items_where_the_result_is_an_integer(xp):
    x, offsets = upload(xp, np.array([5, 7])), upload(xp, np.array([0, 0, 2]))
    assert download(sp.quantile(x, 0.5, method="lower", offsets=offsets)).tolist() == [0, 5]
    with pytest.raises(ValueError, match="quantile of an empty input is NaN, which int64 cannot hold"):
        sp.quantile(x[:0], 0.5, method="lower")


def test_the_input_is_left_alone(xp):
    x = sample("f4", 5000)
    operand = upload(xp, x.copy())
    sp.quantile(operand, [0.2, 0.5])
    np.testing.assert_array_equal(download(operand), x)


@pytest.mark.huge
def test_more_items_than_32_bits_count(xp):
    row = np.repeat(np.array([3, -1, 9], "i1"), [2**15, 2**14, 2**14])
    x = upload(xp, np.broadcast_to(row, (2**17 + 2**10, len(row))))
    assert download(sp.quantile(x, [0.2499, 0.25, 0.7499, 0.7501])).tolist() == [-1, 2, 3, 9]
