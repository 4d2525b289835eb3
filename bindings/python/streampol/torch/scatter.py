"""The functions of torch_scatter, with the same bits on every run.

Write `import streampol.torch.scatter as torch_scatter`, and keep the code.
"""

import torch
from torch import Tensor

from ._scatter_ops import largest

__all__ = [
    "gather_coo",
    "gather_csr",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]


def _largest(values: Tensor, argument: str) -> int:
    if torch.jit.is_scripting():
        return int(values.max())
    return largest(values, argument)


def _by_keys(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, op: str
) -> list[Tensor]:
    if out is not None:
        size = out.size(dim)
    elif dim_size is not None:
        size = dim_size
    else:
        size = _largest(index, "dim_size") + 1 if index.numel() > 0 else 0
    return torch.ops.streampol.scatter(src, index, dim, size, out, op)  # type: ignore[no-any-return]


def _by_offsets(src: Tensor, indptr: Tensor, op: str) -> list[Tensor]:
    return torch.ops.streampol.scatter(src, indptr, indptr.dim() - 1, None, None, op)  # type: ignore[no-any-return]


def _into(out: Tensor | None, result: Tensor) -> Tensor:
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"out must have the shape {list(result.shape)}, not {list(out.shape)}")
    return out.copy_(result)


def _op_named(reduce: str, mean: str) -> str:
    if reduce not in ["sum", "add", "mul", "mean", "min", "max"]:
        raise ValueError(f"reduce must be sum, add, mul, mean, min or max, not {reduce}")
    return "sum" if reduce == "add" else mean if reduce == "mean" else reduce


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces each item of `src` into the place along `dim` that `index` names. A place with no items gets 0.

    Args:
        index: Of int64 or int32. It has one dimension, along `dim`, or broadcasts to `src` from its first.
        out: Its values join the results, and it gets them.
        dim_size: The result's extent along `dim`. Without it or `out`, the call waits to find it.
        reduce: "sum", "add", "mul", "mean", "min" or "max".
    """
    return _into(out, _by_keys(src, index, dim, out, dim_size, _op_named(reduce, "mean"))[0])


def scatter_sum(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter` with a sum."""
    return scatter(src, index, dim, out, dim_size, "sum")


def scatter_mul(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter` with a product. A place with no items gets 1."""
    return scatter(src, index, dim, out, dim_size, "mul")


def scatter_mean(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter` with a mean, which for integers is rounded down."""
    return scatter(src, index, dim, out, dim_size, "mean")


scatter_add = scatter_sum


def scatter_min(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """The least items and their places, which are `src.size(dim)` where there is none."""
    results = _by_keys(src, index, dim, out, dim_size, "min")
    return _into(out, results[0]), results[1]


def scatter_max(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """The greatest items and their places, which are `src.size(dim)` where there is none."""
    results = _by_keys(src, index, dim, out, dim_size, "max")
    return _into(out, results[0]), results[1]


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """Standard deviations, in a new tensor. The squared deviations are added to `out`, and count with it."""
    results = _by_keys(src, index, dim, out, dim_size, "unbiased_std" if unbiased else "std")
    _into(out, results[1])
    return results[0]


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """`scatter` with a logsumexp. It needs no `eps`, and ignores it."""
    return _into(out, _by_keys(src, index, dim, out, dim_size, "logsumexp")[0])


def scatter_softmax(src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None) -> Tensor:
    """The softmax of each item among those with its index."""
    return _by_keys(src, index, dim, None, dim_size, "softmax")[0]


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of `scatter_softmax`. It needs no `eps`, and ignores it."""
    return _by_keys(src, index, dim, None, dim_size, "log_softmax")[0]


def segment_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """`scatter` along the last dimension of `index`. A mean of integers is rounded towards zero."""
    return _into(
        out, _by_keys(src, index, index.dim() - 1, out, dim_size, _op_named(reduce, "segment_mean"))[0]
    )


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`segment_coo` with a sum."""
    return segment_coo(src, index, out, dim_size, "sum")


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`segment_coo` with a mean."""
    return segment_coo(src, index, out, dim_size, "mean")


segment_add_coo = segment_sum_coo


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`scatter_min` along the last dimension of `index`."""
    return scatter_min(src, index, index.dim() - 1, out, dim_size)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`scatter_max` along the last dimension of `index`."""
    return scatter_max(src, index, index.dim() - 1, out, dim_size)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """The rows of `src` that `index` names, along its last dimension."""
    return _into(out, torch.ops.streampol.gather(src, index, None, None))


def segment_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum") -> Tensor:
    """Reduces the segments whose boundaries `indptr` has along its last dimension. It overwrites `out`."""
    return _into(out, _by_offsets(src, indptr, _op_named(reduce, "segment_mean"))[0])


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """`segment_csr` with a sum."""
    return segment_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """`segment_csr` with a mean."""
    return segment_csr(src, indptr, out, "mean")


segment_add_csr = segment_sum_csr


def segment_min_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each segment's least item and its place, as for `scatter_min`."""
    results = _by_offsets(src, indptr, "min")
    return _into(out, results[0]), results[1]


def segment_max_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each segment's greatest item and its place, as for `scatter_max`."""
    results = _by_offsets(src, indptr, "max")
    return _into(out, results[0]), results[1]


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Repeats each row of `src` over its segment. Without `out`, it waits to read the last boundary."""
    if out is not None:
        rows = out.size(indptr.dim() - 1)
    else:
        rows = _largest(indptr, "out") if src.numel() > 0 else 0
    return _into(out, torch.ops.streampol.gather(src, indptr, rows, out))
