"""streampol.compute with the operators of OpKind, which work on both back ends."""

import functools
import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
import streampol as sp
from streampol import compute
from streampol.compute import (
    ConstantIterator,
    CountingIterator,
    Determinism,
    OpKind,
    PermutationIterator,
    ReverseIterator,
)

from support.arrays import download, upload
from support.layouts import GuardedOutput

UFUNCS = {
    OpKind.PLUS: np.add,
    OpKind.MULTIPLIES: np.multiply,
    OpKind.MINIMUM: np.minimum,
    OpKind.MAXIMUM: np.maximum,
    OpKind.LOGICAL_AND: np.logical_and,
    OpKind.LOGICAL_OR: np.logical_or,
    OpKind.BIT_AND: np.bitwise_and,
    OpKind.BIT_OR: np.bitwise_or,
    OpKind.BIT_XOR: np.bitwise_xor,
}


def reduced(xp, d_in, op, h_init, dtype=None, **options):
    out = GuardedOutput(xp, dtype or h_init.dtype, (1,))
    compute.reduce_into(d_in=d_in, d_out=out.array, op=op, h_init=h_init, **options)
    return out.read()[0]


def segment_sums(xp, d_in, begins, ends, count, dtype="i8", op=OpKind.PLUS):
    out = GuardedOutput(xp, dtype, (count,))
    compute.segmented_reduce(
        d_in=d_in,
        d_out=out.array,
        num_segments=count,
        start_offsets_in=begins,
        end_offsets_in=ends,
        op=op,
        h_init=np.array([100], dtype),
    )
    return out.read().tolist()


@pytest.mark.parametrize("op", UFUNCS, ids=lambda op: op.name)
@pytest.mark.parametrize(
    ("items", "values", "results"),
    [("i4", "i4", "i4"), ("?", "?", "?"), ("u1", "i8", "i8"), ("i4", "i1", "f8")],
)
def test_the_op_works_in_the_type_of_h_init(xp, op, items, values, results):
    x = (np.random.default_rng(op).integers(0, 100, 3001) * 2 + 1).astype(items)
    h_init = np.array([7], values)
    expected = UFUNCS[op].reduce(
        np.append(h_init, x.astype(values)), dtype=None if "LOGICAL" in op.name else values
    )
    assert reduced(xp, upload(xp, x), op, h_init, results, num_items=len(x)) == expected


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_floats_with_and_without_a_compiler(xp, dtype):
    x = (np.arange(5000) % 4 / 8).astype(dtype)
    backwards = PermutationIterator(upload(xp, x), upload(xp, np.arange(5000)[::-1]))
    for d_in in (upload(xp, x), backwards):
        assert reduced(xp, d_in, OpKind.PLUS, np.array([0.5], dtype)) == 938


@pytest.mark.parametrize(("op", "zero"), [(OpKind.MINIMUM, -0.0), (OpKind.MAXIMUM, 0.0)])
def test_nan_and_signed_zeros_do_not_depend_on_the_route(xp, op, zero):
    for results in ("f4", "f8"):
        zeros = reduced(xp, upload(xp, np.float32([0.0, -0.0] * 50)), op, None, results)
        assert math.copysign(1, zeros) == math.copysign(1, zero)
        assert np.isnan(reduced(xp, upload(xp, np.float32([1, np.nan, 2] * 9)), op, None, results))


def test_iterators_and_their_offsets(xp):
    x = np.arange(100, dtype="i8") ** 2
    items, zero = upload(xp, x), np.zeros(1, "i8")
    total = functools.partial(reduced, xp, op=OpKind.PLUS, h_init=zero)
    assert total(CountingIterator(np.int64(5)) + 2, num_items=10**6) == sum(range(7, 10**6 + 7))
    assert total(ReverseIterator(CountingIterator(np.int64(5))) + 1, num_items=3) == 4 + 3 + 2
    assert total(ConstantIterator(np.int16(3)) + 9, num_items=70_000) == 210_000
    assert total(ReverseIterator(items), num_items=2) == x[-2:].sum()
    assert total(ReverseIterator(items) + 97) == x[:3].sum()
    assert total(compute.CacheModifiedInputIterator(items, "stream") + 90) == x[90:].sum()
    assert total(PermutationIterator(items, upload(xp, np.uint8([3, 3, 99]))) + 1) == 9 + 99**2


def test_several_axes_count_in_the_order_of_memory(xp):
    x = np.asfortranarray(np.arange(12).reshape(3, 4))
    assert reduced(xp, upload(xp, x), OpKind.PLUS, np.zeros(1, "i8"), num_items=4) == 0 + 4 + 8 + 1
    assert reduced(xp, upload(xp, x.T[::2, 1]), OpKind.PLUS, np.zeros(1, "i8")) == 4 + 6
    cube = np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2)
    assert reduced(xp, upload(xp, cube), OpKind.PLUS, np.zeros(1, "i8"), num_items=6) == 15


def test_unary_ops_on_the_way_in_and_out(xp):
    out = xp.asarray(np.zeros(1, "f4"))
    compute.reduce_into(
        d_in=compute.TransformIterator(upload(xp, np.int8([1, 2, 3])), OpKind.BIT_NOT),
        d_out=compute.TransformOutputIterator(out, OpKind.NEGATE),
        op=OpKind.PLUS,
        h_init=np.zeros(1, "i4"),
    )
    assert download(out).tolist() == [2 + 3 + 4]


def test_no_items_give_h_init_or_leave_the_output_alone(xp):
    x = upload(xp, np.ones(3, "i4"))
    assert reduced(xp, x, OpKind.MINIMUM, np.int32([9]), num_items=0) == 9
    assert reduced(xp, CountingIterator(np.int32(0)), OpKind.LOGICAL_OR, np.int32([9]), num_items=0) == 9
    out = GuardedOutput(xp, "i4", (1,))
    compute.reduce_into(d_in=x, d_out=out.array, op=OpKind.PLUS, num_items=0)
    assert out.is_untouched()


def test_a_python_number_takes_the_items_type(xp):
    assert reduced(xp, upload(xp, np.float32([0.5, 0.25])), OpKind.PLUS, 1, "f4") == 1.75


def test_gpu_to_gpu_is_the_exact_sum(xp):
    x = np.random.default_rng(0).standard_normal(10_000) * 10.0 ** np.linspace(-20, 20, 10_000)
    same_bits = {"determinism": Determinism.GPU_TO_GPU}
    assert reduced(xp, upload(xp, x), OpKind.PLUS, np.zeros(1), **same_bits) == math.fsum(x)
    with pytest.raises(ValueError, match="GPU_TO_GPU"):
        reduced(xp, upload(xp, x), OpKind.MULTIPLIES, np.zeros(1), **same_bits)


def test_segments_from_two_views_of_one_array(xp):
    x, offsets = np.arange(1000), np.int32([3, 3, 10, 990, 1000])
    both = upload(xp, offsets)
    expected = [100 + x[begin:end].sum() for begin, end in itertools.pairwise(offsets)]
    assert segment_sums(xp, upload(xp, x), both[:-1], both[1:], 4) == expected
    assert segment_sums(xp, CountingIterator(np.int64(0)), both[:-1], both[1:], 3) == expected[:3]


@pytest.mark.parametrize("count", [1, 700, 2049, 300_000])
def test_segments_that_overlap_in_any_order(xp, count):
    rng = np.random.default_rng(count)
    x = rng.integers(-99, 99, 200_000)
    begins = rng.integers(0, len(x), count)
    ends = np.minimum(begins + rng.integers(-3, 20, count), len(x))
    begins[0], ends[0] = 5, len(x)
    running = np.concatenate(([0], np.cumsum(x)))
    expected = 100 + np.where(ends > begins, running[ends] - running[begins], 0)
    got = segment_sums(xp, upload(xp, x), upload(xp, begins.astype("u4")), upload(xp, ends), count)
    np.testing.assert_array_equal(got, expected)


def test_offsets_from_iterators_into_a_reversed_output(xp):
    out = xp.asarray(np.zeros(4, "i8"))
    compute.segmented_reduce(
        d_in=upload(xp, np.arange(10)),
        d_out=ReverseIterator(out),
        num_segments=3,
        start_offsets_in=ConstantIterator(np.int32(2)),
        end_offsets_in=CountingIterator(np.int32(2)) + 1,
        op=OpKind.PLUS,
        h_init=np.zeros(1, "i8"),
    )
    assert download(out).tolist() == [0, 2 + 3 + 4, 2 + 3, 2]


@pytest.mark.parametrize(("begin", "end"), [(-1, 2), (8, 11)])
def test_a_segment_that_leaves_the_input(xp, begin, end):
    begins, ends = upload(xp, np.array([0, begin])), upload(xp, np.array([1, end]))
    with pytest.raises(ValueError, match=f"offset.*{begin if begin < 0 else '1[01]'}"):
        segment_sums(xp, upload(xp, np.arange(10)), begins, ends, 2)
        sp.current_stream().synchronize()


def test_two_phases_and_other_arrays_than_it_was_made_for(xp):
    out = GuardedOutput(xp, "f8", (1,))
    common = {"d_out": out.array, "op": OpKind.PLUS, "h_init": np.ones(1)}
    reducer = compute.make_reduce_into(d_in=upload(xp, np.zeros(3, "f4")), **common)
    call = functools.partial(reducer, d_in=upload(xp, np.arange(5)), num_items=5, **common)
    size = call(temp_storage=None)
    assert size > 0 and out.is_untouched()
    assert call(temp_storage=xp.empty(size, "u1")) == size
    assert out.read() == 11

    offsets = upload(xp, np.array([1, 4]))
    common |= {
        "d_in": upload(xp, np.arange(5.0)),
        "start_offsets_in": offsets[:1],
        "end_offsets_in": offsets[1:],
    }
    reducer = compute.make_segmented_reduce(**common)
    size = reducer(temp_storage=None, num_segments=1, **common)
    assert out.read() == 11
    reducer(temp_storage=xp.empty(size, "u1"), num_segments=1, **common)
    assert out.read() == 7


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"d_in": CountingIterator(np.int32(0))}, ValueError, "no length.*num_items"),
        ({"num_items": 7}, ValueError, "num_items is 7, but the input has 6"),
        ({"num_items": -1}, ValueError, "num_items is -1"),
        ({"num_items": 2.0}, TypeError, "num_items"),
        ({"op": OpKind.MINUS}, ValueError, "associative"),
        ({"op": OpKind.BIT_OR}, TypeError, "BIT_OR does not take values of float32"),
        ({"op": "sum"}, TypeError, "OpKind"),
        ({"h_init": np.zeros(2, "f4")}, ValueError, "one item"),
        ({"h_init": object()}, TypeError, "h_init"),
        ({"h_init": np.zeros(1, "c8")}, TypeError, "complex64 cannot become one of float32"),
        ({"h_init": np.zeros(1, "f4,f4")}, TypeError, "dtype mismatch: the input"),
        ({"d_in": np.ones((4, 4), "f4")[:2, :2]}, ValueError, "not evenly spaced"),
        ({"d_in": compute.DiscardIterator()}, TypeError, "cannot be an input"),
        ({"d_out": ConstantIterator(np.float32(0))}, TypeError, "cannot be an output"),
        ({"d_out": np.ones(0, "f4")}, ValueError, "room for 0"),
        ({"stream": 7}, TypeError, "__cuda_stream__"),
    ],
)
def test_refusals(xp, change, error, words):
    out = GuardedOutput(xp, "f4", (1,))
    call = {
        "d_in": np.ones(6, "f4"),
        "d_out": out.array,
        "op": OpKind.PLUS,
        "h_init": np.zeros(1, "f4"),
        **change,
    }
    for name in {"d_in", "d_out"} & {"d_in", *change}:
        call[name] = upload(xp, call[name]) if isinstance(call[name], np.ndarray) else call[name]
    with pytest.raises(error, match=words):
        compute.reduce_into(**call)
    assert out.is_untouched()


def test_refusals_of_segments(xp):
    x, offsets = upload(xp, np.arange(6)), upload(xp, np.arange(3))
    with pytest.raises(ValueError, match="num_segments is 3, but there are offsets for 2"):
        segment_sums(xp, x, offsets[:-1], offsets[1:], 3)
    with pytest.raises(TypeError, match="offsets must be integers"):
        segment_sums(xp, x, upload(xp, np.zeros(2)), offsets[1:], 2)


@pytest.mark.gpu
def test_the_output_of_segments_may_interleave_with_the_input_but_not_overlap_it():
    xp = pytest.importorskip("cupy")
    both = xp.asarray(np.ones(8, "i8"))
    bounds = {
        "start_offsets_in": xp.asarray(np.array([0, 1])),
        "end_offsets_in": xp.asarray(np.array([4, 3])),
    }
    call = functools.partial(compute.segmented_reduce, d_in=both[::2], op=OpKind.PLUS, h_init=0, **bounds)
    with pytest.raises(ValueError, match="overlaps"):
        call(d_out=both[2:])
    call(d_out=both[1::2])
    assert download(both).tolist() == [1, 4, 1, 2, 1, 1, 1, 1]


def test_python_functions_need_a_gpu():
    with pytest.raises(TypeError, match="host arrays take only the operators of OpKind"):
        reduced(np, np.ones(3), lambda a, b: a + b, np.zeros(1))


def test_a_raw_op_takes_only_lto_ir():
    with pytest.raises(TypeError, match="must be bytes, not str"):
        compute.op.RawOp(ltoir="source", name="add")
    with pytest.raises(ValueError, match="not device code of the kind 'llvm_ir'"):
        compute.op.RawOp(ltoir=b"", name="add", extra_ltoirs=[SimpleNamespace(op_bytes=b"", kind="llvm_ir")])
