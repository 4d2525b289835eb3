"""What the functions of `scatter` compute, as ops that TorchScript and `torch.compile` need not read."""

import math
from typing import Any

import torch
from torch import Tensor

from .._transforms.kit import widen
from .._transforms.reduction import NEEDS, SOFTMAXES, with_extent
from .._transforms.torch_ops import LIBRARY
from ._scattering import count_by, gather_by, reduce_by


def largest(values: Tensor, argument: str) -> int:
    """For the size of a result, which the caller could have given as `argument`."""
    if torch.compiler.is_dynamo_compiling():
        torch._dynamo.graph_break(msg=NEEDS + argument)
    elif isinstance(values, torch._subclasses.FakeTensor) or torch._C._functorch.is_batchedtensor(values):
        raise ValueError(NEEDS + argument)
    return int(values.max())


def _aligned(index: Tensor, src: Tensor, dim: int, extent: Any) -> Tensor:
    """With the dimensions of `src`, and `extent` along `dim`."""
    if index.ndim > src.ndim:
        raise ValueError(f"the index has {index.ndim} dimensions, and src only {src.ndim}")
    index = widen(index[(None,) * dim] if index.ndim == 1 else index, src.ndim)
    index.expand(with_extent(src.shape, dim, extent))  # It raises unless the index broadcasts.
    return index.expand(with_extent(index.shape, dim, extent))


def _own(result: Tensor) -> Tensor:
    """Its backward reads it, and a caller of torch_scatter may change it in place."""
    return result.clone() if result.requires_grad else result


class _Scatter:
    """Each method is an op. `start` is None, or what the caller's output held."""

    def __init__(self, src: Tensor, index: Tensor, dim: int, size: Any, start: Tensor | None) -> None:
        self.src, self.dim, self.size, self.start = src, dim, size, start
        self.index = _aligned(index, src, dim, index.shape[-1] if size is None else src.shape[dim])
        self.shape = with_extent(src.shape, dim, max(index.shape[-1] - 1, 0) if size is None else size)
        if start is not None and (start.shape != self.shape or start.dtype != src.dtype):
            raise ValueError(
                f"out must be of {src.dtype} and the shape {self.shape}, "
                f"not {start.dtype} and {tuple(start.shape)}"
            )

    def _reduce(self, op: str, empty: float, **options: Any) -> Tensor:
        """`empty` is the result of no items."""
        if self.src.numel() == 0 or math.prod(self.shape) == 0 == self.index.shape[self.dim]:
            zero = self.src.sum(dtype=self.src.dtype)  # It keeps the result in autograd's graph.
            zero = zero.long() if op.startswith("arg") else zero
            return (
                (zero + empty)
                .to(zero.dtype)
                .expand(self.src.shape if op in SOFTMAXES else self.shape)
                .contiguous()
            )
        return reduce_by(self.src, self.index, self.dim, self.size, op, **options)

    def _count(self) -> Tensor:
        if self.src.numel() == 0:
            return self.index.new_zeros(())
        return count_by(self.src, self.index, self.dim, self.size)

    def _require_floats(self, name: str) -> None:
        if not self.src.is_floating_point():
            raise ValueError(f"{name} takes floats, not {self.src.dtype}")

    def sum(self) -> Tensor:
        sums = self._reduce("any" if self.src.dtype == torch.bool else "sum", 0, dtype=self.src.dtype)
        return sums if self.start is None else sums + self.start

    def mul(self) -> Tensor:
        products = self._reduce("prod", 1, dtype=self.src.dtype)
        return products if self.start is None else products * self.start

    def mean(self, rounding: str = "floor") -> Tensor:
        is_whole = not (self.src.is_floating_point() or self.src.is_complex())
        if self.start is None and not is_whole:
            return self._reduce("mean", 0, fill=0)
        means = self.sum().div(self._count().clamp(min=1), rounding_mode=rounding if is_whole else None)
        return means.to(self.src.dtype)

    def segment_mean(self) -> Tensor:
        return self.mean("trunc")

    def _extreme(self, op: str) -> tuple[Tensor, Tensor]:
        """The first of tied items gets the gradient. One that beats nothing, like NaN, is no result."""
        src, rows = self.src, self.src.shape[self.dim]
        places = self._reduce(op, -1, skip_nan=True)
        values = self._reduce("sum", 0) if src.numel() == 0 else src.gather(self.dim, places.clamp(min=0))
        limits = (torch.finfo if src.is_floating_point() else torch.iinfo)(src.dtype)
        to_beat = (limits.min if op == "argmax" else limits.max) if self.start is None else self.start
        has_won = (places >= 0) & (values > to_beat if op == "argmax" else values < to_beat)
        return values.where(has_won, 0 if self.start is None else self.start), places.where(has_won, rows)

    def min(self) -> tuple[Tensor, Tensor]:
        return self._extreme("argmin")

    def max(self) -> tuple[Tensor, Tensor]:
        return self._extreme("argmax")

    def std(self, ddof: int = 0) -> tuple[Tensor, Tensor]:
        """With a start, the sums of squares that its tensor gets come second."""
        if not self.src.is_floating_point():
            self.src = self.src.to(torch.get_default_dtype())
        dtype, wide = self.src.dtype, torch.promote_types(self.src.dtype, torch.float32)
        count = self._count().to(wide)
        divisor = (count - ddof).clamp(min=1) + 1e-6
        if self.start is None:
            results = (self._reduce("std", 0, fill=0, dtype=wide) * (count / divisor).sqrt()).to(dtype)
            return results, count
        squares = self._reduce("var", 0, fill=0, dtype=wide) * count + self.start
        return (squares / divisor).sqrt().to(dtype), squares

    def unbiased_std(self) -> tuple[Tensor, Tensor]:
        return self.std(1)

    def logsumexp(self) -> Tensor:
        self._require_floats("scatter_logsumexp")
        empty = 0 if self.start is None else -math.inf
        options = {"where": lambda src: src > -math.inf, "fill": empty, "dtype": self.src.dtype}
        results = self._reduce("logsumexp", empty, **options)
        return _own(results) if self.start is None else results.logaddexp(self.start)

    def softmax(self) -> Tensor:
        self._require_floats("scatter_softmax")
        return _own(self._reduce("softmax", 0))

    def log_softmax(self) -> Tensor:
        self._require_floats("scatter_log_softmax")
        return _own(self._reduce("log_softmax", 0))


def _scatter(src: Tensor, index: Tensor, dim: int, size: Any, start: Tensor | None, op: str) -> list[Tensor]:
    if not -src.ndim <= dim < src.ndim:
        raise IndexError(f"dim is {dim}, and src has {src.ndim} dimensions")
    # The caller will overwrite the start, which a backward may need.
    results = getattr(
        _Scatter(src, index, dim % src.ndim, size, None if start is None else start.clone()), op
    )()
    return [each.contiguous() for each in (results if isinstance(results, tuple) else [results])]


def _gather(src: Tensor, index: Tensor, rows: Any, start: Tensor | None) -> Tensor:
    """With `rows`, the index holds offsets."""
    dim, is_inside = index.ndim - 1, None
    if src.numel() == 0:
        shape = with_extent(src.shape, dim, index.shape[-1] if rows is None else rows)
        return src.sum(dtype=src.dtype).expand(shape).contiguous() if start is None else start.clone()
    if rows is not None:
        if index.shape[-1] != src.shape[dim] + 1:
            raise ValueError(f"indptr has {index.shape[-1]} boundaries, and src {src.shape[dim]} segments")
        places = torch.arange(rows, device=src.device).expand(*index.shape[:-1], rows).contiguous()
        segments = torch.searchsorted(index.contiguous(), places, right=True) - 1
        index = segments.clamp(0, src.shape[dim] - 1)
        is_inside = widen(index == segments, src.ndim)
    result = gather_by(src, _aligned(index, src, dim, index.shape[-1]), dim)
    return (
        result if is_inside is None else result.where(is_inside, 0 if start is None else start)
    ).contiguous()


for _schema, _function in [
    ("scatter(Tensor src, Tensor index, int dim, SymInt? size, Tensor? start, str op) -> Tensor[]", _scatter),
    ("gather(Tensor src, Tensor index, SymInt? rows, Tensor? start) -> Tensor", _gather),
]:
    _name = LIBRARY.define(_schema, tags=(torch.Tag.pt2_compliant_tag,))
    for _key in ("CompositeImplicitAutograd", "FuncTorchBatched"):
        LIBRARY.impl(_name, _function, _key)
