"""Small calls whose answers can be worked out by eye, so they check the tests' own reference too."""

from math import inf, nan

import numpy as np
import pytest
import streampol as sp

from support.arrays import download
from support.groups import check

TABLE = np.array([[4, 1, 7], [2, 9, 7], [6, 5, 1], [0, 5, 5]], "f4")


@pytest.mark.parametrize(
    ("op", "options", "right"),
    [
        ("sum", {"axis": 0}, [12, 20, 20]),
        ("argmax", {"axis": 0}, [2, 1, 0]),
        ("argmin", {"axis": 1, "h_init": 1}, [-1, -1, -1, 0]),
        ("var", {"axis": 0}, [5, 8, 6]),
        ("mean", {"axis": 0, "h_init": 5}, [3.4, 5, 5]),
        ("max", {"offsets": np.array([1, 1, 3, 4])}, [[-inf] * 3, [6, 9, 7], [0, 5, 5]]),
        ("argmin", {"offsets": np.array([1, 1, 4])}, [[-1, -1, -1], [3, 2, 2]]),
        ("mean", {"keys": np.array([2, 0, 2, -1]), "num_keys": 3}, [[2, 9, 7], [nan] * 3, [5, 3, 4]]),
        ("argmax", {"keys": np.array([1, 0, 1, 1]), "num_keys": 2}, [[1, 1, 1], [2, 2, 0]]),
    ],
    ids=str,
)
def test_a_table(xp, op, options, right):
    np.testing.assert_allclose(check(xp, TABLE, op, **options), right, rtol=1e-6)


@pytest.mark.parametrize(
    ("op", "dtype", "identity"),
    [
        ("sum", "f4", 0),
        ("prod", "i2", 1),
        ("min", "f2", inf),
        ("min", "i1", 127),
        ("max", "u2", 0),
        ("argmax", "f8", -1),
        ("all", "f4", True),
        ("logsumexp", "f4", -inf),
        ("bit_and", "u1", 255),
    ],
)
def test_groups_are_written_when_the_input_has_no_rows(xp, op, dtype, identity):
    x = np.zeros(0, dtype)
    assert check(xp, x, op, offsets=np.zeros(3, "i4")).tolist() == [identity] * 2
    assert check(xp, x, op, keys=np.zeros(0, "i4"), num_keys=2).tolist() == [identity] * 2


@pytest.mark.parametrize(
    ("op", "item", "out", "identity"),
    [("min", "i1", "i8", 127), ("max", "i8", "i2", -32768), ("max", "u4", "f4", -inf)],
)
def test_an_identity_fits_both_the_items_and_the_output(xp, op, item, out, identity):
    result = sp.reduce(xp.asarray(np.ones(2, item)), op, dtype=out, offsets=xp.asarray(np.array([0, 0, 2])))
    assert download(result).tolist() == [identity, 1]


@pytest.mark.parametrize("op", ["sum", "max"])
def test_no_keys_at_all_is_no_bad_key(xp, op):
    stream = sp.Stream("cpu" if xp is np else "cuda")
    x, keys = xp.asarray(np.ones(5)), xp.asarray(np.full(5, -1))
    assert sp.reduce(x, op, keys=keys, num_keys=0, stream=stream).shape == (0,)
    stream.synchronize()


def test_a_bad_key_in_a_scope_is_raised_by_its_stream(xp):
    x, keys = xp.asarray(np.ones(3)), xp.asarray(np.array([0, 2**40, 1]))
    with pytest.raises(ValueError, match="key"), sp.scope(device="cpu" if xp is np else "cuda") as stream:
        sp.reduce(x, keys=keys, num_keys=2)
        stream.synchronize()
