"""Runs every kernel on a little data, as the workload for compute-sanitizer."""

import numpy as np
import pytest
import streampol as sp
from streampol import compute

from support import exact, groups, operands, quantiles
from support.arrays import COMPLEXES, DTYPES, FLOATS, Mirror
from support.custom_ops import CASES
from support.reference import OPS, check, result_dtype, takes
from support.samples import sample

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu

MANY_BLOCKS_BYTES = 2**18


@pytest.fixture(autouse=True)
def exact_allocations():
    """Inside a block of CuPy's pool, the sanitizer would miss a read past an array's end."""
    with cupy.cuda.using_allocator(lambda size: cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)):
        yield


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_kernel(dtype):
    small = Mirror(cupy, sample("prod", dtype, 37 * 27))
    large = Mirror(cupy, sample("prod", dtype, MANY_BLOCKS_BYTES // dtype.itemsize + 3))
    strided = small.base.reshape(37, 27).T[::-2]
    for op in OPS:
        if not takes(op, dtype):
            continue
        for memory, view in ((small, small.base[1:]), (large, large.base), (small, strided)):
            check(cupy, view, op, operand=memory.view(view), skip_nan=view is strided)
        if dtype in FLOATS + COMPLEXES:
            check(cupy, small.base, op, np.promote_types(result_dtype(op, dtype), "f8"), small[:])


@pytest.mark.parametrize("op", ["sum", "argmax", "var"])
def test_many_blocks_on_awkward_layouts(op):
    memory = Mirror(cupy, sample(op, "f4", 301 * 503))
    for view in (memory.base[1:], memory.base[::2], memory.base.reshape(301, 503)[:, 1:]):
        check(cupy, view, op, operand=memory.view(view))


def snug(values):
    """`values` on the GPU, with nothing before or after them."""
    return cupy.asarray(np.ascontiguousarray(values))


def check_shape(op, dtype, shape, **grouping):
    """The outputs are as snug as the inputs, so the sanitizer sees a write past their ends too."""
    x = groups.sample(op if isinstance(op, str) else "sum", dtype, shape, **grouping)
    keywords = {
        name: snug(value) if isinstance(value, np.ndarray) else value for name, value in grouping.items()
    }
    results = sp.reduce(snug(x), op, **keywords)
    groups.compare(x, op, results.get() if isinstance(op, str) else [r.get() for r in results], **grouping)


# A state and an item of each width, an index, and tuples of ops.
SHAPE_PROBES = [
    ("sum", "f4"),
    ("sum", "i1"),
    ("argmin", "f2"),
    ("var", "f8"),
    ("mean", "c16"),
    (("min", "max", "var"), "f4"),
    (("argmax", "norm2"), "i4"),
]


@pytest.mark.parametrize(("op", "dtype"), SHAPE_PROBES, ids=str)
def test_axes(op, dtype):
    for shape in [(1001, 3), (203, 33), (37, 257), (20_001, 2), (3, 20_001), (5, 1025)]:
        for axis in (0, 1):
            check_shape(op, dtype, shape, axis=axis)
    for axis in (1, (0, 2), None):
        check_shape(op, dtype, (23, 19, 49), axis=axis)


@pytest.mark.parametrize(("op", "dtype"), SHAPE_PROBES, ids=str)
def test_segments_and_keys(op, dtype):
    lengths = np.concatenate([np.arange(300) % 9, [0, 0, 20_000, 700, 1, 0]])
    for trailing, scale in [((), 1), ((3,), 1), ((35,), 20)]:
        offsets = groups.offsets_of(lengths // scale, "i4")
        shape = (int(offsets[-1]), *trailing)
        check_shape(op, dtype, shape, offsets=offsets)
        for num_keys in (5, 1000, 70_000 // (1 + sum(trailing))):
            keys = groups.random_keys(shape[0], num_keys + 1, "zipf") - 1
            check_shape(op, dtype, shape, keys=keys, num_keys=num_keys)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_operands_and_softmax(dtype):
    for _, shape, grouping in operands.each_grouping(1501):
        x = groups.sample("sum", dtype, shape)
        extras = {"where": operands.random_mask(shape), "weights": operands.random_weights(shape, dtype)}
        keywords = {k: snug(v) if k in operands.ARRAYS else v for k, v in grouping.items()}
        assert np.nanmax(sp.softmax(snug(x), **keywords).get()) <= 1
        keywords |= {name: snug(value) for name, value in extras.items()}
        for op, is_exact in [("sum", False), ("var", False), ("mean", True)]:
            got = sp.reduce(snug(x), op, exact=is_exact, **keywords).get()
            with np.errstate(all="ignore"):
                assert groups.are_close(got, *operands.answers(op, x, got.dtype, extras | grouping)).all()


@pytest.mark.parametrize("width", [1, 18, 100])
def test_an_index_and_groups(width):
    x, ids = groups.sample("whole numbers", "f4", (40, width)), groups.random_keys(3001, 300, "zipf") * -7
    index, sorted_ids = operands.random_index(3001, 40), sp.Groups.from_ids(snug(ids))
    keys = {"keys": sorted_ids.keys.get(), "num_keys": len(sorted_ids)}
    stream = sp.Stream("cuda")
    for op in ("sum", "max"):
        groups.compare(x[index], op, sp.reduce(snug(x), op, index=snug(index), keys=sorted_ids).get(), **keys)
        for bad in (index + 1, index - 1, index << 32):
            with pytest.raises(ValueError, match="index"):
                _kept_until_done = sp.reduce(snug(x), op, index=snug(bad), keys=sorted_ids, stream=stream)
                stream.synchronize()


@pytest.mark.parametrize("width", [1, 6, 32])
def test_heads_and_their_gradient(width):
    torch = pytest.importorskip("torch")
    x, w = (
        torch.as_tensor(snug(np.ones(shape, "f4"))).requires_grad_()
        for shape in [(40, 3, width), (3001, 3, 1)]
    )
    index = torch.as_tensor(snug(operands.random_index(3001, 40)))
    sp.reduce(x, index=index, weights=w, keys=index // 16, num_keys=3).sum().backward()
    assert (x.grad.sum(), w.grad.sum()) == (3001 * 3 * width,) * 2


def check_quantiles(x, q, **options):
    keywords = {name: snug(value) if name in operands.ARRAYS else value for name, value in options.items()}
    got = sp.quantile(snug(x), q, **keywords).get()
    np.testing.assert_array_equal(got, quantiles.expected(x, q, **options).astype(got.dtype))


@pytest.mark.parametrize("dtype", ["i1", "f4", "f8"])
def test_quantiles(dtype):
    for shape in [(301, 3), (21, 100), (9, 1024), (3, 3001), (2, 9001), (2, 40_001), (19, 1100)]:
        x = quantiles.sample(dtype, shape)
        check_quantiles(x, 0.5, axis=1)
        check_quantiles(x.T, [0.2, 0.9], axis=0, where=operands.random_mask(shape[::-1]))
    check_quantiles(quantiles.sample(dtype, (7, 3, 1301)), 0.5, axis=(0, 2))
    offsets = groups.offsets_of([*(np.arange(300) % 9), 0, 20_000, 700, 2000, 9000, 1])
    for columns in [(), (3,)]:
        x = quantiles.sample(dtype, (offsets[-1], *columns))
        check_quantiles(x, [0.5, 1], offsets=offsets)
        keys = groups.random_keys(len(x), 41, "zipf") - 1
        check_quantiles(x, 0.5, keys=keys, num_keys=40)
        check_quantiles(x, 0.5, keys=keys, num_keys=40, index=operands.random_index(len(x), len(x)))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "i8"])
def test_exact_sums(dtype):
    for spread in (10, None):
        x = exact.hard_data(dtype, (7001, 3), spread)
        exact.check(cupy, x, "mean")
        exact.check(cupy, x, "mean", axis=0)
        exact.check(cupy, x[:, 0], "mean", offsets=np.array([0, 3, 3, 40, 7001]))
        exact.check(cupy, x, "mean", keys=groups.random_keys(len(x), 5, "zipf"), num_keys=5)


@pytest.mark.parametrize("name", ["uint8", "12 bytes"])
def test_custom_ops(name):
    case = CASES[name]
    h_init = case.values(case.sample(1))[0]
    for _, shape, grouping in [("whole", (70_001,), {}), *groups.each_grouping(3001)]:
        x = case.sample(shape)
        labels = {key: snug(each) if isinstance(each, np.ndarray) else each for key, each in grouping.items()}
        gathered, arrange = groups.gather(x, **grouping)
        result = sp.reduce(snug(x), case.op, h_init=h_init, **labels)
        np.testing.assert_array_equal(result.get(), arrange(case.expected(gathered, h_init)))


def test_segments_by_their_bounds():
    begins, out, stream = np.arange(5000)[::-1], snug(np.zeros(5000)), sp.Stream("cuda")
    call = {"d_in": snug(np.ones(5003)), "d_out": out, "op": compute.OpKind.PLUS, "h_init": 0.0}
    call["start_offsets_in"] = snug(begins)
    compute.segmented_reduce(**call, end_offsets_in=snug(begins + 4))
    assert out.get().tolist() == [4] * 5000
    ends = snug(begins + 5)
    with pytest.raises(ValueError, match="bound of 5004"):
        compute.segmented_reduce(**call, end_offsets_in=ends, stream=stream)
        stream.synchronize()


def test_accumulators():
    accumulator = sp.Accumulator(3, "cuda")
    accumulator.add(snug(np.ones((70, 3))), axis=0)
    accumulator.add(np.ones((2, 3)), axis=0)
    accumulator.merge(sp.Accumulator.from_state(accumulator.state()))
    assert accumulator.result().get().tolist() == [144] * 3


@pytest.mark.parametrize("count", [3, 150])
def test_lists(count):
    parts = [groups.sample("sum", "f4" if i % 3 else "f2", (1 + i**3 % 3001,)) for i in range(count)]
    for op in ("norm2", "argmax"):
        groups.compare(np.concatenate(parts), op, sp.reduce([snug(part) for part in parts], op).get())


@pytest.mark.parametrize("shape", [(5000,), (500, 3)], ids=str)
@pytest.mark.parametrize("op", ["sum", "argmax", "median"])
def test_bad_offsets_and_keys(op, shape):
    x, stream, rows = snug(np.ones(shape, "f4")), sp.Stream("cuda"), shape[0]
    for keywords in [
        {"offsets": snug(np.array([-1, 7, rows]))},
        {"offsets": snug(np.array([0, 7, rows + 1], "i4"))},
        {"offsets": snug(np.array([0, 2**40, 3, rows]))},
        {"offsets": snug(np.arange(rows)[::-1])},
        {"keys": snug(np.arange(rows)), "num_keys": rows - 1},
        {"keys": snug(np.arange(rows) << 31), "num_keys": 4},
    ]:
        with pytest.raises(ValueError, match=r"offset|key"):
            _kept_until_done = sp.reduce(x, op, stream=stream, **keywords)
            stream.synchronize()
