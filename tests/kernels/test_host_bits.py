"""The promise of docs/bits.md, for what only the host has: threads, SIMD levels and unwalked broadcasts."""

import ctypes
import hashlib
import math
import mmap
from pathlib import Path

import numpy as np
import pytest
import streampol as sp

from support import tree
from support.build import run_python

SUMS = ["sum", "mean", "norm1", "prod"]
OTHERS = ["var", "norm2", "logsumexp"]
LEVELS = ["avx512", "avx2", "portable"]  # a processor that lacks one takes the next


def sample(dtype, shape, op="sum"):
    """Items whose result changes with almost any change of order."""
    parts = np.random.default_rng(3).standard_normal((2, *np.atleast_1d(shape)))
    values = parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]
    return (np.exp(values / 1000) if op == "prod" else values * np.exp(parts[1])).astype(dtype)


def large_calls(x):
    """(input, keywords) with enough work for several threads, on each route."""
    rng = np.random.default_rng(0)
    yield x, {}
    yield x[::-1], {}
    for width in (3, 100, 3000, 150_000):
        for axis in (0, 1):
            yield x.reshape(-1, width), {"axis": axis}
    for width in (1, 3, 100):
        rows = x.reshape(-1, width)
        yield rows, {"offsets": np.array([1, 6, 50, len(rows) // 7, len(rows)])}
        yield rows, {"keys": rng.integers(-1, 4, len(rows)) ** 3 // 9}


def digests(ops):
    for op in ops:
        for dtype in ("f4", "f8"):
            for x, keywords in large_calls(sample(dtype, 2_100_000, op)):
                result = sp.reduce(x, op, **keywords)
                yield f"{op}/{dtype}/{x.shape}/{list(keywords)} {hashlib.sha1(result.tobytes()).hexdigest()}"


def digests_with(ops, **environment):
    program = f"import runpy; print(*runpy.run_path({__file__!r})['digests']({ops}), sep='\\n')"
    return run_python(program, **environment).splitlines()


def test_any_number_of_threads():
    alone = digests_with(SUMS + OTHERS, STREAMPOL_HOST_THREADS="1")
    for threads in ("2", "7"):
        assert digests_with(SUMS + OTHERS, STREAMPOL_HOST_THREADS=threads) == alone


def test_sums_at_every_simd_level():
    first, *others = (digests_with(SUMS, STREAMPOL_HOST_SIMD=level) for level in LEVELS)
    assert others == [first] * len(others)


@pytest.mark.parametrize("level", LEVELS[1:])
def test_the_whole_promise_at_a_lower_simd_level(level):
    here = Path(__file__)
    own = ["test_overflows_follow_the_two_rules", "test_norm2_of_columns", "test_short_rows_between_fences"]
    tests = [str(here.with_name("test_bits.py")), *(f"{here}::{name}" for name in own)]
    arguments = ["-q", "--tb=short", "-p", "no:cacheprovider", "-m", "not gpu", *tests]
    run_python(f"import pytest; raise SystemExit(pytest.main({arguments}))", STREAMPOL_HOST_SIMD=level)


def in_each_layout(x, op, **options):
    """Results that each have the items `x`."""
    yield sp.reduce(x, op, **options)
    yield sp.reduce(x[::-1].copy()[::-1], op, **options)
    yield from sp.reduce(np.stack([x] * 3), op, axis=1, **options)
    yield from sp.reduce(np.tile(x, 2), op, offsets=np.arange(3) * len(x), **options)
    for width in (2, 19):
        yield from sp.reduce(np.stack([x] * width, axis=1), op, axis=0, **options)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("op", SUMS)
def test_every_length_of_a_last_tile(op, dtype):
    x = sample(dtype, 1100, op)
    for length in [*range(1, 530), 1023, 1025, 1100]:
        right = tree.reduce(x[:length], op, dtype).astype(dtype)
        assert {got.tobytes() for got in in_each_layout(x[:length], op)} == {right.tobytes()}, length


def mean_with_overflows(x):
    """By the two rules at the end of docs/bits.md."""
    size, shrink = 64 // x.itemsize, 2.0**-64

    def halve(slots):
        return float(slots[0]) if len(slots) == 1 else halve(np.add(*np.split(slots, 2)))

    def add_up(nodes):
        while len(nodes) > 1:
            nodes = [sum(nodes[at : at + 2]) for at in range(0, len(nodes), 2)]
        return nodes[0]

    leaves = [
        (halve(leaf), 1) if math.isfinite(halve(leaf)) else (halve(leaf / size), size)
        for leaf in tree.leaves_of(x, size, 0)
    ]
    plain = add_up([total * factor for total, factor in leaves])
    if math.isfinite(plain):
        return plain / len(x)
    return add_up([total * (factor * shrink) for total, factor in leaves]) / len(x) / shrink


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_overflows_follow_the_two_rules(dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    cases = [rng.uniform(-0.3, 1, length) * limits.max for length in (2, 7, 13, 100, 777, 5000, 70_000)]
    # The huge items cancel, and what is left has lost digits to the shrinking.
    tiny = rng.uniform(1, 2, 5000) * 2.0**40 * limits.smallest_normal
    cases.append(np.append(np.repeat([limits.max, -limits.max], 4096), tiny))
    for x in (case.astype(dtype) for case in cases):
        right = x.dtype.type(mean_with_overflows(x))
        assert 0 < abs(right) < np.inf
        assert {got.tobytes() for got in in_each_layout(x, "mean")} == {right.tobytes()}, len(x)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "i2"])
def test_a_broadcast_gives_the_bits_of_its_copy(dtype):
    item = np.array(3 if dtype == "i2" else 1.0007, dtype)
    out = "c16" if dtype == "c8" else "f8" if dtype in ("f8", "i2") else "f4"
    for length in (2, 33, 5000, 2**18, 2**18 + 1, 1_234_567):
        x = np.broadcast_to(item, length)
        for op in SUMS + OTHERS[: 2 if dtype == "c8" else 3]:
            got, right = (sp.reduce(each, op, dtype=out) for each in (x, x.copy()))
            assert got.tobytes() == right.tobytes(), (op, length)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_huge_broadcast_follows_the_tree(dtype):
    """Equal subtrees add up exactly, so only the subtrees of different sizes round."""
    item, length = np.array(0.1, dtype), 3**35
    tile = np.full(32 * 64 // item.itemsize, item)
    tiles, rest = divmod(length, len(tile))
    total = tree.reduce(tile[:rest], "sum", dtype)
    for bit in range(tiles.bit_length()):
        total += (tiles & 1 << bit) * tree.reduce(tile, "sum", dtype)
    x = np.broadcast_to(item, length)
    assert sp.reduce(x) == total.astype(dtype)
    assert sp.reduce(x, "var") == 0


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_sum_of_negative_zeros_has_one_sign(dtype):
    for length in (2, 8, 16, 48, 512, 600):
        results = in_each_layout(np.full(length, -0.0, dtype), "sum", h_init=-0.0)
        assert not np.signbit(list(results)).any(), length


@pytest.mark.parametrize("op", ["min", "max"])
def test_the_first_of_equal_complex_extremes_wins(op):
    x = np.full(3000, complex(1, 1) if op == "min" else complex(-1, -1), "c8")
    x[1:] = complex(0.0, 0.0)
    x[1] = complex(-0.0, 0.0)
    assert {got.tobytes() for got in in_each_layout(x, op)} == {x[1].tobytes()}


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c16"])
@pytest.mark.parametrize("skip_nan", [False, True])
def test_wide_and_narrow_rows_by_key_agree_on_special_values(dtype, skip_nan):
    keys = np.arange(900) % 5
    for op in SUMS + OTHERS[:2]:
        x = sample(dtype, len(keys), op)
        x[[0, 6]] = np.nan, np.inf
        x[keys == 2] = np.resize([1, 0.9, -0.8, -1], 180) * np.finfo(dtype).max
        options = {"keys": keys, "skip_nan": skip_nan}
        narrow = sp.reduce(x, op, **options)
        wide = np.stack([x] * 70, axis=1)
        for rows in (wide[:, :37], wide[:, ::2], wide[:, :3]):
            for column in sp.reduce(rows, op, **options).T:
                assert column.tobytes() == narrow.tobytes(), (op, rows.strides)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4", "i8"])
def test_norm2_of_columns(dtype):
    """They have a kernel of their own, which must scale the same blocks as the kernel for rows does."""
    for height in (33, 64, 100, 2049, 4096 + 33, 9000):
        x = (sample("f8", (height, 21)) * 9).astype(dtype)
        x[:, 1] = 0
        if x.dtype.kind == "f":
            limits = np.finfo(dtype)
            x[:, 2] *= limits.smallest_normal
            x[-1, 4] = limits.max / 2
            x[:2048, 5] *= np.sqrt(limits.smallest_normal)
            x[7, 6:8] = np.nan, np.inf
        right = np.array([sp.reduce(column.copy(), "norm2") for column in x.T])
        keys = np.zeros(height, "i4")
        for width in (2, 3, 8, 21):
            for rows in (x[:, :width], x[:, :width].copy()):
                for grouping in ({"axis": 0}, {"keys": keys}):
                    for ops in (("norm2",), ("var", "norm2", "sum")):
                        got = sp.reduce(rows, ops, **grouping)[ops.index("norm2")]
                        assert got.tobytes() == right[:width].tobytes(), (height, rows.strides, ops)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_short_rows_between_fences(dtype):
    """A kernel reads on past a short row only where the next one follows it directly."""
    page = mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, 8 * page), dtype).reshape(4, 2, -1)
    pages[:, 0] = sample(dtype, pages[:, 0].shape)
    for fence in pages[:, 1]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), ctypes.c_size_t(page), 0) == 0
    for length in range(1, 80):
        for rows in (pages[:, 0, -length:], pages[0, 0, -5 * length :].reshape(5, length)):
            for op in SUMS:
                right = np.array([sp.reduce(row, op) for row in rows])
                assert sp.reduce(rows, op, axis=1).tobytes() == right.tobytes(), (op, length)


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "f8", "c16"])
def test_single_items_by_key_are_sorted_in_their_order(dtype):
    keys = np.random.default_rng(0).integers(-1, 9, 30_000) ** 2 // 7 - 1
    x = (sample("c16" if dtype == "c16" else "f8", 2 * len(keys)) * 3).astype(dtype)[::-2]
    sums, norms = sp.reduce(x, ("sum", "norm2"), keys=keys)
    assert sums.tobytes() == sp.reduce(x, keys=keys).tobytes()
    for key, norm in enumerate(norms):
        assert norm == sp.reduce(x[keys == key], "norm2"), key
