"""h_init, num_items, skip_nan and ddof."""

import numpy as np
import pytest

from support.arrays import BFLOAT16, COMPLEXES, FLOATS, reduced, upload
from support.reference import BITWISE, COUNTS, OPS, check, dtypes_of
from support.samples import needle_and_hay, sample

FLOAT_OPS = [op for op in OPS if op not in BITWISE]


@pytest.mark.parametrize("op", [op for op in OPS if op not in COUNTS])
def test_h_init_is_one_more_item(xp, op):
    for dtype in dtypes_of(op):
        needle, hay = needle_and_hay(op, dtype)
        for count in (0, 1, 500):
            values = sample(op, dtype, count + 1)
            for x in (values, np.array([needle] + [hay] * count, dtype)):
                check(xp, x[1:], op, h_init=float(x[0]) if dtype == BFLOAT16 else x[:1])


@pytest.mark.parametrize("h_init", [42, np.int8(42), np.array(42), np.array([42], "u2")], ids=repr)
def test_h_init_joins_once_however_many_blocks_run(xp, h_init):
    x = upload(xp, np.ones(2**21, "i4"))
    assert reduced(xp, x, "sum", "i8", h_init=h_init) == 2**21 + 42
    assert reduced(xp, x, "sum", "f8", h_init=h_init, num_items=2**20) == 2**20 + 42
    assert reduced(xp, x, "prod", "i8", h_init=h_init) == 42
    assert reduced(xp, x, "count_nonzero", "i8", h_init=h_init) == 2**21 + 42


@pytest.mark.parametrize("dtype", ["i1", "u8", "f4"])
def test_arg_ops_give_minus_one_when_h_init_wins_or_ties(xp, dtype):
    x = upload(xp, np.array([4, 2, 7, 7, 2], dtype))
    assert [reduced(xp, x, "argmax", "i8", h_init=value) for value in (6, 7, 8)] == [2, -1, -1]
    assert [reduced(xp, x, "argmin", "i8", h_init=value) for value in (3, 2, 1)] == [1, -1, -1]


def test_h_init_keeps_its_value_where_the_input_type_could_not(xp):
    narrow = upload(xp, np.array([1, 2], "u1"))
    assert reduced(xp, narrow, "max", "i8", h_init=1000) == 1000
    assert reduced(xp, narrow, "min", "i8", h_init=-1000) == -1000
    assert reduced(xp, narrow, "argmax", "i8", h_init=-1) == 1
    assert reduced(xp, narrow, "sum", "f8", h_init=0.5) == 3.5
    assert reduced(xp, narrow, "mean", "f8", h_init=1.5) == 1.5
    assert reduced(xp, narrow, "sum", "u8", h_init=2**64 - 4) == 2**64 - 1
    assert reduced(xp, upload(xp, np.ones(2, "f4")), "sum", "f8", h_init=2**-40) == 2 + 2**-40


@pytest.mark.parametrize("op", [op for op in FLOAT_OPS if op not in COUNTS])
@pytest.mark.parametrize("skip_nan", [False, True])
def test_h_init_that_is_nan(xp, op, skip_nan):
    check(xp, np.array([1, 3, 2], "f4"), op, h_init=np.nan, skip_nan=skip_nan)
    check(xp, np.array([1, np.nan], "f4"), op, h_init=5.0, skip_nan=skip_nan)


@pytest.mark.parametrize("op", ["sum", "argmax", "mean", "var"])
def test_num_items_takes_the_first_items(xp, op):
    rising = np.arange(600, dtype="f4")
    for x in (rising, rising[::3], rising[::-1], rising.reshape(20, 30)):
        for num_items in (1, 31, 199, x.size):
            check(xp, x, op, num_items=num_items)


def test_num_items_of_zero_is_not_the_default(xp):
    x = upload(xp, np.ones(9, "f4"))
    assert reduced(xp, x, "sum", "f4", num_items=0) == 0
    assert reduced(xp, x, "max", "f4", num_items=0, h_init=-5) == -5


@pytest.mark.parametrize("op", FLOAT_OPS)
def test_skip_nan_leaves_out_nan_and_keeps_the_indices(xp, op):
    rng = np.random.default_rng(6)
    for dtype in dtypes_of(op, FLOATS + COMPLEXES):
        for count, share in ((9, 0.3), (3001, 0.01), (20_001, 0.999)):
            x = sample(op, dtype, count)
            x[rng.random(count) < share] = x[0] = np.nan
            check(xp, x, op, skip_nan=True)
            check(xp, x[::-2], op, skip_nan=True)


@pytest.mark.parametrize("op", FLOAT_OPS)
def test_skip_nan_with_nothing_else(xp, op):
    for dtype in dtypes_of(op, FLOATS + COMPLEXES):
        for count in (1, 20_001):
            check(xp, np.full(count, np.nan, dtype), op, skip_nan=True)


@pytest.mark.parametrize("op", FLOAT_OPS)
def test_skip_nan_keeps_infinities_and_integers(xp, op):
    for infinity in (np.inf, -np.inf):
        check(xp, np.array([np.nan, infinity, np.nan], "f4").repeat(100), op, skip_nan=True)
    check(xp, sample(op, "i4", 100), op, skip_nan=True)


@pytest.mark.parametrize("op", ["var", "std"])
@pytest.mark.parametrize("ddof", [0, 1, 2.5, -1, 5, 6])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_ddof_divides_as_numpy_does(xp, op, ddof):
    for values in ([1, 2, 4, 8, 16], [3, 3, 3, 3, 3]):
        for dtype in ("i4", "f8"):
            got = reduced(xp, upload(xp, np.array(values, dtype)), op, "f8", ddof=ddof)
            assert got == pytest.approx(getattr(np, op)(values, ddof=ddof), rel=1e-14, nan_ok=True)


def test_ddof_counts_what_the_other_options_leave(xp):
    x = upload(xp, np.array([1, np.nan, 2, 6, 99]))
    got = reduced(xp, x, "var", "f8", ddof=1, skip_nan=True, num_items=4, h_init=11.0)
    assert got == pytest.approx(np.var([11, 1, 2, 6], ddof=1), rel=1e-14)
