"""Any view is read as NumPy reads it, and nothing around it is."""

import numpy as np
import pytest
import streampol as sp
from numpy.lib.stride_tricks import as_strided

from support.arrays import DTYPES, Mirror, download, reduced, upload
from support.reference import OPS, check, dtypes_of
from support.samples import sample

# Each takes a C-ordered array of shape (6, 10, 36).
VIEWS = {
    "reversed": lambda x: x.reshape(-1)[::-1],
    "every third": lambda x: x.reshape(-1)[1::3],
    "every third, backwards": lambda x: x.reshape(-1)[::-3],
    "transposed": lambda x: x.T,
    "axes rolled": lambda x: x.transpose(1, 2, 0),
    "window": lambda x: x[1:5, 2:9, 3:34],
    "column": lambda x: x[:, :, 7],
    "narrow rows": lambda x: x[:, :, 1:3],
    "rows reversed": lambda x: x[:, ::-1],
    "each row reversed": lambda x: x[:, :, ::-1],
    "all at once": lambda x: x[::-2, 1::3, ::-5].transpose(2, 0, 1),
    "dimensions of one": lambda x: x[2:3, None, :, 4:5, None],
    "one item repeated": lambda x: np.broadcast_to(x[0, 0, :1], 37),
    "a row repeated": lambda x: np.broadcast_to(x[0, 0], (5, 36)),
    "a column repeated": lambda x: np.broadcast_to(x[:, 0, :1], (6, 7)),
    "overlapping windows": lambda x: as_strided(x, (9, 20), (2 * x.itemsize, x.itemsize)),
}


@pytest.mark.parametrize("name", VIEWS)
def test_every_op_on_a_view(xp, name):
    for op in OPS:
        for dtype in dtypes_of(op, ["i2", "f4", "c16"]):
            check(xp, VIEWS[name](sample(op, dtype, 2160).reshape(6, 10, 36)), op)


@pytest.mark.parametrize("op", OPS)
def test_every_type_on_a_view(xp, op):
    for dtype in dtypes_of(op):
        x = sample(op, dtype, 2160).reshape(6, 10, 36)
        check(xp, VIEWS["all at once"](x), op)
        check(xp, VIEWS["window"](x), op)


@pytest.mark.parametrize("name", VIEWS)
def test_the_first_in_c_order_wins_a_tie(xp, name):
    rng = np.random.default_rng(2)
    for dtype in ("u1", "f4"):
        for share in (0.02, 0.3, 1):
            ties = rng.random((6, 10, 36)) < share
            check(xp, VIEWS[name](ties.astype(dtype)), "argmax")
            check(xp, VIEWS[name]((~ties).astype(dtype)), "argmin")


@pytest.mark.parametrize("op", ["sum", "argmin", "argmax", "var"])
def test_views_that_need_many_blocks(xp, op):
    memory = Mirror(xp, np.random.default_rng(3).integers(-2000, 2000, (701, 1003)).astype("f4"))
    x = memory.base
    for view in (x.T, x[::-1, ::-1], x[:, 1:-1], x[:, ::2].T, x.reshape(-1)[::2], x.reshape(-1, 17)[:, :3]):
        check(xp, view, op, operand=memory.view(view))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_misalignment(xp, dtype):
    rising = np.arange(300) % 101 + 1
    memory = Mirror(xp, (rising % 2 if dtype.kind == "b" else rising).astype(dtype))
    for start in range(64 // dtype.itemsize + 1):
        for count in (1, 15, 16, 17, 64, 199):
            key = slice(start, start + count)
            for op in ("sum", "argmax"):
                check(xp, memory.base[key], op, operand=memory[key])


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_items_aligned_only_to_a_part(xp, dtype):
    parts = sample("sum", np.finfo(dtype).dtype, 2 * 1500 + 2)
    for op in ("sum", "max", "norm2"):
        check(xp, parts[1:-1].view(dtype), op)
        check(xp, parts[1:-1].view(dtype)[::2], op)


@pytest.mark.parametrize("op", ["sum", "argmax", "var"])
def test_32_dimensions(xp, op):
    base = sample(op, "f4", 3**10).reshape((3,) * 10)
    view = base[(slice(None, None, -2), None, None) * 10 + (None, None)]
    assert view.ndim == 32
    check(xp, view, op)
    check(xp, view.transpose(np.random.default_rng(4).permutation(32)), op)


@pytest.mark.parametrize("shape", [(), (1,), (1, 1, 1)])
def test_any_array_of_one_item_takes_the_result(xp, shape):
    memory = Mirror(xp, np.array([1, 2, 3, -1, -1], "f4"))
    sp.reduce_into(memory[:3], memory.view(memory.base[3:4].reshape(shape)))
    assert download(memory[:]).tolist() == [1, 2, 3, 6, -1]


@pytest.mark.parametrize(("items", "place"), [(np.s_[::2], 3), (np.s_[::-3], 4), (np.s_[1:], 0)])
def test_the_output_may_lie_between_or_beside_the_items(xp, items, place):
    memory = Mirror(xp, np.arange(10, dtype="f4"))
    right = memory.base.copy()
    right[place] = right[items].sum()
    sp.reduce_into(memory[items], memory[place : place + 1])
    assert download(memory[:]).tolist() == right.tolist()


def test_the_output_may_be_in_a_column_that_is_not_read(xp):
    memory = Mirror(xp, np.ones((4, 5), "f4"))
    sp.reduce_into(memory[:, :4], memory[1:2, 4])
    assert download(memory[:])[1].tolist() == [1, 1, 1, 1, 16]


def test_a_read_only_input_is_read():
    x = np.arange(5)
    x.flags.writeable = False
    assert reduced(np, upload(np, x), "sum", "i8") == 10
