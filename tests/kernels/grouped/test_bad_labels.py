"""Bad offsets and keys on a stream: every result is spoiled, and the error reaches whoever made the call."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import streampol as sp

from support.arrays import DTYPES, upload
from support.custom_ops import CASES
from support.groups import offsets_of, random_keys
from support.layouts import GuardedOutput
from support.reference import result_dtype

PATIENCE = 20


def device_of(xp):
    return "cpu" if xp is np else "cuda"


def is_spoiled(results):
    kind = results.dtype.kind
    if results.dtype.names:
        return set(results.tobytes()) == {0xFF}
    if kind in "iu":
        limits = np.iinfo(results.dtype)
        return (results == (limits.min if kind == "i" else limits.max)).all()
    if kind == "c":
        return np.isnan(results.real).all() and np.isnan(results.imag).all()
    return not results.any() if kind == "b" else np.isnan(results.astype("f8")).all()


def labels_with_one_bad(name, rows, groups, place):
    labels = offsets_of(np.full(groups, rows // groups)) if name == "offsets" else random_keys(rows, groups)
    labels[place] = rows + 1
    return labels


def failed_results(xp, x, ops, dtypes, name, groups, place=-1, **options):
    """What the outputs hold once the call's error has come, which it must do once."""
    stream = sp.Stream(device_of(xp))
    outs = [GuardedOutput(xp, dtype, (groups, *x.shape[1:]), "shuffled") for dtype in dtypes]
    arrays = tuple(out.array for out in outs) if isinstance(ops, tuple) else outs[0].array
    labels = upload(xp, labels_with_one_bad(name, len(x), groups, place))
    sp.reduce_into(upload(xp, x), arrays, ops, stream=stream, **{name: labels}, **options)
    with pytest.raises(sp.DeferredError, match=rf"{name}\[{place % len(labels)}\] is {len(x) + 1}"):
        stream.synchronize()
    stream.synchronize()
    return [out.read() for out in outs]


each_label = pytest.mark.parametrize("name", ["offsets", "keys"])


@each_label
@pytest.mark.parametrize("place", [0, -1])
@pytest.mark.parametrize(
    ("shape", "groups"), [((8,), 2), ((600, 3), 50), ((300, 2, 20), 7), ((1 << 21,), 1 << 17)], ids=str
)
@pytest.mark.parametrize(
    ("ops", "exact"),
    [
        (("sum",), False),
        (("max",), False),
        (("mean", "sum"), False),
        (("argmin", "var", "all"), False),
        (("sum", "norm1"), True),
    ],
    ids=str,
)
def test_every_result_is_spoiled(xp, ops, exact, shape, groups, place, name):
    x = np.ones(shape, "f4")
    dtypes = [result_dtype(op, x.dtype) for op in ops]
    assert all(map(is_spoiled, failed_results(xp, x, ops, dtypes, name, groups, place, exact=exact)))


@each_label
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_type_of_output(xp, dtype, name):
    assert is_spoiled(*failed_results(xp, np.ones(6, "?"), "max", [dtype], name, 3))


@each_label
@pytest.mark.parametrize("shape", [(40_000,), (60, 3)], ids=str)
@pytest.mark.parametrize("case", ["float32", "int64", "transform"])
def test_custom_ops(xp, case, shape, name):
    x = CASES[case].sample(shape)
    h_init = CASES[case].values(CASES[case].sample(1))
    assert is_spoiled(*failed_results(xp, x, CASES[case].op, [h_init.dtype], name, 20, h_init=h_init))


@pytest.mark.parametrize("op", ["sum", ("min", "var")], ids=str)
@pytest.mark.parametrize(
    ("shape", "name", "good", "bad", "groups"),
    [
        ((2,), "keys", [-1, -1], [-1, 0], 0),
        ((2, 0), "keys", [2, -1], [0, 3], 3),
        ((2,), "offsets", [2], [3], 0),
        ((0,), "offsets", [0], [-1], 0),
        ((2, 3, 0), "offsets", [0, 1, 2], [0, 2, 1], 2),
        ((2, 0), "offsets", [0, 0, 2], [0, 1, 3], 2),
    ],
)
def test_labels_are_checked_where_the_output_has_no_items(xp, op, shape, name, good, bad, groups):
    def reduce(labels):
        keywords = {name: xp.asarray(np.array(labels))} | ({"num_keys": groups} if name == "keys" else {})
        results = sp.reduce(xp.asarray(np.ones(shape)), op, **keywords)
        sp.current_stream(device_of(xp)).synchronize()
        return results[0] if isinstance(op, tuple) else results

    assert reduce(good).shape == (groups, *shape[1:])
    with pytest.raises(ValueError, match=rf"{name}\["):
        reduce(bad)


def queue_keys(xp, last_key, stream):
    x, keys = xp.asarray(np.ones(2)), xp.asarray(np.array([0, last_key]))
    return sp.reduce(x, keys=keys, num_keys=1, stream=stream)


def test_no_other_thread_on_a_policy_stream_gets_the_error(xp):
    stream = sp.current_stream(device_of(xp))

    def use_the_stream():
        stream.synchronize()
        result = queue_keys(xp, 0, stream)
        stream.record().synchronize()
        return result.tolist()

    queue_keys(xp, 7, stream)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(use_the_stream).result() == [2]
    with pytest.raises(sp.DeferredError, match=r"keys\[1\] is 7"):
        sp.reduce(np.ones(1))
    assert use_the_stream() == [2]


def test_the_programs_own_stream_tells_whoever_synchronizes_it(xp):
    stream = sp.Stream(device_of(xp))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(queue_keys, xp, 7, stream).result()
        with pytest.raises(sp.DeferredError, match="key"):
            stream.synchronize()
        stream.synchronize()
        with pytest.raises(sp.DeferredError, match="key"):
            pool.submit(stream.synchronize).result()


def test_each_task_on_one_stream_awaits_its_own_error(xp):
    async def request(key, stream):
        result = queue_keys(xp, key, stream)
        await asyncio.sleep(0)
        await stream.record()
        return result.tolist()

    async def main():
        stream = sp.current_stream(device_of(xp))
        return await asyncio.gather(
            *(request(key, stream) for key in (0, 7, 0, 8, 0)), return_exceptions=True
        )

    outcomes = sp.run(main())
    assert outcomes[::2] == [[2]] * 3
    assert [type(error) for error in outcomes[1::2]] == [sp.DeferredError] * 2
    assert "is 7" in str(outcomes[1]) and "is 8" in str(outcomes[3])


def test_a_cancelled_await_loses_no_error():
    stream, may_end, has_run = sp.Stream("cpu"), threading.Event(), threading.Event()

    async def main():
        queue_keys(np, 7, stream)
        stream.submit(lambda: (has_run.set(), may_end.wait(PATIENCE)))
        assert has_run.wait(PATIENCE)
        asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
        with pytest.raises(asyncio.CancelledError):
            await stream.record()
        may_end.set()
        with pytest.raises(sp.DeferredError, match="key"):
            sp.reduce(np.ones(1))

    sp.run(main())


@each_label
@pytest.mark.gpu
@pytest.mark.parametrize("op", ["sum", "max"])
def test_each_replay_of_a_graph_has_its_own_verdict(gpu, op, name):
    rows, groups = 100_000, 1000
    bad = labels_with_one_bad(name, rows, groups, -1)
    good = offsets_of(np.full(groups, 100)) if name == "offsets" else np.arange(rows) % groups
    x, out, labels = gpu.array(np.ones(rows)), gpu.array(np.zeros(groups)), gpu.array(good, "i8")
    graph = gpu.capture(gpu.side_stream(), lambda: sp.reduce_into(x, out, op, **{name: labels}))
    for values in (bad, good, bad, bad, good):
        labels.set(values.astype("i8"))
        gpu.synchronize()
        graph.launch(gpu.side_stream())
        gpu.synchronize()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: sp.current_stream().synchronize()).result()
        if values is bad:
            gpu.capture(gpu.side_stream(), lambda: sp.reduce_into(x, out[:1]))
            with pytest.raises(sp.DeferredError, match="CUDA graph"):
                sp.current_stream().synchronize()
        sp.current_stream().synchronize()
        np.testing.assert_equal(out.get(), np.nan if values is bad else 100 if op == "sum" else 1)
