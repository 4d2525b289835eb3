"""A PermutationIterator index outside its values is an error, and nothing outside an array is touched."""

import contextlib

import numpy as np
import pytest
import streampol as sp
from streampol import compute
from streampol.compute import CountingIterator, OpKind, PermutationIterator, ReverseIterator

from support.arrays import upload
from support.layouts import GuardedOutput


@contextlib.contextmanager
def fails_once(match):
    with pytest.raises(ValueError, match=match):
        yield
        sp.current_stream().synchronize()
    sp.current_stream().synchronize()


def holds_no_result(xp, out):
    """The host raises at once and writes nothing."""
    return out.is_untouched() if xp is np else np.isnan(out.read()).all()


BAD_PERMUTATIONS = {
    "past the end": lambda x, to: PermutationIterator(x, to([0, 4, 1])),
    "negative": lambda x, to: PermutationIterator(x, to([0, -1, 1])),
    "far away": lambda x, to: PermutationIterator(x, to([0, 2**45, 1])),
    "unsigned": lambda x, to: PermutationIterator(x, to([0, 2**64 - 1, 1], "u8")),
    "no values": lambda x, to: PermutationIterator(x[:0], to([0, 0, 0])),
    "moved values": lambda x, to: PermutationIterator(ReverseIterator(x) + 1, to([0, 3, 1])),
    "nested values": lambda x, to: PermutationIterator(PermutationIterator(x, to([1, 2])), to([0, 2, 1])),
    "inner values": lambda x, to: PermutationIterator(PermutationIterator(x, to([1, 9])), to([0, 1, 0])),
    "nested indices": lambda x, to: PermutationIterator(x, PermutationIterator(to([0, 1]), to([0, 2, 1]))),
    "endless values": lambda x, to: PermutationIterator(CountingIterator(np.int32(0)), to([0, -1, 1])),
}


@pytest.mark.parametrize("has_segments", [False, True])
@pytest.mark.parametrize("kind", BAD_PERMUTATIONS)
def test_in_the_input(xp, kind, has_segments):
    def to(values, dtype="i8"):
        return upload(xp, np.array(values, dtype))

    d_in, offsets = BAD_PERMUTATIONS[kind](to([1, 2, 3, 4], "i4"), to), to([0, 1, 3])
    out = GuardedOutput(xp, "f4", (1 + has_segments,))
    # Integers have no NaN, so it cannot be the fold that carries one to the output.
    call = {"d_in": d_in, "d_out": out.array, "op": OpKind.MAXIMUM, "h_init": np.int32([0])}
    with fails_once("ind(ex|ices).*outside"):
        if has_segments:
            compute.segmented_reduce(start_offsets_in=offsets[:-1], end_offsets_in=offsets[1:], **call)
        else:
            compute.reduce_into(**call)
    assert holds_no_result(xp, out)


@pytest.mark.parametrize("place", [0, -1])
def test_one_among_many(xp, place):
    x, indices = upload(xp, np.arange(1000.0)), np.arange(1 << 22) % 1000

    def add_up(out):
        d_in = PermutationIterator(x, upload(xp, indices))
        compute.reduce_into(d_in=d_in, d_out=out.array, op=OpKind.PLUS, h_init=0.0)

    add_up(out := GuardedOutput(xp, "f8", (1,)))
    assert out.read() == indices.sum()
    indices[place] = 1000
    with fails_once("1000.* outside the 1000 items"):
        add_up(out := GuardedOutput(xp, "f8", (1,)))
    assert holds_no_result(xp, out)


@pytest.mark.parametrize("bad", [-1, 3, 2**45])
@pytest.mark.parametrize("where", ["output", "indices of the output", "offsets"])
def test_in_the_output_or_the_offsets(xp, where, bad):
    out, offsets = GuardedOutput(xp, "f8", (3,)), upload(xp, np.array([0, 1, 2]))
    with_bad, good = upload(xp, np.array([1, bad])), upload(xp, np.array([1, 2]))
    nested = PermutationIterator(offsets, with_bad)
    places = {"output": with_bad, "indices of the output": nested, "offsets": good}[where]
    with fails_once("ind(ex|ices).*outside the 3 items"):
        compute.segmented_reduce(
            d_in=upload(xp, np.ones(2)),
            d_out=PermutationIterator(out.array, places),
            start_offsets_in=offsets[:2],
            end_offsets_in=nested if where == "offsets" else good,
            op=OpKind.PLUS,
            h_init=0.0,
        )
    is_written = [False, xp is not np, xp is not np and where == "offsets"]
    assert np.isnan(out.read()).tolist() == is_written
    assert set(out.read()[np.logical_not(is_written)].tobytes()) == {out.GUARD}


@pytest.mark.parametrize(("begin", "end"), [(-1, 2), (0, 2**61)])
def test_a_segment_that_leaves_an_iterator(xp, begin, end):
    out, x = GuardedOutput(xp, "f4", (2,)), upload(xp, np.ones(4, "f4"))
    with fails_once("offset"):
        compute.segmented_reduce(
            d_in=CountingIterator(np.float32(0)) if begin < 0 else ReverseIterator(x),
            d_out=out.array,
            start_offsets_in=upload(xp, np.array([0, begin])),
            end_offsets_in=upload(xp, np.array([1, end])),
            op=OpKind.PLUS,
            h_init=np.float32([0]),
        )
    assert holds_no_result(xp, out)
