"""Puts streampol under PyTorch's accumulating scatters.

The kernels stand at a dispatch key that these ops otherwise skip, below autograd and the tracers and just
above PyTorch's own kernels. They stay there once they are in, since another thread may be inside one.
"""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

import torch

from .._core.uncompiled import uncompiled
from .._transforms.torch_ops import copy_rows
from . import _updates

_KEY = torch._C.DispatchKey.BackendSelect
_PLAIN = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA)
# The first name is the op that works in place.
_PLANS: dict[tuple[str, ...], Callable[..., _updates.Update | None]] = {
    ("index_add_", "index_add", "index_add.out"): _updates.index_add,
    ("index_reduce_", "index_reduce", "index_reduce.out"): _updates.index_reduce,
    ("scatter_add_", "scatter_add", "scatter_add.out"): _updates.scatter_add,
    ("scatter_reduce_.two", "scatter_reduce.two", "scatter_reduce.two_out"): _updates.scatter_reduce,
    ("_index_put_impl_",): _updates.index_put,
}

_lock = threading.Lock()
_library: Any = None
_users = 0


def _shares_memory(target: torch.Tensor, others: Any) -> bool:
    """PyTorch refuses some of these calls."""
    address = target.untyped_storage().data_ptr()
    return any(
        stride == 0 and extent > 1 for stride, extent in zip(target.stride(), target.shape, strict=True)
    ) or any(
        isinstance(each, torch.Tensor) and each.untyped_storage().data_ptr() == address for each in others
    )


def _server(is_in_place: bool, plan: Callable[..., _updates.Update | None]) -> Callable[..., Any]:
    def serve(target: Any, *arguments: Any, out: Any = None, **options: Any) -> Any:
        if out is not None and (out.shape, out.dtype, out.device) != (
            target.shape,
            target.dtype,
            target.device,
        ):
            result = (
                serve(target, *arguments, **options)
                if out.numel() == 0 and out.dtype == target.dtype
                else None
            )
            return None if result is None else out.resize_(result.shape).copy_(result)
        if (is_in_place and _shares_memory(target, arguments)) or not (
            update := plan(target, *arguments, **options)
        ):
            return None
        result = target if is_in_place else target.clone(memory_format=torch.contiguous_format)
        update(result)
        return result if out is None else out.copy_(result)

    return serve


def _kernel(name: str, serve: Callable[..., Any]) -> Callable[..., Any]:
    """`serve` gives None for a call that PyTorch should keep."""
    packet, _, overload = name.partition(".")
    op = getattr(getattr(torch.ops.aten, packet), overload or "default")

    @uncompiled  # Or a compiled function that runs the op eagerly would compile this too.
    def kernel(keys: Any, *arguments: Any, **options: Any) -> Any:
        keys = keys.remove(_KEY)
        if _users and keys.highestPriorityTypeId() in _PLAIN:
            with torch.no_grad():
                if (result := serve(*arguments, **options)) is not None:
                    return result
        return op.redispatch(keys, *arguments, **options)

    return kernel


def _index_select(source: torch.Tensor, dim: int, index: torch.Tensor) -> Any:
    """Its bits never vary, but a graph layer spends much of its time there."""
    is_served = dim in (0, -source.ndim) and index.dtype in (torch.int32, torch.int64)
    return copy_rows(source, index) if is_served else None


def _add_users(count: int) -> None:
    global _library, _users
    if _library is None:
        _library = torch.library.Library("aten", "IMPL")
        for names, plan in _PLANS.items():
            for name in names:
                _library.impl(
                    name, _kernel(name, _server(name == names[0], plan)), _KEY.name, with_keyset=True
                )
        _library.impl("index_select", _kernel("index_select", _index_select), _KEY.name, with_keyset=True)
    _users += count


class accelerate(contextlib.ContextDecorator):
    """Gives PyTorch's accumulating scatters, and so the backward of indexing, the same bits on every run.

    Use it in a `with` block or as a decorator, or call `enable()`. It holds for all threads, autograd's too,
    for as long as any of them wants it.
    """

    _is_enabled = False  # for the process

    def enable(self) -> "accelerate":
        """Until `disable()`, of this object or another."""
        with _lock:
            _add_users(not accelerate._is_enabled)
            accelerate._is_enabled = True
        return self

    def disable(self) -> None:
        """Undoes `enable()`. A `with` block that is open still holds."""
        with _lock:
            _add_users(-accelerate._is_enabled)
            accelerate._is_enabled = False

    def __enter__(self) -> "accelerate":
        with _lock:
            _add_users(1)
        return self

    def __exit__(self, *_: object) -> None:
        with _lock:
            _add_users(-1)
