"""Every op on every type that it takes, against NumPy."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import BFLOAT16, DTYPES, download, reduced, upload
from support.reference import EXTREMA, OPS, check, dtypes_of, is_integral, result_dtype
from support.samples import sample

every_op = pytest.mark.parametrize("op", OPS)


def test_these_are_all_the_ops():
    assert sorted(op.value for op in sp.Op) == sorted([*OPS, "median", "quantile"])


@every_op
def test_every_type(xp, op):
    for dtype in dtypes_of(op):
        for count in (1, 2, 77, 5003, 40_001):
            check(xp, sample(op, dtype, count), op)


@every_op
def test_every_wider_output(xp, op):
    for dtype in dtypes_of(op):
        x = sample(op, dtype, 1201)
        operand, natural = upload(xp, x), result_dtype(op, dtype)
        for wider in DTYPES:
            if np.can_cast(natural, wider):
                check(xp, x, op, wider, operand)


@pytest.mark.parametrize("op", ["sum", "mean", "min", "max", "var", "norm1", "norm2"])
def test_a_narrower_float_output_is_rounded_last(xp, op):
    x = np.tile([1e9, 1.0, -1e9, 0.25], 500) if op in ("sum", "mean") else sample(op, "f8", 2000)
    for narrower in ("f4", "f2", BFLOAT16):
        check(xp, x, op, narrower)


@every_op
def test_reduce_allocates_the_result_type_in_the_inputs_library(xp, op):
    for dtype in dtypes_of(op):
        if dtype != BFLOAT16:
            x = sample(op, dtype, 12).reshape(3, 4)
            result = sp.reduce(upload(xp, x), op)
            assert isinstance(result, (xp.ndarray, np.generic) if xp is np else xp.ndarray)
            assert (result.dtype, result.shape) == (result_dtype(op, dtype), ())
            assert result.item() == check(xp, x, op)


def test_reduce_takes_a_type_and_keeps_dimensions(xp):
    result = sp.reduce(upload(xp, np.full((2, 3, 4), 100, "i1")), sp.Op.SUM, dtype="f4", keepdims=True)
    assert (result.dtype, download(result).tolist()) == ("f4", [[[2400.0]]])


@pytest.mark.parametrize("op", [op for op in OPS if op not in EXTREMA])
def test_no_items_give_the_identity(xp, op):
    for dtype in dtypes_of(op):
        for shape in ((0,), (3, 0, 2)):
            check(xp, np.empty(shape, dtype), op)


@every_op
def test_an_array_of_no_dimensions_is_one_item(xp, op):
    check(xp, np.array(5, "i4"), op)


@pytest.mark.parametrize("op", OPS)
def test_any_byte_but_zero_is_true(xp, op):
    for pattern in ([0, 2, 255, 1], [128, 2, 64, 7], [4, 9, 0, 0]):
        for repeats in (1, 300):
            raw = np.tile(np.array(pattern, "u1"), repeats)
            for key in (np.s_[:], np.s_[::-3]):
                check(xp, raw[key] != 0, op, operand=upload(xp, raw.view("?")[key]))


@pytest.mark.parametrize("op", ["sum", "prod"])
def test_integers_wrap_at_64_bits_and_no_sooner(xp, op):
    for dtype in filter(is_integral, DTYPES[1:]):
        for value in (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)):
            for count in (2, 3, 70_001):
                true = value * count if op == "sum" else pow(value, count, 2**64)
                got = reduced(xp, upload(xp, np.full(count, value, dtype)), op, result_dtype(op, dtype))
                assert int(got) % 2**64 == true % 2**64, (dtype, value, count)


@pytest.mark.parametrize("op", EXTREMA)
def test_complex_numbers_order_by_real_part_then_imaginary(xp, op):
    for dtype in ("c8", "c16"):
        x = np.tile(np.array([0 + 90j, 1 - 5j, 1 - 4j, -1 + 4j, -1 + 3j, 0 - 90j], dtype), 200)
        right = {"min": -1 + 3j, "max": 1 - 4j, "argmin": 4, "argmax": 2}[op]
        assert check(xp, x, op) == right
