"""Reproducible training in PyTorch. Importing this registers the ops that an exported program names."""

from . import scatter
from ._accelerate import accelerate
from ._clip import clip_grad_norm_
from ._scattering import take

__all__ = ["accelerate", "clip_grad_norm_", "scatter", "take"]
