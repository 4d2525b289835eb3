"""The two float8 types, against ml_dtypes."""

import numpy as np
import pytest
import streampol as sp

from support import groups
from support.arrays import FLOAT8S, download, upload
from support.operands import check, each_grouping, random_weights, run
from support.reference import OPS, takes

pytestmark = pytest.mark.parametrize("dtype", FLOAT8S, ids=str)


def test_every_value_is_read_and_written_back(xp, dtype):
    x = np.arange(256, dtype="u1").view(dtype).reshape(256, 1)
    np.testing.assert_array_equal(run(xp, x, "sum", axis=1), x.astype("f4")[:, 0])
    np.testing.assert_array_equal(run(xp, x, "max", dtype, axis=1).astype("f4"), x.astype("f4")[:, 0])


def test_every_op_in_every_shape(xp, dtype):
    for _, shape, grouping in each_grouping(300):
        for op in OPS:
            if takes(op, np.dtype("f4")):
                check(xp, groups.sample(op, "f4", shape).astype(dtype), op, **grouping)


def test_a_sum_has_the_bits_of_float32(xp, dtype):
    x = (groups.sample("sum", "f4", (100_003,)) * 50).astype(dtype)
    result = download(sp.reduce(upload(xp, x)))
    assert result.dtype == "f4"
    assert result == sp.reduce(x.astype("f4"))


def test_as_weights_and_in_a_list(xp, dtype):
    x, weights = groups.sample("sum", "f4", (500,)).astype(dtype), random_weights((500,), "f4").astype(dtype)
    check(xp, x, "mean", weights=weights)
    check(xp, x.astype("f8"), "sum", weights=weights)
    parts = [upload(xp, x), upload(xp, weights.astype("f4"))]
    assert sp.reduce(parts, exact=True).item() == np.float32(
        x.astype("f8").sum() + weights.astype("f8").sum()
    )


@pytest.mark.parametrize("other", [*FLOAT8S, "i1", "f2", "?"], ids=str)
def test_products_are_float32(xp, dtype, other):
    u, v = np.array([256, 256], dtype), np.array([64, 64], "f4").astype(other)
    for exact in (False, True):
        result = download(sp.dot(upload(xp, u.repeat(200)), upload(xp, v.repeat(200)), exact=exact))
        assert (result.dtype, result) == ("f4", 400 * 256 * float(v[0]))


def test_only_an_extreme_can_be_written_as_float8(xp, dtype):
    with pytest.raises(TypeError, match=f"an output of {dtype} takes only the min or max"):
        run(xp, np.ones(3, dtype), "sum", dtype)
