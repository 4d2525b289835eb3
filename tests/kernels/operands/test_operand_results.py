"""`where`, `weights`, `index`, `fill` and `each` give what NumPy gives once it has built the temporaries."""

import numpy as np
import pytest
import streampol as sp

from support import groups
from support.arrays import BFLOAT16, DTYPES, download, upload
from support.layouts import STYLES, lay_out
from support.operands import (
    WEIGHTED_OPS,
    check,
    each_grouping,
    has_labels,
    random_index,
    random_mask,
    random_weights,
    reduced,
)
from support.reference import OPS, is_integral, takes

CASES = each_grouping(700)
every_shape = pytest.mark.parametrize(("shape", "grouping"), [pytest.param(*c[1:], id=c[0]) for c in CASES])
every_labeled_shape = pytest.mark.parametrize(
    ("shape", "grouping"), [pytest.param(*c[1:], id=c[0]) for c in CASES if has_labels(c[2])]
)


def sample(op, dtype, shape, seed=0):
    return groups.sample(op, dtype, shape, seed)


def type_for(op):
    return "f4" if takes(op, np.dtype("f4")) else "i2"


def with_rows(shape, grouping, rows):
    axis = grouping.get("axis", 0) % len(shape)
    return (*shape[:axis], rows, *shape[axis + 1 :])


@every_shape
def test_where_with_every_op(xp, shape, grouping):
    for op in OPS:
        check(xp, sample(op, type_for(op), shape), op, where=random_mask(shape), **grouping)


@every_shape
def test_weights_with_every_op_that_takes_them(xp, shape, grouping):
    for op in WEIGHTED_OPS:
        for dtype in ("f4", "f8"):
            check(xp, sample(op, dtype, shape), op, weights=random_weights(shape, dtype), **grouping)


@every_labeled_shape
def test_an_index_with_every_op(xp, shape, grouping):
    for op in OPS:
        x = sample(op, type_for(op), with_rows(shape, grouping, 90))
        check(xp, x, op, index=random_index(700, 90), **grouping)


@every_labeled_shape
def test_every_operand_at_once(xp, shape, grouping):
    x = sample("sum", "f4", with_rows(shape, grouping, 90))
    x[random_mask(x.shape, 0.1)] = np.nan
    operands = {
        "index": random_index(700, 90),
        "where": random_mask(shape),
        "weights": random_weights((700,)),
    }
    for op in WEIGHTED_OPS:
        check(xp, x, op, out_style="shuffled", skip_nan=True, fill=-7, **operands, **grouping)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_type_of_item(xp, dtype):
    for _, shape, grouping in (CASES[0], CASES[5], CASES[10]):
        for op in ("sum", "max", "argmin", "var", "absmax", "count_nonzero"):
            check(xp, sample(op, dtype, shape), op, where=random_mask(shape), **grouping)
        for op in WEIGHTED_OPS:
            if takes(op, dtype):
                real = np.finfo(dtype).dtype if dtype.kind == "c" else dtype
                x = sample(op, dtype, shape)
                x = x // 2**40 if is_integral(dtype) and dtype.itemsize == 8 else x
                check(xp, x, op, weights=random_weights(shape, real), **grouping)


@pytest.mark.parametrize(
    ("item", "weight", "result"),
    [
        ("f2", "f4", "f4"),
        ("f4", "f8", "f8"),
        ("i1", "i2", "i8"),
        ("u1", "u4", "u8"),
        ("i4", "f4", "f8"),
        ("f4", "?", "f4"),
        ("f4", "u1", "f4"),
        ("c8", "c8", "c8"),
        ("f4", "c16", "c16"),
    ],
)
def test_a_weighted_sum_has_the_type_of_the_products_sum(xp, item, weight, result):
    x, weights = sample("sum", item, (300, 5)), sample("sum", weight, (300, 5), seed=1)
    assert reduced(xp, x, weights=weights, axis=0).dtype == (x * weights).sum().dtype == result
    check(xp, x, "sum", weights=weights, axis=0)


@pytest.mark.parametrize("index_type", ["u1", "i2", "i4", "u4", "u8"])
def test_every_type_of_index(xp, index_type):
    index = lay_out(random_index(700, 90, index_type), "stepped")
    for _, shape, grouping in (CASES[7], CASES[12]):
        check(xp, sample("sum", "f4", (90, *shape[1:])), "sum", index=index, **grouping)


@pytest.mark.parametrize("style", STYLES)
def test_each_operand_in_a_layout_of_its_own(xp, style):
    for seed, (_, shape, grouping) in enumerate(CASES):
        arrays = [sample("sum", "f4", shape), random_mask(shape), random_weights(shape)]
        arrays[seed % 3] = lay_out(arrays[seed % 3], style, seed)
        x, where, weights = arrays
        for op in ("sum", "var"):
            check(xp, x, op, where=where, weights=weights, **grouping)


@pytest.mark.parametrize("axis", [None, 0, 1, 2, (0, 2)], ids=str)
def test_broadcasting(xp, axis):
    x = sample("sum", "f4", (7, 130, 9))
    for shape in [(), (9,), (130, 1), (7, 1, 9), (1, 1, 1)]:
        check(xp, x, "mean", axis=axis, where=np.asarray(random_mask(shape, 0.8)))
    for shape in [(7, 1, 1), (1, 130, 9), (1, 1, 1)]:
        check(xp, x, "mean", axis=axis, weights=random_weights(shape))


@pytest.mark.parametrize("axis", [0, 1])
def test_one_dimension_of_weights_runs_along_the_reduced_axis_of_a_square(xp, axis):
    x, weights = sample("sum", "f8", (40, 40)), random_weights((40,), "f8")
    got = reduced(xp, x, "mean", axis=axis, weights=weights)
    np.testing.assert_allclose(got, np.average(x, axis, weights), rtol=1e-13)


@pytest.mark.parametrize("length", [0, 1, 31, 32, 33, 1023, 4097, 70_001, 600_003])
def test_lengths(xp, length):
    for dtype in ("f2", "f4", "f8"):
        x, weights = sample("sum", dtype, (length,)), random_weights((length,), dtype)
        check(xp, x, "mean", where=random_mask((length,)))
        check(xp, x, "var", weights=weights)
        check(xp, x, "sum", "f8" if dtype == "f8" else "f4", weights=weights)


@pytest.mark.parametrize("width", [10, 16, 20, 64, 100, 130, 602])
@pytest.mark.parametrize("dtype", ["f4", "f2", BFLOAT16], ids=str)
def test_the_edges_of_a_graph(xp, dtype, width):
    """Some nodes have no edge, and one has over a third of them."""
    x, index = sample("sum", dtype, (200, width)), random_index(3000, 200, "i4" if width % 4 else "i8")
    keys = np.where(random_mask((3000,), 0.4), 17, groups.random_keys(3000, 300, "zipf") - 1)
    weights = random_weights((3000,), dtype if width == 64 else "f4")
    offsets = groups.offsets_of(np.bincount(keys[keys >= 0]), start=3)[:-1]
    for grouping in ({"keys": keys, "num_keys": 310}, {"offsets": offsets}):
        for op in ("sum", "mean", "max", "min"):
            check(xp, x, op, index=index, fill=3 if op == "min" else None, **grouping)
        for op in ("sum", "mean"):
            check(xp, x, op, dtype, index=index, weights=weights, **grouping)


def test_millions_of_edges(xp):
    """So many are looked up in two passes."""
    edges = 2**22 + 77
    x, index = sample("whole numbers", "f4", (1000, 6)), random_index(edges, 1000)
    keys, weights = groups.random_keys(edges, 5001, "zipf") - 1, random_weights((edges,), "u1").astype("f4")
    got, kept = reduced(xp, x, index=index, weights=weights, keys=keys, num_keys=5000), keys >= 0
    for column in range(6):
        np.testing.assert_array_equal(
            got[:, column], np.bincount(keys[kept], (weights * x[index, column])[kept])
        )


@pytest.mark.parametrize("width", [1, 6, 40])
def test_gathered_rows_that_overflow_on_the_way_or_are_not_finite(xp, width):
    x = np.array([3e38, -3e38, 1, np.inf, np.nan], "f4")[:, None].repeat(width, 1)
    lengths, index = [4, 20, 2, 2, 1], np.array([0, 1, 0, 2] + [0, 1] * 10 + [3, 2, 4, 2, 2])
    for grouping in (
        {"offsets": groups.offsets_of(lengths)},
        {"keys": np.arange(5).repeat(lengths), "num_keys": 5},
    ):
        got = reduced(xp, x, index=index, **grouping)
        np.testing.assert_array_equal(got, np.array([[3e38, 0, np.inf, np.nan, 1]] * width, "f4").T)


def test_a_weight_for_each_head(xp):
    x, weights = sample("sum", "f4", (50, 4, 16)), random_weights((900, 4, 1))
    keys = groups.random_keys(900, 50)
    check(xp, x, "sum", index=random_index(900, 50), weights=weights, keys=keys, num_keys=50, sort=True)


@every_shape
def test_what_is_left_out_has_no_effect(xp, shape, grouping):
    x, weights, where = sample("sum", "f4", shape), random_weights(shape), random_mask(shape)
    x[~where] = np.resize([np.nan, np.inf, -np.inf], np.count_nonzero(~where))
    weights[~where] = np.resize([np.inf, np.nan], np.count_nonzero(~where))
    for op in ("sum", "max", "argmin", "norm2", "all"):
        check(xp, x, op, where=where, **grouping)
    for op in WEIGHTED_OPS:
        check(xp, x, op, where=where, weights=weights, **grouping)


@every_shape
def test_no_item_left_gives_the_fill_or_else_the_identity(xp, shape, grouping):
    for share in (0, 0.2):
        for op in ("sum", "prod", "min", "argmax", "mean", "std", "logsumexp", "count", "all"):
            for fill in (None, 1):
                x = sample(op, "f4", shape)
                check(xp, x, op, where=random_mask(shape, share), fill=fill, **grouping)


@every_shape
def test_a_fill_with_no_other_operand(xp, shape, grouping):
    x = sample("sum", "f4", shape)
    x[random_mask(shape, 0.7)] = np.nan
    for op in ("sum", "max", "argmin", "mean", "var"):
        check(xp, x, op, fill=-5, skip_nan=True, **grouping)
        check(xp, sample(op, "i4", shape), op, fill=-5, **grouping)


def test_a_fill_is_the_result_of_an_empty_axis(xp):
    assert reduced(xp, np.ones((2, 0), "f4"), "max", axis=1, fill=3).tolist() == [3, 3]
    assert reduced(xp, np.ones(0, "i8"), "min", fill=2**62 + 1) == 2**62 + 1


def test_a_fill_for_each_op_of_a_tuple(xp):
    x, offsets = xp.asarray([2.0, 6]), xp.asarray([0, 0, 2])
    results = sp.reduce(x, ("max", "mean", "argmax", "min"), offsets=offsets, fill=(0, -1, 9, None))
    assert [each.tolist() for each in results] == [[0, 6], [-1, 4], [9, 1], [np.inf, 2]]


def test_several_weighted_ops_in_one_call(xp):
    x, weights = sample("sum", "f4", (500, 6)), random_weights((500,))
    results = sp.reduce(upload(xp, x), tuple(WEIGHTED_OPS), axis=0, weights=upload(xp, weights))
    for op, result in zip(WEIGHTED_OPS, results, strict=True):
        assert download(result).tobytes() == check(xp, x, op, axis=0, weights=weights).tobytes()


@pytest.mark.parametrize("op", WEIGHTED_OPS)
def test_h_init_has_the_weight_one(xp, op):
    for _, shape, grouping in (CASES[0], CASES[2], CASES[9]):
        check(xp, sample(op, "f4", shape), op, weights=random_weights(shape), h_init=1.5, **grouping)


def test_whole_weights_are_repeats(xp):
    x, repeats = sample("sum", "f8", (400,)), random_index(400, 5)
    got = reduced(xp, x, "var", weights=repeats, ddof=1)
    assert got == pytest.approx(np.repeat(x, repeats).var(ddof=1), rel=1e-13)


def test_a_weighted_variance_far_from_zero(xp):
    check(xp, sample("sum", "f4", (5000,)) + np.float32(1e5), "var", weights=random_weights((5000,)))


@pytest.mark.parametrize("scale", [1e-18, 1e18])
def test_a_weighted_variance_whose_terms_leave_float32(xp, scale):
    x, weights = sample("sum", "f4", (500,)) * np.float32(scale), random_weights((500,)) * np.float32(scale)
    mean = np.average(x.astype("f8"), weights=weights)
    right = np.average((x - mean) ** 2, weights=weights) ** 0.5
    assert reduced(xp, x, "std", weights=weights) / right == pytest.approx(1, rel=1e-5)


def test_skip_nan_leaves_out_an_item_whose_weight_is_nan(xp):
    x, weights = np.array([1.0, 50, 4, np.nan]), np.array([2, np.nan, 1, 9])
    assert reduced(xp, x, "mean", weights=weights, skip_nan=True) == 2


def test_logsumexp_takes_negative_weights_and_ignores_zero_ones(xp):
    x, weights = np.array([1000.0, 1001, np.inf]), np.array([-1.0, 1, 0])
    assert reduced(xp, x, "logsumexp", weights=weights) == pytest.approx(1000 + np.log(np.e - 1), rel=1e-14)


def test_dot_takes_no_conjugate(xp):
    u, v = sample("sum", "c16", (3, 200)), sample("sum", "c16", (3, 200), seed=1)
    np.testing.assert_allclose(download(sp.dot(upload(xp, u), upload(xp, v), axis=1)), (u * v).sum(1), 1e-12)


@pytest.mark.parametrize("op", ["sum", "norm2", "absmax", "argmax", "count", "var"])
@pytest.mark.parametrize("count", [1, 5, 150])
def test_each_array_of_a_list_gets_the_bits_that_it_gets_alone(xp, op, count):
    parts = [sample("sum", "f4", (1 + i**3 % 3001, 1 + i % 2), i) for i in range(count)]
    got = download(sp.reduce([upload(xp, part) for part in parts], op, each=True))
    assert got.tobytes() == b"".join(groups.check(xp, part, op).tobytes() for part in parts)


def test_each_promotes_the_types_and_fills_an_empty_array(xp):
    parts = [xp.asarray(np.array(v, t)) for v, t in [([1, 7], "i2"), ([], "f4"), ([0.5], "f2")]]
    result = sp.reduce(parts, "max", each=True, fill=-1)
    assert (result.dtype, result.tolist()) == ("f4", [7, -1, 0.5])


def test_an_accumulator_takes_an_index_and_a_mask(xp):
    accumulator = sp.Accumulator(2, "cpu" if xp is np else "cuda")
    edges = {"index": xp.asarray([2, 0, 2, 1]), "keys": xp.asarray([0, 1, 0, 1])}
    accumulator.add(xp.asarray([1.0, np.nan, 4]), where=xp.asarray([True, True, True, False]), **edges)
    assert accumulator.result().tolist() == [8, 1]
