"""Sizes on both sides of each point at which a back end changes its way of working."""

import itertools
import math

import numpy as np
import pytest
import streampol as sp

from support.arrays import DTYPES, download
from support.groups import check_sample, offsets_of, random_keys

# Each case runs a float32 sum, and one of these in turn: states and items of each width, and indices.
PROBES = [
    ("argmax", "f4"),
    ("sum", "i1"),
    ("var", "f4"),
    ("min", "f2"),
    ("sum", "f8"),
    ("argmin", "u1"),
    ("mean", "c16"),
    ("bit_xor", "i8"),
    ("logsumexp", "f4"),
    ("count_nonzero", "i2"),
    ("max", "i4"),
]


def probe(xp, cases, host_items=40_000):
    """Runs those of the (shape, keywords) that are quick enough on this back end."""
    most = host_items if xp is np else 2**22
    cases = [(shape, keywords) for shape, keywords in cases if math.prod(shape) <= most]
    assert cases
    for turn, (shape, keywords) in enumerate(cases, start=sum(cases[0][0])):
        for op, dtype in (("sum", "f4"), PROBES[turn % len(PROBES)]):
            check_sample(xp, op, dtype, shape, **keywords)


def both_axes(length, results):
    return [((results, length), {"axis": 1}), ((length, results), {"axis": 0})]


def around(*sizes):
    return [size + step for size in sizes for step in (-1, 0, 1)]


@pytest.mark.parametrize("results", [1, 2, 3, 31, 33, 100, 129, 1000, 4100])
def test_short_axes(xp, results):
    lengths = range(1, 71) if xp is not np or results in (3, 33) else range(1, 71, 9)
    probe(xp, [case for length in lengths for case in both_axes(length, results)])


@pytest.mark.parametrize("length", [100, *around(128, 256, 512), 1000, 1024, 2048, 4096, *around(8192)])
def test_middling_axes(xp, length):
    counts = [1, 2, 3, 4, 8, 31, 32, 33, 100, 129, 1000]
    probe(xp, [case for results in counts for case in both_axes(length, results)], 20_000)


@pytest.mark.parametrize(
    ("length", "results"),
    [(65536, 33), (100_003, 8), (10**6, 1), (10**6, 2), (10**6 + 1, 3), (2**20, 4)]
    + [(length, 100_000) for length in (1, 2, 3, 8, 17, 32)],
)
def test_long_axes_and_many_results(xp, length, results):
    if xp is np and (length, results) not in ((10**6, 2), (3, 100_000)):
        pytest.skip("the host has no path of its own for this size")
    probe(xp, both_axes(length, results), 2 * 10**6)


@pytest.mark.gpu
@pytest.mark.parametrize("length", [2, 3, 8, 33])
def test_millions_of_tiny_results(length):
    cupy, results = pytest.importorskip("cupy"), 2 * 10**6 + 1 if length < 8 else 2**23 // length
    for shape, keywords in both_axes(length, results):
        check_sample(cupy, "sum", "f4", shape, **keywords)
    offsets = offsets_of(np.full(results, length), "i4")
    check_sample(cupy, "sum", "f4", (results * length,), offsets=offsets)


@pytest.mark.gpu
@pytest.mark.parametrize("first", range(2, 10))
def test_every_width(first):
    cupy = pytest.importorskip("cupy")
    widths = [*range(first, 260, 8), *range(259 + first, 1026, 8 * 7), 1018 + first]
    probe(cupy, [((100_000 // width, width), {"axis": axis}) for width in widths for axis in (0, 1)])


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(2**31 + 5, 2), (3, 2**31 + 5), (2**16 + 1, 2**16 + 1)], ids=str)
def test_more_than_2_to_the_32_items(shape):
    cupy, axis = pytest.importorskip("cupy"), int(np.argmax(shape))
    if cupy.cuda.runtime.memGetInfo()[0] < 2 * math.prod(shape):
        pytest.skip("too little GPU memory")
    x, length, results = cupy.zeros(shape, "i1"), shape[axis], shape[1 - axis]
    x[-1, -1:].set(np.array([7], "i1"))
    sums, places = (download(each) for each in sp.reduce(x, ("sum", "argmax"), axis=axis))
    assert sums.tolist() == download(sp.reduce(x, axis=axis)).tolist() == [0] * (results - 1) + [7]
    assert places.tolist() == [0] * (results - 1) + [length - 1]
    offsets = cupy.asarray(np.array([0, 5, x.size - 1, x.size]))
    assert sp.reduce(x.reshape(-1), "argmax", offsets=offsets).tolist() == [0, 5, x.size - 1]
    assert sp.reduce([x, x], "sum").item() == 14


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [each for each in DTYPES if each.itemsize <= 2], ids=str)
def test_narrow_items_that_are_loaded_in_pairs(dtype):
    cupy = pytest.importorskip("cupy")
    cases = [case for length in (2, 7, 16, 24, 128, 1000, 4104) for case in both_axes(length, 66)]
    cases += [
        ((3000, 5, 2), {"axis": 1}),
        ((7, 6, 1056), {"axis": (0, 2)}),
        ((9, 40, 3, 10), {"axis": (0, 2)}),
    ]
    for op in ("sum", "mean", "min", "max", "argmax", "norm1", "norm2", "count_nonzero"):
        for shape, keywords in [*cases, *both_axes(100_000, 4)]:
            check_sample(cupy, op, dtype, shape, **keywords)


@pytest.mark.parametrize("kept", [1, 2, 3, 31, 33, 100, 129, 1000])
def test_the_middle_of_three_axes(xp, kept):
    sizes = [(1000, 2), (300, 7), (5, 64), (40, 70), (3, 513), (2, 8193), (7, 20_000)]
    probe(xp, [((outer, length, kept), {"axis": 1}) for outer, length in [(3, 5), *sizes]])


@pytest.mark.parametrize("inner", [1, 2, 7, 32, 49, 196, 1024, 3136])
def test_inner_and_outer_axes_together(xp, inner):
    sizes = [(2, 3), (64, 3), (9, 100), (3, 1000), (700, 5)]
    probe(xp, [((batch, channels, inner), {"axis": (0, 2)}) for batch, channels in sizes])


@pytest.mark.parametrize("shape", [(3, 4, 2, 5, 3), (9, 33, 5, 17, 8)], ids=str)
def test_every_set_of_axes(xp, shape):
    if xp is np and shape[0] > 3:
        pytest.skip("the host has no path of its own for this size")
    sets = [axes for count in range(6) for axes in itertools.combinations(range(5), count)]
    probe(xp, [(shape, {"axis": axes}) for axes in sets])


def segment_lengths(name, rows):
    rng = np.random.default_rng(rows)
    tiny = rng.integers(0, 41, rows // 20)
    return {
        "tiny": tiny,
        "ones": np.ones(rows, "i8"),
        "eights": np.full(rows // 8, 8),
        "mostly empty": rng.integers(0, 41, rows) * (rng.random(rows) < 0.01),
        "hundreds": rng.integers(100, 700, rows // 400 + 1),
        "powers of two": np.full(rows // 1024 + 1, 1024),
        "one huge": np.array([rows]),
        "mixed": np.concatenate(
            [
                tiny[: rows // 200],
                [rows // 2],
                np.zeros(5000, "i8"),
                [300, 1, rows // 4, 500],
                tiny[:99],
                [0, 0],
            ]
        ),
    }[name]


@pytest.mark.parametrize("columns", [(), (1,), (2,), (3,), (32,), (100,)], ids=str)
@pytest.mark.parametrize(
    "name", ["tiny", "ones", "eights", "mostly empty", "hundreds", "powers of two", "one huge", "mixed"]
)
def test_segments(xp, name, columns):
    largest = 4 * 10**6 if name in ("one huge", "mixed") else 10**6
    cases = []
    for items, dtype in [(4000, "i4")] if xp is np else [(4000, "i4"), (100_000, "i8"), (largest, "i4")]:
        offsets = offsets_of(segment_lengths(name, items // math.prod(columns)), dtype)
        cases.append(((int(offsets[-1]), *columns), {"offsets": offsets}))
    probe(xp, cases, 110_000)


@pytest.mark.parametrize("columns", [(), (2, 3)], ids=str)
def test_segments_need_not_cover_the_input(xp, columns):
    lengths = segment_lengths("tiny", 5000)
    cases = [
        ((start + int(lengths.sum()) + rest, *columns), {"offsets": offsets_of(lengths, start=start)})
        for start, rest in [(1, 0), (0, 1), (10_001, 20_000)]
    ]
    probe(xp, cases, 10**6)


def test_a_huge_segment_among_tiny_ones_on_many_threads(xp):
    offsets = offsets_of(segment_lengths("mixed", 2 * 10**6))
    probe(xp, [((int(offsets[-1]),), {"offsets": offsets})], 2 * 10**6)


@pytest.mark.parametrize("skew", ["uniform", "zipf", "sorted"])
@pytest.mark.parametrize("num_keys", [1, 16, 300, 1000, 5000, 70_000, 10**6])
def test_keys(xp, num_keys, skew):
    shapes = [(1,), (33,), (10_001,), (2 * 10**6 + 3,), (5000, 2), (300_000, 3), (1000, 32), (20_000, 100)]
    most_results = 150_000 if xp is np else 3 * 10**6
    if xp is np and num_keys == 10**6:
        shapes, most_results = [(10_001,)], num_keys
    cases = [
        (shape, {"keys": random_keys(shape[0], num_keys, skew, ("i4", "i8")[turn % 2]), "num_keys": num_keys})
        for turn, shape in enumerate(shapes)
        if num_keys * math.prod(shape[1:]) <= most_results and (xp is not np or shape[0] < 20_000)
    ]
    probe(xp, cases)


@pytest.mark.parametrize("num_keys", [16, 70_000])
def test_keys_of_many_rows(xp, num_keys):
    keys = random_keys(600_000, num_keys + 1, "zipf") - 1
    probe(xp, [((len(keys),), {"keys": keys, "num_keys": num_keys})], len(keys))
