"""Every op on every type, for each way to group the items."""

import numpy as np
import pytest

from support.arrays import COMPLEXES, DTYPES, FLOATS, INTEGERS
from support.groups import check, check_sample, each_grouping, sample
from support.reference import BITWISE, OPS, dtypes_of, result_dtype, takes


@pytest.mark.parametrize("op", OPS)
def test_every_type_and_grouping(xp, op):
    for rows, columns in [(211, 3)] if xp is np else [(211, 3), (2100, 36)]:
        for _, shape, grouping in each_grouping(rows, columns):
            for dtype in dtypes_of(op):
                check_sample(xp, op, dtype, shape, **grouping)


@pytest.mark.parametrize("op", [op for op in OPS if op not in BITWISE])
def test_wider_and_narrower_outputs(xp, op):
    for _, shape, grouping in each_grouping(150):
        for dtype in dtypes_of(op, ["f2", "f4", "c8"]):
            x = sample(op, dtype, shape, **grouping)
            check(xp, x, op, np.promote_types(result_dtype(op, dtype), "f8"), **grouping)
        check(xp, sample(op, "f8", shape, **grouping), op, np.dtype("f4"), **grouping)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_several_ops(xp, dtype):
    every = tuple(op for op in OPS if takes(op, dtype) and op != "prod")
    for _, shape, grouping in [*each_grouping(150 if xp is np else 5000), ("whole", (70, 90), {})]:
        x = sample("count_nonzero", dtype, shape)
        for ops in (("min", "max", "mean", "var"), ("argmax", "sum", "argmax"), every):
            check(xp, x, ops, **grouping)
        check(
            xp, sample("prod", dtype, shape, **grouping), ("prod", "norm2"), out_style="shuffled", **grouping
        )


@pytest.mark.parametrize("op", OPS)
def test_h_init_joins_each_result_once(xp, op):
    for _, shape, grouping in each_grouping(150 if xp is np else 20_000):
        for dtype in dtypes_of(op, ["i2", "u8", "f4"]):
            check(
                xp,
                sample(op, dtype, shape, **grouping),
                op,
                h_init=1 if op.startswith("arg") else 3,
                **grouping,
            )


@pytest.mark.parametrize("op", [op for op in OPS if op not in BITWISE])
def test_nan_wins_or_is_skipped(xp, op):
    for _, shape, grouping in each_grouping(150 if xp is np else 3000):
        for dtype in dtypes_of(op, FLOATS + COMPLEXES if xp is not np else ["f2", "f4", "c16"]):
            x = sample(op, dtype, shape, **grouping)
            chance = np.random.default_rng(0).random(shape)
            check(xp, np.where(chance < 4 / x.size, np.array(np.nan, dtype), x), op, **grouping)
            check(xp, np.where(chance < 0.6, np.array(np.nan, dtype), x), op, skip_nan=True, **grouping)


@pytest.mark.parametrize("ddof", [1, 2.5, 4])
def test_ddof(xp, ddof):
    for _, shape, grouping in each_grouping(150):
        x = sample("var", "f4", shape)
        check(xp, x, "std", ddof=ddof, **grouping)
        check(xp, x, ("mean", "var"), ddof=ddof, **grouping)


def test_options_apply_to_each_of_several_ops(xp):
    for _, shape, grouping in [*each_grouping(150), ("whole", (70, 90), {})]:
        x = sample("sum", "f8", shape)
        x[x > 1] = np.nan
        check(xp, x, ("min", "argmax", "sum", "var", "norm2"), h_init=0.5, skip_nan=True, ddof=1, **grouping)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_keys_and_offsets_of_any_integer_type(xp, dtype):
    keys = np.random.default_rng(0).integers(0, 127, 3000, endpoint=True).astype(dtype)
    for op in ("sum", "argmin"):
        check_sample(xp, op, "f4", (3000,), keys=keys, num_keys=128)
        if dtype.itemsize >= 4:
            check_sample(xp, op, "f4", (3000,), offsets=np.array([0, 7, 7, 1000, 3000], dtype))


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_large_unsigned_keys_are_not_negative(xp, dtype):
    largest = np.iinfo(dtype).max
    check_sample(xp, "sum", "i4", (3,), keys=np.array([largest, 0, largest], dtype), num_keys=largest + 1)
