"""Finds the adapter for an array. A library's file is imported when its first array arrives."""

import importlib

from .._core.cache import Cache
from . import generic
from .adapter import Adapter

# (top-level package, name of an array class or of a base class) -> the adapter's module
_MODULES = {
    ("cupy", "ndarray"): "cupy",
    ("jax", "Array"): "jax",
    ("jax", "Tracer"): "jax",
    ("jaxlib", "ArrayImpl"): "jax",
    ("numba", "DeviceNDArrayBase"): "numba",
    ("numpy", "generic"): "numpy",
    ("numpy", "ndarray"): "numpy",
    ("torch", "Proxy"): "torch",
    ("torch", "Tensor"): "torch",
}


def _find(kind: type) -> Adapter:
    for base in kind.__mro__:
        module = _MODULES.get((str(base.__module__).partition(".")[0], base.__name__))
        if module is not None:
            adapter: Adapter = importlib.import_module(f".{module}", __package__).adapter_for(kind)
            return adapter
    return generic.GenericAdapter()


# By the type of an array. A type that can never be read raises TypeError.
adapters = Cache(_find)
