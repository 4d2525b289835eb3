"""What a reduction with `index`, `where`, `weights` or `fill` must give: NumPy builds each temporary."""

import numpy as np
import streampol as sp

from support import groups
from support.arrays import BFLOAT16, FLOAT8S, download, upload
from support.layouts import GuardedOutput
from support.reference import SLACK, is_integral, result_dtype, widen

WEIGHTED_OPS = ["sum", "mean", "var", "std", "logsumexp"]
ARRAYS = ("offsets", "keys", "index", "where", "weights")
GROUPING = ("axis", "offsets", "keys", "num_keys")


def has_labels(options):
    return "offsets" in options or "keys" in options


def taken(x, options):
    return x.take(options["index"].astype("i8"), options.get("axis", 0)) if "index" in options else x


def spread_weights(weights, shape, options):
    if weights.ndim != len(shape):
        axes = groups.reduced_axes(len(shape), options.get("axis", 0))
        weights = weights.reshape([extent if each in axes else 1 for each, extent in enumerate(shape)])
    return np.broadcast_to(weights, shape)


def gather(x, options):
    """`groups.gather`, for offsets and keys along any axis."""
    grouping = {name: options[name] for name in GROUPING if name in options}
    if not has_labels(options):
        return groups.gather(x, **grouping)
    axis = grouping.pop("axis", 0)
    gathered, arrange = groups.gather(np.moveaxis(x, axis, 0), **grouping)
    return gathered, lambda flat: np.moveaxis(arrange(flat), 0, axis)


def what_is_left(x, options):
    """The items of each result, their weights or None, and a function that arranges the results."""
    x = taken(x, options)
    gathered, arrange = gather(x, options)
    kept, weights = np.ones(gathered.items.size, bool), None
    if "where" in options:
        kept &= gather(np.broadcast_to(options["where"], x.shape), options)[0].items
    if "weights" in options:
        weights = gather(spread_weights(options["weights"], x.shape, options), options)[0].items
    if options.get("skip_nan") and not options.keys().isdisjoint({"where", "weights", "fill"}):
        kept &= ~np.isnan(gathered.items) & (weights is None or ~np.isnan(weights))
    return gathered.only(kept), None if weights is None else weights[kept], arrange


def item_dtype(x, options):
    """The type of `x * weights`, as NumPy finds it. It has no rule for bfloat16 or float8."""
    types = [x.dtype, *([options["weights"].dtype] if "weights" in options else [])]
    types = {np.dtype("f4") if dtype in FLOAT8S else dtype for dtype in types}
    if BFLOAT16 in types and len(types) > 1:
        types = {np.dtype("f4") if dtype == BFLOAT16 else dtype for dtype in types}
    return np.result_type(*types)


def weighted_answers(op, gathered, weights, h_init, ddof):
    """The true results, and the magnitudes to which their errors are relative."""
    if h_init is not None:
        weights = np.insert(weights, gathered.starts(), 1)
        gathered = gathered.joined_by(h_init)
    items = gathered.items

    def total(values):
        return gathered.fold(np.add, values)

    if op == "logsumexp":
        top = gathered.fold(np.maximum, np.where(weights != 0, items, -np.inf), -np.inf)
        terms = np.where(weights != 0, weights * np.exp(items - gathered.spread(top)), 0)
        results = top + np.log(total(terms))
        return results, np.maximum(1, abs(results))
    if op in ("var", "std"):
        items = items - items[gathered.spread(gathered.starts())]
    divisor = 1 if op == "sum" else total(weights)
    results = total(items * weights) / divisor
    if op in ("sum", "mean"):
        return results, total(abs(items * weights)) / abs(divisor)
    variances = total(weights * abs(items - gathered.spread(results)) ** 2) / np.maximum(divisor - ddof, 0)
    results = variances if op == "var" else np.sqrt(variances)
    return results, 4 * results


def answers(op, x, out_dtype, options):
    """The result that the call must give, and the error allowed before the last rounding."""
    gathered, weights, arrange = what_is_left(x.astype("f4") if x.dtype in FLOAT8S else x, options)
    h_init, ddof = options.get("h_init"), options.get("ddof", 0)
    if weights is None:
        right, allowed = groups.answers(op, gathered, out_dtype, h_init, "skip_nan" in options, ddof)
    elif is_integral(out_dtype):
        right = gathered.fold(np.add, gathered.items.astype(out_dtype) * weights.astype(out_dtype))
        right, allowed = right + out_dtype.type(h_init or 0), np.zeros(right.size)
    else:
        weights = widen(weights.astype("f4") if weights.dtype in FLOAT8S else weights)
        gathered = gathered._replace(items=widen(gathered.items))
        right, magnitudes = weighted_answers(op, gathered, weights, h_init, ddof)
        allowed = SLACK * np.finfo("f8" if groups.is_wide(out_dtype) else "f4").eps * magnitudes
    if options.get("fill") is not None and h_init is None:
        right = np.where(gathered.counts == 0, right.dtype.type(options["fill"]), right)
    return arrange(right), arrange(allowed)


def on_device(xp, options):
    return {name: upload(xp, value) if name in ARRAYS else value for name, value in options.items()}


def run(xp, x, op, dtype=None, out_style="c", sort=False, **options):
    """The result of `reduce_into` on `xp`'s back end, as a NumPy array. With `sort`, through a `Groups`."""
    shape = list(taken(np.broadcast_to(0, x.shape), options).shape)
    if has_labels(options):
        shape[options.get("axis", 0)] = (
            options["num_keys"] if "keys" in options else len(options["offsets"]) - 1
        )
    else:
        shape = groups.result_shape(shape, options.get("axis"))
    out = GuardedOutput(xp, dtype or result_dtype(op, item_dtype(x, options)), tuple(shape), out_style)
    keywords = on_device(xp, options)
    num_keys = keywords.pop("num_keys", None)
    if sort:
        keywords["keys"] = sp.Groups(keywords["keys"], num_keys)
    sp.reduce_into(upload(xp, x), out.array, op, **keywords)
    return out.read()


def check(xp, x, op, dtype=None, out_style="c", sort=False, **options):
    got = run(xp, x, op, dtype, out_style, sort, **options)
    with np.errstate(all="ignore"):
        right, allowed = answers(op, x, got.dtype, options)
        wrong = ~groups.are_close(got, right, allowed)
    if wrong.any():
        place = tuple(np.argwhere(wrong)[0].tolist())
        raise AssertionError(
            f"{op} into {got.dtype} of {groups.describe(x, options)}: {wrong.sum()} of {wrong.size} results "
            f"are wrong. That at {place} is {got[place]}, not {right[place]} +- {allowed[place]}"
        )
    return got


def reduced(xp, x, op="sum", **options):
    """The result of `reduce` on `xp`'s back end, as a NumPy array."""
    return download(sp.reduce(upload(xp, x), op, **on_device(xp, options)))


def random_mask(shape, share=0.6, seed=0):
    return np.random.default_rng([seed, 1, *shape]).random(shape) < share


def random_weights(shape, dtype="f4", seed=0):
    """Positive, and for floats with a full mantissa."""
    values = np.random.default_rng([seed, 2, *shape]).uniform(0.1, 4, shape)
    return (np.ceil(values) if is_integral(np.dtype(dtype)) else values).astype(dtype)


def random_index(count, rows, dtype="i8", seed=0):
    return np.random.default_rng([seed, 3, count]).integers(0, rows, count).astype(dtype)


def each_grouping(rows):
    """(name, shape, keywords) of `groups.each_grouping`, with whole arrays, wide rows and later axes."""
    cases = groups.each_grouping(rows)
    by_offsets, by_keys = cases[5][2], cases[7][2]
    return [
        ("whole", (rows * 3,), {}),
        ("whole matrix", (rows, 3), {}),
        *cases,
        ("segments of wide rows", (rows, 24), by_offsets),
        ("keys of wide rows", (rows, 24), by_keys),
        ("segments of the last axis", (3, rows), {"axis": -1, **by_offsets}),
        ("keys of a middle axis", (2, rows, 3), {"axis": 1, **by_keys}),
    ]
