"""Asks for the result of the same items in every shape, so that each kernel computes it."""

import numpy as np
import streampol as sp

from support.arrays import upload
from support.groups import on_device, shape_for
from support.layouts import GuardedOutput
from support.reference import result_dtype


def calls_on(items):
    """(name, input, keywords) for calls in which every result has `items`, in their order."""
    count = len(items)

    def columns(width):
        return np.stack([items] * width, axis=1)

    keys, ends = np.zeros(count, "i4"), np.array([0, count])
    return [
        ("whole", items, {}),
        ("strided", columns(5)[:, 0], {}),
        ("rows", np.stack([items] * 19), {"axis": 1}),
        ("strided rows", np.stack([columns(2)] * 3)[:, :, 0], {"axis": 1}),
        ("narrow columns", columns(3), {"axis": 0}),
        ("wide columns", columns(37), {"axis": 0}),
        ("segments", np.tile(items, 3), {"offsets": np.arange(4) * count}),
        ("a segment of rows", columns(17), {"offsets": ends}),
        ("keys", np.repeat(items, 2), {"keys": np.tile([1, 0], count), "num_keys": 2}),
        ("keys of narrow rows", columns(5), {"keys": keys, "num_keys": 1}),
        ("keys of wide rows", columns(65), {"keys": keys, "num_keys": 1}),
        ("list", np.array_split(items, 3), {}),
    ]


def in_every_shape(xp, items, op, dtype=None, **options):
    """(name, results) for each of those calls: alone, and in both kinds of tuple."""
    dtype = np.dtype(dtype or result_dtype(op, items.dtype))
    for name, x, grouping in calls_on(items):
        is_list = isinstance(x, list)
        operand = [upload(xp, part) for part in x] if is_list else upload(xp, x)
        shape = shape_for(items if is_list else x, grouping)
        for ops in [(op,), (op, "max"), (op, "argmax")]:
            types = [dtype, *(result_dtype(other, items.dtype) for other in ops[1:])]
            if "h_init" in options and items.dtype.kind in "biu" and len(ops) > 1:
                continue  # A float h_init cannot join the other op.
            outs = [GuardedOutput(xp, each, shape, "c") for each in types]
            arrays = tuple(out.array for out in outs)
            sp.reduce_into(operand, arrays, ops, **on_device(xp, grouping), **options)
            yield f"{ops} of {items.size} {items.dtype} into {dtype} as {name}, {options}", outs[0].read()
