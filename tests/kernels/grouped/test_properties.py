"""Seeded random calls against NumPy, and laws that tie the shapes to each other."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import DTYPES, download, upload
from support.groups import check, check_sample, offsets_of, random_keys, sample
from support.layouts import STYLES, lay_out
from support.reference import OPS, is_integral, takes


def random_case(rng, most_items):
    ndim = rng.integers(1, 6)
    shape = tuple(
        np.maximum(1, (most_items ** rng.random()) ** rng.dirichlet(np.ones(ndim))).astype(int).tolist()
    )
    kind, rows = rng.integers(4), shape[0]
    if kind == 0:
        cuts = np.sort(rng.integers(0, rows + 1, int((2 * rows) ** rng.random()) + 1))
        offsets = offsets_of(np.diff(cuts), rng.choice(["i4", "i8"]), cuts[0])
        return shape, {"offsets": lay_out(offsets, rng.choice(STYLES))}
    if kind == 1:
        num_keys = int((2 * rows) ** rng.random())
        keys = random_keys(rows, num_keys + 1, rng.choice(["uniform", "zipf"]), rng.choice(["i4", "i8"])) - 1
        return shape, {"keys": lay_out(keys, rng.choice(STYLES)), "num_keys": num_keys}
    return shape, {"axis": tuple(rng.permutation(ndim)[: rng.integers(1, ndim + 1)].tolist())}


@pytest.mark.parametrize("seed", range(12))
def test_random_calls(xp, seed):
    rng = np.random.default_rng(seed)
    for _ in range(50 if xp is np else 200):
        shape, grouping = random_case(rng, 5000 if xp is np else 200_000)
        dtype = DTYPES[rng.integers(len(DTYPES))]
        op = str(rng.choice([op for op in OPS if takes(op, dtype)]))
        check_sample(xp, op, dtype, shape, rng.choice(STYLES), rng.choice(STYLES), seed, **grouping)


@pytest.mark.parametrize("seed", range(8))
def test_random_ops_and_options(xp, seed):
    rng = np.random.default_rng([1, seed])
    for _ in range(25 if xp is np else 80):
        shape, options = random_case(rng, 5000 if xp is np else 200_000)
        dtype = DTYPES[rng.integers(len(DTYPES))]
        choices = ["sum", "min", "max", "mean", "var", "std"] if rng.random() < 0.5 else OPS
        choices = [op for op in choices if takes(op, dtype) and op != "prod"]
        ops = tuple(rng.choice(choices, rng.integers(1, 5)).tolist())
        x = sample("count_nonzero", dtype, shape, seed)
        if not is_integral(dtype) and rng.random() < 0.5:
            x[rng.random(shape) < rng.random() ** 3] = np.nan
            options["skip_nan"] = bool(rng.random() < 0.7)
        if rng.random() < 0.3:
            options["h_init"] = True
        if {"var", "std"} & set(ops):
            options["ddof"] = int(rng.integers(2))
        check(xp, lay_out(x, rng.choice(STYLES), seed), ops, out_style=rng.choice(STYLES), **options)


@pytest.mark.parametrize("op", ["sum", "min", "count_nonzero", "bit_xor"])
def test_every_way_to_name_the_same_groups_agrees(xp, op):
    rng = np.random.default_rng(0)
    for _ in range(10):
        groups, length = (int(300 ** rng.random()) + 1 for _ in range(2))
        values = sample("count_nonzero", "i4", (groups, length))
        keys, order = np.arange(values.size) // length, rng.permutation(values.size)
        flat = upload(xp, values.ravel())
        results = [
            sp.reduce(upload(xp, values), op, axis=1),
            sp.reduce(upload(xp, values.T.copy()), op, axis=0),
            sp.reduce(flat, op, offsets=upload(xp, np.arange(groups + 1) * length)),
            sp.reduce(upload(xp, values.ravel()[order]), op, keys=upload(xp, keys[order]), num_keys=groups),
        ]
        assert len({download(result).tobytes() for result in results}) == 1, (groups, length)
        if op != "count_nonzero":
            rows = [upload(xp, row) for row in values]
            assert (
                sp.reduce(results[0], op).item() == sp.reduce(flat, op).item() == sp.reduce(rows, op).item()
            )
