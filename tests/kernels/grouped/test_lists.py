"""A list of arrays as one input."""

import itertools

import numpy as np
import pytest
import streampol as sp

from support.arrays import BFLOAT16, DTYPES, download, upload
from support.groups import check, sample
from support.layouts import STYLES, lay_out
from support.reference import OPS, dtypes_of


def check_list(xp, parts, op, dtype=None, **options):
    joined = np.concatenate([part.ravel().astype(dtype or part.dtype) for part in parts])
    return check(xp, joined, op, operand=[upload(xp, part) for part in parts], **options)


def split(values, count, styles=("c",)):
    """Parts of very different sizes, some of them empty."""
    rng = np.random.default_rng(count)
    parts = np.split(values, np.sort((rng.random(count - 1) ** 4 * values.size).astype(int)))
    parts = [part.reshape(-1, 2 if part.size % 2 == 0 else 1) for part in parts]
    return [lay_out(part, style) for part, style in zip(parts, itertools.cycle(styles))]


@pytest.mark.parametrize("op", OPS)
def test_every_op_and_type(xp, op):
    for dtype in dtypes_of(op):
        check_list(xp, split(sample(op, dtype, (3000,)), 7, STYLES), op)


@pytest.mark.parametrize("count", [2, 3, 33, 100, 129, 300, 1000])
def test_many_arrays(xp, count):
    items = 20_000 if xp is np else 2 * 10**6
    check_list(xp, split(sample("whole numbers", "f4", (items,)), count), "sum")
    check_list(xp, split(sample("norm2", "f2", (items,)), count, ("c", "shifted")), "norm2")
    check_list(xp, split(sample("sum", "f8", (5000,)), count, STYLES), ("argmin", "argmax", "var", "max"))


def test_options(xp):
    values = sample("sum", "f4", (500,))
    values[values > 1] = np.nan
    for op in ("sum", "argmax", "mean"):
        check_list(xp, split(values, 5), op, h_init=0.5, skip_nan=True)
    check_list(xp, split(values, 5), "var", ddof=1, skip_nan=True)


def test_a_tie_goes_to_the_first_array(xp):
    assert check_list(xp, [np.zeros(0), np.array([1.0, 5]), np.full((40, 50), 5.0).T], "argmax") == 1


@pytest.mark.parametrize("first", [dtype for dtype in DTYPES if dtype != BFLOAT16], ids=str)
def test_types_are_promoted_as_in_numpy(xp, first):
    for second in (dtype for dtype in DTYPES if dtype != BFLOAT16):
        parts, both = (
            [sample("sum", first, (40,)), sample("sum", second, (3, 7))],
            np.result_type(first, second),
        )
        check_list(xp, parts, ("max", "argmin", "mean"), both)
        assert sp.reduce([upload(xp, part) for part in parts], "max").dtype == both


@pytest.mark.parametrize("dtypes", [("f2", BFLOAT16, "f4"), (BFLOAT16, "f2")], ids=str)
def test_gradients_of_mixed_precision(xp, dtypes):
    check_list(xp, [sample("norm2", dtype, (70, 300)) for dtype in dtypes], "norm2", np.dtype("f4"))


def test_the_order_of_three_types_does_not_matter(xp):
    for dtypes in itertools.permutations(["i1", "u1", "f2"]):
        result = sp.reduce([xp.asarray(np.ones(2, dtype)) for dtype in dtypes], dtype="f8")
        assert download(result) == 6


def test_an_array_may_be_listed_twice(xp):
    x = xp.asarray(np.arange(4))
    assert sp.reduce((x, x, x[:0])).item() == 12


def test_only_empty_arrays(xp):
    parts = [np.zeros(0, "f4"), np.zeros((3, 0), "f4")]
    assert check_list(xp, parts, "sum") == 0
    with pytest.raises(ValueError, match="empty"):
        sp.reduce([upload(xp, part) for part in parts], "min")


@pytest.mark.parametrize("kind", [list, tuple])
@pytest.mark.parametrize("option", ["axis", "num_items", "offsets", "keys"])
def test_a_list_of_one_is_a_list(xp, kind, option):
    x, out = xp.ones((2, 3)), xp.zeros((2, 3))
    value = xp.asarray([0, 1]) if option in ("offsets", "keys") else 0
    for call in (sp.reduce_into, sp.prepare):
        with pytest.raises(ValueError, match="list of one"):
            call(kind([x]), out, **{option: value})
    with pytest.raises(ValueError, match="list of one"):
        sp.reduce(kind([x]), **{option: value})
    assert sp.reduce(kind([x]), keepdims=True).tolist() == [6]
