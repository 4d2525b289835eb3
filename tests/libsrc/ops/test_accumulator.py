"""Accumulators: any order, stream, thread or device gives the bits of one exact sum."""

import concurrent.futures
import contextlib
import pickle
import threading

import numpy as np
import pytest
import streampol as sp
from streampol.testing import delay

from support import groups
from support.arrays import download
from support.exact import hard_data, spelled, true_results


def device_of(xp):
    return "cpu" if xp is np else "cuda"


@contextlib.contextmanager
def held(xp, stream):
    """Nothing that the block queues on `stream` runs before its end."""
    if xp is not np:
        with pytest.importorskip("support.gpu").held(stream):
            yield
        return
    may_run = threading.Event()
    stream.submit(may_run.wait)
    try:
        yield
    finally:
        may_run.set()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "u1"])
def test_pieces_add_up_to_the_whole(xp, dtype):
    x, accumulator = hard_data(dtype, 30_000), sp.Accumulator()
    for end, piece in zip([1, 1, 20_000, 30_000], np.split(x, [1, 1, 20_000]), strict=True):
        accumulator.add(xp.asarray(piece))
        for op, out in [("sum", "f8"), ("mean", "f4")]:
            assert spelled(accumulator.result(out, op=op)) == spelled(true_results(x[:end], op, out))


@pytest.mark.parametrize(("shape", "grouping"), [each[1:] for each in groups.each_grouping(210)])
def test_axes_segments_and_keys(xp, shape, grouping):
    x = hard_data("f8", shape, 80)
    x.flat[::11] = np.nan
    accumulator = sp.Accumulator(groups.shape_for(x, grouping), device_of(xp))
    for _ in range(2):
        accumulator.add(xp.asarray(x), skip_nan=True, **groups.on_device(xp, grouping))
    for op, times in [("sum", 2), ("mean", 1)]:
        right = true_results(x, op, "f8", skip_nan=True, **grouping) * times
        result = accumulator.result(op=op)
        assert result.shape == right.shape
        assert spelled(download(result)) == spelled(right)


def test_special_values_survive_a_merge(xp):
    rows = np.array([[-0.0, -0.0, np.inf, np.inf, 1e308, 1], [-0.0, 0.0, 5, -np.inf, 1e308, -1]])
    first, second = sp.Accumulator(6), sp.Accumulator((6,))
    first.add(xp.asarray(rows[:1]), 0)
    second.add(xp.asarray(rows[1:]), 0)
    first.merge(second)
    assert spelled(first.result()) == spelled([-0.0, 0.0, np.inf, np.nan, np.inf, 0.0])
    assert first.result(op="mean")[4] == 1e308
    assert spelled(second.result()) == spelled(rows[1])


def test_an_empty_one_and_a_merge_with_itself(xp):
    accumulator = sp.Accumulator(device=device_of(xp))
    assert spelled(download(accumulator.result())) == spelled([0.0])
    assert np.isnan(accumulator.result(op="mean").item())
    accumulator.add(xp.asarray([1.5, 2.0]))
    accumulator.merge(accumulator)
    assert (accumulator.result().item(), accumulator.result(op="mean").item()) == (7, 1.75)
    nothing = sp.Accumulator((0, 3))
    nothing.add(xp.zeros((0, 5, 3)), axis=1)
    nothing.merge(nothing)
    assert sp.Accumulator.from_bytes(nothing.to_bytes()).result().shape == (0, 3)


def test_a_strided_output(xp):
    accumulator, memory = sp.Accumulator((2, 3)), xp.asarray(np.full((3, 4), 9, "f4"))
    accumulator.add(xp.asarray(np.arange(6.0).reshape(1, 2, 3)), axis=0)
    accumulator.result(out=memory.T[::-2])
    assert download(memory).tolist() == [[9, 3, 9, 0], [9, 4, 9, 1], [9, 5, 9, 2]]


def test_threads_on_streams_of_their_own(xp):
    x, accumulator = hard_data("f8", (40, 3000)), sp.Accumulator()
    rows = xp.asarray(x)

    def add(row):
        accumulator.add(row, stream=sp.Stream(device_of(xp)))
        accumulator.result()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(add, rows))
    assert spelled(accumulator.result()) == spelled(true_results(x, "sum", "f8"))


def test_each_call_comes_after_the_earlier_ones_on_the_host():
    first, second, gate = sp.Stream("cpu"), sp.Stream("cpu"), threading.Event()
    accumulator, other, out = sp.Accumulator(), sp.Accumulator(), np.zeros(())
    first.submit(gate.wait)
    other.add(np.array([1.0, 2.0]), stream=first)
    accumulator.merge(other, stream=second)
    accumulator.result(out=out, stream=second)
    other.add(np.array([100.0]), stream=sp.Stream("cpu"))
    del other
    threading.Timer(0.05, gate.set).start()
    assert accumulator.result() == 3
    assert out == 3


@pytest.mark.gpu
def test_each_call_comes_after_the_earlier_ones_on_a_gpu(gpu):
    first, second = gpu.side_stream(), gpu.side_stream()
    x, out, accumulator = gpu.array([1, 2]), gpu.array([0]), sp.Accumulator()
    accumulator.add(x)
    accumulator.result(out=out)  # These load the kernels, which would wait for the spinning one.
    gpu.synchronize()
    stop = gpu.spin(first)
    accumulator.add(x, stream=first)
    accumulator.result(out=out, stream=second)
    assert not sp.as_stream(second).query()
    del accumulator
    stop()
    gpu.synchronize()
    assert out.get().tolist() == [6]


@pytest.mark.gpu
def test_the_host_and_a_gpu_in_one_accumulator():
    cupy = pytest.importorskip("cupy")
    x, accumulator, total = hard_data("f8", (6, 500)), sp.Accumulator(device="cuda"), sp.Accumulator()
    for number, row in enumerate(x):
        accumulator.add(cupy.asarray(row) if number % 2 else row)
        if number % 3 == 1:
            assert spelled(accumulator.result().get()) == spelled(true_results(x[: number + 1], "sum", "f8"))
    accumulator.add(np.zeros(0))
    total.merge(accumulator)
    assert spelled(total.result()) == spelled(true_results(x, "sum", "f8"))


def test_states_add_up_as_integers(xp):
    x, states = hard_data("f8", (5, 100, 2)), []
    for part in x:
        accumulator = sp.Accumulator(2, device_of(xp))
        accumulator.add(xp.asarray(part), axis=0)
        states.append(download(accumulator.state()))
    total = sp.Accumulator.from_state(xp.asarray(sum(states)))
    assert spelled(download(total.result(op="mean"))) == spelled(true_results(x, "mean", "f8", axis=(0, 1)))


def test_the_stated_number_of_ranks_is_safe():
    accumulator = sp.Accumulator()
    accumulator.add(np.array([-5e-324]))  # All its limbs are as large as they can be.
    state = [word * 2**31 for word in accumulator.state().tolist()]
    assert max(state) > 2**62
    assert sp.Accumulator.from_state(np.array(state, "i8")).result() == -5e-324 * 2**31


def test_refusals_change_nothing(xp):
    accumulator, ones = sp.Accumulator(2), xp.asarray(np.ones((3, 2)))
    accumulator.add(ones, axis=0)
    for error, words, call in [
        (ValueError, "shape", lambda: accumulator.add(ones)),
        (ValueError, "shape", lambda: accumulator.add(ones, axis=1)),
        (ValueError, "axis 2", lambda: accumulator.add(ones, axis=2)),
        (TypeError, "real items", lambda: accumulator.add(xp.asarray(np.ones((3, 2), "c8")), axis=0)),
        (TypeError, "expected an array", lambda: accumulator.add({1, 2})),
        (ValueError, "key", lambda: accumulator.add(np.ones(3), keys=np.array([0, 1, 2]))),
        (ValueError, r"\(3,\).*\(2,\)", lambda: accumulator.merge(sp.Accumulator(3))),
        (TypeError, "Accumulator", lambda: accumulator.merge(ones)),
        (TypeError, "int64", lambda: accumulator.result("int64")),
        (TypeError, "another type", lambda: accumulator.result("float16", out=np.empty(2))),
        (ValueError, "sum and mean", lambda: accumulator.result(op="max")),
        (ValueError, "shape", lambda: accumulator.result(out=ones)),
        (ValueError, "read-only", lambda: accumulator.result(out=np.broadcast_to(0.0, 2))),
        (TypeError, "int64", lambda: accumulator.state(out=np.empty((2, 73)))),
        (ValueError, "contiguous", lambda: accumulator.state(out=np.empty((73, 2), "i8").T)),
        (ValueError, "73", lambda: sp.Accumulator.from_state(np.zeros(72, "i8"))),
        (ValueError, "-1", lambda: sp.Accumulator(-1)),
        (ValueError, r"2\^36", lambda: sp.Accumulator((2**40, 2**40))),
        (TypeError, "integer", lambda: sp.Accumulator((1.5,))),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert accumulator.result().tolist() == [3, 3]


@pytest.mark.parametrize("columns", [1, 9])
@pytest.mark.parametrize("labels", [{"keys": [0, 1, 2, 1]}, {"offsets": [0, 2, 5]}], ids=["keys", "offsets"])
def test_after_bad_labels_on_a_stream_it_refuses_to_be_read(xp, labels, columns):
    stream, x = sp.Stream(device_of(xp)), xp.asarray(np.ones((4, columns)))
    accumulator, other = (sp.Accumulator((2, columns), device_of(xp)) for _ in range(2))
    bad = {name: xp.asarray(np.array(values)) for name, values in labels.items()}
    early = xp.asarray(np.zeros((2, columns)))
    for each in (accumulator, other):  # Loading a kernel may wait for the GPU.
        each.add(x, offsets=xp.asarray(np.array([0, 1, 4])), stream=stream)
        each.add(x, keys=xp.asarray(np.array([-1] * 4)), stream=stream)
        each.result(out=early, stream=stream)
    with held(xp, stream):
        accumulator.add(x, stream=stream, **bad)
        accumulator.result(out=early, stream=stream)
    with pytest.raises(sp.DeferredError, match=next(iter(labels))):
        stream.synchronize()
    assert np.isnan(download(early)).all()
    for read in (
        sp.Accumulator.result,
        sp.Accumulator.state,
        sp.Accumulator.to_bytes,
        pickle.dumps,
        other.merge,
    ):
        with pytest.raises(ValueError, match=f"cannot be read.*{next(iter(labels))}"):
            read(accumulator)
    assert other.result().tolist() == [[1] * columns, [3] * columns]


def test_a_read_on_the_host_waits_for_a_bad_key(xp):
    accumulator, stream = sp.Accumulator(2), sp.Stream(device_of(xp))
    x, keys = xp.asarray(np.ones(2)), xp.asarray(np.array([0, 2]))
    delay(stream, 0.05)
    accumulator.add(x, keys=keys, stream=stream)
    with pytest.raises(sp.DeferredError, match="key"):
        accumulator.result()
    with pytest.raises(ValueError, match="cannot be read"):
        accumulator.result()


def test_a_refused_host_call_leaves_it_readable():
    accumulator = sp.Accumulator(2)
    accumulator.add(np.ones(2), keys=np.array([0, 1]))
    with pytest.raises(ValueError, match="key"):
        accumulator.add(np.ones(2), keys=np.array([0, 2]))
    assert accumulator.result().tolist() == [1, 1]
