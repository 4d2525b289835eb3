"""Every type, shape and size of exact sum against `fractions`, and the properties that follow."""

import numpy as np
import pytest
import streampol as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from support import groups
from support.arrays import DTYPES, FLOATS, download, upload
from support.build import run_python
from support.exact import check, hard_data, spelled, true_results
from support.layouts import lay_out
from support.reference import is_integral

quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def ops_of(dtype):
    return ["mean"] + ([] if is_integral(dtype) else ["sum"]) + ([] if dtype.kind == "c" else ["norm1"])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_type_and_grouping(xp, dtype):
    for _, shape, grouping in [("whole", (1500,), {}), *groups.each_grouping(210)]:
        for op, spread in zip(ops_of(dtype) * 2, [3, None, 40, None], strict=False):
            check(xp, hard_data(dtype, shape, spread), op, **grouping)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("spread", [0, 12, 13, 46, 47, 60, 300, None])
def test_whole_arrays_of_any_spread(xp, dtype, spread):
    x = hard_data(dtype, 40_003, spread)
    for view in (x, x[1:], x[::-3]):
        check(xp, view, dtype="f8")
    check(xp, np.abs(x), "mean")


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_results_that_many_threads_share(xp, dtype):
    x = hard_data(dtype, (40_000, 3), 70)
    check(xp, x, axis=0)
    check(xp, x.T.copy(), "mean", axis=1)
    check(xp, x[:, 0], offsets=np.array([0, 3, 3, 35_000, 35_100, 40_000]))
    check(xp, x.reshape(-1, 40), keys=groups.random_keys(3000, 7, "zipf"), num_keys=7)


@pytest.mark.parametrize("style", ["f", "stepped", "reversed"])
def test_strides(xp, style):
    x = lay_out(hard_data("f8", (9, 20, 7)), style, 0)
    for axis in (0, 1, (0, 2), None):
        check(xp, x, axis=axis, out_style=style)


def test_a_complex_item_is_skipped_whole(xp):
    x = hard_data("c8", (50, 2), 30)
    x.real[::7], x.imag[::5] = np.nan, np.nan
    check(xp, x, "mean", axis=0, skip_nan=True)


def test_lists_and_several_ops(xp):
    parts = [hard_data(dtype, 900 + i, 50, i) for i, dtype in enumerate(["f4", "f2", "f8", "i2"])]
    ops = ("norm1", "sum", "mean")
    results = sp.reduce([upload(xp, part) for part in parts], ops, exact=True)
    for op, result in zip(ops, results, strict=True):
        assert spelled(download(result)) == spelled(true_results(np.concatenate(parts), op, "f8"))


def test_a_row_has_the_same_bits_alone_as_in_a_batch(xp):
    x = xp.asarray(hard_data("f4", (64, 1000), 20))
    alone = [download(sp.reduce(row, exact=True)) for row in x]
    assert spelled(download(sp.reduce(x, axis=1, exact=True))) == spelled(alone)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_the_largest_terms_fill_no_counter(xp, dtype):
    """All the items are equal and have every bit set, so each addition is as large as it can be."""
    count = 2**31 // np.dtype(dtype).itemsize + 77 if xp is not np else 2**22 + 77
    item = np.nextafter(np.array(2**15 if dtype == "f2" else 2.0**17, dtype), np.array(0, dtype))
    result = sp.reduce(xp.full(count, item, dtype), "mean", dtype="f8", exact=True)
    assert result.item() == item


@pytest.mark.huge
def test_more_than_2_to_the_32_items(xp):
    row, rows = hard_data("f8", 4099, 10), 2**20
    x = upload(xp, np.broadcast_to(row, (rows, len(row))))
    assert spelled(download(sp.reduce(x, exact=True))) == spelled(true_results(row, "sum", "f8") * rows)


@pytest.mark.gpu
@pytest.mark.huge
def test_more_than_2_to_the_32_adjacent_items():
    cupy = pytest.importorskip("cupy")
    x = cupy.full(2**32 + 5, 1.5, "f2")
    x[-1] = 2**-20
    assert sp.reduce(x, dtype="f8", exact=True).item() == 1.5 * (2**32 + 4) + 2**-20


@pytest.mark.parametrize("library", ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
@quick
@given(data=st.data(), width=st.sampled_from([16, 32, 64]), op=st.sampled_from(["sum", "mean", "norm1"]))
def test_any_floats_in_any_order_and_split(library, data, width, op):
    xp = pytest.importorskip(library)
    values = data.draw(st.lists(st.floats(width=width), max_size=70))
    shuffled = np.array(data.draw(st.permutations(values)), f"f{width // 8}")
    cut = data.draw(st.integers(0, len(values)))
    right = spelled(true_results(np.array(values, shuffled.dtype), op, shuffled.dtype))
    x = xp.asarray(shuffled)
    for given_as in (x, [x[cut:], x[:cut]]):
        assert spelled(download(sp.reduce(given_as, op, exact=True))) == right


@pytest.mark.gpu
@quick
@given(seed=st.integers(0, 99), dtype=st.sampled_from(["f4", "f8"]), spread=st.sampled_from([5, 100, None]))
def test_a_gpu_agrees_with_the_host(seed, dtype, spread):
    cupy = pytest.importorskip("cupy")
    x = hard_data(dtype, (1 + seed * 37, 101), spread, seed)
    for axis in (None, 0, 1):
        assert spelled(sp.reduce(cupy.asarray(x), axis=axis, exact=True).get()) == spelled(
            sp.reduce(x, axis=axis, exact=True)
        )


@pytest.mark.parametrize(("simd", "threads"), [("portable", "1"), ("portable", "5"), ("", "3")])
def test_any_host_kernel_and_number_of_threads(simd, threads):
    source = """
        import numpy as np
        from support.exact import check, hard_data
        for spread in (10, None):
            x = hard_data("f8", 140_000, spread)
            check(np, x)
        check(np, x, offsets=np.array([0, 5, 100_000, 100_001, 140_000]))
        check(np, x.reshape(-1, 35), axis=0)
    """
    run_python(source, STREAMPOL_HOST_SIMD=simd, STREAMPOL_HOST_THREADS=threads)
