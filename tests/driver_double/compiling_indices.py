"""Compiles the checks of PermutationIterator's indices, wherever one can stand. See test_indices.py."""

import numpy as np
import pytest
from streampol import compute
from streampol._ffi import ffi, lib
from streampol.compute import CountingIterator, OpKind, PermutationIterator

import support.double
from support.producers import InterfaceArray

double = support.double.load()
stream = double.stream_create(0, False)


def on_gpu(count, dtype):
    like = np.empty(count, dtype)
    return InterfaceArray(double.allocate(0, like.nbytes + 1, False), like, stream)


def permuted(dtype, count=8, indices=None):
    return PermutationIterator(on_gpu(count, dtype), indices or on_gpu(8, "i4"))


def is_unchecked(call, **arguments):
    """Whether the library follows the call until it has run."""
    done = ffi.new("int *")
    double.hold(stream)
    call(op=OpKind.PLUS, **arguments)
    assert lib.streampol_errors_query(done) == lib.STREAMPOL_OK
    double.release_all()
    return not done[0]


@pytest.mark.parametrize(
    ("d_in", "d_out", "checks"),
    [
        (permuted("f2", indices=permuted("u8")), on_gpu(1, "c8"), True),
        (permuted("i1", count=0), permuted("u2", indices=permuted("i8")), True),
        (CountingIterator(np.int32(0)), on_gpu(1, "i8"), False),
    ],
)
def test_whole_arrays(d_in, d_out, checks):
    assert is_unchecked(compute.reduce_into, d_in=d_in, d_out=d_out, num_items=5, h_init=0) == checks


def test_segments():
    assert is_unchecked(
        compute.segmented_reduce,
        d_in=permuted("f4"),
        d_out=permuted("f8"),
        num_segments=3,
        start_offsets_in=permuted("i4"),
        end_offsets_in=permuted("i8"),
        h_init=np.float32(0),
    )
