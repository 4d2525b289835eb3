"""Missing items are left out, whichever library marks them."""

import ctypes

import numpy as np
import pytest
import streampol as sp

need = pytest.importorskip


def with_marks(mark):
    return lambda x: [mark() if each is None else each for each in x.tolist()]


def in_arrow(x):
    return need("pyarrow").array(x.data, mask=x.mask)


MARKS = {
    "masked": lambda x: x,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "astropy": lambda x: need("astropy.utils.masked").Masked(x.data, x.mask),
    "pint": lambda x: need("pint").Quantity(x, "m"),
    "Dask": lambda x: need("dask.array").from_array(x, 2, asarray=False),
    "nullable": lambda x: need("pandas").Series(need("pandas").array(x.data)).mask(x.mask),
    "categorical": lambda x: need("pandas").Series(x.data, dtype="category").mask(x.mask),
    "objects": lambda x: need("pandas").Series(x.tolist(), dtype=object),
    "list with NA": with_marks(lambda: need("pandas").NA),
    "list with masked": with_marks(lambda: np.ma.masked),
    "Arrow": in_arrow,
    "dictionary": lambda x: in_arrow(x).dictionary_encode(),
    "null in the dictionary": lambda x: in_arrow(x).dictionary_encode("encode"),
    "polars": lambda x: need("polars").Series(in_arrow(x)),
}
X = np.ma.array([99, 5, -2, -99, 7, 1], mask=[1, 0, 0, 1, 0, 0])
KEYS = np.array([0, 1, 2, 0, 1, 2])


@pytest.fixture(params=MARKS)
def marked(request):
    return MARKS[request.param]


@pytest.mark.parametrize("op", list(sp.Op))
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_every_op(op, axis):
    x = np.ma.array(np.arange(12).reshape(3, 4) * 7 % 11, mask=np.eye(3, 4))
    others = {
        "norm1": np.sum,
        "norm2": np.linalg.norm,
        "absmax": np.max,
        "count": len,
        "quantile": np.median,
        "logsumexp": lambda items: np.logaddexp.reduce(items.astype(float)),
        **{f"bit_{name}": getattr(np, f"bitwise_{name}").reduce for name in ("and", "or", "xor")},
    }
    lines = [x.ravel()] if axis is None else x.T if axis == 0 else x
    function = others.get(op.value) or getattr(np, op.value)
    expected = [function(line if op.startswith("arg") else line.compressed()) for line in lines]
    np.testing.assert_allclose(sp.reduce(x, op, axis=axis).ravel(), expected, 1e-12)


def test_items(marked):
    x = marked(X)
    assert sp.reduce(x, ("sum", "count", "argmax", "median")) == (11, 4, 4, 3)
    assert sp.reduce(x, "min", keys=KEYS, fill=0).tolist() == [0, 5, -2]
    assert sp.reduce(x, offsets=[0, 2, 6], where=X.data != 7).tolist() == [5, -1]
    assert sp.reduce(x, ("sum", "count"), index=[3, 4, 4, 0], keys=[0, 0, 0, 0]) == ([14], [2])
    assert sp.reduce(x, "mean", num_items=3) == 1.5
    assert sp.dot(x, x) == 79
    total = sp.Accumulator()
    total.add(x)
    assert total.result(op="mean") == 2.75


def test_operands(marked):
    x, labels = np.array([1.0, 2, 4, 8]), np.ma.array([1, 0, 9, 1], mask=[0, 0, 1, 0])
    assert sp.reduce(x, keys=marked(labels)).tolist() == [2, 9]
    assert sp.reduce(x, "mean", weights=marked(labels)) == 4.5
    assert sp.reduce(np.outer([1, 10], x), axis=1, weights=marked(labels)).tolist() == [9, 90]
    assert sp.reduce(x, index=marked(labels), offsets=[0, 4]).tolist() == [5]
    assert sp.reduce(x, where=marked(np.ma.array([True, False, True, True], mask=labels.mask))) == 9
    assert sp.Groups(marked(labels)).counts.tolist() == [1, 2]
    groups = sp.Groups.from_ids(marked(labels * -7))
    assert (groups.ids.tolist(), groups.keys.tolist()) == ([-7, 0], [0, 1, -1, 0])
    with pytest.raises(ValueError, match="offset is missing"):
        sp.reduce(x, offsets=marked(labels))


def test_bad_operands_stay_errors():
    with pytest.raises(ValueError, match=r"keys\[0\]"):
        sp.reduce(X[:2], keys=np.ma.array([2**63, 0], "u8", mask=[0, 1]), num_keys=1)
    with pytest.raises(ValueError, match=r"index\[0\]"):
        sp.reduce(X, index=[6], keys=[0])
    with pytest.raises(TypeError, match="bool"):
        sp.reduce(X, where=KEYS)
    with pytest.raises(TypeError, match="integer"):
        sp.reduce(X, keys=X / 2)
    with pytest.raises(ValueError, match="num_items"):
        sp.reduce(X, num_items=7)


def test_nan_is_not_missing():
    series = need("pandas").Series([1, np.nan])
    assert np.isnan(sp.reduce(series)) and sp.reduce(series, skip_nan=True) == 1
    assert sp.reduce(need("pyarrow").array([1, np.nan, None]), "count") == 2


def test_nothing_is_left():
    nulls = need("pyarrow").nulls(3)
    assert sp.reduce(nulls, ("sum", "count", "max")) == (0, 0, -np.inf)
    assert sp.reduce(np.ones(3), keys=nulls, num_keys=1).tolist() == [0]
    assert len(sp.Groups.from_ids(nulls)) == 0


def test_lists():
    arrays = [X[:3], np.array([[6]]), X[3:]]
    assert sp.reduce(arrays, ("sum", "argmax")) == (17, 5)
    sums, places = np.zeros((2, 3), "i8")
    sp.reduce_into(arrays, (sums, places), ("sum", "argmax"), each=True)
    assert (sums.tolist(), places.tolist()) == ([3, 6, 8], [1, 0, 1])
    assert sp.reduce(arrays, "argmin", each=True).tolist() == [2, 0, 2]
    with pytest.raises(ValueError, match="not a list"):
        sp.softmax(arrays)


@pytest.mark.parametrize("log", [False, True])
def test_softmax(log):
    shares = np.exp(X / 1).filled(0) / np.array([1, np.exp(5) + np.exp(7), np.exp(-2) + np.exp(1)])[KEYS]
    result = sp.softmax(X, keys=KEYS, log=log)
    np.testing.assert_allclose(np.exp(result) if log else result, shares, 1e-12)


def test_a_custom_op():
    @ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_int64)] * 3)
    def add(a, b, result):
        result[0] = a[0] + b[0]

    op = sp.CustomOp(host=add, dtype="int64")
    assert sp.reduce(X, op, h_init=0) == 11
    with pytest.raises(ValueError, match="fill them"):
        sp.reduce(X, op, h_init=0, keys=KEYS)


@pytest.mark.parametrize("chunks", [1, 2, -1])
@pytest.mark.parametrize("dtype", ["i4", ">f8", "c8", "m8[s]"])
def test_dask(chunks, dtype):
    exact, x = need("streampol.dask"), X.reshape(2, 3).astype(dtype)
    lazy = need("dask.array").from_array(x, chunks, asarray=False)
    assert exact.sum(lazy, 0).compute(scheduler="sync").tolist() == np.array([0, 12, -1], dtype).tolist()
    means = np.array([1.5, 4], "f8" if dtype == "i4" else None).astype(exact.mean(lazy).dtype)
    assert exact.mean(lazy, 1).compute(scheduler="sync").tolist() == means.tolist()


def test_dask_in_xarray():
    wrapped = need("xarray").DataArray(need("dask.array").arange(5.0, chunks=2))
    assert need("streampol.dask").sum(wrapped).compute(scheduler="sync") == 10


@pytest.mark.parametrize("axis", [(0, 1), (0, 2), (2, 1), (1, 2), (-1, 0)], ids=str)
@pytest.mark.parametrize("shape", [(2, 2, 2), (2, 3, 4)], ids=str)
def test_a_missing_weight_over_several_axes(shape, axis):
    x, weights = np.arange(np.prod(shape)).reshape(shape), np.ma.ones([shape[each] for each in axis])
    weights[0, 1] = np.ma.masked
    right = np.tensordot(weights.filled(0), x, ((0, 1), axis))
    np.testing.assert_array_equal(sp.reduce(x, axis=axis, weights=weights), right)


@pytest.mark.parametrize("fill", [99, 4, 0, -1])
def test_each_array_with_no_items_gets_the_fill(fill):
    some = np.ma.array([900.0, 2, 7, 3], mask=[1, 0, 0, 0])
    arrays = [some, np.ma.masked_all(2), np.zeros(0), np.array([np.nan]), some]
    assert sp.reduce(arrays, "argmin", each=True, skip_nan=True, fill=fill).tolist() == [
        1,
        fill,
        fill,
        fill,
        1,
    ]


@pytest.mark.parametrize("column", [np.array([2**53 + 1, 1]), np.array([5, 1], "m8[s]")], ids=["int", "time"])
def test_a_column_of_nulls_has_no_type(column):
    columns = {"a": [None, None], "b": column}
    for table in (need("pyarrow").table(columns), need("pandas").DataFrame(columns)):
        largest = sp.reduce(table, "max")
        assert largest.dtype == column.dtype and largest == column[0]


def test_masked_objects_of_any_type():
    second = np.timedelta64(1, "s")
    assert sp.reduce(np.ma.array(np.fromiter([second] * 2, object), mask=[1, 0])) == second
