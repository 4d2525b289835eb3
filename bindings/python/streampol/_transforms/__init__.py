"""A reduction as a function of PyTorch and JAX. Its derivatives and its batching are written once, for both."""

from typing import Any


def operations_of(library: str) -> Any:
    """The module with that library's `record`, `make_groups` and `as_array`. Only this imports the library."""
    if library == "jax":
        from . import jax_ops

        return jax_ops
    from . import torch_ops

    return torch_ops
