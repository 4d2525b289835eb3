"""Scratch memory is never shared by calls that can overlap, and does not pile up."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import streampol as sp

from support.producers import StreamHandle

pytestmark = pytest.mark.gpu

COUNT = 2**20  # enough for many blocks, which meet in scratch memory
THREADS = 8


@pytest.mark.parametrize("streams", ["handle 2", "policy", "one shared", "one each"])
def test_many_threads(gpu, streams):
    rounds = 1000 if streams == "handle 2" else 250
    inputs = [gpu.array(np.full(COUNT, k + 1)) for k in range(THREADS)]
    outputs = [gpu.array(np.zeros(rounds)) for _ in range(THREADS)]
    shared = {"handle 2": StreamHandle(2), "policy": None, "one shared": gpu.side_stream()}
    chosen = [shared[streams] if streams in shared else gpu.side_stream() for _ in range(THREADS)]
    together = threading.Barrier(THREADS, timeout=60)

    def work(k):
        together.wait()
        for i in range(rounds):
            sp.reduce_into(inputs[k], outputs[k][i : i + 1], stream=chosen[k])
        (sp.current_stream() if chosen[k] is None else sp.as_stream(chosen[k])).synchronize()

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))
    assert [set(out.get().tolist()) for out in outputs] == [{(k + 1) * COUNT} for k in range(THREADS)]


def test_hundreds_of_streams_released_at_once(gpu):
    streams, gate, rounds = [gpu.side_stream() for _ in range(200)], gpu.side_stream(), 3
    ones, out = gpu.array(np.ones(COUNT + len(streams))), gpu.array(np.zeros(rounds * len(streams)))
    stop = gpu.spin(gate, 0.5)
    opened = gate.record()
    for k, stream in enumerate(streams):
        stream.wait_event(opened)
        for i in range(rounds * k, rounds * (k + 1)):
            sp.reduce_into(ones[: COUNT + k], out[i : i + 1], stream=stream)
    stop()
    gpu.synchronize()
    assert out.get().tolist() == [COUNT + k for k in range(len(streams)) for _ in range(rounds)]


def test_ops_of_every_size_follow_each_other_on_one_stream(gpu):
    values = np.random.default_rng(0).integers(0, 9, COUNT).astype("f4")
    x, stream = gpu.array(values), gpu.side_stream()
    calls = [(op, count) for count in (COUNT, 7, 70_000, COUNT - 1) for op in ("sum", "var", "argmax", "max")]
    out = gpu.array(np.zeros(len(calls)), "f8")
    for i, (op, count) in enumerate(calls):
        sp.reduce_into(x, out[i : i + 1], op, num_items=count, stream=stream)
    stream.synchronize()
    right = [getattr(np, op)(values[:count].astype("f8")) for op, count in calls]
    assert out.get().tolist() == pytest.approx(right, rel=1e-12)


@pytest.mark.parametrize("count", [100, COUNT])
def test_launches_that_overlap_still_see_each_others_results(gpu, count):
    rounds, stream = 90, gpu.side_stream()
    x, last = gpu.array(np.zeros(count + rounds)), gpu.array([-1])
    for op in ("count_nonzero", "max"):
        sp.reduce_into(x, last, op, stream=stream)
    with gpu.held(stream):  # so that they run back to back
        for i in range(rounds):
            sp.reduce_into(
                x[i : count + i], x[count + i : count + i + 1], "count_nonzero", h_init=1, stream=stream
            )
        sp.reduce_into(x[count:], last, "max", stream=stream)
        sp.reduce_into(x[:1], x[-1:], stream=stream)  # overwrites what the call before it reads
    assert gpu.read(stream, last) == rounds
    assert x[count:].get().tolist() == [*range(1, rounds), 0]


def test_streams_destroyed_with_work_pending(gpu):
    ones, twos, out = gpu.array(np.ones(COUNT)), gpu.array(np.full(COUNT, 2)), gpu.array([0, 0])

    def one_round():
        doomed = gpu.side_stream()
        gpu.fill(doomed, out, 0)
        doomed.synchronize()
        stop = gpu.spin(doomed)
        sp.reduce_into(ones, out[:1], stream=doomed)
        del doomed
        successor = gpu.side_stream()  # often has the same handle
        stop()
        sp.reduce_into(twos, out[1:], stream=successor)
        gpu.synchronize()
        assert out.get().tolist() == [COUNT, 2 * COUNT]

    for _ in range(200):
        one_round()

    def growth():
        before = gpu.free_bytes()
        for _ in range(400):
            one_round()
        return before - gpu.free_bytes()

    # Other processes may allocate on the GPU meanwhile, but not every time.
    assert any(growth() <= 2**21 for _ in range(20))


def test_a_reused_handle_is_a_new_stream(gpu):
    assert len({sp.as_stream(gpu.side_stream()).id for _ in range(50)}) == 50


def test_handle_2_is_another_stream_in_each_thread(gpu):
    ids = [sp.as_stream(StreamHandle(2)).id]
    thread = threading.Thread(target=lambda: ids.append(sp.as_stream(StreamHandle(2)).id))
    thread.start()
    thread.join()
    assert sp.as_stream(StreamHandle(2)).id == ids[0] != ids[1]
