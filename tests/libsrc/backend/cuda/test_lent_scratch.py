"""A C caller may lend a call its scratch memory, here from CuPy's allocator."""

import numpy as np
import pytest
from streampol._core.errors import check
from streampol._ffi import ffi, lib
from streampol._native import Call

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu

ROWS, GROUPS, GUARD, LEFTOVER = 2**20, 256, 4096, 0xAB


@pytest.mark.parametrize("op", ["sum", "max", "median"])
@pytest.mark.parametrize("grouping", ["axis", "offsets", "keys", "list"])
def test_results_are_right_and_stay_in_the_lent_memory(grouping, op):
    if (grouping, op) == ("list", "median"):
        pytest.skip("a median takes no list")
    x, reduce = np.random.default_rng(0).integers(-1000, 1000, (ROWS, 3)), getattr(np, op)
    right = {
        "axis": reduce(x, axis=0),
        "offsets": reduce(x.reshape(GROUPS, -1, 3), axis=1),
        "keys": reduce(x.reshape(-1, GROUPS, 3), axis=0),
        "list": reduce(x),
    }[grouping]
    d_in = [cupy.asarray(part) for part in np.split(x, 4)] if grouping == "list" else cupy.asarray(x)
    offsets = cupy.asarray(np.arange(0, ROWS + 1, ROWS // GROUPS)) if grouping == "offsets" else None
    keys = cupy.asarray(np.arange(ROWS) % GROUPS) if grouping == "keys" else None
    out = cupy.empty(right.shape, right.dtype)

    call = Call(d_in=d_in, d_out=out, axis=0 if grouping == "axis" else None, offsets=offsets, keys=keys)
    num_ins, ops = len(call.inputs), [getattr(lib, f"STREAMPOL_OP_{op.upper()}")]

    def from_c(arrays, options, stream):
        arrays, options = (
            ffi.cast("streampol_array *", arrays),
            ffi.cast("streampol_reduce_options *", options),
        )
        arguments = arrays, num_ins, arrays + num_ins + (grouping in ("offsets", "keys")), ops, 1
        size = ffi.new("size_t *")
        check(lib.streampol_reduce_get_scratch_size(*arguments, ffi.NULL, options, size))
        assert size[0] > 0

        scratch = cupy.asarray(np.full(size[0] + GUARD, LEFTOVER, "u1"))
        options.scratch, options.scratch_size = ffi.cast("void *", scratch.data.ptr), size[0]
        for _ in range(2):  # The second call finds what the first has left.
            out.set(np.zeros(right.shape, right.dtype))
            check(lib.streampol_reduce_many_into(*arguments, options, ffi.cast("streampol_stream *", stream)))
            np.testing.assert_array_equal(out.get(), right)
        used, guard = np.split(scratch.get(), [size[0]])
        assert (used != LEFTOVER).any()
        assert (guard == LEFTOVER).all()

    call.run(from_c)
