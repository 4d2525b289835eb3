"""What a reduction by axis, offsets or keys must give, from NumPy's `reduceat`, and data that tests it."""

import math
from typing import NamedTuple

import ml_dtypes
import numpy as np
import streampol as sp

from support.arrays import BFLOAT16, upload
from support.layouts import GuardedOutput, lay_out
from support.reference import BITWISE, COUNTS, EXTREMA, SLACK, STATISTICS, is_integral, result_dtype, widen
from support.samples import any_values


class Groups(NamedTuple):
    """The items of each result, one result after the other, with the index that arg ops give for each."""

    items: np.ndarray
    indices: np.ndarray
    counts: np.ndarray

    def fold(self, ufunc, values, empty=0):
        folded = np.full(self.counts.size, empty, values.dtype)
        filled = self.counts > 0
        if values.size:
            folded[filled] = ufunc.reduceat(values, self.starts()[filled], dtype=values.dtype)
        return folded

    def starts(self):
        return np.cumsum(self.counts) - self.counts

    def spread(self, results):
        return np.repeat(results, self.counts)

    def joined_by(self, item):
        starts = self.starts()
        return Groups(
            np.insert(self.items, starts, item), np.insert(self.indices, starts, -1), self.counts + 1
        )

    def without_nan(self):
        return self.only(~np.isnan(self.items))

    def only(self, kept):
        return Groups(self.items[kept], self.indices[kept], self.fold(np.add, kept.astype("i8")))


def reduced_axes(ndim, axis):
    return list(range(ndim)) if axis is None else sorted(int(each) % ndim for each in np.atleast_1d(axis))


def result_shape(shape, axis=None, offsets=None, keys=None, num_keys=None):
    if offsets is not None or keys is not None:
        return (num_keys if offsets is None else len(offsets) - 1, *shape[1:])
    reduced = reduced_axes(len(shape), axis)
    return tuple(extent for each, extent in enumerate(shape) if each not in reduced)


def gather(x, axis=None, offsets=None, keys=None, num_keys=None):
    """The groups of `x`, and a function that puts their results in the output's shape."""
    shape = result_shape(x.shape, axis, offsets, keys, num_keys)
    if offsets is None and keys is None:
        reduced = reduced_axes(x.ndim, axis)
        length, results = math.prod(x.shape[each] for each in reduced), math.prod(shape)
        items = x.transpose([each for each in range(x.ndim) if each not in reduced] + reduced).ravel()
        groups = Groups(items, np.tile(np.arange(length), results), np.full(results, length))
        return groups, lambda flat: flat.reshape(shape)
    if offsets is not None:
        rows, counts = np.arange(int(offsets[0]), int(offsets[-1])), np.diff(offsets.astype("i8"))
    else:
        rows = np.argsort(keys, kind="stable")[np.count_nonzero(keys < 0) :]
        counts = np.bincount(keys[rows].astype("i8"), minlength=num_keys)
    columns = math.prod(shape[1:])
    items = x.reshape(len(x), columns)[rows].T.ravel()
    groups = Groups(items, np.tile(rows, columns), np.tile(counts, columns))
    return groups, lambda flat: flat.reshape(columns, shape[0]).T.reshape(shape)


def extreme_identity(op, dtype):
    if dtype.kind == "b":
        return op == "min"
    if is_integral(dtype):
        return np.iinfo(dtype).max if op == "min" else np.iinfo(dtype).min
    infinity = np.inf if op == "min" else -np.inf
    return complex(infinity, infinity) if dtype.kind == "c" else infinity


def exact_answers(op, groups, had_items):
    """The ops whose results involve no rounding."""
    items = groups.items
    if op in EXTREMA:
        ufunc = np.minimum if op.endswith("min") else np.maximum
        best = groups.fold(ufunc, items, extreme_identity(op[-3:], items.dtype))
        if op.startswith("arg"):
            wins = (items == groups.spread(best)) | np.isnan(items)
            return groups.fold(np.minimum, np.where(wins, groups.indices, 2**62), -1)
        all_skipped = had_items & (groups.counts == 0)
        return np.where(all_skipped, np.nan, best) if all_skipped.any() else best
    if op in BITWISE:
        empty = ~items.dtype.type(0) if op == "bit_and" else 0
        return groups.fold(getattr(np, op.replace("bit", "bitwise")), items, empty)
    if op in ("sum", "prod"):
        items = items.astype(result_dtype(op, items.dtype))
        return groups.fold(np.add, items) if op == "sum" else groups.fold(np.multiply, items, 1)
    if op == "count":
        return groups.counts
    nonzero = groups.fold(np.add, (items != 0).astype("i8"))
    return {"any": nonzero > 0, "all": nonzero == groups.counts, "count_nonzero": nonzero}[op]


def rounded_answers(op, groups, ddof, nan_without_freedom):
    """The true results, and the magnitudes to which their errors are relative."""
    items, counts = groups.items, groups.counts

    def total(values):
        return groups.fold(np.add, values)

    if op == "sum":
        magnitude = total(np.abs(items))
        # Sums of small whole numbers are exact in any order, so even one lost item in millions shows.
        whole = (
            items.dtype.kind == "f" and magnitude.max(initial=0) < 2**24 and (np.rint(items) == items).all()
        )
        return total(items), 0 * magnitude if whole else magnitude
    if op == "mean":
        return total(items) / counts, total(np.abs(items)) / counts
    if op == "prod":
        result = groups.fold(np.multiply, items, 1)
        return result, abs(result) * np.maximum(1, total((np.abs(items) != 1).astype("i8")) / SLACK)
    if op == "logsumexp":
        top = groups.fold(np.maximum, items, -np.inf)
        result = np.where(np.isfinite(top), top + np.log(total(np.exp(items - groups.spread(top)))), top)
        return result, np.maximum(1, abs(result))
    if op in ("var", "std"):
        shifted = items - items[groups.spread(groups.starts())]
        squares = total(np.abs(shifted - groups.spread(total(shifted) / counts)) ** 2)
        variance = squares / np.maximum(counts - ddof, 0)
        variance = np.where(nan_without_freedom & (counts <= ddof), np.nan, variance)
        result = variance if op == "var" else np.sqrt(variance)
        return result, 4 * result
    if op == "absmax":
        result = groups.fold(np.maximum, np.abs(items))
        return result, result if items.dtype.kind == "c" else np.zeros(result.size)
    result = total(np.abs(items)) if op == "norm1" else np.sqrt(total(np.abs(items) ** 2))
    return result, result


def is_wide(dtype):
    return dtype in (np.dtype("f8"), np.dtype("c16"))


def answers(op, groups, out_dtype, h_init=None, skip_nan=False, ddof=0):
    """The result of each group, and the error allowed before its last rounding."""
    dtype = groups.items.dtype
    rounds = op in STATISTICS or (op in ("sum", "prod") and not is_integral(out_dtype))
    wide = is_wide(dtype) or is_wide(out_dtype)
    if rounds and wide:
        groups = groups._replace(items=widen(groups.items))
    elif rounds or not is_integral(dtype):
        groups = groups._replace(items=groups.items.astype("c16" if dtype.kind == "c" else "f8"))
    had_items = groups.counts > 0
    if h_init is not None and op not in COUNTS:
        groups = groups.joined_by(h_init)
    if skip_nan:
        groups = groups.without_nan()
    if rounds:
        results, magnitudes = rounded_answers(op, groups, ddof, skip_nan and not is_integral(dtype))
        return results, SLACK * np.finfo("f8" if wide else "f4").eps * magnitudes
    results = exact_answers(op, groups, had_items)
    return results + (h_init or 0) if op in COUNTS else results, np.zeros(results.size)


def are_close(got, right, allowed):
    """Where `got` is a rounding, to its own type, of something within `allowed` of `right`."""
    if is_integral(got.dtype):
        return got == right
    limits = ml_dtypes.finfo(got.dtype)
    nearest = (right.astype("f8") if got.dtype == BFLOAT16 else right).astype(got.dtype)
    if got.dtype == BFLOAT16:
        got, nearest = got.astype("f4"), nearest.astype("f4")
    last_rounding = float(limits.eps) * abs(right) + float(limits.smallest_subnormal)
    near = np.isfinite(right) & (allowed > 0) & (abs(got - right) <= allowed + last_rounding)
    return np.where(np.isnan(nearest), np.isnan(got), (got == nearest) | near)


def describe(x, grouping):
    words = [f"{x.dtype}, shape {x.shape}, strides {x.strides}"]
    for name, value in grouping.items():
        if isinstance(value, np.ndarray):
            value = f"{np.array2string(value, threshold=12)} ({value.dtype}, strides {value.strides})"
        words.append(f"{name}={value}")
    return ", ".join(words)


def compare(x, op, results, **options):
    """Compares the NumPy array `results`, or one for each of a tuple of ops, with what `x` must give."""
    grouping = {
        name: options.pop(name) for name in ("axis", "offsets", "keys", "num_keys") if name in options
    }
    groups, arrange = gather(x, **grouping)
    for each, got in zip(op, results, strict=True) if isinstance(op, tuple) else [(op, results)]:
        with np.errstate(all="ignore"):
            right, allowed = map(arrange, answers(each, groups, got.dtype, **options))
            assert got.shape == right.shape
            wrong = ~are_close(got, right, allowed)
        if wrong.any():
            place, last = map(tuple, np.argwhere(wrong)[[0, -1]].tolist())
            raise AssertionError(
                f"{each} into {got.dtype}: {wrong.sum()} of {wrong.size} results are wrong, from {place} to "
                f"{last}. The first, of {arrange(groups.counts)[place]} items, "
                f"is {got[place]}, not {right[place]} +- {allowed[place]}"
            )


def on_device(xp, options):
    """The keywords of `reduce_into` for the keywords of `compare`."""
    return {
        name: upload(xp, value) if name in ("offsets", "keys") else value
        for name, value in options.items()
        if name != "num_keys"
    }


def shape_for(x, options):
    return result_shape(x.shape, *map(options.get, ("axis", "offsets", "keys", "num_keys")))


def plan_of(arguments, keywords):
    try:
        return repr(sp.prepare(*arguments, **keywords))
    except Exception as error:
        return f"no plan: {error!r}"


def check(xp, x, op, dtype=None, out_style="c", operand=None, **options):
    """Reduces the NumPy view `x`, or its copy `operand`, on `xp`'s back end and compares with NumPy."""
    several = isinstance(op, tuple)
    outs = [
        GuardedOutput(xp, dtype or result_dtype(each, x.dtype), shape_for(x, options), out_style)
        for each in (op if several else [op])
    ]
    arrays = tuple(out.array for out in outs)
    operand = upload(xp, x) if operand is None else operand
    arguments, keywords = (operand, arrays if several else arrays[0], op), on_device(xp, options)
    try:
        sp.reduce_into(*arguments, **keywords)
        results = [out.read() for out in outs]
        compare(x, op, results if several else results[0], **options)
    except Exception as error:
        call = f"{op} of {describe(x, options)}, into strides {outs[0].like.strides}"
        raise AssertionError(f"{error}\n{call}\n{plan_of(arguments, keywords)}") from error
    return results if several else results[0]


def group_sizes(shape, axis=None, offsets=None, keys=None, num_keys=None):
    """For each item, about how many share its result."""
    if offsets is None and keys is None:
        return math.prod(shape[each] for each in reduced_axes(len(shape), axis))
    if offsets is not None:
        sizes = np.diff(offsets.astype("i8"), prepend=0, append=shape[0])
        sizes = np.repeat(sizes, sizes)
    else:
        named = np.maximum(keys.astype("i8"), 0)
        sizes = np.bincount(named)[named]
    return sizes.reshape(-1, *[1] * (len(shape) - 1))


def sample(op, dtype, shape, seed=0, **grouping):
    """Seeded data on which the results differ from group to group, and neither overflow nor settle early."""
    dtype, count = np.dtype(dtype), math.prod(shape)
    rng = np.random.default_rng([seed, *shape])
    if op == "whole numbers":
        return np.array([-2, -1, 1, 2]).astype(dtype)[rng.integers(0, 4, shape, "u1")]
    values = any_values(rng, dtype, count).reshape(shape)
    if op == "count_nonzero":
        values[rng.random(shape) < 0.3] = 0
    if op not in ("prod", "any", "all", "bit_and", "bit_or"):
        return values
    hay = np.full(shape, op in ("prod", "all"), dtype)
    if op == "prod" and dtype.kind != "b":
        hay = rng.choice({"u": [1], "c": [1, -1, 1j, -1j]}.get(dtype.kind, [1, -1]), shape).astype(dtype)
        values = values | dtype.type(1) if is_integral(dtype) else values
    elif op in BITWISE:
        values = (np.uint64(1) << rng.integers(0, 8 * dtype.itemsize, shape, "u8")).astype(dtype)
        hay, values = (~hay, ~values) if op == "bit_and" else (hay, values)
    elif op != "any":
        values = np.zeros(shape, dtype)
    needles = 1 if op in ("any", "all") or dtype.kind == "b" else 4
    return np.where(rng.random(shape) * (group_sizes(shape, **grouping) + 1) < needles, values, hay)


def check_sample(xp, op, dtype, shape, style="c", out_style="c", seed=0, **grouping):
    """`check` on data that suits the op. A float32 sum gets whole numbers, which must come out exact."""
    kind = "whole numbers" if (op, np.dtype(dtype)) == ("sum", np.dtype("f4")) else op
    x = lay_out(sample(kind, dtype, shape, seed, **grouping), style, seed)
    return check(xp, x, op, out_style=out_style, **grouping)


def offsets_of(lengths, dtype="i8", start=0):
    return np.cumsum([start, *lengths] if isinstance(lengths, list) else np.append(start, lengths)).astype(
        dtype
    )


def random_keys(rows, num_keys, skew="uniform", dtype="i4", seed=0):
    uniform = np.random.default_rng([seed, rows, num_keys]).random(rows)
    if skew == "sorted":
        uniform.sort()
    keys = (num_keys + 1.0) ** uniform - 1 if skew == "zipf" else uniform * num_keys
    return np.minimum(keys, num_keys - 1).astype(dtype)


def each_grouping(rows, columns=3):
    """(name, shape, keywords) for each way to group about `rows` times `columns` items."""
    cuts = np.sort(np.random.default_rng(rows).integers(0, rows // 2, max(rows // 30, 2)))
    offsets = np.concatenate([[0, 0], cuts, [rows, rows]])
    keys = random_keys(rows, 9, "zipf") - 1  # Some are -1, and the last two have no rows.
    return [
        ("short rows", (rows, columns), {"axis": 1}),
        ("long rows", (columns, rows), {"axis": -1}),
        ("short columns", (columns, rows), {"axis": 0}),
        ("long columns", (rows, columns), {"axis": 0}),
        ("outer and inner axes", (rows // 7, columns, 7), {"axis": (0, 2)}),
        ("segments", (rows,), {"offsets": offsets}),
        ("segments of rows", (rows, columns), {"offsets": offsets.astype("i4")}),
        ("keys", (rows,), {"keys": keys, "num_keys": 10}),
        ("keys of rows", (rows, columns), {"keys": keys.astype("i8"), "num_keys": 10}),
    ]
