"""What `reduce` allocates, what a plan follows, and what a queued call keeps alive."""

import array
import gc
import threading
import weakref

import numpy as np
import pytest
import streampol as sp

from support.arrays import download, upload
from support.groups import compare, each_grouping, on_device, sample, shape_for
from support.layouts import GuardedOutput
from support.reference import result_dtype


@pytest.mark.parametrize("op", ["sum", "argmax", "mean", "all"])
def test_reduce_allocates_in_the_inputs_library(xp, op):
    for _, shape, grouping in each_grouping(100):
        x = sample(op, "i2", shape, **grouping)
        result = sp.reduce(upload(xp, x), op, num_keys=grouping.get("num_keys"), **on_device(xp, grouping))
        assert (type(result), result.dtype) == (xp.ndarray, result_dtype(op, x.dtype))
        compare(x, op, download(result), **grouping)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), (), (2, 1, 0)], ids=str)
@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 0, 1)], ids=str)
def test_result_shapes_are_numpys(xp, shape, axis, keepdims):
    x = np.ones(shape)
    result, right = sp.reduce(upload(xp, x), axis=axis, keepdims=keepdims), x.sum(axis, keepdims=keepdims)
    assert (result.shape, result.tolist()) == (right.shape, right.tolist())


def test_several_ops_give_a_tuple(xp):
    x = upload(xp, np.array([[1, 8], [3, 2]], "i4"))
    results = sp.reduce(x, ("min", sp.Op.ARGMAX, "var"), axis=0, dtype=(None, "i2", "f4"))
    assert [(r.dtype, r.tolist()) for r in results] == [("i4", [1, 2]), ("i2", [1, 0]), ("f4", [1, 9])]
    assert [r.dtype for r in sp.reduce(x, ["min", "sum"], dtype="f8")] == ["f8", "f8"]
    assert isinstance(sp.reduce(x, ("max",)), tuple)
    with pytest.raises(ValueError, match="dtype has 1"):
        sp.reduce(x, ("min", "max"), dtype=("f4",))


@pytest.mark.parametrize(
    ("keys", "right"),
    [([2, 0, 2], [2, 0, 5]), ([-1, -7, -1], []), (np.array([1, 1, 0], "u8"), [4, 3])],
    ids=str,
)
def test_num_keys_is_found_on_the_host(keys, right):
    assert sp.reduce(np.array([1, 2, 4]), keys=np.asarray(keys)).tolist() == right


def test_num_keys_is_found_after_the_work_that_writes_the_keys():
    stream, keys = sp.Stream("cpu"), np.zeros(2, "i4")
    stream.submit(lambda: (threading.Event().wait(0.05), keys.fill(1)))
    result = sp.reduce(np.ones(2), keys=keys, stream=stream)
    stream.synchronize()
    assert result.tolist() == [0, 2]


@pytest.mark.gpu
def test_a_gpu_needs_num_keys():
    x = pytest.importorskip("cupy").asarray(np.arange(3))
    with pytest.raises(ValueError, match="num_keys"):
        sp.reduce(x, keys=x)


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"num_keys": 2}, ValueError, "only with keys"),
        ({"keys": np.arange(3), "num_keys": -1}, ValueError, "num_keys"),
        ({"keys": np.arange(3), "num_keys": 3.0}, TypeError, "num_keys"),
        ({"keys": np.arange(3), "num_keys": 2}, ValueError, "key"),
        ({"keys": np.full(3, 2**64 - 1, "u8")}, ValueError, "key"),
        ({"keys": np.ones(3)}, TypeError, "keys"),
        ({"keys": {0, 1, 2}}, TypeError, "set"),
        ({"offsets": np.ones((2, 2), "i8")}, ValueError, "offsets"),
        ({"axis": 1}, ValueError, "axis"),
        ({"axis": (0, 0)}, ValueError, "axis"),
    ],
    ids=str,
)
def test_reduce_names_the_bad_argument(keywords, error, words):
    with pytest.raises(error, match=words):
        sp.reduce(np.ones(3), **keywords)


def test_operands_may_come_from_different_libraries():
    x, keys = array.array("d", [1, 2, 4]), memoryview(b"\1\0\1")
    assert sp.reduce(x, keys=keys).tolist() == [2, 5]
    assert sp.reduce([np.ones(2), x, keys]) == 11


def test_a_plan_reads_every_operand_anew(xp):
    for _, shape, grouping in each_grouping(100):
        x, keywords = xp.asarray(np.zeros(shape)), on_device(xp, grouping)
        outs = [GuardedOutput(xp, dtype, shape_for(x, grouping)) for dtype in ("f8", "i8")]
        run = sp.prepare(x, [out.array for out in outs], ("mean", "argmin"), **keywords)
        assert all(out.is_untouched() for out in outs)
        for seed in range(2):
            values = sample("mean", "f8", shape, seed)
            changes = [(x, values)]
            for name in {"offsets", "keys"} & set(grouping):
                grouping = {**grouping, name: grouping[name] // 2}
                changes.append((keywords[name], grouping[name]))
            for operand, new in changes:
                np.copyto(operand, new) if xp is np else operand.set(new)
            run()
            compare(values, ("mean", "argmin"), [out.read() for out in outs], **grouping)


def test_a_plan_copies_its_list_and_follows_a_resized_member():
    parts, out = [np.ones(2), np.ones(3)], np.zeros(1)
    run = sp.prepare(parts, out)
    last = parts.pop()
    last.resize(5000, refcheck=False)
    last.fill(2)
    run()
    assert out == 10_002


@pytest.mark.parametrize("name", ["offsets", "keys", "list"])
def test_a_queued_call_keeps_every_operand_alive(name):
    stream, gate, out = sp.Stream("cpu"), threading.Event(), np.zeros(1)
    extra = np.array([0, 2] if name == "offsets" else [0, 0])
    alive = weakref.ref(extra)
    stream.submit(gate.wait)
    try:
        if name == "list":
            sp.reduce_into([np.ones(2), extra], out, stream=stream)
        else:
            sp.reduce_into(np.ones(2), out, stream=stream, **{name: extra})
        del extra
        gc.collect()
        assert alive() is not None
    finally:
        gate.set()
    stream.synchronize()
    assert out == 2
