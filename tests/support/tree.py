"""The tree of docs/bits.md in NumPy, written from that page. It takes finite items that do not overflow."""

import numpy as np


def leaves_of(items, size, pad):
    """Steps 1 and 2: a row of `size` slots for each leaf."""
    whole = len(items) // (32 * size) * (32 * size)
    count = -(-(len(items) - whole) // size)
    last = np.full(count * size, pad, items.dtype)
    last[: len(items) - whole] = items[whole:]
    tiles = items[:whole].reshape(-1, 4, 32, size // 4), last.reshape(1, 4, count, size // 4)
    return np.concatenate([each.transpose(0, 2, 1, 3).reshape(-1, size) for each in tiles])


def join(items, size, function):
    """Steps 1 to 4."""
    leaves = leaves_of(items, size, function.identity)
    while leaves.shape[1] > 1:
        leaves = function(*np.hsplit(leaves, 2))
    nodes = np.append(leaves[:, 0].astype("f8"), function.identity)
    while len(nodes) > 1:
        nodes = np.append(nodes, [function.identity] * (len(nodes) % 2))
        nodes = function(nodes[0::2], nodes[1::2])
    return nodes[0]


def reduce(items, op, dtype, h_init=None, skip_nan=False):
    """The float64 that step 5 rounds to `dtype`, for the real floats `items`."""
    is_kept = ~np.isnan(items.astype("f8")) if skip_nan else np.ones(len(items), bool)
    if op == "prod":
        factors = np.where(is_kept, items.astype("f8"), 1)
        return join(factors, 8 if items.itemsize == 8 else 16, np.multiply) * (
            1 if h_init is None else h_init
        )
    working = np.dtype("f8" if 8 in (items.itemsize, np.dtype(dtype).itemsize) else "f4")
    terms, init = np.where(is_kept, items.astype(working), 0), h_init or 0.0
    if op == "norm1":
        terms, init = abs(terms), abs(init)
    total = join(terms, 64 // working.itemsize, np.add) + init
    return total / (is_kept.sum() + (h_init is not None)) if op == "mean" else total
