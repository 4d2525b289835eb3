"""Every form of a call on one input, and its results by PyTorch's own ops on each result's items."""

import itertools
import math

import numpy as np
import torch

SHAPE = (5, 2, 3)
KEYS = {"keys": [3, -1, 0, 3, 3], "num_keys": 5}
EDGES = {"index": [4, 0, 0, 2, 4, 1, 3], "keys": [1, 1, 3, -1, 0, 1, 3], "num_keys": 4}
# A list is an array. `weights` gives their shape.
FORMS = {
    "whole": {},
    "whole, weights": {"weights": (5, 1, 3), "keepdims": True},
    "num_items": {"num_items": 8},
    "axis": {"axis": 1},
    "axis, where": {"axis": 0, "where": [[True, False, True], [True, True, False]], "fill": 0},
    "axis, weights": {"axis": -1, "weights": (3,)},
    "axes, weights": {"axis": (2, 0), "weights": (3, 5), "keepdims": True},
    "axis, h_init": {"axis": 0, "h_init": 0.5},
    "offsets": {"offsets": [1, 3, 3, 5], "fill": 0},
    "offsets, later axis": {"offsets": [0, 2, 3], "axis": 2, "weights": (3,)},
    "bags": {"index": EDGES["index"], "offsets": [0, 3, 3, 6], "weights": (7,), "fill": 0},
    "keys": {**KEYS, "fill": 0},
    "keys, h_init": {**KEYS, "h_init": 0.5},
    "keys, all weights": {**KEYS, "weights": SHAPE, "fill": 0},
    "keys, column weights": {**KEYS, "weights": (1, 1, 3), "fill": 0},
    "edges": {**EDGES, "fill": 0},
    "edges, weights": {**EDGES, "weights": (7,), "fill": 0},
    "edges, heads": {
        **EDGES,
        "weights": (7, 2, 1),
        "where": [[[True]]] * 4 + [[[False]]] + [[[True]]] * 2,
        "fill": 0,
    },
    "edges, last weights": {**EDGES, "weights": (7, 1, 3), "fill": 0},
    "edges, where": {**EDGES, "weights": (7,), "where": [True, False, True], "fill": 0},
    "edges, later axis": {
        "index": [1, 0, 1],
        "keys": [0, 0, 0],
        "num_keys": 1,
        "axis": 1,
        "weights": (5, 3, 1),
    },
}
WEIGHTED_OPS = ("sum", "mean", "var", "std", "logsumexp")
OPS = (*WEIGHTED_OPS, "prod", "min", "max", "absmax", "norm1", "norm2")
SOFTMAX_FORMS = {
    "whole": {},
    "axes": {"axis": (0, 2)},
    "offsets": {"offsets": [1, 3, 3, 4]},
    "keys": KEYS,
    "keys, later axis": {"keys": [1, -1, 1], "num_keys": 2, "axis": 2},
}


def operands(op, form, dtype="f8", seed=0):
    """The input, and its weights or None, in NumPy."""
    random = np.random.default_rng(seed)
    x = random.normal(size=SHAPE) + (1j * random.normal(size=SHAPE) if dtype[0] == "c" else 0)
    if "weights" not in form or op not in WEIGHTED_OPS:
        return x.astype(dtype), None
    w = random.uniform(0.5, 2, form["weights"])
    return x.astype(dtype), (w * (1 + 2j)).astype(dtype) if op == "sum" and dtype[0] == "c" else w.astype(
        x.astype(dtype).real.dtype
    )


def options_of(form, as_array):
    return {
        name: as_array(each) if isinstance(each, list) else each
        for name, each in form.items()
        if name != "weights"
    }


def _fold(op, x, w):
    if callable(op):
        return op(x)
    if op in ("min", "max"):
        return getattr(x, "a" + op)()
    if op in ("absmax", "norm1", "norm2"):
        return torch.linalg.vector_norm(x, {"absmax": math.inf, "norm1": 1, "norm2": 2}[op])
    if op in ("var", "std"):
        off = x - _fold("mean", x, w)
        var = _fold("mean", (off * off.conj()).real, w)
        return var if op == "var" or len(x) == 1 else var.sqrt()
    if op == "logsumexp":
        return (x + w.log()).logsumexp(0)
    return x.prod() if op == "prod" else (x * w).sum() / (w.sum() if op == "mean" else 1)


def _result_of_each_item(form, shape):
    """Its number, or -1; and the number of results."""
    if "keys" in form or "offsets" in form:
        axis, keys = form.get("axis", 0), form.get("keys")
        count = form.get("num_keys") or len(form["offsets"]) - 1
        if keys is None:
            keys = np.full(shape[axis], -1)
            for key, (begin, end) in enumerate(itertools.pairwise(form["offsets"])):
                keys[begin:end] = key
        results = np.arange(math.prod(shape) // shape[axis] * count).reshape(
            *shape[:axis], count, *shape[axis + 1 :]
        )
        is_kept = np.expand_dims(np.array(keys) >= 0, [d for d in range(3) if d != axis])
        return np.where(is_kept, results.take(keys, axis), -1), results.size
    axes = [axis % 3 for axis in np.atleast_1d(form.get("axis", (0, 1, 2)))]
    kept = [1 if d in axes else n for d, n in enumerate(shape)]
    numbers = np.broadcast_to(np.arange(math.prod(kept)).reshape(kept), shape)
    return np.where(
        np.arange(math.prod(shape)).reshape(shape) < form.get("num_items", math.inf), numbers, -1
    ), math.prod(kept)


def expected(op, form, x, w=None):
    """The results in one line."""
    axes = np.atleast_1d(form.get("axis", 0)).tolist()
    if "index" in form:
        x = x.index_select(axes[0], torch.tensor(form["index"], device=x.device))
    if w is None:
        w = x.real.new_ones(())
    elif w.ndim < 3:
        w = w[(..., *[None] * (3 - w.ndim))].movedim(list(range(w.ndim)), axes)
    numbers, count = _result_of_each_item(form, x.shape)
    numbers = torch.tensor(np.where(form.get("where", True), numbers, -1), device=x.device)
    if op in ("softmax", "log_softmax"):
        results = torch.full_like(x, 0 if op == "softmax" else -math.inf)
        for number in range(count):
            results = results.masked_scatter(numbers == number, getattr(x[numbers == number], op)(0))
        return results.reshape(-1)
    results = []
    for number in range(count):
        items, weights = x[numbers == number], w.expand(x.shape)[numbers == number]
        if "h_init" in form:
            items, weights = (
                torch.cat([items.new_full([1], form["h_init"]), items]),
                torch.cat([weights.new_ones(1), weights]),
            )
        results.append(_fold(op, items, weights) if len(items) else items.sum().real)
    return torch.stack(results)


def cotangent(size, is_complex=False):
    random = np.random.default_rng(1)
    return random.normal(size=size) + (1j * random.normal(size=size) if is_complex else 0)


def derivatives(function, *arrays):
    """The results in one line, the gradients of a loss, and the gradients of those gradients' squares."""
    arrays = [each.detach().requires_grad_() for each in arrays if each is not None]
    results = function(*arrays).reshape(-1)
    mix = torch.tensor(
        cotangent(len(results), results.is_complex()), device=results.device, dtype=results.dtype
    )
    finite = results.where(results.isfinite(), 0)
    first = torch.autograd.grad(((finite * mix).real ** 2).sum(), arrays, create_graph=True)
    second = torch.autograd.grad(sum((each * each.conj()).real.sum() for each in first), arrays)
    return results, first, second
