"""What a sum of 1000 items costs, which is nearly all the call itself. A pytest-benchmark suite.

A round queues CALLS calls and then waits for them. A library that is missing, or has no GPU, is skipped.
"""

import contextlib
import ctypes
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
import streampol as sp

ITEMS, CALLS, ROUNDS, MANY = 1000, 300, 15, 50
FROM_C = Path(os.environ.get("STREAMPOL_BUILD_DIR", "build"), "benchmarks", "calls", "from_c.so")


class Library(NamedTuple):
    name: str
    array: Callable[[Any], Any]
    item: Callable[[Any], float]
    address: Callable[[Any], int]
    synchronize: Callable[[], object]

    def operands(self):
        """The input, and an output of no dimensions."""
        return self.array(np.ones(ITEMS, "f4")), self.array(np.zeros((), "f4"))


@pytest.fixture(params=["numpy", "cupy", "torch", "numba"])
def library(request):
    name = request.param
    if name == "numpy":
        return Library(name, np.array, float, lambda x: x.ctypes.data, lambda: None)
    if sp.current_stream().device == "cpu":
        pytest.skip("no GPU")
    module = pytest.importorskip("numba.cuda" if name == "numba" else name)
    if name == "cupy":
        return Library(
            name, module.asarray, float, lambda x: x.data.ptr, module.cuda.runtime.deviceSynchronize
        )
    if name == "torch":
        return Library(
            name,
            lambda x: module.from_numpy(x).cuda(),
            float,
            module.Tensor.data_ptr,
            module.cuda.synchronize,
        )
    return Library(
        name,
        module.to_device,
        lambda x: x.copy_to_host().item(),
        lambda x: x.__cuda_array_interface__["data"][0],
        module.synchronize,
    )


@pytest.fixture(params=["default", "stream"])
def stream(request, library):
    return None if request.param == "default" else sp.Stream("cpu" if library.name == "numpy" else "cuda")


@pytest.fixture
def measure(benchmark, library):
    """Times `queue(range(calls))`, and checks that it left the sum in `out`."""

    def run(queue, out, stream=None, total=ITEMS, calls=CALLS):
        def one_round():
            queue(range(calls))
            (stream or library).synchronize()

        library.synchronize()
        benchmark.extra_info["calls"] = calls
        benchmark.pedantic(one_round, rounds=ROUNDS, warmup_rounds=2)
        assert library.item(out) == total

    return run


def test_reduce_into(library, stream, measure):
    x, out = library.operands()

    def queue(calls):
        for _ in calls:
            sp.reduce_into(x, out, stream=stream)

    measure(queue, out, stream)


def test_keywords(library, measure):
    x, out = library.operands()

    def queue(calls):
        for _ in calls:
            sp.reduce_into(d_in=x, d_out=out, op="sum")

    measure(queue, out)


def test_other_arrays_each_call(library, stream, measure):
    pairs = [library.operands() for _ in range(MANY)]

    def queue(calls):
        for _, (x, out) in zip(calls, itertools.cycle(pairs), strict=False):
            sp.reduce_into(x, out, stream=stream)

    measure(queue, pairs[-1][1], stream)


def test_a_list_of_arrays(library, measure):
    inputs, outputs = zip(*(library.operands() for _ in range(MANY)), strict=True)

    def queue(calls):
        for _ in calls:
            sp.reduce_into(inputs, outputs[0])

    measure(queue, outputs[0], total=MANY * ITEMS, calls=CALLS // 10)


def test_prepared(library, stream, measure):
    x, out = library.operands()
    run = sp.prepare(x, out)

    def queue(calls):
        for _ in calls:
            run(stream)

    measure(queue, out, stream)


def test_inside_a_scope(library, measure):
    x, out = library.operands()

    def queue(calls):
        with sp.scope():
            for _ in calls:
                sp.reduce_into(x, out)

    measure(queue, out)


def test_a_scope_for_each_call(library, measure):
    x, out = library.operands()

    def queue(calls):
        for _ in calls:
            with sp.scope():
                sp.reduce_into(x, out)

    measure(queue, out)


@pytest.mark.parametrize("library", ["cupy"], indirect=True)
@pytest.mark.parametrize("package", ["streampol.compute", "cuda.compute"])
def test_compute(library, package, measure):
    compute, zero = pytest.importorskip(package), np.zeros(1, "f4")
    x, out = library.operands()

    def queue(calls):
        for _ in calls:
            compute.reduce_into(d_in=x, d_out=out, num_items=ITEMS, op=compute.OpKind.PLUS, h_init=zero)

    measure(queue, out)


@pytest.mark.parametrize("library", ["numpy", "cupy", "torch"], indirect=True)
def test_own_sum(library, measure):
    x, out = library.operands()
    own_sum = pytest.importorskip(library.name).sum

    def queue(calls):
        for _ in calls:
            own_sum(x, 0, out=out)

    measure(queue, out)


@pytest.mark.parametrize("library", ["numpy", "cupy"], indirect=True)
def test_from_c(library, measure):
    if not FROM_C.exists():
        pytest.skip("needs a build with benchmarks")
    function = ctypes.CDLL(FROM_C).sum_from_c
    function.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int, ctypes.c_int]
    x, out = library.operands()
    where = 1 if library.name == "numpy" else 2
    measure(lambda calls: function(library.address(x), ITEMS, library.address(out), where, len(calls)), out)


@pytest.mark.parametrize("library", ["cupy", "torch"], indirect=True)
@pytest.mark.parametrize("is_scoped", [False, True], ids=["no_scope", "scope"])
def test_in_a_scope_or_not(library, is_scoped, measure):
    x, out = library.operands()

    def queue(calls):
        with sp.scope() if is_scoped else contextlib.nullcontext():
            for _ in calls:
                sp.reduce_into(x, out)

    measure(queue, out)


@pytest.mark.parametrize("library", ["torch"], indirect=True)
@pytest.mark.parametrize("side", ["ours", "peer"])
@pytest.mark.parametrize("spelling", ["axis", "axes", "dtype", "ops", "keys", "list"])
def test_spelling(library, spelling, side, measure):
    """`reduce`, which allocates. A list's peer is our `reduce_into`, and the others' is PyTorch."""
    import torch

    x, out = library.operands()
    row, parts, keys = x[None], list(x.tensor_split(300)), torch.zeros_like(x, dtype=torch.int64)
    ours, peer = {
        "axis": (lambda: sp.reduce(row, axis=1), lambda: row.sum(1)),
        "axes": (lambda: sp.reduce(row, axis=(1,)), lambda: row.sum((1,))),
        "dtype": (lambda: sp.reduce(x, dtype=torch.float64), lambda: x.sum(dtype=torch.float64)),
        "ops": (lambda: sp.reduce(x, ("max", "sum"))[1], lambda: (x.max(), x.sum())[1]),
        "keys": (lambda: sp.reduce(x, keys=keys, num_keys=1), lambda: x.new_zeros(1).index_add_(0, keys, x)),
        "list": (lambda: sp.reduce(parts), lambda: sp.reduce_into(parts, out) or out),
    }[spelling]
    call = ours if side == "ours" else peer

    def queue(calls):
        for _ in calls:
            call()

    measure(queue, call(), calls=CALLS // 10 if spelling == "list" else CALLS)
