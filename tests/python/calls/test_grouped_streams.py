"""Each shape in a CUDA graph, from many threads, and in order with the streams of its offsets and keys."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import streampol as sp

from support.arrays import upload
from support.groups import compare, each_grouping, on_device, random_keys, sample, shape_for
from support.layouts import GuardedOutput
from support.producers import InterfaceArray
from support.reference import result_dtype

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu

ROWS = 100_000
CASES = [
    *each_grouping(ROWS),
    ("many keys", (ROWS,), {"keys": random_keys(ROWS, 70_000, "zipf"), "num_keys": 70_000}),
    ("whole", (ROWS,), {}),
]
each_case = pytest.mark.parametrize(("shape", "grouping"), [pytest.param(*c[1:], id=c[0]) for c in CASES])


def outputs(ops, shape, grouping):
    results = shape_for(np.empty(shape), grouping)
    return [GuardedOutput(cupy, result_dtype(op, np.dtype("f4")), results) for op in ops]


@each_case
@pytest.mark.parametrize("ops", [("sum",), ("argmax", "var")], ids=str)
def test_a_graph_reads_its_arrays_anew_at_each_replay(gpu, ops, shape, grouping):
    x, keywords, outs = gpu.array(np.zeros(shape)), on_device(cupy, grouping), outputs(ops, shape, grouping)
    gpu.synchronize()
    arrays = tuple(out.array for out in outs)
    graph = gpu.capture(gpu.side_stream(), lambda: sp.reduce_into(x, arrays, ops, **keywords))
    assert all(out.is_untouched() for out in outs)
    for seed in range(3):
        values = sample("sum", "f4", shape, seed)
        x.set(values)
        for name in {"offsets", "keys"} & set(grouping):
            grouping = {**grouping, name: grouping[name] // (seed + 1)}
            keywords[name].set(grouping[name])
        gpu.synchronize()
        graph.launch(gpu.side_stream())
        gpu.synchronize()
        compare(values, ops, [out.read() for out in outs], **grouping)


@pytest.mark.parametrize("count", [3, 300, 3000])
def test_a_graph_has_its_own_copy_of_a_list(gpu, count):
    x, out, stream = gpu.array(np.arange(count * 4) % 7), gpu.array([0, 0]), gpu.side_stream()
    parts = [x[4 * i : 4 * i + 3] for i in range(count)]
    graph = gpu.capture(stream, lambda: sp.reduce_into(parts, out[:1]))
    sp.reduce_into(parts[:0:-1], out[1:], stream=stream)
    graph.launch(stream)
    stream.synchronize()
    right = x.get().reshape(count, 4)[:, :3].sum()
    assert out.tolist() == [right, right - 3]


@each_case
def test_threads_that_share_streams_get_the_same_bits(gpu, shape, grouping):
    values = sample("sum", "f4", shape)
    x, keywords = upload(cupy, values), on_device(cupy, grouping)
    streams, outs = [gpu.side_stream() for _ in range(3)], outputs(["sum"] * 24, shape, grouping)
    gpu.synchronize()
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(lambda i: sp.reduce_into(x, outs[i].array, stream=streams[i % 3], **keywords), range(24))
        )
    gpu.synchronize()
    compare(values, "sum", outs[0].read(), **grouping)
    assert len({out.read().tobytes() for out in outs}) == 1


@each_case
def test_a_warm_call_does_not_wait_for_the_gpu(gpu, shape, grouping):
    x, keywords, stream = gpu.array(np.ones(shape)), on_device(cupy, grouping), gpu.side_stream()
    (out,) = outputs(["sum"], shape, grouping)
    gpu.synchronize()
    sp.reduce_into(x, out.array, stream=stream, **keywords)
    with gpu.held(stream):
        for _ in range(3):
            sp.reduce_into(x, out.array, stream=stream, **keywords)


@pytest.mark.parametrize(
    ("name", "late", "right"), [("keys", [1, 1, 1], [0, 3]), ("offsets", [0, 1, 3], [1, 2])]
)
def test_the_call_waits_for_the_producer_of_its_offsets_or_keys(gpu, name, late, right):
    x, out, labels = gpu.array(np.ones(3)), gpu.array([9, 9]), gpu.array([0, 0, 0], "i4")
    written, producer, consumer = gpu.array(late, "i4"), gpu.side_stream(), gpu.side_stream()
    sp.reduce_into(x, out, stream=consumer, **{name: labels})
    gpu.synchronize()
    gpu.spin(producer)
    labels.data.copy_from_device_async(written.data, labels.nbytes, producer)
    sp.reduce_into(x, out, stream=consumer, **{name: InterfaceArray(labels.data.ptr, labels, producer.ptr)})
    consumer.synchronize()
    assert out.tolist() == right


def test_tensors(gpu):
    torch = pytest.importorskip("torch")
    values, keys = np.arange(8, dtype="f4").reshape(4, 2), np.array([1, 0, 1, -1])
    x, on_gpu = (torch.from_numpy(each).cuda() for each in (values, keys))
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            assert sp.reduce(x.T, "max", axis=1).tolist() == [6, 7]
            assert sp.reduce(x, "mean", keys=on_gpu, num_keys=2).tolist() == [[2, 3], [2, 3]]
            assert sp.reduce([x, torch.nn.Parameter(x[1:])], "sum").item() == 55
            assert [each.item() for each in sp.reduce([x, on_gpu], ("min", "argmax"))] == [-1, 7]
