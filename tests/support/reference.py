"""What a reduction must give: NumPy's answer in long double, and the error that rounding may add."""

import ml_dtypes
import numpy as np

from support.arrays import BFLOAT16, DTYPES, reduced, upload

EXTREMA = ["min", "max", "argmin", "argmax"]
STATISTICS = ["mean", "var", "std", "norm1", "norm2", "absmax", "logsumexp"]
COUNTS = ["count_nonzero", "count"]
BITWISE = ["bit_and", "bit_or", "bit_xor"]
OPS = ["sum", "prod", *EXTREMA, *STATISTICS, "any", "all", *COUNTS, *BITWISE]

# The error allowed to a tree of roundings, in units of the accumulator's epsilon.
SLACK = 16


def is_integral(dtype):
    return dtype.kind in "biu"


def takes(op, dtype):
    if op in BITWISE:
        return is_integral(dtype)
    return op != "logsumexp" or dtype.kind != "c"


def dtypes_of(op, among=DTYPES):
    return [dtype for dtype in map(np.dtype, among) if takes(op, dtype)]


def result_dtype(op, dtype):
    if op in ("argmin", "argmax", *COUNTS):
        return np.dtype("i8")
    if op in ("any", "all"):
        return np.dtype("?")
    if is_integral(dtype):
        return (
            np.dtype("f8") if op in STATISTICS else np.ones(1, dtype).sum().dtype if op in OPS[:2] else dtype
        )
    if dtype.kind == "c" and op in ("var", "std", "norm1", "norm2", "absmax"):
        return np.finfo(dtype).dtype
    return dtype


def widen(values):
    if values.dtype == BFLOAT16:
        values = values.astype("f4")
    return values.astype(np.clongdouble if values.dtype.kind == "c" else np.longdouble)


def exact_answer(op, items, start):
    """The ops whose result involves no rounding."""
    if op in COUNTS:
        return (items.size if op == "count" else np.count_nonzero(items)) + start
    if op in BITWISE:
        return getattr(np, op.replace("bit", "bitwise")).reduce(items)
    if items.size == 0 and op in EXTREMA:
        return -1 if op.startswith("arg") else np.nan
    return getattr(np, op)(items)


def rounded_answer(op, items, ddof, nan_without_freedom):
    """The true result, and the magnitude to which its error is relative."""
    count = np.longdouble(items.size)
    if op in ("sum", "mean"):
        divisor = count if op == "mean" else 1
        return items.sum() / divisor, np.abs(items).sum() / divisor
    if op == "prod":
        result = items.prod()
        return result, abs(result) * max(1, np.count_nonzero(np.abs(items) != 1) / SLACK)
    if op == "logsumexp":
        top = items.max(initial=-np.inf)
        result = top + np.log(np.exp(items - top).sum()) if np.isfinite(top) else top
        return result, max(1, abs(result))
    if op in ("var", "std"):
        shifted = items - items[:1]
        variance = (np.abs(shifted - shifted.sum() / count) ** 2).sum() / max(count - ddof, 0)
        if nan_without_freedom and count <= ddof:
            variance = np.nan
        result = variance if op == "var" else np.sqrt(variance)
        return result, 4 * result
    if op == "absmax":
        result = np.abs(items).max(initial=0)
        return result, result if items.dtype.kind == "c" else 0
    result = np.abs(items).sum() if op == "norm1" else np.sqrt((np.abs(items) ** 2).sum())
    return result, result


def answer(op, x, out_dtype, num_items=None, h_init=None, skip_nan=False, ddof=0):
    """The result that `x` must give, and the error allowed before the last rounding."""
    items = x.reshape(-1)[:num_items]
    items = items if is_integral(x.dtype) else widen(items)
    indices = np.arange(items.size)
    start = 0
    if op in COUNTS:
        start = h_init or 0
    elif h_init is not None:
        items, indices = np.append(np.asarray(h_init).astype(items.dtype), items), np.append(-1, indices)
    if skip_nan:
        kept = ~np.isnan(items)
        items, indices = items[kept], indices[kept]

    if op in STATISTICS or (op in ("sum", "prod") and not is_integral(out_dtype)):
        result, magnitude = rounded_answer(op, widen(items), ddof, skip_nan and not is_integral(x.dtype))
        types = [out_dtype] if is_integral(x.dtype) else [x.dtype, out_dtype]
        epsilon = min(float(ml_dtypes.finfo(dtype).eps) for dtype in [np.dtype("f4"), *types])
        return result, SLACK * epsilon * magnitude
    result = exact_answer(op, items, start)
    return (indices[result] if op.startswith("arg") and items.size else result), 0


def is_close(got, right, allowed):
    """Whether the scalar `got` is a rounding, to its own type, of something within `allowed` of `right`."""
    if is_integral(got.dtype):
        return int(got) == int(right)
    limits = ml_dtypes.finfo(got.dtype)
    right, wide = widen(np.asarray(right)), widen(np.asarray(got))
    nearest = widen((right.astype("f8") if got.dtype == BFLOAT16 else right).astype(got.dtype))
    if np.isnan(nearest):
        return bool(np.isnan(wide))
    if wide == nearest or not np.isfinite(right) or not allowed:
        return bool(wide == nearest)
    last_rounding = float(limits.eps) * abs(right) + float(limits.smallest_subnormal)
    return bool(abs(wide - right) <= allowed + last_rounding)


def check(xp, x, op, dtype=None, operand=None, **options):
    """Reduces the NumPy view `x`, or its copy `operand`, on `xp`'s back end and compares with NumPy."""
    dtype = result_dtype(op, x.dtype) if dtype is None else np.dtype(dtype)
    got = reduced(xp, upload(xp, x) if operand is None else operand, op, dtype, **options)
    with np.errstate(all="ignore"):
        right, allowed = answer(op, x, dtype, **options)
        assert is_close(got, right, allowed), (
            f"{op} of {x.dtype} into {dtype}, shape {x.shape}, strides {x.strides}, {options}: "
            f"{got}, not {right} +- {allowed}\n{np.array2string(x, threshold=40)}"
        )
    return got
