"""Public functions whose arguments the C code of `_native` reads, as a Python frame would cost too much."""

import functools
import sys
from collections.abc import Callable
from typing import Any, cast

from .. import _native
from .._core.errors import TracedError
from .._core.uncompiled import Function, is_compiling, uncompiled
from .._inputs import may_convert
from . import traced

_call_in_c = uncompiled(_native.Entry.__call__)


def _record(error: TracedError, given: dict[str, Any]) -> Any:
    if obstacle := traced.find_obstacle(error.library, given):
        raise ValueError(obstacle) from None
    return traced.record(error.library, given)


class _Entry(_native.Entry):
    """Pickles and shows itself as a function. Like a built-in one, it does not bind to an instance."""

    __name__: str
    __qualname__: str

    def __init__(self, stub: Callable[..., object]) -> None:
        code = stub.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        required = code.co_argcount - len(stub.__defaults__ or ())
        super().__init__("d_out" not in names, names, code.co_argcount, required)
        functools.update_wrapper(self, stub)
        self._names, self._allocates = names, "d_out" not in names
        self._stub = vars(self).pop("__wrapped__")  # Whoever unwrapped it would get a function with no body.

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        self._stub(*arguments, **keywords)
        by_name = {self._names[place]: each for place, each in enumerate(arguments)}
        return traced.as_reduce(self.__name__, {**by_name, **keywords})

    def _recover(self, error: Exception, arguments: tuple[Any, ...], keywords: dict[str, Any] | None) -> Any:
        """The C code calls this with a refusal. NotImplemented lets that stand."""
        keywords = keywords or {}
        if isinstance(error, TracedError):
            return _record(error, self._bind(arguments, keywords)) if self._allocates else NotImplemented
        if not may_convert(error):
            return NotImplemented
        from .conversion import Arguments, Conversion

        named = {**dict(zip(self._names, arguments, strict=False)), **keywords}
        if "log" in self._names:  # That makes it a softmax.
            named.setdefault("log", False)
        source = Arguments(named)
        try:
            conversion = Conversion(source)
            return conversion.run() if conversion.changes() else NotImplemented
        except TracedError as traced_error:  # The refusal came ahead of the array that is traced.
            if not self._allocates:
                raise
            return _record(traced_error, {**self._bind(arguments, keywords), "x": source.settled["x"]})

    def _call_in_python(self, *arguments: Any, **keywords: Any) -> Any:
        """What `torch.compile` reads as `__call__`. All other calls go to the C code."""
        if is_compiling() and self._allocates:
            given = self._bind(arguments, keywords)
            obstacle = traced.find_obstacle("torch", given)
            if obstacle is None:
                return traced.record("torch", given)
            sys.modules["torch"]._dynamo.graph_break(msg=obstacle)
        return _call_in_c(self, *arguments, **keywords)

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


_native.show_call(_Entry, _Entry._call_in_python)
_native.connect(traced_error=TracedError, recover=_Entry._recover)


def runs_in_c(stub: Function) -> Function:
    """For a function with no body. Its arguments are read into a `Call`, which is run.

    Unless it has the parameter `d_out`, the outputs are allocated and returned.
    """
    return cast(Function, _Entry(stub))
