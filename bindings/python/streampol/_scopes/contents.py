"""Finds all that a value holds, and the objects that own its arrays' memory."""

import gc
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from .._core.cache import Cache
from .._native import walk

# These lead to the whole program, as classes do.
_WAYS_OUT = (types.CodeType, types.FrameType, types.ModuleType)
_SPARSE_PARTS = {
    "torch.sparse_coo": ("_indices", "_values"),
    **dict.fromkeys(("torch.sparse_csr", "torch.sparse_bsr"), ("crow_indices", "col_indices", "values")),
    **dict.fromkeys(("torch.sparse_csc", "torch.sparse_bsc"), ("ccol_indices", "row_indices", "values")),
}


def _parts_of_function(function: Any) -> Sequence[object]:
    return function.__closure__, function.__defaults__, function.__kwdefaults__  # Not its globals.


def _parts_of_generator(generator: Any) -> Sequence[object]:
    """Python 3.10 keeps its variables in a frame."""
    parts = gc.get_referents(generator)
    for frame in [each for each in parts if isinstance(each, types.FrameType)]:
        held = gc.get_referents(frame)
        parts += [each for each in held if each is not frame.f_globals and each is not frame.f_builtins]
    return parts


def _parts_of_tensor(tensor: Any) -> Sequence[object]:
    parts = gc.get_referents(tensor)
    if tensor.is_leaf or tensor.retains_grad:
        parts.append(tensor.grad)
    try:
        parts.append(tensor.untyped_storage())
    except (RuntimeError, ValueError):  # It is sparse, has no storage of its own, or is lazy.
        parts += [getattr(tensor.data, name)() for name in _SPARSE_PARTS.get(str(tensor.layout), ())]
    return parts


def _parts_of_numpy_array(array: Any) -> Sequence[object]:
    return array.ravel().tolist() if array.dtype.hasobject else ()


def _is_kind(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def _find_parts(kind: type) -> Callable[[Any], Sequence[object]] | None:
    if issubclass(kind, _WAYS_OUT):
        return lambda _: ()
    if kind is types.FunctionType:
        return _parts_of_function
    if kind in (types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType):
        return _parts_of_generator
    if _is_kind(kind, "torch", "Tensor"):
        return _parts_of_tensor
    return _parts_of_numpy_array if _is_kind(kind, "numpy", "ndarray") else None


_parts = Cache(_find_parts)


def contents_of(value: object) -> list[object]:
    """`value` and all that it holds, at any depth, but not by way of a class or a module."""
    return walk(value, _parts)


def _find_owner_test(kind: type) -> Callable[[Any], bool] | None:
    if _is_kind(kind, "torch", "UntypedStorage"):
        return lambda storage: bool(storage.device.type == "cuda")
    if hasattr(kind, "__cuda_array_interface__") and not _is_kind(kind, "torch", "Tensor"):
        return lambda array: getattr(array, "base", None) is None
    return None


_owner_tests = Cache(_find_owner_test)


def memory_owners_in(value: object) -> list[Any]:
    """The objects in `value` whose end frees GPU memory: PyTorch's storages, and arrays that are no views."""
    return [each for each in contents_of(value) if (owns := _owner_tests[type(each)]) and owns(each)]
