"""NaN, infinities, signed zeros and the ends of each type's range, wherever they are."""

import ml_dtypes
import numpy as np
import pytest

from support.arrays import COMPLEXES, FLOATS, INTEGERS, Mirror, reduced, upload
from support.reference import BITWISE, EXTREMA, OPS, check, dtypes_of
from support.samples import sample

FLOAT_OPS = [op for op in OPS if op not in BITWISE]
PLACES = [0, 1, 31, 32, 1023, 4096, 4098]
COUNT = PLACES[-1] + 1


@pytest.mark.parametrize("op", FLOAT_OPS)
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_one_special_value(xp, op, special):
    for dtype in FLOATS:
        memory = Mirror(xp, sample(op, dtype, COUNT))
        for place in PLACES:
            ordinary, memory[place] = memory.base[place], special
            check(xp, memory.base, op, operand=memory[:])
            memory[place] = ordinary


@pytest.mark.parametrize("op", FLOAT_OPS)
def test_a_nan_in_an_array_of_several_strides(xp, op):
    for dtype in FLOATS:
        for place in (0, 66, 135):
            x = sample(op, dtype, 7 * 21)
            x[place] = np.nan
            check(xp, x.reshape(7, 21)[:, :11], op)


@pytest.mark.parametrize("op", FLOAT_OPS)
def test_special_values_together(xp, op):
    inf, nan = np.inf, np.nan
    for dtype in FLOATS:
        for values in ([inf], [-inf], [nan], [inf, -inf], [0, inf], [inf, nan, -inf], [-inf, 2], [1, -nan]):
            for repeats in (1, 301):
                check(xp, np.repeat(np.array(values, dtype), repeats), op)


@pytest.mark.parametrize("op", FLOAT_OPS)
def test_nan_in_either_part_of_a_complex_item(xp, op):
    for dtype in dtypes_of(op, COMPLEXES):
        for special in (complex(np.nan, 0), complex(0, np.nan)):
            x = sample(op, dtype, 700)
            x[[333, 600]] = special
            check(xp, x, op)
            check(xp, x, op, skip_nan=True)


@pytest.mark.parametrize("op", ["argmin", "argmax"])
def test_the_first_nan_wins_across_blocks(xp, op):
    for dtype in FLOATS:
        x = np.zeros(2**20, dtype)
        x[[5, 6]] = np.inf, -np.inf
        x[[70_001, 70_002, 900_000]] = -np.nan, np.nan, np.nan
        assert reduced(xp, upload(xp, x), op, "i8") == 70_001
        assert reduced(xp, upload(xp, x[::-1]), op, "i8") == 2**20 - 1 - 900_000


@pytest.mark.parametrize("op", EXTREMA)
def test_a_starting_value_or_index_never_leaks(xp, op):
    ends = [(dtype, end) for dtype in INTEGERS for end in (np.iinfo(dtype).min, np.iinfo(dtype).max)]
    ends += [(dtype, end) for dtype in FLOATS for end in (-np.inf, np.inf)]
    ends += [(dtype, complex(end, end)) for dtype in COMPLEXES for end in (-np.inf, np.inf)]
    for dtype, end in [*ends, ("?", False), ("?", True)]:
        for count in (1, 3, 20_001):
            x = np.full(count, end, dtype)
            check(xp, x, op)
            check(xp, x[::-2], op, skip_nan=True)


@pytest.mark.parametrize("op", EXTREMA)
def test_neighbouring_64_bit_integers_are_told_apart(xp, op):
    for dtype, centre in (("i8", 2**62), ("i8", -(2**62)), ("u8", 2**63), ("u8", 2**64 - 2)):
        check(xp, np.array([centre] * 100 + [centre + 1, centre - 1] + [centre] * 100, dtype), op)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_signed_zeros_are_ordered_for_values_and_equal_for_indices(xp, dtype):
    for odd_one in (0.0, -0.0):
        for place in PLACES:
            x = np.full(COUNT, -odd_one, dtype)
            x[place] = odd_one
            operand = upload(xp, x)
            assert np.signbit(check(xp, x, "min", operand=operand))
            assert not np.signbit(check(xp, x, "max", operand=operand))
            for op in ("argmin", "argmax", "any", "count_nonzero"):
                assert check(xp, x, op, operand=operand) == 0


@pytest.mark.parametrize("op", FLOAT_OPS)
def test_subnormals_are_not_flushed_to_zero(xp, op):
    for dtype in FLOATS:
        tiniest = float(ml_dtypes.finfo(dtype).smallest_subnormal)
        check(xp, (np.tile([30, 10, 70, 20], 25) * tiniest).astype(dtype), op)


@pytest.mark.parametrize("op", ["any", "all", "count_nonzero"])
def test_any_set_bit_but_a_floats_sign_is_true(xp, op):
    for dtype in INTEGERS:
        check(xp, np.full(100, 1 << (8 * dtype.itemsize - 1), "u8").astype(dtype), op)
    for dtype in COMPLEXES:
        check(xp, np.full(100, 1j, dtype), op)
        check(xp, np.full(100, complex(-0.0, -0.0), dtype), op)
