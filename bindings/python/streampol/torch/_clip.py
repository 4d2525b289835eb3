"""Gradient clipping with one reduction for all the tensors."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import torch

from .._calls.reduce import reduce

_NORMS = {1.0: "norm1", 2.0: "norm2", math.inf: "absmax"}
_PARTS = {torch.complex64: torch.float32, torch.complex128: torch.float64}


def clip_grad_norm_(
    parameters: torch.Tensor | Iterable[torch.Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> torch.Tensor:
    """Scales the gradients down so that their norm is at most `max_norm`, and returns the norm that they had.

    It is `torch.nn.utils.clip_grad_norm_`, which it calls for norms other than 1, 2 and inf, and for sharded
    or sparse gradients. Only `error_if_nonfinite` waits for the GPU.
    """
    tensors = [parameters] if isinstance(parameters, torch.Tensor) else list(parameters)
    groups: dict[tuple[Any, Any], list[torch.Tensor]] = {}
    is_served = float(norm_type) in _NORMS
    for tensor in tensors:
        if (grad := tensor.grad) is not None:
            groups.setdefault((grad.device, grad.dtype), []).append(grad)
            is_served &= type(grad) is torch.Tensor and grad.layout is torch.strided
    if not (is_served and groups and all(device.type in ("cpu", "cuda") for device, _ in groups)):
        return torch.nn.utils.clip_grad_norm_(tensors, max_norm, norm_type, error_if_nonfinite, foreach)

    op, first_device = _NORMS[float(norm_type)], next(iter(groups))[0]
    dtype = functools.reduce(torch.promote_types, [_PARTS.get(dtype, dtype) for _, dtype in groups])
    wide = torch.promote_types(dtype, torch.float32)
    with torch.no_grad():
        norms = [reduce(grads, op, dtype=wide).to(first_device) for grads in groups.values()]
        norm = norms[0] if len(norms) == 1 else reduce(norms, op)
        if error_if_nonfinite and not norm.isfinite():
            raise RuntimeError(
                f"the gradients' norm of order {norm_type} is non-finite, so they cannot be clipped"
            )
        scale = (float(max_norm) / (norm + 1e-6)).clamp_(max=1.0)
        for (device, own), grads in groups.items():
            # With a scale of another type, PyTorch would launch a kernel for each tensor.
            torch._foreach_mul_(grads, scale.to(device, own))
    return norm.to(dtype)
