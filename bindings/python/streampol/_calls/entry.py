"""Public functions whose arguments the C code of `_native` reads, as a Python frame would cost too much."""

import functools
from typing import cast

from .. import _native
from .._core.uncompiled import Function, LikeItsFunction


class _Entry(_native.Entry, LikeItsFunction):
    pass


def runs_in_c(function: Function) -> Function:
    """For a function with no body. Its arguments are read into a `Call`, which is run.

    Unless it has the parameter `d_out`, the outputs are allocated and returned.
    """
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    required = code.co_argcount - len(function.__defaults__ or ())
    entry = _Entry("d_out" not in names, names, code.co_argcount, required)
    return cast(Function, functools.update_wrapper(entry, function))
