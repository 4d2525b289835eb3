"""The GPU's sort by keys is stable: it leaves the segments that NumPy's does, which var shows in its bits."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import download, upload
from support.groups import random_keys

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("dtype", "width"), [("u1", 1), ("f2", 1), ("f4", 1), ("f8", 1), ("c8", 1), ("f4", 2)]
)
@pytest.mark.parametrize("num_keys", [1, 2, 1023, 1024, 2**16 - 1, 2**16, 10**6])  # one to three passes
def test_keys_give_the_segments_of_a_stable_sort(dtype, width, num_keys):
    cupy, rng = pytest.importorskip("cupy"), np.random.default_rng(num_keys)
    for rows in (1, 4608, 4609, 7167, 7168, 7169, 2_500_003):  # around a tile, and several for each block
        x = (rng.random((2 * rows, width)) * 200).astype(dtype)[::-2]
        keys = num_keys - 1 - random_keys(rows, num_keys + 1, "zipf" if rows % 2 else "uniform")
        order = np.argsort(keys, kind="stable")
        offsets = cupy.asarray(np.searchsorted(keys[order], np.arange(num_keys + 1)))
        right = sp.reduce(cupy.asarray(x[order]), "var", offsets=offsets, dtype="f8")
        got = sp.reduce(upload(cupy, x), "var", keys=cupy.asarray(keys), num_keys=num_keys, dtype="f8")
        assert download(got).tobytes() == download(right).tobytes(), rows
