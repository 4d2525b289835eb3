"""Custom ops against NumPy, for each size of item, each kernel and each layout."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import Mirror, upload
from support.custom_ops import CASES, PAIR, RANGE
from support.groups import each_grouping, gather, offsets_of, on_device, shape_for
from support.layouts import STYLES, GuardedOutput, lay_out

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def check(xp, case, x, has_init, out_style="c", **grouping):
    h_init = case.values(case.sample(1, seed=9))[0] if has_init else None
    groups, arrange = gather(x, **grouping)
    expected = arrange(case.expected(groups, h_init))
    out = GuardedOutput(xp, expected.dtype, shape_for(x, grouping), out_style)
    sp.reduce_into(upload(xp, x), out.array, case.op, h_init=h_init, **on_device(xp, grouping))
    np.testing.assert_array_equal(out.read(), expected, err_msg=f"{x.shape} {x.strides} {list(grouping)}")


@each_case
def test_whole_arrays(xp, case):
    for count in (1, 2, 31, 33, 511, 2049, 40_001, 300_007):
        check(xp, case, case.sample(count), has_init=count % 3 == 0)
    check(xp, case, case.sample(0), has_init=True)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["int64", "uint8", "12 bytes"])
def test_more_items_than_the_gpu_takes_at_once(name):
    check(pytest.importorskip("cupy"), CASES[name], CASES[name].sample(2**24 + 77), has_init=True)


@pytest.mark.parametrize("name", ["int64", "uint8", "12 bytes"])
def test_any_strides(xp, name):
    case = CASES[name]
    for style in STYLES:
        x = lay_out(case.sample((37, 5, 61)), style)
        check(xp, case, x, has_init=False)
        check(xp, case, x, has_init=True, out_style=style, axis=(0, 2))


@each_case
@pytest.mark.parametrize("kind", ["axis", "offsets", "keys"])
def test_axes_segments_and_keys(xp, case, kind):
    for rows in (200, 20_011):
        for _, shape, grouping in each_grouping(rows):
            if kind in grouping:
                check(xp, case, case.sample(shape), has_init=kind != "axis" or rows == 200, **grouping)


@pytest.mark.parametrize("name", ["float32", "int64", "uint8"])
def test_short_rows_of_each_length(xp, name):
    for width in (1, 2, 3, 5, 8, 9, 16, 17, 32, 64, 100, 128):
        x = CASES[name].sample((1003, width))
        check(xp, CASES[name], x, has_init=width % 2, axis=1)
        check(xp, CASES[name], np.asfortranarray(x), has_init=False, axis=1)


@pytest.mark.parametrize("name", ["float32", "12 bytes"])
def test_a_huge_segment_among_tiny_ones(xp, name):
    offsets = offsets_of([*[0, 1, 3] * 5000, 400_000, *[2, 0] * 5000], start=4)
    check(xp, CASES[name], CASES[name].sample(offsets[-1] + 3), has_init=True, offsets=offsets)


def test_structs_need_no_alignment(xp):
    case = CASES["16 bytes"]
    items = case.sample(5001)
    memory = Mirror(xp, np.frombuffer(bytes(1) + items.tobytes() + bytes(PAIR.itemsize), "u1").copy())
    shifted = memory.base[1:].view(PAIR)
    sp.reduce_into(memory.view(shifted[:-1]), memory.view(shifted[-1:]), case.op)
    result = np.frombuffer(bytes(memory.bytes[-PAIR.itemsize :].tolist()), PAIR)
    np.testing.assert_array_equal(result, case.expected(gather(items)[0], None))


def test_reduce_allocates_the_inputs_type_or_the_one_asked_for(xp):
    x = xp.asarray(np.arange(6, dtype="f4").reshape(2, 3))
    sums = sp.reduce(x, CASES["float32"].op, axis=0, h_init=1)
    assert sums.dtype == "f4" and sums.tolist() == [4, 6, 8]
    ranges = sp.reduce(x, CASES["transform"].op, axis=1, dtype=RANGE)
    assert ranges.dtype == RANGE and ranges.tolist() == [(0, 2, 3), (3, 5, 3)]


def test_a_plan_sees_new_items(xp):
    x, out = xp.asarray(np.ones(50_000, "f4")), xp.asarray(np.zeros(1, "f4"))
    run = sp.prepare(x, out, CASES["float32"].op, h_init=2, num_items=40_000)
    assert "a custom op of float32" in repr(run)
    x[:1] = xp.asarray(np.float32([11]))
    run()
    assert out.tolist() == [40_012]


def test_floats_are_joined_as_a_tree(xp):
    count = 2**22
    total = sp.reduce(xp.asarray(np.full(count, 0.1, "f4")), CASES["float32"].op)
    assert float(total) == pytest.approx(count * float(np.float32(0.1)), rel=1e-6)
