"""No item is lost or read twice where a vector, a tile, a block or a thread's share begins or ends."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from support.arrays import DTYPES, Mirror, reduced, upload
from support.reference import OPS, check, dtypes_of, result_dtype
from support.samples import needle_and_hay, sample

ONE_OF_EACH_WIDTH = ["i1", "f2", "f4", "i8", "c16"]


def around_boundaries(lowest_power, highest_power):
    edges = [factor << power for power in range(lowest_power, highest_power) for factor in (2, 3)]
    return sorted({edge + step for edge in edges for step in (-1, 0, 1)})


@pytest.mark.parametrize("op", OPS)
def test_the_last_item_counts_and_the_next_does_not(xp, op):
    for dtype in dtypes_of(op):
        needle, hay = needle_and_hay(op, dtype)
        end = 2**12 + 1
        memory = Mirror(xp, np.array([hay] * (end - 1) + [needle] * 64, dtype))
        for count in (2**power + step for power in range(1, 13) for step in (-1, 1)):
            check(xp, memory.base[end - count : end], op, operand=memory[end - count : end])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_item_is_added_once(xp, dtype):
    sizes = [*range(140), *around_boundaries(6, 22 - dtype.itemsize.bit_length() // 2)]
    values = np.random.default_rng(1).integers(1, 3, sizes[-1] + 64, "u1").astype(dtype)
    totals = np.append(0, np.cumsum(values.real.astype("u1"), dtype="i8"))
    memory = Mirror(xp, values)
    out_dtype = "f4" if dtype.itemsize == 2 and dtype.kind not in "iu" else result_dtype("sum", dtype)
    for count in sizes:
        assert reduced(xp, memory[:count], "sum", out_dtype) == totals[count], count
        assert reduced(xp, memory[:count], "count_nonzero", "i8") == count


@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
def test_an_index_is_right_at_every_boundary(xp, dtype):
    places = [0, *around_boundaries(0, 20)]
    memory = Mirror(xp, np.zeros(places[-1] + 1, dtype))
    for place in reversed(places):  # earlier maxima stay, so each also wins a tie with all the later ones
        memory[place] = 1
        assert reduced(xp, memory[:], "argmax", "i8") == place


@pytest.mark.parametrize("op", OPS)
def test_more_tiles_than_blocks_or_threads(xp, op):
    for dtype in dtypes_of(op, ["i8", "f4"]):
        check(xp, sample(op, dtype, 10 * 2**20 // dtype.itemsize + 77), op)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4"])
def test_narrow_partial_sums_do_not_overflow(xp, dtype):
    count = 2**25 // np.dtype(dtype).itemsize + 3
    value = int(np.iinfo(dtype).min or np.iinfo(dtype).max)
    x = upload(xp, np.full(count, value, dtype))
    assert reduced(xp, x, "sum", result_dtype("sum", np.dtype(dtype))) == value * count
    assert reduced(xp, x, "count_nonzero", "i8") == count
    assert reduced(xp, x, "norm1", "f8") == abs(value) * count
    assert reduced(xp, x, "norm2", "f8") == pytest.approx(abs(value) * count**0.5, rel=1e-14)
    assert reduced(xp, x, "var", "f8") == 0


@pytest.mark.huge
def test_more_than_2_to_the_32_adjacent_items(xp):
    count, place = 2**32 + 1001, 2**32 + 500
    x = xp.zeros(count, "u1")  # the host maps one page of zeros for all of it
    if xp is np:
        x[place] = 9
    else:
        x[place : place + 1].set(np.array([9], "u1"))
    assert reduced(xp, x, "argmax", "i8") == place
    assert reduced(xp, x, "sum", "u8") == 9
    assert reduced(xp, x, "mean", "f8") == pytest.approx(9 / count, rel=1e-15, abs=0)


@pytest.mark.huge
def test_more_than_2_to_the_32_items_in_little_memory(xp):
    rows, columns = 2**16 + 1, 2**16
    base = np.ones(rows + columns - 1, "u1")
    base[-1] = 2
    windows = upload(xp, as_strided(base, (rows, columns), (1, 1)))
    assert reduced(xp, windows, "sum", "u8") == rows * columns + 1
    assert reduced(xp, windows, "argmax", "i8") == rows * columns - 1
    assert reduced(xp, upload(xp, np.broadcast_to(base[:1], 2**32 + 3)), "count_nonzero", "i8") == 2**32 + 3
