"""What a median or a quantile must give: NumPy's, to the bit, of the items that are left."""

import numpy as np
import streampol as sp

from support.arrays import BFLOAT16, FLOAT8S, download, upload
from support.layouts import GuardedOutput
from support.operands import on_device, what_is_left

METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]


def sample(dtype, shape, seed=0):
    """Numbers of both signs and many sizes. Integers stay small enough for NumPy to subtract."""
    dtype, rng = np.dtype(dtype), np.random.default_rng([seed, *np.atleast_1d(shape)])
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        least, greatest = (limits.min // 2, limits.max // 2) if dtype.kind == "i" else (0, limits.max)
        return rng.integers(least, greatest, shape, dtype, endpoint=True)
    return (rng.standard_normal(shape) * 3 + 1).astype(dtype)


def widened(x):
    """Narrow floats work in float32, and NumPy subtracts no bools."""
    if x.dtype.kind == "b":
        return x.astype("u1")
    return x.astype("f4") if x.dtype in (np.dtype("f2"), BFLOAT16, *FLOAT8S) else x


def numpy_quantile(rows, q, method="linear"):
    """Of each row. NumPy 2.2 rounds a Python float to the rows' type, so this takes the steps of 2.4."""
    if type(q) is not float or rows.dtype != "f4" or np.lib.NumpyVersion(np.__version__) >= "2.4.0":
        return np.quantile(rows, q, -1, method=method)
    if method not in ("linear", "midpoint"):
        return np.quantile(rows, [q], -1, method=method)[0]
    low, high = (np.quantile(rows, [q], -1, method=each)[0] for each in ("lower", "higher"))
    place = q * (rows.shape[-1] - 1) % 1
    share = place if method == "linear" or place == 0 else 0.5
    return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)


def expected(x, q, method="linear", fill=np.nan, **options):
    """`q` is None for the median. Results that have equally many items go to NumPy together."""
    skip_nan = options.pop("skip_nan", False)
    gathered, _, arrange = what_is_left(widened(x), options)
    if skip_nan:
        gathered = gathered.only(~np.isnan(gathered.items))
    starts, lengths = gathered.starts(), gathered.counts
    results = np.full((np.size(q), len(lengths)), fill, object)
    for length in np.unique(lengths[lengths > 0]):
        rows = gathered.items[starts[lengths == length, None] + np.arange(length)]
        found = np.median(rows, 1) if q is None else numpy_quantile(rows, q, method)
        results[:, lengths == length] = found.astype(object)
    return np.stack([arrange(each) for each in results]) if np.ndim(q) else arrange(results[0])


def call(x, q, **keywords):
    return sp.reduce(x, "median", **keywords) if q is None else sp.quantile(x, q, **keywords)


def check(xp, x, q=None, **options):
    got = download(call(upload(xp, x), q, **on_device(xp, options)))
    right = np.asarray(expected(x, q, **options)).astype(got.dtype)
    np.testing.assert_array_equal(got, right, f"{x.dtype} {x.shape} {q} {options}", strict=True)
    return got


def check_into(xp, x, q, dtype, style="c", **options):
    """The same into an output of any type and layout, which must be all that is written."""
    right = np.asarray(expected(x, q, **options))
    right = right.astype(dtype if np.dtype(dtype).kind in "biu" else "f8").astype(dtype)
    out = GuardedOutput(xp, dtype, right.shape, style)
    keywords = {name: value for name, value in on_device(xp, options).items() if name != "num_keys"}
    sp.reduce_into(upload(xp, x), out.array, "median" if q is None else "quantile", q=q, **keywords)
    np.testing.assert_array_equal(widened(out.read()), widened(right), f"{x.dtype} {x.shape} {q} {options}")
