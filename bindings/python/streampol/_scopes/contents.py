"""Finds all that a value holds, and the objects that own its arrays' memory."""

import gc
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from .._operands import Cache

_SCALARS = frozenset({bool, bytes, complex, float, int, str, types.NoneType})
# These lead to the whole program.
_WAYS_OUT = (type, types.CodeType, types.FrameType, types.ModuleType)


def _parts_of_function(function: Any) -> Sequence[object]:
    return function.__closure__, function.__defaults__, function.__kwdefaults__  # Not its globals.


def _parts_of_tensor(tensor: Any) -> Sequence[object]:
    parts = [vars(tensor), tensor.grad if tensor.is_leaf else None]
    if tensor.is_sparse:
        return *parts, tensor._indices(), tensor._values()
    if tensor.is_sparse_csr:
        return *parts, tensor.crow_indices(), tensor.col_indices(), tensor.values()
    try:
        return *parts, tensor.untyped_storage()
    except RuntimeError:  # It has no storage of its own.
        return parts


def _parts_of_numpy_array(array: Any) -> Sequence[object]:
    return array.ravel().tolist() if array.dtype.hasobject else ()


def _is_kind(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def _find_parts(kind: type) -> Callable[[Any], Sequence[object]] | None:
    if kind in _SCALARS or issubclass(kind, _WAYS_OUT):
        return None
    if kind is types.FunctionType:
        return _parts_of_function
    if _is_kind(kind, "torch", "Tensor"):
        return _parts_of_tensor
    return _parts_of_numpy_array if _is_kind(kind, "numpy", "ndarray") else gc.get_referents


_parts = Cache(_find_parts)


def contents_of(value: object) -> list[object]:
    """`value` and each object that it leads to, at any depth, less numbers, strings, classes and modules."""
    found: dict[int, object] = {}
    waiting = [value]
    while waiting:
        each = waiting.pop()
        parts = _parts[type(each)]
        if parts is not None and id(each) not in found:
            found[id(each)] = each
            held = parts(each)
            if not _SCALARS.issuperset(map(type, held)):  # A long list of numbers takes no turns here.
                waiting += held
    return list(found.values())


def _find_owner_test(kind: type) -> Callable[[Any], bool] | None:
    if _is_kind(kind, "torch", "UntypedStorage"):
        return lambda storage: bool(storage.is_cuda)
    if hasattr(kind, "__cuda_array_interface__") and not _is_kind(kind, "torch", "Tensor"):
        return lambda array: getattr(array, "base", None) is None
    return None


_owner_tests = Cache(_find_owner_test)


def memory_owners_in(value: object) -> list[Any]:
    """The objects in `value` whose end frees GPU memory: PyTorch's storages, and arrays that are no views."""
    return [each for each in contents_of(value) if (owns := _owner_tests[type(each)]) and owns(each)]
