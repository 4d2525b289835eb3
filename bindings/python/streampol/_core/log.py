"""Sends the C library's log to Python's `logging`."""

import atexit
import functools
from typing import Any

from .._ffi import ffi, lib
from .errors import check, text, type_name

# Each name's level in C and in `logging`, which is not imported until it is needed.
_LEVELS = {
    "debug": (lib.STREAMPOL_LOG_DEBUG, 10),
    "info": (lib.STREAMPOL_LOG_INFO, 20),
    "warning": (lib.STREAMPOL_LOG_WARNING, 30),
}
_PYTHON_LEVELS = dict(_LEVELS.values())


@functools.cache
def _logger() -> Any:
    import logging

    atexit.register(disable_logging)  # The library outlives the interpreter.
    return logging.getLogger("streampol")


def _forward(level: int, message: Any, _user_data: Any) -> None:
    _logger().log(_PYTHON_LEVELS[level], "%s", text(message))


ffi.def_extern(name="sp_forward_log")(_forward)


def enable_logging(level: int | str = "debug") -> None:
    """Sends the library's log, from `level` up, to the logger "streampol", and sets that logger's level.

    `level` is "debug", "info", "warning" or one of `logging`'s numbers. This takes the place of
    STREAMPOL_LOG, and of a handler that C code has set.
    """
    if isinstance(level, str):
        if level.lower() not in _LEVELS:
            raise ValueError(f"unknown log level {level!r}; the choices are {', '.join(_LEVELS)}")
        level = _LEVELS[level.lower()][1]
    elif not isinstance(level, int) or isinstance(level, bool):
        raise TypeError(f"level must be a string or one of logging's numbers, not {type_name(level)}")
    _logger().setLevel(level)
    native = max((native for native, python in _LEVELS.values() if python >= level), default=0)
    check(lib.streampol_set_log_handler(native, lib.sp_forward_log, ffi.NULL))


def disable_logging() -> None:
    """Undoes `enable_logging`: the log goes where STREAMPOL_LOG says."""
    check(lib.streampol_set_log_handler(lib.STREAMPOL_LOG_OFF, ffi.NULL, ffi.NULL))
