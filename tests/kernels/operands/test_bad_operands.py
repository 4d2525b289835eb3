"""A bad operand is refused by name with nothing written, and a bad index is like a bad key."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import upload
from support.groups import offsets_of, random_keys
from support.layouts import GuardedOutput
from support.operands import on_device, random_index

KEYS = np.array([0, 1, 1, 0])


@pytest.mark.parametrize(
    ("op", "options", "error", "words"),
    [
        ("sum", {"where": np.ones(3, "i4")}, TypeError, "`where` must be bools, not int32"),
        ("sum", {"where": np.ones(4, "?")}, ValueError, r"where.*\(4,\)"),
        ("sum", {"where": np.ones((1, 4, 3), "?")}, ValueError, "where"),
        ("sum", {"weights": np.ones(3)}, ValueError, r"weights.*\(3,\)"),
        ("sum", {"weights": np.ones((4, 2))}, ValueError, r"weights.*\(4, 2\)"),
        ("max", {"weights": np.ones(4)}, ValueError, "max takes no weights"),
        ("mean", {"weights": np.ones(4, "c16")}, TypeError, "the weights of mean must be real"),
        ("sum", {"weights": np.ones(4), "exact": True, "h_init": 1}, ValueError, "takes no h_init"),
        ("sum", {"index": np.zeros(4)}, TypeError, "index.*integers"),
        ("sum", {"index": np.zeros((4, 1), "i8")}, ValueError, "index.*dimension"),
        ("sum", {"index": np.zeros(5, "i8")}, ValueError, "4 keys for the index's 5 rows"),
        ("sum", {"axis": (0, 1)}, ValueError, "keys divide one axis"),
        ("sum", {"axis": 2}, ValueError, "axis 2"),
        ("sum", {"fill": 1j}, ValueError, "fill is complex"),
        ("sum", {"fill": "zero"}, TypeError, "fill"),
        ("sum", {"fill": (1, 2)}, TypeError, "fill must be a number"),
        ("sum", {"each": True}, TypeError, "with each=True, the input must be a list"),
    ],
)
def test_refusals(xp, op, options, error, words):
    out = GuardedOutput(xp, "f8", (2, 3))
    with pytest.raises(error, match=words):
        sp.reduce_into(upload(xp, np.ones((4, 3))), out.array, op, **on_device(xp, {"keys": KEYS, **options}))
    assert out.is_untouched()


def test_an_index_needs_keys_or_offsets():
    with pytest.raises(ValueError, match="an index applies only with keys or offsets"):
        sp.reduce(np.ones(4), index=KEYS)


@pytest.mark.parametrize(
    ("dtype", "fitting", "others"),
    [
        ("uint8", 255.0, [0.5, np.nan, -1, 256]),
        ("float16", -np.inf, [1e5]),
        ("complex64", 1e38j, [1e39, 1e39j]),
        ("float8_e4m3fn", -448, [1000, -np.inf]),
    ],
)
def test_a_fill_that_the_result_cannot_hold(dtype, fitting, others):
    x = np.ones(4, dtype)
    assert sp.reduce(x, "max", keys=KEYS, num_keys=3, fill=fitting)[2] == np.array(fitting).astype(dtype)
    for fill in others:
        with pytest.raises(ValueError, match=f"which the {dtype} output of max cannot hold"):
            sp.reduce(x, "max", keys=KEYS, fill=fill)


@pytest.mark.parametrize("name", ["where", "weights", "index", "keys"])
def test_an_operand_that_is_no_array(name):
    with pytest.raises(TypeError, match=f"^{name}: expected an array"):
        sp.reduce(np.ones(4), **{"keys": KEYS, name: object()})


def test_a_list_takes_no_weights():
    with pytest.raises(ValueError, match="a list of arrays cannot be combined with weights"):
        sp.reduce([np.ones(4)] * 2, weights=np.ones(4))


@pytest.mark.parametrize("name", ["weights", "index"])
def test_an_operand_that_overlaps_the_output(xp, name):
    both = upload(xp, np.zeros(4, "i8"))
    with pytest.raises(ValueError, match="overlap"):
        sp.reduce_into(upload(xp, np.ones(4, "i8")), both[:2], keys=upload(xp, KEYS), **{name: both})


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["where", "weights", "index"])
def test_an_operand_on_another_device(name):
    cupy = pytest.importorskip("cupy")
    out, operand = GuardedOutput(np, "f8", (2,)), KEYS.astype("?" if name == "where" else "i8")
    with pytest.raises(ValueError, match=name):
        sp.reduce_into(np.ones(4), out.array, keys=KEYS, **{name: cupy.asarray(operand)})
    assert out.is_untouched()


@pytest.mark.parametrize("bad", [-1, 50, 2**32 + 1, -(2**63)])
@pytest.mark.parametrize("trailing", [(), (3,), (64,)], ids=str)
@pytest.mark.parametrize("labels", ["keys", "groups", "offsets"])
def test_a_bad_index_spoils_every_result(xp, labels, trailing, bad):
    x, stream = upload(xp, np.ones((50, *trailing), "f4")), sp.Stream("cpu" if xp is np else "cuda")
    keys = random_keys(2000, 20)
    keys[0] = -1  # A row that is left out needs a good index too.
    grouping = {
        "keys": lambda: {"keys": upload(xp, keys)},
        "groups": lambda: {"keys": sp.Groups(upload(xp, keys), 20)},
        "offsets": lambda: {"offsets": upload(xp, offsets_of([99] * 20, start=1))},
    }[labels]()
    for place, op, exact in [(0, "sum", False), (777, "max", False), (1999, "var", False), (5, "sum", True)]:
        index, out = random_index(2000, 50), GuardedOutput(xp, "f4", (20, *trailing))
        index[place] = bad
        sp.reduce_into(x, out.array, op, index=upload(xp, index), exact=exact, stream=stream, **grouping)
        with pytest.raises(sp.DeferredError, match=rf"index\[{place}\] is {bad}"):
            stream.synchronize()
        assert np.isnan(out.read()).all()


def test_every_index_is_outside_an_input_with_no_rows(xp):
    stream = sp.Stream("cpu" if xp is np else "cuda")
    with pytest.raises(ValueError, match="index"):
        keys = upload(xp, KEYS)
        _kept = sp.reduce(
            upload(xp, np.ones((0, 32), "f4")), index=keys, keys=keys, num_keys=2, stream=stream
        )
        stream.synchronize()


@pytest.mark.parametrize("name", ["keys", "offsets"])
def test_a_bad_label_spoils_a_softmax(xp, name):
    stream, labels = sp.Stream("cpu" if xp is np else "cuda"), {name: upload(xp, np.array([0, 1, 9, 2]))}
    result = sp.softmax(
        upload(xp, np.ones(4)), stream=stream, num_keys=3 if name == "keys" else None, **labels
    )
    with pytest.raises(sp.DeferredError, match=rf"{name}\[2\] is 9"):
        stream.synchronize()
    assert np.isnan(result.tolist()).all()
