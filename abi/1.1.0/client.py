"""A program that uses all that 1.1.0 added. It is frozen: each later package must run it as it is."""

from importlib.util import find_spec

import numpy as np
import streampol as sp

HAS_GPU = sp.current_stream().device != "cpu"
X = np.array([[1.0, 2.0], [3.0, -4.0], [5.0, 9.0]])
KEYS, SUMS = [1, 0, 1], [[3, -4], [6, 11]]


def same(result, expected):
    np.testing.assert_allclose(result.tolist(), expected, rtol=1e-6)


def use_operands(xp):
    x, out = xp.asarray(X), xp.zeros((2, 2))
    groups = sp.Groups.from_ids(ids=xp.asarray([1000, -7, 1000]), stream=None)
    assert (groups.keys.tolist(), groups.ids.tolist(), groups.counts.tolist()) == (KEYS, [-7, 1000], [1, 2])
    same(sp.reduce(x, keys=groups), SUMS)
    same(sp.reduce(x.T, axis=1, keys=sp.Groups(keys=groups.keys, num_keys=len(groups), stream=None)).T, SUMS)

    operands = {"keys": groups, "index": xp.asarray([2, 2, 0]), "where": xp.asarray([True, False])}
    weighted = operands | {"weights": xp.asarray([1.0, 2.0, 3.0]), "fill": -1}
    same(sp.reduce(x, **weighted), [[10, -1], [8, -1]])
    sp.prepare(x, out, **weighted)()
    same(out, [[10, -1], [8, -1]])
    sp.reduce_into(x, out, sp.Op.COUNT, **operands)
    same(out, [[1, 0], [2, 0]])
    assert sp.explain(x, **weighted)
    sums = sp.Accumulator((2, 2))
    sums.add(x, **operands)
    same(sums.result(), [[5, 0], [6, 0]])
    same(sp.reduce([x, x[:2]], sp.Op.ABSMAX, each=True), [9, 4])
    same(sp.dot(u=x, v=x, axis=0, exact=True, stream=None), (X * X).sum(0))
    same(sp.softmax(x=x, axis=1, log=True), X - np.logaddexp(*X.T)[:, None])
    same(sp.softmax(x[:, 0] * 0, keys=groups.keys, num_keys=2), [0.5, 1, 0.5])
    same(sp.softmax(x[:, 0] * 0, offsets=xp.asarray([0, 1, 3]), stream=None), [1, 0.5, 0.5])


def use_quantiles(xp):
    x = xp.asarray(X)
    same(sp.reduce(x, sp.Op.MEDIAN), np.median(X))
    same(sp.reduce(x, sp.Op.QUANTILE, q=0.4, method="lower"), 2)
    same(sp.quantile(x=x, q=0.5, keys=xp.asarray(KEYS), num_keys=3, fill=0), [[3, -4], [3, 5.5], [0, 0]])
    for method in ("linear", "lower", "higher", "nearest", "midpoint"):
        options = {"q": [0.1, 0.4], "method": method, "axis": 0, "keepdims": True}
        same(sp.quantile(x, **options, skip_nan=True, dtype="f8"), np.quantile(X, **options))


def use_inputs():
    assert sp.config()["ordering"] == "host"
    same(sp.reduce([1, 2, 3]), 6)
    same(sp.reduce(X.astype(">f8")), 16)
    same(sp.reduce(np.ma.masked_less(X, 0), "min"), 1)
    assert sp.reduce(np.array(["2020-01-02", "2020-01-01"], "M8[D]"), "min") == np.datetime64("2020-01-01")


def use_torch(device):
    import torch
    from streampol.torch import accelerate, clip_grad_norm_, take

    x, keys = torch.tensor(X, device=device, requires_grad=True), torch.tensor(KEYS, device=device)
    sp.reduce(take(x=x, index=keys)).backward()
    same(clip_grad_norm_([x], max_norm=1, norm_type=1, error_if_nonfinite=True, foreach=None), 6)
    same(x.grad * 6, np.array([[1, 1], [2, 2], [0, 0]]) * 6 / (6 + 1e-6))
    with accelerate():
        same(x.new_zeros(2, 2).index_add(0, keys, x), SUMS)
    everywhere = accelerate()
    everywhere.enable()
    everywhere.disable()


def use_scatter(device):
    import torch
    from streampol.torch import scatter as s

    src = torch.tensor([1.0, 2.0, 4.0], device=device)
    index, indptr = torch.tensor([[0, 1, 1], [0, 1, 3]], device=device)
    sums = [s.scatter, s.scatter_add, s.scatter_sum, s.segment_coo, s.segment_add_coo, s.segment_sum_coo]
    for second, by_index, by_indptr in [
        (6, sums, [s.segment_csr, s.segment_add_csr, s.segment_sum_csr]),
        (3, [s.scatter_mean, s.segment_mean_coo], [s.segment_mean_csr]),
        (2, [s.scatter_min, s.segment_min_coo], [s.segment_min_csr]),
        (4, [s.scatter_max, s.segment_max_coo], [s.segment_max_csr]),
        (8, [s.scatter_mul], []),
        (np.logaddexp(2, 4), [s.scatter_logsumexp], []),
    ]:
        results = [each(src=src, index=index, dim_size=2) for each in by_index]
        for result in results + [each(src=src, indptr=indptr) for each in by_indptr]:
            same(result[0] if isinstance(result, tuple) else result, [1, second])
    same(s.scatter_std(src, index, dim=0, unbiased=False).round(decimals=3), [0, 1])
    same(s.scatter_softmax(src * 0, index), [1, 0.5, 0.5])
    same(s.scatter_log_softmax(src * 0, index).exp(), [1, 0.5, 0.5])
    same(s.gather_coo(src[:2], index), [1, 2, 2])
    same(s.gather_csr(src[:2], indptr), [1, 2, 2])


def use_jax():
    import jax
    from streampol.jax import segment_max, segment_min, segment_prod, segment_sum

    x, keys = jax.numpy.asarray(X[:, 0], "float32"), jax.numpy.asarray(KEYS)
    for function, second in [(segment_sum, 6), (segment_prod, 5), (segment_min, 1), (segment_max, 5)]:
        same(function(data=x, segment_ids=keys, num_segments=2), [3, second])
    same(jax.jit(jax.grad(lambda x: sp.reduce(x, "mean")))(x), [1 / 3] * 3)


if __name__ == "__main__":
    use_inputs()
    for library in [np, __import__("cupy")] if HAS_GPU and find_spec("cupy") else [np]:
        use_operands(library)
        use_quantiles(library)
    for device in (["cpu", "cuda"] if HAS_GPU else ["cpu"]) if find_spec("torch") else []:
        use_torch(device)
        use_scatter(device)
    if find_spec("jax"):
        use_jax()
    print("passed")
