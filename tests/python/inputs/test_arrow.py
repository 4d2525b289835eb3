"""Arrow's layouts, through its C structs."""

import datetime
import decimal
import gc
import threading

import numpy as np
import pytest
import streampol as sp

pa = pytest.importorskip("pyarrow")


class Capsules:
    """Has nothing but the interface."""

    def __init__(self, array):
        for name in ("__arrow_c_array__", "__arrow_c_stream__"):
            if hasattr(array, name):
                setattr(self, name, getattr(array, name))


def read(array):
    """The items, with None for a missing one."""
    items, counts = sp.reduce(array, ("max", "count"), axis=())
    return np.ma.array(items, mask=counts == 0).tolist()


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_every_slice_of_every_type(dtype):
    rng = np.random.default_rng(0)
    whole = pa.array(rng.integers(0, 3, 30).astype(dtype), mask=rng.random(30) < 0.3)
    for start in (0, 1, 7, 8, 13):
        part = whole[start : start + 11]
        assert read(Capsules(part)) == part.to_pylist()
        chunked = pa.chunked_array([part, part[:0], whole[20:]])
        assert read(Capsules(chunked)) == chunked.to_pylist()


def test_nested_arrays_and_their_slices():
    rows = pa.array([[1, 2], None, [3, None], [5, 6]], pa.list_(pa.int32(), 2))
    assert read(rows[1:]) == [[None, None], [3, None], [5, 6]]
    columns = [pa.array([0, 1, 2, None])[1:], pa.array([4.0, 5, 6])]
    structs = pa.StructArray.from_arrays(columns, ["a", "b"], mask=pa.array([False, True, False]))
    assert read(structs[1:]) == [[None, None], [None, 6]]


def test_each_chunk_has_its_own_dictionary():
    chunks = [pa.array(each, "int64").dictionary_encode() for each in ([70, 50, 70], [None], [50, None, 60])]
    assert read(pa.chunked_array(chunks)) == [70, 50, 70, None, 50, None, 60]


@pytest.mark.parametrize("kind", [pa.date32(), pa.date64(), pa.timestamp("s"), pa.timestamp("ns")], ids=str)
def test_dates(kind):
    days = pa.array([datetime.date(1969, 1, 2), None, datetime.date(2024, 2, 29)]).cast(kind)
    assert sp.reduce(days, ("min", "max")) == (np.datetime64("1969-01-02"), np.datetime64("2024-02-29"))


def test_no_chunks():
    assert sp.reduce(pa.chunked_array([], pa.dictionary(pa.int8(), pa.int32()))).dtype == "int64"
    assert sp.reduce(pa.schema({"a": "float32", "b": "bool"}).empty_table(), axis=0).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pa.array(["1"]), "strings"),
        (lambda: pa.array(["1"]).dictionary_encode(), "strings"),
        (lambda: pa.array([decimal.Decimal("0.1")]), "decimals"),
        (lambda: pa.array([1], pa.timestamp("s", "Asia/Tokyo")), "zone"),
        (lambda: pa.array([1], pa.time32("s")), "format 'tts'"),
        (lambda: pa.array([[1], [2, 3]]), "offsets"),
        (lambda: pa.RunEndEncodedArray.from_arrays([5], [1]), r"format '\+r'"),
        (
            lambda: pa.array(pytest.importorskip("pandas").period_range("2020", periods=2, freq="D")),
            "pandas.period",
        ),
        (lambda: pa.table({"a": [1], "b": pa.array([[1]], pa.list_(pa.int8(), 1))}), "nested"),
    ],
)
def test_what_is_no_plain_number(make, words):
    with pytest.raises(TypeError, match=words):
        sp.reduce(make(), "max")


def test_a_plan_reads_a_reader_once():
    out = np.zeros(1, "i8")
    plan = sp.prepare(pa.table({"a": [1, None, 4]}).to_reader(2), out)
    for _ in range(2):
        out[0] = 0
        plan()
        assert out[0] == 5


def test_a_stream_that_fails():
    def batches():
        yield pa.record_batch({"a": [1]})
        raise RuntimeError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        sp.reduce(pa.RecordBatchReader.from_batches(pa.schema({"a": "int64"}), batches()))


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: pa.chunked_array([array])])
def test_memory_is_released_once_the_work_is_done(wrap):
    gc.collect()
    before, stream, gate = pa.total_allocated_bytes(), sp.Stream("cpu"), threading.Event()
    array = wrap(pa.array([1.0, None] * 1000))
    result = sp.reduce(array, stream=stream)
    del array
    stream.synchronize()
    assert result == 1000
    stream.record().add_done_callback(lambda _: gate.set())
    assert gate.wait(10) and pa.total_allocated_bytes() == before
