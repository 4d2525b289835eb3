"""Exact sums of Dask arrays, in this process and on a cluster of worker processes."""

import os
import signal
import sys
import time

import numpy as np
import pytest
import streampol as sp

from support.arrays import download
from support.build import run_python
from support.exact import hard_data, spelled, true_results

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
exact = pytest.importorskip("streampol.dask")


@pytest.fixture(scope="module")
def client():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
        cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=2, dashboard_address=None)
        with cluster, distributed.Client(cluster, set_as_default=False) as connected:
            yield connected


@pytest.mark.parametrize("axis", [None, 0, -1, (2, 0)])
@pytest.mark.parametrize(("op", "dtype"), [("sum", "f8"), ("mean", "f4"), ("mean", "i8"), ("sum", "c8")])
def test_any_chunks_give_the_true_result(xp, op, dtype, axis):
    x = hard_data(dtype, (20, 3, 7), 60)
    for chunks in (-1, (1, 2, 4), ((13, 0, 7), (3,), (7,)), (20, 1, 7)):
        lazy = getattr(exact, op)(da.from_array(xp.asarray(x), chunks), axis)
        result = lazy.compute(scheduler="sync")
        assert isinstance(result, (xp.ndarray, np.generic))
        assert (result.shape, result.dtype) == (lazy.shape, lazy.dtype)
        assert spelled(download(xp.asarray(result))) == spelled(true_results(x, op, lazy.dtype, axis=axis))


@pytest.mark.parametrize("chunks", [-1, 2])
def test_options(chunks):
    x = np.array([[1, np.nan, 2**-30, 2], [complex(1, np.nan), 2j, 4, 1]], "c8")
    lazy = exact.mean(da.from_array(x, chunks), 1, dtype="c16", keepdims=True, skip_nan=True)
    assert lazy.compute().tolist() == [[(3 + 2**-30) / 3], [complex(5 / 3, 2 / 3)]]
    assert exact.sum(da.from_array(np.full(5, 2**62), chunks)).compute() == 2**62
    values = da.from_array(np.arange(6.0), chunks)
    assert exact.mean(values[values > 2]).compute() == 4  # Its chunks have unknown sizes.


def test_it_is_lazy_but_checks_its_arguments():
    def explode(x):
        raise ZeroDivisionError

    array = da.ones((4, 4), chunks=2).map_blocks(explode, meta=np.ones((0, 0)))
    lazy = exact.sum(array, 0)
    with pytest.raises(ZeroDivisionError):
        lazy.compute()
    with pytest.raises(ValueError, match="axis 2"):
        exact.sum(array, 2)
    with pytest.raises(TypeError, match="Dask array"):
        exact.sum(np.ones(3))


@pytest.mark.parametrize(
    ("chunks", "axis"), [((7, 5), None), ((7, 5), 0), ((100, 2), 0), (-1, None), ((1, 5), 1)]
)
def test_chunks_and_states_that_cross_the_wire(client, chunks, axis):
    x = hard_data("f8", (100, 5))
    lazy = exact.mean(da.from_array(x, chunks), axis)
    assert spelled(client.compute(lazy).result()) == spelled(true_results(x, "mean", "f8", axis=axis))


def test_a_worker_is_killed_midway(client, tmp_path):
    x, victim = hard_data("f8", 40_000), tmp_path / "victim"

    def load(chunk, block_id=None):
        if block_id == (20,) and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.01)
        return chunk

    array = da.from_array(x, 1000).map_blocks(load, meta=x[:0])
    assert spelled(client.compute(exact.sum(array)).result()) == spelled(true_results(x, "sum", "f8"))
    assert int(victim.read_text()) != os.getpid()


def test_the_plugin_runs_each_task_in_a_scope_and_waits_for_it(client):
    def in_scope():
        return "innermost scope" in sp.explain()

    def fill_late():
        x = np.zeros(1)
        sp.current_stream("cpu").submit(lambda: (time.sleep(0.3), x.fill(1)))
        return x

    assert not client.submit(in_scope, pure=False).result()
    client.register_plugin(exact.ScopePlugin())
    assert all(client.gather([client.submit(in_scope, pure=False) for _ in range(8)]))
    assert client.submit(fill_late).result() == 1
    assert client.submit(lambda: bool(distributed.get_worker().address)).result()
    with pytest.raises(ZeroDivisionError):
        client.submit(lambda: 1 / 0).result()
    client.unregister_worker_plugin(exact.ScopePlugin.name)
    assert not client.submit(in_scope, pure=False).result()


def test_only_a_cluster_needs_distributed():
    output = run_python("""
        import sys
        sys.modules["distributed"] = None
        import dask.array, streampol.dask
        print(streampol.dask.sum(dask.array.ones(5, chunks=2)).compute())
    """)
    assert output == "5.0\n"


def test_objects_have_no_one_type():
    with pytest.raises(TypeError, match="astype"):
        exact.sum(da.from_array(np.array([2**53 + 1, 2], object), 1))
