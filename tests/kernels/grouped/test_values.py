"""Special values, ties, accuracy, and the same bits every time."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import BFLOAT16, FLOATS, upload
from support.groups import check, each_grouping, on_device, random_keys, sample, shape_for
from support.layouts import GuardedOutput, lay_out
from support.reference import BITWISE, OPS, result_dtype


def groupings(xp):
    return each_grouping(3000 if xp is np else 40_000)


@pytest.mark.parametrize("op", ["argmin", "argmax"])
@pytest.mark.parametrize("style", ["c", "fortran", "reversed"])
def test_the_first_index_wins_a_tie(xp, op, style):
    for _, shape, grouping in groupings(xp):
        few_values = np.random.default_rng(0).integers(0, 3, shape)
        for x in (few_values.astype("i1"), np.array([0.0, -0.0, np.nan], "f4")[few_values], np.zeros(shape)):
            check(xp, lay_out(x, style), op, **grouping)


@pytest.mark.parametrize("op", ["argmin", "argmax"])
def test_items_that_equal_the_identity_still_have_an_index(xp, op):
    for _, shape, grouping in each_grouping(300):
        for worst in (np.float32(np.inf), np.int32(2**31 - 1), np.True_):
            lowest = -worst if worst.dtype.kind == "f" else ~worst
            check(xp, np.full(shape, worst if op == "argmin" else lowest), op, **grouping)


@pytest.mark.parametrize("op", [op for op in OPS if op not in BITWISE])
def test_infinities_stay_in_their_own_results(xp, op):
    for _, shape, grouping in each_grouping(300):
        for dtype in ("f4", "f8"):
            x = sample(op, dtype, shape, **grouping)
            x.flat[[1, 40, 41, x.size - 2]] = np.inf, -np.inf, np.inf, -np.inf
            check(xp, x, op, **grouping)


@pytest.mark.parametrize(("op", "negative"), [("min", True), ("max", False)])
def test_negative_zero_is_below_zero(xp, op, negative):
    for _, shape, grouping in each_grouping(300):
        winners = np.random.default_rng(0).random(shape) < 0.1
        has_winner, has_items = (
            check(xp, winners, "any", **grouping),
            check(xp, winners | True, "any", **grouping),
        )
        for dtype in FLOATS:
            zeros = np.where(winners == negative, -0.0, 0.0).astype(dtype)
            signs = np.signbit(check(xp, zeros, op, **grouping).astype("f4"))
            assert (signs == (has_winner == negative))[has_items].all(), (dtype, shape, grouping)


def test_any_byte_but_zero_is_true(xp):
    for _, shape, grouping in each_grouping(300):
        raw = np.random.default_rng(0).choice(np.array([0, 1, 2, 128, 255], "u1"), shape)
        for op in ("sum", "argmax", "bit_and", "bit_xor"):
            check(xp, raw != 0, op, operand=upload(xp, raw.view("?")), **grouping)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_variance_does_not_cancel(xp, dtype):
    for _, shape, grouping in groupings(xp):
        x = (sample("var", "f8", shape) + 0.01 / np.finfo(dtype).eps).astype(dtype)
        check(xp, x, "var", **grouping)
        check(xp, x, ("mean", "std"), **grouping)


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1e30), ("f4", 1e-30), ("f8", 1e300), ("f8", 1e-300)])
def test_squares_neither_overflow_nor_vanish(xp, dtype, scale):
    for _, shape, grouping in each_grouping(300):
        x = (sample("norm2", "f8", shape) * scale).astype(dtype)
        for op in ("norm2", "std", "logsumexp", "sum"):
            check(xp, x, op, **grouping)


@pytest.mark.parametrize("dtype", [np.dtype("f2"), BFLOAT16], ids=str)
def test_half_precision_partials_stay_wide(xp, dtype):
    rows = 256
    x = np.repeat(np.array([60000, -60000], "f4"), rows // 2).astype(dtype)
    for view, grouping in [
        (x.reshape(rows, 1), {"axis": 0}),
        (np.stack([x, x]), {"axis": 1}),
        (np.stack([x, x], axis=1), {"axis": 0}),
        (x, {"offsets": np.array([0, rows])}),
        (x, {"keys": np.zeros(rows, "i4"), "num_keys": 1}),
    ]:
        assert not check(xp, view, "sum", **grouping).any()
    for _, shape, grouping in groupings(xp):
        check(xp, np.ones(shape, dtype), "mean", **grouping)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_sums_do_not_drift(xp, dtype):
    """Adding these one after the other would lose a thousand times what is allowed."""
    for _, shape, grouping in each_grouping(50_000 if xp is np else 500_000, 2):
        if shape[grouping.get("axis", 0) == 1 or grouping.get("axis") == -1] > 2:
            check(xp, np.full(shape, 0.1, dtype), "sum", **grouping)


def test_a_huge_value_costs_other_results_nothing(xp):
    for _, shape, grouping in groupings(xp):
        x = sample("sum", "f4", shape) * np.float32(1e-20)
        x.flat[[0, x.size // 2]] = 1e30
        check(xp, x, "sum", **grouping)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        ("sum", "f4"),
        ("sum", "f8"),
        ("mean", "c8"),
        ("var", "f4"),
        ("norm2", "f8"),
        ("logsumexp", "f4"),
        ("prod", "f4"),
    ],
)
def test_same_bits_on_every_run_and_stream(xp, op, dtype):
    rows = 20_000 if xp is np else 400_000
    many_keys = ("many keys", (rows,), {"keys": random_keys(rows, 70_000, "zipf"), "num_keys": 70_000})
    streams = [sp.Stream("cpu" if xp is np else "cuda") for _ in range(3)]
    for name, shape, grouping in [*each_grouping(rows), many_keys]:
        x = sample("sum", dtype, shape)
        x = (
            1 + x / 1000
            if op == "prod"
            else x * np.float32(2) ** (np.arange(x.size, dtype="f4") % 31).reshape(shape)
        )
        operand, keywords = upload(xp, x), on_device(xp, grouping)
        outs = [GuardedOutput(xp, result_dtype(op, x.dtype), shape_for(x, grouping)) for _ in range(7)]
        for out, stream in zip(outs, [None, *streams, *streams], strict=True):
            sp.reduce_into(operand, out.array, op, stream=stream, **keywords)
        for stream in streams:
            stream.synchronize()
        assert len({out.read().tobytes() for out in outs}) == 1, f"{op} of {dtype} {shape} by {name}"
