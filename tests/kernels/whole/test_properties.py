"""Seeded random combinations of op, type, view, special values and options, against NumPy."""

import numpy as np
import pytest

from support.arrays import BFLOAT16, FLOATS
from support.reference import COUNTS, OPS, check, dtypes_of
from support.samples import sample


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_view(rng, base):
    key = [slice(rng.integers(extent) // 3, None, pick(rng, [1, 1, 1, 2, 3])) for extent in base.shape]
    view = base[tuple(key)][tuple(slice(None, None, pick(rng, [1, 1, -1])) for _ in base.shape)]
    if rng.random() < 0.2:
        view = np.broadcast_to(view, (2, *view.shape))
    return view.transpose(rng.permutation(view.ndim)) if rng.random() < 0.5 else view


def random_options(rng, op, x):
    options = {"skip_nan": bool(rng.random() < 0.4)}
    if op in ("var", "std"):
        options["ddof"] = pick(rng, [0, 1, 0.5])
    if (x.ndim == 1 or x.flags.c_contiguous) and rng.random() < 0.5:
        options["num_items"] = int(rng.integers(x.size)) + 1
    if rng.random() < 0.3 and op not in COUNTS and x.dtype != BFLOAT16:
        options["h_init"] = sample(op, x.dtype, 1, rng.integers(1000))
    return options


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_numpy(xp, seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        op = pick(rng, OPS)
        dtype = pick(rng, dtypes_of(op))
        ndim = rng.integers(1, 5)
        shape = np.exp(rng.uniform(0, 11 / ndim, ndim)).astype(int)
        base = sample(op, dtype, shape.prod(), seed)
        if dtype in FLOATS and rng.random() < 0.3:
            base[rng.integers(0, base.size, 3)] = rng.choice([np.nan, np.nan, np.inf, -np.inf, -0.0], 3)
        x = random_view(rng, base.reshape(shape))
        check(xp, x, op, **random_options(rng, op, x))
