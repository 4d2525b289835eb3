"""Python functions and LTO-IR as the operators and transforms of streampol.compute, on a GPU."""

import math
import operator
from types import SimpleNamespace

import numpy as np
import pytest
from streampol import compute
from streampol.compute import (
    ConstantIterator,
    CountingIterator,
    DiscardIterator,
    OpKind,
    ReverseIterator,
    TransformIterator,
    TransformOutputIterator,
    ZipIterator,
    gpu_struct,
)
from streampol.compute.op import RawOp

from support import arrays
from support.build import run_python
from support.custom_ops import lto_ir_of, records
from support.layouts import GuardedOutput
from support.producers import InterfaceArray

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")
pytest.importorskip("numba_cuda")

SCALE = 2


@gpu_struct
class Best:
    index: np.int32
    score: np.float64


def upload(x):
    return arrays.upload(cupy, np.asarray(x))


def reduced(d_in, op, h_init, **options):
    out = GuardedOutput(cupy, h_init.dtype, (1,))
    compute.reduce_into(d_in=d_in, d_out=out.array, op=op, h_init=h_init, **options)
    return out.read()[0].tolist()


def add(a, b):
    return a + b


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", "f4", "c16"])
def test_a_function_of_each_kind_of_number(dtype):
    x = (np.arange(100_001) % 1000 == 3).astype(dtype)
    op = operator.xor if dtype == "?" else add
    assert reduced(upload(x), op, np.ones(1, dtype)) == (True if dtype == "?" else 101)


def test_argmax_by_a_zip_of_a_count_and_an_array():
    x = np.random.default_rng(0).random(300_000)
    pairs = ZipIterator(CountingIterator(np.int32(0)), upload(x))
    assert reduced(pairs, lambda a, b: a if a.score > b[1] else b, Best(-1, -1)) == (x.argmax(), x.max())
    assert reduced(pairs + 299_999, lambda a, b: a if a.score > b[1] else b, Best(-1, -1)) == (299_999, x[-1])


def test_nested_structs_with_fields_that_wrap():
    Inner = gpu_struct({"small": np.uint8, "best": Best})
    Outer = gpu_struct({"count": np.int64, "inner": Inner})

    def of(x):
        return Outer(1, (x, (x, x / 2)))

    def join(a, b):
        best = Best(min(a.inner.best.index, b.inner.best.index), max(a.inner.best.score, b.inner.best.score))
        return Outer(a.count + b.count, Inner(a.inner.small + b.inner.small, best))

    x = np.arange(3, 5000, dtype="i2")
    result = reduced(TransformIterator(upload(x), of), join, Outer(10, (0, (9999, 0))))
    assert result == (10 + len(x), (x.sum() % 256, (3, 4999 / 2)))


def test_branches_may_return_other_structs_and_tuples():
    Odd = gpu_struct({"_n": np.int32, "index": np.int32})
    x = np.int32([5, -2, 7, -9])

    def clipped(pair):
        return pair if pair[1] > 0 else Odd(-1, 0)

    def larger(a, b):
        return a if a.index > b.index else (b._n, b.index)

    pairs = TransformIterator(ZipIterator(CountingIterator(np.int32(0)), upload(x)), clipped)
    assert reduced(pairs, larger, Odd(-1, 0)) == (2, 7)


def test_a_packed_record_is_read_where_its_fields_are():
    x = records(np.dtype([("flag", "u1"), ("weight", "f8")]), np.arange(999) % 2, np.arange(999))
    weighted = TransformIterator(upload(x), lambda item: item.flag * item.weight)
    assert reduced(weighted, OpKind.PLUS, np.zeros(1)) == sum(range(1, 999, 2))


def test_chains_of_transforms_and_their_types():
    def narrow(x) -> np.uint8:
        return x * 100

    x = np.arange(50)
    chain = TransformIterator(TransformIterator(ReverseIterator(upload(x)), narrow), OpKind.NEGATE, np.int64)
    assert reduced(chain, add, np.zeros(1, "i8"), num_items=20) == (-(x[30:] * 100) % 256).sum()
    products = TransformIterator(
        ZipIterator(upload(x), ConstantIterator(0.5)), lambda pair: pair[0] * pair[1]
    )
    assert reduced(products, OpKind.PLUS, np.zeros(1)) == x.sum() / 2


def test_rows_by_computed_offsets_into_several_outputs():
    x = np.random.default_rng(0).random((37, 1234))
    width = x.shape[1]
    begins = TransformIterator(CountingIterator(np.int64(0)), lambda row: row * width)
    places, roots = GuardedOutput(cupy, "i8", (37,)), GuardedOutput(cupy, "f4", (37,))
    for first in (DiscardIterator(), places.array):
        compute.segmented_reduce(
            d_in=ZipIterator(CountingIterator(np.int32(0)), upload(x)),
            d_out=ZipIterator(first, TransformOutputIterator(roots.array, math.sqrt)),
            num_segments=37,
            start_offsets_in=begins,
            end_offsets_in=begins + 1,
            op=lambda a, b: a if a.score > b.score else b,
            h_init=Best(-1, -1),
        )
    np.testing.assert_array_equal(places.read(), x.argmax(axis=1) + np.arange(37) * width)
    np.testing.assert_array_equal(roots.read(), np.sqrt(x.max(axis=1)).astype("f4"))


def test_a_variable_that_has_changed_is_seen(monkeypatch):
    shift, table = 0, np.array([0, 0])

    def term(x):
        return x * SCALE + shift + table[x % 2]

    def total():
        return reduced(TransformIterator(upload([1, 2]), term), OpKind.PLUS, np.zeros(1, "i8"))

    assert total() == 6
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert total() == 9
    shift = 10
    assert total() == 29
    table[1] = 100
    assert total() == 129


def test_an_overload_that_has_changed_since_the_last_process_is_seen(tmp_path):
    source = """
        import os, cupy, numpy as np
        from numba.cuda import extending
        from streampol import compute

        FACTOR = int(os.environ["FACTOR"])
        extending.overload(np.i0)(lambda x: lambda x: x * FACTOR)
        terms, out = compute.TransformIterator(cupy.arange(5.0), lambda x: np.i0(x)), cupy.zeros(1)
        compute.reduce_into(d_in=terms, d_out=out, op=compute.OpKind.PLUS, h_init=np.zeros(1))
        print(out.item())
    """
    totals = [run_python(source, STREAMPOL_CACHE_DIR=str(tmp_path), FACTOR=factor) for factor in "23"]
    assert totals == ["20.0\n", "30.0\n"]


def test_a_function_reads_a_gpu_array_as_it_is_now():
    table = cupy.asarray(np.arange(5.0))
    looked_up = TransformIterator(upload([4, 4, 1]), lambda i: table[i])
    assert reduced(looked_up, OpKind.PLUS, np.zeros(1)) == 9
    table.set(np.full(5, 7.0))
    assert reduced(looked_up, OpKind.PLUS, np.zeros(1)) == 21
    table = cupy.asarray(np.arange(20.0))[::-2]
    assert reduced(looked_up, OpKind.PLUS, np.zeros(1)) == 11 + 11 + 17


def test_a_raw_op_gets_each_calls_state():
    code = lto_ir_of("""extern "C" __device__ void add_modulo(void *state, void *a, void *b, void *sum) {
        *(int *)sum = (*(int *)a + *(int *)b) % *(int *)state;
    }""")
    for modulus, given in [(1009, code), (4999, SimpleNamespace(op_bytes=code, kind="ltoir"))]:
        op = RawOp(ltoir=given, name="add_modulo", state=np.int32(modulus).tobytes(), state_alignment=4)
        total = reduced(CountingIterator(np.int32(0)), op, np.zeros(1, "i4"), num_items=100_000)
        assert total == sum(range(100_000)) % modulus


def test_an_array_inside_an_iterator_is_ordered_with_its_stream(gpu):
    producer, x = gpu.side_stream(), gpu.array(np.zeros(1000))
    second = InterfaceArray(x.data.ptr, x, producer.ptr)
    sums = TransformIterator(ZipIterator(gpu.array(np.ones(1000)), second), lambda pair: pair[0] + pair[1])
    assert reduced(sums, OpKind.PLUS, np.zeros(1, "f4")) == 1000
    gpu.spin(producer, 0.3)
    gpu.fill(producer, x, 2)
    assert reduced(sums, OpKind.PLUS, np.zeros(1, "f4")) == 3000
