"""Medians and quantiles in plans, on streams and in graphs, and what they refuse."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import download, upload
from support.groups import random_keys
from support.layouts import GuardedOutput
from support.operands import on_device
from support.quantiles import expected, sample


@pytest.mark.parametrize(
    ("op", "options", "error", "words"),
    [
        ("quantile", {"q": 1.0000001}, ValueError, "q must be from 0 to 1, not 1.0000001"),
        ("quantile", {"q": [0.5, -0.1]}, ValueError, "from 0 to 1"),
        ("quantile", {"q": 50}, ValueError, "from 0 to 1"),
        ("quantile", {"q": 10**400}, ValueError, "from 0 to 1"),
        ("quantile", {"q": np.nan}, ValueError, "not nan"),
        ("quantile", {"q": [[0.5]]}, ValueError, "one dimension or none"),
        ("quantile", {"q": np.full((1, 1), 0.5)}, ValueError, "one dimension or none"),
        ("quantile", {"q": "half"}, TypeError, "q must be a number"),
        ("quantile", {"q": [None]}, TypeError, "q must be a number"),
        ("quantile", {"q": np.array(0.5j)}, TypeError, "q must be real"),
        ("quantile", {"q": [0.1, 0.2, 0.3]}, ValueError, "first axis must have the length of q, 3"),
        ("quantile", {"q": [0.1, 0.2]}, ValueError, r"\(\) for each q, where the result has \(2,\)"),
        ("quantile", {"method": "cubic"}, ValueError, "unknown method 'cubic'"),
        ("quantile", {"method": None}, ValueError, "unknown method None"),
        ("quantile", {"exact": True}, ValueError, "quantile cannot be exact"),
        ("median", {"q": 0.5}, ValueError, "q applies to quantile, not to median"),
        ("sum", {"method": "lower"}, ValueError, "method applies to quantile, not to sum"),
        ("median", {"h_init": 1}, ValueError, "median takes no h_init"),
        ("median", {"weights": np.ones(4)}, ValueError, "median takes no weights"),
        ("median", {"ddof": 1}, ValueError, "not to median"),
    ],
)
def test_refusals(xp, op, options, error, words):
    out = GuardedOutput(xp, "f8", (2,))
    with pytest.raises(error, match=words):
        sp.reduce_into(upload(xp, np.ones((4, 2))), out.array, op, axis=0, **on_device(xp, options))
    assert out.is_untouched()


def test_other_refusals():
    x = np.ones(4)
    with pytest.raises(TypeError, match="median takes real types, not complex128"):
        sp.reduce(x + 1j, "median")
    with pytest.raises(TypeError, match="q must be a number"):
        sp.quantile(x, None)
    with pytest.raises(TypeError, match="lose its kind"):
        sp.quantile(x.astype("i4"), 0.5, dtype="i4")
    for arrays in ([x], [x, x]):
        with pytest.raises(ValueError, match="median takes one array, not a list"):
            sp.reduce(arrays, "median")
    with pytest.raises(ValueError, match="a sequence of q cannot be combined with other ops"):
        sp.reduce(x, ("quantile", "sum"), q=[0.5])
    with pytest.raises(ValueError, match="a sequence of q cannot be combined with each"):
        sp.reduce([x, x], "quantile", q=[0.5], each=True)
    with pytest.raises(ValueError, match="overlaps the input"):
        sp.reduce_into(x[1:], x[:2], "quantile", q=[0.1, 0.2])


@pytest.mark.gpu
def test_q_is_refused_on_a_gpu():
    cupy = pytest.importorskip("cupy")
    with pytest.raises(ValueError, match="q must be on the host"):
        sp.quantile(cupy.asarray(np.ones(3)), cupy.asarray(np.zeros(2)))


def test_a_plan_and_a_stream_keep_their_own_q(xp):
    x, out, q = xp.asarray(np.arange(101.0)), xp.asarray(np.zeros(2)), np.array([0.75, 0.25])
    stream = sp.Stream("cpu" if xp is np else "cuda")
    plan = sp.prepare(x, out, "quantile", q=q)
    q[:] = 0
    plan(stream=stream)
    del plan
    stream.synchronize()
    assert download(out).tolist() == [75, 25]


def test_explain_names_the_selection(xp):
    words = sp.explain(upload(xp, np.ones((3, 50))), op="quantile", q=[0.1, 0.9], axis=1)
    assert "quantile of float64" in words
    assert "kernel: selection" in words


@pytest.mark.parametrize("rows", [50, 40_000])
@pytest.mark.parametrize("bad", ["offset", "decrease", "key", "index"])
def test_bad_labels_spoil_every_quantile(xp, bad, rows):
    stream, keys = sp.Stream("cpu" if xp is np else "cuda"), np.arange(rows) % 3
    options = on_device(
        xp,
        {
            "offset": {"offsets": np.array([0, 5, 9, rows + 1])},
            "decrease": {"offsets": np.array([0, rows, 0, rows])},
            "key": {"keys": keys + 1},
            "index": {"keys": keys, "index": np.arange(rows) + 1},
        }[bad],
    )
    x, out = upload(xp, np.ones(rows, "f4")), GuardedOutput(xp, "f4", (11, 3))
    sp.reduce_into(x, out.array, "quantile", q=np.linspace(0, 1, 11), stream=stream, **options)
    with pytest.raises(sp.DeferredError, match=r"offset|key|index"):
        stream.synchronize()
    assert np.isnan(out.read()).all()


@pytest.mark.gpu
@pytest.mark.parametrize(
    "grouping", [{}, {"keys": random_keys(300_000, 40, "zipf"), "num_keys": 40}], ids=len
)
def test_a_graph_selects_anew_at_each_launch(grouping):
    cupy = pytest.importorskip("cupy")
    x, q, stream = cupy.empty(300_000, "f4"), [0.5, 0.1], cupy.cuda.Stream(non_blocking=True)
    keywords = on_device(cupy, grouping)
    out = cupy.empty((2, *([keywords.pop("num_keys")] if grouping else [])), "f8")
    cupy.cuda.runtime.deviceSynchronize()
    stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
    sp.reduce_into(x, out, "quantile", q=q, stream=stream, **keywords)
    graph = stream.end_capture()
    for seed in range(3):
        values = sample("f4", len(x), seed)
        x.set(values)
        cupy.cuda.runtime.deviceSynchronize()
        graph.launch(stream)
        stream.synchronize()
        assert out.get().tolist() == expected(values, q, **grouping).tolist()


@pytest.mark.gpu
def test_large_groups_give_what_their_keys_give():
    cupy = pytest.importorskip("cupy")
    x, keys = sample("f4", 2**22), random_keys(2**22, 5)
    groups = sp.Groups(cupy.asarray(keys), 5)
    assert "after a sort" in sp.explain(cupy.asarray(x), op="median", keys=groups)
    got = sp.reduce(cupy.asarray(x), "median", keys=groups).get()
    assert got.tolist() == [np.median(x[keys == key]) for key in range(5)]
