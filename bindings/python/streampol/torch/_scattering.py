"""Reductions by an index of any shape, as PyTorch's and torch_scatter's scatters take it."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._calls.groups import Groups
from .._transforms.batching import batched, batched_take
from .._transforms.reduction import Reduction
from .._transforms.torch_ops import KIT, is_exporting, usable_sort

_UNSIGNED = {torch.int64: torch.uint64, torch.int32: torch.uint32}


def take(x: Tensor, index: Tensor | Groups) -> Tensor:
    """`x.index_select(0, index)`, whose gradient has the same bits on every run, also when it is compiled.

    If `index` is a `Groups` with a group for each row of `x`, the backward need not sort it.
    """
    if isinstance(index, Groups):
        index._check_as_index()
    keys = index.keys if isinstance(index, Groups) else index
    if keys.is_floating_point() or keys.is_complex() or keys.dtype == torch.bool:
        raise TypeError(f"the index must be of integers, not {keys.dtype}")
    if keys.ndim != 1 or x.ndim == 0:
        raise ValueError(f"x needs rows and the index one dimension, and they have {x.ndim} and {keys.ndim}")
    if not torch.compiler.is_compiling() and keys.is_inference() and torch.is_grad_enabled():
        return torch.ops.streampol.take(x, keys.clone(), None)  # Autograd would not save it.
    has_sort = isinstance(index, Groups) and index.counts.shape[0] == x.shape[0]
    return torch.ops.streampol.take(x, keys, usable_sort(index._sorted) if has_sort else None)


def varying_dims(index: Tensor, dim: int) -> list[int]:
    """The other dimensions, along which it is not broadcast."""
    # Of the tracers, only torch.compile traces again when the strides change.
    is_compiled = torch._guards.CompileContext.try_get() is not None and not is_exporting()
    knows_strides = is_compiled or (type(index) is Tensor and not torch._C._len_torch_dispatch_stack())
    others = [d for d in range(index.ndim) if d != dim and index.shape[d] != 1]
    return [d for d in others if not knows_strides or index.stride(d) != 0]


def lines_of(index: Tensor, dim: int) -> Tensor:
    """Without the dimensions along which it is broadcast, and with `dim` last."""
    varying = varying_dims(index, dim)
    rest = [d for d in range(index.ndim) if d != dim and d not in varying]
    return index.permute(*rest, *varying, dim)[(0,) * len(rest)]


def _for_each_line(array: Tensor, index: Tensor, dim: int, run: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """`run` gets a batch of arrays with their rows first, and a line of the index for each."""
    sources = [*varying_dims(index, dim), dim]
    places = list(range(len(sources)))
    array = array.movedim(sources, places)
    batch, rest = array.shape[: places[-1]], array.shape[places[-1] :]
    lines = lines_of(index, dim).contiguous().view(math.prod(batch), index.shape[dim])
    result = run(array.reshape(math.prod(batch), *rest), lines)
    return result.reshape(*batch, *result.shape[1:]).movedim(places, sources)


def reduce_by(src: Tensor, index: Tensor, dim: int, size: Any, op: str, **options: Any) -> Tensor:
    """`index` has the dimensions of `src`, which has items. It holds keys, or with no `size`, offsets.

    A negative key is an error, as it is in PyTorch.
    """
    name = "offsets" if size is None else "keys"
    if size is not None:
        if index.dtype not in _UNSIGNED:
            raise TypeError(f"the index must be of int64 or int32, not {index.dtype}")
        is_batched = torch._C._are_functorch_transforms_active()  # vmap has no rule for such a view.
        index = (index.to if is_batched else index.view)(_UNSIGNED[index.dtype])
    mask = options.pop("where", None)
    call = Reduction([src], where=mask and mask(src), ops=[op], num_keys=size, **options)
    if not varying_dims(index, dim):
        return KIT.reduce(call.replace(axis=[dim], **{name: lines_of(index, dim)}))[0]

    def run(arrays: Tensor, lines: Tensor) -> Tensor:
        each = call.replace(inputs=[arrays], where=mask and mask(arrays), **{name: lines})
        return batched(KIT, each, each.map_arrays(lambda _: 0), arrays.shape[0])[0]

    return _for_each_line(src, index, dim, run)


def count_by(src: Tensor, index: Tensor, dim: int, size: Any) -> Tensor:
    """Of each result of `reduce_by`, to which it broadcasts."""
    kept = [*varying_dims(index, dim), dim]
    ones = torch.ones((), device=src.device).expand([n if d in kept else 1 for d, n in enumerate(src.shape)])
    index = index[tuple(slice(None) if d in kept else slice(1) for d in range(index.ndim))]
    return reduce_by(ones, index, dim, size, "count")


def gather_by(src: Tensor, index: Tensor, dim: int) -> Tensor:
    """`src.gather(dim, index)`, for an index that broadcasts."""
    if not varying_dims(index, dim):
        return KIT.take(src.movedim(dim, 0), lines_of(index, dim)).movedim(0, dim)
    return _for_each_line(
        src, index, dim, lambda *arrays: batched_take(KIT, arrays, (0, 0), arrays[0].shape[0])
    )
