"""Turns data as people hold it into arrays that a call can read.

A call first takes its arguments as they are. Only one that is refused, and so has written nothing, converts
them and is made again. So plain arrays pay nothing for the others. The other files here need NumPy, and are
not imported until then.
"""

import importlib.util

from .._core.errors import CompileError, ConfigError, DeferredError, TracedError

OPERANDS = ("weights", "where", "index", "offsets", "keys")  # the arguments that are arrays, beside the input
REFUSALS = (TypeError, ValueError, BufferError)
_NOT_ABOUT_ARRAYS = (CompileError, ConfigError, DeferredError, TracedError)


def may_convert(refusal: Exception) -> bool:
    """Whether a conversion could help with one of the `REFUSALS`."""
    return not isinstance(refusal, _NOT_ABOUT_ARRAYS) and importlib.util.find_spec("numpy") is not None
