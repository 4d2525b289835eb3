"""PyTorch's accumulating scatters, on streampol.

Each function takes the arguments of an in-place op. It gives a function that updates a tensor like `target`,
or None for a call that PyTorch should keep: one that is wrong, or that it does quicker and with the same
bits.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._transforms.kit import widen
from ._scattering import count_by, lines_of, reduce_by, varying_dims

Update = Callable[[Tensor], object]

# On the CPU, PyTorch's own scatters add in a fixed order and are about as quick, all but `index_put_`.
_DEVICE = "cuda"
_FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64, torch.complex64, torch.complex128)
_INDICES = (torch.int64, torch.int32)
_OPS = {"sum": "sum", "mean": "sum", "prod": "prod", "amax": "max", "amin": "min"}
# Below this many items, the time of a call counts for more than that of its kernels.
_FEW_ITEMS = 2**18
# A reduction writes every place of the target. That does not pay if few of them get an item.
_MOST_PLACES_FOR_AN_ITEM = 8


def _are_plain(target: Tensor, index: Tensor, source: Tensor) -> bool:
    """Sums of integers have the same bits in any order."""
    return (
        target.device.type == _DEVICE
        and target.dtype == source.dtype
        and target.dtype in _FLOATS
        and index.dtype in _INDICES
        and target.device == index.device == source.device
        and target.numel() > 0
        and index.numel() > 0
        and source.numel() > 0
    )


def _is_sparse(target: Tensor, items: int) -> bool:
    return target.numel() > max(_MOST_PLACES_FOR_AN_ITEM * items, _FEW_ITEMS)  # type: ignore[no-any-return]


def _reduce_into(
    dim: int, index: Tensor, source: Tensor, reduce: str, includes_self: bool, target: Tensor
) -> None:
    size, op = target.shape[dim], _OPS[reduce]
    wide = target.dtype if op in ("max", "min") else torch.promote_types(target.dtype, torch.float32)
    # Adding -0.0 changes nothing, not even a zero's sign.
    results = reduce_by(source, index, dim, size, op, dtype=wide, fill=-0.0 if op == "sum" else None)
    join = {"sum": torch.add, "prod": torch.mul, "max": torch.maximum, "min": torch.minimum}[op]
    if includes_self and reduce != "mean":
        join(target, results, out=target)
        return
    counts = count_by(source, index, dim, size)
    if reduce == "mean":
        results = (results + target) / (counts + 1) if includes_self else results / counts
    target.copy_(results.where(counts > 0, target))


def _add_by_sorting(dim: int, index: Tensor, source: Tensor, target: Tensor) -> None:
    """On a GPU, `index_put_` adds in a fixed order, and touches only the places that get an item."""
    if varying_dims(index, dim):
        lines = [
            widen(torch.arange(n, device=index.device), index.ndim - d) for d, n in enumerate(index.shape)
        ]
        before, after = lines[:dim], lines[dim + 1 :]
    else:
        before, index, after = [None] * dim, lines_of(index, dim), []
    index = index.where(index >= 0, target.shape[dim])  # It would take a negative one to count from the end.
    torch.ops.aten.index_put_(target, [*before, index, *after], source, True)


def _scatter(
    target: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, includes_self: bool
) -> Update | None:
    """The index has the source's shape, and that is the target's apart from `dim`."""
    is_extreme = reduce in ("amax", "amin")
    if reduce not in _OPS or index.shape[dim] == 1 or (is_extreme and target.is_complex()):
        return None
    is_sparse = _is_sparse(target, source.numel())
    if is_extreme and (is_sparse or source.numel() < _FEW_ITEMS):  # Those have the same bits in any order.
        return None
    if is_sparse and reduce == "sum" and includes_self:
        return functools.partial(_add_by_sorting, dim, index, source)
    return functools.partial(_reduce_into, dim, index, source, reduce, includes_self)


def index_reduce(
    target: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Update | None:
    return None if reduce == "sum" else _by_rows(target, dim, index, source, reduce, include_self)


def index_add(target: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Update | None:
    if isinstance(alpha, complex) and not source.is_complex():
        return None
    return _by_rows(target, dim, index, source if alpha == 1 else source * alpha, "sum", True)


def _by_rows(
    target: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, includes_self: bool
) -> Update | None:
    if not (_are_plain(target, index, source) and index.ndim == 1 and -target.ndim <= dim < target.ndim):
        return None
    dim %= target.ndim
    if source.shape != (*target.shape[:dim], len(index), *target.shape[dim + 1 :]):
        return None
    index = widen(index, target.ndim - dim).expand(source.shape)
    return _scatter(target, dim, index, source, reduce, includes_self)


def scatter_add(target: Tensor, dim: int, index: Tensor, source: Tensor) -> Update | None:
    return scatter_reduce(target, dim, index, source, "sum")


def scatter_reduce(
    target: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Update | None:
    ndim = target.ndim
    if not (_are_plain(target, index, source) and ndim == index.ndim == source.ndim and -ndim <= dim < ndim):
        return None
    dim %= ndim
    if any(n > source.shape[d] or (d != dim and n > target.shape[d]) for d, n in enumerate(index.shape)):
        return None
    # The index may cover only a corner of the other two.
    corner = tuple(slice(None if d == dim else n) for d, n in enumerate(index.shape))
    update = _scatter(
        target[corner], dim, index, source[tuple(map(slice, index.shape))], reduce, include_self
    )
    return None if update is None else lambda target: update(target[corner])


def index_put(
    target: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    _unsafe: bool = False,
) -> Update | None:
    """On a GPU, PyTorch's own is slow where many items meet. On the CPU its bits vary."""
    given = [(dim, each) for dim, each in enumerate(indices) if each is not None]
    if not accumulate or not given or len(indices) > target.ndim:
        return None
    dim, index = given[0]
    if target.device.type != _DEVICE:
        return _put_on_cpu(target, indices, values)
    if len(given) > 1 or not _are_plain(target, index, values):
        return None
    before, size, after = target.shape[:dim], target.shape[dim], target.shape[dim + 1 :]
    shape = (*before, *index.shape, *after)
    if not _broadcasts(values, shape) or _is_sparse(target, math.prod(shape)):
        return None
    source = values.expand(shape).reshape(*before, index.numel(), *after)
    index = widen(index.where(index >= 0, index + size).reshape(-1), len(after) + 1).expand(source.shape)
    return functools.partial(_reduce_into, dim, index, source, "sum", True)


def _put_on_cpu(target: Tensor, indices: Sequence[Tensor | None], values: Tensor) -> Update | None:
    """Only float32 is added atomically there. `index_add_` takes its place, by rows or else by items."""
    if not (target.dtype == values.dtype == torch.float32 and values.is_cpu and torch.get_num_threads() > 1):
        return None
    is_by_rows = all(each is not None and each.dtype in _INDICES for each in indices)
    shape = target.shape[: len(indices) if is_by_rows else None]
    rest = target.shape[len(shape) :]
    # Each axis's share of a place is broadcast, so that nothing here is as large as the target.
    shares = [
        widen(torch.arange(n) * math.prod(shape[d + 1 :]), len(shape) - d).expand(shape)
        for d, n in enumerate(shape)
    ]
    places = functools.reduce(torch.add, [torch.ops.aten.index(each, indices) for each in shares])
    if not _broadcasts(values, (*places.shape, *rest)):
        return None
    rows = values.expand((*places.shape, *rest)).reshape(places.numel(), *rest)

    def update(target: Tensor) -> None:
        flat = target.reshape(math.prod(shape), *rest).index_add_(0, places.flatten(), rows)
        if flat.data_ptr() != target.data_ptr():  # It had to be copied.
            target.copy_(flat.view(target.shape))

    return update


def _broadcasts(values: Tensor, shape: Sequence[int]) -> bool:
    pairs = zip(reversed(values.shape), reversed(shape), strict=False)
    return values.ndim <= len(shape) and all(own in (1, wanted) for own, wanted in pairs)
