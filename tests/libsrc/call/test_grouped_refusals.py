"""Bad axes, shapes, offsets and keys: a clear error, and no write outside the output."""

import threading

import numpy as np
import pytest
import streampol as sp

from support.arrays import upload
from support.groups import check_sample, offsets_of, on_device, random_keys
from support.layouts import GuardedOutput

TWO_SEGMENTS, KEYS = np.array([0, 1, 4]), np.array([0, 1, 0, 1])


def device_of(xp):
    return "cpu" if xp is np else "cuda"


@pytest.mark.parametrize(
    ("shape", "keywords", "error", "words"),
    [
        ((4,), {"axis": 2}, ValueError, "axis"),
        ((4,), {"axis": -3}, ValueError, "axis"),
        ((4,), {"axis": 2**32 + 1}, ValueError, "axis"),
        ((4,), {"axis": (1, -1)}, ValueError, "axis"),
        ((4,), {"axis": (1,) * 40}, ValueError, "ax[ie]s"),
        ((4,), {"axis": 1.0}, TypeError, "axis"),
        ((4,), {"axis": True}, TypeError, "axis"),
        ((4,), {"axis": "1"}, TypeError, "axis"),
        ((4,), {"axis": (1, None)}, TypeError, "axis"),
        ((3,), {"axis": 1}, ValueError, "shape"),
        ((1,), {"axis": 1}, ValueError, "shape"),
        ((1, 4), {"axis": 1}, ValueError, "shape"),
        ((2, 2), {"axis": 1}, ValueError, "shape"),
        ((4,), {"axis": 1, "num_items": 3}, ValueError, "num_items"),
        ((4,), {"axis": 1, "ddof": 1}, ValueError, "ddof"),
        ((2, 3), {"axis": (0, 1), "offsets": TWO_SEGMENTS}, ValueError, "offsets divide one axis"),
        ((2, 3), {"keys": KEYS, "offsets": TWO_SEGMENTS}, ValueError, "keys"),
        ((3, 3), {"offsets": TWO_SEGMENTS}, ValueError, "shape"),
        ((2,), {"offsets": TWO_SEGMENTS}, ValueError, "shape"),
        ((2, 3), {"offsets": TWO_SEGMENTS.astype("f8")}, TypeError, "offsets"),
        ((2, 3), {"offsets": TWO_SEGMENTS.reshape(3, 1)}, ValueError, "offsets"),
        ((0, 3), {"offsets": TWO_SEGMENTS[:0]}, ValueError, "offsets"),
        ((2, 2), {"keys": KEYS}, ValueError, "shape"),
        ((), {"keys": KEYS}, ValueError, "shape"),
        ((2, 3), {"keys": KEYS[:3]}, ValueError, "keys"),
        ((2, 3), {"keys": KEYS.reshape(2, 2)}, ValueError, "keys"),
        ((2, 3), {"keys": KEYS.astype("f4")}, TypeError, "keys"),
    ],
    ids=str,
)
@pytest.mark.parametrize("call", [sp.reduce_into, sp.prepare])
def test_refused_at_once(xp, call, shape, keywords, error, words):
    out = GuardedOutput(xp, "f4", shape)
    with pytest.raises(error, match=words):
        call(upload(xp, np.ones((4, 3), "f4")), out.array, **on_device(xp, keywords))
    assert out.is_untouched()


@pytest.mark.parametrize(
    "keywords", [{"axis": 0}, {"offsets": np.array([0, 1])}, {"keys": np.array([0])}], ids=str
)
def test_a_scalar_has_no_axis_0(xp, keywords):
    with pytest.raises(ValueError, match=r"axis|dimension"):
        sp.reduce_into(upload(xp, np.ones(())), upload(xp, np.ones(1)), **on_device(xp, keywords))


@pytest.mark.parametrize("op", ["min", "max", "argmin", "argmax"])
def test_an_empty_axis_has_no_extreme(xp, op):
    with pytest.raises(ValueError, match="empty"):
        sp.reduce(upload(xp, np.ones((3, 0))), op, axis=1)


def test_an_output_too_narrow_for_the_indices(xp):
    x, out = upload(xp, np.ones((300, 2))), GuardedOutput(xp, "i1", (2,))
    with pytest.raises(ValueError, match="index"):
        sp.reduce_into(x, out.array, "argmax", axis=0)
    with pytest.raises(ValueError, match="index"):
        sp.reduce_into(
            upload(xp, np.ones(300)), out.array, "argmax", offsets=upload(xp, np.array([0, 100, 200]))
        )
    assert out.is_untouched()


def test_outputs_that_overlap(xp):
    values = np.array([[0, 1], [1, 2], [0, 1], [7, 7]])
    x, free = xp.asarray(values.copy()), xp.asarray(np.zeros(3, "i8"))
    repeated = xp.ndarray((2,), "i8", free.data, strides=(0,))
    for d_in, d_out, keywords in [
        (x, x[3], {"axis": 0}),
        (x[:2], x[1:3, 0], {"axis": 1}),
        (x, repeated, {"axis": 0}),
        (free[:2], x[0], {"keys": x[0]}),
        (free[:2], x[1:3, 0], {"offsets": x[:3, 0]}),
        (x, (free[:2], free[1:]), {"axis": 0, "op": ("min", "max")}),
        ([free, x], x[3, :1], {}),
    ]:
        with pytest.raises(ValueError, match="overlap"):
            sp.reduce_into(d_in, d_out, **keywords)
    assert (x.tolist(), free.tolist()) == (values.tolist(), [0, 0, 0])


def test_one_bad_output_spares_the_others(xp):
    x, good = upload(xp, np.ones((4, 3), "f4")), GuardedOutput(xp, "f4", (4,))
    other = GuardedOutput(xp, "f4", (4,)).array
    for ops, outs, error, words in [
        (("sum", "mean"), (good.array, GuardedOutput(xp, "i4", (4,)).array), TypeError, "kind"),
        (("sum", "mean"), (good.array, GuardedOutput(xp, "f4", (3,)).array), ValueError, "shape"),
        (("sum", "bit_or"), (good.array, other), TypeError, "bit_or"),
        (("sum", "mode"), (good.array, other), ValueError, "mode"),
        (("sum", "mean"), (good.array,), ValueError, "2 ops"),
        (("sum",), good.array, TypeError, "tuple of outputs"),
        ("sum", (good.array,), TypeError, "tuple"),
        ((), (), ValueError, "op"),
        (("sum",) * 100, (good.array,) * 100, ValueError, "op"),
    ]:
        with pytest.raises(error, match=words):
            sp.reduce_into(x, outs, ops, axis=1)
    assert good.is_untouched()


def test_bad_lists(xp):
    x, out = upload(xp, np.ones(4, "f4")), GuardedOutput(xp, "f4", (1,))
    for d_in, keywords, error, words in [
        ([], {}, ValueError, "empty"),
        ([x, None], {}, TypeError, "NoneType"),
        ([x, [x]], {}, TypeError, "list"),
        ([x, upload(xp, np.ones(4, "c8"))], {}, TypeError, "kind"),
        ([x, x], {"axis": 0}, ValueError, "list|inputs"),
        ([x, x], {"num_items": 2}, ValueError, "list|inputs"),
        ([x, x], {"offsets": upload(xp, np.array([0, 4]))}, ValueError, "list|inputs"),
    ]:
        with pytest.raises(error, match=words):
            sp.reduce_into(d_in, out.array, **keywords)
    assert out.is_untouched()


def spoiled(values, place, value):
    values[place] = value
    return values


def bad_groupings(rows):
    """(keywords, the number of results)"""
    segments = rows // 4

    def offsets(dtype="i8"):
        return offsets_of(np.full(segments, 4), dtype)

    for bad in [
        spoiled(offsets(), 0, -1),
        spoiled(offsets("i4"), -1, rows + 1),
        spoiled(offsets(), -1, 2**32 + rows),
        spoiled(offsets("i4"), segments // 2, 1),
        spoiled(offsets("i4"), segments // 2, 2**31 - 1),
        spoiled(offsets(), segments // 2, -(2**63)),
        spoiled(offsets(), 1, 2**63 - 1),
        offsets()[::-1],
        np.random.default_rng(0).integers(-(2**40), 2**40, segments + 1),
    ]:
        yield {"offsets": bad}, segments
    for num_keys in (2, 5000):
        for dtype, key in [
            ("i4", num_keys),
            ("i4", 2**31 - 1),
            ("i8", 2**32),
            ("u8", 2**64 - 1),
            ("u4", 2**31),
        ]:
            yield {"keys": spoiled(random_keys(rows, num_keys, dtype=dtype), -2, key)}, num_keys
    yield {"keys": np.zeros(rows, "i4")}, 0


@pytest.mark.parametrize("op", ["sum", "argmax", "var"])
@pytest.mark.parametrize("shape", [(16,), (16, 3), (40_000,), (4000, 33)], ids=str)
def test_bad_offsets_and_keys_stay_inside_the_arrays(xp, op, shape):
    x, stream = upload(xp, np.ones(shape, "f4")), sp.Stream(device_of(xp))
    for keywords, results in bad_groupings(shape[0]):
        out = GuardedOutput(xp, "f4", (results, *shape[1:]))
        with pytest.raises(ValueError, match="key" if "keys" in keywords else "offset"):
            sp.reduce_into(x, out.array, op, stream=stream, **on_device(xp, keywords))
            stream.synchronize()
        out.read()
        stream.synchronize()  # The error came once.
    with sp.scope(stream):
        check_sample(xp, op, "f4", shape, keys=random_keys(shape[0], 3), num_keys=3)


def test_a_host_call_that_finishes_raises_and_writes_nothing():
    for keywords, results in bad_groupings(4000):
        out = GuardedOutput(np, "f4", (results,))
        with pytest.raises(ValueError, match=r"key|offset"):
            sp.reduce_into(np.ones(4000, "f4"), out.array, **keywords)
        assert out.is_untouched()
    sp.current_stream("cpu").synchronize()


def test_a_late_error_comes_from_the_callers_next_call_on_any_stream(xp):
    stream, other = sp.Stream(device_of(xp)), sp.Stream(device_of(xp))
    x, out = upload(xp, np.ones(4)), GuardedOutput(xp, "f8", (1,))
    sp.reduce_into(x, upload(xp, np.ones(1)), keys=upload(xp, KEYS), stream=stream)
    has_run = threading.Event()
    stream.record().add_done_callback(lambda event: event.query() and has_run.set())
    assert has_run.wait(20)
    with pytest.raises(sp.DeferredError, match="key"):
        sp.reduce_into(x, out.array, stream=other)
    other.synchronize()
    stream.synchronize()
    assert out.is_untouched()


@pytest.mark.gpu
def test_operands_on_different_devices():
    cupy = pytest.importorskip("cupy")
    for here, there in ((np, cupy), (cupy, np)):
        x, out = here.asarray(np.ones(4)), here.asarray(np.zeros(2))
        for d_in, d_out, keywords in [
            (np.ones(4), np.zeros(2), {"keys": cupy.asarray(KEYS)}),
            (np.ones(4), np.zeros(2), {"offsets": cupy.asarray(TWO_SEGMENTS)}),
            ([x, there.asarray(np.ones(4))], out[:1], {}),
            (x, (out[:1], there.asarray(np.ones(1))), {"op": ("min", "max")}),
        ]:
            with pytest.raises(ValueError, match="device"):
                sp.reduce_into(d_in, d_out, **keywords)
