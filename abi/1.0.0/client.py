"""A program that uses every public name of 1.0.0. It is frozen: each later package must run it as it is."""

import asyncio
import ctypes
import json
import logging
import pickle
import shutil
import subprocess
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import streampol as sp
from streampol import compute, testing
from streampol.compute import algorithms, determinism, iterators, op, struct, types

HAS_GPU = sp.current_stream(device=None).device != "cpu"
X = np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 9.0]])


def same(result, expected):
    np.testing.assert_allclose(result.get() if hasattr(result, "get") else result, expected, rtol=1e-12)


def raises(kind, call):
    try:
        call()
    except kind:
        return True
    return False


def use_settings():
    Path("client.toml").write_text("[streaming]\npolicy = 'single'\nmax_streams = 64\n")
    sp.load_config(path="client.toml")
    settings = sp.config()
    assert [settings[key] for key in ("policy", "max_streams", "priority", "ordering")] == [
        "single",
        64,
        0,
        "explicit",
    ]
    sp.set_policy(policy=sp.Policy.PER_TASK)
    assert sp.get_policy() == "per-task"
    assert raises(sp.ConfigError, lambda: sp.set_policy("none"))
    records, handler = [], logging.Handler()
    handler.emit = records.append
    logging.getLogger("streampol").addHandler(handler)
    sp.enable_logging(level="debug")
    sp.reduce(X)
    sp.disable_logging()
    assert records
    assert sp.explain(X, stream=None, op="mean", axis=0)

    command = [sys.executable, "-m", "streampol"]
    info = json.loads(subprocess.check_output([*command, "info", "--json"]))
    assert (info["version"], info["devices"][0]["device"]) == (sp.__version__, "cpu")
    assert info["python"] and info["library"] and info["host_only"] == (not info["cuda_architectures"])
    assert (info["cuda_error"] is None, info["config_error"]) == (HAS_GPU, None)
    assert {"name", "architecture", "memory_bytes", "processors", "driver_version"} <= set(info["devices"][0])
    assert info["settings"]["policy"]["origin"] and info["settings"]["policy"]["value"] in list(sp.Policy)
    assert subprocess.check_output([*command, "config", "--cflags", "--libs", "--pkgconfigdir", "--cmakedir"])


def use_streams():
    first, second = sp.Stream(device="cpu", priority=0, name="first"), sp.Stream("cpu")
    ran, called = [], threading.Event()
    first.set_name(name="renamed")
    testing.delay(first, seconds=0.02)
    first.submit(fn=lambda: ran.append(1))
    second.wait(event_or_stream=first)
    event = second.record()
    event.add_done_callback(fn=lambda done: called.set())
    event.synchronize()
    second.synchronize()
    assert isinstance(event, sp.Event) and event.query() and second.query() and ran and called.wait(20)
    assert first.id != second.id and first.handle is None and sp.as_stream(obj=first) == first
    assert raises(TypeError, first.__cuda_stream__) and raises(TypeError, first.to_numba)
    assert raises(sp.CudaError, lambda: sp.Stream("cuda")) != HAS_GPU
    sp.reduce_into(X, np.empty((1, 2)), keys=np.array([0, 0, 7]), stream=first)
    assert raises(sp.DeferredError, first.synchronize)


class Library(sp.Framework):
    current = None

    def get_stream(self, gpu):
        return self.current

    def set_stream(self, gpu, stream):
        self.current = stream

    def convert(self, stream):
        return super().convert(stream)

    def set_device(self, gpu):
        super().set_device(gpu)


def use_scopes():
    own = sp.Stream()
    with sp.scope(stream=own, device=None, outer="order") as stream:
        assert stream == own == sp.current_stream()
        with sp.ptds(outer="respect") as inner:
            assert inner == own
        passed = sp.handoff(X, stream=own)
    assert sp.scope(own)(sp.current_stream)() == own
    with sp.Executor(max_workers=2) as pool, passed as value:
        same(pool.submit(sp.reduce, value, op="max").result(), 9)
        pool.shutdown(wait=True, cancel_futures=False)
    assert isinstance(passed, sp.Handoff)
    for each in testing.ROUNDS:
        with testing.delay_scopes(seconds=0.001, round=each), sp.scope() as stream:
            stream.synchronize()

    @sp.scope()
    async def task():
        await sp.current_stream().record()
        await asyncio.sleep(0)
        return sp.current_stream().id

    async def main():
        sp.install(loop=None)
        return await asyncio.gather(task(), task())

    assert len(set(sp.run(main(), debug=False))) == 2


def use_a_framework():
    library = Library()
    library.current = before = sp.Stream()
    sp.register_framework(framework=library)
    with sp.scope() as stream:
        assert library.current == (stream if HAS_GPU else before)


def use_reductions(xp):
    x, out, pair = xp.asarray(X), xp.zeros(1), xp.asarray([3, 4])
    for name in "sum prod min max argmin argmax mean var std any all count_nonzero".split():  # noqa: SIM905
        same(sp.reduce(x, sp.Op(name), axis=0), getattr(np, name)(X, axis=0))
    for name, expected in {"norm1": 7, "norm2": 5, "bit_and": 0, "bit_or": 7, "bit_xor": 7}.items():
        same(sp.reduce(pair, name), expected)
    same(sp.reduce(pair, sp.Op.LOGSUMEXP), np.logaddexp(3, 4))
    sp.reduce_into(d_in=x, d_out=out, op="var", num_items=3, ddof=1, skip_nan=True, stream=None)
    same(out, [1])
    same(sp.reduce([x, pair], h_init=1, exact=True, dtype="float32"), 32)
    same(sp.reduce(x, ("min", "max"), axis=(0, 1), keepdims=True)[1], [[9]])
    same(sp.reduce(x, offsets=xp.asarray([0, 1, 3])), [[1, 2], [8, 13]])
    same(sp.reduce(x, keys=xp.asarray([1, -1, 1]), num_keys=2), [[0, 0], [6, 11]])
    plan = sp.prepare(x, out, "mean")
    plan(stream=None)
    same(out, [4])
    assert isinstance(plan, sp.Plan)

    pointer = ctypes.POINTER(ctypes.c_double)
    squares = sp.CustomOp(
        source="__device__ double add(double a, double b) { return a + b; }"
        "__device__ double f(double x) { return F; }",
        name="add",
        transform="f",
        dtype="f8",
        item_dtype="f8",
        options=["-DF=x*x"],
        link=(),
        host=ctypes.CFUNCTYPE(None, *[pointer] * 3)(lambda a, b, c: c.__setitem__(0, a[0] + b[0])),
        host_transform=ctypes.CFUNCTYPE(None, *[pointer] * 2)(lambda a, c: c.__setitem__(0, a[0] ** 2)),
    )
    same(sp.reduce(x, squares), 136)
    if xp is not np:
        assert raises(sp.CompileError, lambda: sp.reduce(x, sp.CustomOp("no code", "f")))


def use_accumulators(xp):
    sums = sp.Accumulator(shape=(2,), device=None)
    sums.add(xp.asarray(X), axis=0, skip_nan=True)
    sums.add(xp.ones(3), keys=xp.asarray([0, 0, 1]), stream=None)
    sums.add(xp.ones(3), offsets=xp.asarray([0, 1, 3]))
    sums.merge(other=sp.Accumulator.from_bytes(sums.to_bytes(), device="cpu"))
    same(sp.Accumulator.from_state(sums.state(out=None)).result(dtype="float32"), [24, 36])
    same(pickle.loads(pickle.dumps(sums)).result(op="mean", out=np.empty(2)), [2, 3])
    assert (sums.shape, sums.device) == ((2,), "cpu")


def use_compute(xp):
    x, out, zero, kinds = xp.arange(6, dtype="i4"), xp.zeros(1, "i4"), np.zeros(1, "i4"), op.OpKind

    def total(d_in, d_out=out, op=kinds.PLUS):
        compute.reduce_into(d_in=d_in, d_out=d_out, num_items=3, op=op, h_init=zero)
        return int(out[0])

    negated = compute.TransformIterator(x, kinds.NEGATE, value_type=types.from_numpy_dtype(np.dtype("i4")))
    assert isinstance(negated, iterators.IteratorBase)
    assert (total(negated), total(negated.advance(1))) == (-3, -6)
    assert total(compute.CountingIterator(start=np.int32(1)) + 1) == 9
    assert total(compute.ConstantIterator(value=np.int32(5))) == 15
    assert total(compute.ReverseIterator(underlying=x)) == 12
    assert total(compute.PermutationIterator(values=x, indices=x[3:])) == 12
    assert total(compute.CacheModifiedInputIterator(array=x, modifier="stream")) == 3
    assert total(x, compute.TransformOutputIterator(out, kinds.NEGATE, output_value_type=types.int32)) == -3

    call = {"d_in": x, "d_out": out, "op": compute.OpKind.MAXIMUM, "h_init": zero}
    reducer = algorithms.make_reduce_into(**call, determinism=determinism.Determinism.RUN_TO_RUN)
    reducer(temp_storage=xp.empty(reducer(temp_storage=None, num_items=6, **call), "u1"), num_items=6, **call)
    same(out, [5])
    for end, reduce in enumerate([compute.segmented_reduce, None], start=3):
        call |= {"start_offsets_in": x[:1], "end_offsets_in": x[end:]}
        if reduce:
            reduce(num_segments=1, **call)
        else:
            compute.make_segmented_reduce(**call)(temp_storage=xp.empty(1, "u1"), num_segments=1, **call)
        same(out, [end - 1])

    numbers = [types.boolean, types.int8, types.int16, types.int64, types.uint8, types.uint16, types.uint32]
    numbers += [types.uint64, types.float16, types.float32, types.float64]
    assert [each.itemsize for each in numbers] == [1, 1, 2, 8, 1, 2, 4, 8, 2, 4, 8]
    pair = struct.gpu_struct({"a": np.int32, "b": np.int32})
    assert pair.dtype == types.struct({"a": types.int32, "b": types.int32}) and pair(1, b=2).b == 2
    assert raises(ValueError, lambda: op.RawOp(ltoir=b"", name="not a name", state=b"", state_alignment=1))
    zipped, discarded = compute.ZipIterator(x, x), compute.DiscardIterator()
    if xp is not np and find_spec("numba_cuda"):
        assert total(compute.TransformIterator(zipped, lambda both: both[0] * both[1])) == 5
        assert total(x, discarded) == 5
    compute.clear_all_caches()


def use_dask():
    import dask.array
    import distributed
    from streampol import dask as exact

    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        client.register_plugin(exact.ScopePlugin())  # Dask reads `idempotent`, and calls `setup`.
        x = dask.array.from_array(X, chunks=1)
        same(exact.sum(x, axis=0, dtype="f8", keepdims=False, skip_nan=False).compute(), [9, 15])
        same(exact.mean(array=x).compute(), 4)
        client.unregister_worker_plugin(exact.ScopePlugin.name)  # It calls `teardown`.


def use_mpi():
    from streampol import mpi

    sums = sp.Accumulator()
    sums.add(X)
    same(mpi.allreduce(accumulator=sums, comm=None).result(), 24)


if __name__ == "__main__":
    use_settings()
    use_streams()
    use_scopes()
    for library in [np, __import__("cupy")] if HAS_GPU and find_spec("cupy") else [np]:
        use_reductions(library)
        use_accumulators(library)
        use_compute(library)
    if find_spec("distributed"):
        use_dask()
    if find_spec("mpi4py") and shutil.which("mpiexec"):
        use_mpi()
    use_a_framework()
    print("passed")
