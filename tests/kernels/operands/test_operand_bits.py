"""An operand changes no bit: each call equals the plain one on the temporary that it saves."""

import numpy as np
import pytest

from support import groups
from support.arrays import BFLOAT16
from support.layouts import lay_out
from support.operands import each_grouping, random_index, random_mask, random_weights, run

ROWS = 5000
# Several reduced axes have bits that depend on the layout.
CASES = [case for case in each_grouping(ROWS) if case[0] not in ("whole matrix", "outer and inner axes")]
every_shape = pytest.mark.parametrize(("shape", "grouping"), [pytest.param(*c[1:], id=c[0]) for c in CASES])
KEYS = {"keys": groups.random_keys(ROWS, 400, "zipf") - 1, "num_keys": 400}
OFFSETS = {"offsets": groups.offsets_of([0, 1, 7, 8, 9, 33, 64, 65, 255, 257, 1025, 3000, 0, 276])}


def spread_out(dtype, shape, seed=0):
    """Items of such different sizes that any change in the order of a sum shows."""
    rng = np.random.default_rng([seed, *shape])
    reach = 4 if np.dtype(dtype) == "f2" else 14
    return (rng.standard_normal(shape) * 2.0 ** rng.integers(-reach, reach, shape)).astype(dtype)


def assert_same(got, right):
    np.testing.assert_array_equal(got.astype("f8"), right.astype("f8"))


@pytest.mark.parametrize("grouping", [KEYS, OFFSETS], ids=["keys", "offsets"])
@pytest.mark.parametrize("trailing", [(), (3,), (16,), (100,)], ids=str)
@pytest.mark.parametrize("dtype", ["f4", "f8", BFLOAT16], ids=str)
def test_an_index_equals_take(xp, dtype, trailing, grouping):
    x, index = spread_out(dtype, (300, *trailing)), random_index(ROWS, 300)
    for op in ("sum", "mean", "var", "max"):
        assert_same(run(xp, x, op, index=index, **grouping), run(xp, x[index], op, **grouping))


@every_shape
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_weighted_sum_equals_the_sum_of_the_products(xp, dtype, shape, grouping):
    x, weights = spread_out(dtype, shape), random_weights(shape, dtype)
    assert_same(run(xp, x, "sum", weights=weights, **grouping), run(xp, x * weights, "sum", **grouping))


@pytest.mark.parametrize("grouping", [KEYS, OFFSETS], ids=["keys", "offsets"])
@pytest.mark.parametrize("op", ["sum", "mean"])
def test_a_column_of_a_graph_does_not_depend_on_the_width_or_the_device(xp, op, grouping):
    x = spread_out("f4", (300, 72))
    edges = {"index": random_index(ROWS, 300), "weights": random_weights((ROWS,)), **grouping}
    wide = run(xp, x, op, **edges)
    assert_same(wide, run(np, x, op, **edges))
    assert_same(wide, run(xp, lay_out(x, "fortran"), op, **edges))
    for columns in (5, slice(2), slice(16)):
        assert_same(run(xp, x[:, columns].copy(), op, **edges), wide[:, columns])


@pytest.mark.parametrize("trailing", [(), (4,), (48,)], ids=str)
@pytest.mark.parametrize("op", ["sum", "mean", "prod", "var", "norm2", "logsumexp", "argmax", "min"])
def test_groups_equal_their_keys(xp, op, trailing):
    for dtype in ("f4", "f8"):
        x = spread_out(dtype, (ROWS, *trailing))
        assert_same(run(xp, x, op, sort=True, **KEYS), run(xp, x, op, **KEYS))


@pytest.mark.parametrize("op", ["sum", "mean", "var", "logsumexp"])
@pytest.mark.parametrize("length", [5, 100, 1000, 20_000])
def test_a_masked_and_weighted_row_does_not_depend_on_its_batch(xp, op, length):
    shape = (9, length)
    x, where, weights = spread_out("f4", shape), random_mask(shape), random_weights(shape)
    rows = run(xp, x, op, axis=1, where=where, weights=weights)
    assert_same(run(xp, x[4], op, where=where[4], weights=weights[4]), rows[4])
    assert_same(run(xp, x.T.copy(), op, axis=0, where=where.T, weights=weights.T.copy()), rows)
    flat = {"where": where.ravel(), "weights": weights.ravel(), "offsets": np.arange(10) * length}
    assert_same(run(xp, x.ravel(), op, **flat), rows)
    if op in ("sum", "mean"):
        assert_same(run(np, x, op, axis=1, where=where, weights=weights), rows)


@pytest.mark.parametrize("dtype", ["i2", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("sort", [False, True])
def test_a_masked_column_by_keys_does_not_depend_on_its_batch(dtype, sort):
    """The host reads a lone column in its own order, and wider rows in that of their keys."""
    shape = (30_000, 9)
    x, where = spread_out("f8" if dtype != "f2" else dtype, shape).astype(dtype), random_mask(shape)
    grouping = {"keys": groups.random_keys(shape[0], 400, "zipf") - 1, "num_keys": 401}
    ops = ["sum", "mean", "var", "prod", "norm1", "norm2", "min", "argmax", "all", "count"]
    for op in ops + ["logsumexp"] * (dtype != "c8"):
        alone = run(np, x[:, 4], op, where=where[:, 4], sort=sort, **grouping)
        np.testing.assert_array_equal(alone, run(np, x, op, where=where, **grouping)[:, 4], op)


@pytest.mark.parametrize("length", [7, 1000, 300_001])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_masked_sum_has_zeros_in_place_of_what_is_left_out(xp, dtype, length):
    x, where = spread_out(dtype, (length,)), random_mask((length,))
    assert_same(run(xp, x, "sum", where=where), run(np, np.where(where, x, 0), "sum"))


@pytest.mark.parametrize("width", [1, 3, 5, 16, 21, 300])
@pytest.mark.parametrize("op", ["sum", "mean"])
def test_gathered_segments_of_every_short_length(xp, op, width):
    lengths = np.append(np.arange(70), [127, 129, 500, 511, 512, 513])
    x, index = spread_out("f4", (300, width)), random_index(lengths.sum(), 300, "i4")
    keys = np.random.default_rng(0).permutation(np.arange(len(lengths)).repeat(lengths))
    for grouping in ({"offsets": groups.offsets_of(lengths)}, {"keys": keys, "num_keys": len(lengths)}):
        assert_same(run(xp, x, op, index=index, **grouping), run(xp, x[index], op, **grouping))


def test_a_later_axis_equals_the_first(xp):
    x = spread_out("f4", (3, ROWS))
    for grouping in (KEYS, OFFSETS):
        for op in ("sum", "var"):
            assert_same(run(xp, x, op, axis=1, **grouping), run(xp, x.T.copy(), op, **grouping).T)
