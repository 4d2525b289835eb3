"""Turns the C library's statuses into exceptions."""

from collections.abc import Callable

from .._ffi import ffi, lib


class ConfigError(ValueError):
    """A bad setting, in the configuration file or the environment."""


class CudaError(RuntimeError):
    """The CUDA driver failed, or there is no CUDA here. The message says which."""


class CompileError(ValueError):
    """A custom op's code does not compile or link. The message quotes the compiler."""


class DeferredError(ValueError):
    """An earlier call has failed on its stream, as on a bad key. The call that raises this may be repeated.

    It goes to the thread or task that made that call, or to whoever synchronizes the program's own `Stream`.
    """


class TracedError(RuntimeError, TypeError):
    """An array has no memory, or a tracer would miss the call. `reduce` then lets `library` record it."""

    def __init__(self, message: str, library: str = "torch") -> None:
        super().__init__(message)
        self.library = library


_EXCEPTIONS: dict[int, type[Exception]] = {
    lib.STREAMPOL_ERROR_VALUE: ValueError,
    lib.STREAMPOL_ERROR_TYPE: TypeError,
    lib.STREAMPOL_ERROR_STATE: RuntimeError,
    lib.STREAMPOL_ERROR_CONFIG: ConfigError,
    lib.STREAMPOL_ERROR_MEMORY: MemoryError,
    lib.STREAMPOL_ERROR_SYSTEM: OSError,
    lib.STREAMPOL_ERROR_CUDA: CudaError,
    lib.STREAMPOL_ERROR_UNAVAILABLE: CudaError,
    lib.STREAMPOL_ERROR_COMPILE: CompileError,
    lib.STREAMPOL_ERROR_DEFERRED: DeferredError,
}


def text(chars: object) -> str:
    """A C string from the library. It may quote a path or a file that is not UTF-8."""
    data: bytes = ffi.string(chars)
    return data.decode(errors="backslashreplace")


def check(status: int) -> None:
    """Raises this thread's last failure, unless `status` is STREAMPOL_OK."""
    if status:
        raise _EXCEPTIONS.get(status, RuntimeError)(text(lib.streampol_last_error()))


def text_from(function: Callable[..., int], *arguments: object) -> str:
    """All that a function writes whose last parameters are a text, its capacity and the size it needs."""
    size = ffi.new("size_t *", 512)
    while True:
        room = ffi.new("char[]", size[0])
        check(function(*arguments, room, len(room), size))
        if size[0] <= len(room):
            return text(room)


def type_name(value: object) -> str:
    """The type of `value`, for a message."""
    kind = type(value)
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
