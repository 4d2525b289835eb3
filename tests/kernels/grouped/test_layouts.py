"""Any strides for each operand, and shapes with nothing in them."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import upload
from support.groups import check, check_sample, each_grouping, sample
from support.layouts import STYLES, GuardedOutput, lay_out
from support.reference import COUNTS, EXTREMA, OPS, dtypes_of

PROBES = [("sum", "f4"), ("argmin", "i1"), ("var", "f8"), ("max", "f2")]


def sizes(xp):
    return [(150, 5)] if xp is np else [(150, 5), (5000, 36)]


@pytest.mark.parametrize("style", STYLES)
def test_inputs(xp, style):
    for rows, columns in sizes(xp):
        for _, shape, grouping in each_grouping(rows, columns):
            for op, dtype in PROBES:
                check_sample(xp, op, dtype, shape, style, **grouping)


@pytest.mark.parametrize("style", STYLES)
def test_outputs_offsets_and_keys(xp, style):
    for rows, columns in sizes(xp):
        for _, shape, grouping in each_grouping(rows, columns):
            laid_out = {
                name: lay_out(value, style) if name in ("offsets", "keys") else value
                for name, value in grouping.items()
            }
            for op, dtype in PROBES:
                check_sample(xp, op, dtype, (*shape, 2), out_style=style, **laid_out)
                check_sample(xp, op, dtype, shape, out_style=style, **laid_out)


def test_broadcast_inputs(xp):
    for rows, columns in sizes(xp):
        for _, shape, grouping in each_grouping(rows, columns):
            for repeated in range(len(shape)):
                few = tuple(1 if axis == repeated else extent for axis, extent in enumerate(shape))
                for op, dtype in PROBES:
                    check(xp, np.broadcast_to(sample(op, dtype, few), shape), op, **grouping)


def test_broadcast_keys_and_offsets(xp):
    for op, dtype in PROBES:
        check_sample(xp, op, dtype, (3000,), keys=np.broadcast_to(np.array([2]), 3000), num_keys=4)
        check_sample(xp, op, dtype, (30,), offsets=np.broadcast_to(np.array([7]), 5))


def test_windows_that_share_items(xp):
    windows = np.lib.stride_tricks.sliding_window_view(sample("sum", "f4", (3000,)), 50)
    for op in ("sum", "argmax"):
        for grouping in ({"axis": 0}, {"axis": 1}, {"offsets": np.array([0, 9, 2000])}):
            check(xp, windows, op, **grouping)


def test_thirty_two_dimensions(xp):
    shape = (2, 1, 1) * 10 + (3, 2)
    for axis in (tuple(range(0, 32, 2)), tuple(range(1, 32, 2)), 31):
        for op in ("sum", "argmax"):
            check_sample(xp, op, "f4", shape, "reversed", "fortran", axis=axis)


def test_the_order_of_the_axes_does_not_matter(xp):
    for axis in ((2, 0), (-1, -3), [0, -1], (np.int8(2), np.array(0))):
        check_sample(xp, "argmax", "f4", (4, 5, 6), "fortran", axis=axis)


@pytest.mark.parametrize("shape", [(2, 1, 1), (2,)], ids=str)
def test_an_output_may_keep_the_reduced_axes(xp, shape):
    x, out = np.arange(24).reshape(2, 3, 4), GuardedOutput(xp, "i8", shape, "stepped")
    sp.reduce_into(upload(xp, x), out.array, axis=(1, 2))
    assert out.read().ravel().tolist() == [66, 210]


def test_an_output_may_lie_between_the_items_of_the_input(xp):
    table = np.arange(12.0).reshape(3, 4)
    on_device = xp.asarray(table)
    sp.reduce_into(on_device[:, :3], on_device[:, 3], axis=1)
    assert on_device.tolist() == [[0, 1, 2, 3], [4, 5, 6, 15], [8, 9, 10, 27]]


@pytest.mark.parametrize("op", OPS)
def test_nothing_to_reduce(xp, op):
    nothing = np.zeros(0, "i4")
    for dtype in dtypes_of(op, ["?", "i2", "u8", "f2", "f8"]):
        check_sample(xp, op, dtype, (0, 3), axis=1)
        check_sample(xp, op, dtype, (0,), offsets=np.zeros(4, "i8"))
        check_sample(xp, op, dtype, (5,), offsets=np.array([2]))
        check_sample(xp, op, dtype, (5, 0), offsets=np.array([0, 2, 5]))
        check_sample(xp, op, dtype, (0, 2), keys=nothing, num_keys=3)
        check_sample(xp, op, dtype, (0,), keys=nothing, num_keys=0)
        check_sample(xp, op, dtype, (4,), keys=np.full(4, -5), num_keys=2)
        check(xp, np.zeros((3, 0), dtype), op, axis=1, h_init=1 if op in COUNTS else dtype.type(1))
        if op not in EXTREMA:
            check_sample(xp, op, dtype, (3, 0), axis=1)
            check_sample(xp, op, dtype, (0, 40, 2), axis=(0, 2))


@pytest.mark.parametrize("op", OPS)
def test_groups_of_one_item(xp, op):
    for dtype in dtypes_of(op, ["i2", "f4"]):
        check_sample(xp, op, dtype, (3, 5), axis=())
        check_sample(xp, op, dtype, (4000, 1), axis=1)
        check_sample(xp, op, dtype, (1, 1), axis=0)
