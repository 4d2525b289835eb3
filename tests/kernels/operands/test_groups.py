"""`Groups` against `numpy.unique` and `numpy.bincount`, on other streams and in a graph."""

import copy
import gc
import pickle
from pathlib import Path

import numpy as np
import pytest
import streampol as sp
from streampol.testing import delay

from support.arrays import INTEGERS, download, upload
from support.groups import random_keys
from support.layouts import lay_out


def check_ids(xp, ids):
    groups = sp.Groups.from_ids(upload(xp, ids))
    right = np.unique(ids, return_inverse=True, return_counts=True)
    assert len(groups) == len(right[0])
    for got, each in zip((groups.ids, groups.keys, groups.counts), right, strict=True):
        np.testing.assert_array_equal(download(got), each, strict=True)
    return groups


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_ids_of_every_type_with_its_least_and_greatest(xp, dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(1)
    values = rng.integers(limits.min, limits.max, 70, dtype, endpoint=True)
    values[:4] = limits.min, limits.max, 0, ~dtype.type(0)
    check_ids(xp, lay_out(rng.choice(values, 3000), "stepped"))


@pytest.mark.parametrize(
    ("rows", "distinct"), [(0, 1), (1, 1), (5000, 1), (5000, 10**9), (300_000, 1000), (700_000, 10**9)]
)
def test_few_and_many_distinct_ids(xp, rows, distinct):
    ids = np.random.default_rng(rows).integers(0, distinct, rows) * 2**32 - 2**40
    groups = check_ids(xp, ids)
    sums = sp.reduce(upload(xp, np.arange(rows)), keys=groups)
    right = np.bincount(np.unique(ids, return_inverse=True)[1], np.arange(rows))
    np.testing.assert_array_equal(download(sums), right)


@pytest.mark.parametrize(("rows", "num_keys"), [(0, 0), (0, 3), (7, 1), (5000, 40), (5000, 70_000)])
def test_keys_and_counts(xp, rows, num_keys):
    keys = random_keys(rows, num_keys + 1, "zipf") - 1
    groups = sp.Groups(upload(xp, keys), num_keys)
    assert len(groups) == num_keys
    np.testing.assert_array_equal(download(groups.keys), keys, strict=True)
    np.testing.assert_array_equal(download(groups.ids), np.arange(num_keys))
    np.testing.assert_array_equal(download(groups.counts), np.bincount(keys[keys >= 0], minlength=num_keys))
    assert len(sp.Groups(upload(xp, keys))) == keys.max(initial=-1) + 1


def test_the_keys_may_change_afterwards(xp):
    keys = xp.asarray([0, 1, 1])
    groups = sp.Groups(keys, 2)
    keys[...] = 0
    for width in (1, 32):
        assert sp.reduce(xp.asarray(np.ones((3, width))), keys=groups)[:, 0].tolist() == [1, 2]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda groups: pickle.loads(pickle.dumps(groups))])
def test_copies_and_pickles(xp, clone):
    groups = clone(sp.Groups.from_ids(xp.asarray([9, -4, 9])))
    assert (groups.ids.tolist(), groups.counts.tolist()) == ([-4, 9], [1, 2])
    assert sp.reduce(xp.asarray([1, 5, 3]), "max", keys=groups).tolist() == [5, 3]


@pytest.mark.parametrize("clone", [lambda groups: groups, copy.deepcopy])
def test_numbered_ids_are_no_index(xp, clone):
    x, rows, keys = (
        xp.asarray([10, 20, 30, 40]),
        xp.asarray([1, 3, 3, 1]),
        sp.Groups(xp.asarray([0, 0, 1, 1])),
    )
    assert sp.reduce(x, index=clone(sp.Groups(rows)), keys=keys).tolist() == [60, 60]
    for each in (x, x.tolist()) if xp is np else (x,):
        with pytest.raises(ValueError, match="from_ids numbers the ids anew"):
            sp.reduce(each, index=clone(sp.Groups.from_ids(rows)), keys=keys)


def test_a_pickle_of_release_1_1_loads():
    groups = pickle.loads(Path(__file__).with_name("saved").joinpath("groups_1_1.pickle").read_bytes())
    assert (groups.ids.tolist(), groups.counts.tolist()) == ([-4, 9], [1, 2])
    assert sp.reduce(np.array([1, 5, 3]), keys=groups).tolist() == [5, 4]


def test_a_plan_keeps_its_groups(xp):
    x, out = xp.asarray(np.ones((3, 32), "f4")), xp.asarray(np.zeros((2, 32), "f4"))
    plan = sp.prepare(x, out, keys=sp.Groups(xp.asarray([0, 1, 1]), 2))
    gc.collect()
    _reuses_the_memory = [xp.asarray(np.full(n, -1)) for n in range(1, 20)]
    plan()
    assert out[:, 0].tolist() == [1, 2]


def test_a_key_past_num_keys(xp):
    stream = sp.Stream("cpu" if xp is np else "cuda")
    with pytest.raises(ValueError, match=r"keys\[1\] is 2"):
        _kept_until_done = sp.Groups(xp.asarray([0, 2, 1]), 2, stream=stream)
        stream.synchronize()


def test_a_huge_key_names_from_ids(xp):
    with pytest.raises(ValueError, match=r"Groups\.from_ids"):
        sp.Groups(xp.asarray([0, 2**40]))
    with pytest.raises(ValueError, match=r"Groups\.from_ids"):
        sp.reduce(xp.asarray([1.0, 2]), keys=xp.asarray([0, 2**40]))


def test_what_is_not_an_array_of_integers(xp):
    for make in (sp.Groups, sp.Groups.from_ids):
        with pytest.raises(TypeError, match="integers"):
            make(xp.asarray([0.5]))
        with pytest.raises(TypeError, match="set"):
            make({0, 1})
        with pytest.raises(ValueError, match="dimension"):
            make(xp.asarray([[0, 1]]))


@pytest.mark.parametrize("key", [0, 1, 2])
def test_keys_that_were_changed_after_their_sort_write_no_other_memory(key):
    groups = sp.Groups(np.array([0, 1, 1]))
    groups.keys[:] = key
    with pytest.raises(ValueError, match="key"):
        sp.reduce(np.ones(3), "var", keys=groups)


def test_a_call_that_does_not_fit_the_groups(xp):
    groups = sp.Groups(xp.asarray([0, 1, 1]), 2)
    with pytest.raises(ValueError, match="3 keys for the input's 4 rows"):
        sp.reduce(xp.asarray(np.ones(4)), keys=groups)
    with pytest.raises(ValueError, match="num_keys is 5, but the keys were sorted into 2"):
        sp.reduce(xp.asarray(np.ones(3)), keys=groups, num_keys=5)
    with pytest.raises(ValueError, match="shape"):
        sp.reduce_into(xp.asarray(np.ones(3)), xp.asarray(np.ones(5)), keys=groups)


def test_a_host_call_waits_for_a_sort_that_is_queued():
    stream = sp.Stream("cpu")
    delay(stream, 0.1)
    groups = sp.Groups(np.array([0, 1, 1]), 2, stream=stream)
    assert sp.reduce(np.array([1, 5, 3]), "max", keys=groups).tolist() == [1, 5]


@pytest.mark.gpu
@pytest.mark.usefixtures("explicit")
def test_another_stream_waits_for_the_sort_and_the_host_does_not(gpu):
    sorter, user = gpu.side_stream(), gpu.side_stream()
    x, out = gpu.array(np.ones((3000, 32))), gpu.array(np.zeros((2, 32)))
    zeros, keys = gpu.array(np.zeros(3000), "i4"), gpu.array(np.arange(3000) % 3 > 0, "i4")
    # Loading a kernel, or a collection that frees GPU memory, may wait for the held stream.
    _warm = sp.Groups(zeros, 2, stream=sorter)
    sp.reduce_into(x, out, keys=_warm, stream=user)
    gpu.synchronize()
    gc.collect()
    with gpu.held(sorter):
        groups = sp.Groups(keys, 2, stream=sorter)
        sp.reduce_into(x, out, keys=groups, stream=user)
        assert gpu.peek(out) == 3000
    assert gpu.read(user, out) == 1000


@pytest.mark.gpu
@pytest.mark.parametrize("sorts_in_the_graph", [False, True])
def test_a_graph_reads_new_items_and_weights(gpu, sorts_in_the_graph):
    stream, keys = gpu.side_stream(), gpu.array(np.arange(3000) % 3 > 0, "i4")
    x, weights, out = gpu.array(np.ones((5, 32))), gpu.array(np.ones(3000)), gpu.array(np.zeros((2, 32)))
    edges, kept = {"index": gpu.array(np.arange(3000) % 5, "i8"), "weights": weights}, []

    def step():
        if sorts_in_the_graph or not kept:
            kept.append(sp.Groups(keys, 2))
        sp.reduce_into(x, out, keys=kept[-1], **edges)

    with stream:
        step()
        stream.synchronize()
        kept.clear()
        step()
        kept[:] = [] if sorts_in_the_graph else kept
    graph = gpu.capture(stream, step)
    for value in (2, 3):
        gpu.fill(stream, x, value)
        gpu.fill(stream, weights, value)
        graph.launch(stream)
        assert gpu.read(stream, out) == 1000 * value**2


@pytest.mark.gpu
def test_a_graph_cannot_capture_what_waits(gpu):
    stream, ids = gpu.side_stream(), gpu.array([4, 9], "i8")
    with stream:
        sp.Groups.from_ids(ids)  # CuPy's pool then has memory for this stream.

    def refused():
        for make in (sp.Groups, sp.Groups.from_ids):
            with pytest.raises(ValueError, match="a CUDA graph cannot capture it"):
                make(ids)

    gpu.capture(stream, refused)
