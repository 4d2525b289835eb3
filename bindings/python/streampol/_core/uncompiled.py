"""Tells when `torch.compile` reads our code, and makes it end its graph at a call that it cannot record."""

import functools
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar, cast

from .. import _native

Function = TypeVar("Function", bound=Callable[..., object])


def is_compiling() -> bool:
    """True only in the eyes of `torch.compile`, as it reads the caller."""
    torch = sys.modules.get("torch")
    return torch is not None and hasattr(torch, "compiler") and torch.compiler.is_dynamo_compiling()


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


class Uncompiled(_native.UncompiledCall):
    """Binds, pickles and shows itself as the function that it wraps."""

    __qualname__: str

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self.__wrapped__ if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def uncompiled(function: Function) -> Function:
    """For each public call that reads or writes arrays."""
    return cast(Function, functools.update_wrapper(Uncompiled(), function))
