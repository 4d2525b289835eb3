"""Each kind of host input, in each role and each call, against NumPy."""

import collections
import ctypes
import decimal
import sys
import threading
import uuid

import numpy as np
import pytest
import streampol as sp

from support.build import run_python

need = pytest.importorskip


def packed(values):
    records = np.zeros(values.shape, [("flag", "i1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


def misaligned(values):
    moved = np.zeros(values.nbytes + 1, "u1")[1:].view(values.dtype)
    moved[:] = values
    return moved


def in_hdf5(values):
    file = need("h5py").File(uuid.uuid4().hex, "w", driver="core", backing_store=False)
    return file.create_dataset("items", data=values.astype(values.dtype.newbyteorder(">")))


class OnlyArray:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


KINDS = {
    "list": np.ndarray.tolist,
    "NumPy scalars": list,
    "deque": lambda values: collections.deque(values.tolist()),
    "generator": lambda values: iter(values.tolist()),
    "objects": lambda values: values.astype(object),
    "big-endian": lambda values: values.astype(values.dtype.newbyteorder(">")),
    "packed": packed,
    "misaligned": misaligned,
    "masked": np.ma.array,
    "__array__": OnlyArray,
    "Series": lambda values: need("pandas").Series(values, index=np.arange(len(values))[::-1]),
    "Index": lambda values: need("pandas").Index(values),
    "nullable": lambda values: need("pandas").array(values),
    "categorical": lambda values: need("pandas").Series(values, dtype="category"),
    "pandas on Arrow": lambda values: (
        need("pyarrow").array(values).to_pandas(types_mapper=need("pandas").ArrowDtype)
    ),
    "DataArray": lambda values: need("xarray").DataArray(values),
    "xarray over Dask": lambda values: need("xarray").DataArray(need("dask.array").from_array(values, 2)),
    "h5py": in_hdf5,
    "Arrow": lambda values: need("pyarrow").chunked_array([values[:2], values[2:]]),
    "polars": lambda values: need("polars").Series(values),
}
X = np.array([3.0, -1, 4, 1.5, 9])
ROLES = {
    "weights": np.array([1.0, 2, 3, 4, 5, 6]),
    "where": np.array([True, True, False, True, True, True]),
    "index": np.array([4, 0, 1, 1, 2, 3]),
}
LABELS = {"keys": np.array([2, 0, 2, -1, 0, 2]), "offsets": np.array([0, 2, 2, 6])}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.mark.parametrize("labels", LABELS)
def test_every_role(kind, labels):
    operands = {**ROLES, labels: LABELS[labels]}
    products = X[ROLES["index"]] * ROLES["weights"] * ROLES["where"]
    keys = LABELS["keys"] if labels == "keys" else np.repeat([0, 1, 2], np.diff(LABELS["offsets"]))
    expected = np.bincount(keys[keys >= 0], products[keys >= 0])

    def converted():
        return {name: kind(values.copy()) for name, values in operands.items()}

    np.testing.assert_array_equal(sp.reduce(kind(X.copy()), **converted()), expected, strict=True)
    out, planned = np.zeros((2, 3))
    sp.reduce_into(kind(X.copy()), out, **converted())
    plan = sp.prepare(kind(X.copy()), planned, **converted())
    assert isinstance(plan, sp.Plan) and not planned.any()
    for _ in range(2):
        planned[:] = 0
        plan()
        assert out.tolist() == planned.tolist() == expected.tolist()


def test_every_call(kind):
    def x():
        return kind(X.copy())

    assert sp.dot(x(), x()) == X @ X
    assert sp.quantile(x(), [0.25, 1], axis=0).tolist() == np.quantile(X, [0.25, 1]).tolist()
    np.testing.assert_allclose(sp.softmax(x(), axis=0), np.exp(X) / np.exp(X).sum())
    assert "plan: max of float64" in sp.explain(x(), op="max", axis=0)
    total = sp.Accumulator(2)
    total.add(x(), keys=kind(np.array([0, 1, 0, 1, 1])))
    assert total.result().tolist() == [7, 9.5]
    assert sp.Groups(kind(np.array([2, 0, 2]))).counts.tolist() == [1, 0, 2]
    groups = sp.Groups.from_ids(kind(np.array([2**62 + 1, -5, 2**62 + 1])))
    assert (groups.ids.tolist(), groups.keys.tolist()) == ([-5, 2**62 + 1], [1, 0, 1])


def test_tables_have_a_row_for_each_row():
    columns = {"a": np.array([1, 2, 3], "i2"), "b": np.array([0.5, 0, 4]), "c": np.array([True, False, True])}
    table = need("pyarrow").table(columns)
    for each in (
        need("pandas").DataFrame(columns),
        table,
        table.to_batches()[0],
        need("polars").DataFrame(columns),
    ):
        assert sp.reduce(each, axis=0).tolist() == [6, 4.5, 2]
    assert sp.reduce(need("pandas").DataFrame(np.eye(2, 3)), axis=1).tolist() == [1, 1]
    assert sp.reduce([[1, 2], (3, 4), range(5, 7)], axis=1).tolist() == [3, 7, 11]
    assert sp.reduce(np.asmatrix([[1, 2], [3, 4]]), axis=0, where=[True, False]).tolist() == [4, 0]


@pytest.mark.parametrize(
    "numbers",
    [range(0), range(9, -9, -4), range(2**62, 2**62 + 3), range(2**64 - 9, 2**64), [2**63, 1], [2**53 + 1]],
)
def test_integers_keep_every_digit(numbers):
    assert sp.reduce(numbers, axis=()).tolist() == list(numbers)


def test_iterables_of_arrays_are_lists():
    arrays = {"a": np.array([3.0]), "b": np.array([[4.0], [12]], ">f4")}
    assert sp.reduce(arrays.values(), "norm2") == 13
    assert sp.reduce((each for each in arrays.values()), each=True).tolist() == [3, 16]
    assert sp.reduce([arrays["a"], 1, [2, 3]]) == 9
    total = sp.Accumulator()
    total.add(iter(arrays.values()))
    with pytest.raises(TypeError):
        total.add([arrays["b"], np.array([1j])])
    assert total.result() == 19


def test_bools_as_keys_and_a_bare_bool_as_a_mask():
    keys = np.array([0, 2, 1, 0, 0], "u1").view(bool)
    assert sp.reduce(X, keys=keys, where=True).tolist() == [13.5, 3]
    assert sp.Groups(keys).counts.tolist() == sp.Groups.from_ids(keys).counts.tolist() == [3, 2]
    assert sp.reduce(X[:0], keys=[], where=[], num_keys=1).tolist() == [0]


def test_a_big_endian_buffer():
    assert sp.reduce((ctypes.c_int32.__ctype_be__ * 2)(1, 2)) == 3


REFUSED = {
    "ragged": (lambda: [[1, 2], [3]], "ragged"),
    "numbers beside a row": (lambda: [1, [2]], "list stands where a number"),
    "too wide": (lambda: [2**64, 1], "no 64-bit type"),
    "of both signs": (lambda: [2**63, -1], "no 64-bit type"),
    "too wide for a float": (lambda: [10**400, 0.5], "too large"),
    "a wide range": (lambda: range(2**64, 2**64 + 2), "no 64-bit type"),
    "digits": (lambda: ["1", "2"], "str stands"),
    "None": (lambda: [1, None], "NoneType stands"),
    "decimals": (lambda: np.array([decimal.Decimal("0.1")]), "Decimal stands"),
    "a dict": (lambda: {1: 2}, "not dict"),
    "a set": (lambda: {1, 2}, "not set"),
    "masks in a nested list": (lambda: [[np.ma.array([1], mask=True)]], "MaskedArray stands"),
    "a duration beside a number": (lambda: [np.timedelta64(1, "s"), 2], "do not mix"),
    "strings": (lambda: need("pandas").Series(["1"], dtype="string"), "not numbers"),
    "categories that are strings": (lambda: need("pandas").Categorical(["a"]), "not numbers|str stands"),
    "periods": (lambda: need("pandas").period_range("2020", periods=2, freq="D"), "not numbers"),
    "a time zone": (lambda: need("pandas").date_range("2020", periods=2, tz="Asia/Tokyo"), "tz_convert"),
    "mixed columns": (lambda: need("pandas").DataFrame({"a": [1], "b": np.ones(1, "m8[s]")}), "do not mix"),
    "a Dataset": (lambda: need("xarray").Dataset({"a": ("x", [1])}), "Dataset"),
    "sparse": (lambda: need("scipy.sparse").csr_array(np.eye(2)), "sparse"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(name):
    make, words = REFUSED[name]
    with pytest.raises((TypeError, ValueError), match=words):
        sp.reduce(make(), "max")
    with pytest.raises((TypeError, ValueError), match=words):
        sp.reduce(X, weights=make())


@pytest.mark.parametrize("make", [lambda: [X], lambda: iter([X, X]), lambda: [np.ma.masked_less(X, 0)]])
def test_a_list_of_arrays_takes_no_axis(make):
    for call in (sp.reduce, sp.Accumulator().add):
        with pytest.raises(ValueError, match="list"):
            call(make(), axis=0)


@pytest.mark.parametrize("library", ["astropy", "pint", "xarray", "pint in xarray"])
def test_units_do_not_mix(library):
    def length(number, unit):
        if library == "astropy":
            return need("astropy.units").Quantity([number], unit)
        if library == "xarray":
            return need("xarray").DataArray([number], attrs={"units": unit})
        quantity = need("pint").Quantity(np.array([number]), unit)
        return quantity if library == "pint" else need("xarray").DataArray(quantity)

    far, near = length(1.0, "km"), length(500.0, "m")
    assert sp.reduce(near) == 500
    for lengths in ([far, near], iter([far, near]), [far, X], [X, far]):
        with pytest.raises(TypeError, match="carries a unit"):
            sp.reduce(lengths)


@pytest.mark.parametrize(("op", "name"), [("max", "h_init"), ("max", "fill"), ("quantile", "q")])
def test_an_option_takes_no_unit(op, name):
    units = need("astropy.units")
    with pytest.raises(TypeError, match=f"{name} .* carries a unit"):
        sp.reduce(np.ones(3), op, **{name: 0.5 * units.percent})


def test_categories_in_an_order_of_their_own():
    pd, pa = need("pandas"), need("pyarrow")
    rising, falling = (pd.Categorical([3, 1, 2], order, ordered=True) for order in ([1, 2, 3], [3, 2, 1]))
    for wrap in (pd.Series, pa.array):
        assert sp.reduce(wrap(rising), "max") == sp.reduce(wrap(falling.as_unordered()), "max") == 3
        with pytest.raises(TypeError, match="order"):
            sp.reduce(wrap(falling), "max")


def test_the_index_of_a_frame_is_no_data():
    table = need("pyarrow").table(need("pandas").DataFrame({"a": [1, 2, 3]}, index=[10, 30, 20]))
    assert sp.reduce(table.select(["a"])) == 6
    with pytest.raises(TypeError, match="index of a pandas frame"):
        sp.reduce(table)


@pytest.mark.parametrize(
    "name", ["list", "big-endian", "packed", "misaligned", "masked", "Series", "__array__"]
)
def test_an_output_is_never_converted(name):
    out = KINDS[name](np.zeros(2))
    for call in (sp.reduce_into, sp.prepare):
        with pytest.raises((TypeError, ValueError), match=r"never converted|align"):
            call([[1.0, 2.0]], out, axis=0)


def test_a_plan_converts_at_each_run_and_copies_h_init_once():
    x, keys, out, h_init = (
        np.ma.array([1, 2, 4], ">i4", mask=False),
        collections.deque([0, 1, 0]),
        np.zeros(2, "i8"),
        np.array(100),
    )
    plan = sp.prepare(x, out, keys=keys, h_init=h_init)
    x[0], x[1], keys[2], h_init[...] = 8, np.ma.masked, 1, 0
    plan()
    assert out.tolist() == [108, 104]
    assert "after a conversion, sum of int32" in repr(plan)


@pytest.mark.parametrize("is_named", [True, False])
def test_a_conversion_comes_after_the_work_on_the_host_stream(is_named):
    x, stream = np.zeros(3, ">f8"), sp.Stream("cpu")
    with sp.scope(stream if not is_named else sp.Stream("cpu")):
        stream.submit(lambda: (threading.Event().wait(0.05), x.fill(1)))
        result = sp.reduce(x, stream=stream if is_named else None)
    stream.synchronize()
    assert result == 3


def test_a_list_of_numbers_waits_for_nothing():
    stream, gate = sp.Stream("cpu"), threading.Event()
    stream.submit(lambda: gate.wait(10))
    result = sp.reduce([1, 2], stream=stream)
    assert not stream.query()
    gate.set()
    stream.synchronize()
    assert result == 3


def test_a_refusal_keeps_no_reference():
    x = np.zeros(3, ">f8")
    before = sys.getrefcount(x)
    for op in ("sum", "bit_or", "nothing"):
        try:
            sp.reduce(x, op)
        except (TypeError, ValueError):
            assert op != "sum"
    assert sys.getrefcount(x) == before


def test_no_library_is_imported_but_numpy():
    output = run_python("""
        import sys, streampol as sp
        print("numpy" in sys.modules, sp.reduce([1, 2], keys=[0, 0]))
        print({"pandas", "pyarrow", "xarray", "torch", "dask"} & set(sys.modules))
    """)
    assert output == "False [3]\nset()\n"
