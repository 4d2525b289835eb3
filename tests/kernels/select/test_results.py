"""Medians and quantiles of every type and shape have NumPy's values and types."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import BFLOAT16, FLOAT8S, FLOATS, INTEGERS, download, upload
from support.groups import offsets_of, random_keys
from support.layouts import STYLES, lay_out
from support.operands import each_grouping, on_device, random_index, random_mask
from support.quantiles import METHODS, check, check_into, expected, numpy_quantile, sample

FIVE = [0.9, 0, 0.5, 1, 0.251]


@pytest.mark.parametrize("dtype", [np.dtype("?"), *INTEGERS, *FLOATS, *FLOAT8S], ids=str)
def test_every_type(xp, dtype):
    between = "f8" if dtype.kind in "biu" else "f4" if dtype in FLOAT8S else dtype
    for shape, axis in [((70, 6), 1), ((3, 200), 1), ((1500, 3), 0), ((40_002,), None)]:
        x = sample(dtype, shape)
        check_into(xp, x, None, between, axis=axis)
        check_into(xp, x, 0.3, between, axis=axis)
        check_into(xp, x, FIVE, dtype, axis=axis, method="higher")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["i1", "u8", "f2", "f4", "f8"])
def test_results_have_numpys_types_and_shapes(xp, dtype, method):
    x = sample(dtype, (3, 5, 4))
    for q in (0.5, 1, [0.5], (0, 1), [], range(2), np.array([0.25, 0.5], "f4"), np.linspace(0, 1, 9)[::-2]):
        for options in ({}, {"axis": 1}, {"axis": (0, 2), "keepdims": True}, {"keepdims": True}):
            if np.size(q) == 0 and not options.get("axis"):
                continue
            got = sp.quantile(upload(xp, x), q, method=method, **options)
            right = np.quantile(x, q, method=method, **options)
            assert (got.dtype, got.shape) == (right.dtype, right.shape), (q, options)
    assert sp.reduce(upload(xp, x), "median").dtype == np.median(x).dtype


@pytest.mark.parametrize("method", METHODS)
def test_methods(xp, method):
    lengths = offsets_of([*range(1, 12), 101, 9001, 9002])
    for dtype in ("f4", "f8", "i4"):
        x = sample(dtype, lengths[-1])
        check(xp, x, np.linspace(0, 1, 9), method=method, offsets=lengths)
        check(xp, x, 0.7, method=method, offsets=lengths)


@pytest.mark.parametrize(("shape", "grouping"), [pytest.param(*c[1:], id=c[0]) for c in each_grouping(900)])
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_every_shape(xp, dtype, shape, grouping):
    x = sample(dtype, shape)
    check(xp, x, **grouping)
    check(xp, x, FIVE, where=random_mask(shape), **grouping)
    check(xp, x, 0.25, where=random_mask(shape[-1:]), method="lower", fill=7, **grouping)


# Around each size at which a kernel, a team or a load changes.
LENGTHS = [
    1,
    2,
    4,
    5,
    8,
    9,
    16,
    17,
    31,
    32,
    33,
    64,
    100,
    256,
    512,
    513,
    1024,
    1025,
    2048,
    4096,
    4097,
    8192,
    8193,
]


@pytest.mark.parametrize("length", [*LENGTHS, 16_385, 70_001])
def test_rows_and_columns_of_every_length(xp, length):
    for dtype in ("f4", "f8"):
        x = sample(dtype, (min(300, max(19, 20_000 // length)), length))
        check(xp, x, axis=1)
        check(xp, x.T.copy(), [0.1, 0.75], axis=0)
        check(xp, x[:2].T.copy(), axis=0)


@pytest.mark.parametrize("style", STYLES)
def test_layouts(xp, style):
    x, mask = lay_out(sample("f4", (6, 140, 12)), style), lay_out(random_mask((6, 140, 12)), style, 1)
    for axis in (0, 1, 2, (0, 2), (1, 2), None, ()):
        check_into(xp, x, [0.6, 0.2], "f8", style, axis=axis)
        check_into(xp, x, None, "f4", style, axis=axis, where=mask)


def test_broadcast_inputs(xp):
    x = sample("f4", (40, 1))
    for axis in (0, 1, None):
        check(xp, np.broadcast_to(x, (40, 300)), axis=axis)


@pytest.mark.parametrize("columns", [(), (3,), (21,)], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "f4", "i8"])
def test_segments_of_all_sizes_in_one_call(xp, dtype, columns):
    lengths = [*(np.arange(300) % 11), 0, 40, 3000, 0, 20_000 if columns else 70_000, 700, 9000, 1, 17_000]
    offsets = offsets_of(lengths, "i4", start=3)
    x = sample(dtype, (offsets[-1] + 2, *columns))
    check(xp, x, offsets=offsets)
    check(xp, x.T.copy(), [0.999, 0.4], offsets=offsets, axis=len(columns))


@pytest.mark.parametrize("columns", [(), (5,)], ids=str)
@pytest.mark.parametrize("num_keys", [3, 2000])
def test_keys_and_groups(xp, num_keys, columns):
    x, keys = sample("f4", (40_000, *columns)), random_keys(40_000, num_keys + 1, "zipf") - 1
    groups, index = sp.Groups(upload(xp, keys), num_keys), random_index(len(keys), len(x))
    for options in ({}, {"where": random_mask(x.shape)}, {"index": index}):
        by_keys = check(xp, x, [0.5, 0.01], keys=keys, num_keys=num_keys, **options)
        by_groups = sp.quantile(upload(xp, x), [0.5, 0.01], keys=groups, **on_device(xp, options))
        np.testing.assert_array_equal(download(by_groups), by_keys)


def test_many_quantiles(xp):
    q = np.random.default_rng(0).permutation(np.linspace(0, 1, 71))
    x = sample("f4", 30_000)
    check(xp, x, q)
    check(xp, x.reshape(-1, 20), q[:11], axis=0)
    check(xp, x, q, offsets=np.array([0, 0, 5, 900, 10_000, 30_000]))


def test_other_ops_beside_them(xp):
    x, keys = sample("f4", (500, 3)), random_keys(500, 4)
    for grouping in ({}, {"axis": 0}, {"keys": keys, "num_keys": 4}):
        keywords = on_device(xp, grouping)
        ops = ("sum", "median", "mean", "quantile")
        results = sp.reduce(upload(xp, x), ops, q=0.9, method="lower", **keywords)
        for op, result in zip(ops[::2], results[::2], strict=True):
            assert download(result).tobytes() == download(sp.reduce(upload(xp, x), op, **keywords)).tobytes()
        assert download(results[1]).tolist() == expected(x, None, **grouping).tolist()
        assert download(results[3]).tolist() == expected(x, 0.9, "lower", **grouping).tolist()


@pytest.mark.parametrize("rows", [0, 300])
def test_every_other_op_in_one_tuple_with_a_median(rows):
    x, ops = sample("f4", (rows, 20)), ("median", "argmax", "var", "logsumexp", "count", "min")
    for grouping in ({"offsets": np.array([0, 0, rows])}, {"keys": random_keys(rows, 4), "num_keys": 4}):
        for op, result in zip(ops, sp.reduce(x, ops, **grouping), strict=True):
            np.testing.assert_array_equal(result, sp.reduce(x, op, **grouping))


def test_each_array_of_a_list_and_the_first_items(xp):
    parts = [sample("f4", length) for length in (3, 10_000, 64)]
    got = sp.reduce([upload(xp, part) for part in parts], "quantile", q=0.2, each=True)
    assert download(got).tolist() == [numpy_quantile(part, 0.2) for part in parts]
    assert download(sp.reduce(upload(xp, parts[1]), "median", num_items=10)) == np.median(parts[1][:10])


def test_outputs_of_other_types(xp):
    x = np.array([[1, 2, 4, 9], [-3, 0, 100, 7]], "i2")
    for dtype in ("f2", BFLOAT16, "f4", "c16"):
        check_into(xp, x, None, dtype, axis=1)
    for dtype in ("i8", "f4"):
        check_into(xp, x, [0, 0.9], dtype, axis=1, method="nearest")
    assert download(sp.reduce(upload(xp, np.array([1, 2**-30], "f4")), "median", dtype="f8")) == 0.5 + 2**-31
