"""Public functions whose arguments the C code of `_native` reads, as a Python frame would cost too much."""

import functools
from collections.abc import Callable
from typing import Any, cast

from .. import _native
from .._core.uncompiled import Function


class _Entry(_native.Entry):
    """Pickles and shows itself as a function. Like a built-in one, it does not bind to an instance."""

    __qualname__: str

    def __init__(self, stub: Callable[..., object]) -> None:
        code = stub.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        required = code.co_argcount - len(stub.__defaults__ or ())
        super().__init__("d_out" not in names, names, code.co_argcount, required)
        functools.update_wrapper(self, stub)
        self._stub = vars(self).pop("__wrapped__")  # Whoever unwrapped it would get a function with no body.

    @property
    def __signature__(self) -> Any:
        import inspect  # It is slow to import.

        return inspect.signature(self._stub)

    def __get__(self, instance: object, owner: type | None = None) -> "_Entry":
        return self

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return repr(self._stub)


def runs_in_c(stub: Function) -> Function:
    """For a function with no body. Its arguments are read into a `Call`, which is run.

    Unless it has the parameter `d_out`, the outputs are allocated and returned.
    """
    return cast(Function, _Entry(stub))
