"""The promise of docs/bits.md: a result depends on its own items alone."""

import numpy as np
import pytest
import streampol as sp

from support import tree
from support.arrays import DTYPES, FLOATS, Mirror, download, upload
from support.reference import OPS, is_integral, result_dtype, takes

ROUNDING_OPS = ["sum", "prod", "mean", "var", "std", "norm1", "norm2", "logsumexp"]
SUMS = ["sum", "mean", "norm1", "prod"]
# On both sides of a group, a leaf, a tile and a warp's and a block's share, for each size of leaf.
LENGTHS = [
    1,
    2,
    3,
    5,
    8,
    9,
    16,
    17,
    31,
    32,
    33,
    64,
    77,
    128,
    129,
    256,
    500,
    512,
    513,
    1024,
    2049,
    5000,
    40_001,
]
each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def sample(dtype, shape, seed=0, for_prod=False):
    """Items whose result changes with almost any change of order."""
    rng = np.random.default_rng(seed)
    if is_integral(dtype):
        if for_prod:
            return np.where(rng.random(shape) < 200 / max(np.prod(shape), 200), 7, 1).astype(dtype)
        most = 1 if dtype.kind == "b" else np.iinfo(dtype).max
        small = rng.integers(0, min(most, 40), shape, endpoint=True) - 20 * (dtype.kind == "i")
        return (small if seed % 2 else rng.integers(0, most, shape, "u8", endpoint=True)).astype(dtype)
    parts = rng.standard_normal((2, *np.atleast_1d(shape)))
    values = parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]
    return (np.exp(values / 100) if for_prod else values * np.exp(parts[1])).astype(dtype)


def output_type(op, dtype):
    """The default, but wide enough to show a difference in a float32 sum or in a product of integers."""
    result = result_dtype(op, dtype)
    if op == "prod" and is_integral(dtype):
        return np.dtype("f8")
    return np.dtype("f4") if result.itemsize == 2 and not is_integral(result) else result


def run(xp, operand, op, dtype, shape=(), **options):
    """`op` may be a tuple, and `dtype` is then one too."""
    several = isinstance(op, tuple)
    outs = [
        Mirror(xp, np.zeros(max(np.prod(shape, dtype=int), 1), each))
        for each in (dtype if several else [dtype])
    ]
    views = [out.view(out.base.reshape(shape)) for out in outs]
    sp.reduce_into(operand, views if several else views[0], op, **options)
    results = [download(out.bytes).view(out.base.dtype).reshape(shape) for out in outs]
    return results if several else results[0]


def shifted(x, shift):
    """A copy that starts `shift` items into its memory."""
    memory = np.zeros(x.size + shift, x.dtype)
    memory[shift:] = x.ravel()
    return memory[shift:].reshape(x.shape)


def layouts_of(x):
    """Views with the values of the matrix `x`."""
    yield "C order", x.copy()
    yield "shifted", shifted(x, 1)
    yield "Fortran order", x.T.copy().T
    yield "shifted Fortran order", shifted(x.T, 3).T
    yield "reversed", x[::-1, ::-1].copy()[::-1, ::-1]
    yield "reversed Fortran order", x.T[::-1].copy()[::-1].T
    yield "with steps", np.repeat(x, 3, axis=1)[:, ::3]


def ops_for(dtype, for_prod):
    return ["prod"] if for_prod else [op for op in ROUNDING_OPS if op != "prod" and takes(op, dtype)]


def assert_same(got, right, *context):
    assert got.tobytes() == right.tobytes(), (*context, got, right)


def alone(xp, rows, op, dtype, **options):
    return np.array([run(xp, row, op, dtype, **options) for row in rows])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("out", ["f4", "f8"])
@pytest.mark.parametrize("op", SUMS)
def test_sums_follow_the_tree(xp, op, dtype, out):
    for length in [*LENGTHS, 300_007, 2**21 + 2**16 + 5]:
        x = sample(dtype, length, length, op == "prod")
        assert_same(run(xp, upload(xp, x), op, out), tree.reduce(x, op, out).astype(out), length)
        x[1::5] = np.nan
        options = {"skip_nan": True, "h_init": -0.3}
        right = tree.reduce(x, op, out, **options).astype(out)
        assert_same(run(xp, upload(xp, x), op, out, **options), right, length, options)


@pytest.mark.parametrize("op", SUMS)
def test_the_model_tells_orders_apart(op):
    x = sample(np.dtype("f8"), (20, 5000), for_prod=op == "prod")
    assert sum(tree.reduce(row, op, "f8") != tree.reduce(np.roll(row, 1), op, "f8") for row in x) >= 3


@each_dtype
@pytest.mark.parametrize("for_prod", [False, True], ids=["others", "prod"])
def test_rows_and_columns_in_any_layout(xp, dtype, for_prod):
    for length in LENGTHS:
        x = sample(dtype, (3, length), length, for_prod)
        rows = [upload(xp, row.copy()) for row in x]
        batch = np.tile(x, (26 if length < 3000 else 2, 1))
        operands = [(name, upload(xp, view)) for name, view in layouts_of(batch)]
        lines = [(name, upload(xp, view[0])) for name, view in layouts_of(x)]
        for op in ops_for(dtype, for_prod):
            out = output_type(op, dtype)
            right = alone(xp, rows, op, out)
            for name, operand in operands:
                got = run(xp, operand, op, out, len(batch), axis=1)
                assert_same(got, np.resize(right, len(batch)), op, length, name)
            for name, line in lines:
                assert_same(run(xp, line, op, out), right[0], op, length, "one row", name)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1"])
@pytest.mark.parametrize("length", [100, 4100, 70_000, 1_100_000])
def test_any_size_of_batch(xp, dtype, length):
    """The batch decides how many threads, warps and blocks share a row."""
    row = sample(np.dtype(dtype), length, 1)
    ops = ("sum", "var", "norm2", "logsumexp")
    types = [output_type(op, row.dtype) for op in ops]
    right = [run(xp, upload(xp, row), op, each) for op, each in zip(ops, types, strict=True)]
    for count in (1, 2, 3, 7, 20, 33, 130, 1000, 9000):
        if count * length > 2**23:
            break
        for axis, batch in ((1, np.tile(row, (count, 1))), (0, np.repeat(row[:, None], count, 1))):
            results = run(xp, upload(xp, batch), ops, types, count, axis=axis)
            for op, got, each in zip(ops, results, right, strict=True):
                assert_same(got, np.resize(each, count), op, count, axis)


@each_dtype
@pytest.mark.parametrize("for_prod", [False, True], ids=["others", "prod"])
def test_segments_among_any_neighbours(xp, dtype, for_prod):
    lengths = [*LENGTHS, 300, 400, 700, 900, 200_003]
    segments = [sample(dtype, length, length, for_prod) for length in lengths]
    operands = [upload(xp, each) for each in segments]
    arrangements = []
    for seed, width in enumerate([1, 1, 3, 40]):
        order = np.random.default_rng(seed).permutation(len(lengths)) if seed else np.arange(len(lengths))
        order = order if width < 40 else order[order < len(lengths) - 1]
        rows = np.concatenate([segments[0][:1].repeat(seed), *(segments[each] for each in order)])
        offsets = xp.asarray(seed + np.cumsum([0, *np.take(lengths, order)]))
        arrangements.append((order, upload(xp, np.repeat(rows[:, None], width, 1)), offsets, width))
    for op in ops_for(dtype, for_prod):
        out = output_type(op, dtype)
        right = alone(xp, operands, op, out)
        for order, x, offsets, width in arrangements:
            got = run(xp, x, op, out, (len(order), width), offsets=offsets)
            assert_same(got, np.repeat(right[order, None], width, 1), op, width)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_skipped_nans_and_h_init(xp, dtype):
    options = {"skip_nan": True, "h_init": 0.7}
    for length in (3, 16, 77, 1500, 40_001):
        x = sample(np.dtype(dtype), (4, length), length, for_prod=True)
        x[np.random.default_rng(length).random(x.shape) < [[0], [0.1], [0.95], [1]]] = np.nan
        rows, offsets = [upload(xp, row.copy()) for row in x], xp.arange(5) * length
        for op in ["prod", *ops_for(x.dtype, False)]:
            out = output_type(op, x.dtype)
            right = alone(xp, rows, op, out, **options)
            for name, view in layouts_of(x):
                assert_same(run(xp, upload(xp, view), op, out, 4, axis=1, **options), right, op, length, name)
            assert_same(
                run(xp, upload(xp, x.ravel()), op, out, 4, offsets=offsets, **options), right, op, length
            )


@each_dtype
def test_the_other_ops_of_a_tuple(xp, dtype):
    ops = tuple(op for op in OPS if takes(op, dtype))
    types = [output_type(op, dtype) for op in ops]
    # A wide output must not widen the others' arithmetic.
    ops, types = (*ops, "mean"), [*types, np.dtype("c16" if dtype.kind == "c" else "f8")]
    for length in (7, 100, 3001):
        x = upload(xp, sample(dtype, (length, 6), 1, for_prod=not is_integral(dtype)))
        for shape, options in [
            (6, {"axis": 0}),
            (length, {"axis": 1}),
            ((2, 6), {"offsets": xp.asarray([0, 3, length])}),
            ((2, 6), {"keys": xp.asarray(np.arange(length) % 3 // 2)}),
        ]:
            together = run(xp, x, ops, types, shape, **options)
            for op, each, got in zip(ops, types, together, strict=True):
                assert_same(got, run(xp, x, op, each, shape, **options), op, length, *options)


@each_dtype
@pytest.mark.parametrize("length", [5, 300, 70_001])
def test_a_key_among_any_other_keys(xp, dtype, length):
    for for_prod in (False, True):
        own = sample(dtype, length, length, for_prod)
        calls = []
        for seed, (others, num_keys, width) in enumerate(
            [(0, 1, 1), (length, 3, 1), (100_000, 1000, 1), (2000, 300_000, 1), (3000, 50, 3), (900, 9, 24)]
        ):
            rng, key = np.random.default_rng(seed), num_keys // 2
            is_own = rng.permutation(length + others) < length
            rows, keys = sample(dtype, len(is_own), seed, for_prod), rng.integers(-1, num_keys, len(is_own))
            rows[is_own], keys = own, np.where(is_own, key, np.where(keys == key, -1, keys))
            calls.append(
                (upload(xp, np.repeat(rows[:, None], width, 1)), xp.asarray(keys), (num_keys, width))
            )
        for op in ops_for(dtype, for_prod):
            results = [
                run(xp, x, op, output_type(op, dtype), shape, keys=keys)[shape[0] // 2]
                for x, keys, shape in calls
            ]
            for number, got in enumerate(results):
                assert_same(got, np.resize(results[0], len(got)), op, number)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_overflows_and_nans_give_the_same_bits_everywhere(xp, dtype):
    largest = np.finfo(dtype).max
    x = sample(np.dtype(dtype), (4, 3000)) / 100
    x[0] = np.clip(x[0], -1, 1) * largest
    x[1, :1500], x[1, 1500:] = largest * 0.9, x[0, 1500:] / 2 - largest * 0.4
    x[2, [5, 2000]], x[3, 77] = [np.inf, -np.inf], -np.nan
    for op in ("sum", "mean"):
        right = alone(np, x, op, dtype)
        assert_same(right[2:], np.full(2, np.nan, dtype))
        assert_same(alone(xp, [upload(xp, row) for row in x], op, dtype), right, op)
        for name, view in layouts_of(x):
            assert_same(run(xp, upload(xp, view), op, dtype, 4, axis=1), right, op, name)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_short_row_that_overflows_keeps_its_tiny_items_bits(xp, dtype):
    big, tiny = np.finfo(dtype).max * 0.9, np.finfo(dtype).tiny * 1.2345
    slots = 64 // np.dtype(dtype).itemsize
    rows = [[big, tiny, -big, 0, big, 0, -big], [big, tiny, big, -big]]
    for row in (np.array(each, dtype) for each in rows):
        for op in ("sum", "mean"):
            got = run(xp, upload(xp, np.tile(row, (100, 1))), op, dtype, 100, axis=1)
            right = tree.reduce(row / slots, "sum", dtype) * slots / (len(row) if op == "mean" else 1)
            assert_same(got, np.full(100, right, dtype), op)


def test_a_complex_product_is_not_padded(xp):
    x = upload(xp, np.full((3, 1), complex(np.inf, 1), "c8"))
    assert run(xp, x[0], "prod", "c8").real == np.inf
    assert (run(xp, x, "prod", "c8", (3, 1), offsets=xp.arange(4)).real == np.inf).all()


def test_several_axes_at_any_address(xp):
    x = sample(np.dtype("f2"), (3, 500, 4, 2))
    sums = [run(xp, upload(xp, shifted(x, shift)), "sum", "f4", (500, 2), axis=(0, 2)) for shift in (0, 1)]
    assert_same(*sums)
