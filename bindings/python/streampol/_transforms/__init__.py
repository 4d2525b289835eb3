"""A reduction as a function of PyTorch and JAX. Its derivatives and its batching are written once."""

from typing import Any


def operations_of(library: str) -> Any:
    """The module that records a call for that library, which it imports."""
    if library == "jax":
        from . import jax_ops

        return jax_ops
    from . import torch_ops

    return torch_ops
